"""The trained weights of the page models and the link ranker. models/ranker/README.md is their card."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.data_paths import bundled
from linkscent.core.errors import ModelError

# "page" judges a page's own text, "score" judges it among the others, and "links" ranks links.
Stage = Literal["page", "score", "links"]
UNLISTED = 0, 0, 1  # a link feature that the file lacks starts at 0, and is learned during the crawl


class Mode(NamedTuple):
    """Each has weights of its own."""

    with_encoder: bool
    by_example: bool = False

    def __str__(self) -> str:
        return ("encoder" if self.with_encoder else "words") + "_by_example" * self.by_example


@dataclass(frozen=True)
class Weights:
    """A feature's row has its weight where pages vary in topic, and where they are alike.

    A link feature's row ends with how far a crawl may readily move that weight.
    """

    threshold: float  # the score from which a page counts as on topic
    tables: Mapping[str, Mapping[Stage, Mapping[str, Sequence[float]]]]

    def of(self, mode: Mode, stage: Stage, names: Sequence[str], uniformity: float = 0) -> Floats:
        """`uniformity` is from 0, where pages vary, to 1."""
        table = self.tables[str(mode)][stage]
        if stage != "links" and (missing := [name for name in names if name not in table]):
            raise ModelError(f"The ranker's weights lack {', '.join(missing)} in [{mode}.{stage}]. Train them again.")
        rows = np.array([table.get(name, UNLISTED)[:2] for name in names])
        return np.asarray(rows @ [1 - uniformity, uniformity], np.float32)

    def spreads(self, mode: Mode, names: Sequence[str]) -> Floats:
        return np.array([self.tables[str(mode)]["links"].get(name, UNLISTED)[2] for name in names], np.float32)


@cache
def bundled_weights() -> Weights:
    tables = tomllib.loads((bundled("models") / "ranker" / "weights.toml").read_text("utf-8"))
    return Weights(tables.pop("threshold"), tables)
