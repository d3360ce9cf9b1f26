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
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from linkscent.core.arrays import Doubles, Flags, Floats, Ints, Sparse
from linkscent.model.kernels import compiled

MAX_EFFECTS, MAX_PARENTS = 120, 8
MIN_LIFT, MIN_COOCCURRENCES = 2.5, 2
# Of a link firing. A cause that its own words always gave away could never be found without them.
MAX_PROBABILITY = 0.4
PRIOR_CASES = 4
MIN_LEAK = 0.3  # as a share of how often a node is seen
# How many causes besides the observed ones survive pruning, and how many times they are sampled:
TRAINING_EFFORT, EFFORT = (20, 3), (120, 40)

Unsigned = NDArray[np.uint32]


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
        cooccurrences = csr_array(causes.T) @ seen
        cooccurrences.data *= cooccurrences.data >= MIN_COOCCURRENCES  # which rules out most pairs
        cooccurrences.eliminate_zeros()
        cooccurrences.sort_indices()
        parents, children = np.repeat(np.arange(count), np.diff(cooccurrences.indptr)), cooccurrences.indices
        probabilities, base = cooccurrences.data / (frequencies[parents] + PRIOR_CASES), frequencies[children] / cases
        rank = np.argsort(np.argsort(-frequencies[:count], kind="stable"))
        downward = (children >= count) | (rank[parents] < rank[np.minimum(children, count - 1)])
        lift = cooccurrences.data / frequencies[parents] / base
        eligible = downward & (lift >= MIN_LIFT)
        scores = cooccurrences.data * np.log(lift) * eligible
        to_effects = _best_in_groups(scores * (children >= count), parents, MAX_EFFECTS)
        kept = np.concatenate([to_effects, _best_in_groups(scores * (children < count), children, MAX_PARENTS)])
        weights = _weights(np.maximum(probabilities - base, probabilities / 10)[kept] / 2)
        links = csr_array((weights, (children[kept], parents[kept])), shape=(seen.shape[1], count))
        return cls(links, (MIN_LEAK * frequencies / cases).astype(np.float32), max(effects.nnz / cases, 1))

    def improve(self, causes: Sparse, effects: Sparse, iterations: int) -> Iterator["NoisyOr"]:
        """Yield the network after each round of EM. A link's probability is its expected firings over its trials."""
        network, cases, rng = self, causes.shape[0], np.random.default_rng(0)
        seen, observed = csr_array(hstack([causes, effects])).sorted_indices(), np.diff(causes.indptr)
        limit, sweeps = TRAINING_EFFORT
        for _ in range(iterations):
            fired, leaked = np.zeros(self.links.nnz), np.zeros(len(self.leaks))
            trials = np.zeros((2, self.causes))  # of the links to causes, and of those to effects
            for number, candidates in enumerate(network._candidates(seen.indptr, seen.indices, observed, limit)):
                case = network._sample(_row(seen, number), int(observed[number]), candidates, sweeps, rng)
                _count_firings(case, trials, fired, leaked)
            children = np.repeat(np.arange(len(self.leaks)), np.diff(self.links.indptr))
            probabilities = fired / (trials[(children >= self.causes).astype(int), self.links.indices] + PRIOR_CASES)
            links = self.links.copy()
            links.data = _weights(probabilities)
            leaks = np.maximum(leaked / max(cases, 1), self.leaks).astype(np.float32)
            network = replace(self, links=links, leaks=leaks)
            yield network

    def infer(self, observed: Ints, present: Ints) -> tuple[Ints, Floats, Floats]:
        """Return the causes that survive pruning, the probability of each, and how many effects it would explain."""
        seen, (limit, sweeps) = np.concatenate([observed, present + self.causes]), EFFORT
        [candidates] = self._candidates(np.array([0, len(seen)]), seen, np.array([len(observed)]), limit)
        case = self._sample(seen, len(observed), candidates, sweeps, np.random.default_rng(0))
        return case.nodes[: case.causes], case.probabilities, case.explained

    @cached_property
    def _totals(self) -> Floats:
        """(2, causes): each one's total weight on causes and on effects."""
        return np.array([self.links[: self.causes].sum(axis=0), self.links[self.causes :].sum(axis=0)], np.float32)

    @cached_property
    def _arrays(self) -> tuple[Unsigned, Unsigned, Floats, Floats]:
        """The links and leaks for the kernels, in which an unsigned index needs no test of its sign."""
        return self.links.indptr.astype(np.uint32), self.links.indices.astype(np.uint32), self.links.data, self.leaks

    def _candidates(self, edges: Ints, seen: Ints, observed: Ints, limit: int) -> Ints:
        """Return (cases, limit): the unobserved causes with the best odds if each alone explained the case.

        `edges` divides `seen` into cases. Each has its `observed` causes, and then the effects that are present.
        A row with too few causes ends in -1.
        """
        sizes = (np.diff(edges) - observed) / self.usual_size
        edges, seen, observed, order = (it.astype(np.int32) for it in (edges, seen, observed, np.argsort(sizes)))
        best = np.full((len(sizes), limit + 1), -1, np.int32)
        priors = np.log(self.leaks[: self.causes])
        _choose_causes(*self._arrays, priors, self._totals, edges, seen, observed, order, sizes, best)
        return best[:, :limit]

    def _sample(self, seen: Ints, observed: int, candidates: Ints, sweeps: int, rng: np.random.Generator) -> Subnetwork:
        size, candidates = (len(seen) - observed) / self.usual_size, candidates[candidates >= 0]
        nodes = np.concatenate([seen[:observed], candidates, seen[observed:]], dtype=np.int32)
        causes = observed + len(candidates)
        on_causes, on_effects = self._totals.take(nodes[:causes], axis=1)
        costs = on_causes + np.float32(size) * on_effects
        leaks, indptr, parents, children, weights, links = _links_among(*self._arrays, self.causes, nodes, causes, size)
        on, inputs, means = np.arange(len(nodes)) >= causes, leaks.copy(), np.zeros((2, causes), np.float32)
        burn_in = sweeps // 5 + 1
        draws = rng.random((burn_in + sweeps, causes))
        _gibbs_sample(indptr, children, weights, costs, observed, draws, burn_in, on, inputs, means)
        means /= np.float32(sweeps)
        return Subnetwork(nodes, causes, size, leaks, parents, children, weights, links, on, inputs, means[0], means[1])


@compiled(fastmath=False)
def _choose_causes(
    indptr: Unsigned,
    parents: Unsigned,
    weights: Floats,
    leaks: Floats,
    priors: Floats,
    totals: Floats,
    edges: Ints,
    seen: Ints,
    observed: Ints,
    order: Ints,
    sizes: Doubles,
    best: Ints,
) -> None:
    """Fill in each case's row of `best`, whose last column is scratch. `priors` are log odds.

    A link's gain in odds depends only on the case's size. So the cases come in `order` of size, and gains are reused.
    """
    gains, exposures = np.empty(len(weights)), np.full(len(leaks), -1.0)
    for case in order:
        odds, chosen, found = np.zeros(len(priors)), best[case], 0
        for at in range(edges[case], edges[case + 1]):
            node = seen[at]
            exposure = 1.0 if node < len(priors) else sizes[case]
            if exposures[node] != exposure:
                exposures[node], leak = exposure, exposure * leaks[node]
                alone = math.expm1(leak)
                for link in range(indptr[node], indptr[node + 1]):
                    gains[link] = math.log(math.expm1(leak + exposure * weights[link]) / alone)
            for link in range(indptr[node], indptr[node + 1]):
                odds[parents[link]] += gains[link]
        for at in range(edges[case], edges[case] + observed[case]):
            odds[seen[at]] = 0
        size, least = np.float32(sizes[case]), -np.inf
        for cause in range(len(priors)):
            is_linked = odds[cause] > 0
            odds[cause] = odds[cause] + priors[cause] - (totals[0, cause] + size * totals[1, cause])
            if odds[cause] > least and is_linked:  # an insertion sort that drops the last
                place = found
                while place and odds[chosen[place - 1]] < odds[cause]:
                    chosen[place] = chosen[place - 1]
                    place -= 1
                chosen[place], found = cause, min(found + 1, len(chosen) - 1)
                if found == len(chosen) - 1:
                    least = odds[chosen[found - 1]]


@compiled(fastmath=False)
def _links_among(
    indptr: Unsigned,
    parents: Unsigned,
    weights: Floats,
    leaks: Floats,
    all_causes: int,
    nodes: Ints,
    causes: int,
    size: float,
) -> tuple[Doubles, Ints, Ints, Ints, Doubles, Ints]:
    """A `Subnetwork`'s leaks, where each cause's links start, and their parents, children, weights and places."""
    places, starts = np.full(all_causes, -1, np.int32), np.zeros(causes + 1, np.int32)
    own_leaks, most = np.zeros(len(nodes)), 0
    for place, node in enumerate(nodes):
        own_leaks[place] = (1.0 if place < causes else size) * leaks[node]
        most += int(indptr[node + 1] - indptr[node])
        if place < causes:
            places[node] = place
    found, owners, count = np.empty(most, np.int32), np.empty(most, np.int32), 0
    for child, node in enumerate(nodes):
        for link in range(indptr[node], indptr[node + 1]):
            found[count], owners[count] = link, child  # overwritten unless it counts, which is faster than a branch
            count += places[parents[link]] >= 0
    # A counting sort by parent.
    for at in range(count):
        starts[places[parents[found[at]]] + 1] += 1
    for place in range(causes):
        starts[place + 1] += starts[place]
    own_parents, children, links = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    own_weights, filled = np.empty(count), np.zeros(causes, np.int32)
    for at in range(count):
        link, child, parent = found[at], owners[at], places[parents[found[at]]]
        slot = starts[parent] + filled[parent]
        own_parents[slot], children[slot], links[slot] = parent, child, link
        own_weights[slot] = (1.0 if child < causes else size) * weights[link]
        filled[parent] += 1
    return own_leaks, starts, own_parents, children, own_weights, links


@compiled(fastmath=False)
def _gibbs_sample(
    indptr: Ints,
    children: Ints,
    weights: Doubles,
    costs: Floats,
    observed: int,
    draws: Doubles,
    burn_in: int,
    on: Flags,
    inputs: Doubles,
    sums: Floats,
) -> None:
    """Sample `on` and `inputs` in place, with (sweeps, causes) uniform `draws`. The first `observed` causes stay on.

    Each sweep after the `burn_in` adds to `sums`, (2, causes), the probabilities and the effects explained.
    """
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
                sums[0, cause] += probability
                sums[1, cause] += share


@compiled(fastmath=False)
def _count_firings(case: Subnetwork, trials: Doubles, fired: Doubles, leaked: Doubles) -> None:
    """Add a sample to the counts of EM."""
    for place, node in enumerate(case.nodes):
        if case.on[place]:
            leaked[node] += math.expm1(-case.leaks[place]) / math.expm1(-case.inputs[place])
            if place < case.causes:
                trials[0, node] += 1
                trials[1, node] += case.size
    # Given that a node is on, each parent that is on has fired with its probability over the node's.
    for at, child in enumerate(case.children):
        if case.on[case.parents[at]] and case.on[child]:
            fired[case.links[at]] += math.expm1(-case.weights[at]) / math.expm1(-case.inputs[child])


def _row(matrix: Sparse, row: int) -> Ints:
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


def _best_in_groups(scores: Any, groups: Any, count: int) -> Any:
    """Return the indices of the `count` best positive scores of each group."""
    order = np.flatnonzero(scores > 0)
    order = order[np.lexsort((-scores[order], groups[order]))]
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < count]


def _weights(probabilities: Any) -> Floats:
    return np.asarray(-np.log1p(-np.clip(probabilities, 1e-6, MAX_PROBABILITY)), np.float32)
