"""Inference in a noisy-OR network: pruning it to the causes that might bear on a case, then sampling those."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Flags, Floats, Ints, Sparse, largest
from linkscent.learn.compiler import compiled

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
    chances: Floats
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
    state = case.on, case.inputs, case.chances, case.explained
    _sweep(firsts, case.children, case.weights, costs, shown, draws, burn_in, *state)
    case.chances[:] /= sweeps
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
    chances: Floats,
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
                chances[cause] += chance
                explained[cause] += share
