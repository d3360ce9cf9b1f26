"""The training methods, and the cross-validation that chooses one, calibrates it and measures its quality."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from linkscent.classify.classifier import Classifier, Features, Source, Weighting, calibrated, decisions
from linkscent.classify.network import fit_fisher, fit_generative, fit_one_vs_rest
from linkscent.classify.topic_spotting import spot_topics
from linkscent.core.arrays import Flags, Floats, Indices, Ints, Sparse, largest
from linkscent.core.errors import ModelError, SettingsError
from linkscent.core.records import OnProgress
from linkscent.model.regression import fit_calibration
from linkscent.text.tfidf import usable_frequencies

REDUCED = ("terms", "lsi", "rel-lsi", "cd-lsi", "td-lsi")
REPRESENTATIONS = ("words", *REDUCED)
TREE_MODELS: dict[str, Weighting] = {"generative": "presence", "discriminative": "by tag", "fisher": "fisher"}
MAX_FEATURES = {"words": 25_000, "tree": 150_000}
FOLDS = 5
SELECTION_PAGES = 500  # held-out pages that are enough to compare methods, so a large set uses fewer folds for that
MARGIN = 0.005  # by which a method must beat a simpler one


class Method(NamedTuple):
    base: str
    hidden: bool = False
    modular: bool = False

    @classmethod
    def named(cls, name: str) -> Self:
        base, *extras = (part.strip() for part in name.lower().split("+"))
        if (base in REPRESENTATIONS and set(extras) <= {"hidden", "modular"}) or (base in TREE_MODELS and not extras):
            return cls(base, "hidden" in extras, "modular" in extras)
        raise SettingsError(
            f"There is no method '{name}'. Choose {', '.join(TREE_MODELS)}, or one of {', '.join(REPRESENTATIONS)},"
            " which can be followed by +hidden and +modular."
        )

    def __str__(self) -> str:
        return self.base + ("+hidden" if self.hidden else "") + ("+modular" if self.modular else "")

    @property
    def source(self) -> Source:
        return "tree" if self.base in TREE_MODELS else "words"


@dataclass(frozen=True)
class TrainingSet:
    labels: Sequence[str]
    truth: Flags  # (pages, labels)
    counts: Mapping[Source, tuple[list[str], Sparse]]  # the features' names, and (pages, features)

    @property
    def exclusive(self) -> bool:
        return bool((self.truth.sum(axis=1) == 1).all())


def fit_classifier(dataset: TrainingSet, rows: Indices, method: Method, seed: int = 0) -> tuple[Classifier, list[int]]:
    """Return an uncalibrated classifier of these rows alone, and the columns of the counts that it uses."""
    names, counts = dataset.counts[method.source]
    counts, truth = counts[rows], dataset.truth[rows]
    if not (columns := largest(usable_frequencies(counts), MAX_FEATURES[method.source])):
        raise ModelError("The labelled pages have no words to learn from.")
    counts = counts[:, columns]
    weighting = TREE_MODELS.get(method.base, "tfidf")
    features = Features.fit(method.source, weighting, [names[column] for column in columns], counts)
    inputs = features.weigh(counts)
    gate, groups = None, np.zeros(len(dataset.labels), np.int32)
    if method.base == "generative":
        network = fit_generative(inputs, features.contexts, truth, dataset.exclusive)
    elif method.base == "fisher":
        network = fit_fisher(inputs, truth, seed)
    elif method in (Method("words"), Method("discriminative")):
        network = fit_one_vs_rest(inputs, truth, seed)
    else:
        network, gate, groups = spot_topics(
            inputs, truth, method.base, hidden=method.hidden, modular=method.modular, seed=seed
        )
    identity = np.array([np.ones(len(groups)), np.zeros(len(groups))], np.float32)
    return Classifier(dataset.labels, dataset.exclusive, features, network, gate, groups, identity), columns


class LabelQuality(NamedTuple):
    pages: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Quality:
    """The quality of predictions for pages that the classifier had not seen."""

    micro_f1: float
    macro_f1: float
    break_even: float  # the precision where it equals recall, with all labels pooled
    by_label: dict[str, LabelQuality]

    @property
    def mean_f1(self) -> float:
        return (self.micro_f1 + self.macro_f1) / 2


def quality(labels: Sequence[str], truth: Flags, probabilities: Floats, exclusive: bool) -> Quality:
    predicted = decisions(probabilities, exclusive)
    right, positives, true = (predicted & truth).sum(axis=0), predicted.sum(axis=0), truth.sum(axis=0)
    f1 = 2 * right / np.maximum(positives + true, 1)
    precision, recall = right / np.maximum(positives, 1), right / np.maximum(true, 1)
    columns = [column.tolist() for column in (true, precision, recall, f1)]
    most_probable = np.argsort(-probabilities, axis=None, kind="stable")[: true.sum()]
    return Quality(
        float(2 * right.sum() / max(positives.sum() + true.sum(), 1)),
        float(f1[true > 0].mean()) if true.any() else 0,
        float(truth.ravel()[most_probable].mean()) if true.any() else 0,
        dict(zip(labels, map(LabelQuality._make, zip(*columns, strict=True)), strict=True)),
    )


def stratified_folds(truth: Flags, seed: int) -> Ints:
    """Each page's fold. Pages are dealt in order of their rarest label, so that every label is spread out."""
    sizes = truth.sum(axis=0)
    ranks = sizes * len(sizes) + np.arange(len(sizes))
    rarest = np.where(truth, ranks, (sizes.sum() + 1) * len(sizes)).min(axis=1)
    shuffled = np.random.default_rng(seed).permutation(len(truth))
    folds = np.empty(len(truth), np.int32)
    folds[shuffled[np.argsort(rarest[shuffled], kind="stable")]] = np.arange(len(truth)) % FOLDS
    return folds


class CrossValidator:
    def __init__(self, dataset: TrainingSet, seed: int, progress: OnProgress) -> None:
        self.tried: dict[str, float] = {}  # each method's mean of micro and macro F1
        self._dataset, self._seed, self._progress = dataset, seed, progress
        self._folds = stratified_folds(dataset.truth, seed)
        self._log_odds: dict[tuple[Method, int], Floats] = {}

    def choose(self) -> Method:
        """Try each representation with a linear network, and then the other networks on the best reduced one."""
        best = self._best(map(Method, ("words", *TREE_MODELS, *REDUCED)))
        base = max(REDUCED, key=self.tried.__getitem__)
        finalists = [best, Method(base, hidden=True)]
        if len(self._dataset.labels) > 3:
            finalists.append(Method(base, modular=True))
        return self._best(finalists)

    def finish(self, method: Method) -> tuple[Classifier, Quality]:
        """Train on all the pages. Each fold's quality is measured with a calibration from the other folds."""
        dataset, folds = self._dataset, np.unique(self._folds).tolist()
        log_odds, truth, page_folds = self._held_out(method, folds)
        probabilities = np.zeros_like(log_odds)
        for fold in folds:
            calibration = fit_calibration(log_odds[page_folds != fold], truth[page_folds != fold], dataset.exclusive)
            probabilities[page_folds == fold] = calibrated(log_odds[page_folds == fold], calibration, dataset.exclusive)
        self._progress("Training", 0, 1)
        classifier, _ = fit_classifier(dataset, np.arange(len(log_odds)), method, self._seed)
        self._progress("Training", 1, 1)
        classifier = replace(classifier, calibration=fit_calibration(log_odds, truth, dataset.exclusive))
        return classifier, quality(dataset.labels, truth, probabilities, dataset.exclusive)

    def _best(self, methods: Iterable[Method]) -> Method:
        dataset, best = self._dataset, None
        folds = np.unique(self._folds)[: math.ceil(SELECTION_PAGES * FOLDS / len(self._folds))].tolist()
        for method in methods:
            log_odds, truth, _ = self._held_out(method, folds)
            probabilities = calibrated(log_odds, fit_calibration(log_odds, truth, dataset.exclusive), dataset.exclusive)
            self.tried[str(method)] = quality(dataset.labels, truth, probabilities, dataset.exclusive).mean_f1
            if not best or self.tried[str(method)] > self.tried[str(best)] + MARGIN:
                best = method
        assert best
        return best

    def _held_out(self, method: Method, folds: Sequence[int]) -> tuple[Floats, Flags, Ints]:
        """The log odds, the labels and the fold of each page of these folds."""
        counts = self._dataset.counts[method.source][1]
        for done, fold in enumerate(folds):
            if (method, fold) not in self._log_odds:
                self._progress(f"Validating {method}", done, len(folds))
                kept, held = np.flatnonzero(self._folds != fold), np.flatnonzero(self._folds == fold)
                classifier, columns = fit_classifier(self._dataset, kept, method, self._seed)
                self._log_odds[method, fold] = classifier.log_odds(counts[held][:, columns])
        rows = np.concatenate([np.flatnonzero(self._folds == fold) for fold in folds])
        return np.vstack([self._log_odds[method, fold] for fold in folds]), self._dataset.truth[rows], self._folds[rows]
