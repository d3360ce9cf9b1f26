"""Names for the array types that pass between layers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float32]
Flags: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.int32]
Sparse: TypeAlias = csr_array[np.float32, tuple[int, int]]


def unit_rows(matrix: Floats) -> Floats:
    """Scale each row to sum to 1. A row of zeros stays one."""
    totals = matrix.sum(axis=-1, keepdims=True)
    return np.asarray(matrix / np.where(totals > 0, totals, 1), np.float32)
