"""Feedback: storing it, listing it, undoing it, and what it comes to when remarks disagree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from linkscent.core.errors import SettingsError, SourceError
from linkscent.core.feedback import Kind, Remark
from linkscent.corpus.naming import PageNames
from linkscent.store import Store
from linkscent.text.lines import one_line
from linkscent.text.pairs import MAX_PAIRS, read_pairs
from linkscent.text.tokens import stems, terms

MIN_PAIRS = 5
_PAIRED, _VERDICTS = (Kind.TOGETHER, Kind.APART), (Kind.GOOD, Kind.BAD)


async def give_feedback(db: str | Path, kind: str, pages: str | Sequence[str], *, query: str = "") -> list[Remark]:
    """Mark pages good or bad, lift them, or say that they belong together or apart.

    Good and bad are meant for `query`, or without one for the phrase of the database's crawl.
    """
    if kind not in (kinds := [*_VERDICTS, *_PAIRED, Kind.LIFT]):
        raise SettingsError(f"Feedback is one of {', '.join(kinds)}; not '{kind}'.")
    if query and kind not in _VERDICTS:
        raise SettingsError("Only good and bad can be meant for a query.")
    if query and not stems(query):
        raise SettingsError("The query has no words.")
    async with Store(db) as store:
        names = await PageNames.of(store)
        urls = list(dict.fromkeys(map(names.url, [pages] if isinstance(pages, str) else pages)))
        if kind in _PAIRED:
            if len(urls) < 2 or (kind == Kind.APART and len(urls) > 2):
                raise SettingsError(f"'{kind}' takes two different pages{' or more' * (kind == Kind.TOGETHER)}.")
            return await store.feedback.add([Remark(Kind(kind), urls[0], other) for other in urls[1:]])
        about = one_line(query) or await crawl_phrase(store) if kind in _VERDICTS else ""
        return await store.feedback.add([Remark(Kind(kind), url, about=about) for url in urls])


async def learn_answers(db: str | Path, source: str | Path) -> tuple[Remark, int]:
    """Keep a file's question-answer pairs for search to learn from. Also returns how many there are."""
    async with Store(db) as store:
        pairs = [pair for pair in read_pairs(Path(source)) if all(map(terms, pair))]
        if len(pairs) < MIN_PAIRS:
            forms = "rows of a .csv or .tsv file, or headings with a question mark"
            raise SourceError(f"{source} has {len(pairs)} questions with answers, as {forms}. It takes {MIN_PAIRS}.")
        if len({*pairs, *await store.feedback.pairs()}) > MAX_PAIRS:
            raise SourceError(f"With {source}, {db} would be over the limit of {MAX_PAIRS:,} questions.")
        [remark] = await store.feedback.add([Remark(Kind.ANSWERS, one_line(Path(source).name))], pairs)
    return remark, len(pairs)


async def list_feedback(db: str | Path) -> list[Remark]:
    async with Store(db) as store:
        return await store.feedback.all()


async def undo_feedback(db: str | Path, numbers: Iterable[int] | None = None) -> list[Remark]:
    """Take back these remarks, or by default the latest. Returns them."""
    async with Store(db) as store:
        remarks = {remark.number: remark for remark in await store.feedback.all()}
        if not remarks:
            raise SettingsError(f"{db} holds no feedback to undo.")
        numbers = [max(remarks)] if numbers is None else list(dict.fromkeys(numbers))
        if missing := [number for number in numbers if number not in remarks]:
            raise SettingsError(f"There is no feedback number {missing[0]}. `linkscent feedback list` shows them.")
        await store.feedback.remove(numbers)
    return [remarks[number] for number in numbers]


async def crawl_phrase(store: Store) -> str:
    scoring = await store.crawls.scoring()
    return str(scoring["basis"]["phrase"]) if scoring else ""


def _subject(phrase: str) -> frozenset[str]:
    return frozenset(terms(phrase) or stems(phrase))


@dataclass(frozen=True)
class Opinions:
    """What a list of remarks comes to. Of two that disagree, the later stands."""

    remarks: Sequence[Remark]

    def marks(self, about: str) -> dict[str, bool]:
        """Whether each page that was marked for this very phrase or query is good."""
        subject = _subject(about)
        return {it.url: it.kind is Kind.GOOD for it in self._of(*_VERDICTS) if _subject(it.about) == subject}

    def verdicts(self, phrase: str) -> dict[str, bool]:
        """Whether pages belong in a collection about the phrase. Pages that belong together share a verdict."""
        subjects = _subject(phrase), _subject("")
        said = [it for it in self._of(*_VERDICTS, Kind.LIFT) if _subject(it.about) in subjects]
        direct = {remark.url: remark.kind is not Kind.BAD for remark in said}
        groups = self.groups()
        shared = {url: direct[remark.url] for remark in said for url in groups.get(remark.url, ())}
        return shared | direct

    def lifted(self) -> list[str]:
        return list(dict.fromkeys(remark.url for remark in self._of(Kind.LIFT)))

    def groups(self) -> dict[str, set[str]]:
        """For a page, all those that it belongs with, itself included."""
        return self._constraints()[0]

    def apart(self) -> list[tuple[str, str]]:
        return self._constraints()[1]

    def _constraints(self) -> tuple[dict[str, set[str]], list[tuple[str, str]]]:
        groups: dict[str, set[str]] = {}
        apart: list[tuple[str, str]] = []
        for kind, url, other, *_ in reversed(self._of(*_PAIRED)):
            one, two = groups.get(url, {url}), groups.get(other, {other})
            if kind is Kind.APART:
                apart += [(url, other)] * (other not in one)
            elif not any((a in one and b in two) or (b in one and a in two) for a, b in apart):
                groups |= dict.fromkeys(merged := one | two, merged)
        return groups, apart

    def _of(self, *kinds: Kind) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind in kinds]
