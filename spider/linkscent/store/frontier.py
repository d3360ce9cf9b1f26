"""Every URL that the crawl knows of. It hands out the best queued URL of a ready host.

STATES: a URL is *queued*, *leased* from its request until the answer is parsed, then *fetched*, and *done* once the
crawl has learned from it. One that can't be had now is *parked* until the next run.
"""

import struct
import time
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from linkscent.core.records import LAST_PRIORITY, ON_TOPIC, SEED_PRIORITY, Relevance, Request
from linkscent.core.urls import host_of, origin_of, url_key
from linkscent.store.database import ANY_OF, Database, Row, listed

_WRITTEN = "url, priority, clue, parts, parent, anchor, depth, redirects, attempts, sitemap, spelling"
_ANSWERED = "(reward IS NOT NULL OR redirect IS NOT NULL)"
_LEAD = f"{_WRITTEN}, {_ANSWERED}"
_ENTRY = f"state, note, redirect, score, page_topic, page_words, page_meaning, reward, {_LEAD}"
# Seeds, sitemaps, retries and pages to refresh keep the place that they were given.
_RESCORABLE = f"""SELECT id, priority, clue FROM frontier
WHERE state = 'queued' AND attempts = 0 AND length(clue) > 0 AND +priority < {SEED_PRIORITY / 10}"""
SCAN_BATCH = 5000
LAST_TRIES, GONE_DAYS = 3, 30  # a refresh asks for a page that has gone until both are past


class Queued(NamedTuple):
    id: int
    priority: float
    clue: bytes


@dataclass(frozen=True, slots=True)
class Entry:
    lead: Request
    state: str
    note: str
    redirect: str | None
    relevance: Relevance | None  # None unless it gave a page
    reward: float | None


class Frontier:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def offer(self, leads: Sequence[Request]) -> None:
        """Queue new URLs. Known ones take the new priority and clue, and keep their state and path."""
        await self._database.many(
            f"""INSERT INTO frontier (origin, key, {_WRITTEN})
            VALUES (?1, nullif(?2, CAST(?3 AS TEXT)), ?3, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (url) DO UPDATE SET priority = excluded.priority, clue = excluded.clue,
            parts = excluded.parts,
            depth = CASE WHEN frontier.depth < excluded.depth THEN frontier.depth ELSE excluded.depth END""",
            [(origin_of(lead.url), url_key(lead.url), *lead[:3], _packed(lead.parts), *lead[4:-1]) for lead in leads],
        )
        await self._rank_origins(lead.url for lead in leads)

    async def best(self, busy_hosts: Collection[str] = (), resting_origins: Collection[str] = ()) -> Request | None:
        """The best queued URL outside these hosts and origins. None means nothing ready, not nothing left."""
        # Passing over a few rows here is cheaper than sending SQLite both lists.
        sql, wanted = "SELECT origin, host, best FROM origins ORDER BY priority DESC, best LIMIT ?", 4 + len(busy_hosts)
        while True:
            ranked = await self._database.rows(sql, wanted)
            for origin, host, best in ranked:
                if host not in busy_hosts and origin not in resting_origins:
                    return _lead((await self._database.rows(f"SELECT {_LEAD} FROM frontier WHERE id = ?", best))[0])
            if len(ranked) < wanted:
                return None
            wanted *= 4

    async def least_promising(self, origin: str) -> Request | None:
        """The origin's worst queued URL that was never tried."""
        rows = await self._database.rows(
            f"""SELECT {_LEAD} FROM frontier WHERE state = 'queued' AND origin = ? AND attempts = 0 AND NOT sitemap
            ORDER BY priority, id DESC LIMIT 1""",
            origin,
        )
        return _lead(rows[0]) if rows else None

    async def outranked(self, priority: float, hosts: Collection[str], resting: Collection[str], by: int) -> bool:
        """Whether at least `by` queued URLs on these hosts have a higher priority."""
        return (
            await self._database.value(
                f"""SELECT 1 FROM frontier WHERE state = 'queued' AND priority > ?1 AND origin IN (
                SELECT origin FROM origins WHERE priority > ?1 AND host IN {ANY_OF} AND origin NOT IN {ANY_OF})
            LIMIT 1 OFFSET ?""",
                *(priority, listed(hosts), listed(resting), by - 1),
            )
            is not None
        )

    async def queued_origins(self, among: Collection[str]) -> list[str]:
        rows = await self._database.rows(f"SELECT origin FROM origins WHERE origin IN {ANY_OF}", listed(among))
        return [origin for (origin,) in rows]

    async def best_queued(self, limit: int) -> list[Queued]:
        return list(
            map(Queued._make, await self._database.rows(f"{_RESCORABLE} ORDER BY priority DESC LIMIT ?", limit))
        )

    async def queued_after(self, last_id: int, limit: int) -> list[Queued]:
        """In the order found."""
        rows = await self._database.rows(f"{_RESCORABLE} AND id > ? ORDER BY id LIMIT ?", last_id, limit)
        return list(map(Queued._make, rows))

    async def reprioritise(self, changes: Sequence[tuple[int, Sequence[float]]]) -> None:
        """Give URLs, by their ids, new parts of their priority."""
        await self._database.many(
            "UPDATE frontier SET priority = ?, parts = ? WHERE id = ?",
            [(sum(parts), _packed(parts), number) for number, parts in changes],
        )
        rows = await self._database.rows(
            f"SELECT DISTINCT origin FROM frontier WHERE id IN {ANY_OF}", listed(number for number, _ in changes)
        )
        await self._rank_origins(f"{origin}/" for (origin,) in rows)

    async def last_id(self) -> int:
        return int(await self._database.value("SELECT coalesce(max(id), 0) FROM frontier"))

    async def is_queued(self, url: str) -> bool:
        return bool(await self._database.value("SELECT state = 'queued' FROM frontier WHERE url = ?", url))

    async def has_open(self) -> bool:
        """Whether any URL is being requested, parsed or learned from."""
        return bool(await self._database.rows("SELECT 1 FROM frontier WHERE state IN ('leased', 'fetched') LIMIT 1"))

    async def requeue_unanswered(self, url: str) -> None:
        sql = """UPDATE frontier SET state = 'queued', attempts = attempts - 1
        WHERE url = ?1 AND state = 'leased' AND NOT EXISTS (SELECT 1 FROM inbox WHERE url = ?1)"""
        await self._database.rows(sql, url)
        await self._rank_origins([url])

    async def all_clues(self, last_id: int = 0) -> AsyncIterator[list[tuple[bytes, float | None]]]:
        """The clue and reward of every URL found after that one, in batches."""
        sql = "SELECT id, clue, reward FROM frontier WHERE id > ? ORDER BY id LIMIT ?"
        while rows := await self._database.rows(sql, last_id, SCAN_BATCH):
            yield [(clue, reward) for _, clue, reward in rows]
            last_id = rows[-1][0]

    async def lease(self, url: str) -> None:
        await self._move(url, "state = 'leased', attempts = attempts + 1")

    async def retry(self, url: str, priority: float, note: str) -> None:
        await self._move(url, "state = 'queued', priority = ?, note = ?", priority, note)

    async def defer(self, url: str, request: int, note: str) -> None:
        """Queue a URL again, whose answer isn't believed. In a refresh, it goes behind those that weren't asked."""
        behind = "priority = CASE WHEN priority > ?1 THEN ?1 ELSE priority END"
        await self._move(url, f"state = 'queued', attempts = 0, {behind}, note = ?", SEED_PRIORITY - request, note)

    async def take_back(self, url: str, note: str, forgotten: Sequence[str]) -> None:
        """Park a URL as if it had never been answered, and forget those that it had redirected to."""
        if forgotten:
            await self._database.rows(
                f"UPDATE frontier SET parent = ? WHERE parent IN {ANY_OF}", url, listed(forgotten)
            )
            await self._database.rows(f"DELETE FROM frontier WHERE url IN {ANY_OF}", listed(forgotten))
            await self._rank_origins(forgotten)
        await self._move(url, "state = 'parked', score = NULL, reward = NULL, redirect = NULL, note = ?", note)

    async def origins_past_seeds(self) -> set[str]:
        """Those on which a link has been found."""
        return {
            origin for (origin,) in await self._database.rows("SELECT DISTINCT origin FROM frontier WHERE depth > 0")
        }

    async def park(self, url: str, note: str) -> None:
        """Leave a URL until the next run, when robots.txt, the options or its host may have changed."""
        await self._move(url, "state = 'parked', note = ?", note)

    async def park_origin(self, origin: str, note: str) -> None:
        sql = "UPDATE frontier SET state = 'parked', note = ? WHERE state = 'queued' AND origin = ?"
        await self._database.rows(sql, note, origin)
        await self._rank_origins([f"{origin}/"])

    async def respell(self, url: str, spelling: str) -> None:
        """Queue a URL again, as a redirect spelt it."""
        await self._move(url, "state = 'queued', attempts = 0, spelling = ?", spelling)

    async def arrive(self, url: str, note: str = "", redirect: str | None = None) -> None:
        sql = "UPDATE frontier SET state = 'fetched', note = ?, redirect = ? WHERE url = ?"
        await self._database.rows(sql, note, redirect, url)

    async def keep(self, url: str, note: str = "") -> None:
        """A refresh has nothing new for this URL."""
        await self._database.rows("UPDATE frontier SET state = 'done', note = ? WHERE url = ?", note, url)

    async def finish(self, verdicts: Iterable[tuple[str, Relevance | None, float | None, str]]) -> None:
        """For each URL, its page's relevance, its reward, and its note."""
        await self._database.many(
            """UPDATE frontier SET state = 'done', score = ?, page_topic = ?, page_words = ?, page_meaning = ?,
            reward = ?, note = ? WHERE url = ?""",
            [
                (*((it.score, it.topic, it.words, it.meaning) if it else [None] * 4), reward, note, url)
                for url, it, reward, note in verdicts
            ],
        )

    async def rescore_pages(self, scores: Iterable[tuple[str, float]]) -> None:
        await self._database.many("UPDATE frontier SET score = ?2 WHERE url = ?1", scores)

    async def entries(self, urls: Iterable[str]) -> dict[str, Entry]:
        """For each URL that is known, in this spelling or another."""
        keys = {url: url_key(url) for url in urls}
        rows = await self._database.rows(
            f"""SELECT url, {_ENTRY} FROM frontier WHERE url IN {ANY_OF}
            UNION ALL SELECT key, {_ENTRY} FROM frontier WHERE key IN {ANY_OF}""",
            *(listed({*keys, *keys.values()}), listed(keys.values())),
        )
        found = {row[0]: _entry(row[1:]) for row in rows}
        return {url: entry for url, key in keys.items() if (entry := found.get(url) or found.get(key))}

    async def fetched(self) -> list[tuple[str, str | None]]:
        """The URLs that are yet to be learned from, with their parents, in the order they were first requested."""
        rows = await self._database.rows(
            """SELECT url, parent FROM frontier WHERE state = 'fetched'
            ORDER BY (SELECT min(id) FROM requests WHERE requests.url = frontier.url)"""
        )
        return [(url, parent) for url, parent in rows]

    async def redirects(self) -> list[tuple[str, str]]:
        rows = await self._database.rows("SELECT url, redirect FROM frontier WHERE redirect IS NOT NULL ORDER BY id")
        return [(url, target) for url, target in rows]

    async def promote_sitemap(self, allowed: int) -> None:
        """Move the best waiting sitemap to the front, unless `allowed` of them have been there."""
        rows = await self._database.rows(
            f"""UPDATE frontier SET priority = {SEED_PRIORITY / 2} WHERE id = (
                SELECT id FROM frontier INDEXED BY frontier_sitemaps
                WHERE sitemap AND priority < {LAST_PRIORITY / 2} AND state = 'queued' ORDER BY priority DESC LIMIT 1)
            AND (SELECT count(*) FROM frontier WHERE sitemap AND priority >= 0) < ? RETURNING url""",
            allowed,
        )
        await self._rank_origins(url for (url,) in rows)

    async def queue_again(self, last_request: int, urls: Iterable[str]) -> None:
        """Put these URLs first, the stalest foremost, unless they have been answered since a request."""
        asked = "(SELECT max(id) FROM requests WHERE requests.url = frontier.url AND ended_at IS NOT NULL)"
        rows = await self._database.rows(
            f"""UPDATE frontier SET state = 'queued', attempts = 0, priority = {SEED_PRIORITY} - {asked}
            WHERE url IN {ANY_OF} AND state = 'done' AND {asked} <= ? RETURNING url""",
            *(listed(urls), last_request),
        )
        await self._rank_origins(url for (url,) in rows)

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
                    EXISTS (SELECT 1 {believed} AND result = 'rejected')
                    OR redirect IN (SELECT redirect FROM frontier GROUP BY redirect HAVING count(redirect) > 1)))""",
            time.time() - GONE_DAYS * 24 * 3600,
        )
        return [url for (url,) in rows]

    async def withdraw(self, least_priority: float) -> None:
        """Take the URLs from this priority up out of the queue. Those that never had an answer are forgotten."""
        urgent = "state = 'queued' AND priority >= ?"
        kept = f"UPDATE frontier SET state = 'done', priority = 0 WHERE {urgent} AND {_ANSWERED} RETURNING url"
        rows = await self._database.rows(kept, least_priority)
        rows += await self._database.rows(f"DELETE FROM frontier WHERE {urgent} RETURNING url", least_priority)
        await self._rank_origins(url for (url,) in rows)

    async def forget(self, url: str) -> None:
        await self._database.rows("DELETE FROM frontier WHERE url = ?", url)

    async def count_pages(self) -> int:
        return int(await self._database.value("SELECT count(score) FROM frontier"))

    async def count_on_topic(self, reward_over: float, verdicts: Mapping[str, bool]) -> int:
        sql = f"""SELECT count(score) FROM frontier
        WHERE CASE WHEN url IN {ANY_OF} THEN url IN {ANY_OF} ELSE score >= ? AND reward > ? END"""
        good = filter(verdicts.get, verdicts)
        return int(await self._database.value(sql, listed(verdicts), listed(good), ON_TOPIC, reward_over))

    async def reopen(self) -> None:
        """Queue again what an earlier run left unfinished."""
        rows = await self._database.rows(
            "UPDATE frontier SET state = 'queued', attempts = 0 WHERE state IN ('leased', 'parked') RETURNING url"
        )
        await self._rank_origins(url for (url,) in rows)

    async def clear(self, keep_answered: bool) -> None:
        """Forget the queue and all that was learned, so that both can be worked out afresh from the answers."""
        answered = f"state IN ('done', 'fetched') OR {_ANSWERED}"
        await self._database.rows("DELETE FROM origins")
        await self._database.rows(f"DELETE FROM frontier WHERE NOT (? AND ({answered}))", keep_answered)
        await self._database.rows(
            "UPDATE frontier SET state = 'fetched', priority = 0, clue = ?1, parts = ?1, reward = NULL, score = NULL",
            b"",
        )

    async def _move(self, url: str, changes: str, *values: object) -> None:
        await self._database.rows(f"UPDATE frontier SET {changes} WHERE url = ?", *values, url)
        await self._rank_origins([url])

    async def _rank_origins(self, urls: Iterable[str]) -> None:
        origins = sorted({origin_of(url) for url in urls})
        await self._database.many("DELETE FROM origins WHERE origin = ?", [(origin,) for origin in origins])
        await self._database.many(
            """INSERT INTO origins SELECT origin, ?, priority, id FROM frontier
            WHERE state = 'queued' AND origin = ? ORDER BY priority DESC, id LIMIT 1
            ON CONFLICT (origin) DO UPDATE SET priority = excluded.priority, best = excluded.best""",
            [(host_of(f"{origin}/"), origin) for origin in origins],
        )


def _packed(parts: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(parts)}f", *parts)


def _lead(row: Row) -> Request:
    url, priority, clue, parts, *rest = row
    return Request(url, priority, clue, struct.unpack(f"<{len(parts) // 4}f", parts), *rest)


def _entry(row: Row) -> Entry:
    return Entry(_lead(row[8:]), row[0], row[1], row[2], None if row[3] is None else Relevance(*row[3:7]), row[7])
