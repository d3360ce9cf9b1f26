"""A trained classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, log_expit, softmax

from linkscent.classify.features import Features
from linkscent.classify.network import LogisticNetwork
from linkscent.core.arrays import Flags, Floats, Ints, Sparse
from linkscent.parse.tag_tree import PageCounts

Hint = Sequence[str]  # for a crawl's links: the words that a label's pages share, and then some of their titles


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
        counts = self.features.count(getattr(page, self.features.source) for page in pages)
        return np.asarray((np.diff(counts.indptr) > 0) & [bool(page.words) for page in pages])

    def probabilities(self, pages: Sequence[PageCounts]) -> Floats:
        """Return the calibrated (pages, labels) probabilities, for the pages' counts of words and tags."""
        counts = self.features.count(getattr(page, self.features.source) for page in pages)
        return calibrated(self.log_odds(counts), self.calibration, self.exclusive)


def calibrated(log_odds: Floats, calibration: Floats, exclusive: bool) -> Floats:
    scaled = log_odds * calibration[0] + calibration[1]
    return np.asarray(softmax(scaled, axis=1) if exclusive else expit(scaled), np.float32)


def decisions(probabilities: Floats, exclusive: bool) -> Flags:
    """Choose each page's likeliest label, or where labels overlap, those that are more likely than not."""
    if exclusive:
        return np.asarray(np.eye(probabilities.shape[1], dtype=bool)[probabilities.argmax(axis=1)])
    return probabilities >= 0.5
