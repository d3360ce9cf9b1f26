"""The record of crawling: each phrase's crawl, its requests, their unparsed responses, and what each origin allows."""

import json
import time
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from linkscent.core.records import Outcome, RawPage, Result
from linkscent.store.database import ANY_OF, Listed, Table
from linkscent.store.pages import stored_headers

_COUNTED = "crawl = ?1 AND id > (SELECT counted_after FROM crawls WHERE id = ?1)"


class Crawls(Table):
    async def find_or_add(self, phrase: str) -> int:
        sql = """INSERT INTO crawls (key, phrase) VALUES (?, ?)
        ON CONFLICT (key) DO UPDATE SET phrase = excluded.phrase RETURNING id"""
        return int(await self._database.value(sql, phrase.casefold(), phrase))

    async def settings(self, phrase: str | None) -> dict[str, Any] | None:
        """Those of a phrase's crawl, or of the one that ran last."""
        if phrase:
            stored = await self._database.value("SELECT settings FROM crawls WHERE key = ?", phrase.casefold())
        else:
            stored = await self._database.value("SELECT settings FROM crawls ORDER BY run DESC LIMIT 1")
        return json.loads(stored) if stored else None

    async def set_settings(self, crawl: int, settings: dict[str, Any]) -> None:
        sql = "UPDATE crawls SET settings = ?, run = (SELECT max(run) + 1 FROM crawls) WHERE id = ?"
        await self._database.rows(sql, json.dumps(settings), crawl)

    async def scoring(self) -> dict[str, Any] | None:
        """What the frontier's scores were worked out with. None if nothing was ever crawled."""
        stored = await self._database.value("SELECT scoring FROM crawls WHERE scoring IS NOT NULL")
        return json.loads(stored) if stored else None

    async def set_scoring(self, crawl: int, scoring: dict[str, Any]) -> None:
        await self._database.rows("UPDATE crawls SET scoring = CASE id WHEN ? THEN ? END", crawl, json.dumps(scoring))

    async def begin_refresh(self, crawl: int) -> None:
        """Start a new count, unless a refresh was cut short."""
        await self._database.rows(
            """UPDATE crawls SET refreshing = TRUE, counted_after = (SELECT coalesce(max(id), 0) FROM requests)
            WHERE id = ? AND NOT refreshing""",
            crawl,
        )

    async def is_refreshing(self) -> bool:
        return bool(await self._database.value("SELECT refreshing FROM crawls WHERE scoring IS NOT NULL"))

    async def end_refresh(self, crawl: int) -> None:
        await self._database.rows("UPDATE crawls SET refreshing = FALSE WHERE id = ?", crawl)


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

    async def history(self) -> list[str]:
        """The URL of each of the latest crawl's counted requests."""
        crawl = await self._database.value("SELECT id FROM crawls WHERE scoring IS NOT NULL")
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
