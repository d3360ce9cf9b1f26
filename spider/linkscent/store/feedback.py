"""The user's remarks on pages, and the links that they turned down. Both can be stored while a crawl runs."""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from linkscent.core.records import FeedbackKind, Remark
from linkscent.store.database import ANY_OF, Listed, Row, Table
from linkscent.store.models import Models

REMARKS_AT_ONCE = 5000  # a statement has room for only so many parameters
_REMARK = "kind, url, other, about, number"
_ABSENCES_FILE = "files.json.zlib"
_ADD_REJECTION = "INSERT INTO rejections VALUES (?, ?, ?) ON CONFLICT DO NOTHING"


class Remarks(Table):
    async def add(self, remarks: Sequence[Remark], pairs: Sequence[tuple[str, str]] = ()) -> list[Remark]:
        """Returns them with their numbers."""
        added: list[Row] = []
        for first in range(0, len(remarks), REMARKS_AT_ONCE):
            rows = [(*remark[:4], json.dumps(pairs)) for remark in remarks[first : first + REMARKS_AT_ONCE]]
            added += await self._database.write_as_reader(
                f"""INSERT INTO feedback (kind, url, other, about, pairs)
                VALUES {", ".join(["(?, ?, ?, ?, ?)"] * len(rows))} RETURNING {_REMARK}""",
                *(str(value) for row in rows for value in row),
            )
        return _remarks(added)

    async def all(self) -> list[Remark]:
        return _remarks(await self._database.rows(f"SELECT {_REMARK} FROM feedback"))

    async def remove(self, numbers: Iterable[int]) -> None:
        await self._database.write_as_reader(f"DELETE FROM feedback WHERE number IN {ANY_OF}", Listed(numbers))

    async def move(self, urls: Mapping[str, str], *, keep: bool = False) -> None:
        """`urls` gives a page's new URL for its old one. With `keep`, the old one gets a copy of each remark."""
        old = [it for it in (await self.all() if urls else ()) if it.url in urls or it.other in urls]
        rows = [(urls.get(it.url, it.url), urls.get(it.other, it.other), it.number) for it in old]
        await self._database.many("UPDATE feedback SET url = ?, other = ? WHERE number = ?", rows)
        if keep:
            sql = "INSERT INTO feedback (kind, url, other, about, pairs) VALUES (?, ?, ?, ?, '[]')"
            await self._database.many(sql, [tuple(map(str, remark[:4])) for remark in old])

    async def absences(self) -> dict[str, list[str]]:
        """For each file that has left the index, where its feedback has gone. They are kept with the models' files."""
        saved = await Models(self._database).file("absences", _ABSENCES_FILE)
        return dict(json.loads(zlib.decompress(saved))) if saved else {}

    async def save_absences(self, by_file: Mapping[str, Sequence[str]]) -> None:
        files = {_ABSENCES_FILE: zlib.compress(json.dumps(by_file).encode())} if by_file else {}
        await Models(self._database).save("absences", files)

    async def pairs(self) -> list[tuple[str, str]]:
        """Every question with its answer."""
        sql = "SELECT pairs FROM feedback WHERE kind = ? ORDER BY number"
        stored = await self._database.column(sql, FeedbackKind.ANSWERS)
        return [(question, answer) for pairs in stored for question, answer in json.loads(pairs)]


def _remarks(rows: Iterable[Row]) -> list[Remark]:
    """Oldest first."""
    return sorted((Remark(FeedbackKind(kind), *rest) for kind, *rest in rows), key=lambda remark: remark.number)


class Rejection(NamedTuple):
    file: str  # empty for every file
    anchor: str  # empty for any anchor
    url: str


class Rejections(Table):
    async def add(self, rejection: Rejection) -> None:
        await self._database.write_as_reader(_ADD_REJECTION, *rejection)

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
                await self._database.rows(_ADD_REJECTION, *new)

    async def clear(self) -> int:
        """Returns how many there were."""
        return len(await self._database.write_as_reader("DELETE FROM rejections RETURNING 1"))
