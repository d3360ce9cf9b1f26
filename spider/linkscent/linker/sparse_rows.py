"""Reads and sums a few rows of a sparse matrix. For the rows of one text, scipy's checks take longer than the work."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Doubles, Floats, Ints, Sparse


class Cells(NamedTuple):
    """The stored values of some rows, in order."""

    rows: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: Sparse, rows: Ints | None = None) -> "Cells":
        """With `rows`, only those, numbered by their places in it."""
        if rows is None:
            return cls(row_numbers(matrix), matrix.indices, matrix.data)
        owners, at = ranges(matrix.indptr[rows], matrix.indptr[rows + 1])
        return cls(owners, matrix.indices.take(at), matrix.data.take(at))


def weighted_sum(matrix: Sparse, rows: Ints, weights: Floats) -> Doubles:
    cells = Cells.of(matrix, rows)
    return np.asarray(np.bincount(cells.columns, weights.take(cells.rows) * cells.values, matrix.shape[1]), np.float64)


def values_at(matrix: Sparse, rows: Ints, columns: Ints) -> Floats:
    return np.asarray(matrix[rows, columns], np.float32) if len(rows) else np.zeros(0, np.float32)


def row_sizes(matrix: Sparse, rows: Ints) -> Ints:
    return np.asarray(matrix.indptr[rows + 1] - matrix.indptr[rows], np.int32)


def row_numbers(matrix: Sparse) -> Ints:
    """The row of each stored value."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), matrix.indptr[1:] - matrix.indptr[:-1])


def ranges(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Concatenate some ranges. Returns the range that each number is from, and the numbers."""
    sizes = ends - starts
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    numbers = np.repeat(ends - np.cumsum(sizes, dtype=np.int32), sizes) + np.arange(len(owners), dtype=np.int32)
    return owners, np.asarray(numbers, np.int32)


def distinct_sorted(numbers: Ints) -> Ints:
    """As `np.unique`, whose hash table takes several times as long as a sort."""
    ordered = np.sort(numbers)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def places_in(columns: Ints, width: int) -> Ints:
    """For each of `width` columns, its place among these, or -1."""
    places = np.full(width, -1, np.int32)
    places[columns] = np.arange(len(columns))
    return places


def membership(groups: Ints, count: int, members: Ints | None = None, width: int = 0) -> Sparse:
    """Multiplying by it sums the rows of each of `count` groups. `groups` is in order.

    `members` has the row of each, out of `width`. By default they are all the rows.
    """
    members, width = (np.arange(len(groups), dtype=np.int32), len(groups)) if members is None else (members, width)
    ends = np.searchsorted(groups, np.arange(count + 1)).astype(np.int32)
    return csr_array((np.ones(len(groups), np.float32), members, ends), (count, width))
