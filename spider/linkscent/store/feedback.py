"""The user's remarks on pages. They can be added and removed while a crawl holds the database."""

import json
from collections.abc import Iterable, Sequence

from linkscent.core.feedback import Kind, Remark
from linkscent.store.database import ANY_OF, Database, Row, listed

_REMARK = "kind, url, other, about, number"


class Remarks:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, remarks: Sequence[Remark], pairs: Sequence[tuple[str, str]] = ()) -> list[Remark]:
        """Returns them with their numbers."""
        columns = ", ".join(f"json_extract(value, '$[{at}]')" for at in range(4))
        rows = await self._database.slip_in(
            f"""INSERT INTO feedback (kind, url, other, about, pairs)
            SELECT {columns}, ? FROM json_each(?) RETURNING {_REMARK}""",
            *(json.dumps(pairs), listed(remarks)),
        )
        return _remarks(rows)

    async def all(self) -> list[Remark]:
        return _remarks(await self._database.rows(f"SELECT {_REMARK} FROM feedback"))

    async def remove(self, numbers: Iterable[int]) -> None:
        await self._database.slip_in(f"DELETE FROM feedback WHERE number IN {ANY_OF}", listed(numbers))

    async def move(self, renamed: Iterable[tuple[str, str]]) -> None:
        """Pairs of a page's old URL and its new one."""
        sql = """UPDATE feedback SET url = iif(url = ?1, ?2, url), other = iif(other = ?1, ?2, other)
        WHERE ?1 IN (url, other)"""
        await self._database.many(sql, renamed)

    async def pairs(self) -> list[tuple[str, str]]:
        """Every question with its answer."""
        rows = await self._database.rows("SELECT pairs FROM feedback WHERE kind = ? ORDER BY number", Kind.ANSWERS)
        return [(question, answer) for (stored,) in rows for question, answer in json.loads(stored)]


def _remarks(rows: Iterable[Row]) -> list[Remark]:
    """Oldest first."""
    return sorted((Remark(Kind(kind), *rest) for kind, *rest in rows), key=lambda remark: remark.number)
