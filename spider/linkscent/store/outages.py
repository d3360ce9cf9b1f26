"""Origins that seem to be down, the URLs that test them, and undoing what their answers did."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice

from linkscent.core.records import Outcome, RequestKind, Result
from linkscent.store.crawls import Requests, StoredResponses
from linkscent.store.database import ANY_OF, Database, Listed
from linkscent.store.frontier import Frontier, State

# An origin's pages are a range of the index on their URLs, since "0" follows "/".
_PAGES_OF_ORIGIN = "pages.url >= ?1 AND pages.url < ?2 AND source IS NULL"


class Outages:
    def __init__(self, database: Database) -> None:
        self._database, self._requests = database, Requests(database)
        self.frontier, self.queue = Frontier(database), StoredResponses(database)

    async def begin(self, origin: str) -> float:
        """Returns when the origin was first found down."""
        sql = """INSERT INTO outages VALUES (?, ?)
        ON CONFLICT (origin) DO UPDATE SET since = outages.since RETURNING since"""
        return float(await self._database.value(sql, origin, time.time()))

    async def end(self, origins: Iterable[str]) -> None:
        await self._database.rows(f"DELETE FROM outages WHERE origin IN {ANY_OF}", Listed(origins))

    async def origins(self) -> set[str]:
        return set(await self._database.column("SELECT origin FROM outages"))

    async def has_pages(self, origin: str, but: Iterable[str]) -> bool:
        sql = f"SELECT 1 FROM pages WHERE {_PAGES_OF_ORIGIN} AND url NOT IN {ANY_OF} LIMIT 1"
        return bool(await self._database.rows(sql, *_range(origin), Listed(but)))

    async def has_others(self, origin: str, url: str) -> bool:
        """Whether the origin has a queued URL, or a page besides this one."""
        return bool(await self.frontier.queued_origins([origin])) or await self.has_pages(origin, but=[url])

    async def texts(self, url: str) -> list[str]:
        """Of the URL's stored page, and of its last good copy if that differs."""
        sql = "SELECT text FROM pages WHERE url = ?1 UNION ALL SELECT text FROM gone_pages WHERE url = ?1"
        return [text for text in await self._database.column(sql, url) if text]

    async def queued_probes(self, origin: str, count: int, but: Iterable[str]) -> list[str]:
        """Queued URLs from all over the site; in a refresh, those of stored pages."""
        rows = await self._database.rows(
            f"""SELECT url, score IS NOT NULL FROM frontier
            WHERE state = 'queued' AND origin = ? AND NOT sitemap AND url NOT IN {ANY_OF} ORDER BY url""",
            *(origin, Listed(but)),
        )
        urls = [url for url, is_stored in rows if is_stored] or [url for url, _ in rows]
        return list(dict.fromkeys(urls[(len(urls) - 1) * part // count] for part in range(1, count + 1) if urls))

    async def unvisited_target(self, urls: Iterable[str]) -> list[str]:
        """One queued URL that these redirect to, if there is any."""
        return await self._database.column(
            f"""SELECT target.url FROM frontier AS source JOIN frontier AS target ON target.url = source.redirect
            WHERE source.url IN {ANY_OF} AND target.state = 'queued' ORDER BY target.id LIMIT 1""",
            Listed(urls),
        )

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
            await self.frontier.update(url, State.QUEUED, kind=RequestKind.SEED, priority=1)  # ahead of seeds
        return int(await self._database.value("SELECT coalesce(max(id), 0) FROM requests"))

    async def any_unanswered(self, urls: Iterable[str], last_request: int) -> bool:
        """Since that request. One that is parked will get no answer in this run."""
        sql = f"""SELECT 1 FROM frontier WHERE url IN {ANY_OF} AND state != 'parked' AND NOT EXISTS (
            SELECT 1 FROM requests WHERE url = frontier.url AND id > ? AND result NOT IN ('interrupted', 'failed'))"""
        return bool(await self._database.rows(sql, Listed(urls), last_request))

    async def note_held(self, number: int, outcome: Outcome) -> None:
        await self._requests.end(number, outcome)

    async def set_aside(self, held: Mapping[int, str], recorded: Mapping[int, str], note: str) -> None:
        """Both have URLs by the numbers of their requests. The held ones are queued again, behind a refresh's others.

        The crawl may still be ranking the recorded ones, so they are only marked, for `undo` when it has stopped.
        """
        sql = f"UPDATE requests SET result = ?, detail = ? WHERE id IN {ANY_OF}"
        await self._database.rows(sql, Result.OUTAGE, note, Listed([*held, *recorded]))
        for number in await self.queue.remove(held):
            entry = await self.frontier.get(held[number])
            behind = {"kind": RequestKind.REFRESH, "priority": -number} if entry and entry.relevance else {}
            await self.frontier.update(held[number], State.QUEUED, attempts=0, note=note, **behind)
        sql = "INSERT INTO outage_urls VALUES (?, ?) ON CONFLICT DO NOTHING"
        await self._database.many(sql, [(url, note) for url in recorded.values()])

    async def undo(self) -> bool:
        """Take back the marked URLs' responses, and park them for the next run. Returns whether there were any."""
        marked = await self._database.rows("DELETE FROM outage_urls RETURNING url, note")
        for url, note in marked:
            reached = [url]
            while targets := await self._redirected_from(reached[-1]):
                reached += targets
            await self._forget(reached[1:], url)
            await self._delete_pages([url])
            await self.frontier.update(url, State.PARKED, score=None, reward=None, redirect=None, note=note)
        return bool(marked)

    async def delete_leftovers(self, threshold: float, max_characters: int) -> bool:
        """Delete what an outage too short to notice has left, such as login pages. Returns whether there were any.

        Those are short, off-topic pages that only a redirect led to, whose source now gives a page itself.
        """
        rows = await self._database.rows(
            """SELECT target.url, target.parent FROM frontier AS target
            JOIN frontier AS source ON source.url = target.parent
            WHERE target.redirects > 0 AND target.state = 'done' AND source.score IS NOT NULL AND target.score < ?
            AND (SELECT length(text) FROM pages WHERE url = target.url) <= ?""",
            *(threshold, max_characters),
        )
        if not rows:
            return False
        reached = await self._database.column(
            f"""SELECT redirect FROM frontier WHERE redirect IN {ANY_OF}
            UNION SELECT links.url FROM links JOIN pages ON pages.id = page
            WHERE links.url IN {ANY_OF} AND pages.url NOT IN {ANY_OF}""",
            *[Listed(url for url, _ in rows)] * 3,
        )
        wanted = set(reached)
        for url, parent in rows:
            await self._forget([] if url in wanted else [url], parent)
        return len(wanted) < len(rows)

    async def _forget(self, urls: Sequence[str], parent: str) -> None:
        """Links that were found there keep a path to a seed, through `parent`."""
        if urls:
            await self._delete_pages(urls)
            await self._database.rows(f"UPDATE frontier SET parent = ? WHERE parent IN {ANY_OF}", parent, Listed(urls))
            await self.frontier.remove(urls)

    async def _delete_pages(self, urls: Sequence[str]) -> None:
        for rows in ("pages WHERE source IS NULL AND", "listings WHERE", "page_features WHERE"):
            await self._database.rows(f"DELETE FROM {rows} url IN {ANY_OF}", Listed(urls))

    async def _redirected_from(self, url: str) -> list[str]:
        target = await self._database.value("SELECT redirect FROM frontier WHERE url = ?", url)
        entries = (await self.frontier.lookup([target] if target else [])).values()
        return [it.request.url for it in entries if it.request.parent == url and it.state is not State.LEASED]


def _range(origin: str) -> tuple[str, str]:
    return f"{origin}/", f"{origin}0"
