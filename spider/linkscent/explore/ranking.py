"""Scores every page for a query, and moves those scores by feedback. docs/internals/methods.md has the formulas."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import Floats, Sparse, largest, unit_length
from linkscent.explore.spaces import Spaces
from linkscent.learn.em import fold_in
from linkscent.learn.model import SHORT_TEXT_ITERATIONS

BM25_WEIGHT, FACTORS_WEIGHT, LINKS_WEIGHT = 0.2, 0.3, 0.3  # beside 1 for LSI
EXPANDING_PAGES = 20
STANDOUT_RANK, STANDOUT_WEIGHT = 5, 6
LEAST_LIKENESS = 0.1  # of the best page's; below it, a page that has none of the words is not listed
FEEDBACK_WEIGHT, BAD_WEIGHT = 2, 0.6


class Mix(NamedTuple):
    """A weight for each space."""

    words: float = 0
    latent: float = 0
    factors: float = 0


# The spaces in which each method compares pages with each other.
MIXES = {
    "blend": Mix(0.3, 1, 0.4),
    "bm25": Mix(words=1),
    "tfidf": Mix(words=1),
    "lsi": Mix(latent=1),
    "joint": Mix(factors=1),
}


def first_scores(spaces: Spaces, method: str, words: Sparse, bm25: Floats) -> Floats:
    """`words` is the query's (1, terms) weights. A page that should not be listed gets 0."""
    methods: dict[str, Callable[[], Floats]] = {
        "blend": lambda: _blend(spaces, words, relative(bm25)),
        "bm25": lambda: bm25,
        "tfidf": lambda: word_cosines(spaces, words),
        "lsi": lambda: spaces.latent @ unit_length(words @ spaces.axes)[0],
        "joint": lambda: spaces.roots @ np.sqrt(fold_in(words, spaces.terms, SHORT_TEXT_ITERATIONS)[0]),
    }
    scores = methods[method]()
    return np.where(scores > 1e-5, scores, np.float32(0))


def word_cosines(spaces: Spaces, words: Sparse) -> Floats:
    return np.asarray(unit_length(words.data) @ spaces.by_term[words.indices], np.float32)


def relative(scores: Floats) -> Floats:
    """From 0 to 1 for the best."""
    return np.asarray(np.maximum(scores, 0) / max(scores.max(initial=0), 1e-9), np.float32)


def _blend(spaces: Spaces, words: Sparse, bm25: Floats) -> Floats:
    if not words.nnz:  # words too rare for the vocabulary have no subject
        return bm25
    latent, factors = (relative(first_scores(spaces, name, words, bm25)) for name in ("lsi", "joint"))
    scores = BM25_WEIGHT * bm25 + latent + FACTORS_WEIGHT * factors
    # A subject's name is on many pages alike. When a few match far better than the rest, those are what is wanted.
    standout = STANDOUT_WEIGHT * np.maximum(bm25 - np.sort(bm25)[-STANDOUT_RANK:][0] * (len(bm25) > 1), 0)
    best = largest(scores + standout, EXPANDING_PAGES)
    weights = {page: float(scores[page] + standout[page]) ** 2 for page in best}
    scores = relative(scores + (1 + FACTORS_WEIGHT) * likeness(spaces, weights, Mix(0, 1, FACTORS_WEIGHT)))
    scores = relative(scores + LINKS_WEIGHT * relative(spaces.neighbours @ scores))
    return np.asarray((scores + standout) * ((bm25 > 0) | (scores >= LEAST_LIKENESS)), np.float32)


def likeness(spaces: Spaces, weights: Mapping[int, float], mix: Mix) -> Floats:
    """How like a weighted sum of pages each page is, between -1 and 1."""
    pages, shares = list(weights), np.array(list(weights.values()), np.float32)
    total = np.zeros(len(spaces), np.float32)
    each_space: list[Floats | Sparse] = [spaces.content, spaces.latent, spaces.roots]
    for weight, vectors in zip(mix, each_space, strict=True):
        if weight and pages:
            products = vectors @ (shares @ vectors[pages])
            total += weight * products / max(np.abs(products).max(), 1e-9)
    return np.asarray(total / sum(mix), np.float32)


def rocchio(spaces: Spaces, scores: Floats, marks: Mapping[int, float], mix: Mix) -> Floats:
    """Move the query toward the mean of the good pages and away from that of the bad ones.

    A mark is up to 1 for good and down to -1 for bad, as far as it bears on this query.
    """
    good, bad = (sum(max(sign * mark, 0) for mark in marks.values()) for sign in (1, -1))
    if not good and not bad:
        return scores
    weights = {
        page: mark / max(good, 1) if mark > 0 else BAD_WEIGHT * mark / max(bad, 1) for page, mark in marks.items()
    }
    # A cosine is linear in the query, so adding scores is adding vectors.
    strength = FEEDBACK_WEIGHT * min(good, 1) or BAD_WEIGHT * min(bad, 1)
    moved = scores + strength * likeness(spaces, weights, mix)
    # A page that matched stays listed, however far it falls.
    floor = 1e-3 * np.exp(np.minimum(moved, 0)) * (scores > 0)
    return np.asarray(np.where(scores > 0, np.maximum(moved, 0) + floor, moved * (moved >= LEAST_LIKENESS)), np.float32)
