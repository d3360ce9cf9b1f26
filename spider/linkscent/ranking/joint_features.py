"""How each page stands among the others: by what they say, what they link to, and what links to them.

Every feature comes from sums over the pages, so the cost is linear and their order doesn't matter.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Sparse, scaled_rows, sparse_unit_length
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.page_shape import is_listing
from linkscent.ranking.query import Query
from linkscent.text.tfidf import document_frequencies, inverse_document_frequency

VARIED, ALIKE = 0.4, 0.7  # the mean closeness of two pages' points
FEW_PAGES = 6  # with so many others, they count half


def uniformity(query: Query, pages: PageFeatures) -> float:
    """From 0 if their subjects tell the wanted pages from the others, as in an encyclopedia, to 1 if they don't.

    They don't where all pages are alike, as in one program's manual, or where the phrase names a kind of page.
    """
    roots = np.sqrt(pages["point"])
    placed = np.count_nonzero(roots.any(axis=1))
    pairs = np.square(roots.sum(axis=0)).sum() - np.square(roots).sum()
    usual = (pairs + 2 * ALIKE) / (placed * (placed - 1) + 2)
    least = 0 if query.titles else query.kind_share  # examples show a kind, as a phrase can't
    return float(np.clip((usual - VARIED) / (ALIKE - VARIED), least, 1))


class Similarity:
    """Between pages, as the products of their (pages, anything) rows. No page is compared with itself."""

    def __init__(self, rows: Floats | Sparse, probabilities: Floats, support: Floats) -> None:
        self._rows, self._squares = rows, np.asarray((rows * rows).sum(axis=1), np.float32)
        self._probabilities, self._support = probabilities, support

    def _total(self, weights: Floats) -> Floats:
        return np.asarray(self._rows @ (weights @ self._rows) - weights * self._squares)

    def _mean(self, weights: Floats) -> Floats:
        return np.asarray(self._total(weights) / (weights.sum() - weights + 0.05))

    @cached_property
    def to_best(self) -> Floats:
        return self._mean(self._support)

    @cached_property
    def cohesion(self) -> float:
        """Of the best pages to each other."""
        return float(self._support @ self.to_best / (self._support.sum() + 0.05))

    def relative(self) -> Floats:
        """To the best pages, as a share of theirs to each other."""
        return np.asarray(np.minimum(self.to_best / (self.cohesion + 0.01), 1.5))

    def contrast(self) -> Floats:
        """How much more each page is like the best pages than like the poor ones, on the same scale."""
        return np.clip((self.to_best - self._mean(1 - self._probabilities)) / (self.cohesion + 0.01), -1.5, 1.5)

    def vote(self) -> Floats:
        """How far the pages like each one are above the mean, in standard deviations."""
        probabilities = self._probabilities
        votes = self._total(probabilities - probabilities.mean()) / (self._total(np.ones_like(probabilities)) + 0.1)
        return np.asarray(np.clip(votes / (votes.std() + 0.01), -3, 3))


class JointContext:
    """What the features are computed from. `probabilities` are by each page's own content."""

    def __init__(self, query: Query, pages: PageFeatures, probabilities: Floats, graph: LinkGraph) -> None:
        self.query, self.pages, self.graph = query, pages, graph
        self.probabilities: Floats = np.maximum(probabilities, 1e-6)
        cubes = self.probabilities**3
        self.best_probability = float(self.probabilities @ cubes / cubes.sum())
        support = cubes * ~is_listing(pages["link_share"])
        compare = partial(Similarity, probabilities=self.probabilities, support=support)
        self.terms, self.factors = compare(_terms(pages)), compare(np.sqrt(pages["point"]))
        self.vectors, self.outlinks = compare(pages["vector"]), compare(_tfidf(graph.all))
        self.inlinks = compare(_sources(graph, np.ones(len(pages), np.float32)))
        self.lists = compare(_sources(graph, np.clip(6 * pages["link_share"] - 0.6, 0, 1)))


def _sources(graph: LinkGraph, weights: Floats) -> Sparse:
    """(pages, pages that link to them). A source counts for less if it has many links."""
    rows = csr_array(scaled_rows(graph.content[:, graph.own], np.sqrt(weights / (graph.sizes + 3))).T)
    return scaled_rows(rows, 1 / np.sqrt(rows.power(2).sum(axis=1) + 0.002))


def _listed(x: JointContext) -> ArrayLike:
    """The pages that link to it, above all short lists, against the mean."""
    return x.graph.endorsements(x.probabilities - x.probabilities.mean())[x.graph.own]


def _rare_words(x: JointContext) -> ArrayLike:
    """The phrase's words, by their idf among these pages."""
    keywords = x.pages["keywords"].astype(np.float32)
    pages_with = np.count_nonzero(keywords, axis=0)
    return x.query.keywords.coverage(
        keywords, np.log((len(keywords) + 2) / (pages_with + 0.5)) * (pages_with > 0) + 0.05
    )


class JointFeature(NamedTuple):
    name: str
    source: str  # as a link feature's, for ablations
    part: str  # the sum in which `why` shows it
    compute: Callable[[JointContext], ArrayLike]


OWN = "its own content"
_TEXT, _LINKS, _CRAWL = "its words, beside the other pages'", "links to and from it", "the crawl as a whole"
JOINT_FEATURES = [
    JointFeature("words_of_good_pages", "words", _TEXT, lambda x: x.terms.vote()),
    JointFeature("rare_words", "words", _TEXT, _rare_words),
    JointFeature("margin", "encoder", OWN, lambda x: x.pages["margin"]),
    JointFeature("meaning_of_good_pages", "encoder", _TEXT, lambda x: x.vectors.vote()),
    JointFeature("harvest", "", _CRAWL, lambda x: x.probabilities.mean()),
    # Where even the best pages match the phrase poorly, it is the phrase that describes them poorly.
    JointFeature("poor_best_pages", "", _CRAWL, lambda x: -x.best_probability),
    # The best pages of a topic resemble each other, and those that match by chance don't.
    JointFeature("best_pages_agree", "encoder", _CRAWL, lambda x: x.vectors.cohesion),
    JointFeature("closeness", "pretrained", OWN, lambda x: x.pages["closeness"]),
    JointFeature("factors_of_best_pages", "pretrained", _TEXT, lambda x: x.factors.contrast()),
    JointFeature("outlinks_of_best_pages", "neighbours", _LINKS, lambda x: x.outlinks.relative() * x.best_probability),
    JointFeature("linked_with_best_pages", "neighbours", _LINKS, lambda x: x.inlinks.to_best),
    JointFeature("listed_with_best_pages", "neighbours", _LINKS, lambda x: x.lists.relative()),
    JointFeature("linked_from_good_pages", "neighbours", _LINKS, _listed),
]
PART_OF = {"bias": _CRAWL} | {feature.name: feature.part for feature in JOINT_FEATURES}


def joint_features(
    query: Query, pages: PageFeatures, own: Floats, probabilities: Floats, graph: LinkGraph
) -> dict[str, Floats]:
    """Their weighted sum is added to `own`, each page's log odds. They count for more as the pages grow in number."""
    context = JointContext(query, pages, probabilities, graph)
    features = {"bias": 1, "own_discount": -own} | {it.name: it.compute(context) for it in JOINT_FEATURES}
    share = np.full(len(pages), (len(pages) - 1) / (len(pages) - 1 + FEW_PAGES), np.float32)
    return {name: share * np.asarray(values, np.float32) for name, values in features.items()}


def _terms(pages: PageFeatures) -> Sparse:
    used = pages["terms"] > 0
    distinct, columns = np.unique(pages["terms"][used], return_inverse=True)
    ends = np.append(0, used.sum(axis=1).cumsum())
    return _tfidf(csr_array((pages["counts"][used].astype(np.float32), columns, ends), (len(pages), len(distinct))))


def _tfidf(counts: Sparse) -> Sparse:
    """By the idf among these pages, at unit length."""
    idf = inverse_document_frequency(document_frequencies(counts), counts.shape[0])
    return sparse_unit_length(
        csr_array((counts.data * idf[counts.indices], counts.indices, counts.indptr), counts.shape)
    )
