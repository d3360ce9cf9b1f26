"""The links of a batch of pages, and what several of their features are computed from."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats
from linkscent.core.records import Document, Link
from linkscent.core.urls import url_words, without_trackers
from linkscent.model.factor_model import LinkTerms, fold_in_links, link_terms
from linkscent.model.factor_space import pack
from linkscent.ranking.query import Query
from linkscent.text.tokens import STOP_WORDS, terms, words

# Structured arrays with a row for each link or page. `link_dtype` and `page_dtype` list their columns.
LinkFeatures: TypeAlias = NDArray[Any]
PageFeatures: TypeAlias = NDArray[Any]

ANCHOR_TERMS, CONTEXT_TERMS = 10, 30
LINKS_AT_ONCE = 2000  # whose full points are in memory
MAX_ENCODED_LINKS = 400  # a page; the likeliest by their words are chosen
ENCODED_FROM_MARGIN, ALWAYS_ENCODED = 0.1, 1  # where estimates may stand in
ESTIMATE_LENGTH = np.float32(0.85)  # the usual cosine with the true vector, so that products are right on average
NEAREST_TITLES = 3
UNRELATED_COSINE, UNRELATED_MARGIN = 0.1, -0.1  # of two texts' vectors. They stand in for an unencoded anchor's.
VECTOR_SCALE = 400  # a unit vector's parts stay under 0.32, so a byte holds them
_DIGIT = re.compile(r"\d")
LEAD_CHARACTERS = 120
_VAGUE = STOP_WORDS | {"click", "continue", "link", "read", "reading"}
_URL_FILLER = frozenset({"index", "wiki"})


class SourcePage(NamedTuple):
    document: Document
    links: Sequence[Link]  # those that are to be ranked
    depth: int  # links from a seed


class _Encodings(NamedTuple):
    vectors: NDArray[np.int8]
    anchor_cosines: Floats  # with the phrase
    anchor_margins: Floats  # over the alternatives to it
    heading_cosines: Floats


def best_links(document: Document) -> dict[str, Link]:
    """For each other URL that the page links to, less its tracking parameters, the most descriptive link."""
    links: dict[str, Link] = {}
    for link in document.links:
        url = without_trackers(link.url)
        if url not in links or _vagueness(link) < _vagueness(links[url]):
            links[url] = link if url == link.url else link._replace(url=url)
    links.pop(document.url, None)
    return links


def _vagueness(link: Link) -> tuple[bool, ...]:
    return link.start is None, bool(link.fragment), len(link.anchor) < 3


class LinkBatch:
    """Each property has an item for each link, in order, and is computed once.

    `batch["name"]` is a stored feature that has been computed already.
    """

    columns: LinkFeatures

    def __init__(
        self,
        query: Query,
        sources: Sequence[SourcePage],
        pages: PageFeatures,
        encode: bool = True,
        estimate: bool = False,
    ) -> None:
        """`pages` has a row for each source.

        Without `encode`, the sentence encoder isn't used. With `estimate`, it is spared the unlikely links.
        """
        self.query, self._sources, self._pages = query, sources, pages
        self._encoder, self._estimator = query.encoder if encode else None, query.estimator if estimate else None
        # Whether "match" is by meaning. It is stored, so it would outlast the multilingual encoder's use.
        self.matches_by_meaning = self._encoder is not None and not self._encoder.is_multilingual
        self._owners = np.repeat(np.arange(len(sources)), [len(source.links) for source in sources])
        self.links = [link for source in sources for link in source.links]
        self.urls = [link.url for link in self.links]
        self.documents = [source.document for source in sources for _ in source.links]
        self.depths = np.array([source.depth for source in sources], np.int32)[self._owners]
        self.policy_priorities: Sequence[float] | float = 0  # from the user's policy function

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name]

    def of_source(self, name: str) -> NDArray[Any]:
        """A feature of the page that each link is on."""
        return np.asarray(self._pages[name][self._owners])

    def of_link_to_source(self, name: str) -> NDArray[Any]:
        """A feature of the links that had led to that page."""
        return np.asarray(self._pages["link"][name][self._owners])

    @cached_property
    def texts(self) -> list[LinkTerms]:
        return [link_terms(document, link) for document, link in zip(self.documents, self.links, strict=True)]

    @cached_property
    def points(self) -> tuple[NDArray[Any], Floats]:
        """Each link's packed point, and its closeness to the target point."""
        packed, near = [], []
        for first in range(0, len(self.links), LINKS_AT_ONCE):
            part = slice(first, first + LINKS_AT_ONCE)
            points = fold_in_links(self.query.model, self.texts[part], self._pages["point"][self._owners[part]])
            packed.append(pack(points))
            near.append(self.query.closeness(points))
        return np.concatenate(packed), np.concatenate(near)

    @cached_property
    def word_scores(self) -> NDArray[np.float16]:
        """How well each link matches the phrase without the encoder, on the scale of the encoder's cosines."""
        return np.asarray((self["anchor_words"] + self.points[1]) / 3, np.float16)

    @cached_property
    def hashed_terms(self) -> tuple[NDArray[np.uint32], Floats]:
        """The bucket and the idf of the first terms of each anchor, then of its context. Padded with zeros."""
        anchors = [list(dict.fromkeys(text.anchor))[:ANCHOR_TERMS] for text in self.texts]
        contexts = [list(dict.fromkeys(text.context))[:CONTEXT_TERMS] for text in self.texts]
        used = np.hstack([_leading(anchors, ANCHOR_TERMS), _leading(contexts, CONTEXT_TERMS)])
        found = [term for anchor, context in zip(anchors, contexts, strict=True) for term in anchor + context]
        buckets, idfs = np.zeros(used.shape, np.uint32), np.zeros(used.shape, np.float32)
        columns, buckets[used] = self.query.columns_and_buckets(found)
        idfs[used] = self.query.model.vocabulary.idf_at(columns)
        return buckets, idfs

    @cached_property
    def sections(self) -> list[int]:
        """The number of headings above each link, or -1 in boilerplate."""
        sections: list[int] = []
        for document, links, _ in self._sources:
            starts = [heading.start for heading in document.headings]
            sections += [-1 if link.start is None else bisect_right(starts, link.start) for link in links]
        return sections

    @cached_property
    def positions(self) -> list[int]:
        """How many other URLs each link's page names before it."""
        positions: list[int] = []
        for document, links, _ in self._sources:
            urls = dict.fromkeys([without_trackers(link.url) for link in document.links]) if links else {}
            order = {url: at for at, url in enumerate(urls)}
            positions += [order[link.url] for link in links]
        return positions

    @cached_property
    def encodings(self) -> _Encodings:
        """Of the likeliest links of each page: the anchor, and the heading above it."""
        count, query = len(self.links), self.query
        vectors = np.zeros((count, query.dimensions), np.int8)
        anchor_cosines, anchor_margins, heading_cosines = np.zeros((3, count), np.float32)
        if not self._encoder:
            return _Encodings(vectors, anchor_cosines, anchor_margins, heading_cosines)
        rows = _best_of_each(self._owners, self.word_scores + self["in_content"] / 30, MAX_ENCODED_LINKS)
        headings = [_heading(self.documents[row], self.sections[row]) for row in rows]
        anchors = [_anchor_text(self.documents[row], self.links[row]) for row in rows]
        of_anchors, of_headings = self._encode(anchors, self._owners[rows]), self._encode(headings)
        vectors[rows] = np.clip(np.round(of_anchors * VECTOR_SCALE), -127, 127)
        anchor_cosines[:], anchor_margins[:] = UNRELATED_COSINE, UNRELATED_MARGIN
        anchor_cosines[rows], anchor_margins[rows] = query.cosines(of_anchors), query.margins(of_anchors)
        heading_cosines[rows] = np.where(list(map(bool, headings)), query.cosines(of_headings), 0)
        return _Encodings(vectors, anchor_cosines, anchor_margins, heading_cosines)

    def _encode(self, texts: Sequence[str], owners: NDArray[np.intp] | None = None) -> Floats:
        """With an estimator, only the texts that are near the phrase are encoded, and the nearest few of each owner."""
        if not self._estimator:
            return self.query.encode(texts)
        distinct = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        vectors = (ESTIMATE_LENGTH * self._estimator.estimate(list(distinct)))[[distinct[text] for text in texts]]
        margins = self.query.margins(vectors)
        is_near = margins > ENCODED_FROM_MARGIN
        if owners is not None:
            is_near[_best_of_each(owners, margins, ALWAYS_ENCODED)] = True
        rows = np.flatnonzero(is_near).tolist()
        vectors[rows] = self.query.encode([texts[row] for row in rows])
        return vectors

    @cached_property
    def title_similarity(self) -> NDArray[Any]:
        """Pages of one kind are listed together, under anchors that are like the examples' titles."""
        if self.query.encoder:
            cosines = self["vector"].astype(np.float32) @ self.query.title_vectors.T / VECTOR_SCALE
        else:
            titles = [{*terms(_DIGIT.sub("0", title))} for title in self.query.titles]
            anchors = [{*terms(_DIGIT.sub("0", link.anchor))} for link in self.links]
            cosines = np.array([[len(a & b) / max(len(a) * len(b), 1) ** 0.5 for b in titles] for a in anchors])
        return np.asarray(np.sort(cosines, axis=1)[:, -NEAREST_TITLES:].mean(axis=1))

    def block_sums(self, values: NDArray[Any] | None = None) -> NDArray[Any]:
        """For each link, the sum of the values in its block, or by default the block's size."""
        blocks = np.unique(self["block"], return_inverse=True)[1]
        return np.asarray(np.bincount(blocks, values)[blocks])


def _best_of_each(owners: NDArray[np.intp], scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """The rows with each owner's highest scores. `owners` is sorted."""
    return np.lexsort((-scores, owners))[np.arange(len(owners)) - np.searchsorted(owners, owners) < count]


def _leading(rows: Sequence[Sequence[str]], width: int) -> NDArray[np.bool_]:
    return np.arange(width) < np.array([len(row) for row in rows])[:, None]


def _heading(document: Document, section: int) -> str:
    return "" if section < 0 else (document.headings[section - 1].text if section else document.title)[:80]


def _anchor_text(document: Document, link: Link) -> str:
    """The anchor and the end of the URL, whose vector can be cached. If they say nothing, the text before the link."""
    anchor, parts = link.anchor[:100].lower(), link.url.split("/")
    ending = url_words(link.url, "/".join([*parts[: max(3, len(parts) - 3)], ""]))
    extra = [word for word in words(ending) if word not in anchor and word not in _URL_FILLER]
    text = " ".join([anchor, *extra]).strip()
    if link.start is None or _telling_words(anchor) or any(len(word) > 1 for word in map(_telling_words, extra)):
        return text
    return _telling_words(document.text[max(link.start - LEAD_CHARACTERS, 0) : link.start]) or anchor


def _telling_words(text: str) -> str:
    return " ".join(word for word in words(text) if word not in _VAGUE and not word.isdigit())
