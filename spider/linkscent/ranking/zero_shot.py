"""Zero-shot classification: whether a text is nearer to the phrase than to any other broad label.

A page on garlic is far from "food", but it is farther from every other subject. Its cosine alone doesn't show that.
"""

import tomllib

import numpy as np
from scipy.special import expit

from linkscent.core.arrays import Floats
from linkscent.core.data_paths import bundled
from linkscent.text.encoder import Encoder

SYNONYM_COSINE = 0.52  # a label that is this near to the phrase is no alternative to it
WEIGHT = 0.6  # below 1, or a page that is far from everything would do well
TEMPERATURE = 0.03  # of the soft maximum over the labels
KIND_LEAD, KIND_SCALE = 0.1, 0.07  # in cosines. Short subjects are nearer to any phrase than kinds are.

_vectors_by_encoder: dict[int, list[Floats]] = {}


def _label_vectors(encoder: Encoder) -> list[Floats]:
    """Of the subjects, and of the kinds of page."""
    if encoder.fingerprint not in _vectors_by_encoder:
        labels = tomllib.loads((bundled("models") / "ranker" / "labels.toml").read_text("utf-8"))
        fresh = encoder.with_empty_cache()  # or the vectors would depend on what else has been encoded
        _vectors_by_encoder[encoder.fingerprint] = [fresh.encode(labels[name]) for name in ("subjects", "kinds")]
    return _vectors_by_encoder[encoder.fingerprint]


class AlternativeLabels:
    """A phrase competes with the subjects as far as it is like one, and otherwise with the kinds of page."""

    def __init__(self, encoder: Encoder, phrase_vectors: Floats) -> None:
        labels = _label_vectors(encoder)
        subjects, kinds = cosines = [(vectors @ phrase_vectors.T).max(axis=1) for vectors in labels]
        self._labels = [vectors[near < SYNONYM_COSINE] for vectors, near in zip(labels, cosines, strict=True)]
        self.kind_share = float(expit((kinds.max() - subjects.max() + KIND_LEAD) / KIND_SCALE))

    def competition(self, vectors: Floats) -> Floats:
        """What to take off each vector's cosine with the phrase, for the labels that are nearest to it."""
        best = np.zeros(len(vectors), np.float32)
        for share, labels in zip((1 - self.kind_share, self.kind_share), self._labels, strict=True):
            best += share * TEMPERATURE * np.log1p(np.exp(vectors @ labels.T / TEMPERATURE).sum(axis=1))
        return WEIGHT * best
