"""Local factors, fitted by the joint EM to the words and links of the pages that this crawl has fetched."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse, unit_rows
from linkscent.model.em import JointEM, fold_in, starting_factors
from linkscent.model.storage import dump_arrays, load_arrays
from linkscent.ranking.hashes import BUCKETS
from linkscent.ranking.links import PageFeatures
from linkscent.text.tfidf import inverse_document_frequency

HISTORY_PAGES = 400  # the latest pages, which are all that a crawl learns from
FIRST_FIT, GROWTH, DOUBLING_FROM = 6, 1.35, 100
MAX_FACTORS = 48
ALPHA, FIT_ITERATIONS, FOLD_ITERATIONS = 0.6, 10, 6


def last_fit(pages: int) -> int:
    """The number of pages at which the factors were last due to be fitted; 0 before the first time."""
    last, due = 0, FIRST_FIT
    while due <= pages and due - last < HISTORY_PAGES:
        last, due = due, int(due * GROWTH) if due < DOUBLING_FROM else 2 * due
    return pages - (pages - last) % HISTORY_PAGES


class _HashedColumns:
    """The buckets that at least two pages have, each weighted by its idf in this crawl."""

    def __init__(self, buckets: NDArray[np.uint32], idf: Floats) -> None:
        # Column 0 has no weight, so that there is always a column to find.
        self.buckets, self.idf, self._columns = buckets, idf, np.zeros(BUCKETS, np.int32)
        self._columns[buckets] = np.arange(1, len(buckets) + 1)

    @classmethod
    def of(cls, buckets: NDArray[np.uint32]) -> Self:
        found, pages_with = np.unique(buckets[buckets > 0], return_counts=True)
        found, pages_with = found[pages_with >= 2], pages_with[pages_with >= 2]
        return cls(found, np.append(np.float32(0), inverse_document_frequency(pages_with, len(buckets))))

    def find(self, buckets: NDArray[np.uint32]) -> Ints:
        """The column of each bucket, or 0."""
        return self._columns[buckets]

    def weigh(self, buckets: NDArray[np.uint32], counts: Floats | float = 1) -> tuple[Ints, Floats]:
        """The column and the weight of each bucket. Each row's weights sum to 1."""
        columns = self.find(buckets)
        return columns, unit_rows((self.idf[columns] * counts).astype(np.float32))

    def matrix(self, buckets: NDArray[np.uint32], counts: Floats | float = 1) -> Sparse:
        return _rows(*self.weigh(buckets, counts), len(self))

    def __len__(self) -> int:
        return len(self.idf)


def _rows(columns: Ints, weights: Floats, width: int) -> Sparse:
    used = weights > 0
    return csr_array((weights[used], columns[used], np.append(0, used.sum(axis=1).cumsum())), shape=(len(used), width))


class LocalFactors:
    def __init__(self, terms: _HashedColumns, cited: _HashedColumns, features: Floats) -> None:
        self._terms, self._cited, self._features = terms, cited, features

    @classmethod
    def fit(cls, pages: PageFeatures) -> Self:
        terms, cited = _HashedColumns.of(pages["terms"]), _HashedColumns.of(pages["cited"] % BUCKETS)
        content, links = terms.matrix(pages["terms"], pages["counts"]), cited.matrix(pages["cited"] % BUCKETS)
        if not content.nnz:
            return cls(terms, cited, np.ones((len(terms) + len(cited), 1), np.float32))
        count = max(1, min(round(3 * math.sqrt(len(pages))), len(pages) // 2, MAX_FACTORS))
        em = JointEM(content, links, starting_factors(content, links, count, 0), alpha=ALPHA, threads=1)
        list(em.steps(FIT_ITERATIONS))
        return cls(terms, cited, np.vstack([em.factors.terms, em.factors.targets]))

    def to_bytes(self) -> bytes:
        terms, cited = self._terms, self._cited
        arrays = terms.buckets, terms.idf, cited.buckets, cited.idf, self._features
        return dump_arrays({str(at): array for at, array in enumerate(arrays)})

    @classmethod
    def from_bytes(cls, saved: bytes) -> Self:
        arrays = list(load_arrays(saved).values())
        return cls(_HashedColumns(*arrays[:2]), _HashedColumns(*arrays[2:4]), arrays[4])

    def fold_in(self, pages: PageFeatures) -> Floats:
        """Each page's point, from its words and its links together."""
        terms, of_terms = self._terms.weigh(pages["terms"], pages["counts"])
        cited, of_cited = self._cited.weigh(pages["cited"] % BUCKETS)
        columns, weights = (
            np.hstack([terms, cited + len(self._terms)]),
            np.hstack([ALPHA * of_terms, (1 - ALPHA) * of_cited]),
        )
        return fold_in(_rows(columns, weights, len(self._features)), self._features, FOLD_ITERATIONS)
