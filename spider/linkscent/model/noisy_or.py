"""A noisy-OR network of hidden causes and observed effects: its structure, EM, and inference by Gibbs sampling.

Nodes are numbered with the causes first. A node is on with chance 1 - exp(-(its leak + the weights of its parents
that are on)). A case may show that some causes are on, and shows all its effects.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from linkscent.core.arrays import Flags, Floats, Ints, Sparse, largest
from linkscent.model.kernels import compiled

Doubles = NDArray[np.float64]


class Case(NamedTuple):
    """The part of a network that bears on one case. Causes that aren't in it are off."""

    nodes: Ints  # the shown causes, the candidates, then the effects that are present
    causes: int
    size: float  # against the usual case. The effects' leaks and weights are scaled by it.
    leaks: Doubles
    # The links among the nodes, in order of parent. Nodes go by their places here, and links by theirs in the network.
    parents: Ints
    children: Ints
    weights: Doubles
    links: Ints
    # What sampling fills in: the last sample, then the means for each cause.
    on: Flags
    inputs: Doubles  # each node's leak, plus the weights of its parents that are on
    probabilities: Floats
    explained: Floats


def prune(network: Sparse, leaks: Floats, costs: Floats, shown: Ints, present: Ints, size: float, room: int) -> Case:
    """Keep the causes with the best odds if each alone explained the case. `costs` are their total weights."""
    seen = np.concatenate([shown, present])
    links, children = _links_into(network, seen)
    exposures = np.where(children < len(shown), 1, size)
    alone = exposures * leaks[seen[children]]
    gains = np.log(np.expm1(alone + exposures * network.data[links]) / np.expm1(alone))
    linked, owners = np.unique(network.indices[links], return_inverse=True)
    odds = np.bincount(owners, gains) + np.log(leaks[linked]) - costs[linked]
    best = largest((odds - odds.min(initial=0) + 1) * ~np.isin(linked, shown), room)
    nodes, causes = np.concatenate([shown, linked[best], present]).astype(np.int32), len(shown) + len(best)

    place = np.full(network.shape[1], -1, np.int32)
    place[nodes[:causes]] = np.arange(causes)
    links, children = _links_into(network, nodes)
    parents = place[network.indices[links]]
    kept = np.flatnonzero(parents >= 0)
    kept = kept[np.argsort(parents[kept], kind="stable")]
    is_effect = np.arange(len(nodes)) >= causes
    scales = np.where(is_effect, size, 1.0).astype(float)
    parents, children, links = parents[kept], children[kept], links[kept]
    own_leaks, weights = scales * leaks[nodes].astype(float), scales[children] * network.data[links].astype(float)
    state = is_effect, own_leaks.copy(), np.zeros(causes, np.float32), np.zeros(causes, np.float32)
    return Case(nodes, causes, size, own_leaks, parents, children, weights, links, *state)


def _links_into(network: Sparse, nodes: Ints) -> tuple[Ints, Ints]:
    """Each link's place in the network, and its child's among the nodes."""
    starts = network.indptr[nodes]
    counts = network.indptr[nodes + 1] - starts
    children = np.repeat(np.arange(len(nodes), dtype=np.int32), counts)
    return (np.arange(len(children)) + (starts - counts.cumsum() + counts)[children]).astype(np.int32), children


def sample(case: Case, costs: Floats, shown: int, sweeps: int, rng: np.random.Generator) -> None:
    """Gibbs sampling, in place. The first `shown` causes stay on."""
    burn_in = sweeps // 5 + 1
    draws = rng.random((burn_in + sweeps, case.causes))
    firsts = np.searchsorted(case.parents, np.arange(case.causes + 1))
    state = case.on, case.inputs, case.probabilities, case.explained
    _sweep(firsts, case.children, case.weights, costs, shown, draws, burn_in, *state)
    case.probabilities[:] /= sweeps
    case.explained[:] /= sweeps


@compiled(fastmath=False)
def _sweep(
    firsts: NDArray[np.intp],
    children: Ints,
    weights: Doubles,
    costs: Floats,
    shown: int,
    draws: Doubles,
    burn_in: int,
    on: Flags,
    inputs: Doubles,
    probabilities: Floats,
    explained: Floats,
) -> None:
    for sweep in range(draws.shape[0]):
        for cause in range(draws.shape[1]):
            # Its cost counts every child as off. Those that are on are put right here.
            odds, share = math.log(math.expm1(inputs[cause])) - costs[cause], 0.0
            for at in range(firsts[cause], firsts[cause + 1]):
                if on[children[at]]:
                    others = max(inputs[children[at]] - weights[at] * on[cause], 1e-9)
                    odds += 0 if cause < shown else math.log(math.expm1(others + weights[at]) / math.expm1(others))
                    share += weights[at] / (others + weights[at])
            chance = 1.0 if cause < shown else 1 / (1 + math.exp(-odds))
            if (draws[sweep, cause] < chance) != on[cause]:
                on[cause] = not on[cause]
                for at in range(firsts[cause], firsts[cause + 1]):
                    inputs[children[at]] += weights[at] if on[cause] else -weights[at]
            if sweep >= burn_in:
                probabilities[cause] += chance
                explained[cause] += share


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
        probabilities, base = together.data / (uses[parents] + PRIOR_CASES), uses[children] / cases
        rank = np.argsort(np.argsort(-uses[:count], kind="stable"))
        downward = (children >= count) | (rank[parents] < rank[np.minimum(children, count - 1)])
        lift = together.data / uses[parents] / base
        worth = together.data * np.log(lift) * (downward & (lift >= LEAST_LIFT) & (together.data >= LEAST_TOGETHER))
        to_effects = _best_in_groups(worth * (children >= count), parents, EFFECTS_OF_A_CAUSE)
        kept = np.concatenate([to_effects, _best_in_groups(worth * (children < count), children, CAUSES_OF_A_CAUSE)])
        weights = _weights(np.maximum(probabilities - base, probabilities / 10)[kept] / 2)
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
            probabilities = fired / (could[(children >= self.causes).astype(int), self.links.indices] + PRIOR_CASES)
            links = self.links.copy()
            links.data = _weights(probabilities)
            network = replace(
                self, links=links, leaks=np.maximum(leaked / max(cases, 1), self.leaks).astype(np.float32)
            )
            yield network

    def infer(self, shown: Ints, present: Ints) -> tuple[Ints, Floats, Floats]:
        """The causes that survive pruning, the chance that each is on, and how many of the effects it would explain."""
        case = self._sampled(shown, present, EFFORT, np.random.default_rng(0))
        return case.nodes[: case.causes], case.probabilities, case.explained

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


def _weights(probabilities: Any) -> Floats:
    return np.asarray(-np.log1p(-np.clip(probabilities, 1e-6, MAX_CHANCE)), np.float32)
