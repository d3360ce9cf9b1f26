"""Every URL that the crawl knows of: which of the queued ones is best, and which are queued again."""

import struct
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from linkscent.core.records import Relevance, Request, RequestKind
from linkscent.core.urls import host_of, origin_of, url_key
from linkscent.store.database import ANY_OF, Database, Listed, Row, Table

LAST_TRIES, GONE_DAYS = 3, 30  # a refresh asks for a page that has gone until both are past
ANSWERED = "(reward IS NOT NULL OR redirect IS NOT NULL)"
_WRITTEN = "url, kind, priority, link_features, parts, parent, anchor, depth, redirects, attempts, sitemap, spelling"
_REQUEST = f"{_WRITTEN}, {ANSWERED}"
_ENTRY = f"state, note, redirect, reward, score, page_topic, page_words, page_meaning, {_REQUEST}"


class State(StrEnum):
    QUEUED = "queued"
    LEASED = "leased"  # from its request until the response is recorded
    FETCHED = "fetched"  # recorded, and not yet ranked
    DONE = "done"
    PARKED = "parked"  # until the next run, when robots.txt, the options or its host may have changed


@dataclass(frozen=True, slots=True)
class FrontierEntry:
    request: Request
    state: State
    note: str  # why it gave no page, or a remark on the page
    redirect: str | None
    relevance: Relevance | None  # None unless it gave a page
    reward: float | None


class Frontier(Table):
    async def add(self, requests: Sequence[Request]) -> None:
        """Queue new URLs. A known one takes the new kind, priority and features, and keeps its state and path."""
        await self._database.many(
            f"""INSERT INTO frontier (origin, key, {_WRITTEN})
            VALUES (?1, nullif(?2, CAST(?3 AS TEXT)), ?3, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (url) DO UPDATE SET kind = excluded.kind, priority = excluded.priority,
            link_features = excluded.link_features, parts = excluded.parts,
            depth = CASE WHEN frontier.depth < excluded.depth THEN frontier.depth ELSE excluded.depth END""",
            list(map(_row, requests)),
        )
        await rank_origins(self._database, (request.url for request in requests))

    async def lookup(self, urls: Iterable[str]) -> dict[str, FrontierEntry]:
        """For each URL that is known, in this spelling or another."""
        keys = {url: url_key(url) for url in urls}
        rows = await self._database.rows(
            f"""SELECT url, {_ENTRY} FROM frontier WHERE url IN {ANY_OF}
            UNION ALL SELECT key, {_ENTRY} FROM frontier WHERE key IN {ANY_OF}""",
            *(Listed({*keys, *keys.values()}), Listed(keys.values())),
        )
        found = {row[0]: _entry(row[1:]) for row in rows}
        return {url: entry for url, key in keys.items() if (entry := found.get(url) or found.get(key))}

    async def get(self, url: str) -> FrontierEntry | None:
        return (await self.lookup([url])).get(url)

    async def update(self, url: str, state: State, **columns: str | float | None) -> None:
        changes = "".join(f", {name} = ?" for name in columns)
        sql = f"UPDATE frontier SET state = ?{changes} WHERE url = ?"
        await self._database.rows(sql, state, *columns.values(), url)
        if state not in (State.FETCHED, State.DONE):  # those follow a lease, so the queue is as it was
            await rank_origins(self._database, [url])

    async def remove(self, urls: Sequence[str]) -> None:
        await self._database.rows(f"DELETE FROM frontier WHERE url IN {ANY_OF}", Listed(urls))
        await rank_origins(self._database, urls)

    async def best(self, busy_hosts: Collection[str] = (), closed_origins: Collection[str] = ()) -> Request | None:
        """The best queued URL outside these hosts and origins."""
        # Passing over a few rows here is cheaper than sending SQLite both lists.
        sql = "SELECT origin, host, best FROM origins ORDER BY kind DESC, priority DESC, best LIMIT ?"
        wanted = 4 + len(busy_hosts)
        while True:
            ranked = await self._database.rows(sql, wanted)
            for origin, host, best in ranked:
                if host not in busy_hosts and origin not in closed_origins:
                    [row] = await self._database.rows(f"SELECT {_REQUEST} FROM frontier WHERE id = ?", best)
                    return _request(row)
            if len(ranked) < wanted:
                return None
            wanted *= 4

    async def worst(self, origin: str) -> Request | None:
        """The origin's worst queued URL that was never tried."""
        rows = await self._database.rows(
            f"""SELECT {_REQUEST} FROM frontier WHERE state = 'queued' AND origin = ? AND attempts = 0 AND NOT sitemap
            ORDER BY kind, priority, id DESC LIMIT 1""",
            origin,
        )
        return _request(rows[0]) if rows else None

    async def has_better(self, than: Request, hosts: Collection[str], closed: Collection[str], count: int) -> bool:
        """Whether at least `count` queued URLs on these hosts, outside the closed origins, come before a request."""
        rows = await self._database.rows(
            f"""SELECT 1 FROM frontier WHERE state = 'queued' AND (kind, priority) > (?1, ?2) AND origin IN (
                SELECT origin FROM origins
                WHERE (kind, priority) > (?1, ?2) AND host IN {ANY_OF} AND origin NOT IN {ANY_OF})
            LIMIT 1 OFFSET ?""",
            *(than.kind, float(than.priority), Listed(hosts), Listed(closed), count - 1),
        )
        return bool(rows)

    async def queued_origins(self, among: Collection[str]) -> list[str]:
        return await self._database.column(f"SELECT origin FROM origins WHERE origin IN {ANY_OF}", Listed(among))

    async def park_origin(self, origin: str, note: str) -> None:
        sql = "UPDATE frontier SET state = 'parked', note = ? WHERE state = 'queued' AND origin = ?"
        await self._database.rows(sql, note, origin)
        await rank_origins(self._database, [f"{origin}/"])

    async def promote_sitemap(self, allowed: int) -> None:
        """Move the best spare sitemap ahead of the links, unless `allowed` of them have been there."""
        promoted = await self._database.column(
            f"""UPDATE frontier SET kind = {RequestKind.SITEMAP}, priority = 0 WHERE id = (
                SELECT id FROM frontier INDEXED BY frontier_sitemaps
                WHERE sitemap AND kind = {RequestKind.DEFERRED_SITEMAP} AND state = 'queued'
                ORDER BY priority DESC LIMIT 1)
            AND (SELECT count(*) FROM frontier WHERE sitemap AND kind != {RequestKind.DEFERRED_SITEMAP}) < ?
            RETURNING url""",
            allowed,
        )
        await rank_origins(self._database, promoted)

    async def redirects(self) -> list[tuple[str, str]]:
        return await self._database.rows("SELECT url, redirect FROM frontier WHERE redirect IS NOT NULL ORDER BY id")


async def rank_origins(database: Database, urls: Iterable[str]) -> None:
    """Note the best queued URL of these URLs' origins. Call it after any change to the queue."""
    origins = sorted({origin_of(url) for url in urls})
    await database.many("DELETE FROM origins WHERE origin = ?", [(origin,) for origin in origins])
    await database.many(
        """INSERT INTO origins SELECT origin, ?, priority, id, kind FROM frontier
        WHERE state = 'queued' AND origin = ? ORDER BY kind DESC, priority DESC, id LIMIT 1
        ON CONFLICT (origin) DO UPDATE SET priority = excluded.priority, best = excluded.best, kind = excluded.kind""",
        [(host_of(f"{origin}/"), origin) for origin in origins],
    )


def pack_parts(parts: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(parts)}f", *parts)


def unpack_parts(packed: bytes) -> tuple[float, ...]:
    return struct.unpack(f"<{len(packed) // 4}f", packed)


def _row(it: Request) -> Row:
    rank = int(it.kind), float(it.priority), it.link_features, pack_parts(it.parts)
    path = it.parent, it.anchor, it.depth, it.redirects
    return origin_of(it.url), url_key(it.url), it.url, *rank, *path, it.attempts, bool(it.is_sitemap), it.spelling


def _request(row: Row) -> Request:
    url, kind, priority, features, parts, *rest = row
    return Request(url, RequestKind(kind), priority, features, unpack_parts(parts), *rest)


def _entry(row: Row) -> FrontierEntry:
    state, note, redirect, reward, score, topic, words, meaning = row[:8]
    relevance = None if score is None else Relevance(score, topic, words, meaning)
    return FrontierEntry(_request(row[8:]), State(state), note, redirect, relevance, reward)


class Revisits(Table):
    """Queues URLs again: those that an earlier run left unfinished, and those that a refresh checks."""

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
            *(Listed(urls), crawl),
        )

    async def worth_refreshing(self) -> list[str]:
        """Pages and listings, seeds, temporary redirects, what a login or a wall hid, and what has gone of late.

        Also what was missing, or sent to the same place as another URL, the one time that it was asked for.
        """
        answered = "FROM requests WHERE url = frontier.url AND result NOT IN ('outage', 'failed', 'interrupted')"
        return await self._database.column(
            f"""SELECT url FROM frontier WHERE state = 'done' AND (
                score IS NOT NULL OR depth = 0 OR url IN (SELECT url FROM listings)
                OR url IN (SELECT url FROM gone_pages WHERE gone_at > ?)
                OR EXISTS (
                    SELECT 1 FROM (SELECT * {answered} ORDER BY id DESC LIMIT {LAST_TRIES}) AS latest
                    WHERE result IN ('page', 'unchanged', 'listing', 'wall') OR status IN (302, 303, 307, 401, 403))
                OR (SELECT count(*) {answered}) = 1 AND (
                    url IN {ANY_OF} OR EXISTS (SELECT 1 {answered} AND result = 'rejected')))""",
            *(time.time() - GONE_DAYS * 24 * 3600, Listed(await self._redirected_together())),
        )

    async def _redirected_together(self) -> list[str]:
        """A login page has the URL to return to in its query."""
        rows = await Frontier(self._database).redirects()
        uses = Counter(target.partition("?")[0] for _, target in rows)
        return [url for url, target in rows if uses[target.partition("?")[0]] > 1]

    async def origins_past_seeds(self) -> set[str]:
        """Those on which a link has been found."""
        return set(await self._database.column("SELECT DISTINCT origin FROM frontier WHERE depth > 0"))

    async def _change(self, sql: str, *parameters: object) -> None:
        await rank_origins(self._database, await self._database.column(f"{sql} RETURNING url", *parameters))
