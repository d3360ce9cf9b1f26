"""Every URL that the crawl knows of. It hands out the best queued URL of a ready host."""

import math
import struct
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from linkscent.core.crawling import Lead, Relevance
from linkscent.core.urls import host_of, origin_of
from linkscent.store.database import ANY_OF, Database, Row, listed

_LEAD = "url, priority, clue, parts, parent, anchor, depth, redirects, attempts"
# Seeds and retries keep the place that they were given.
_RESCORABLE = """SELECT id, priority, clue FROM frontier
WHERE state = 'queued' AND attempts = 0 AND length(clue) > 0"""
SCAN_BATCH = 5000


class Queued(NamedTuple):
    id: int
    priority: float
    clue: bytes


@dataclass(frozen=True, slots=True)
class Entry:
    lead: Lead
    state: str
    note: str
    redirect: str | None
    relevance: Relevance | None  # None unless it gave a page


class Frontier:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def offer(self, leads: Sequence[Lead]) -> None:
        """Queue new URLs. Known ones take the new priority and clue, and keep their state and path."""
        await self._database.many(
            f"""INSERT INTO frontier (origin, {_LEAD}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT (url) DO UPDATE
            SET priority = excluded.priority, clue = excluded.clue, parts = excluded.parts""",
            [(origin_of(lead.url), *_row(lead)) for lead in leads],
        )
        await self._rank_origins(lead.url for lead in leads)

    async def best(self, busy_hosts: Collection[str] = (), resting_origins: Collection[str] = ()) -> Lead | None:
        """The best queued URL outside these hosts and origins. None means nothing ready, not nothing left."""
        rows = await self._database.rows(
            f"""SELECT {_LEAD} FROM frontier WHERE id = (
                SELECT best FROM origins WHERE host NOT IN {ANY_OF} AND origin NOT IN {ANY_OF}
                ORDER BY priority DESC, best LIMIT 1)""",
            *(listed(busy_hosts), listed(resting_origins)),
        )
        return _lead(rows[0]) if rows else None

    async def least_promising(self, origin: str) -> Lead | None:
        """The origin's worst queued URL that was never tried."""
        rows = await self._database.rows(
            f"""SELECT {_LEAD} FROM frontier WHERE state = 'queued' AND origin = ? AND attempts = 0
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

    async def all_clues(self) -> AsyncIterator[list[tuple[bytes, float | None]]]:
        """Every URL's clue and reward, in batches."""
        sql, last_id = "SELECT id, clue, reward FROM frontier WHERE id > ? ORDER BY id LIMIT ?", 0
        while rows := await self._database.rows(sql, last_id, SCAN_BATCH):
            yield [(clue, reward) for _, clue, reward in rows]
            last_id = rows[-1][0]

    async def lease(self, url: str) -> None:
        await self._move(url, "state = 'leased', attempts = attempts + 1")

    async def retry(self, url: str, priority: float, note: str) -> None:
        await self._move(url, "state = 'queued', priority = ?, note = ?", priority, note)

    async def park(self, url: str, note: str) -> None:
        """Leave a URL until the next run, when robots.txt, the options or its host may have changed."""
        await self._move(url, "state = 'parked', note = ?", note)

    async def finish(self, url: str, note: str = "", redirect: str | None = None) -> None:
        await self._move(url, "state = 'done', note = ?, redirect = ?", note, redirect)

    async def rate(self, url: str, relevance: Relevance | None, reward: float) -> None:
        await self._database.rows(
            "UPDATE frontier SET score = ?, page_topic = ?, page_words = ?, page_meaning = ?, reward = ? WHERE url = ?",
            *(astuple(relevance) if relevance else [None] * 4),
            *(reward, url),
        )

    async def rescore_pages(self, scores: Iterable[tuple[str, float]]) -> None:
        await self._database.many("UPDATE frontier SET score = ?2 WHERE url = ?1", scores)

    async def entries(self, urls: Iterable[str]) -> dict[str, Entry]:
        rows = await self._database.rows(
            f"""SELECT state, note, redirect, score, page_topic, page_words, page_meaning, {_LEAD}
            FROM frontier WHERE url IN {ANY_OF}""",
            listed(urls),
        )
        return {
            row[7]: Entry(_lead(row[7:]), row[0], row[1], row[2], None if row[3] is None else Relevance(*row[3:7]))
            for row in rows
        }

    async def finished(self) -> list[str]:
        """The URLs that are done with, in the order they were requested."""
        rows = await self._database.rows(
            """SELECT url FROM frontier WHERE state = 'done'
            ORDER BY (SELECT max(id) FROM requests WHERE requests.url = frontier.url)"""
        )
        return [url for (url,) in rows]

    async def count_pages(self, min_score: float = 0, reward_over: float = -math.inf) -> int:
        sql = "SELECT count(*) FROM frontier WHERE score >= ? AND reward > ?"
        return int(await self._database.value(sql, min_score, reward_over))

    async def reopen(self) -> None:
        """Queue again what an earlier run left unfinished."""
        rows = await self._database.rows(
            "UPDATE frontier SET state = 'queued', attempts = 0 WHERE state IN ('leased', 'parked') RETURNING url"
        )
        await self._rank_origins(url for (url,) in rows)

    async def clear(self, keep_done: bool) -> None:
        """Forget the queue, and the clues to what is kept, so that both can be worked out afresh."""
        await self._database.rows("DELETE FROM origins")
        await self._database.rows("DELETE FROM frontier WHERE state != 'done' OR NOT ?", keep_done)
        await self._database.rows("UPDATE frontier SET priority = 0, clue = ?1, parts = ?1, reward = NULL", b"")

    async def _move(self, url: str, changes: str, *values: object) -> None:
        await self._database.rows(f"UPDATE frontier SET {changes} WHERE url = ?", *values, url)
        await self._rank_origins([url])

    async def _rank_origins(self, urls: Iterable[str]) -> None:
        origins = {origin_of(url) for url in urls}
        await self._database.rows(f"DELETE FROM origins WHERE origin IN {ANY_OF}", listed(origins))
        await self._database.many(
            """INSERT INTO origins SELECT origin, ?, priority, id FROM frontier
            WHERE state = 'queued' AND origin = ? ORDER BY priority DESC, id LIMIT 1""",
            [(host_of(f"{origin}/"), origin) for origin in origins],
        )


def _packed(parts: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(parts)}f", *parts)


def _row(lead: Lead) -> Row:
    path = lead.parent, lead.anchor, lead.depth, lead.redirects, lead.attempts
    return lead.url, lead.priority, lead.clue, _packed(lead.parts), *path


def _lead(row: Row) -> Lead:
    url, priority, clue, parts, *path = row
    return Lead(url, priority, clue, struct.unpack(f"<{len(parts) // 4}f", parts), *path)
