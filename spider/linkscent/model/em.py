"""EM for the joint model of content and links, and where it starts. docs/internals/model.md has the equations."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Flags, Floats, Ints, Sparse, unit_rows
from linkscent.model.kernels import FLOOR, aligned_zeros, expected_counts, fold_rows, scale_columns

SAMPLE_PAGES = 10_000
KEPT_TERMS = 100  # a page's heaviest terms are enough to group it
ROUNDS = 6
TABLED_PAGES = 500  # up to this many, all their likenesses are worked out at once
BACKGROUND = 0.3  # the share of each factor that starts as the whole corpus


def starting_factors(content: Sparse, links: Sparse, factors: int, seed: int) -> "Factors":
    rng = np.random.default_rng(seed)
    with_text = np.flatnonzero(np.diff(content.indptr))
    sample = rng.permutation(with_text)[:SAMPLE_PAGES]
    groups = _cluster(_directions(content[sample]), factors, rng)
    pages = np.full((content.shape[0], factors), 1 / factors, np.float32)
    return Factors(_profiles(content, sample, groups, rng), _profiles(links, sample, groups, rng), pages)


def _directions(content: Sparse) -> Sparse:
    """Each page's heaviest terms, at unit length."""
    content = content.copy()
    for weights in np.split(content.data, content.indptr[1:-1]):
        if len(weights) > KEPT_TERMS:
            weights[np.argsort(weights)[:-KEPT_TERMS]] = 0
        weights /= np.sqrt(weights @ weights)
    content.eliminate_zeros()
    return content


def _cluster(directions: Sparse, count: int, rng: np.random.Generator) -> Sparse:
    """A (groups, pages) matrix of membership."""
    pages, by_term = directions.shape[0], csr_array(directions.T)
    table = (directions @ by_term).toarray() if pages <= TABLED_PAGES else None

    def likeness(chosen: NDArray[np.intp]) -> Floats:
        """(chosen, pages)."""
        return (directions[chosen] @ by_term).toarray() if table is None else table[chosen]

    groups, members = np.arange(count), np.array(_spread_pages(likeness, pages, count, rng))
    for _ in range(ROUNDS):
        membership = csr_array((np.ones(len(groups), np.float32), (groups, members)), shape=(count, pages))
        products = (membership @ directions @ by_term).toarray() if table is None else membership @ table
        lengths = np.sqrt(np.bincount(groups, products[groups, members], count))
        groups, members = (products / np.maximum(lengths, 1e-9)[:, None]).argmax(axis=0), np.arange(pages)
    return csr_array((np.ones(pages, np.float32), (groups, members)), shape=(count, pages))


def _spread_pages(
    likeness: Callable[[NDArray[np.intp]], Floats], pages: int, count: int, rng: np.random.Generator
) -> list[int]:
    """Greedy k-means++: of a few random pages, take the one that brings the most pages nearer to a centre."""
    nearness = np.zeros(pages, np.float32)
    chosen = []
    for _ in range(count):
        distance = np.maximum(1 - nearness.astype(float), 1e-6)
        candidates = rng.choice(len(distance), 8, p=distance / distance.sum())
        improved = np.maximum(likeness(candidates), nearness)
        best = improved.sum(axis=1).argmax()
        chosen.append(int(candidates[best]))
        nearness = improved[best]
    return chosen


def _profiles(matrix: Sparse, sample: NDArray[np.intp], groups: Sparse, rng: np.random.Generator) -> Floats:
    """(features, factors): each group's use of the features, mixed with a jittered copy of everyone's."""
    rows = matrix[sample]
    weighted = csr_array(groups.multiply(1 / np.maximum(rows.sum(axis=1), 1e-9)))
    own = unit_rows((weighted @ rows).toarray())
    everyone = unit_rows(np.asarray(matrix.sum(axis=0)) * (0.5 + rng.random(own.shape, np.float32)))
    return unit_rows((1 - BACKGROUND) * own + BACKGROUND * everyone).T


MAX_THREADS = 8  # each one holds its own (pages, factors) sums
NON_ZEROS_PER_THREAD = 20_000
CHECK_EVERY = 5  # the objective costs a logarithm a non-zero, so it isn't measured every time

Mapper = Callable[..., Iterator[Any]]


@dataclass(frozen=True)
class Factors:
    terms: Floats  # P(t|z), (terms, factors)
    targets: Floats  # P(c|z), (targets, factors)
    pages: Floats  # P(z|d), (pages, factors)


class ByFeature(NamedTuple):
    """A (pages, features) matrix by columns, with each page's weights scaled to sum to 1."""

    starts: Ints
    pages: NDArray[np.uint32]
    weights: Floats
    present: Flags  # whether each page has any

    @classmethod
    def of(cls, matrix: Sparse) -> Self:
        totals = np.asarray(matrix.sum(axis=1), np.float32)
        columns = matrix.T.tocsr().astype(np.float32, copy=False)
        columns.eliminate_zeros()
        pages = columns.indices.astype(np.uint32)
        return cls(columns.indptr.astype(np.int32), pages, columns.data / totals[pages], totals > 0)


def content_shares(content: ByFeature, links: ByFeature, alpha: float) -> Floats:
    """(pages, 1). A page with only one kind of evidence is fitted on that alone, whatever alpha is."""
    return np.where(links.present, np.where(content.present, alpha, 0), 1).astype(np.float32)[:, None]


def new_points(content_share: Floats, from_content: Floats, from_links: Floats) -> Floats:
    return np.maximum(unit_rows(content_share * from_content + (1 - content_share) * from_links + FLOOR), FLOOR)


class Iterating(ABC):
    _threads = 1

    @property
    @abstractmethod
    def factors(self) -> Factors: ...

    @abstractmethod
    def _step(self, each: Mapper, measure: bool, /) -> float: ...

    def steps(self, iterations: int, tolerance: float = 0) -> Iterator[float]:
        """Iterate, yielding the objective a page as it stood before the last iteration that measured it.

        Stops early once it gains less than `tolerance` an iteration.
        """
        objective: list[float] = []
        with ThreadPoolExecutor(self._threads) as pool:
            for iteration in range(iterations):
                measure = iteration % CHECK_EVERY == 0
                value = self._step(pool.map if self._threads > 1 else map, measure)
                objective += [value] * measure
                yield objective[-1]
                if len(objective) > 3 and abs(objective[-1] - objective[-2]) < tolerance * CHECK_EVERY:
                    return


class JointEM(Iterating):
    """Holds a fit in progress.

    `content` is (pages, terms) and `links` is (pages, targets). Pass the transposed link matrix to model
    inlinks. `alpha` weighs content against links, and `temper` below 1 flattens the E step.
    """

    def __init__(
        self,
        content: Sparse,
        links: Sparse,
        start: Factors,
        *,
        alpha: float,
        temper: float = 1,
        threads: int | None = None,
    ) -> None:
        threads = threads or min(os.cpu_count() or 1, MAX_THREADS, 1 + content.nnz // NON_ZEROS_PER_THREAD)
        self._content, self._links = _Side(content, start.terms, threads), _Side(links, start.targets, threads)
        self._points = aligned_copy(start.pages)
        self._alpha, self._temper, self._threads = alpha, np.float32(temper), threads
        self._content_share = content_shares(self._content.matrix, self._links.matrix, alpha)

    @property
    def factors(self) -> Factors:
        return Factors(self._content.features, self._links.features, self._points)

    def _step(self, each: Mapper, measure: bool) -> float:
        raise_to(self._points, self._temper)
        from_content, content_fit = self._content.step(self._points, self._temper, each, measure)
        from_links, links_fit = self._links.step(self._points, self._temper, each, measure)
        self._points[:] = new_points(self._content_share, from_content, from_links)
        return (self._alpha * content_fit + (1 - self._alpha) * links_fit) / len(self._points)


class _Side:
    """One kind of evidence, terms or links, with its P(f|z).

    It is stored by feature, so that threads own their features outright and share only the small page side.
    """

    def __init__(self, matrix: Sparse, features: Floats, threads: int) -> None:
        self.matrix, self.features = ByFeature.of(matrix), aligned_copy(features)
        self._starts, self._pages, self._weights, present = self.matrix
        # A feature costs about as much as four non-zeros.
        work = self._starts + 4 * np.arange(len(self._starts))
        self._shards = list(pairwise(np.searchsorted(work, np.linspace(0, work[-1], threads + 1))))
        self._sums = [aligned_zeros(len(present), features.shape[1]) for _ in self._shards]

    def step(self, points: Floats, temper: np.float32, each: Mapper, measure: bool) -> tuple[Floats, float]:
        """Update P(f|z). Returns each page's expected counts and the log-likelihood before the update."""

        def sweep(shard: tuple[int, int], sums: Floats) -> float:
            first, end = shard
            sums[:] = 0
            starts, features = self._starts[first : end + 1], self.features[first:end]
            raise_to(features, temper)
            return expected_counts(starts, self._pages, self._weights, features, points, sums, measure)

        likelihood = sum(each(sweep, self._shards, self._sums))
        counts = points * sum(self._sums[1:], self._sums[0])
        # Summed over pages or over features, a factor's expected count is the same.
        scales = (1 / np.maximum(counts.sum(axis=0, dtype=np.float64), FLOOR)).astype(np.float32)
        list(each(lambda shard: scale_columns(self.features[shard[0] : shard[1]], scales), self._shards))
        return counts, likelihood


def raise_to(matrix: Floats, power: np.float32) -> None:
    """In place. numpy's log and exp are vectorised on more processors than its power is."""
    if power != 1:
        np.log(matrix, out=matrix)
        matrix *= power
        np.exp(matrix, out=matrix)


def aligned_copy(matrix: Floats) -> Floats:
    return np.maximum(matrix, FLOOR, out=aligned_zeros(*matrix.shape))


def fold_in(content: Sparse, terms: Floats, iterations: int) -> Floats:
    """The (texts, factors) points of new texts, with P(t|z) fixed. A text with no known term gets zeros."""
    points = np.ones((content.shape[0], terms.shape[1]), np.float32)
    starts, columns = content.indptr.astype(np.int32), content.indices.astype(np.int32)
    fold_rows(starts, columns, content.data.astype(np.float32), terms, points, iterations)
    return points
