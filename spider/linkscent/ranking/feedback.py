"""Carries the user's good and bad marks over to similar pages, and to links."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Sparse, sparse_unit_length
from linkscent.model.regression import kernel_ridge
from linkscent.ranking.hashes import BUCKETS
from linkscent.ranking.links import UNRELATED_COSINE, PageFeatures

MAX_MARKED_PAGES = 200
SURE_ODDS, MAX_CORRECTION, NOISE = 4, 6, 0.3
# A near miss often links to the real thing, so pages like a bad one lose less than those like a good one gain.
BAD_SHARE = 0.4


class FeedbackModel:
    """A Gaussian process on how far each marked page was misjudged."""

    def __init__(self, pages: PageFeatures, good: Sequence[bool], log_odds: Floats) -> None:
        """`log_odds` are the pages' own, without feedback."""
        self._pages, self._words = pages, csr_array(term_vectors(pages).T)
        is_good = np.array(good, bool)
        too_low, too_high = np.maximum(SURE_ODDS - log_odds, 0), np.minimum(-SURE_ODDS - log_odds, 0)
        errors = np.minimum(np.where(is_good, too_low, BAD_SHARE * too_high), MAX_CORRECTION)
        self._corrections = kernel_ridge(self._kernel(pages), errors, NOISE)
        shares = np.where(is_good, 1 / (is_good.sum() + 1), -1 / ((~is_good).sum() + 1)).astype(np.float32)
        self.direction = shares @ pages["vector"]  # from the bad pages' vectors toward the good ones'
        self._factors = shares @ np.sqrt(pages["point"])

    def shift(self, pages: PageFeatures) -> Floats:
        """What to add to each page's log odds."""
        return np.asarray(self._kernel(pages) @ self._corrections, np.float32)

    def of_points(self, points: NDArray[Any]) -> Floats:
        """How much closer each packed point is to the good pages than to the bad."""
        return np.asarray((np.sqrt(points["share"].astype(np.float32)) * self._factors[points["factor"]]).sum(axis=1))

    def _kernel(self, pages: PageFeatures) -> Floats:
        """(pages, marked pages): their similarity in factors, terms and vectors."""
        similarities = [
            np.sqrt(pages["point"]) @ np.sqrt(self._pages["point"]).T,
            (term_vectors(pages) @ self._words).toarray(),
        ]
        if pages["vector"].shape[1]:
            cosines = pages["vector"] @ self._pages["vector"].T
            similarities.append(np.maximum(cosines - UNRELATED_COSINE, 0) / (1 - UNRELATED_COSINE))
        return np.asarray(np.mean(similarities, axis=0) ** 2, np.float32)  # squared, since any two are a little alike


def term_vectors(pages: PageFeatures) -> Sparse:
    """(pages, buckets), at unit length."""
    used = pages["terms"] > 0
    counts, buckets = pages["counts"][used].astype(np.float32), pages["terms"][used].astype(np.int32)
    ends = np.append(0, used.sum(axis=1).cumsum())
    return sparse_unit_length(csr_array((counts, buckets, ends), shape=(len(pages), BUCKETS)))
