"""Pages' counts as a matrix, and the ways to weigh it."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse, largest, sparse_unit_length
from linkscent.text.tfidf import SMALL_CORPUS

MAX_FEATURES = {"words": 25_000, "tree": 150_000}
Source = Literal["words", "tree"]
Weighting = Literal["tfidf", "presence", "by tag", "fisher"]


class Counts:
    """Takes a page's counts at a time, so that the pages need not stay in memory."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._columns, self._counts, self._ends = array("i"), array("f"), [0]

    def add(self, counts: Mapping[str, int]) -> None:
        self._columns.extend([self._numbers.setdefault(name, len(self._numbers)) for name in counts])
        self._counts.extend(counts.values())
        self._ends.append(len(self._columns))

    def finish(self) -> tuple[list[str], Sparse]:
        parts = np.array(self._counts, np.float32), np.array(self._columns, np.int32), np.array(self._ends, np.int32)
        return list(self._numbers), csr_array(parts, shape=(len(self._ends) - 1, len(self._numbers)))


def useful_columns(counts: Sparse, source: Source) -> list[int]:
    """Those that two pages have, unless there are few pages."""
    pages_with = np.bincount(counts.indices, minlength=counts.shape[1])
    return largest(pages_with * (pages_with >= 1 + (counts.shape[0] > SMALL_CORPUS)), MAX_FEATURES[source])


@dataclass(frozen=True)
class Features:
    source: Source
    weighting: Weighting
    names: Sequence[str]
    scales: Floats  # idf; for Fisher scores, each outcome's chance in its context

    @classmethod
    def fit(cls, source: Source, weighting: Weighting, names: Sequence[str], counts: Sparse) -> Self:
        idf = np.log((counts.shape[0] + 1) / np.maximum(np.bincount(counts.indices, minlength=len(names)), 1))
        features = cls(source, weighting, names, idf.astype(np.float32))
        if weighting != "fisher":
            return features
        totals = np.asarray(counts.sum(axis=0), np.float32) + 1
        chances = totals / np.bincount(features.contexts, totals)[features.contexts]
        return cls(source, weighting, names, chances.astype(np.float32))

    @cached_property
    def contexts(self) -> Ints:
        """For each feature of the tree, the number of its context."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(name.partition(" ")[0], len(numbers)) for name in self.names], np.int32)

    @cached_property
    def _blocks(self) -> Ints:
        """A block for each tag's words, and one for all the structure."""
        numbers: dict[str, int] = {}
        tags = (name.partition(" ")[0] for name in self.names)
        return np.array([numbers.setdefault(">" if ">" in tag else tag, len(numbers)) for tag in tags], np.int32)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    def count(self, pages: Iterable[Mapping[str, int]]) -> Sparse:
        columns, counts, ends = array("i"), array("f"), [0]
        for page in pages:
            known = [name for name in page if name in self._columns]
            columns.extend(map(self._columns.__getitem__, known))
            counts.extend(map(page.__getitem__, known))
            ends.append(len(columns))
        parts = np.array(counts, np.float32), np.array(columns, np.int32), np.array(ends, np.int32)
        return csr_array(parts, shape=(len(ends) - 1, len(self.names)))

    def weigh(self, counts: Sparse) -> Sparse:
        weights = counts.copy()
        if self.weighting == "presence":
            # Once each, since words come in bursts. Scaled, or a long page would be certain of its class.
            weights.data[:] = 1
            return sparse_unit_length(weights)
        if self.weighting == "fisher":
            # The gradient by a chance p is count / p, and its information 1 / p. Then the usual root of that.
            weights.data = np.sqrt(counts.data / np.sqrt(self.scales[counts.indices]))
        else:
            weights.data = np.log1p(counts.data) * self.scales[counts.indices] ** (1 if self.source == "words" else 0.5)
        if self.weighting != "tfidf":
            # Each tag's part at unit length, so that a title counts beside a long body.
            rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
            parts = rows * (self._blocks.max(initial=0) + 1) + self._blocks[counts.indices]
            weights.data /= np.sqrt(np.maximum(np.bincount(parts, weights.data**2)[parts], 1e-9))
        return sparse_unit_length(weights)
