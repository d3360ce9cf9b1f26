"""A noisy-OR network of hidden causes and observed effects: its structure, EM, and inference by Gibbs sampling.

Nodes are numbered with the causes first. A node is on with chance 1 - exp(-(its leak + the weights of its parents
that are on)). A case may show that some causes are on, and shows all its effects.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from linkscent.core.arrays import Floats, Ints, Sparse
from linkscent.learn.gibbs import Case, prune, sample

EFFECTS_OF_A_CAUSE, CAUSES_OF_A_CAUSE = 120, 8
LEAST_LIFT, LEAST_TOGETHER = 2.5, 2
MAX_CHANCE = 0.4  # of a link firing. A cause that its own words always gave away could never be found without them.
PRIOR_CASES, LEAST_LEAK = 4, 0.3  # the latter of how often a node is seen
# How many causes besides the shown ones survive pruning, and how many times they are sampled:
TRAINING_EFFORT, EFFORT = (20, 3), (120, 40)


@dataclass(frozen=True)
class NoisyOr:
    links: Sparse  # (nodes, causes): the weight of each parent
    leaks: Floats  # (nodes,)
    usual_size: float  # of the training cases. In a larger or smaller case, effects are likelier in proportion.

    @property
    def causes(self) -> int:
        return int(self.links.shape[1])

    @classmethod
    def start(cls, causes: Sparse, effects: Sparse) -> Self:
        """From (cases, causes) and (cases, effects) of ones.

        Nodes are linked if they are seen together often, and far more often than by chance. Among causes a link
        points to the rarer one, so there is no cycle.
        """
        seen = csr_array(hstack([causes, effects]))
        count, cases = causes.shape[1], max(seen.shape[0], 1)
        uses = np.bincount(seen.indices, minlength=seen.shape[1]) + 0.5
        together = csr_array(causes.T @ seen)
        parents, children = np.repeat(np.arange(count), np.diff(together.indptr)), together.indices
        chances, base = together.data / (uses[parents] + PRIOR_CASES), uses[children] / cases
        rank = np.argsort(np.argsort(-uses[:count], kind="stable"))
        downward = (children >= count) | (rank[parents] < rank[np.minimum(children, count - 1)])
        lift = together.data / uses[parents] / base
        worth = together.data * np.log(lift) * (downward & (lift >= LEAST_LIFT) & (together.data >= LEAST_TOGETHER))
        to_effects = _best_in_groups(worth * (children >= count), parents, EFFECTS_OF_A_CAUSE)
        kept = np.concatenate([to_effects, _best_in_groups(worth * (children < count), children, CAUSES_OF_A_CAUSE)])
        weights = _weights(np.maximum(chances - base, chances / 10)[kept] / 2)
        links = csr_array((weights, (children[kept], parents[kept])), shape=(seen.shape[1], count))
        return cls(links, (LEAST_LEAK * uses / cases).astype(np.float32), max(effects.nnz / cases, 1))

    def improve(self, causes: Sparse, effects: Sparse, iterations: int) -> Iterator["NoisyOr"]:
        """EM. A link's chance becomes the times that it is expected to have fired, over those that it could have."""
        network, cases, rng = self, causes.shape[0], np.random.default_rng(0)
        for _ in range(iterations):
            fired, could, leaked = np.zeros(self.links.nnz), np.zeros((2, self.causes)), np.zeros(len(self.leaks))
            for number in range(cases):
                shown, present = (it.indices[it.indptr[number] : it.indptr[number + 1]] for it in (causes, effects))
                case = network._sampled(shown, present, TRAINING_EFFORT, rng)
                live = case.nodes[: case.causes][case.on[: case.causes]]
                could[0, live] += 1
                could[1, live] += case.size
                # Given that a node is on, each parent that is on has fired with its chance over the node's.
                both = case.on[case.parents] & case.on[case.children]
                fired[case.links[both]] += np.expm1(-case.weights[both]) / np.expm1(-case.inputs[case.children[both]])
                leaked[case.nodes] += case.on * np.expm1(-case.leaks) / np.expm1(-case.inputs)
            children = np.repeat(np.arange(len(self.leaks)), np.diff(self.links.indptr))
            chances = fired / (could[(children >= self.causes).astype(int), self.links.indices] + PRIOR_CASES)
            links = self.links.copy()
            links.data = _weights(chances)
            network = replace(
                self, links=links, leaks=np.maximum(leaked / max(cases, 1), self.leaks).astype(np.float32)
            )
            yield network

    def infer(self, shown: Ints, present: Ints) -> tuple[Ints, Floats, Floats]:
        """The causes that survive pruning, the chance that each is on, and how many of the effects it would explain."""
        case = self._sampled(shown, present, EFFORT, np.random.default_rng(0))
        return case.nodes[: case.causes], case.chances, case.explained

    @cached_property
    def _totals(self) -> Floats:
        """(2, causes): each one's total weight on causes and on effects."""
        return np.array([self.links[: self.causes].sum(axis=0), self.links[self.causes :].sum(axis=0)], np.float32)

    def _sampled(self, shown: Ints, present: Ints, effort: tuple[int, int], rng: np.random.Generator) -> Case:
        size = len(present) / self.usual_size
        costs = self._totals[0] + np.float32(size) * self._totals[1]
        case = prune(self.links, self.leaks, costs, shown, present + self.causes, size, effort[0])
        sample(case, costs[case.nodes[: case.causes]], len(shown), effort[1], rng)
        return case


def _best_in_groups(worth: Any, groups: Any, count: int) -> Any:
    order = np.flatnonzero(worth > 0)
    order = order[np.lexsort((-worth[order], groups[order]))]
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < count]


def _weights(chances: Any) -> Floats:
    return np.asarray(-np.log1p(-np.clip(chances, 1e-6, MAX_CHANCE)), np.float32)
