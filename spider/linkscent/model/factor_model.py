"""A fitted factor model, the words that describe its factors, and the fold-in of a page and of its links."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import Floats, largest, unit_rows
from linkscent.core.records import Document, Link
from linkscent.core.urls import url_words
from linkscent.model.em import fold_in, fold_in_with_numpy
from linkscent.model.factor_space import Sample
from linkscent.model.kernels import FLOOR
from linkscent.text.tfidf import Vocabulary
from linkscent.text.tokens import terms

# Run to the end, EM puts a few words on a single factor. Stopping early keeps their other senses.
SHORT_TEXT_ITERATIONS = 3
PAGE_ITERATIONS = 10
CONTEXT_CHARACTERS = 150
ANCHOR_SHARE, CONTEXT_SHARE, PAGE_SHARE = 0.5, 0.25, 0.25
BOILERPLATE_PAGE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Model:
    """A model of the topics (factors) of a corpus's words and links. `load_model` reads one, and `crawl` takes it.

    A *point* is a mixture of the factors: an array of `factors` shares that sum to 1.
    """

    vocabulary: Vocabulary
    terms: Floats  # P(t|z), (terms, factors)
    target_urls: Sequence[str]
    targets: Floats  # P(c|z), (targets, factors)
    flow: Floats  # F, (factors, factors)
    sample: Sample
    facts: Mapping[str, object]  # how it was trained, for its card
    _words: dict[int, list[dict[str, float]]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def factors(self) -> int:
        """The number of factors."""
        return int(self.terms.shape[1])

    @cached_property
    def fingerprint(self) -> str:
        """A short hash that differs from model to model."""
        return hashlib.sha256(self.flow.tobytes() + self.terms[::16].tobytes()).hexdigest()[:16]

    def fold_in(self, texts: Iterable[Iterable[str]], iterations: int = SHORT_TEXT_ITERATIONS) -> Floats:
        """Return the (texts, factors) points of lists of stemmed terms. A text with no known term gets zeros."""
        return fold_in(self.vocabulary.matrix(texts), self.terms, iterations)

    def target_point(self, phrase: str) -> Floats:
        """Return the point most likely to produce the phrase, or zeros if none of its words is known."""
        point: Floats = self.fold_in([terms(phrase)])[0]
        return point

    def factor_words(self, count: int = 4) -> list[list[str]]:
        """Return the `count` most distinctive words of each factor."""
        if count not in self._words:
            self._words[count] = distinctive_words(self.terms, self.vocabulary, count)
        return [list(words) for words in self._words[count]]


def distinctive_words(
    terms: Floats, vocabulary: Vocabulary, count: int, background: Floats | None = None
) -> list[dict[str, float]]:
    """For each column of (terms, factors), the words with the highest P(t|z)^2 / P(t), in order, with those scores.

    `background` is P(t); by default the mean of the columns. The probabilities are of log(1 + count) x idf, which would
    name each factor by its rarest words. Dividing by idf^1.5 about restores the probabilities of plain counts.
    """
    background = terms.mean(axis=1) if background is None else background
    rows, factors = np.divmod(np.flatnonzero(terms > 2 * FLOOR), terms.shape[1])  # most are at the floor
    probabilities, base = terms[rows, factors], background[rows]
    # A word of nearly every page has an idf near 0, and describes no factor.
    scores = probabilities**2 / np.maximum(base, FLOOR) / np.maximum(vocabulary.idf[rows], 1) ** 1.5
    scores *= probabilities >= 0.9 * base
    by_factor = np.argsort(factors.astype(np.int16), kind="stable")
    return [
        {vocabulary.spellings[rows[cell]]: float(scores[cell]) for cell in cells[largest(scores[cells], count)]}
        for cells in np.split(by_factor, np.bincount(factors, minlength=terms.shape[1]).cumsum()[:-1])
    ]


class LinkTexts(NamedTuple):
    anchor: str  # with the words of its URL
    around: str
    # Whether that text may start, and end, inside a word.
    cuts_first: bool
    cuts_last: bool


class LinkTerms(NamedTuple):
    anchor: list[str]  # with the words of its URL
    context: list[str]
    in_content: bool


def page_text(document: Document) -> str:
    return f"{document.title}\n{document.text}"


def link_texts(document: Document, link: Link) -> LinkTexts:
    anchor = f"{link.anchor} {url_words(link.url, document.url)}"
    if link.start is None:
        return LinkTexts(anchor, "", cuts_first=False, cuts_last=False)
    start, end = link.start - CONTEXT_CHARACTERS, link.start + len(link.anchor) + CONTEXT_CHARACTERS
    return LinkTexts(anchor, document.text[max(start, 0) : end], start > 0, end < len(document.text))


def link_terms(document: Document, link: Link) -> LinkTerms:
    anchor, around, cuts_first, cuts_last = link_texts(document, link)
    return LinkTerms(terms(anchor), terms(around)[cuts_first : -1 if cuts_last else None], link.start is not None)


def fold_in_page(model: Model, page_terms: list[str]) -> Floats:
    point: Floats = fold_in_with_numpy(model.vocabulary.matrix([page_terms]), model.terms, PAGE_ITERATIONS)[0]
    return point


def fold_in_links(model: Model, links: Sequence[LinkTerms], page: Floats) -> Floats:
    """(links, factors): a mixture of the points of each link's anchor, its surrounding text and its page.

    `page` is one point for all, or one for each. A link in boilerplate has little to do with its page,
    so its point sums to less than 1.
    """
    anchors, contexts = model.fold_in(link.anchor for link in links), model.fold_in(link.context for link in links)
    in_content = np.array([link.in_content for link in links], bool)[:, None]
    in_boilerplate = ANCHOR_SHARE * anchors + BOILERPLATE_PAGE_SHARE * page
    return np.where(in_content, mixed_points(anchors, contexts, page), in_boilerplate).astype(np.float32)


def mixed_points(anchors: Floats, contexts: Floats, pages: Floats) -> Floats:
    """The points of links in content, from those of their parts."""
    return unit_rows(ANCHOR_SHARE * anchors + CONTEXT_SHARE * contexts + PAGE_SHARE * pages)
