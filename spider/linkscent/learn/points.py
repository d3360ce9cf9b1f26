"""Points in factor space: comparing them, and keeping only their largest factors."""

from collections.abc import Sequence

import numpy as np

from linkscent.core.arrays import Floats

KEPT_FACTORS = 8
_PACKED = np.dtype([("factor", "<u2"), ("share", "<f2")])


def closeness(points: Floats, target: Floats) -> Floats:
    """The Bhattacharyya coefficient, sum of sqrt(u v), of each point with the target: 0 apart, 1 equal."""
    return np.asarray(np.sqrt(points) @ np.sqrt(target), np.float32)


def truncate(points: Floats) -> Floats:
    """The points with all but their largest factors set to zero."""
    return unpack(pack(points), points.shape[1])


def pack(points: Floats) -> list[bytes]:
    """Each point's largest factors, in at most 32 bytes."""
    largest = np.argsort(-points, axis=1)[:, :KEPT_FACTORS]
    packed = np.empty(largest.shape, _PACKED)
    packed["factor"], packed["share"] = largest, np.take_along_axis(points, largest, axis=1)
    return [row.tobytes() for row in packed]


def unpack(packed: Sequence[bytes], factors: int) -> Floats:
    """(points, factors). Empty bytes give zeros."""
    entries = np.frombuffer(b"".join(packed), _PACKED)
    rows = np.repeat(np.arange(len(packed)), [len(point) // _PACKED.itemsize for point in packed])
    points = np.zeros((len(packed), factors), np.float32)
    points[rows, entries["factor"]] = entries["share"]
    return points
