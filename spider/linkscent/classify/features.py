"""A classifier's features: which counts of a page it uses, and how it weighs them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from linkscent.core.arrays import Floats, Ints, Sparse, sparse_unit_length
from linkscent.text.tfidf import CountMatrix, document_frequencies, inverse_document_frequency, tfidf

Source = Literal["words", "tree"]
Weighting = Literal["tfidf", "presence", "by tag", "fisher"]


@dataclass(frozen=True)
class Features:
    source: Source
    weighting: Weighting
    names: Sequence[str]
    scales: Floats  # idf; for Fisher scores, each outcome's probability in its context

    @classmethod
    def fit(cls, source: Source, weighting: Weighting, names: Sequence[str], counts: Sparse) -> Self:
        features = cls(
            source, weighting, names, inverse_document_frequency(document_frequencies(counts), counts.shape[0])
        )
        if weighting != "fisher":
            return features
        totals = np.asarray(counts.sum(axis=0), np.float32) + 1
        probabilities = totals / np.bincount(features.contexts, totals)[features.contexts]
        return cls(source, weighting, names, probabilities.astype(np.float32))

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
        counts = CountMatrix(self._columns)
        for page in pages:
            counts.add(page)
        return counts.matrix()

    def weigh(self, counts: Sparse) -> Sparse:
        weights = counts.copy()
        if self.weighting == "presence":
            # Once each, since words come in bursts. Scaled, or a long page would be certain of its class.
            weights.data[:] = 1
            return sparse_unit_length(weights)
        if self.weighting == "fisher":
            # The gradient by a probability p is count / p, and its information 1 / p. Then the usual root of that.
            weights.data = np.sqrt(counts.data / np.sqrt(self.scales[counts.indices]))
        else:
            weights.data = tfidf(counts.data, self.scales[counts.indices] ** (1 if self.source == "words" else 0.5))
        if self.weighting != "tfidf":
            # Each tag's part at unit length, so that a title counts beside a long body.
            rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
            parts = rows * (self._blocks.max(initial=0) + 1) + self._blocks[counts.indices]
            weights.data /= np.sqrt(np.maximum(np.bincount(parts, weights.data**2)[parts], 1e-9))
        return sparse_unit_length(weights)
