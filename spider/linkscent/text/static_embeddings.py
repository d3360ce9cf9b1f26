"""Static embeddings: a vector for each token, whose sum over a text estimates the English encoder's vector of it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats, unit_length
from linkscent.core.data_paths import bundled

ROW = np.dtype([("scale", "<f4"), ("vector", "i1", 384)])


@cache
def bundled_embeddings() -> NDArray[Any]:
    return np.asarray(np.load(bundled("models") / "static" / "embeddings.npy", mmap_mode="r"))


def embed(table: NDArray[Any], texts: Sequence[Sequence[int]]) -> Floats:
    """Vectors of unit length, from each text's tokens. One doesn't depend on the other texts."""
    scales, vectors = table["scale"], table["vector"]
    sums = np.zeros((len(texts), vectors.shape[1]), np.float32)
    for row, tokens in zip(sums, texts, strict=True):
        distinct = sorted(set(tokens))
        row[:] = scales[distinct] @ vectors[distinct]
    return unit_length(sums)
