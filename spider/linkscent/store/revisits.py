"""Which URLs are queued again: those that an earlier run left unfinished, and those that a refresh checks."""

import time
from collections import Counter
from collections.abc import Iterable

from linkscent.core.records import RequestKind
from linkscent.store.database import ANY_OF, Database, listed
from linkscent.store.frontier import ANSWERED, rank_origins

LAST_TRIES, GONE_DAYS = 3, 30  # a refresh asks for a page that has gone until both are past


class Revisits:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def reopen(self) -> None:
        """Queue what was in flight or parked. Examples are taken out of the queue, since they may not be wanted now."""
        await self._change("UPDATE frontier SET state = 'queued', attempts = 0 WHERE state IN ('leased', 'parked')")
        examples = f"state = 'queued' AND kind = {RequestKind.EXAMPLE}"
        as_done = f"state = 'done', kind = {RequestKind.LINK}, priority = 0"
        await self._change(f"UPDATE frontier SET {as_done} WHERE {examples} AND {ANSWERED}")
        await self._change(f"DELETE FROM frontier WHERE {examples}")

    async def refresh(self, crawl: int, urls: Iterable[str]) -> None:
        """Queue those that haven't been answered since the crawl's refresh began, the stalest first."""
        asked = "(SELECT max(id) FROM requests WHERE requests.url = frontier.url AND ended_at IS NOT NULL)"
        await self._change(
            f"""UPDATE frontier SET state = 'queued', attempts = 0, kind = {RequestKind.REFRESH}, priority = -{asked}
            WHERE url IN {ANY_OF} AND state = 'done' AND {asked} <= (SELECT counted_after FROM crawls WHERE id = ?)""",
            *(listed(urls), crawl),
        )

    async def worth_refreshing(self) -> list[str]:
        """Pages and listings, seeds, temporary redirects, what a login might open, and what has gone of late.

        Also what was missing, or sent to the same place as another URL, the one time that it was asked for.
        """
        believed = "FROM requests WHERE url = frontier.url AND result NOT IN ('outage', 'failed', 'interrupted')"
        rows = await self._database.rows(
            f"""SELECT url FROM frontier WHERE state = 'done' AND (
                score IS NOT NULL OR depth = 0 OR url IN (SELECT url FROM listings)
                OR url IN (SELECT url FROM gone_pages WHERE gone_at > ?)
                OR EXISTS (
                    SELECT 1 FROM (SELECT * {believed} ORDER BY id DESC LIMIT {LAST_TRIES}) AS latest
                    WHERE result IN ('page', 'unchanged', 'listing') OR status IN (302, 303, 307, 401, 403))
                OR (SELECT count(*) {believed}) = 1 AND (
                    url IN {ANY_OF} OR EXISTS (SELECT 1 {believed} AND result = 'rejected')))""",
            *(time.time() - GONE_DAYS * 24 * 3600, listed(await self._redirected_together())),
        )
        return [url for (url,) in rows]

    async def _redirected_together(self) -> list[str]:
        """A login page has the URL to return to in its query."""
        rows = await self._database.rows("SELECT url, redirect FROM frontier WHERE redirect IS NOT NULL")
        uses = Counter(target.partition("?")[0] for _, target in rows)
        return [url for url, target in rows if uses[target.partition("?")[0]] > 1]

    async def origins_past_seeds(self) -> set[str]:
        """Those on which a link has been found."""
        rows = await self._database.rows("SELECT DISTINCT origin FROM frontier WHERE depth > 0")
        return {origin for (origin,) in rows}

    async def _change(self, sql: str, *parameters: object) -> None:
        rows = await self._database.rows(f"{sql} RETURNING url", *parameters)
        await rank_origins(self._database, (url for (url,) in rows))
