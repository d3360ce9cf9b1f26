"""Topic spotting, after Wiener, Pedersen and Weigend: a representation of the words, and a network for each topic."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.sparse import csr_array, eye_array

from linkscent.classify.networks import Network, fit_network
from linkscent.core.arrays import Flags, Floats, Ints, Sparse, largest, sparse_unit_length, unit_length
from linkscent.learn.lsi import latent_axes

SELECTED_TERMS, AXES = 20, 200
REGION_TERMS, REGION_PAGES, REGION_TIMES, RANDOM_PAGES = 100, (110, 350), 5, 150
FLAT_UNITS, LOCAL_UNITS, META_UNITS = 8, 6, 15

Projection = Sparse | Floats  # (terms, features)


def relevancy(content: Sparse, wanted: Flags) -> Floats:
    """(terms, topics): the log ratio of the shares of pages that have a term, with the topic and without."""
    present = (content > 0).astype(np.float32)
    with_topic, sizes = present.T @ wanted.astype(np.float32), wanted.sum(axis=0)
    without = np.asarray(present.sum(axis=0))[:, None] - with_topic
    shares = with_topic / np.maximum(sizes, 1), without / np.maximum(len(wanted) - sizes, 1)
    return np.asarray(np.log((shares[0] + 1 / 6) / (shares[1] + 1 / 6)), np.float32)


def meta_topics(content: Sparse, wanted: Flags) -> Ints:
    """A group for each topic. The talk's five are given; here topics are grouped by their pages' words."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if wanted.shape[1] < 3:
        return np.zeros(wanted.shape[1], np.int32)
    centres = unit_length((content.T @ wanted.astype(np.float32)).T)
    count = max(2, round(math.sqrt(len(centres)) / 2))
    groups = fcluster(linkage(unit_length(centres - centres.mean(axis=0)), "ward"), count, "maxclust")
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def spot_topics(
    content: Sparse, wanted: Flags, representation: str, hidden: bool, modular: bool, seed: int
) -> tuple[Network, Network | None, Ints]:
    """The topics' networks, the meta-topic network if they are modular, and each topic's meta-topic."""
    groups = (
        meta_topics(content, wanted) if modular or representation == "cd-lsi" else np.zeros(wanted.shape[1], np.int32)
    )
    regions = np.column_stack([wanted[:, groups == group].any(axis=1) for group in range(groups.max() + 1)])
    project = _Projector(content, wanted, regions, groups, seed)
    units, networks = hidden * (LOCAL_UNITS if modular else FLAT_UNITS), []
    for topic, group in enumerate(groups):
        projection, inputs = project(representation, topic)
        rows = np.flatnonzero(regions[:, group]) if modular else np.arange(len(wanted))
        networks.append(fit_network(inputs[rows], wanted[rows, topic], units, seed).behind(projection))
    if not modular:
        return Network.side_by_side(networks), None, groups
    projection, inputs = project("words" if representation == "words" else "lsi", 0)
    gates = [fit_network(inputs, region, META_UNITS * (representation != "words"), seed) for region in regions.T]
    return Network.side_by_side(networks), Network.side_by_side(gates).behind(projection), groups


class _Projector:
    """Gives a topic's projection and the pages under it. Topics that share one don't work it out again."""

    def __init__(self, content: Sparse, wanted: Flags, regions: Flags, groups: Ints, seed: int) -> None:
        self._content, self._terms, self._wanted, self._seed = content, content.shape[1], wanted, seed
        self._regions, self._groups = regions, groups
        self._relevancy = cache(lambda: relevancy(content, wanted))
        self._shared: dict[tuple[str, int], tuple[Projection, Sparse | Floats]] = {}

    def __call__(self, representation: str, topic: int) -> tuple[Projection, Sparse | Floats]:
        makers: dict[str, Callable[[], Projection]] = {
            "words": lambda: csr_array(eye_array(self._terms, dtype=np.float32)),
            "terms": lambda: self._selected(topic),
            "lsi": lambda: self._axes(self._content),
            "cd-lsi": lambda: self._axes(self._content[np.flatnonzero(self._regions[:, self._groups[topic]])]),
            "td-lsi": lambda: self._axes(self._content[self._region(topic)]),
            "rel-lsi": self._relevancy_weighted,
        }
        key = representation, int(self._groups[topic]) * (representation == "cd-lsi")
        if key not in self._shared or representation in ("terms", "td-lsi"):
            projection = makers[representation]()
            inputs = self._content @ projection
            if representation != "words":
                # One scale for all, so that one penalty suits them.
                inputs = inputs if isinstance(inputs, np.ndarray) else inputs.toarray()
                scale = np.float32(1 / max(np.percentile(np.linalg.norm(inputs, axis=1), 90), 0.05))
                projection, inputs = projection * scale, inputs * scale
            self._shared[key] = projection, inputs
        return self._shared[key]

    def _selected(self, topic: int) -> Sparse:
        chosen = largest(np.abs(self._relevancy()[:, topic]) + 1e-9, SELECTED_TERMS)
        ones = np.ones(len(chosen), np.float32)
        return csr_array((ones, (chosen, np.arange(len(chosen)))), shape=(self._terms, len(chosen)))

    def _region(self, topic: int) -> list[int]:
        """The pages most like the topic's best terms, and some at random."""
        scores, query = self._relevancy()[:, topic], np.zeros(self._terms, np.float32)
        best = largest(scores, REGION_TERMS)
        query[best] = scores[best]
        near = largest(self._content @ query, int(np.clip(REGION_TIMES * self._wanted[:, topic].sum(), *REGION_PAGES)))
        return sorted(
            {*near, *np.random.default_rng([self._seed, topic]).permutation(len(self._wanted))[:RANDOM_PAGES]}
        )

    def _relevancy_weighted(self) -> Floats:
        """A term weighs its idf times its highest relevancy. The sum over topics would favour common words."""
        weights = np.abs(self._relevancy()).max(axis=1)
        weighted = self._content.copy()
        weighted.data *= weights[weighted.indices]
        return np.asarray(weights[:, None] * self._axes(sparse_unit_length(weighted)), np.float32)

    def _axes(self, pages: Sparse) -> Floats:
        used = np.unique(pages.indices)
        found = latent_axes(pages[:, used], AXES, self._seed)
        axes = np.zeros((pages.shape[1], max(found.shape[1], 1)), np.float32)
        axes[used, : found.shape[1]] = found
        return axes
