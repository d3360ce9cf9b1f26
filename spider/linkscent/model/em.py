"""EM for the joint model of content and links, and where it starts. docs/internals/model.md has the equations."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Flags, Floats, Indices, Ints, Sparse, unit_rows
from linkscent.model.kernels import FLOOR, aligned_zeros, expected_counts, fold_rows, raise_floats, scale_columns
from linkscent.model.kmeans import spherical_kmeans

MAX_DEFAULT_FACTORS = 256
SAMPLE_PAGES = 10_000
KEPT_TERMS = 100  # a page's heaviest terms are enough to cluster it
BACKGROUND = 0.3  # the share of each factor that starts as the whole corpus
MAX_THREADS = 8  # each one holds its own (pages, factors) sums
NON_ZEROS_PER_THREAD = 20_000
CHECK_EVERY = 5  # the objective costs a logarithm a non-zero, so it isn't measured every time
BATCH_TERMS = 1024  # their rows of P(t|z) stay in the processor's cache

Mapper = Callable[..., Iterator[Any]]


@dataclass(frozen=True)
class Factors:
    terms: Floats  # P(t|z), (terms, factors)
    targets: Floats  # P(c|z), (targets, factors)
    pages: Floats  # P(z|d), (pages, factors)


def default_factors(pages: int) -> int:
    return max(1, min(round(2.5 * math.sqrt(pages)), (pages + 1) // 2, MAX_DEFAULT_FACTORS))


def starting_factors(content: Sparse, links: Sparse, factors: int, seed: int) -> Factors:
    """Start each factor from a k-means cluster of a sample of the pages."""
    rng = np.random.default_rng(seed)
    with_text = np.flatnonzero(np.diff(content.indptr))
    sample = rng.permutation(with_text)[:SAMPLE_PAGES]
    clusters = spherical_kmeans(_heaviest_terms(content[sample]), factors, rng)
    pages = np.full((content.shape[0], factors), 1 / factors, np.float32)
    return Factors(_profiles(content, sample, clusters, rng), _profiles(links, sample, clusters, rng), pages)


def _heaviest_terms(content: Sparse) -> Sparse:
    """Return each page's heaviest terms, at unit length."""
    content = content.copy()
    for weights in np.split(content.data, content.indptr[1:-1]):
        if len(weights) > KEPT_TERMS:
            weights[np.argsort(weights)[:-KEPT_TERMS]] = 0
        weights /= np.sqrt(weights @ weights)
    content.eliminate_zeros()
    return content


def _profiles(matrix: Sparse, sample: Indices, clusters: Sparse, rng: np.random.Generator) -> Floats:
    """Return (features, factors): each cluster's use of the features, mixed with a jittered copy of the corpus's."""
    rows = matrix[sample]
    weighted = csr_array(clusters.multiply(1 / np.maximum(rows.sum(axis=1), 1e-9)))
    profiles = unit_rows((weighted @ rows).toarray())
    background = unit_rows(np.asarray(matrix.sum(axis=0)) * (0.5 + rng.random(profiles.shape, np.float32)))
    return unit_rows((1 - BACKGROUND) * profiles + BACKGROUND * background).T


class FeatureColumns(NamedTuple):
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


def content_shares(content: FeatureColumns, links: FeatureColumns, alpha: float) -> Floats:
    """(pages, 1). A page with only one kind of evidence is fitted on that alone, whatever alpha is."""
    return np.where(links.present, np.where(content.present, alpha, 0), 1).astype(np.float32)[:, None]


def new_points(content_share: Floats, from_content: Floats, from_links: Floats) -> Floats:
    return np.maximum(unit_rows(content_share * from_content + (1 - content_share) * from_links + FLOOR), FLOOR)


class BaseEM(ABC):
    """The loop that the threaded and the distributed EM share."""

    _threads = 1

    @property
    @abstractmethod
    def factors(self) -> Factors: ...

    @abstractmethod
    def _step(self, mapper: Mapper, measure: bool, /) -> float: ...

    def steps(self, iterations: int, tolerance: float = 0) -> Iterator[float]:
        """Iterate, yielding the log-likelihood per page, as of the start of the last iteration that measured it.

        Stops early once it gains less than `tolerance` an iteration.
        """
        objective: list[float] = []
        with ThreadPoolExecutor(self._threads) as pool:
            for iteration in range(iterations):
                measure = iteration % CHECK_EVERY == 0
                value = self._step(pool.map if self._threads > 1 else map, measure)
                if measure:
                    objective.append(value)
                yield objective[-1]
                if len(objective) > 3 and abs(objective[-1] - objective[-2]) < tolerance * CHECK_EVERY:
                    return


class JointEM(BaseEM):
    """A fit in progress, on this machine's threads.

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
        self._content, self._links = _Evidence(content, start.terms, threads), _Evidence(links, start.targets, threads)
        self._points = aligned_copy(start.pages)
        self._alpha, self._temper, self._threads = alpha, np.float32(temper), threads
        self._content_share = content_shares(self._content.matrix, self._links.matrix, alpha)

    @property
    def factors(self) -> Factors:
        return Factors(self._content.features, self._links.features, self._points)

    def _step(self, mapper: Mapper, measure: bool) -> float:
        raise_to(self._points, self._temper)
        from_content, content_fit = self._content.step(self._points, self._temper, mapper, measure)
        from_links, links_fit = self._links.step(self._points, self._temper, mapper, measure)
        self._points[:] = new_points(self._content_share, from_content, from_links)
        return (self._alpha * content_fit + (1 - self._alpha) * links_fit) / len(self._points)


class _Evidence:
    """One kind of evidence, terms or links, with its P(f|z).

    It is stored by feature, so that threads own their features outright and share only the small page side.
    """

    def __init__(self, matrix: Sparse, features: Floats, threads: int) -> None:
        self.matrix, self.features = FeatureColumns.of(matrix), aligned_copy(features)
        # A feature costs about as much as four non-zeros.
        work = self.matrix.starts + 4 * np.arange(len(self.matrix.starts))
        self._shards = list(pairwise(np.searchsorted(work, np.linspace(0, work[-1], threads + 1))))
        self._sums = [aligned_zeros(matrix.shape[0], features.shape[1]) for _ in self._shards]

    def step(self, points: Floats, temper: np.float32, mapper: Mapper, measure: bool) -> tuple[Floats, float]:
        """Update P(f|z). Returns each page's expected counts and the log-likelihood before the update."""

        def sweep(shard: tuple[int, int], sums: Floats) -> float:
            first, end = shard
            sums[:] = 0
            starts, features = self.matrix.starts[first : end + 1], self.features[first:end]
            raise_to(features, temper)
            return expected_counts(starts, self.matrix.pages, self.matrix.weights, features, points, sums, measure)

        likelihood = sum(mapper(sweep, self._shards, self._sums))
        counts = points * sum(self._sums[1:], self._sums[0])
        # Summed over pages or over features, a factor's expected count is the same.
        scales = (1 / np.maximum(counts.sum(axis=0, dtype=np.float64), FLOOR)).astype(np.float32)
        list(mapper(lambda shard: scale_columns(self.features[shard[0] : shard[1]], scales), self._shards))
        return counts, likelihood


def raise_to(matrix: Floats, power: np.float32) -> None:
    """In place, for a contiguous matrix of positive values. It is three times as fast as numpy's log and exp."""
    if power != 1:
        raise_floats(matrix.reshape(-1), *_power_tables(float(power)))


@cache
def _power_tables(power: float) -> tuple[Floats, Floats]:
    """The power of 2^e for each exponent e of a float, and a polynomial in m - 1.5 for that of its mantissa m."""
    offsets = np.cos(np.linspace(0, np.pi, 50)) / 2
    polynomial = np.polyfit(offsets, (offsets + 1.5) ** power, 6)
    return (2 ** (power * np.minimum(np.arange(256) - 127, 127))).astype(np.float32), polynomial.astype(np.float32)


def aligned_copy(matrix: Floats) -> Floats:
    return np.maximum(matrix, FLOOR, out=aligned_zeros(*matrix.shape))


def fold_in(content: Sparse, terms: Floats, iterations: int) -> Floats:
    """The (texts, factors) points of new texts, with P(t|z) fixed. A text with no known term gets zeros."""
    points = np.ones((content.shape[0], terms.shape[1]), np.float32)
    starts, columns = content.indptr.astype(np.int32), content.indices.astype(np.int32)
    fold_rows(starts, columns, content.data.astype(np.float32), terms, points, iterations)
    return points


def fold_in_with_numpy(content: Sparse, terms: Floats, iterations: int) -> Floats:
    """As `fold_in`, and a few times as slow, but it spares a short command the half second of loading numba."""
    points = np.zeros((content.shape[0], terms.shape[1]), np.float32)
    lengths = np.diff(content.indptr)
    for texts in _batches_by_length(lengths):
        # Each text is padded to the longest, with its own last term and no weight.
        places, last = np.arange(lengths[texts[0]]), lengths[texts, None] - 1
        cells = content.indptr[texts, None] + np.minimum(places, last)
        rows = terms.take(content.indices[cells], axis=0)  # (texts, places, factors)
        weights = (content.data[cells] * (places <= last)).astype(np.float32)[:, None]
        point = np.ones((len(texts), 1, terms.shape[1]), np.float32)
        for _ in range(iterations):
            point *= (weights / (point @ rows.mT)) @ rows
            point /= point.sum(axis=2, keepdims=True) + FLOOR
            np.maximum(point, FLOOR, out=point)
        points[texts] = point[:, 0] * weights.any(axis=2)
    return points


def _batches_by_length(lengths: Ints) -> Iterator[Indices]:
    """The texts that have terms, the longest first."""
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(order):
        size = max(BATCH_TERMS // lengths[order[0]], 1)
        yield order[:size]
        order = order[size:]
