"""The array types that pass between layers, and common operations on their rows."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.int32]
Sparse: TypeAlias = csr_array[np.float32, tuple[int, int]]


def unit_rows(matrix: Floats) -> Floats:
    """Scale each row to sum to 1. A row of zeros is left as it is."""
    totals = matrix.sum(axis=-1, keepdims=True)
    return np.asarray(matrix / np.where(totals > 0, totals, 1), np.float32)


def unit_length(matrix: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros is left as it is."""
    lengths = np.linalg.norm(matrix, axis=-1, keepdims=True)
    return np.asarray(matrix / np.where(lengths > 0, lengths, 1), np.float32)


def scaled_rows(matrix: Sparse, scales: NDArray[Any]) -> Sparse:
    data = matrix.data * np.repeat(scales.astype(np.float32), np.diff(matrix.indptr))
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def sparse_unit_length(matrix: Sparse) -> Sparse:
    return scaled_rows(matrix, 1 / np.sqrt(np.maximum(matrix.power(2).sum(axis=1), 1e-30)))


def largest(values: NDArray[Any], count: int) -> list[int]:
    """Return the indices of the largest positive values, largest first. Of equal ones, the earlier comes first."""
    cutoff = np.partition(values, -count)[-count] if 0 < count < len(values) else 0
    indices = np.flatnonzero((values >= cutoff) & (values > 0))
    return list(indices[np.argsort(-values[indices], kind="stable")][:count].tolist())
