"""What the crawl remembers of its latest pages."""

from collections.abc import Sequence
from typing import NamedTuple

from linkscent.store.database import Database


class StoredLesson(NamedTuple):
    url: str
    score: float | None  # None once a refresh has dropped the page
    content: bytes


class Lessons:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, last: int, lessons: Sequence[tuple[str, bytes]], keep: int) -> None:
        """Pairs of URL and content, numbered up to `last`."""
        await self._database.rows("DELETE FROM lessons WHERE number <= ?", last - keep)
        numbered = enumerate(lessons, last - len(lessons) + 1)
        await self._database.many("INSERT INTO lessons VALUES (?, ?, ?)", [(at, *row) for at, row in numbered])

    async def count(self) -> int:
        return int(await self._database.value("SELECT coalesce(max(number), 0) FROM lessons"))

    async def latest(self, after: int = 0) -> tuple[int, list[StoredLesson]]:
        """How many there have been, and those after a number that are kept, oldest first."""
        rows = await self._database.rows(
            """SELECT number, url, score, content FROM lessons JOIN frontier USING (url)
            WHERE number > ? ORDER BY number""",
            after,
        )
        return rows[-1][0] if rows else 0, [StoredLesson(*row[1:]) for row in rows]

    async def clear(self) -> None:
        await self._database.rows("DELETE FROM lessons")
