"""Link policies: from the evidence for a batch of URLs to their priorities."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.crawl.topic import Topic
from linkscent.learn.flow import link_values, transitions
from linkscent.learn.points import closeness

DISCOUNT = 0.8


@dataclass(frozen=True)
class Candidates:
    points: Floats  # (URLs, factors), the mean point of the links to each
    words: Floats  # (URLs,), how well the words at those links match the phrase
    depths: Floats  # (URLs,), links from a seed


class Policy(Protocol):
    def __call__(self, candidates: Candidates) -> dict[str, Floats]:
        """Named parts of each URL's priority. They are added up, and `why` shows them."""


def make_policy(name: str, topic: Topic) -> Policy:
    if name == "breadth":
        return _breadth
    if not topic.known_share:  # there is no target point to steer by
        return _words
    if name == "default":
        return _Blend(topic)
    return _Transition(topic, DISCOUNT if name == "mdp" else 0)


def _breadth(candidates: Candidates) -> dict[str, Floats]:
    return {"nearness to a seed": np.reciprocal(candidates.depths + np.float32(1))}


def _words(candidates: Candidates) -> dict[str, Floats]:
    return {"words of the phrase": candidates.words}


class _Transition:
    """Greedy with no discount, the MDP with one."""

    def __init__(self, topic: Topic, discount: float) -> None:
        values = link_values(transitions(topic.model.flow), topic.model.sample, topic.point, discount)
        # From 0 for the worst factor to 1 for the best, so that a factor lost in packing counts as the worst.
        self._values = (values - values.min()) / max(np.ptp(values), np.float32(1e-9))

    def __call__(self, candidates: Candidates) -> dict[str, Floats]:
        return {"predicted transition": candidates.points @ self._values}


class _Blend:
    """The predicted transition, how close the link itself is to the target, and the phrase's own words."""

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._transition = _Transition(topic, DISCOUNT)

    def __call__(self, candidates: Candidates) -> dict[str, Floats]:
        near = {"closeness to the target": closeness(candidates.points, self._topic.point) ** 2}
        trust = np.float32(self._topic.known_share / 2)
        return {name: trust * part for name, part in (self._transition(candidates) | near).items()} | _words(candidates)
