"""The full-text index. A phrase is a sequence of stems, and pages go by the numbers that they were added with."""

from collections.abc import Iterable, Sequence

from linkscent.store.database import ANY_OF, Listed, Table

TITLE_WEIGHT = 8

Phrase = Sequence[str]


class WordIndex(Table):
    """A phrase is a sequence of stems, and pages go by the numbers that they were added with."""

    async def clear(self) -> None:
        await self._database.rows("INSERT INTO page_words (page_words) VALUES ('delete-all')")

    async def add(self, pages: Iterable[tuple[int, Phrase, Phrase]]) -> None:
        """Each page's number, title and text."""
        sql = "INSERT INTO page_words (rowid, title, text) VALUES (?, ?, ?)"
        await self._database.many(sql, [(number, " ".join(title), " ".join(text)) for number, title, text in pages])

    async def pages_with(self, phrase: Phrase) -> list[int]:
        return await self._database.column("SELECT rowid FROM page_words(?)", _quoted(phrase))

    async def bm25(self, phrases: Iterable[Phrase], among: Iterable[int] | None = None) -> dict[int, float]:
        """The score of each page that has any of the phrases."""
        if not (expression := " OR ".join(map(_quoted, phrases))):
            return {}
        # With the plus, the list filters one scan. Without it, the query would run again for each page.
        condition, lists = ("", []) if among is None else (f"WHERE +rowid IN {ANY_OF}", [Listed(among)])
        sql = f"SELECT rowid, -bm25(page_words, {TITLE_WEIGHT}, 1) FROM page_words(?) {condition}"
        return dict(await self._database.rows(sql, expression, *lists))


def _quoted(phrase: Phrase) -> str:
    return '"{}"'.format(" ".join(phrase).replace('"', '""'))
