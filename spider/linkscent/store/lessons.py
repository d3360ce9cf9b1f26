"""What the crawl remembers of its latest pages."""

from typing import NamedTuple

from linkscent.store.database import Database


class StoredLesson(NamedTuple):
    url: str
    score: float
    content: bytes


class Lessons:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, number: int, url: str, content: bytes, keep: int) -> None:
        await self._database.rows("DELETE FROM lessons WHERE number <= ?", number - keep)
        await self._database.rows("INSERT INTO lessons VALUES (?, ?, ?)", number, url, content)

    async def latest(self) -> tuple[int, list[StoredLesson]]:
        """How many there have been, and those that are kept, oldest first."""
        rows = await self._database.rows(
            "SELECT number, url, score, content FROM lessons JOIN frontier USING (url) ORDER BY number"
        )
        return rows[-1][0] if rows else 0, [StoredLesson(*row[1:]) for row in rows]

    async def clear(self) -> None:
        await self._database.rows("DELETE FROM lessons")
