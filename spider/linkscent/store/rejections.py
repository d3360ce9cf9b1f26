"""Links that the user turned down in a review. Like feedback, they can be stored while a crawl runs."""

from collections.abc import Mapping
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

    async def move(self, files: Mapping[str, str] = {}, targets: Mapping[str, str] = {}, *, keep: bool = False) -> None:
        """Both give the new URL for an old one. With `keep`, a rejection holds for the old ones as well."""
        for old in await self.all():
            page, mark, section = old.url.partition("#")
            new = Rejection(files.get(old.file, old.file), old.anchor, targets.get(page, page) + mark + section)
            if new != old:
                if not keep:
                    await self._database.rows("DELETE FROM rejections WHERE file = ? AND anchor = ? AND url = ?", *old)
                await self._database.rows(_ADD, *new)

    async def clear(self) -> int:
        """Returns how many there were."""
        return len(await self._database.slip_in("DELETE FROM rejections RETURNING 1"))
