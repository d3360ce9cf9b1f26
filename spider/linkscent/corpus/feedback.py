"""Stores, lists and undoes users' feedback, and derives relevance judgements from it."""

import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError, SourceError
from linkscent.core.records import PAIRED, VERDICTS, FeedbackKind, Remark
from linkscent.corpus.page_names import PageNames
from linkscent.corpus.phrases import find_crawl
from linkscent.parse.sources import without_surrogates
from linkscent.store import Store
from linkscent.text.control_characters import one_line
from linkscent.text.tokens import stems, terms, unaccented

MIN_PAIRS = 5


async def give_feedback(
    db: Db, kind: str, pages: str | Sequence[str], *, query: str = "", phrase: str | None = None
) -> list[Remark]:
    """Store feedback on pages, and return the new remarks. Each replaces any earlier one that it repeats or reverses.

    `kind` is "good", "bad", "lift" (they are authorities), "together" or "apart" (they belong in one cluster, or in
    two). Each of `pages` is a stored page's URL, file or title. "good" and "bad" apply to the search `query`, or
    without one to a crawl, which `phrase` chooses as in `read_pages`.
    """
    if kind not in (kinds := [*VERDICTS, *PAIRED, FeedbackKind.LIFT]):
        raise SettingsError(f"Feedback is one of {', '.join(kinds)}; not '{kind}'.")
    if (query or phrase) and kind not in VERDICTS:
        raise SettingsError("Only good and bad can be meant for a query or a phrase.")
    if query and phrase:
        raise SettingsError("Give a query or a phrase, not both.")
    if query and not stems(query):
        raise SettingsError("The query has no words.")
    async with Store(db) as store:
        names = await PageNames.of(store)
        urls = list(dict.fromkeys(map(names.url, [pages] if isinstance(pages, str) else pages)))
        if kind in PAIRED:
            if len(urls) < 2 or (kind == FeedbackKind.APART and len(urls) > 2):
                or_more = " or more" if kind == FeedbackKind.TOGETHER else ""
                raise SettingsError(f"'{kind}' takes two different pages{or_more}.")
            return await _replace(store, [Remark(FeedbackKind(kind), urls[0], other) for other in urls[1:]])
        about = _storable(query) or await crawl_phrase(store, phrase) if kind in VERDICTS else ""
        return await _replace(store, [Remark(FeedbackKind(kind), url, about=about) for url in urls])


async def _replace(store: Store, remarks: Sequence[Remark]) -> list[Remark]:
    """A repeated remark becomes the latest, since that decides between remarks on pages that belong together."""
    added = await store.feedback.add(remarks)
    numbers = {_subject(remark): remark.number for remark in added}
    # Only now, so that an interruption loses nothing, and of two that are given at once the later stays.
    stored = await store.feedback.all()
    await store.feedback.remove(remark.number for remark in stored if remark.number < numbers.get(_subject(remark), 0))
    await _log_results(store, added)
    return added


async def _log_results(store: Store, remarks: Sequence[Remark]) -> None:
    """After these were added or removed. A mark for a search query changes no crawl's results."""
    from linkscent.corpus.result_log import log_results  # which needs this module's `Judgements`

    is_paired, judgements = any(remark.kind in PAIRED for remark in remarks), Judgements(remarks)
    if any(is_paired or judgements.on_collection(crawl.phrase) for crawl in await store.crawls.all()):
        await log_results(store)


def _subject(remark: Remark) -> tuple[object, ...]:
    """What a remark decides. Good and bad decide the same thing, and so do together and apart."""
    kinds = next((kinds for kinds in (VERDICTS, PAIRED) if remark.kind in kinds), [remark.kind])
    return frozenset(kinds), frozenset([remark.url, remark.other]), _query_key(remark.about)


async def unmark(db: Db, page: str, *, query: str = "") -> list[Remark]:
    """Remove and return the remarks that make `page` good or bad for `query`, or without one for the crawl."""
    async with Store(db) as store:
        url = (await PageNames.of(store)).url(page)
        judgements = Judgements(await store.feedback.all())
        relevant = judgements.about(query) if query else judgements.on_collection(await crawl_phrase(store))
        remarks = [remark for remark in relevant if remark.url == url]
        partners = [remark for remark in relevant if not query and remark.url in judgements.groups().get(url, ())]
        if partners and not remarks:
            raise SettingsError(f"It belongs together with {partners[-1].url}, and has that page's mark. Undo either.")
        await store.feedback.remove(remark.number for remark in remarks)
        await _log_results(store, remarks)
    return remarks


async def learn_answers(db: Db, source: str | Path) -> tuple[Remark, int]:
    """Store question-answer pairs for search to learn from, and return the new remark and the number of pairs.

    `source` is a CSV or TSV table with the columns "question" and "answer", or an FAQ as a file or a folder.
    """
    from linkscent.parse.tables import MAX_PAIRS, read_pairs  # it loads the parsers, which a search doesn't need

    async with Store(db) as store:
        pairs = read_pairs(Path(source))
        if (usable := sum(all(map(terms, pair)) for pair in pairs)) < MIN_PAIRS:
            forms = "rows of a .csv or .tsv file, or headings with a question mark"
            raise SourceError(f"{source} has {usable} questions with answers, as {forms}. It takes {MIN_PAIRS}.")
        if len({*pairs, *await store.feedback.pairs()}) > MAX_PAIRS:
            raise SourceError(f"With {source}, {store.location} would be over the limit of {MAX_PAIRS:,} questions.")
        [remark] = await store.feedback.add([Remark(FeedbackKind.ANSWERS, _storable(Path(source).name))], pairs)
    return remark, len(pairs)


async def list_feedback(db: Db) -> list[Remark]:
    """Return all the feedback in the database, oldest first."""
    async with Store(db) as store:
        return await store.feedback.all()


async def undo_feedback(db: Db, numbers: Iterable[int] | None = None) -> list[Remark]:
    """Remove and return the remarks with these `numbers`, or by default the latest one."""
    async with Store(db) as store:
        remarks = {remark.number: remark for remark in await store.feedback.all()}
        if not remarks:
            raise SettingsError(f"{store.location} holds no feedback to undo.")
        numbers = [max(remarks)] if numbers is None else list(dict.fromkeys(numbers))
        if missing := [number for number in numbers if number not in remarks]:
            raise SettingsError(f"There is no feedback number {missing[0]}. `linkscent feedback list` shows them.")
        await store.feedback.remove(numbers)
        await _log_results(store, removed := [remarks[number] for number in numbers])
    return removed


async def crawl_phrase(store: Store, typed: str | None = None) -> str:
    """The whole phrase of the crawl that is named, or else of the latest, or "" if there is none."""
    return crawl.phrase if (crawl := await find_crawl(store, typed)) else ""


@dataclass(frozen=True)
class Judgements:
    """The judgements and clustering constraints in some feedback. Of two remarks that disagree, the later wins."""

    remarks: Sequence[Remark]

    def about(self, query: str) -> list[Remark]:
        return [remark for remark in self._of(*VERDICTS) if _query_key(remark.about) == _query_key(query)]

    def on_collection(self, phrase: str) -> list[Remark]:
        """The remarks on whether a page belongs in a collection about the phrase. A lifted page does."""
        keys = _query_key(phrase), _query_key("")
        return [remark for remark in self._of(*VERDICTS, FeedbackKind.LIFT) if _query_key(remark.about) in keys]

    def marks(self, query: str) -> dict[str, bool]:
        """Whether each page that was marked for this very query is good."""
        return {remark.url: remark.kind is FeedbackKind.GOOD for remark in self.about(query)}

    def verdicts(self, phrase: str) -> dict[str, bool]:
        """Whether pages belong in a collection about the phrase. Pages that belong together share a verdict."""
        relevant = self.on_collection(phrase)
        direct = {remark.url: remark.kind is not FeedbackKind.BAD for remark in relevant}
        latest = {id(group): (group, direct[it.url]) for it in relevant if (group := self.groups().get(it.url))}
        shared = {url: good for group, good in latest.values() for url in sorted(group)}
        return shared | direct

    def lifted(self) -> list[str]:
        return list(dict.fromkeys(remark.url for remark in self._of(FeedbackKind.LIFT)))

    def groups(self) -> dict[str, set[str]]:
        """For a page, all those that it belongs with, itself included."""
        return self._constraints[0]

    def apart(self) -> list[tuple[str, str]]:
        return self._constraints[1]

    @cached_property
    def _constraints(self) -> tuple[dict[str, set[str]], list[tuple[str, str]]]:
        groups: dict[str, set[str]] = {}
        apart: list[tuple[str, str]] = []
        for kind, url, other, *_ in reversed(self._of(*PAIRED)):
            one, two = groups.get(url, {url}), groups.get(other, {other})
            if kind is FeedbackKind.APART:
                if other not in one:
                    apart.append((url, other))
            elif not any((a in one and b in two) or (b in one and a in two) for a, b in apart):
                smaller, larger = sorted((one, two), key=len)
                larger |= smaller
                groups |= dict.fromkeys([*smaller, url, other], larger)
        return groups, apart

    def _of(self, *kinds: FeedbackKind) -> list[Remark]:
        return [remark for remark in self.remarks if remark.kind in kinds]


@lru_cache(1024)
def _query_key(phrase: str) -> frozenset[str]:
    """Queries that differ only in word order, accents, endings and stop words have one key."""
    wanted, *unwanted = re.split(r"\bNOT\b", unaccented(phrase))
    negated = (f"NOT {stem}" for part in unwanted for stem in stems(part))
    return frozenset([*(terms(wanted) or stems(wanted)), *negated])


def _storable(text: str) -> str:
    """A shell can pass bytes that are not UTF-8."""
    return one_line(without_surrogates(text))


def marks_fingerprint(verdicts: Mapping[str, bool]) -> int:
    return zlib.crc32(json.dumps(sorted(verdicts.items())).encode())
