"""Links that the user turned down in a review. Like feedback, they can be stored while a crawl runs."""

from collections.abc import Sequence
from typing import NamedTuple

from linkscent.store.database import Database

_ADD = "INSERT INTO rejections VALUES (?, ?, ?) ON CONFLICT DO NOTHING"


class Rejection(NamedTuple):
    file: str  # empty for every file
    anchor: str  # empty for any anchor
    url: str


class Rejections:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, rejection: Rejection) -> None:
        await self._database.slip_in(_ADD, *rejection)

    async def all(self) -> set[Rejection]:
        return {Rejection(*row) for row in await self._database.rows("SELECT file, anchor, url FROM rejections")}

    async def move(self, renamed: Sequence[tuple[str, str]]) -> None:
        """Pairs of a page's old URL and its new one."""
        new_url = dict(renamed)
        for old in await self.all():
            page, mark, section = old.url.partition("#")
            # A file goes by its own URL even once it is published.
            file = moved if (moved := new_url.get(old.file, "")).startswith("file:") else old.file
            if (new := Rejection(file, old.anchor, new_url.get(page, page) + mark + section)) != old:
                await self._database.rows("DELETE FROM rejections WHERE file = ? AND anchor = ? AND url = ?", *old)
                await self._database.rows(_ADD, *new)

    async def clear(self) -> int:
        """Returns how many there were."""
        return len(await self._database.slip_in("DELETE FROM rejections RETURNING 1"))
