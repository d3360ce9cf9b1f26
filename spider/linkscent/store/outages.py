"""Origins that seem to be down, the URLs that test them, and undoing what their answers did."""

import time
from collections.abc import Collection, Iterable
from itertools import islice

from linkscent.core.records import SEED_PRIORITY, Result
from linkscent.store.database import ANY_OF, Database, listed
from linkscent.store.frontier import Frontier

# An origin's pages are a range of the index on their URLs, since "0" follows "/".
_PAGES_OF_ORIGIN = "pages.url > ?1 AND pages.url < ?2 AND source IS NULL"


class Outages:
    def __init__(self, database: Database, frontier: Frontier) -> None:
        self._database, self._frontier = database, frontier

    async def begin(self, origin: str) -> float:
        """Returns when the origin was first found down."""
        sql = """INSERT INTO outages VALUES (?, ?)
        ON CONFLICT (origin) DO UPDATE SET since = outages.since RETURNING since"""
        return float(await self._database.value(sql, origin, time.time()))

    async def end(self, origins: Iterable[str]) -> None:
        await self._database.rows(f"DELETE FROM outages WHERE origin IN {ANY_OF}", listed(origins))

    async def origins(self) -> set[str]:
        return {origin for (origin,) in await self._database.rows("SELECT origin FROM outages")}

    async def has_pages(self, origin: str, but: Iterable[str]) -> bool:
        sql = f"SELECT 1 FROM pages WHERE {_PAGES_OF_ORIGIN} AND url NOT IN {ANY_OF} LIMIT 1"
        return bool(await self._database.rows(sql, *_range(origin), listed(but)))

    async def queued_probes(self, origin: str, count: int, but: Iterable[str]) -> list[str]:
        """Queued URLs from all over the site; in a refresh, those of stored pages."""
        rows = await self._database.rows(
            f"""SELECT url, score IS NOT NULL FROM frontier
            WHERE state = 'queued' AND origin = ? AND NOT sitemap AND url NOT IN {ANY_OF} ORDER BY url""",
            *(origin, listed(but)),
        )
        urls = [url for url, is_stored in rows if is_stored] or [url for url, _ in rows]
        return list(dict.fromkeys(urls[(len(urls) - 1) * part // count] for part in range(1, count + 1) if urls))

    async def stored_probes(self, origin: str, count: int, but: Collection[str]) -> list[str]:
        """The pages that answered well most lately. A seed serves only if the site has given nothing else."""
        rows = await self._database.rows(
            f"""SELECT url, state, depth FROM pages JOIN frontier USING (url) WHERE {_PAGES_OF_ORIGIN}
            ORDER BY (SELECT max(id) FROM requests WHERE requests.url = pages.url) DESC""",
            *_range(origin),
        )
        least_depth = any(depth for url, _, depth in rows if url not in but)
        usable = (url for url, state, depth in rows if state == "done" and depth >= least_depth and url not in but)
        return list(islice(usable, count))

    async def expedite(self, urls: Iterable[str]) -> int:
        """Put these URLs first. Returns the number of the latest request."""
        for url in urls:
            await self._frontier.retry(url, SEED_PRIORITY, "")
        return int(await self._database.value("SELECT coalesce(max(id), 0) FROM requests"))

    async def any_unanswered(self, urls: Iterable[str], last_request: int) -> bool:
        """Since that request. One that is parked will get no answer in this run."""
        sql = f"""SELECT 1 FROM frontier WHERE url IN {ANY_OF} AND state != 'parked' AND NOT EXISTS (
            SELECT 1 FROM requests WHERE url = frontier.url AND id > ? AND result NOT IN ('interrupted', 'failed'))"""
        return bool(await self._database.rows(sql, listed(urls), last_request))

    async def disbelieve(self, requests: Iterable[int], detail: str) -> None:
        sql = f"UPDATE requests SET result = ?, detail = ? WHERE id IN {ANY_OF}"
        await self._database.rows(sql, Result.OUTAGE, detail, listed(requests))

    async def mark_for_undoing(self, urls: Iterable[str], note: str) -> None:
        """The crawl may still be learning from their answers, so `undo` comes when it has stopped."""
        sql = "INSERT INTO outage_urls VALUES (?, ?) ON CONFLICT DO NOTHING"
        await self._database.many(sql, [(url, note) for url in urls])

    async def undo(self) -> bool:
        """Take back the marked URLs' answers, and park them for the next run. Returns whether there were any."""
        marked = await self._database.rows("DELETE FROM outage_urls RETURNING url, note")
        for url, note in marked:
            # What a URL redirected to was known only through that answer. Links found there keep a path to a seed.
            reached = [url]
            while targets := await self._redirected_from(reached[-1]):
                reached += targets
            for table in ("pages", "listings", "lessons"):
                crawled = " AND source IS NULL" * (table == "pages")
                await self._database.rows(f"DELETE FROM {table} WHERE url IN {ANY_OF}{crawled}", listed(reached))
            await self._frontier.take_back(url, note, forgotten=reached[1:])
        return bool(marked)

    async def _redirected_from(self, url: str) -> list[str]:
        target = await self._database.value("SELECT redirect FROM frontier WHERE url = ?", url)
        entries = (await self._frontier.entries([target] if target else [])).values()
        return [entry.lead.url for entry in entries if entry.lead.parent == url and entry.state != "leased"]


def _range(origin: str) -> tuple[str, str]:
    return f"{origin}.", f"{origin}0"
