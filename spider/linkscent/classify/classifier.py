"""A trained classifier, and the methods that train one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, softmax

from linkscent.classify import methods
from linkscent.classify.features import Features, Source, Weighting, useful_columns
from linkscent.classify.methods import Network, spot_topics
from linkscent.core.arrays import Flags, Floats, Ints, Sparse
from linkscent.core.errors import ModelError, SettingsError
from linkscent.parse.tag_tree import PageCounts

SPOTTING = ("words", "terms", "lsi", "rel-lsi", "cd-lsi", "td-lsi")
TREES: dict[str, Weighting] = {"generative": "presence", "discriminative": "by tag", "fisher": "fisher"}


Hint = Sequence[str]  # for a crawl's links: the words that a label's pages share, and then some of their titles


class Method(NamedTuple):
    base: str
    hidden: bool = False
    modular: bool = False

    @classmethod
    def named(cls, name: str) -> Self:
        base, *extras = (part.strip() for part in name.lower().split("+"))
        if base not in (*SPOTTING, *TREES) or not {*extras} <= ({"hidden", "modular"} if base in SPOTTING else set()):
            raise SettingsError(
                f"There is no method '{name}'. Choose {', '.join(TREES)}, or one of {', '.join(SPOTTING)},"
                " which can be followed by +hidden and +modular."
            )
        return cls(base, "hidden" in extras, "modular" in extras)

    def __str__(self) -> str:
        return self.base + "+hidden" * self.hidden + "+modular" * self.modular

    @property
    def source(self) -> Source:
        return "tree" if self.base in TREES else "words"


@dataclass(frozen=True)
class Examples:
    """Labelled pages."""

    labels: Sequence[str]
    wanted: Flags  # (pages, labels)
    counts: Mapping[Source, tuple[list[str], Sparse]]  # the features' names, and (pages, features)

    @property
    def exclusive(self) -> bool:
        return bool((self.wanted.sum(axis=1) == 1).all())


@dataclass(frozen=True)
class Classifier:
    labels: Sequence[str]
    exclusive: bool  # whether every page has exactly one
    features: Features
    network: Network
    gate: Network | None  # for a modular network, the chance of each meta-topic
    groups: Ints  # each label's meta-topic
    calibration: Floats  # (2, labels): slopes and offsets for the log odds
    hints: Mapping[str, Hint] = field(default_factory=dict)
    facts: Mapping[str, object] = field(default_factory=dict)  # how it was trained and how well it did, for its card

    def odds(self, counts: Sparse) -> Floats:
        """(pages, labels), before calibration."""
        inputs = self.features.weigh(counts)
        odds = self.network.odds(inputs)
        if not self.gate:
            return odds
        both = log_expit(odds.astype(float)) + log_expit(self.gate.odds(inputs).astype(float))[:, self.groups]
        return np.asarray(both - np.log(-np.expm1(np.minimum(both, -1e-12))), np.float32)

    def knows(self, pages: Sequence[PageCounts]) -> Flags:
        """Whether each page has any word, and anything that the classifier has seen."""
        counts = self.features.count(getattr(page, self.features.source) for page in pages)
        return np.asarray((np.diff(counts.indptr) > 0) & [bool(page.words) for page in pages])

    def probabilities(self, pages: Sequence[PageCounts]) -> Floats:
        """(pages, labels)."""
        counts = self.features.count(getattr(page, self.features.source) for page in pages)
        return calibrated(self.odds(counts), self.calibration, self.exclusive)


def calibrated(odds: Floats, calibration: Floats, exclusive: bool) -> Floats:
    scaled = odds * calibration[0] + calibration[1]
    return np.asarray(softmax(scaled, axis=1) if exclusive else expit(scaled), np.float32)


def decisions(chances: Floats, exclusive: bool) -> Flags:
    return np.asarray(np.eye(chances.shape[1], dtype=bool)[chances.argmax(axis=1)] if exclusive else chances >= 0.5)


def train(examples: Examples, rows: Ints, method: Method, seed: int = 0) -> tuple[Classifier, list[int]]:
    """On these rows alone, its vocabulary included. Also returns the columns of the examples' counts that it uses."""
    names, counts = examples.counts[method.source]
    counts, wanted = counts[rows], examples.wanted[rows]
    if not (columns := useful_columns(counts, method.source)):
        raise ModelError("The labelled pages have no words to learn from.")
    counts, gate, groups = counts[:, columns], None, np.zeros(wanted.shape[1], np.int32)
    features = Features.fit(method.source, TREES.get(method.base, "tfidf"), [names[at] for at in columns], counts)
    inputs = features.weigh(counts)
    if method.base == "generative":
        network = methods.generative(inputs, features, wanted, examples.exclusive)
    elif method.base in TREES:
        network = (methods.fisher if method.base == "fisher" else methods.discriminative)(inputs, wanted, seed)
    else:
        network, gate, groups = spot_topics(inputs, wanted, *method, seed)
    plain = np.outer([1, 0], np.ones(len(groups))).astype(np.float32)
    return Classifier(examples.labels, examples.exclusive, features, network, gate, groups, plain), columns
