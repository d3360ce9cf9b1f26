"""Points in factor space: comparing them, and keeping only their largest factors."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats

KEPT_FACTORS = 8
PACKED = np.dtype([("factor", "<u2"), ("share", "<f2")])
Packed: TypeAlias = NDArray[Any]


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
