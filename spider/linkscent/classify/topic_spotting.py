"""Topic spotting, after Wiener, Pedersen and Weigend: networks on selected terms or on variants of LSI.

Each representation is linear in the words, so it is multiplied into the network's first layer.
"""

import math
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from linkscent.classify.network import LogisticNetwork, fit_network
from linkscent.core.arrays import Flags, Floats, Ints, Sparse, largest, sparse_unit_length, unit_length
from linkscent.model.lsi import latent_axes

SELECTED_TERMS, AXES = 20, 200
REGION_TERMS, REGION_PAGES, REGION_TIMES, RANDOM_PAGES = 100, (110, 350), 5, 150
FLAT_UNITS, LOCAL_UNITS, META_UNITS = 8, 6, 15

Matrix = Sparse | Floats


def spot_topics(
    content: Sparse, truth: Flags, representation: str, *, hidden: bool, modular: bool, seed: int
) -> tuple[LogisticNetwork, LogisticNetwork | None, Ints]:
    """Return the topics' network, the meta-topic network if it is modular, and each topic's meta-topic."""
    groups = np.zeros(truth.shape[1], np.int32)
    if modular or representation == "cd-lsi":
        groups = meta_topics(content, truth)
    regions = np.column_stack([truth[:, groups == group].any(axis=1) for group in range(groups.max() + 1)])
    projector = _Projector(content, truth, regions, groups, seed)
    units = (LOCAL_UNITS if modular else FLAT_UNITS) if hidden else 0
    networks = []
    for topic, group in enumerate(groups):
        projection, inputs = projector.project(representation, topic)
        rows = np.flatnonzero(regions[:, group]) if modular else np.arange(len(truth))
        networks.append(fit_network(inputs[rows], truth[rows, topic], units, seed).with_projection(projection))
    if not modular:
        return LogisticNetwork.concatenate(networks), None, groups
    representation, units = ("words", 0) if representation == "words" else ("lsi", META_UNITS)
    projection, inputs = projector.project(representation, 0)
    gate = LogisticNetwork.concatenate([fit_network(inputs, region, units, seed) for region in regions.T])
    return LogisticNetwork.concatenate(networks), gate.with_projection(projection), groups


def relevancy(content: Sparse, truth: Flags) -> Floats:
    """(terms, topics): the log ratio of the shares of pages that have a term, with the topic and without."""
    present = (content > 0).astype(np.float32)
    with_topic, sizes = present.T @ truth.astype(np.float32), truth.sum(axis=0)
    without = np.asarray(present.sum(axis=0))[:, None] - with_topic
    inside, outside = with_topic / np.maximum(sizes, 1), without / np.maximum(len(truth) - sizes, 1)
    return np.asarray(np.log((inside + 1 / 6) / (outside + 1 / 6)), np.float32)


def meta_topics(content: Sparse, truth: Flags) -> Ints:
    """A group for each topic. The paper's five are given; here topics are grouped by their pages' words."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if truth.shape[1] < 3:
        return np.zeros(truth.shape[1], np.int32)
    centres = unit_length((content.T @ truth.astype(np.float32)).T)
    count = max(2, round(math.sqrt(len(centres)) / 2))
    groups = fcluster(linkage(unit_length(centres - centres.mean(axis=0)), "ward"), count, "maxclust")
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


class _Projector:
    """Builds each topic's representation. One that topics share is built once."""

    def __init__(self, content: Sparse, truth: Flags, regions: Flags, groups: Ints, seed: int) -> None:
        self._content, self._truth, self._regions, self._groups, self._seed = content, truth, regions, groups, seed
        self._terms = content.shape[1]
        self._shared: dict[tuple[str, int], tuple[Matrix, Matrix]] = {}

    def project(self, representation: str, topic: int) -> tuple[Matrix, Matrix]:
        """Return the (terms, inputs) projection, and the (pages, inputs) that it gives."""
        if representation == "words":
            identity = csr_array(eye_array(self._terms, dtype=np.float32))
            return identity, self._content @ identity
        if representation == "terms":
            return self._scaled(self._selected(topic))
        if representation == "td-lsi":
            return self._scaled(self._axes(self._content[self._region(topic)]))
        group = int(self._groups[topic]) if representation == "cd-lsi" else 0
        if (representation, group) not in self._shared:
            if representation == "cd-lsi":
                axes = self._axes(self._content[np.flatnonzero(self._regions[:, group])])
            else:
                axes = self._relevancy_weighted() if representation == "rel-lsi" else self._axes(self._content)
            self._shared[representation, group] = self._scaled(axes)
        return self._shared[representation, group]

    def _scaled(self, projection: Matrix) -> tuple[Matrix, Matrix]:
        """Bring every representation to one scale, so that one penalty suits them all."""
        inputs = self._content @ projection
        inputs = inputs if isinstance(inputs, np.ndarray) else inputs.toarray()
        scale = np.float32(1 / max(np.percentile(np.linalg.norm(inputs, axis=1), 90), 0.05))
        return projection * scale, inputs * scale

    @cached_property
    def _relevancy(self) -> Floats:
        return relevancy(self._content, self._truth)

    def _selected(self, topic: int) -> Sparse:
        chosen = largest(np.abs(self._relevancy[:, topic]) + 1e-9, SELECTED_TERMS)
        ones = np.ones(len(chosen), np.float32)
        return csr_array((ones, (chosen, np.arange(len(chosen)))), shape=(self._terms, len(chosen)))

    def _region(self, topic: int) -> list[int]:
        """The pages most like the topic's best terms, and some at random."""
        scores, query = self._relevancy[:, topic], np.zeros(self._terms, np.float32)
        best = largest(scores, REGION_TERMS)
        query[best] = scores[best]
        near = largest(self._content @ query, int(np.clip(REGION_TIMES * self._truth[:, topic].sum(), *REGION_PAGES)))
        drawn = np.random.default_rng([self._seed, topic]).permutation(len(self._truth))[:RANDOM_PAGES]
        return sorted({*near, *drawn})

    def _relevancy_weighted(self) -> Floats:
        """A term weighs its idf times its highest relevancy. The sum over topics would favour common words."""
        weights = np.abs(self._relevancy).max(axis=1)
        weighted = self._content.copy()
        weighted.data *= weights[weighted.indices]
        return np.asarray(weights[:, None] * self._axes(sparse_unit_length(weighted)), np.float32)

    def _axes(self, pages: Sparse) -> Floats:
        used = np.unique(pages.indices)
        found = latent_axes(pages[:, used], AXES, self._seed)
        axes = np.zeros((pages.shape[1], max(found.shape[1], 1)), np.float32)
        axes[used, : found.shape[1]] = found
        return axes
