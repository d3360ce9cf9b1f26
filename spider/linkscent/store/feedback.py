"""The user's remarks on pages. They can be added and removed while a crawl holds the database."""

import json
from collections.abc import Iterable, Sequence

from linkscent.core.feedback import Kind, Remark
from linkscent.store.database import ANY_OF, Database, Row, listed

REMARKS_AT_ONCE = 5000  # a statement has room for only so many parameters
_REMARK = "kind, url, other, about, number"


class Remarks:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, remarks: Sequence[Remark], pairs: Sequence[tuple[str, str]] = ()) -> list[Remark]:
        """Returns them with their numbers."""
        added: list[Row] = []
        for first in range(0, len(remarks), REMARKS_AT_ONCE):
            rows = [(*remark[:4], json.dumps(pairs)) for remark in remarks[first : first + REMARKS_AT_ONCE]]
            added += await self._database.slip_in(
                f"""INSERT INTO feedback (kind, url, other, about, pairs)
                VALUES {", ".join(["(?, ?, ?, ?, ?)"] * len(rows))} RETURNING {_REMARK}""",
                *(str(value) for row in rows for value in row),
            )
        return _remarks(added)

    async def all(self) -> list[Remark]:
        return _remarks(await self._database.rows(f"SELECT {_REMARK} FROM feedback"))

    async def remove(self, numbers: Iterable[int]) -> None:
        await self._database.slip_in(f"DELETE FROM feedback WHERE number IN {ANY_OF}", listed(numbers))

    async def move(self, renamed: Iterable[tuple[str, str]]) -> None:
        """Pairs of a page's old URL and its new one."""
        sql = """UPDATE feedback SET url = CASE url WHEN ?1 THEN ?2 ELSE url END,
        other = CASE other WHEN ?1 THEN ?2 ELSE other END WHERE ?1 IN (url, other)"""
        await self._database.many(sql, renamed)

    async def pairs(self) -> list[tuple[str, str]]:
        """Every question with its answer."""
        rows = await self._database.rows("SELECT pairs FROM feedback WHERE kind = ? ORDER BY number", Kind.ANSWERS)
        return [(question, answer) for (stored,) in rows for question, answer in json.loads(stored)]


def _remarks(rows: Iterable[Row]) -> list[Remark]:
    """Oldest first."""
    return sorted((Remark(Kind(kind), *rest) for kind, *rest in rows), key=lambda remark: remark.number)
