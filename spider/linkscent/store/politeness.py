"""Each origin's latest robots.txt, since memory holds only so many, and the waits that hold over to the next run."""

import json
import time
import zlib
from collections.abc import Iterable, Sequence

from linkscent.store.database import ANY_OF, Database, listed


class Origins:
    def __init__(self, database: Database) -> None:
        self._database = database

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
        rows = await self._database.rows(
            f"SELECT origin, sitemaps FROM robots WHERE origin IN {ANY_OF}", listed(origins)
        )
        return {origin: json.loads(named) for origin, named in rows}

    async def put_wait(self, origin: str, seconds: float, cause: str) -> None:
        await self._database.rows(
            """INSERT INTO waits VALUES (?, ?, ?) ON CONFLICT (origin)
            DO UPDATE SET until = excluded.until, cause = excluded.cause WHERE excluded.until > waits.until""",
            *(origin, time.time() + seconds, cause),
        )

    async def waits(self) -> list[tuple[str, float, str]]:
        """Each origin that must still be left alone, the seconds remaining, and the cause."""
        rows = await self._database.rows("SELECT origin, until - ?1, cause FROM waits WHERE until > ?1", time.time())
        return [(origin, seconds, cause) for origin, seconds, cause in rows]
