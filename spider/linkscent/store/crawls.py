"""One crawl for each phrase, and one record for each request that it sent."""

import json
import time
from typing import Any

from linkscent.core.records import Outcome, Result
from linkscent.store.database import Database

_COUNTED = "crawl = ?1 AND id > (SELECT counted_after FROM crawls WHERE id = ?1)"


class Crawls:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def find_or_add(self, phrase: str) -> int:
        return int(
            await self._database.value(
                """INSERT INTO crawls (key, phrase) VALUES (?, ?)
                ON CONFLICT (key) DO UPDATE SET phrase = excluded.phrase RETURNING id""",
                *(phrase.casefold(), phrase),
            )
        )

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


class Requests:
    """A crawl's count starts at its latest refresh."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, crawl: int, url: str) -> int:
        """Commit this before sending, so that a request counts even if the process is killed."""
        return int(
            await self._database.value(
                "INSERT INTO requests (crawl, url, sent_at, result) VALUES (?, ?, ?, ?) RETURNING id",
                *(crawl, url, time.time(), Result.INTERRUPTED),
            )
        )

    async def end(self, request: int, outcome: Outcome) -> None:
        await self._database.rows(
            "UPDATE requests SET ended_at = ?, result = ?, status = ?, detail = ? WHERE id = ?",
            *(time.time(), outcome.result, outcome.status, outcome.detail, request),
        )

    async def count(self, crawl: int) -> int:
        return int(await self._database.value(f"SELECT count(*) FROM requests WHERE {_COUNTED}", crawl))

    async def count_by_origin(self, crawl: int) -> dict[str, int]:
        rows = await self._database.rows(
            f"""SELECT origin, count(*) FROM (SELECT url FROM requests WHERE {_COUNTED}) AS counted
            JOIN frontier USING (url) GROUP BY origin""",
            crawl,
        )
        return {row[0]: row[1] for row in rows}

    async def history(self) -> list[tuple[str, float | None, float | None]]:
        """The latest crawl's counted requests: each URL, and its page's score and reward."""
        crawl = await self._database.value("SELECT id FROM crawls WHERE scoring IS NOT NULL")
        rows = await self._database.rows(
            f"""SELECT url, CASE WHEN result IN ('page', 'unchanged') THEN score END, reward
            FROM (SELECT id AS turn, url, result FROM requests WHERE {_COUNTED}) AS counted
            LEFT JOIN frontier USING (url) ORDER BY turn""",
            crawl,
        )
        return [(url, score, reward) for url, score, reward in rows]

    async def outcomes(self, url: str) -> list[Outcome]:
        rows = await self._database.rows("SELECT result, status, detail FROM requests WHERE url = ? ORDER BY id", url)
        return [Outcome(Result(result), status, detail) for result, status, detail in rows]
