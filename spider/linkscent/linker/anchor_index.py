"""The anchor index: which phrases name which pages of a corpus, how often they are linked, and the pages' topics.

A phrase is a title, heading or anchor. Its senses are the pages that it may name.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from itertools import count
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
from scipy.sparse import csr_array, vstack

from linkscent.core.arrays import Flags, Floats, Ints, Sparse
from linkscent.core.records import Document, OnProgress
from linkscent.linker.mentions import FORMS, PhraseFinder, SegmentedText, form_of, phrase_key, word_vectors
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.model.factor_model import Model, fold_in_page, page_text
from linkscent.store import Store
from linkscent.text.tokens import terms

MAX_SENSES = 8
TRAINING_PAGES = 2000
MAX_PAGES_WITH_HEADING = 3  # more than that, and it is a heading like "Examples" that names no topic
MAX_LINK_DENSITY = 0.6  # the share of a block that may be links before it counts as a list of links
ANY_FORM = FORMS  # the column that counts all surface forms together

_SITE_SUFFIX = re.compile(r"\s+(?:[-|\u2013\u2014\u00b7\u00bb]|::)\s")
_QUALIFIER = re.compile(r"\s\(|,\s|:\s")
_NUMBERING = re.compile(r"^(?:[\d.]+\.|\d+(?:\.\d+)+)\s+")
_FOLDER_PAGES = ("index", "readme")


@dataclass(frozen=True)
class PhraseTable:
    keys: list[str]
    idf: Floats  # (phrases,): of its rarest word
    mentioned: Floats  # (phrases, FORMS + 1): the pages that mention it, in each form and in any
    linked: Floats  # (phrases, FORMS + 1): the pages that use it as an anchor
    first_sense: Ints  # (phrases + 1,): the senses of phrase i run from first_sense[i] to first_sense[i + 1]


@dataclass(frozen=True)
class SenseTable:
    pages: Ints
    sections: list[str]  # the fragment, where a section is the real target
    headings: list[str]  # that section's heading, if it has one
    roles: Ints  # of Role
    name_forms: Ints  # the form in which the page itself spells the phrase, or -1
    prose_links: Floats  # the pages whose prose links the phrase to this page, which gives its commonness
    all_links: Floats  # the pages that do so anywhere, as in lists


@dataclass(frozen=True)
class PageTable:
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
    phrases: PhraseTable
    senses: SenseTable
    pages: PageTable


@dataclass(frozen=True)
class TrainingPage:
    """A page and what it added to the index. Leaving that out makes it look like a new document."""

    page: int
    text: SegmentedText
    mentioned: set[tuple[int, int]]  # phrase and form
    linked: set[tuple[int, int]]
    prose_links: set[tuple[int, int]]  # phrase and page
    all_links: set[tuple[int, int]]
    citing: dict[int, Floats]  # for each page that it links to, the point that it links from


class Role(IntFlag):
    TITLE = 1  # or an alias, or the file's name
    SHORT_TITLE = 2  # "Mercury" for "Mercury (planet)"
    HEADING = 4


class Name(NamedTuple):
    text: str
    role: Role
    fragment: str = ""


class Anchor(NamedTuple):
    key: str
    form: int
    page: int | None
    fragment: str
    start: int
    in_prose: bool


@dataclass
class _SenseCounts:
    roles: int = 0
    name_form: int = -1
    name_section: str = ""
    prose_links: int = 0
    sections: Counter[str] = field(default_factory=Counter)  # one vote from each page that links to it

    @property
    def section(self) -> str:
        """The section that most of its links lead to, if they agree."""
        if not self.sections:
            return self.name_section
        commonest, uses = self.sections.most_common(1)[0]
        return commonest if 2 * uses > self.sections.total() else ""


async def build_index(
    store: Store, lookup: PageLookup, model: Model, progress: OnProgress
) -> tuple[AnchorIndex, list[TrainingPage]]:
    """Also returns a sample of the pages that have links. One without any may just not have been linked yet."""
    builder, pages = _IndexBuilder(model, lookup), count()
    async for document in lookup.documents(store):
        builder.add(page := next(pages), document)
        progress("Collecting anchors", page + 1, len(lookup.urls))
    index = builder.finish()
    with_links = np.flatnonzero(np.diff(index.pages.links.indptr))
    sample = dict.fromkeys(np.random.default_rng(0).permutation(with_links)[:TRAINING_PAGES].tolist())
    counter, pages = _MentionCounter(index, model, lookup), count()
    async for document in lookup.documents(store):
        page = next(pages)
        if training_page := counter.add(page, document, for_training=page in sample):
            sample[page] = training_page
        progress("Counting mentions", page + 1, len(lookup.urls))
    return index, list(filter(None, sample.values()))


class _IndexBuilder:
    """The first pass over the corpus, which collects the phrases and their senses."""

    def __init__(self, model: Model, lookup: PageLookup) -> None:
        self._model, self._lookup = model, lookup
        self._senses: defaultdict[str, dict[int, _SenseCounts]] = defaultdict(lambda: defaultdict(_SenseCounts))
        self._titles: list[str] = []
        self._headings: dict[tuple[int, str], str] = {}
        self._points: list[Floats] = []
        self._words: list[Sparse] = []
        self._links: list[list[int]] = []

    def add(self, page: int, document: Document) -> None:
        page_terms = terms(page_text(document))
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
        for anchor in _anchors_of(document, prose_mask(document), self._lookup):
            if anchor.page is not None:
                by_sense[anchor.key, anchor.page].append(anchor)
        for (key, target), anchors in by_sense.items():
            sense = self._senses[key][target]
            sense.prose_links += any(anchor.in_prose for anchor in anchors)
            sense.sections[anchors[0].fragment] += 1
        self._links.append(sorted({target for _, target in by_sense} - {page}))

    def finish(self) -> AnchorIndex:
        """The phrases' counts and `cited_from` are zeros, for `_MentionCounter` to fill in."""
        kept = {key: pages for key, senses in self._senses.items() if (pages := _likeliest_pages(senses))}
        idf = [max(map(self._model.vocabulary.idf_of, terms(key)), default=0) for key in kept]
        mentioned, linked = np.zeros((2, len(kept), FORMS + 1), np.float32)
        first_sense = np.cumsum([0, *map(len, kept.values())], dtype=np.int32)
        phrases = PhraseTable(list(kept), np.array(idf, np.float32), mentioned, linked, first_sense)
        rows = [(page, self._senses[key][page]) for key, pages in kept.items() for page in pages]
        senses = SenseTable(
            pages=np.array([page for page, _ in rows], np.int32),
            sections=[sense.section for _, sense in rows],
            headings=[self._headings.get((page, sense.section), "") for page, sense in rows],
            roles=np.array([sense.roles for _, sense in rows], np.int32),
            name_forms=np.array([sense.name_form for _, sense in rows], np.int32),
            prose_links=np.array([sense.prose_links for _, sense in rows], np.float32),
            all_links=np.array([sense.sections.total() for _, sense in rows], np.float32),
        )
        targets = [target for targets in self._links for target in targets]
        ends = np.cumsum([0, *map(len, self._links)])
        points = np.array(self._points)
        words = vstack(self._words, "csr")
        links: Sparse = csr_array((np.ones(len(targets), np.float32), targets, ends), shape=(len(points), len(points)))
        table = PageTable(self._lookup.urls, self._titles, points, np.zeros_like(points), words, links)
        return AnchorIndex(phrases, senses, table)


class _MentionCounter:
    """The second pass, which counts how often each phrase is mentioned and linked, and where pages are cited from."""

    def __init__(self, index: AnchorIndex, model: Model, lookup: PageLookup) -> None:
        self._index, self._model, self._lookup = index, model, lookup
        self._finder = PhraseFinder(index.phrases.keys)

    def add(self, page: int, document: Document, for_training: bool) -> TrainingPage | None:
        """Only a page for training is segmented. Any other cites from its own point."""
        phrases, pages = self._index.phrases, self._index.pages
        prose = prose_mask(document)
        numbered = ((self._finder.number(it.key), it) for it in _anchors_of(document, prose, self._lookup))
        anchors = [(phrase, anchor) for phrase, anchor in numbered if phrase is not None]
        linked = {(phrase, form) for phrase, anchor in anchors if anchor.in_prose for form in (anchor.form, ANY_FORM)}
        mentions = self._finder.find(document.text)
        mentions = mentions.where(prose[mentions.starts])
        # Words inside a longer link could not have been a link of their own.
        unlinked = mentions.where(~_link_mask(document)[mentions.starts])
        mentioned = linked | set(zip(unlinked.phrases.tolist(), unlinked.forms.tolist(), strict=True))
        mentioned |= {(phrase, ANY_FORM) for phrase, _ in mentioned}
        for counts, pairs in ((phrases.mentioned, mentioned), (phrases.linked, linked)):
            counts[[phrase for phrase, _ in pairs], [form for _, form in pairs]] += 1
        internal = [(phrase, anchor.page, anchor) for phrase, anchor in anchors if anchor.page is not None]
        cited_at = {target: it.start for _, target, it in reversed(internal) if it.in_prose and target != page}
        if not for_training or not cited_at:
            pages.cited_from[list(cited_at)] += pages.points[page]
            return None
        text = SegmentedText(document.text, mentions, [heading.start for heading in document.headings], self._model)
        citing = dict(zip(cited_at, text.points[text.segment_at(np.array(list(cited_at.values())))], strict=True))
        pages.cited_from[list(citing)] += list(citing.values())
        prose_links = {(phrase, target) for phrase, target, anchor in internal if anchor.in_prose}
        all_links = {(phrase, target) for phrase, target, _ in internal}
        return TrainingPage(page, text, mentioned, linked, prose_links, all_links, citing)


def names_of(document: Document) -> Iterator[Name]:
    """The phrases by which a page names itself and its sections."""
    top = [heading.text for heading in document.headings[:1] if heading.level == 1]
    for title in [document.title, *top, *document.aliases, *_file_name(document.url)]:
        title = _SITE_SUFFIX.split(_NUMBERING.sub("", title))[0]
        yield Name(title, Role.TITLE)
        if (short := _QUALIFIER.split(title)[0].removeprefix("The ")) != title:
            yield Name(short, Role.SHORT_TITLE)
    for heading in document.headings[len(top) :]:
        if heading.fragment:
            yield Name(_NUMBERING.sub("", heading.text), Role.HEADING, heading.fragment)


def _file_name(url: str) -> list[str]:
    """People name their notes, while a web page's file name is seldom a phrase."""
    path = PurePosixPath(unquote(url))
    is_note = url.startswith("file:") and not path.suffix.lower().endswith(("html", "htm"))
    return [path.stem.replace("_", " ")] if is_note and path.stem.lower() not in _FOLDER_PAGES else []


def _likeliest_pages(senses: dict[int, _SenseCounts]) -> list[int]:
    """The senses to keep for a phrase: titles first, and then the most linked."""

    def rank(page: int) -> tuple[bool, int, int, int]:
        return not senses[page].roles & Role.TITLE, -senses[page].prose_links, -senses[page].sections.total(), page

    only_headings = {page for page, sense in senses.items() if sense.roles == Role.HEADING and not sense.prose_links}
    pages = senses.keys() - (only_headings if len(only_headings) > MAX_PAGES_WITH_HEADING else set())
    return sorted(pages, key=rank)[:MAX_SENSES]


def _anchors_of(document: Document, prose: Flags, lookup: PageLookup) -> Iterator[Anchor]:
    for link in document.links:
        # A bare number that leads into a page is a footnote's mark, and names nothing.
        if link.start is not None and (key := phrase_key(link.anchor)) and not (key.isdigit() and link.fragment):
            in_prose = bool(prose[link.start])
            yield Anchor(key, form_of(link.anchor), lookup.page_at(link.url), link.fragment, link.start, in_prose)


def prose_mask(document: Document) -> Flags:
    """For each character, whether it is running text: not code, a heading, or an entry in a list of links."""
    prose = np.ones(len(document.text) + 1, bool)
    linked_before = np.concatenate([[0], np.cumsum(_link_mask(document))])
    for block in re.finditer(r"[^\n]+", document.text):
        if linked_before[block.end()] - linked_before[block.start()] > MAX_LINK_DENSITY * len(block[0]):
            prose[block.start() : block.end()] = False
    for start, end in [*document.code, *((head.start, head.start + len(head.text)) for head in document.headings)]:
        prose[start:end] = False
    return prose


def _link_mask(document: Document) -> Flags:
    in_link = np.zeros(len(document.text) + 1, bool)
    for link in document.links:
        if link.start is not None:
            in_link[link.start : link.start + len(link.anchor)] = True
    return in_link
