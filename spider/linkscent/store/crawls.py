"""The record of crawling: each phrase's crawl, its requests, their unparsed responses, and what each origin allows."""

import json
import time
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from linkscent.core.records import Outcome, RawPage, Result, RunState
from linkscent.store.database import ANY_OF, Listed, Row, Table
from linkscent.store.pages import stored_headers
from linkscent.store.schema import LATEST_CRAWL

_COUNTED = "crawl = ?1 AND id > (SELECT counted_after FROM crawls WHERE id = ?1)"
_CRAWL = (
    f"SELECT id, phrase, id IN ({LATEST_CRAWL}), scoring, settings, refreshing, began_at, state, ending FROM crawls"
)


class StoredCrawl(NamedTuple):
    id: int
    phrase: str
    is_latest: bool  # whether the frontier is scored for it
    scoring: dict[str, Any]  # what its scores were worked out with; empty if it has none
    settings: dict[str, Any]
    refreshing: bool
    began_at: float | None
    state: RunState  # as last recorded, so one that was killed may still be RUNNING
    ending: dict[str, Any]


class Crawls(Table):
    async def find_or_add(self, phrase: str) -> int:
        sql = """INSERT INTO crawls (key, phrase) VALUES (?, ?)
        ON CONFLICT (key) DO UPDATE SET phrase = excluded.phrase RETURNING id"""
        return int(await self._database.value(sql, phrase.casefold(), phrase))

    async def all(self) -> list[StoredCrawl]:
        """The last to begin comes first. A worker that was turned away leaves a row that is no crawl."""
        rows = await self._database.rows(
            f"""{_CRAWL} WHERE began_at IS NOT NULL OR scoring IS NOT NULL
            OR EXISTS (SELECT 1 FROM requests WHERE crawl = crawls.id)
            ORDER BY began_at DESC NULLS LAST, run DESC, id DESC"""
        )
        return list(map(_crawl, rows))

    async def latest(self) -> StoredCrawl | None:
        return next(map(_crawl, await self._database.rows(f"{_CRAWL} WHERE id = ({LATEST_CRAWL})")), None)

    async def named(self, phrase: str) -> StoredCrawl | None:
        return next(map(_crawl, await self._database.rows(f"{_CRAWL} WHERE key = ?", phrase.casefold())), None)

    async def begin_run(self, crawl: int) -> None:
        await self.note_killed()
        sql = "UPDATE crawls SET began_at = ?, state = ?, ending = '{}' WHERE id = ?"
        await self._database.rows(sql, time.time(), RunState.RUNNING, crawl)

    async def end_run(self, crawl: int, state: RunState, ending: dict[str, Any]) -> None:
        sql = "UPDATE crawls SET state = ?, ending = ? WHERE id = ?"
        await self._database.rows(sql, state, json.dumps(ending), crawl)

    async def note_killed(self) -> None:
        """Call it on becoming the only writer, whose lock would otherwise pass for that of a killed run."""
        await self._database.rows("UPDATE crawls SET state = ? WHERE state = ?", RunState.KILLED, RunState.RUNNING)

    async def set_settings(self, crawl: int, settings: dict[str, Any]) -> None:
        await self._database.rows("UPDATE crawls SET settings = ? WHERE id = ?", json.dumps(settings), crawl)

    async def scoring(self) -> dict[str, Any] | None:
        """What the frontier's scores were worked out with. None if nothing was ever crawled."""
        return latest.scoring if (latest := await self.latest()) else None

    async def set_scoring(self, crawl: int, scoring: dict[str, Any]) -> None:
        """It becomes the latest crawl."""
        sql = "UPDATE crawls SET scoring = ?, run = (SELECT max(run) + 1 FROM crawls) WHERE id = ?"
        await self._database.rows(sql, json.dumps(scoring), crawl)

    async def begin_refresh(self, crawl: int) -> None:
        """Start a new count, unless a refresh was cut short."""
        await self._database.rows(
            """UPDATE crawls SET refreshing = TRUE, counted_after = (SELECT coalesce(max(id), 0) FROM requests)
            WHERE id = ? AND NOT refreshing""",
            crawl,
        )

    async def is_refreshing(self) -> bool:
        return bool(await self._database.value(f"SELECT refreshing FROM crawls WHERE id = ({LATEST_CRAWL})"))

    async def end_refresh(self, crawl: int) -> None:
        await self._database.rows("UPDATE crawls SET refreshing = FALSE WHERE id = ?", crawl)


def _crawl(row: Row) -> StoredCrawl:
    number, phrase, is_latest, scoring, settings, refreshing, began_at, state, ending = row
    scoring, settings, ending = (json.loads(stored or "{}") for stored in (scoring, settings, ending))
    return StoredCrawl(
        number, phrase, bool(is_latest), scoring, settings, bool(refreshing), began_at, RunState(state), ending
    )


class Requests(Table):
    """A crawl's count starts at its latest refresh."""

    async def begin(self, crawl: int, url: str) -> int:
        """Commit this before sending, so that a request counts even if the process is killed."""
        sql = "INSERT INTO requests (crawl, url, sent_at, result) VALUES (?, ?, ?, ?) RETURNING id"
        return int(await self._database.value(sql, crawl, url, time.time(), Result.INTERRUPTED))

    async def end(self, request: int, outcome: Outcome) -> None:
        sql = "UPDATE requests SET ended_at = ?, result = ?, status = ?, detail = ? WHERE id = ?"
        await self._database.rows(sql, time.time(), outcome.result, outcome.status, outcome.detail, request)

    async def forget_latest(self, urls: Iterable[str]) -> None:
        sql = f"DELETE FROM requests WHERE id IN (SELECT max(id) FROM requests WHERE url IN {ANY_OF} GROUP BY url)"
        await self._database.rows(sql, Listed(urls))

    async def count(self, crawl: int) -> int:
        return int(await self._database.value(f"SELECT count(*) FROM requests WHERE {_COUNTED}", crawl))

    async def count_by_origin(self, crawl: int) -> dict[str, int]:
        sql = f"""SELECT origin, count(*) FROM (SELECT url FROM requests WHERE {_COUNTED}) AS counted
        JOIN frontier USING (url) GROUP BY origin"""
        return dict(await self._database.rows(sql, crawl))

    async def last_sent(self, crawl: int) -> float:
        return float(await self._database.value("SELECT max(sent_at) FROM requests WHERE crawl = ?", crawl) or 0)

    async def history(self, crawl: int) -> list[str]:
        """The URL of each counted request."""
        return await self._database.column(f"SELECT url FROM requests WHERE {_COUNTED} ORDER BY id", crawl)

    async def urls(self, crawl: int) -> list[str]:
        """All that a crawl has requested, each once, in the order of their first requests."""
        return await self._database.column(
            "SELECT url FROM requests WHERE crawl = ? GROUP BY url ORDER BY min(id)", crawl
        )

    async def has_detail(self, origin: str, ending: str) -> bool:
        """Whether the detail of any request to an origin ends so."""
        sql = "SELECT 1 FROM requests WHERE url >= ? AND url < ? AND detail LIKE ? LIMIT 1"
        return bool(await self._database.rows(sql, f"{origin}/", f"{origin}0", f"%{ending}"))

    async def outcomes(self, url: str) -> list[Outcome]:
        rows = await self._database.rows("SELECT result, status, detail FROM requests WHERE url = ? ORDER BY id", url)
        return [Outcome(Result(result), status, detail) for result, status, detail in rows]


class PendingResponse(NamedTuple):
    number: int  # of its request, in the request log
    outcome: Outcome
    page: RawPage  # without a body unless the outcome is a page. A redirect's has a location header.


class StoredResponses(Table):
    """Responses that wait to be parsed. Storing one is all that its request must wait for."""

    async def put(self, response: PendingResponse) -> None:
        number, outcome, page = response
        await self._database.rows(
            "INSERT INTO parse_queue VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(number, outcome.status, page.url, page.content_type, json.dumps(page.headers), page.body),
            *(outcome.result, outcome.detail),
        )

    async def sizes(self) -> dict[int, int]:
        """The length of each body, by the number of its request."""
        return dict(await self._database.rows("SELECT request, length(body) FROM parse_queue"))

    async def read(self, numbers: Iterable[int]) -> list[PendingResponse]:
        sql = f"SELECT * FROM parse_queue WHERE request IN {ANY_OF} ORDER BY request"
        responses = []
        for number, status, url, kind, headers, body, result, detail in await self._database.rows(sql, Listed(numbers)):
            page = RawPage(url, body, kind, headers=stored_headers(headers))
            responses.append(PendingResponse(number, Outcome(Result(result), status, detail), page))
        return responses

    async def remove(self, numbers: Iterable[int]) -> set[int]:
        """Returns those that were still there."""
        sql = f"DELETE FROM parse_queue WHERE request IN {ANY_OF} RETURNING request"
        return set(await self._database.column(sql, Listed(numbers)))


class Origins(Table):
    """Each one's latest robots.txt, since memory holds only so many, and the waits that hold over to the next run."""

    async def put_robots(self, origin: str, body: bytes, refusal: str, sitemaps: Sequence[str]) -> None:
        row = origin, time.time(), refusal, json.dumps(sitemaps), zlib.compress(body, 1)
        await self._database.rows("DELETE FROM robots WHERE origin = ?", origin)
        await self._database.rows("INSERT INTO robots VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", *row)

    async def robots(self, origin: str, since: float) -> tuple[bytes, str, float] | None:
        """Its body, its refusal and when it was read, if that was since a time."""
        sql = "SELECT body, refusal, read_at FROM robots WHERE origin = ? AND read_at >= ?"
        rows = await self._database.rows(sql, origin, since)
        return (zlib.decompress(rows[0][0]), rows[0][1], rows[0][2]) if rows else None

    async def sitemaps(self, origins: Iterable[str]) -> dict[str, list[str]]:
        sql = f"SELECT origin, sitemaps FROM robots WHERE origin IN {ANY_OF}"
        return {origin: json.loads(named) for origin, named in await self._database.rows(sql, Listed(origins))}

    async def put_wait(self, origin: str, seconds: float, cause: str) -> None:
        await self._database.rows(
            """INSERT INTO waits VALUES (?, ?, ?) ON CONFLICT (origin)
            DO UPDATE SET until = excluded.until, cause = excluded.cause WHERE excluded.until > waits.until""",
            *(origin, time.time() + seconds, cause),
        )

    async def waits(self) -> list[tuple[str, float, str]]:
        """Each origin that must still be left alone, the seconds remaining, and the cause."""
        return await self._database.rows("SELECT origin, until - ?1, cause FROM waits WHERE until > ?1", time.time())
