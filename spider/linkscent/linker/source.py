"""The text that links are sought for, and the corpus as that text sees it: without what the text itself added."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import vstack

from linkscent.core.arrays import Flags, Floats, Indices, Ints, Sparse, largest
from linkscent.linker.anchor_index import IN_PROSE, KEPT_TERMS, AnchorIndex
from linkscent.linker.passages import AnalysedText

SAME_TEXT = 0.95  # the cosine from which a page is taken for a copy of a text
MAX_DEPTH = 24  # deeper folders aren't told apart


class Corpus:
    """An index, with the totals and the inverted matrices that are derived from it."""

    def __init__(self, index: AnchorIndex, locations: Sequence[str]) -> None:
        """`locations` has the URL of each page's file, or else of the page."""
        self.index, self.locations = index, locations
        usage, pages = index.usage, index.pages
        self.mentioning: Floats = usage.mentioned.sum(axis=0)
        self.could_link = index.has_links.astype(np.float32) @ usage.mentioned
        self.linking = index.has_links.astype(np.float32) @ usage.linked
        self.all_links = np.bincount(usage.senses.indices, minlength=usage.senses.shape[1])
        self.prose_links = np.bincount(usage.senses.indices, usage.senses.data == IN_PROSE, usage.senses.shape[1])
        self.inlinks: Floats = usage.links.sum(axis=0)
        self.first_citation = np.searchsorted(index.citations.targets, np.arange(len(locations) + 1)).astype(np.int32)
        self._by_word = vstack([pages.words, pages.title_words, index.citations.context_words], "csr").T.tocsr()
        self._lengths = np.sqrt(pages.words.power(2).sum(axis=1))
        self._folder_numbers: dict[str, int] = {}
        rows = [
            [self._folder_numbers.setdefault(it, len(self._folder_numbers)) for it in _folders(url)]
            for url in locations
        ]
        depth = max(map(len, rows))
        self._folders = np.array([row + [-1] * (depth - len(row)) for row in rows], np.int32)

    def copies_of(self, text: AnalysedText) -> Indices:
        """The pages with nearly the same words. A page's vector has only its heaviest, so the text's is cut alike."""
        heaviest = largest(text.words, KEPT_TERMS)
        terms, words = text.terms[heaviest], text.words[heaviest]
        return np.flatnonzero(self.matches(terms, words)[0] > SAME_TEXT * self._lengths * np.linalg.norm(words))

    def matches(self, terms: Ints, weights: Floats) -> list[Floats]:
        """A vector's products with each page's words, with each page's title, and with each citation's context."""
        return np.split(weights @ self._by_word[terms], [len(self.locations), 2 * len(self.locations)])

    def steps(self, location: str, pages: Ints) -> tuple[Ints, Ints]:
        """How many folders up, and then down, each page is from a location."""
        own = [self._folder_numbers.get(folder, -2) for folder in _folders(location)]
        folders = self._folders[pages]
        shared = (folders[:, : len(own)] == own[: folders.shape[1]]).sum(axis=1)
        return len(own) - shared, (folders >= 0).sum(axis=1) - shared


def _folders(url: str) -> list[str]:
    parts = url.rstrip("/").split("/")[:-1][:MAX_DEPTH]
    return ["/".join(parts[: depth + 1]) for depth in range(len(parts))]


@dataclass(frozen=True)
class Source:
    corpus: Corpus
    text: AnalysedText
    page: int | None  # the page of the corpus that is this text
    copies: Collection[int]  # that page, and any others with the same text
    location: str
    edges: Floats  # (tokens + 1, 4): the log odds that each token is at each edge of an anchor
    placed: bool = True  # whether its folder, and the links to its page, count as features

    @property
    def index(self) -> AnchorIndex:
        return self.corpus.index

    def own(self, matrix: Sparse, columns: Ints) -> Floats:
        """Some values of the text's own row in a matrix of the usage table; zeros if it isn't in the corpus."""
        if self.page is None or (row := slice(*matrix.indptr[self.page : self.page + 2])).start == row.stop:
            return np.zeros(len(columns), np.float32)
        at = np.minimum(np.searchsorted(matrix.indices[row], columns), row.stop - row.start - 1)
        return np.where(matrix.indices[row][at] == columns, matrix.data[row][at], np.float32(0))

    def phrase_counts(self, columns: Ints) -> tuple[Floats, Floats, Floats]:
        """The other pages that mention each phrase, those of them that have links, and those that link the phrase."""
        corpus, usage = self.corpus, self.index.usage
        has_links = self.page is not None and bool(self.index.has_links[self.page])
        mentioned, linked = self.own(usage.mentioned, columns), self.own(usage.linked, columns)
        could_link = corpus.could_link[columns] - has_links * mentioned
        return corpus.mentioning[columns] - mentioned, could_link, corpus.linking[columns] - has_links * linked

    def inlinks(self, pages: Ints) -> Floats:
        return np.asarray(self.corpus.inlinks[pages] - self.own(self.index.usage.links, pages), np.float32)

    @cached_property
    def is_other_citation(self) -> Flags:
        return np.asarray(self.index.citations.sources != self.page)
