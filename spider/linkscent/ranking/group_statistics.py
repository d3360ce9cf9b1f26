"""What links of the same page, block, URL pattern and host have been worth."""

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats
from linkscent.ranking.hashes import SLOTS
from linkscent.ranking.link_features import TYPICAL_MEANING, Clues

Groups = NDArray[np.uint32]

USUAL_REWARD, BARREN_REWARD = 0.15, 0.25
PRIOR_TRIES, PRIOR_LINKS = 2, 3  # how many observations a wider group's mean counts as
FORGIVEN_WASTE, MAX_WASTE = 2, 8
WHOLE_WEB = 0.8  # a prefix that has this share of all URLs tells none apart


class Tallies:
    """Sums by group. They can be rebuilt from the frontier in any order."""

    def __init__(self) -> None:
        self._known, self._tries, self._wasted = np.zeros((3, SLOTS), np.int32)
        self._promise, self._reward = np.zeros((2, SLOTS))
        self._total = 0

    def add_urls(self, clues: Clues) -> None:
        groups = clues["prefixes"]
        np.add.at(self._known, groups, np.int32(1))
        np.add.at(self._promise, groups, np.broadcast_to(clues["promise"].astype(float)[:, None], groups.shape))
        self._known[0] = self._promise[0] = 0
        self._total += int(np.count_nonzero(clues["pages"]))

    def add_outcomes(self, clues: Clues, rewards: Floats) -> None:
        groups = np.column_stack([clues["prefixes"], clues["shape"], clues["source"], clues["block"]])
        np.add.at(self._tries, groups, np.int32(1))
        np.add.at(self._reward, groups, np.broadcast_to(rewards.astype(float)[:, None], groups.shape))
        np.add.at(self._wasted, groups[rewards < 0], np.int32(1))
        self._tries[0] = self._wasted[0] = self._reward[0] = 0

    def earned(self, groups: Groups) -> NDArray[np.float64]:
        return self._reward[groups]

    def worth(self, groups: Groups) -> NDArray[np.float64]:
        """How far each group's mean reward is above the usual, shrunk while it has had few tries."""
        tries = self._tries[groups]
        return (self._reward[groups] - USUAL_REWARD * tries) / (tries + PRIOR_TRIES)

    def doubt(self, groups: Groups) -> NDArray[np.float64]:
        return 1 / (1 + self._tries[groups])

    def shortfall(self, groups: Groups) -> NDArray[np.float64]:
        """Grows for as long as a group earns little, so that every barren place is left in the end."""
        return np.log1p(np.maximum(BARREN_REWARD * self._tries[groups] - self._reward[groups], 0))

    def waste(self, groups: Groups) -> NDArray[np.float64]:
        """How many more of a group's requests brought repeats or nothing than brought news, past the first few."""
        return np.clip(2 * self._wasted[groups] - self._tries[groups] - FORGIVEN_WASTE, 0, MAX_WASTE).astype(float)

    def by_prefix(self, prefixes: Groups) -> tuple[NDArray[np.float64], NDArray[np.float64], Groups]:
        """The worth and mean promise of each URL's neighbourhood, and its widest prefix that sets it apart.

        Each longer prefix refines the estimate of the one before, if it narrows the set of known URLs.
        """
        worth, promise = np.zeros(len(prefixes)), np.full(len(prefixes), TYPICAL_MEANING)
        region = np.zeros(len(prefixes), np.uint32)
        wider = np.full(len(prefixes), WHOLE_WEB * self._total)
        for level, groups in enumerate(np.ascontiguousarray(prefixes.T, np.intp)):
            if level and not groups.any():
                break
            known, tries = self._known[groups], self._tries[groups]
            narrows = (known > 0) & (known < wider)
            wider = np.where(narrows, known, wider)
            refined = (self._reward[groups] - USUAL_REWARD * tries + PRIOR_TRIES * worth) / (tries + PRIOR_TRIES)
            worth = np.where(narrows, refined, worth)
            refined = (self._promise[groups] + PRIOR_LINKS * promise) / (known + PRIOR_LINKS)
            promise = np.where(narrows | (level == 0), refined, promise)
            region = np.where(narrows & (region == 0), groups, region)
        return worth, promise, region
