"""The forward pass of a BERT network, over the float32 weights of a safetensors file."""

import json
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats

HEAD_SIZE = 32  # as in all MiniLM networks
EPSILON = 1e-12


class Bert:
    """The file is mapped into memory, so the embeddings of words that never occur aren't read."""

    def __init__(self, path: Path) -> None:
        content = np.asarray(np.memmap(path, np.uint8, "r"))
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        self._weights: dict[str, Floats] = {
            name: content[start:][slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
            for name, entry in json.loads(content[8:start].tobytes()).items()
            if entry.get("dtype") == "F32"
        }
        self._layers = sum(name.endswith("query.weight") for name in self._weights)

    def __call__(self, ids: NDArray[np.int64]) -> Floats:
        """(texts, tokens, size) from (texts, tokens). There is no padding."""
        word, position, kind = (
            self._weights[f"embeddings.{it}_embeddings.weight"] for it in ("word", "position", "token_type")
        )
        states = self._normalised(word[ids] + position[: ids.shape[1]] + kind[0], "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            states = self._added(
                states, self._attention(states, f"{layer}.attention.self"), f"{layer}.attention.output"
            )
            states = self._added(states, _gelu(self._linear(states, f"{layer}.intermediate.dense")), f"{layer}.output")
        return states

    def _attention(self, states: Floats, name: str) -> Floats:
        queries, keys, values = (
            self._linear(states, f"{name}.{part}").reshape(*states.shape[:2], -1, HEAD_SIZE).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(2, 3) / math.sqrt(HEAD_SIZE)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(shares @ values / shares.sum(axis=-1, keepdims=True)).swapaxes(1, 2).reshape(states.shape)

    def _added(self, states: Floats, update: Floats, name: str) -> Floats:
        return self._normalised(states + self._linear(update, f"{name}.dense"), name)

    def _linear(self, states: Floats, name: str) -> Floats:
        rows = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T  # one product for all texts
        return (rows + self._weights[f"{name}.bias"]).reshape(*states.shape[:2], -1)

    def _normalised(self, states: Floats, name: str) -> Floats:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + EPSILON)
        return np.asarray(scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"])


def _gelu(values: Floats) -> Floats:
    """The usual approximation. The exact function would take as long as the rest of the network."""
    return np.asarray(0.5 * values * (1 + np.tanh(values * (0.7978846 + 0.0356774 * values * values))))
