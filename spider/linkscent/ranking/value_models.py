"""What the remembered pages say of factors, words and meanings, and so of any link."""

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.model.points import unpack, weighted_sums
from linkscent.ranking.hashes import SLOTS
from linkscent.ranking.link_features import ANCHOR_TERMS, VECTOR_SCALE, Clues
from linkscent.ranking.local_factors import LocalFactors
from linkscent.ranking.page_features import Lessons

RECENT_PAGES, GOOD_REWARD = 8, 0.7


def drought_of(rewards: Floats) -> float:
    """1 while nothing good is turning up, 0 in a rich harvest."""
    recent = rewards[-RECENT_PAGES:]
    return float(np.clip(1 - recent.sum() / max(len(recent), 1) / GOOD_REWARD, 0, 1))


class Beliefs:
    """Every value is a reward above or below the mean of the remembered pages."""

    def __init__(self) -> None:
        self._term_sums, self._term_uses = np.zeros((2, SLOTS), np.float32)
        self._valued = np.zeros(0, np.intp)

    def revise(self, lessons: Lessons, local: LocalFactors | None, local_points: Floats) -> None:
        rewards = lessons["reward"]
        surplus = rewards - rewards.sum() / max(len(rewards), 1)
        self.drought = drought_of(rewards)

        # The refined target: what each pretrained and each new factor has been worth.
        points = lessons["point"]
        self._pretrained = points.T @ surplus / (points.sum(axis=0) + 0.5)
        self._local, self._local_values = local, _ridge(local_points, surplus, 0.3)
        by_factors = local_points @ self._local_values
        # The flow seen in this crawl, from each link's point to its page's, times the worth of landing there.
        departures = unpack(lessons["clue"]["point"], points.shape[1])
        self._flow = departures.T @ (by_factors + points @ self._pretrained) / (departures.sum(axis=0) + 1)
        self._value_terms(lessons, by_factors)

        anchors = np.asarray(lessons["clue"]["vector"] / np.float32(VECTOR_SCALE), np.float32)
        self._directions = np.column_stack(
            [surplus @ lessons["vector"] / (len(lessons) + 3), _ridge(anchors, surplus, 2)]
        )

    def _value_terms(self, lessons: Lessons, by_factors: Floats) -> None:
        """A word is worth what its pages' factors are. This covers words first seen since the factors were fitted."""
        self._term_sums[self._valued] = self._term_uses[self._valued] = 0
        used = lessons["terms"] > 0
        self._valued = lessons["terms"][used].astype(np.intp)
        np.add.at(self._term_sums, self._valued, np.repeat(by_factors, used.sum(axis=1)))
        np.add.at(self._term_uses, self._valued, np.float32(1))

    def about(self, clues: Clues) -> dict[str, Floats]:
        rarities = clues["rarities"].astype(np.float32)
        found = clues["terms"].astype(np.intp)
        values = self._term_sums[found] / (self._term_uses[found] + 2) * rarities
        anchor, context = (
            values[:, part].sum(axis=1) / (rarities[:, part].sum(axis=1) + 8)
            for part in (slice(ANCHOR_TERMS), slice(ANCHOR_TERMS, None))
        )
        like_pages, like_anchors = (clues["vector"].astype(np.float32) @ self._directions / VECTOR_SCALE).T
        nothing = np.zeros(len(clues), np.float32)
        return {
            "refined_target": weighted_sums(clues["point"], self._pretrained),
            "seen_flow": weighted_sums(clues["point"], self._flow),
            "anchor_factors": anchor,
            "context_factors": context,
            "citing_factors": self._local.cited_by(clues["slot"], self._local_values) if self._local else nothing,
            "like_good_pages": like_pages,
            "like_good_anchors": like_anchors,
        }


def _ridge(inputs: Floats, targets: Floats, penalty: float) -> Floats:
    """Solved over the rows or the columns, whichever are fewer."""
    rows, columns = inputs.shape
    if rows < columns:
        return np.asarray(np.linalg.solve(inputs @ inputs.T + penalty * np.eye(rows), targets) @ inputs, np.float32)
    return np.asarray(np.linalg.solve(inputs.T @ inputs + penalty * np.eye(columns), targets @ inputs), np.float32)
