"""A trained classifier: how it weighs a page's counts, what it predicts, and the folder that it is saved in."""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, get_args

import numpy as np
from scipy.special import expit, log_expit, softmax

from linkscent.classify.network import LogisticNetwork
from linkscent.core.arrays import Flags, Floats, Ints, Sparse, sparse_unit_length
from linkscent.core.errors import ModelError
from linkscent.model import storage
from linkscent.parse.tag_tree import PageCounts
from linkscent.text.tfidf import CountMatrix, document_frequencies, inverse_document_frequency, tfidf

Source = Literal["words", "tree"]
Weighting = Literal["tfidf", "presence", "by tag", "fisher"]
Hint = Sequence[str]  # for a crawl's links: the words that a label's pages share, and then some of their titles
FORMAT = 1
MANIFEST, ARRAYS = "classifier.json", "arrays.npz"
MARKERS = (MANIFEST, ARRAYS)
_PARTS = ("weights", "biases", "outer")


@dataclass(frozen=True)
class Features:
    source: Source
    weighting: Weighting
    names: Sequence[str]
    scales: Floats  # idf; for Fisher scores, each outcome's probability in its context

    @classmethod
    def fit(cls, source: Source, weighting: Weighting, names: Sequence[str], counts: Sparse) -> Self:
        idf = inverse_document_frequency(document_frequencies(counts), counts.shape[0])
        features = cls(source, weighting, names, idf)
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

    def count(self, pages: Iterable[PageCounts]) -> Sparse:
        counts = CountMatrix(self._columns)
        for page in pages:
            counts.add(getattr(page, self.source))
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


@dataclass(frozen=True)
class Classifier:
    """A classifier of pages. `train_classifier` or `load_classifier` gives one, and `classify` applies it.

    It has its `labels`, whether they are `exclusive` (every page has exactly one), and the `facts` of its training.
    """

    labels: Sequence[str]
    exclusive: bool
    features: Features
    network: LogisticNetwork
    gate: LogisticNetwork | None  # for a modular network, the probability of each meta-topic
    groups: Ints  # each label's meta-topic
    calibration: Floats  # (2, labels): slopes and offsets for the log odds
    hints: Mapping[str, Hint] = field(default_factory=dict)
    facts: Mapping[str, object] = field(default_factory=dict)  # how it was trained and how well it did, for its card

    def log_odds(self, counts: Sparse) -> Floats:
        """Return the (pages, labels) log odds before calibration, for a (pages, features) matrix of counts."""
        inputs = self.features.weigh(counts)
        log_odds = self.network.log_odds(inputs)
        if not self.gate:
            return log_odds
        both = log_expit(log_odds.astype(float)) + log_expit(self.gate.log_odds(inputs).astype(float))[:, self.groups]
        return np.asarray(both - np.log(-np.expm1(np.minimum(both, -1e-12))), np.float32)

    def recognises(self, pages: Sequence[PageCounts]) -> Flags:
        """Return whether each page has any word, and any feature that the classifier has seen."""
        return np.asarray((np.diff(self.features.count(pages).indptr) > 0) & [bool(page.words) for page in pages])

    def probabilities(self, pages: Sequence[PageCounts]) -> Floats:
        """Return the calibrated (pages, labels) probabilities, for the pages' counts of words and tags."""
        return calibrated(self.log_odds(self.features.count(pages)), self.calibration, self.exclusive)


def calibrated(log_odds: Floats, calibration: Floats, exclusive: bool) -> Floats:
    scaled = log_odds * calibration[0] + calibration[1]
    return np.asarray(softmax(scaled, axis=1) if exclusive else expit(scaled), np.float32)


def decisions(probabilities: Floats, exclusive: bool) -> Flags:
    """Choose each page's likeliest label, or where labels overlap, those that are more likely than not."""
    if exclusive:
        return np.asarray(np.eye(probabilities.shape[1], dtype=bool)[probabilities.argmax(axis=1)])
    return probabilities >= 0.5


def is_classifier(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def save_classifier(classifier: Classifier, folder: Path) -> None:
    features = classifier.features
    arrays = {"scales": features.scales, "groups": classifier.groups, "calibration": classifier.calibration}
    for name, network in (("network", classifier.network), ("gate", classifier.gate)):
        if network:
            arrays |= {f"{name}_{part}": getattr(network, part) for part in _PARTS}
    archive = storage.dump_arrays(arrays)
    manifest = {"format": FORMAT, "facts": classifier.facts, "labels": classifier.labels, "hints": classifier.hints}
    manifest |= {"exclusive": classifier.exclusive, "source": features.source, "weighting": features.weighting}
    manifest |= {"crc32": zlib.crc32(archive), "features": features.names}
    files = {ARRAYS: archive, MANIFEST: json.dumps(manifest).encode(), storage.CARD: _card(classifier).encode()}
    storage.write_folder(files, folder, MARKERS)


def load_classifier(folder: str | Path) -> Classifier:
    """Return the `Classifier` that was saved in `folder`. Raises `ModelError` if it is missing or damaged."""
    if not is_classifier(folder := Path(folder)):
        raise ModelError(f"There is no classifier at {folder}. `linkscent classify LABELS --save FOLDER` writes one.")
    with storage.reporting_damage(f"The classifier in {folder}"):
        files = {name: (folder / name).read_bytes() for name in MARKERS}
        manifest = storage.load_json(files, MANIFEST)
        if manifest["format"] != FORMAT:
            raise ModelError(
                f"The classifier in {folder} has format {manifest['format']}. Upgrade linkscent to read it."
            )
        if zlib.crc32(files[ARRAYS]) != manifest["crc32"]:
            raise ValueError(f"{ARRAYS} doesn't match its checksum")
        arrays = storage.load_arrays(files[ARRAYS])
        if manifest["source"] not in get_args(Source) or manifest["weighting"] not in get_args(Weighting):
            raise ValueError("its method is unknown")
        classifier = Classifier(
            manifest["labels"],
            manifest["exclusive"],
            Features(manifest["source"], manifest["weighting"], manifest["features"], arrays["scales"]),
            LogisticNetwork(*(arrays[f"network_{part}"] for part in _PARTS)),
            LogisticNetwork(*(arrays[f"gate_{part}"] for part in _PARTS)) if "gate_weights" in arrays else None,
            arrays["groups"],
            arrays["calibration"],
            dict(manifest["hints"]),
            dict(manifest["facts"]),
        )
        outputs = classifier.probabilities([PageCounts({}, {})]).shape
        if outputs != (1, len(classifier.labels)) or set(classifier.hints) != set(classifier.labels):
            raise ValueError("its parts don't fit each other")
    return classifier


def _card(classifier: Classifier) -> str:
    return (
        "# A linkscent classifier\n\nUse it with `linkscent classify FOLDER` or `linkscent crawl --classifier FOLDER`."
        " It holds the words of the pages it was trained on, and a few of their titles."
        f"\n\n{storage.facts_table(classifier.facts)}"
    )
