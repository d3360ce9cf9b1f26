"""Factor space: comparing and packing its points, where links lead in it, and what following one is worth."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats, Ints, Sparse, unit_rows

KEPT_FACTORS = 8
PACKED = np.dtype([("factor", "<u2"), ("share", "<f2")])
Packed: TypeAlias = NDArray[Any]
PRIOR_LINKS = 0.5  # each factor is taken to have this many links before any is seen
MAX_SWEEPS = 100


def closeness(points: Floats, target: Floats) -> Floats:
    """The Bhattacharyya coefficient, sum of sqrt(u v), of each point with the target: 0 apart, 1 equal."""
    return np.asarray(np.sqrt(points) @ np.sqrt(target), np.float32)


def truncate(points: Floats) -> Floats:
    """The points with all but their largest factors set to zero."""
    return unpack(pack(points), points.shape[1])


def pack(points: Floats) -> Packed:
    """(points, KEPT_FACTORS): each point's largest factors, in 32 bytes."""
    largest = np.argsort(-points, axis=1)[:, :KEPT_FACTORS]
    packed = np.zeros((len(points), KEPT_FACTORS), PACKED)
    kept = packed[:, : largest.shape[1]]
    kept["factor"], kept["share"] = largest, np.take_along_axis(points, largest, axis=1)
    return packed


def unpack(packed: Packed, factors: int) -> Floats:
    """(points, factors)."""
    points = np.zeros((len(packed), factors), np.float32)
    rows, columns = np.nonzero(packed["share"])
    points[rows, packed["factor"][rows, columns]] = packed["share"][rows, columns]
    return points


def weighted_sums(packed: Packed, values: Floats) -> Floats:
    """The product of each packed point with a (factors,) vector."""
    return np.asarray((packed["share"] * values[packed["factor"]]).sum(axis=1), np.float32)


def reference_flow(sources: Floats | Sparse, destinations: Floats) -> Floats:
    """F[m, n]: the sum over links of P(m | source) P(n | destination). Both arguments are (links, factors)."""
    return np.asarray(sources.T @ destinations, np.float32)


def transitions(flow: Floats) -> Floats:
    """T, the flow with rows scaled to 1. The prior is that half of all links stay on their topic."""
    factors = len(flow)
    prior = PRIOR_LINKS * (np.eye(factors) + 1 / factors) / 2
    return unit_rows(flow + prior.astype(np.float32))


@dataclass(frozen=True)
class Sample:
    """Pages of the training corpus with their links: the states and actions that values are fitted on."""

    pages: Floats  # (pages, factors)
    links: Sparse  # (links, factors), each link's own point
    owners: Ints  # (links,), the page that each link is on


def link_values(transition: Floats, sample: Sample, target: Floats, discount: float) -> Floats:
    """A (factors,) vector q such that a link at point u is worth u . q.

    With no discount that is u'Tv, the probability of landing on the target v. Otherwise it solves
    V(s) = s . v + discount * max over the links of s of E[V], with V linear in the point. Each factor's
    future is a weighted mean over the sampled pages; a mean can't overshoot, so the sweeps converge.
    """
    mean_over_pages = unit_rows(sample.pages.T)
    values = transition @ target
    for _ in range(MAX_SWEEPS):
        best_link = np.zeros(len(sample.pages), np.float32)
        np.maximum.at(best_link, sample.owners, sample.links @ values)
        previous, values = values, transition @ (target + np.float32(discount) * (mean_over_pages @ best_link))
        if np.abs(values - previous).max() < 1e-5:
            break
    return np.asarray(values, np.float32)
