"""Links that the user turned down in a review. Like feedback, they can be stored while a crawl runs."""

from typing import NamedTuple

from linkscent.store.database import Database


class Rejection(NamedTuple):
    file: str  # empty for every file
    anchor: str  # empty for any anchor
    url: str


class Rejections:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, rejection: Rejection) -> None:
        await self._database.slip_in("INSERT INTO rejections VALUES (?, ?, ?) ON CONFLICT DO NOTHING", *rejection)

    async def all(self) -> set[Rejection]:
        return {Rejection(*row) for row in await self._database.rows("SELECT file, anchor, url FROM rejections")}

    async def clear(self) -> int:
        """Returns how many there were."""
        return len(await self._database.slip_in("DELETE FROM rejections RETURNING 1"))
