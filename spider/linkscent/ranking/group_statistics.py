"""The rewards that links of the same page, block, URL shape, URL prefix and host have earned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats
from linkscent.ranking.hashes import BUCKETS
from linkscent.ranking.links import UNRELATED_COSINE, LinkFeatures

Groups = NDArray[np.uint32]  # each link's group, as a bucket
Doubles = NDArray[np.float64]
USUAL_REWARD, LOW_REWARD = 0.15, 0.25
PRIOR_REQUESTS, PRIOR_LINKS = 2, 3  # how many observations a wider group's mean counts as
FORGIVEN_WASTE, MAX_WASTE = 2, 8
WHOLE_WEB = 0.8  # a prefix that has this share of all URLs tells none apart


class PrefixStatistics(NamedTuple):
    mean_reward: Doubles
    mean_match: Doubles  # of the anchors under the prefix with the phrase
    region: Groups  # the shortest prefix that sets the URL apart from most others


def _groups(links: LinkFeatures) -> Groups:
    return np.column_stack([links["prefixes"], links["shape"], links["source"], links["block"]])


class GroupStatistics:
    """Sums by group. They can be rebuilt from the frontier in any order."""

    def __init__(self) -> None:
        self._known, self._requests, self._wasted = np.zeros((3, BUCKETS), np.int32)
        self._match, self._reward = np.zeros((2, BUCKETS))
        self._total = 0

    def add_urls(self, links: LinkFeatures) -> None:
        groups = links["prefixes"]
        np.add.at(self._known, groups, np.int32(1))
        np.add.at(self._match, groups, np.broadcast_to(links["match"].astype(float)[:, None], groups.shape))
        self._known[0] = self._match[0] = 0
        self._total += int(np.count_nonzero(links["pages"]))

    def add_rewards(self, links: LinkFeatures, rewards: Floats) -> None:
        np.add.at(self._requests, _groups(links), np.int32(1))
        self.revise_rewards(links, np.zeros_like(rewards), rewards)

    def revise_rewards(self, links: LinkFeatures, old: Floats, new: Floats) -> None:
        groups = _groups(links)
        np.add.at(self._reward, groups, np.broadcast_to((new.astype(float) - old)[:, None], groups.shape))
        np.add.at(
            self._wasted, groups, np.broadcast_to(((new < 0).astype(np.int32) - (old < 0))[:, None], groups.shape)
        )
        self._requests[0] = self._wasted[0] = self._reward[0] = 0

    def total_reward(self, groups: Groups) -> Doubles:
        return self._reward[groups]

    def mean_reward(self, groups: Groups, prior: Doubles | float = 0) -> Doubles:
        """How far it is above the usual reward, shrunk toward `prior` while the group has had few requests."""
        requests = self._requests[groups]
        return (self._reward[groups] - USUAL_REWARD * requests + PRIOR_REQUESTS * prior) / (requests + PRIOR_REQUESTS)

    def uncertainty(self, groups: Groups) -> Doubles:
        return 1 / (1 + self._requests[groups])

    def shortfall(self, groups: Groups) -> Doubles:
        """Grows for as long as a group earns little, so that the crawl leaves every poor place in the end."""
        return np.log1p(np.maximum(LOW_REWARD * self._requests[groups] - self._reward[groups], 0))

    def waste(self, groups: Groups) -> Doubles:
        """How many more of a group's requests gave repeats or errors than gave new pages, past the first few."""
        return np.clip(2 * self._wasted[groups] - self._requests[groups] - FORGIVEN_WASTE, 0, MAX_WASTE).astype(float)

    def by_prefix(self, prefixes: Groups) -> PrefixStatistics:
        """Each longer prefix of a URL refines the estimate of the one before, if it narrows the set of known URLs."""
        reward, match = np.zeros(len(prefixes)), np.full(len(prefixes), UNRELATED_COSINE)
        region = np.zeros(len(prefixes), np.uint32)
        wider = np.full(len(prefixes), WHOLE_WEB * self._total)
        for level, groups in enumerate(np.ascontiguousarray(prefixes.T, np.intp)):
            if level and not groups.any():
                break
            known = self._known[groups]
            narrows = (known > 0) & (known < wider)
            wider = np.where(narrows, known, wider)
            reward = np.where(narrows, self.mean_reward(groups, reward), reward)
            refined = (self._match[groups] + PRIOR_LINKS * match) / (known + PRIOR_LINKS)
            match = np.where(narrows | (level == 0), refined, match)
            region = np.where(narrows & (region == 0), groups, region)
        return PrefixStatistics(reward, match, region)
