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
from linkscent.core.compilation import compiled

MAX_EFFECTS, MAX_PARENTS = 120, 8
MIN_LIFT, MIN_COOCCURRENCES = 2.5, 2
# Of a link firing. A cause that its own words always gave away could never be found without them.
MAX_PROBABILITY = 0.4
PRIOR_CASES = 4
MIN_LEAK = 0.3  # as a share of how often a node is seen
# How many causes besides the observed ones survive pruning, and how many times they are sampled:
TRAINING_EFFORT, EFFORT = (20, 3), (120, 40)
CASES_AT_ONCE = 128

Unsigned = NDArray[np.uint32]


class Cases(NamedTuple):
    """What is known of some cases, or has been chosen for them."""

    nodes: Ints  # of each case in turn: its observed causes, any candidates, then the effects that are present
    edges: Ints  # (cases + 1,): they divide the nodes
    observed: Ints  # (cases,): how many causes are observed
    causes: Ints  # and how many there are with the candidates
    sizes: Doubles  # against the usual case. The effects' leaks and weights are scaled by it.

    def between(self, first: int, stop: int) -> "Cases":
        edges, rows = self.edges[first : stop + 1], slice(first, stop)
        nodes = self.nodes[edges[0] : edges[-1]]
        return Cases(nodes, edges - edges[0], self.observed[rows], self.causes[rows], self.sizes[rows])


class GibbsSample(NamedTuple):
    """The parts of a network that bear on some cases, side by side. A node goes by its place in `Cases.nodes`."""

    is_cause: Flags
    leaks: Doubles
    on: Flags  # in the last sweep
    inputs: Doubles  # each node's leak, plus the weights of its parents that are on
    probabilities: Floats  # the means over the sweeps
    explained: Floats
    # The links among each case's nodes, in order of parent, with their places in the whole network.
    starts: Ints
    children: Ints
    weights: Doubles
    links: Ints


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
        network, count, rng = self, causes.shape[0], np.random.default_rng(0)
        seen, observed = csr_array(hstack([causes, effects])).sorted_indices(), np.diff(causes.indptr)
        limit, sweeps = TRAINING_EFFORT
        for _ in range(iterations):
            fired, leaked = np.zeros(self.links.nnz), np.zeros(len(self.leaks))
            trials = np.zeros((2, self.causes))  # of the links to causes, and of those to effects
            cases = network._with_candidates(seen.indices, seen.indptr, observed, limit)
            for first in range(0, count, CASES_AT_ONCE):
                batch = cases.between(first, first + CASES_AT_ONCE)
                _count_firings(batch, network._sample(batch, sweeps, rng), trials, fired, leaked)
            children = np.repeat(np.arange(len(self.leaks)), np.diff(self.links.indptr))
            probabilities = fired / (trials[(children >= self.causes).astype(int), self.links.indices] + PRIOR_CASES)
            links = self.links.copy()
            links.data = _weights(probabilities)
            leaks = np.maximum(leaked / max(count, 1), self.leaks).astype(np.float32)
            network = replace(self, links=links, leaks=leaks)
            yield network

    def infer(self, observed: Ints, present: Ints) -> tuple[Ints, Floats, Floats]:
        """Return the causes that survive pruning, the probability of each, and how many effects it would explain."""
        seen, (limit, sweeps) = np.concatenate([observed, present + self.causes]), EFFORT
        case = self._with_candidates(seen, np.array([0, len(seen)]), np.array([len(observed)]), limit)
        sample, [causes] = self._sample(case, sweeps, np.random.default_rng(0)), case.causes
        return case.nodes[:causes], sample.probabilities[:causes], sample.explained[:causes]

    @cached_property
    def _totals(self) -> Floats:
        """(2, causes): each one's total weight on causes and on effects."""
        return np.array([self.links[: self.causes].sum(axis=0), self.links[self.causes :].sum(axis=0)], np.float32)

    @cached_property
    def _by_child(self) -> tuple[Unsigned, Unsigned]:
        """Where each node's links start, and their parents. A kernel need not test an unsigned index's sign."""
        return self.links.indptr.astype(np.uint32), self.links.indices.astype(np.uint32)

    @cached_property
    def _by_parent(self) -> tuple[Unsigned, Unsigned, Unsigned]:
        """Where each cause's links start, their children, and their places in `links`."""
        places = np.arange(self.links.nnz, dtype=np.uint32)
        columns = csr_array((places, self.links.indices, self.links.indptr), self.links.shape).tocsc()
        return columns.indptr.astype(np.uint32), columns.indices.astype(np.uint32), columns.data.view(np.uint32)

    def _with_candidates(self, seen: Ints, edges: Ints, observed: Ints, limit: int) -> Cases:
        """Add to each case up to `limit` unobserved causes: those with the best odds if each alone explained it.

        `edges` divides `seen` into cases. Each has its `observed` causes, and then the effects that are present.
        """
        sizes = (np.diff(edges) - observed) / self.usual_size
        edges, seen, observed, order = (it.astype(np.int32) for it in (edges, seen, observed, np.argsort(sizes)))
        best = np.full((len(sizes), limit + 1), -1, np.int32)
        network = *self._by_child, self.links.data, self.leaks, np.log(self.leaks[: self.causes]), self._totals
        scratch = np.empty(self.links.nnz), np.full(len(self.leaks), -1.0), np.empty(self.causes)
        _choose_causes(*network, edges, seen, observed, order, sizes, *scratch, best)
        is_chosen = best[:, :limit] >= 0
        added = is_chosen.sum(axis=1, dtype=np.int32)
        nodes = np.insert(seen, np.repeat(edges[:-1] + observed, added), best[:, :limit][is_chosen])
        edges[1:] += np.cumsum(added, dtype=np.int32)
        return Cases(nodes, edges, observed, observed + added, sizes)

    def _sample(self, cases: Cases, sweeps: int, rng: np.random.Generator) -> GibbsSample:
        nodes, edges, observed, causes, _ = cases
        is_cause, sizes = nodes < self.causes, np.repeat(cases.sizes, np.diff(edges))
        exposures, costs = np.where(is_cause, 1, sizes), np.zeros(len(nodes), np.float32)
        on_causes, on_effects = self._totals[:, nodes[is_cause]]
        costs[is_cause] = on_causes + sizes[is_cause].astype(np.float32) * on_effects
        starts, children, links = self._links_among(cases, nodes[is_cause])
        leaks: Doubles = np.multiply(exposures, self.leaks[nodes])
        weights: Doubles = np.multiply(exposures[children], self.links.data[links])
        on, inputs, means = ~is_cause, leaks.copy(), np.zeros((2, len(nodes)), np.float32)
        burn_in = sweeps // 5 + 1
        draws = rng.random((burn_in + sweeps) * int(causes.sum()))
        network, state = (starts, children, weights, np.expm1(weights), costs), (on, inputs, np.expm1(inputs))
        _gibbs_sample(*network, edges, observed, causes, draws, burn_in, sweeps, *state, means)
        means /= np.float32(sweeps)
        return GibbsSample(is_cause, leaks, on, inputs, means[0], means[1], starts, children, weights, links)

    def _links_among(self, cases: Cases, causes: Ints) -> tuple[Ints, Ints, Ints]:
        """The `starts`, `children` and `links` of a `GibbsSample`. `causes` are those among the cases' nodes."""
        indptr = self._by_parent[0]
        starts, places = np.zeros(len(cases.nodes) + 1, np.int32), np.full(len(self.leaks), -1, np.int32)
        children, links = np.empty((2, int((indptr[causes + 1] - indptr[causes]).sum())), np.int32)
        _find_links(*self._by_parent, cases.nodes, cases.edges, cases.causes, places, starts, children, links)
        return starts, children[: starts[-1]], links[: starts[-1]]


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
    gains: Doubles,
    exposures: Doubles,
    odds: Doubles,
    best: Ints,
) -> None:
    """Fill in each case's row of `best`. `priors` are log odds.

    The last column is scratch, as are `gains`, `exposures` and `odds`: a kernel that makes no array compiles sooner.
    A link's gain in odds depends only on the case's size. So the cases come in `order` of size, and gains are reused.
    """
    for case in order:
        odds[:], chosen, found = 0.0, best[case], 0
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
def _find_links(
    indptr: Unsigned,
    all_children: Unsigned,
    all_links: Unsigned,
    nodes: Ints,
    edges: Ints,
    causes: Ints,
    places: Ints,
    starts: Ints,
    children: Ints,
    links: Ints,
) -> None:
    """Fill in the last three. `places` is scratch, with -1 for each node of the network."""
    count = 0
    for case in range(len(causes)):
        first, stop = edges[case], edges[case + 1]
        for place in range(first, stop):
            places[nodes[place]] = place
        for place in range(first, stop):
            if place < first + causes[case]:
                for at in range(indptr[nodes[place]], indptr[nodes[place] + 1]):
                    # Overwritten unless the child is of this case, which is faster than a branch.
                    children[count], links[count] = places[all_children[at]], all_links[at]
                    count += children[count] >= first
            starts[place + 1] = count


@compiled(fastmath=False)
def _gibbs_sample(
    starts: Ints,
    children: Ints,
    weights: Doubles,
    link_odds: Doubles,
    costs: Floats,
    edges: Ints,
    observed: Ints,
    causes: Ints,
    draws: Doubles,
    burn_in: int,
    sweeps: int,
    on: Flags,
    inputs: Doubles,
    odds: Doubles,
    sums: Floats,
) -> None:
    """Sample `on`, `inputs` and `odds` in place, with a uniform draw for each step. Observed causes stay on.

    `odds` and `link_odds` are exp(x) - 1 of `inputs` and `weights`, which leaves the inner loop no exponential to take.
    Each sweep after the `burn_in` adds to `sums`, (2, nodes), the probabilities and the effects explained.
    """
    step = 0
    for case in range(len(causes)):
        for sweep in range(burn_in + sweeps):
            for cause in range(edges[case], edges[case] + causes[case]):
                # Its cost counts every child as off. Those that are on are put right here.
                ratio, share = odds[cause], 0.0
                for at in range(starts[cause], starts[cause + 1]):
                    child, own = children[at], link_odds[at]
                    if on[child]:
                        others = (odds[child] - own) / (1 + own) if on[cause] else odds[child]
                        ratio *= 1 + own + own / (others if others > 1e-9 else 1e-9)
                        share += weights[at] / (inputs[child] + (0.0 if on[cause] else weights[at]))
                is_observed = cause < edges[case] + observed[case]
                probability = 1.0 if is_observed else 1 / (1 + math.exp(costs[cause] - math.log(ratio)))
                if (draws[step] < probability) != on[cause]:
                    on[cause] = not on[cause]
                    for at in range(starts[cause], starts[cause + 1]):
                        inputs[children[at]] += weights[at] if on[cause] else -weights[at]
                        odds[children[at]] = math.expm1(inputs[children[at]])
                step += 1
                if sweep >= burn_in:
                    sums[0, cause] += probability
                    sums[1, cause] += share


def _count_firings(cases: Cases, sample: GibbsSample, trials: Doubles, fired: Doubles, leaked: Doubles) -> None:
    """Add a sample to the counts of EM."""
    on, chances = sample.on, np.expm1(-sample.inputs)
    np.add.at(leaked, cases.nodes[on], np.expm1(-sample.leaks[on]) / chances[on])
    tried = on & sample.is_cause
    np.add.at(trials[0], cases.nodes[tried], 1.0)
    np.add.at(trials[1], cases.nodes[tried], np.repeat(cases.sizes, np.diff(cases.edges))[tried])
    # Given that a node is on, each parent that is on has fired with its probability over the node's.
    both = np.flatnonzero(np.repeat(on, np.diff(sample.starts)) & on[sample.children])
    np.add.at(fired, sample.links[both], np.expm1(-sample.weights[both]) / chances[sample.children[both]])


def _best_in_groups(scores: Any, groups: Any, count: int) -> Any:
    """Return the indices of the `count` best positive scores of each group."""
    order = np.flatnonzero(scores > 0)
    order = order[np.lexsort((-scores[order], groups[order]))]
    return order[np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < count]


def _weights(probabilities: Any) -> Floats:
    return np.asarray(-np.log1p(-np.clip(probabilities, 1e-6, MAX_PROBABILITY)), np.float32)
