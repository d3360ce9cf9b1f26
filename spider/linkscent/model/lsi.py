"""Latent semantic indexing: the truncated singular value decomposition of a sparse matrix."""

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Sparse

POWER_ITERATIONS, SPARE_AXES = 4, 10


def latent_axes(matrix: Sparse, count: int, seed: int = 0) -> Floats:
    """(columns, at most `count`): the leading right singular vectors, each with its larger end positive.

    Of a link matrix, they are the authority vectors of HITS.
    """
    from scipy.linalg import qr, svd  # they load slowly. Unlike numpy's, they work in single precision.

    if not matrix.nnz:
        return np.zeros((matrix.shape[1], 0), np.float32)
    # Subspace iteration from a random start (Halko, Martinsson and Tropp). Factorising a basis of the long side costs
    # more than the products do, so until the end only the short side's is kept orthonormal.
    is_wide, count = matrix.shape[0] < matrix.shape[1], min(count, *matrix.shape)
    tall = csr_array(matrix.T) if is_wide else matrix
    short = np.random.RandomState(seed).normal(size=(tall.shape[1], count + SPARE_AXES)).astype(np.float32)
    for _ in range(POWER_ITERATIONS):
        short = qr(tall.T @ (tall @ short), mode="economic")[0]
    long = qr(tall @ short, mode="economic")[0]
    left, values, right = svd((tall.T @ long).T, full_matrices=False)
    axes, values = left[:, :count].T @ long.T if is_wide else right[:count], values[:count]
    axes = axes[values > 1e-4 * values[0]]
    return np.ascontiguousarray(axes.T * np.where((axes * axes * axes).sum(axis=1) < 0, -1, 1), np.float32)
