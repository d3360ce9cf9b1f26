"""What pages that the user has called good or bad say of other pages, and of links."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats
from linkscent.ranking.link_features import TYPICAL_MEANING, VECTOR_SCALE, Clues
from linkscent.ranking.page_features import Lessons, word_vectors

MAX_PAGES = 200
SURE_ODDS, MAX_CORRECTION, NOISE = 4, 6, 0.3
# A near miss often links to the real thing, so pages like a bad one lose less than those like a good one gain.
BAD_SHARE = 0.4


class Guidance:
    """A Gaussian process on how far the phrase misjudged each marked page."""

    def __init__(self, lessons: Lessons, good: Sequence[bool], odds: Floats) -> None:
        """`odds` are the pages' log odds by the phrase alone."""
        self._lessons, self._words = lessons, csr_array(word_vectors(lessons).T)
        is_good = np.array(good, bool)
        errors = np.where(is_good, np.maximum(SURE_ODDS - odds, 0), BAD_SHARE * np.minimum(-SURE_ODDS - odds, 0))
        covariance = self._likeness(lessons) + NOISE * np.eye(len(lessons))
        self._corrections = np.linalg.solve(covariance, np.minimum(errors, MAX_CORRECTION))
        shares = np.where(is_good, 1 / (is_good.sum() + 1), -1 / ((~is_good).sum() + 1)).astype(np.float32)
        self._meaning, self._factors = shares @ lessons["vector"], shares @ np.sqrt(lessons["point"])

    def shift(self, lessons: Lessons) -> Floats:
        """What to add to each page's log odds."""
        return np.asarray(self._likeness(lessons) @ self._corrections, np.float32)

    def about(self, clues: Clues) -> dict[str, Floats]:
        points = clues["point"]
        factors = np.sqrt(points["share"].astype(np.float32)) * self._factors[points["factor"]]
        return {
            "like_marked_pages": clues["vector"].astype(np.float32) @ self._meaning / VECTOR_SCALE,
            "marked_factors": factors.sum(axis=1),
        }

    def _likeness(self, lessons: Lessons) -> Floats:
        """(lessons, marked pages)."""
        views = [
            np.sqrt(lessons["point"]) @ np.sqrt(self._lessons["point"]).T,
            (word_vectors(lessons) @ self._words).toarray(),
        ]
        if lessons["vector"].shape[1]:
            cosines = lessons["vector"] @ self._lessons["vector"].T
            views.append(np.maximum(cosines - TYPICAL_MEANING, 0) / (1 - TYPICAL_MEANING))
        return np.asarray(np.mean(views, axis=0) ** 2, np.float32)  # squared, since any two pages are a little alike
