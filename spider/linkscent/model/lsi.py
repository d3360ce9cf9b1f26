"""Latent semantic indexing: the truncated singular value decomposition of a sparse matrix."""

import numpy as np

from linkscent.core.arrays import Floats, Sparse

POWER_ITERATIONS = 4


def latent_axes(matrix: Sparse, count: int, seed: int = 0) -> Floats:
    """(columns, at most `count`): the leading right singular vectors, each with its larger end positive.

    Of a link matrix, they are the authority vectors of HITS.
    """
    from sklearn.utils.extmath import randomized_svd

    if not matrix.nnz:
        return np.zeros((matrix.shape[1], 0), np.float32)
    _, values, axes = randomized_svd(matrix, min(count, *matrix.shape), n_iter=POWER_ITERATIONS, random_state=seed)
    axes = axes[values > 1e-4 * values[0]]
    return np.ascontiguousarray(axes.T * np.where((axes**3).sum(axis=1) < 0, -1, 1), np.float32)
