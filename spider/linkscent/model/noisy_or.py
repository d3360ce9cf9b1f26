"""A noisy-OR network of hidden causes and observed effects: its structure, EM, and inference by Gibbs sampling.

Nodes are numbered with the causes first. A node is on with probability 1 - exp(-(its leak + the weights of its parents
that are on)). In a case, all the effects are observed, and some causes may be observed to be on.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from linkscent.core.arrays import Doubles, Flags, Floats, Ints, Sparse, largest
from linkscent.model.kernels import compiled

MAX_EFFECTS, MAX_PARENTS = 120, 8
MIN_LIFT, MIN_COOCCURRENCES = 2.5, 2
# Of a link firing. A cause that its own words always gave away could never be found without them.
MAX_PROBABILITY = 0.4
PRIOR_CASES = 4
MIN_LEAK = 0.3  # as a share of how often a node is seen
# How many causes besides the observed ones survive pruning, and how many times they are sampled:
TRAINING_EFFORT, EFFORT = (20, 3), (120, 40)


class Subnetwork(NamedTuple):
    """The part of a network that bears on one case. Causes that aren't in it are off."""

    nodes: Ints  # the observed causes, the candidates, then the effects that are present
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
        """Choose the structure and first weights, from (cases, causes) and (cases, effects) of ones.

        Nodes are linked if they are seen together often, and far more often than by chance. Among causes a link
        points to the rarer one, so there is no cycle.
        """
        seen = csr_array(hstack([causes, effects]))
        count, cases = causes.shape[1], max(seen.shape[0], 1)
        frequencies = np.bincount(seen.indices, minlength=seen.shape[1]) + 0.5
        cooccurrences = csr_array(causes.T @ seen)
        parents, children = np.repeat(np.arange(count), np.diff(cooccurrences.indptr)), cooccurrences.indices
        probabilities, base = cooccurrences.data / (frequencies[parents] + PRIOR_CASES), frequencies[children] / cases
        rank = np.argsort(np.argsort(-frequencies[:count], kind="stable"))
        downward = (children >= count) | (rank[parents] < rank[np.minimum(children, count - 1)])
        lift = cooccurrences.data / frequencies[parents] / base
        eligible = downward & (lift >= MIN_LIFT) & (cooccurrences.data >= MIN_COOCCURRENCES)
        scores = cooccurrences.data * np.log(lift) * eligible
        to_effects = _best_in_groups(scores * (children >= count), parents, MAX_EFFECTS)
        kept = np.concatenate([to_effects, _best_in_groups(scores * (children < count), children, MAX_PARENTS)])
        weights = _weights(np.maximum(probabilities - base, probabilities / 10)[kept] / 2)
        links = csr_array((weights, (children[kept], parents[kept])), shape=(seen.shape[1], count))
        return cls(links, (MIN_LEAK * frequencies / cases).astype(np.float32), max(effects.nnz / cases, 1))

    def improve(self, causes: Sparse, effects: Sparse, iterations: int) -> Iterator["NoisyOr"]:
        """Yield the network after each round of EM. A link's probability is its expected firings over its trials."""
        network, cases, rng = self, causes.shape[0], np.random.default_rng(0)
        for _ in range(iterations):
            fired, leaked = np.zeros(self.links.nnz), np.zeros(len(self.leaks))
            trials = np.zeros((2, self.causes))  # of the links to causes, and of those to effects
            for number in range(cases):
                observed, present = _row(causes, number), _row(effects, number)
                case = network._sample(observed, present, TRAINING_EFFORT, rng)
                live = case.nodes[: case.causes][case.on[: case.causes]]
                trials[0, live] += 1
                trials[1, live] += case.size
                # Given that a node is on, each parent that is on has fired with its probability over the node's.
                both = case.on[case.parents] & case.on[case.children]
                fired[case.links[both]] += np.expm1(-case.weights[both]) / np.expm1(-case.inputs[case.children[both]])
                leaked[case.nodes] += case.on * np.expm1(-case.leaks) / np.expm1(-case.inputs)
            children = np.repeat(np.arange(len(self.leaks)), np.diff(self.links.indptr))
            probabilities = fired / (trials[(children >= self.causes).astype(int), self.links.indices] + PRIOR_CASES)
            links = self.links.copy()
            links.data = _weights(probabilities)
            leaks = np.maximum(leaked / max(cases, 1), self.leaks).astype(np.float32)
            network = replace(self, links=links, leaks=leaks)
            yield network

    def infer(self, observed: Ints, present: Ints) -> tuple[Ints, Floats, Floats]:
        """Return the causes that survive pruning, the probability of each, and how many effects it would explain."""
        case = self._sample(observed, present, EFFORT, np.random.default_rng(0))
        return case.nodes[: case.causes], case.probabilities, case.explained

    @cached_property
    def _totals(self) -> Floats:
        """(2, causes): each one's total weight on causes and on effects."""
        return np.array([self.links[: self.causes].sum(axis=0), self.links[self.causes :].sum(axis=0)], np.float32)

    def _sample(self, observed: Ints, present: Ints, effort: tuple[int, int], rng: np.random.Generator) -> Subnetwork:
        candidates, sweeps = effort
        size = len(present) / self.usual_size
        costs = self._totals[0] + np.float32(size) * self._totals[1]
        case = prune(self.links, self.leaks, costs, observed, present + self.causes, size, candidates)
        burn_in = sweeps // 5 + 1
        draws = rng.random((burn_in + sweeps, case.causes))
        _gibbs_sample(case, costs[case.nodes[: case.causes]], len(observed), draws, burn_in)
        return case


def prune(
    network: Sparse, leaks: Floats, costs: Floats, observed: Ints, present: Ints, size: float, limit: int
) -> Subnetwork:
    """Keep the causes with the best odds if each alone explained the case. `costs` are their total weights."""
    seen = np.concatenate([observed, present])
    links, children = _links_into(network, seen)
    exposures = np.where(children < len(observed), 1, size)
    alone = exposures * leaks[seen[children]]
    gains = np.log(np.expm1(alone + exposures * network.data[links]) / np.expm1(alone))
    linked, link_causes = np.unique(network.indices[links], return_inverse=True)
    odds = np.bincount(link_causes, gains) + np.log(leaks[linked]) - costs[linked]
    best = largest((odds - odds.min(initial=0) + 1) * ~np.isin(linked, observed), limit)
    nodes = np.concatenate([observed, linked[best], present]).astype(np.int32)
    causes = len(observed) + len(best)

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
    probabilities, explained = np.zeros((2, causes), np.float32)
    on, inputs = is_effect, own_leaks.copy()
    return Subnetwork(
        nodes, causes, size, own_leaks, parents, children, weights, links, on, inputs, probabilities, explained
    )


def _links_into(network: Sparse, nodes: Ints) -> tuple[Ints, Ints]:
    """Each link's place in the network, and its child's among the nodes."""
    starts = network.indptr[nodes]
    counts = network.indptr[nodes + 1] - starts
    children = np.repeat(np.arange(len(nodes), dtype=np.int32), counts)
    return (np.arange(len(children)) + (starts - counts.cumsum() + counts)[children]).astype(np.int32), children


def _gibbs_sample(case: Subnetwork, costs: Floats, observed: int, draws: Doubles, burn_in: int) -> None:
    """Gibbs sampling, in place, with (sweeps, causes) uniform `draws`. The first `observed` causes stay on."""
    indptr = np.searchsorted(case.parents, np.arange(case.causes + 1)).astype(np.int32)
    _sweep(case, indptr, costs, observed, draws, burn_in)
    case.probabilities[:] /= np.float32(len(draws) - burn_in)
    case.explained[:] /= np.float32(len(draws) - burn_in)


@compiled(fastmath=False)
def _sweep(case: Subnetwork, indptr: Ints, costs: Floats, observed: int, draws: Doubles, burn_in: int) -> None:
    children, weights, on, inputs = case.children, case.weights, case.on, case.inputs
    for sweep in range(draws.shape[0]):
        for cause in range(draws.shape[1]):
            # Its cost counts every child as off. Those that are on are put right here.
            odds, share = math.log(math.expm1(inputs[cause])) - costs[cause], 0.0
            for at in range(indptr[cause], indptr[cause + 1]):
                if on[children[at]]:
                    others = max(inputs[children[at]] - weights[at] * on[cause], 1e-9)
                    odds += 0 if cause < observed else math.log(math.expm1(others + weights[at]) / math.expm1(others))
                    share += weights[at] / (others + weights[at])
            probability = 1.0 if cause < observed else 1 / (1 + math.exp(-odds))
            if (draws[sweep, cause] < probability) != on[cause]:
                on[cause] = not on[cause]
                for at in range(indptr[cause], indptr[cause + 1]):
                    inputs[children[at]] += weights[at] if on[cause] else -weights[at]
            if sweep >= burn_in:
                case.probabilities[cause] += probability
                case.explained[cause] += share


def _row(matrix: Sparse, row: int) -> Ints:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _best_in_groups(scores: Any, groups: Any, count: int) -> Any:
    """Return the indices of the `count` best positive scores of each group."""
    order = np.flatnonzero(scores > 0)
    order = order[np.lexsort((-scores[order], groups[order]))]
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < count]


def _weights(probabilities: Any) -> Floats:
    return np.asarray(-np.log1p(-np.clip(probabilities, 1e-6, MAX_PROBABILITY)), np.float32)
