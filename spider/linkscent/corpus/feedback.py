"""Feedback: storing it, listing it and undoing it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from linkscent.core.errors import SettingsError, SourceError
from linkscent.core.feedback import PAIRED, VERDICTS, Kind, Remark
from linkscent.core.places import Db
from linkscent.corpus.naming import PageNames
from linkscent.corpus.opinions import Opinions
from linkscent.store import Store
from linkscent.text.lines import one_line
from linkscent.text.pairs import MAX_PAIRS, read_pairs
from linkscent.text.tokens import stems, terms

MIN_PAIRS = 5


async def give_feedback(db: Db, kind: str, pages: str | Sequence[str], *, query: str = "") -> list[Remark]:
    """Mark pages good or bad, lift them, or say that they belong together or apart.

    Good and bad are meant for `query`, or without one for the phrase of the database's crawl.
    """
    if kind not in (kinds := [*VERDICTS, *PAIRED, Kind.LIFT]):
        raise SettingsError(f"Feedback is one of {', '.join(kinds)}; not '{kind}'.")
    if query and kind not in VERDICTS:
        raise SettingsError("Only good and bad can be meant for a query.")
    if query and not stems(query):
        raise SettingsError("The query has no words.")
    async with Store(db) as store:
        names = await PageNames.of(store)
        urls = list(dict.fromkeys(map(names.url, [pages] if isinstance(pages, str) else pages)))
        if kind in PAIRED:
            if len(urls) < 2 or (kind == Kind.APART and len(urls) > 2):
                raise SettingsError(f"'{kind}' takes two different pages{' or more' * (kind == Kind.TOGETHER)}.")
            return await store.feedback.add([Remark(Kind(kind), urls[0], other) for other in urls[1:]])
        about = _storable(query) or await crawl_phrase(store) if kind in VERDICTS else ""
        return await store.feedback.add([Remark(Kind(kind), url, about=about) for url in urls])


async def unmark(db: Db, page: str, *, query: str = "") -> list[Remark]:
    """Undo what makes a page good or bad for a query, or without one for the crawl. Returns those remarks."""
    async with Store(db) as store:
        url, opinions = (await PageNames.of(store)).url(page), Opinions(await store.feedback.all())
        said = opinions.about(query) if query else opinions.on_collection(await crawl_phrase(store))
        remarks = [remark for remark in said if remark.url == url]
        partners = [remark for remark in said if not query and remark.url in opinions.groups().get(url, ())]
        if partners and not remarks:
            raise SettingsError(f"It belongs together with {partners[-1].url}, and has that page's mark. Undo either.")
        await store.feedback.remove(remark.number for remark in remarks)
    return remarks


async def learn_answers(db: Db, source: str | Path) -> tuple[Remark, int]:
    """Keep a file's question-answer pairs for search to learn from. Also returns how many there are."""
    async with Store(db) as store:
        pairs = read_pairs(Path(source))
        if (usable := sum(all(map(terms, pair)) for pair in pairs)) < MIN_PAIRS:
            forms = "rows of a .csv or .tsv file, or headings with a question mark"
            raise SourceError(f"{source} has {usable} questions with answers, as {forms}. It takes {MIN_PAIRS}.")
        if len({*pairs, *await store.feedback.pairs()}) > MAX_PAIRS:
            raise SourceError(f"With {source}, {store.place} would be over the limit of {MAX_PAIRS:,} questions.")
        [remark] = await store.feedback.add([Remark(Kind.ANSWERS, _storable(Path(source).name))], pairs)
    return remark, len(pairs)


async def list_feedback(db: Db) -> list[Remark]:
    async with Store(db) as store:
        return await store.feedback.all()


async def undo_feedback(db: Db, numbers: Iterable[int] | None = None) -> list[Remark]:
    """Take back these remarks, or by default the latest. Returns them."""
    async with Store(db) as store:
        remarks = {remark.number: remark for remark in await store.feedback.all()}
        if not remarks:
            raise SettingsError(f"{store.place} holds no feedback to undo.")
        numbers = [max(remarks)] if numbers is None else list(dict.fromkeys(numbers))
        if missing := [number for number in numbers if number not in remarks]:
            raise SettingsError(f"There is no feedback number {missing[0]}. `linkscent feedback list` shows them.")
        await store.feedback.remove(numbers)
    return [remarks[number] for number in numbers]


async def crawl_phrase(store: Store) -> str:
    scoring = await store.crawls.scoring()
    return str(scoring["basis"]["phrase"]) if scoring else ""


def _storable(text: str) -> str:
    """A shell can pass bytes that are not UTF-8."""
    return one_line(text.encode(errors="replace").decode())
