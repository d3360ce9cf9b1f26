"""Builds the anchor index in two passes: one collects the phrases and the pages' words, and one counts the mentions."""

from array import array
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Flags, Floats, Ints, Sparse, largest
from linkscent.core.records import Document, OnProgress
from linkscent.linker.anchor_index import (
    ANY_FORM,
    IN_PROSE,
    KEPT_TERMS,
    LISTED,
    MAX_SENSES,
    Anchor,
    AnchorIndex,
    CitationTable,
    PageTable,
    PhraseTable,
    SenseTable,
    TrainingPage,
    UsageTable,
    usage_column,
)
from linkscent.linker.candidates import max_by_group
from linkscent.linker.mentions import FORMS, NumberedTokens, PhraseFinder, form_of, phrase_key
from linkscent.linker.names import Name, Role, names_of, names_something, title_parts
from linkscent.linker.passages import AnalysedText, Lexicons, WordSpace
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sparse_rows import distinct_sorted, places_in
from linkscent.linker.topics import load_topics
from linkscent.model.factor_model import PAGE_ITERATIONS, page_text
from linkscent.text.lexicon import TokenLexicon, code_points, count_matrix, distinct
from linkscent.text.tfidf import CountMatrix, TermCounter, document_frequencies, tfidf
from linkscent.text.tokens import terms

MAX_PAGES_WITH_HEADING = 3  # more than that, and it is a heading like "Examples" that names no topic
MAX_LINK_DENSITY = 0.6  # the share of a block that may be links before it counts as a list of links
MAX_CITATIONS = 20  # kept for a page
CONTEXT_CHARACTERS, LEAD_CHARACTERS = 150, 500
COMPILED_PAGES = 500  # a corpus this large repays the loading of numba
ENGLISH_PAGES = 20  # the idf of general English counts for this many pages
TRAINING_PAGES, TRAINING_CHARACTERS, TRAINING_LINKS = 600, 12_000_000, 4500  # the sample ends at the first of these


@dataclass(frozen=True)
class EarlierIndex:
    """An index of nearly the same pages."""

    index: AnchorIndex
    rows: dict[int, int]  # where it has each page that hasn't changed

    def point(self, page: int) -> Floats | None:
        return self.index.pages.points[self.rows[page]] if page in self.rows else None

    def columns(self, usage: Sparse) -> dict[int, Ints]:
        """Those that each of these pages has in a matrix of the usage table."""
        return {page: usage.indices[usage.indptr[row] : usage.indptr[row + 1]] for page, row in self.rows.items()}


@dataclass
class _SenseCounts:
    roles: int = 0
    name_forms: int = 0
    name_section: str = ""
    linked_from: dict[int, int] = field(default_factory=dict)  # LISTED or IN_PROSE, by page
    sections: Counter[str] = field(default_factory=Counter)  # one vote from each page that links to it

    @property
    def prose_links(self) -> int:
        return sum(kind == IN_PROSE for kind in self.linked_from.values())

    @property
    def section(self) -> str:
        """The section that most of its links lead to, if they agree."""
        if not self.sections:
            return self.name_section
        commonest, uses = self.sections.most_common(1)[0]
        return commonest if 2 * uses > self.sections.total() else ""


class _PageLinks(NamedTuple):
    """What the second pass needs to know of a page's links. Spans are the offsets at which they start and end."""

    prose: Ints  # the spans of its running text
    unlinked: Ints  # and of that without its links
    anchors: Ints  # (anchors in prose, 2): the number of each one's key, and its form


async def build_index(
    documents: Callable[[Sequence[str]], AsyncIterator[Document]],
    lookup: PageLookup,
    progress: OnProgress,
    earlier: EarlierIndex | None = None,
    counter: TermCounter | None = None,
) -> tuple[AnchorIndex, list[TrainingPage]]:
    """`documents` gives the pages at some URLs. Also returns a sample of those that have links, to learn from.

    With `earlier`, it copies from that what can't have changed, and takes no sample. `counter` may have counted the
    `page_text` of these pages already.
    """
    counter = counter or TermCounter()
    lexicons = Lexicons(TokenLexicon(), counter.lexicon)
    builder, total = _IndexBuilder(lookup, counter), len(lookup.urls)
    async for document in documents(lookup.urls):
        builder.add(page := lookup.pages[document.url], document, earlier.point(page) if earlier else None)
        progress("Collecting anchors", page + 1, total)
    (phrases, senses, sense_links), (pages, citations) = builder.phrase_tables(), builder.page_tables()
    finder, space = PhraseFinder(phrases.keys), WordSpace(pages.terms, pages.idf)
    sample, training = set() if earlier else builder.sample(), []
    mentioned: dict[int, Ints] = {}  # the columns of each page
    linked: dict[int, Ints] = {}
    if earlier and earlier.index.phrases.keys == phrases.keys:
        mentioned, linked = earlier.columns(earlier.index.usage.mentioned), earlier.columns(earlier.index.usage.linked)
    phrase_of_key = np.array([-1 if (at := finder.number(key)) is None else at for key in builder.keys], np.int32)
    async for document in documents([url for page, url in enumerate(lookup.urls) if page not in mentioned]):
        page = lookup.pages[document.url]
        progress("Counting mentions", page + 1, total)
        text, links = _without_code(document), builder.page_links[page]
        if page in sample:
            is_body = ~_mask(text, _heading_spans(document))
            analysed = AnalysedText(text, is_body, finder, space, lexicons, builder.compiled)
            training.append(TrainingPage(page, analysed, list(_anchors_of(document, links.prose, lookup))))
            found, starts, forms = analysed.mentions.phrases, analysed.mentions.starts, analysed.mentions.forms
        else:
            tokens = NumberedTokens.of(text, lexicons.tokens)
            found, firsts, _, forms = finder.match(tokens)
            starts = tokens.starts[firsts]
        anchors = phrase_of_key[links.anchors[:, 0]]
        anchors, anchor_forms = anchors[anchors >= 0], links.anchors[anchors >= 0, 1]
        linked[page] = _usage_columns(anchors, anchor_forms)
        free = _is_inside(links.unlinked, starts)  # words inside a longer link could not have been a link of their own
        mentioned[page] = _usage_columns(np.append(anchors, found[free]), np.append(anchor_forms, forms[free]))
    width = len(phrases.keys) * (FORMS + 1)
    of_phrases = [_ones([columns[page] for page in range(total)], width) for columns in (mentioned, linked)]
    usage = UsageTable(of_phrases[0], of_phrases[1], sense_links, _ones(builder.targets, total))
    return AnchorIndex(phrases, senses, usage, pages, citations), training


def _usage_columns(phrases: Ints, forms: Ints) -> Ints:
    return distinct_sorted(np.append(usage_column(phrases, forms), usage_column(phrases, ANY_FORM)))


def _ones(rows: list[Ints], width: int) -> Sparse:
    """A matrix with a 1 in these columns of each row."""
    ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(ends[-1], np.float32), np.concatenate(rows), ends), (len(rows), width))


class _IndexBuilder:
    """The first pass over the corpus, which collects the phrases, their senses and the pages' words."""

    def __init__(self, lookup: PageLookup, counter: TermCounter) -> None:
        self.compiled = len(lookup.urls) >= COMPILED_PAGES
        self.targets: list[Ints] = []  # the other pages that each page links to
        self.page_links: list[_PageLinks] = []
        self.keys = defaultdict[str, int](count().__next__)  # numbers those of the anchors in prose
        self._topics, self._lookup, self._counter = load_topics(), lookup, counter
        self._senses: defaultdict[str, dict[int, _SenseCounts]] = defaultdict(lambda: defaultdict(_SenseCounts))
        self._titles: list[str] = []
        self._headings: dict[tuple[int, str], str] = {}
        self._points: list[Floats] = []
        self._counts = CountMatrix()  # three rows for each page
        # The terms of two texts for each citation, and the edges between those texts.
        self._cited_numbers, self._cited_edges = array("i"), array("i", [0])
        self._citations: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # source and row, by target
        self._sizes: dict[int, tuple[int, int]] = {}  # the characters and citations of pages that can be learned from

    def add(self, page: int, document: Document, point: Floats | None) -> None:
        """`point` is the page's, if that is known."""
        self._titles.append(document.title)
        self._headings |= {(page, heading.fragment): heading.text for heading in document.headings if heading.fragment}
        names = list(names_of(document))
        titles = list(dict.fromkeys(name.text for name in names if name.role == Role.TITLE))
        for name in [*names, *(part for title in titles for part in title_parts(title))]:
            self._add_name(page, name)
        lead = " ".join([document.text[:LEAD_CHARACTERS], *(heading.text for heading in document.headings)])
        title = " ".join(dict.fromkeys(" ".join(titles).lower().split()))
        cited = self._add_links(page, document)
        if page == self._counter.texts:
            self._counter.add(page_text(document))
        whole, counts = self._counter.counts.row(page)
        numbers, edges = self._counter.lexicon.read_all([title, document.title, lead, *cited])
        # The page's names take the place of its title as written.
        signs = np.repeat(np.array([1, -1], np.float32), edges[1:3] - edges[:2])
        self._counts.add_numbered(*distinct(np.append(numbers[: edges[2]], whole), np.append(signs, counts)))
        for start, end in (0, edges[1]), edges[2:4]:
            self._counts.add_numbered(*distinct(numbers[start:end]))
        self._cited_edges.fromlist((edges[4:] - edges[3] + len(self._cited_numbers)).tolist())
        self._cited_numbers.frombytes(numbers[edges[3] :].tobytes())
        self._points.append(self._point(whole, counts) if point is None else point)

    def _point(self, numbers: Ints, counts: Floats) -> Floats:
        vocabulary = self._topics.vocabulary
        columns = self._counter.lexicon.values(vocabulary.column, numbers)
        columns, counts = columns[columns >= 0], counts[columns >= 0]
        parts = tfidf(counts, vocabulary.idf[columns]), columns, np.array([0, len(columns)], np.int32)
        content: Sparse = csr_array(parts, (1, len(vocabulary)))
        point: Floats = self._topics.fold_in(content, PAGE_ITERATIONS, compiled=self.compiled)[0]
        return point

    def _add_name(self, page: int, name: Name) -> None:
        is_title = name.role == Role.TITLE and any(not term.isdigit() for term in terms(name.text))
        if (is_title or names_something(name.text)) and (key := phrase_key(name.text)):
            sense = self._senses[key][page]
            if not sense.roles:
                sense.name_section = name.fragment
            if not sense.roles or name.is_alias:
                sense.name_forms |= 1 << form_of(name.text)
            sense.roles |= name.role.value

    def _add_links(self, page: int, document: Document) -> list[str]:
        """Returns the anchor and the context of each citation that is kept."""
        in_link, targets, texts = _link_mask(document), set(), list[str]()
        prose = _prose_mask(document, in_link)
        spans = _spans(prose)
        anchors = list(_anchors_of(document, spans, self._lookup))
        used = np.array([(self.keys[it.key], form_of(it.text)) for it in anchors if it.in_prose], np.int32)
        self.page_links.append(_PageLinks(spans, _spans(prose & ~in_link), used.reshape(-1, 2)))
        cited: dict[int, Anchor] = {}
        for anchor in anchors:
            if (target := anchor.page) is None:
                continue
            targets.add(target)
            if anchor.in_prose and target != page:
                cited.setdefault(target, anchor)
            if target in self._senses.get(anchor.key, ()) or names_something(anchor.text) or "(" in anchor.key:
                sense = self._senses[anchor.key][target]
                sense.sections[anchor.fragment] += page not in sense.linked_from
                sense.linked_from[page] = IN_PROSE if anchor.in_prose else sense.linked_from.get(page, LISTED)
        self.targets.append(np.array(sorted(targets - {page}), np.int32))
        if cited:
            self._sizes[page] = len(document.text), len(cited)
        for target, anchor in cited.items():
            if len(self._citations[target]) < MAX_CITATIONS:
                before = document.text[max(anchor.start - CONTEXT_CHARACTERS, 0) : anchor.start].rpartition("\n")[2]
                rest = document.text[anchor.start : anchor.start + len(anchor.text) + CONTEXT_CHARACTERS]
                self._citations[target].append((page, len(self._cited_edges) - 1 + len(texts)))
                texts += anchor.text, before + rest.partition("\n")[0]
        return texts

    def sample(self) -> set[int]:
        """Pages whose prose has links, as many as are worth the time to learn from."""
        pages = np.random.default_rng(0).permutation(list(self._sizes))[:TRAINING_PAGES].tolist()
        sizes = np.array([self._sizes[page] for page in pages]).reshape(-1, 2)
        has_room = (np.cumsum(sizes, axis=0) - sizes < (TRAINING_CHARACTERS, TRAINING_LINKS)).all(axis=1)
        return set(pages[: np.count_nonzero(has_room)])

    def phrase_tables(self) -> tuple[PhraseTable, SenseTable, Sparse]:
        kept = {key: pages for key, senses in self._senses.items() if (pages := _likeliest_pages(senses))}
        by_key = list(map(terms, kept))
        owners = np.repeat(np.arange(len(kept), dtype=np.int32), list(map(len, by_key)))
        idf = max_by_group(self._english_idf(chain.from_iterable(by_key)), owners, len(kept))
        first_sense = np.cumsum([0, *map(len, kept.values())], dtype=np.int32)
        rows = [(page, self._senses[key][page]) for key, pages in kept.items() for page in pages]
        senses = SenseTable(
            pages=np.array([page for page, _ in rows], np.int32),
            sections=[sense.section for _, sense in rows],
            headings=[self._headings.get((page, sense.section), "") for page, sense in rows],
            roles=np.array([sense.roles for _, sense in rows], np.int32),
            name_forms=np.array([sense.name_forms for _, sense in rows], np.int32),
        )
        sources = np.array([source for _, sense in rows for source in sense.linked_from], np.int32)
        kinds = np.array([kind for _, sense in rows for kind in sense.linked_from.values()], np.float32)
        ends = np.cumsum([0, *(len(sense.linked_from) for _, sense in rows)], dtype=np.int32)
        phrases = PhraseTable(list(kept), idf, first_sense)
        by_sense: Sparse = csr_array((kinds, sources, ends), (len(rows), len(self._titles)))
        return phrases, senses, by_sense.T.tocsr()

    def _english_idf(self, some_terms: Iterable[str]) -> Floats:
        vocabulary = self._topics.vocabulary
        return vocabulary.idf_at(np.fromiter(map(vocabulary.column, some_terms), np.int32))

    def page_tables(self) -> tuple[PageTable, CitationTable]:
        # The terms get their columns in the order they come here, whatever the lexicon had read before.
        names, cited_numbers = self._counter.lexicon.names, np.array(self._cited_numbers)
        counts, rows = self._counts.matrix(len(names)), 3 * np.arange(len(self._titles))
        numbers = distinct(np.append(counts.indices, cited_numbers))[0]
        known, columns = [names[number] for number in numbers.tolist()], places_in(numbers, len(names))
        counts = csr_array((counts.data, columns[counts.indices], counts.indptr), (counts.shape[0], len(known) + 1))
        in_english = np.exp(-self._english_idf(known).astype(np.float64))
        frequencies = document_frequencies(counts[rows])[:-1] + ENGLISH_PAGES * in_english
        idf = np.log((len(rows) + ENGLISH_PAGES + 1) / np.maximum(frequencies, 1)).astype(np.float32)
        space = WordSpace(known, idf)
        words, lead = (_heaviest(space.vectors(counts[rows + at])) for at in (0, 2))
        titles, points = space.vectors(counts[rows + 1], damping=0), np.array(self._points)
        pages = PageTable(self._lookup.urls, self._titles, points, known, idf, words, titles, lead)
        cited = [(target, *citation) for target in sorted(self._citations) for citation in self._citations[target]]
        targets, sources, texts = np.array(cited, np.int32).reshape(-1, 3).T
        counts = count_matrix(columns[cited_numbers], np.array(self._cited_edges), len(space.idf))
        anchors, contexts = space.vectors(counts[texts]), space.vectors(counts[texts + 1])
        return pages, CitationTable(sources, targets, anchors, contexts)


def _heaviest(vectors: Sparse) -> Sparse:
    """Keep the KEPT_TERMS largest values of each row."""
    for row in np.flatnonzero(np.diff(vectors.indptr) > KEPT_TERMS):
        values = vectors.data[vectors.indptr[row] : vectors.indptr[row + 1]]
        dropped = np.ones(len(values), bool)
        dropped[largest(values, KEPT_TERMS)] = False
        values[dropped] = 0
    vectors.eliminate_zeros()
    return vectors.sorted_indices()


def _likeliest_pages(senses: dict[int, _SenseCounts]) -> list[int]:
    """The senses to keep for a phrase: all the pages with that title, and then the most linked."""

    if len(senses) == 1:
        return list(senses)

    def rank(page: int) -> tuple[bool, int, int, int]:
        return not senses[page].roles & Role.TITLE, -senses[page].prose_links, -len(senses[page].linked_from), page

    weak = [sense for sense in senses.values() if sense.roles and not sense.roles & (Role.TITLE | Role.SHORT_TITLE)]
    for sense in weak if len(weak) > MAX_PAGES_WITH_HEADING else ():
        sense.roles = 0
    pages = [page for page, sense in senses.items() if sense.roles or sense.linked_from]
    return sorted(pages, key=rank)[: max(MAX_SENSES, sum(sense.roles & Role.TITLE for sense in senses.values()))]


def _anchors_of(document: Document, prose: Ints, lookup: PageLookup) -> Iterator[Anchor]:
    """`prose` has the spans of the running text."""
    links = [(link, link.start) for link in document.links if link.start is not None]
    in_prose = _is_inside(prose, np.array([start for _, start in links], np.int32)).tolist()
    for (link, start), is_in_prose in zip(links, in_prose, strict=True):
        # A bare number that leads into a page is a footnote's mark, and names nothing.
        if (key := phrase_key(link.anchor)) and not (key.isdigit() and link.fragment):
            yield Anchor(key, link.anchor, lookup.page_at(link.url), link.fragment, start, is_in_prose)


def prose_mask(document: Document) -> Flags:
    """For each character, whether it is running text: not code, a heading, or an entry in a list of links."""
    return _prose_mask(document, _link_mask(document))


def _prose_mask(document: Document, in_link: Flags) -> Flags:
    prose = ~_mask(document.text, [*document.code, *_heading_spans(document)])
    is_break = code_points(f"{document.text}\n") == ord("\n")
    ends = np.flatnonzero(is_break)  # of the blocks
    starts, in_links = np.append(0, ends[:-1] + 1), np.flatnonzero(in_link & ~is_break)
    linked, sizes = in_links.searchsorted(ends) - in_links.searchsorted(starts), ends - starts
    prose &= np.repeat(linked <= MAX_LINK_DENSITY * sizes, sizes + 1) | is_break
    return prose


def _link_mask(document: Document) -> Flags:
    spans = [(link.start, link.start + len(link.anchor)) for link in document.links if link.start is not None]
    return _mask(document.text, spans)


def _heading_spans(document: Document) -> list[tuple[int, int]]:
    return [(heading.start, heading.start + len(heading.text)) for heading in document.headings]


def _spans(mask: Flags) -> Ints:
    return np.flatnonzero(mask != np.append(False, mask[:-1])).astype(np.int32)


def _is_inside(spans: Ints, offsets: Ints) -> Flags:
    return np.asarray(np.searchsorted(spans, offsets, "right") % 2, bool)


def _mask(text: str, spans: list[tuple[int, int]]) -> Flags:
    inside = np.zeros(len(text) + 1, bool)
    for start, end in spans:
        inside[start:end] = True
    return inside


def _without_code(document: Document) -> str:
    """The text with its blocks of code blanked, since a draft's prose has none."""
    pieces, done = list[str](), 0
    for start, end in sorted(document.code):
        if start >= done:
            pieces += document.text[done:start], " " * (end - start)
            done = end
    return "".join(pieces) + document.text[done:]
