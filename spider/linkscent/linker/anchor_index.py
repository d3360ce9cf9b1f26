"""Which phrases name which pages of a corpus, how often they are linked, and what those pages are about."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from itertools import chain
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from scipy.sparse import csr_array, vstack

from linkscent.core.arrays import Flags, Floats, Ints, Sparse, unit_rows
from linkscent.core.records import Document
from linkscent.linker.phrases import FORMS, Mentions, PhraseFinder, form_of, phrase_key
from linkscent.linker.segmentation import segment_text
from linkscent.model.factor_model import Model
from linkscent.model.fold_in import fold_in_page, page_text
from linkscent.text.tfidf import Vocabulary
from linkscent.text.tokens import terms

WORD_BUCKETS = 2**18
KEPT_TERMS = 100


@dataclass(frozen=True)
class Phrases:
    """Counts are of pages, not of occurrences."""

    keys: list[str]
    rarity: Floats  # the idf of its rarest word
    mentioned: Floats  # (phrases, FORMS + 1): in each form, and in any
    linked: Floats  # the same, where it was an anchor
    first_sense: Ints  # (phrases + 1,): the senses of phrase i run from first_sense[i] to first_sense[i + 1]


@dataclass(frozen=True)
class Senses:
    """One for each pair of a phrase and a page that it may name."""

    pages: Ints
    sections: list[str]  # the fragment, where a section is the real target
    headings: list[str]  # that section's heading, if it has one
    roles: Ints  # of Role
    name_forms: Ints  # the form in which the page itself spells it, or -1
    linked: Floats  # the pages whose prose links the phrase there
    listed: Floats  # and those that do so anywhere, as in lists


@dataclass(frozen=True)
class Targets:
    urls: list[str]
    titles: list[str]
    points: Floats  # (pages, factors)
    cited_from: Floats  # (pages, factors): the sum of the points of the segments that link to it
    words: Sparse  # (pages, WORD_BUCKETS)
    links: Sparse  # (pages, pages)

    @cached_property
    def by_word(self) -> Sparse:
        return self.words.T.tocsr()


@dataclass(frozen=True)
class AnchorIndex:
    phrases: Phrases
    senses: Senses
    targets: Targets


def bucket_of(term: str) -> int:
    return zlib.crc32(term.encode()) % WORD_BUCKETS


def word_vectors(texts: Iterable[Iterable[str]], vocabulary: Vocabulary) -> Sparse:
    """Each text's heaviest terms at unit length. They are hashed, so terms that the model lacks count too."""
    columns: list[int] = []
    weights, ends = [np.zeros(0, np.float32)], [0]
    for text in texts:
        counts = Counter(text)
        terms = list(counts)
        weight = np.log1p(np.fromiter(counts.values(), np.float32)) * np.fromiter(
            map(vocabulary.idf_of, terms), np.float32
        )
        heaviest = np.argsort(-weight, kind="stable")[:KEPT_TERMS]
        columns += [bucket_of(terms[at]) for at in heaviest]
        weights.append(weight[heaviest] / max(np.linalg.norm(weight[heaviest]), np.float32(1e-9)))
        ends.append(len(columns))
    vectors: Sparse = csr_array((np.concatenate(weights), columns, ends), shape=(len(ends) - 1, WORD_BUCKETS))
    vectors.sum_duplicates()
    return vectors


_SITE_SUFFIX = re.compile(r"\s+(?:[-|\u2013\u2014\u00b7\u00bb]|::)\s")
_QUALIFIER = re.compile(r"\s\(|,\s|:\s")
_NUMBERING = re.compile(r"^(?:[\d.]+\.|\d+(?:\.\d+)+)\s+")
_FOLDER_PAGES = ("index", "readme")


class Role(IntFlag):
    TITLE = 1  # or an alias, or the file's name
    SHORT_TITLE = 2  # "Mercury" for "Mercury (planet)"
    HEADING = 4


class Name(NamedTuple):
    text: str
    role: Role
    fragment: str = ""


def names_of(document: Document) -> Iterator[Name]:
    top = [heading.text for heading in document.headings[:1] if heading.level == 1]
    titles = [document.title, *top, *document.aliases, *_file_name(document.url)]
    for title in titles:
        title = _SITE_SUFFIX.split(_NUMBERING.sub("", title))[0]
        yield Name(title, Role.TITLE)
        short = _QUALIFIER.split(title)[0]
        short = short[4:] if short.startswith("The ") else short
        if short != title:
            yield Name(short, Role.SHORT_TITLE)
    for heading in document.headings[len(top) :]:
        if heading.fragment:
            yield Name(_NUMBERING.sub("", heading.text), Role.HEADING, heading.fragment)


def _file_name(url: str) -> list[str]:
    """People name their notes, while a web page's file name is seldom a phrase."""
    path = PurePosixPath(unquote(url))
    is_note = url.startswith("file:") and not path.suffix.lower().endswith(("html", "htm"))
    return [path.stem.replace("_", " ")] if is_note and path.stem.lower() not in _FOLDER_PAGES else []


@dataclass(frozen=True)
class Reading:
    mentions: Mentions
    starts: Ints  # of the segments
    points: Floats  # (segments, factors)
    words: Sparse  # (segments, buckets)
    point: Floats  # these two are of the whole text
    all_words: Sparse

    def segment_at(self, offsets: Ints) -> Ints:
        return np.maximum(np.searchsorted(self.starts, offsets, "right") - 1, 0).astype(np.int32)


def read_text(text: str, mentions: Mentions, headings: Collection[int], model: Model) -> Reading:
    segments = segment_text(text, model, headings)
    point = unit_rows(np.array([len(terms) for terms in segments.terms], np.float32) @ segments.points)
    words = word_vectors(segments.terms, model.vocabulary)
    all_words = word_vectors([chain.from_iterable(segments.terms)], model.vocabulary)
    return Reading(mentions, segments.starts, segments.points, words, point, all_words)


MAX_SENSES = 8
MAX_PAGES_WITH_HEADING = 3  # more than that, and it is a heading like "Examples" that names no topic


class Anchor(NamedTuple):
    key: str
    form: int
    page: int | None  # None for a target outside the corpus
    fragment: str
    start: int
    in_prose: bool


@dataclass(frozen=True)
class Testimony:
    """What one page added to the counts. Taking it away again shows the page as a new document would look."""

    page: int
    reading: Reading
    mentioned: set[tuple[int, int]]  # phrase and form, with FORMS for any
    linked: set[tuple[int, int]]
    senses_linked: set[tuple[int, int]]  # phrase and page
    senses_listed: set[tuple[int, int]]
    citing: dict[int, Floats]  # for each page that it links to, the point that it links from


@dataclass
class _Sense:
    roles: int = 0
    name_form: int = -1
    name_section: str = ""
    linked: int = 0
    listed: int = 0
    sections: Counter[str] = field(default_factory=Counter)

    @property
    def section(self) -> str:
        if not self.sections:
            return self.name_section
        commonest, uses = self.sections.most_common(1)[0]
        return commonest if 2 * uses > self.sections.total() else ""


class NameSurvey:
    def __init__(self, model: Model, page_at: Callable[[str], int | None]) -> None:
        self._model, self._page_at = model, page_at
        self._senses: defaultdict[str, defaultdict[int, _Sense]] = defaultdict(lambda: defaultdict(_Sense))
        self._urls: list[str] = []
        self._titles: list[str] = []
        self._headings: dict[tuple[int, str], str] = {}
        self._points: list[Floats] = []
        self._words: list[Sparse] = []
        self._links: list[list[int]] = []

    def add(self, document: Document) -> None:
        page, page_terms = len(self._urls), terms(page_text(document))
        self._urls.append(document.url)
        self._titles.append(document.title)
        self._headings |= {(page, heading.fragment): heading.text for heading in document.headings if heading.fragment}
        self._points.append(fold_in_page(self._model, page_terms))
        self._words.append(word_vectors([page_terms], self._model.vocabulary))
        for name in names_of(document):
            if (key := phrase_key(name.text)) and any(not term.isdigit() for term in terms(name.text)):
                sense = self._senses[key][page]
                if not sense.roles:
                    sense.name_form, sense.name_section = form_of(name.text), name.fragment
                sense.roles |= name.role
        by_sense = defaultdict(list)
        for anchor in anchors_of(document, prose_of(document), self._page_at):
            if anchor.page is not None:
                by_sense[anchor.key, anchor.page].append(anchor)
        for (key, target), anchors in by_sense.items():
            sense = self._senses[key][target]
            sense.listed += 1
            sense.linked += any(anchor.in_prose for anchor in anchors)
            sense.sections[anchors[0].fragment] += 1
        self._links.append(sorted({target for _, target in by_sense} - {page}))

    def finish(self) -> AnchorIndex:
        """The counts of mentions, and where pages are cited from, are left for `UsageSurvey`."""
        kept = {key: chosen for key, senses in self._senses.items() if (chosen := _likeliest(senses))}
        pages = [page for chosen in kept.values() for page in chosen]
        flat = [self._senses[key][page] for key, chosen in kept.items() for page in chosen]
        rarity = [max(map(self._model.vocabulary.idf_of, terms(key)), default=0) for key in kept]
        mentioned, linked = np.zeros((2, len(kept), FORMS + 1), np.float32)
        first_sense = np.cumsum([0, *map(len, kept.values())], dtype=np.int32)
        phrases = Phrases(list(kept), np.array(rarity, np.float32), mentioned, linked, first_sense)
        senses = Senses(
            np.array(pages, np.int32),
            [sense.section for sense in flat],
            [self._headings.get((page, sense.section), "") for page, sense in zip(pages, flat, strict=True)],
            np.array([sense.roles for sense in flat], np.int32),
            np.array([sense.name_form for sense in flat], np.int32),
            np.array([sense.linked for sense in flat], np.float32),
            np.array([sense.listed for sense in flat], np.float32),
        )
        columns, count = [target for targets in self._links for target in targets], len(self._urls)
        ends = np.cumsum([0, *map(len, self._links)])
        links: Sparse = csr_array((np.ones(len(columns), np.float32), columns, ends), shape=(count, count))
        points = np.array(self._points)
        targets = Targets(self._urls, self._titles, points, np.zeros_like(points), vstack(self._words, "csr"), links)
        return AnchorIndex(phrases, senses, targets)


def _likeliest(senses: dict[int, _Sense]) -> list[int]:
    only_headings = {page for page, sense in senses.items() if sense.roles == Role.HEADING and not sense.linked}
    pages = senses.keys() - (only_headings if len(only_headings) > MAX_PAGES_WITH_HEADING else set())
    ranked = sorted(
        pages, key=lambda page: (not senses[page].roles & Role.TITLE, -senses[page].linked, -senses[page].listed, page)
    )
    return ranked[:MAX_SENSES]


class UsageSurvey:
    """Fills in the counts of a `AnchorIndex`."""

    def __init__(self, knowledge: AnchorIndex, model: Model, page_at: Callable[[str], int | None]) -> None:
        self._knowledge, self._model, self._page_at = knowledge, model, page_at
        self._finder = PhraseFinder(knowledge.phrases.keys)

    def add(self, page: int, document: Document, keep: bool) -> Testimony | None:
        """Only the pages to `keep` for training are segmented; the others cite from their own point."""
        phrases, targets, prose = self._knowledge.phrases, self._knowledge.targets, prose_of(document)
        found = ((self._finder.number(anchor.key), anchor) for anchor in anchors_of(document, prose, self._page_at))
        anchors = [(key, anchor) for key, anchor in found if key is not None]
        linked = {(key, form) for key, anchor in anchors if anchor.in_prose for form in (anchor.form, FORMS)}
        mentions = self._finder.find(document.text)
        mentions = mentions.where(prose[mentions.starts])
        # Words inside a longer link had no chance to be a link of their own.
        free = mentions.where(~_in_link(document)[mentions.starts])
        mentioned = linked | {
            (key, form)
            for key, own in zip(free.keys.tolist(), free.forms.tolist(), strict=True)
            for form in (own, FORMS)
        }
        for counts, pairs in ((phrases.mentioned, mentioned), (phrases.linked, linked)):
            counts[[key for key, _ in pairs], [form for _, form in pairs]] += 1
        inside = [(key, anchor.page, anchor) for key, anchor in anchors if anchor.page is not None]
        cited = {target: anchor.start for _, target, anchor in reversed(inside) if anchor.in_prose and target != page}
        if not keep or not cited:
            targets.cited_from[list(cited)] += targets.points[page]
            return None
        reading = read_text(document.text, mentions, [heading.start for heading in document.headings], self._model)
        citing = dict(zip(cited, reading.points[reading.segment_at(np.array(list(cited.values())))], strict=True))
        targets.cited_from[list(citing)] += list(citing.values())
        in_prose = {(key, target) for key, target, anchor in inside if anchor.in_prose}
        return Testimony(
            page, reading, mentioned, linked, in_prose, {(key, target) for key, target, _ in inside}, citing
        )


def prose_of(document: Document) -> Flags:
    """For each character, whether it is running text: not code, a heading, or an entry in a list of links."""
    prose = np.ones(len(document.text) + 1, bool)
    linked_before = np.concatenate([[0], np.cumsum(_in_link(document))])
    for block in re.finditer(r"[^\n]+", document.text):
        if linked_before[block.end()] - linked_before[block.start()] > 0.6 * len(block[0]):
            prose[block.start() : block.end()] = False
    for start, end in [*document.code, *((head.start, head.start + len(head.text)) for head in document.headings)]:
        prose[start:end] = False
    return prose


def _in_link(document: Document) -> Flags:
    in_link = np.zeros(len(document.text) + 1, bool)
    for link in document.links:
        if link.start is not None:
            in_link[link.start : link.start + len(link.anchor)] = True
    return in_link


def anchors_of(document: Document, prose: Flags, page_at: Callable[[str], int | None]) -> Iterator[Anchor]:
    for link in document.links:
        # A bare number that leads into a page is a footnote's mark, and names nothing.
        if link.start is not None and (key := phrase_key(link.anchor)) and not (key.isdigit() and link.fragment):
            yield Anchor(
                key, form_of(link.anchor), page_at(link.url), link.fragment, link.start, bool(prose[link.start])
            )
