"""The anchor index: which phrases name which pages of a corpus, how often they are linked, and what pages are about.

A phrase is a title, heading or anchor. Its senses are the pages that it may name. What each page adds to the counts is
kept apart, so that it can be left out when that page is the one being linked.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Flags, Floats, Ints, Sparse
from linkscent.core.records import Document, OnProgress
from linkscent.linker.mentions import FORMS, NumberedTokens, PhraseFinder, form_of, phrase_key
from linkscent.linker.names import Name, Role, names_of, names_something, title_parts
from linkscent.linker.passages import AnalysedText, Lexicons, WordSpace, row_numbers
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.model.em import fold_in_with_numpy
from linkscent.model.factor_model import PAGE_ITERATIONS, Model
from linkscent.text.lexicon import TokenLexicon, WordLexicon, code_points
from linkscent.text.tfidf import CountMatrix, document_frequencies
from linkscent.text.tokens import terms

MAX_SENSES = 8
MAX_PAGES_WITH_HEADING = 3  # more than that, and it is a heading like "Examples" that names no topic
MAX_LINK_DENSITY = 0.6  # the share of a block that may be links before it counts as a list of links
ANY_FORM = FORMS  # the column that counts all surface forms together
LISTED, IN_PROSE = 1, 2  # how a page links to something
KEPT_TERMS = 200  # of a page
MAX_CITATIONS = 20  # kept for a page
CONTEXT_CHARACTERS, LEAD_CHARACTERS = 150, 500
ENGLISH_PAGES = 20  # the idf of general English counts for this many pages
TRAINING_PAGES, TRAINING_CHARACTERS = 600, 12_000_000


@dataclass(frozen=True)
class PhraseTable:
    keys: list[str]
    idf: Floats  # (phrases,): in general English, of its rarest word
    first_sense: Ints  # (phrases + 1,): the senses of phrase i run from first_sense[i] to first_sense[i + 1]


@dataclass(frozen=True)
class SenseTable:
    pages: Ints
    sections: list[str]  # the fragment, where a section is the real target
    headings: list[str]  # that section's heading, if it has one
    roles: Ints  # of Role
    name_forms: Ints  # the form in which the page itself spells the phrase, or -1


@dataclass(frozen=True)
class UsageTable:
    """Each matrix has a row for each page."""

    mentioned: Sparse  # (pages, phrases x (FORMS + 1)): whether it mentions the phrase, in each form and in any
    linked: Sparse  # the same, for whether its prose uses the phrase as an anchor
    senses: Sparse  # (pages, senses): LISTED or IN_PROSE, where it links the phrase to the page
    links: Sparse  # (pages, pages): 1 where it links to the other


@dataclass(frozen=True)
class PageTable:
    urls: list[str]
    titles: list[str]
    points: Floats  # (pages, factors)
    terms: list[str]
    idf: Floats
    # Each is (pages, terms + 1), in the WordSpace of those terms.
    words: Sparse
    title_words: Sparse
    lead_words: Sparse  # of its opening and its headings


@dataclass(frozen=True)
class CitationTable:
    """Links in prose from one page to another, in the order of their targets."""

    sources: Ints
    targets: Ints
    anchor_words: Sparse  # (citations, terms + 1)
    context_words: Sparse


@dataclass(frozen=True)
class AnchorIndex:
    phrases: PhraseTable
    senses: SenseTable
    usage: UsageTable
    pages: PageTable
    citations: CitationTable

    @cached_property
    def finder(self) -> PhraseFinder:
        return PhraseFinder(self.phrases.keys)

    @cached_property
    def space(self) -> WordSpace:
        return WordSpace(self.pages.terms, self.pages.idf)

    @cached_property
    def has_links(self) -> Flags:
        """For each page. One without any may just not have been linked yet, so it shows nothing of what is linked."""
        return np.diff(self.usage.links.indptr) > 0


@dataclass(frozen=True)
class EarlierIndex:
    """An index of nearly the same pages."""

    index: AnchorIndex
    rows: dict[int, int]  # where it has each page that hasn't changed

    def point(self, page: int) -> Floats | None:
        return self.index.pages.points[self.rows[page]] if page in self.rows else None

    def columns(self, usage: Sparse, page: int) -> list[int]:
        row = self.rows[page]
        return list(usage.indices[usage.indptr[row] : usage.indptr[row + 1]].tolist())


class Anchor(NamedTuple):
    key: str
    text: str
    page: int | None
    fragment: str
    start: int
    in_prose: bool


class TrainingPage(NamedTuple):
    page: int
    passages: AnalysedText
    anchors: list[Anchor]


@dataclass
class _SenseCounts:
    roles: int = 0
    name_form: int = -1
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


class _Cells:
    """Collects the values of a sparse matrix."""

    def __init__(self) -> None:
        self._rows, self._columns, self._values = array("i"), array("i"), array("f")

    def add(self, row: int, columns: list[int], value: float = 1) -> None:
        self._rows.extend(array("i", [row]) * len(columns))
        self._columns.fromlist(columns)
        self._values.extend(array("f", [value]) * len(columns))

    def matrix(self, rows: int, columns: int) -> Sparse:
        return csr_array((np.array(self._values), (np.array(self._rows), np.array(self._columns))), (rows, columns))


async def build_index(
    documents: Callable[[], AsyncIterator[Document]],
    lookup: PageLookup,
    model: Model,
    progress: OnProgress,
    earlier: EarlierIndex | None = None,
) -> tuple[AnchorIndex, list[TrainingPage]]:
    """Reads the documents of `lookup.urls` twice. Also returns a sample of those that have links, to learn from.

    With `earlier`, it copies from that what can't have changed, and takes no sample.
    """
    lexicons = Lexicons(TokenLexicon(), WordLexicon(terms))
    builder, count = _IndexBuilder(model, lookup, lexicons.terms), len(lookup.urls)
    async for document in documents():
        builder.add(page := lookup.pages[document.url], document, earlier.point(page) if earlier else None)
        progress("Collecting anchors", page + 1, count)
    (phrases, senses, sense_links), (pages, citations) = builder.phrase_tables(), builder.page_tables()
    finder, space = PhraseFinder(phrases.keys), WordSpace(pages.terms, pages.idf)
    sample, training, mentioned, linked = set() if earlier else builder.sample(), [], _Cells(), _Cells()
    same_phrases = earlier is not None and earlier.index.phrases.keys == phrases.keys
    async for document in documents():
        page = lookup.pages[document.url]
        progress("Counting mentions", page + 1, count)
        if earlier and same_phrases and page in earlier.rows:
            mentioned.add(page, earlier.columns(earlier.index.usage.mentioned, page))
            linked.add(page, earlier.columns(earlier.index.usage.linked, page))
            continue
        text, prose = _without_code(document), prose_mask(document)
        anchors = list(_anchors_of(document, prose, lookup))
        if page in sample:
            is_body = _mask(text, [(head.start, head.start + len(head.text)) for head in document.headings])
            training.append(TrainingPage(page, AnalysedText(text, ~is_body, finder, space, model, lexicons), anchors))
            found = training[-1].passages.mentions
        else:
            found = finder.find(NumberedTokens.of(text, lexicons.tokens))
        # Words inside a longer link could not have been a link of their own.
        free = (prose & ~_link_mask(document))[found.starts]
        used = [(at, form_of(it.text)) for it in anchors if it.in_prose and (at := finder.number(it.key)) is not None]
        anchor_phrases, anchor_forms = np.array(used, np.int32).reshape(-1, 2).T
        linked.add(page, _usage_columns(anchor_phrases, anchor_forms))
        all_phrases = np.append(anchor_phrases, found.phrases[free])
        mentioned.add(page, _usage_columns(all_phrases, np.append(anchor_forms, found.forms[free])))
    shape = count, len(phrases.keys) * (FORMS + 1)
    usage = UsageTable(mentioned.matrix(*shape), linked.matrix(*shape), sense_links, builder.links.matrix(count, count))
    return AnchorIndex(phrases, senses, usage, pages, citations), training


def usage_column(phrases: Ints, forms: Ints | int) -> Ints:
    return np.asarray(phrases * (FORMS + 1) + forms, np.int32)


def _usage_columns(phrases: Ints, forms: Ints) -> list[int]:
    columns = np.sort(np.append(usage_column(phrases, forms), usage_column(phrases, ANY_FORM)))
    return list(columns[np.diff(columns, prepend=-1) > 0].tolist())


class _IndexBuilder:
    """The first pass over the corpus, which collects the phrases, their senses and the pages' words."""

    def __init__(self, model: Model, lookup: PageLookup, lexicon: WordLexicon) -> None:
        self.links = _Cells()
        self._model, self._lookup, self._lexicon = model, lookup, lexicon
        self._senses: defaultdict[str, dict[int, _SenseCounts]] = defaultdict(lambda: defaultdict(_SenseCounts))
        self._titles: list[str] = []
        self._headings: dict[tuple[int, str], str] = {}
        self._points: list[Floats] = []
        self._counts = CountMatrix()  # three rows for each page, and two for each citation
        self._page_rows: list[int] = []
        self._rows = 0
        self._citations: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)  # source and row, by target
        self._lengths: dict[int, int] = {}  # of the pages that can be learned from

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
        self._page_rows.append(self._rows)
        cited = self._add_links(page, document)
        numbers, edges = self._lexicon.read_all([title, document.text, lead, *cited])
        columns = self._lexicon.values(self._counts.column, numbers)
        for start, end in [(0, edges[2]), (0, edges[1]), *pairwise(edges[2:].tolist())]:
            self._counts.add_columns(columns[start:end])
        self._rows += 3 + len(cited)
        self._points.append(self._point(document.title, numbers[edges[1] : edges[2]]) if point is None else point)

    def _point(self, title: str, numbers: Ints) -> Floats:
        """`numbers` are those of the text's terms."""
        vocabulary = self._model.vocabulary
        of_title = np.array(list(map(vocabulary.column, terms(title))), np.int32)
        columns = np.append(of_title, self._lexicon.values(vocabulary.column, numbers))
        content = vocabulary.matrix_of(columns, np.array([0, len(columns)], np.int32))
        point: Floats = fold_in_with_numpy(content, self._model.terms, PAGE_ITERATIONS)[0]
        return point

    def _add_name(self, page: int, name: Name) -> None:
        is_title = name.role == Role.TITLE and any(not term.isdigit() for term in terms(name.text))
        if (is_title or names_something(name.text)) and (key := phrase_key(name.text)):
            sense = self._senses[key][page]
            if not sense.roles:
                sense.name_form, sense.name_section = form_of(name.text), name.fragment
            sense.roles |= name.role

    def _add_links(self, page: int, document: Document) -> list[str]:
        """Returns the anchor and the context of each citation that is kept. Their rows follow the page's own."""
        prose, targets, texts = prose_mask(document), set(), list[str]()
        cited: dict[int, Anchor] = {}
        for anchor in _anchors_of(document, prose, self._lookup):
            if (target := anchor.page) is None:
                continue
            targets.add(target)
            if anchor.in_prose and target != page:
                cited.setdefault(target, anchor)
            if target in self._senses.get(anchor.key, ()) or names_something(anchor.text) or "(" in anchor.key:
                sense = self._senses[anchor.key][target]
                sense.sections[anchor.fragment] += page not in sense.linked_from
                sense.linked_from[page] = IN_PROSE if anchor.in_prose else sense.linked_from.get(page, LISTED)
        self.links.add(page, sorted(targets - {page}))
        if cited:
            self._lengths[page] = len(document.text)
        for target, anchor in cited.items():
            if len(self._citations[target]) < MAX_CITATIONS:
                before = document.text[max(anchor.start - CONTEXT_CHARACTERS, 0) : anchor.start].rpartition("\n")[2]
                rest = document.text[anchor.start : anchor.start + len(anchor.text) + CONTEXT_CHARACTERS]
                self._citations[target].append((page, self._rows + 3 + len(texts)))
                texts += anchor.text, before + rest.partition("\n")[0]
        return texts

    def sample(self) -> set[int]:
        """Pages whose prose has links, as many as are worth the time to learn from."""
        pages = np.random.default_rng(0).permutation(list(self._lengths))[:TRAINING_PAGES].tolist()
        lengths = np.array([self._lengths[page] for page in pages])
        return set(pages[: np.count_nonzero(np.cumsum(lengths) - lengths < TRAINING_CHARACTERS)])

    def phrase_tables(self) -> tuple[PhraseTable, SenseTable, Sparse]:
        kept = {key: pages for key, senses in self._senses.items() if (pages := _likeliest_pages(senses))}
        idf = [max(map(self._model.vocabulary.idf_of, terms(key)), default=0) for key in kept]
        first_sense = np.cumsum([0, *map(len, kept.values())], dtype=np.int32)
        rows = [(page, self._senses[key][page]) for key, pages in kept.items() for page in pages]
        senses = SenseTable(
            pages=np.array([page for page, _ in rows], np.int32),
            sections=[sense.section for _, sense in rows],
            headings=[self._headings.get((page, sense.section), "") for page, sense in rows],
            roles=np.array([sense.roles for _, sense in rows], np.int32),
            name_forms=np.array([sense.name_form for _, sense in rows], np.int32),
        )
        links = _Cells()
        for number, (_, sense) in enumerate(rows):
            for source, kind in sense.linked_from.items():
                links.add(source, [number], kind)
        phrases = PhraseTable(list(kept), np.array(idf, np.float32), first_sense)
        return phrases, senses, links.matrix(len(self._titles), len(rows))

    def page_tables(self) -> tuple[PageTable, CitationTable]:
        known, counts, rows = self._counts.names, self._counts.matrix(), np.array(self._page_rows)
        in_english = np.exp(-np.array(list(map(self._model.vocabulary.idf_of, known))))
        frequencies = document_frequencies(counts[rows]) + ENGLISH_PAGES * in_english
        idf = np.log((len(rows) + ENGLISH_PAGES + 1) / np.maximum(frequencies, 1)).astype(np.float32)
        space = WordSpace(known, idf)
        counts = csr_array((counts.data, counts.indices, counts.indptr), (self._rows, len(space.idf)))
        words, lead = (heaviest(space.vectors(counts[rows + at])) for at in (0, 2))
        titles, points = space.vectors(counts[rows + 1], damping=0), np.array(self._points)
        pages = PageTable(self._lookup.urls, self._titles, points, known, idf, words, titles, lead)
        cited = [(target, *citation) for target in sorted(self._citations) for citation in self._citations[target]]
        targets, sources, rows = np.array(cited, np.int32).reshape(-1, 3).T
        anchors, contexts = space.vectors(counts[rows]), space.vectors(counts[rows + 1])
        return pages, CitationTable(sources, targets, anchors, contexts)


def heaviest(vectors: Sparse) -> Sparse:
    """Keep the KEPT_TERMS largest values of each row."""
    rows = row_numbers(vectors)
    order = np.lexsort((-vectors.data, rows))
    kept = order[np.arange(len(rows)) - vectors.indptr[rows] < KEPT_TERMS]
    return csr_array((vectors.data[kept], (rows[kept], vectors.indices[kept])), vectors.shape)


def _likeliest_pages(senses: dict[int, _SenseCounts]) -> list[int]:
    """The senses to keep for a phrase: all the pages with that title, and then the most linked."""

    def rank(page: int) -> tuple[bool, int, int, int]:
        return not senses[page].roles & Role.TITLE, -senses[page].prose_links, -len(senses[page].linked_from), page

    weak = [sense for sense in senses.values() if sense.roles and not sense.roles & (Role.TITLE | Role.SHORT_TITLE)]
    for sense in weak if len(weak) > MAX_PAGES_WITH_HEADING else ():
        sense.roles = 0
    pages = [page for page, sense in senses.items() if sense.roles or sense.linked_from]
    return sorted(pages, key=rank)[: max(MAX_SENSES, sum(sense.roles & Role.TITLE for sense in senses.values()))]


def _anchors_of(document: Document, prose: Flags, lookup: PageLookup) -> Iterator[Anchor]:
    for link in document.links:
        # A bare number that leads into a page is a footnote's mark, and names nothing.
        if link.start is not None and (key := phrase_key(link.anchor)) and not (key.isdigit() and link.fragment):
            yield Anchor(key, link.anchor, lookup.page_at(link.url), link.fragment, link.start, bool(prose[link.start]))


def prose_mask(document: Document) -> Flags:
    """For each character, whether it is running text: not code, a heading, or an entry in a list of links."""
    headings = [(heading.start, heading.start + len(heading.text)) for heading in document.headings]
    prose = ~_mask(document.text, [*document.code, *headings])
    is_break = code_points(f"{document.text}\n") == ord("\n")
    ends = np.flatnonzero(is_break)  # of the blocks
    linked = np.diff(np.searchsorted(np.flatnonzero(_link_mask(document) & ~is_break), ends), prepend=0)
    sizes = np.diff(ends, prepend=-1)  # each with its line break
    prose &= np.repeat(linked <= MAX_LINK_DENSITY * (sizes - 1), sizes) | is_break
    return prose


def _link_mask(document: Document) -> Flags:
    spans = [(link.start, link.start + len(link.anchor)) for link in document.links if link.start is not None]
    return _mask(document.text, spans)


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
