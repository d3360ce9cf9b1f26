"""Cross-validation: it chooses the method, calibrates the chances, and says how good they are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, log_softmax

from linkscent.classify.classifier import SPOTTING, TREES, Classifier, Examples, Method, calibrated, decisions, train
from linkscent.core.arrays import Flags, Floats, Ints
from linkscent.core.progress import OnProgress

FOLDS = 5
ENOUGH_TO_CHOOSE = 500  # held-out pages; with more, fewer folds compare the methods
MARGIN = 0.005  # by which a method must beat a simpler one
OFFSET_PENALTY = 1


class LabelQuality(NamedTuple):
    pages: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Quality:
    """Of predictions for pages that the classifier had not seen."""

    micro_f1: float
    macro_f1: float
    break_even: float  # the precision where it equals recall, with all labels pooled
    by_label: dict[str, LabelQuality]

    @property
    def merit(self) -> float:
        return (self.micro_f1 + self.macro_f1) / 2


def quality(labels: Sequence[str], wanted: Flags, chances: Floats, exclusive: bool) -> Quality:
    said = decisions(chances, exclusive)
    right, claimed, true = (said & wanted).sum(axis=0), said.sum(axis=0), wanted.sum(axis=0)
    f1 = 2 * right / np.maximum(claimed + true, 1)
    precision, recall = right / np.maximum(claimed, 1), right / np.maximum(true, 1)
    columns = [column.tolist() for column in (true, precision, recall, f1)]
    surest = np.argsort(-chances, axis=None, kind="stable")[: true.sum()]
    return Quality(
        float(2 * right.sum() / max(claimed.sum() + true.sum(), 1)),
        float(f1[true > 0].mean()) if true.any() else 0,
        float(wanted.ravel()[surest].mean()) if true.any() else 0,
        dict(zip(labels, map(LabelQuality._make, zip(*columns, strict=True)), strict=True)),
    )


def deal_folds(wanted: Flags, seed: int) -> Ints:
    """Each page's fold. Pages are dealt in order of their rarest label, so that every label is spread out."""
    sizes = wanted.sum(axis=0)
    rarity = sizes * len(sizes) + np.arange(len(sizes))
    rarest = np.where(wanted, rarity, (sizes.sum() + 1) * len(sizes)).min(axis=1)
    shuffled = np.random.default_rng(seed).permutation(len(wanted))
    folds = np.empty(len(wanted), np.int32)
    folds[shuffled[np.argsort(rarest[shuffled], kind="stable")]] = np.arange(len(wanted)) % FOLDS
    return folds


def calibrate(odds: Floats, wanted: Flags, exclusive: bool) -> Floats:
    """One slope, and an offset for each label, by maximum likelihood on held-out log odds."""
    from scipy.optimize import minimize

    spread, middle = max(float(odds.std()), 1e-6), float(odds.mean())
    standard = (odds.astype(float) - middle) / spread
    # As Platt does, so that a few pages that are all told apart don't make it certain.
    doubt = 1 / (wanted.sum() + 2)
    targets = np.where(wanted, 1 - doubt, doubt / max(wanted.shape[1] - 1, 1))

    def loss(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        slope, shared, own = values[0], values[1], values[2:]
        scaled = slope * standard + shared + own
        logs = log_softmax(scaled, axis=1) if exclusive else log_expit(scaled)
        fit = (targets * logs).sum() + (0 if exclusive else ((1 - targets) * (logs - scaled)).sum())
        errors = np.exp(logs) - targets
        gradient = np.array([(errors * standard).sum(), errors.sum(), *errors.sum(axis=0) + OFFSET_PENALTY * own])
        return float(OFFSET_PENALTY * own @ own / 2 - fit), gradient

    start, bounds = np.zeros(2 + wanted.shape[1]), [(0.1, None), *[(None, None)] * (1 + wanted.shape[1])]
    slope, shared, *own = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
    return np.array([[slope / spread] * len(own), np.add(own, shared - slope * middle / spread)], np.float32)


class Validator:
    def __init__(self, examples: Examples, seed: int, progress: OnProgress) -> None:
        self.tried: dict[str, float] = {}  # each method's mean of micro and macro F1
        self._examples, self._seed, self._progress = examples, seed, progress
        self._folds = deal_folds(examples.wanted, seed)
        self._odds: dict[tuple[Method, int], Floats] = {}

    def choose(self) -> Method:
        """Each representation with a linear network; then, on the best for words, the other networks."""
        best = self._best(map(Method, (*SPOTTING[:1], *TREES, *SPOTTING[1:])))
        base = max(SPOTTING[1:], key=lambda name: self.tried[name])
        others = [Method(base, hidden=True), *[Method(base, modular=True)] * (len(self._examples.labels) > 3)]
        return self._best([best, *others])

    def finish(self, method: Method) -> tuple[Classifier, Quality]:
        """Trained on all the pages. Each fold's quality is measured with a calibration from the other folds."""
        examples, folds = self._examples, np.unique(self._folds).tolist()
        odds, wanted, owners = self._held_out(method, folds)
        chances = np.zeros_like(odds)
        for fold in folds:
            calibration = calibrate(odds[owners != fold], wanted[owners != fold], examples.exclusive)
            chances[owners == fold] = calibrated(odds[owners == fold], calibration, examples.exclusive)
        self._progress("Training", 0, 1)
        classifier, _ = train(examples, np.arange(len(odds), dtype=np.int32), method, self._seed)
        self._progress("Training", 1, 1)
        classifier = replace(classifier, calibration=calibrate(odds, wanted, examples.exclusive))
        return classifier, quality(examples.labels, wanted, chances, examples.exclusive)

    def _best(self, methods: Iterable[Method]) -> Method:
        examples, best = self._examples, None
        folds = np.unique(self._folds)[: -(-ENOUGH_TO_CHOOSE * FOLDS // len(self._folds))].tolist()
        for method in methods:
            odds, wanted, _ = self._held_out(method, folds)
            chances = calibrated(odds, calibrate(odds, wanted, examples.exclusive), examples.exclusive)
            self.tried[str(method)] = quality(examples.labels, wanted, chances, examples.exclusive).merit
            if not best or self.tried[str(method)] > self.tried[str(best)] + MARGIN:
                best = method
        assert best
        return best

    def _held_out(self, method: Method, folds: Sequence[int]) -> tuple[Floats, Flags, Ints]:
        """The log odds, the labels and the fold of each page of these folds."""
        counts = self._examples.counts[method.source][1]
        for done, fold in enumerate(folds):
            if (method, fold) not in self._odds:
                self._progress(f"Validating {method}", done, len(folds))
                kept, held = np.flatnonzero(self._folds != fold).astype(np.int32), np.flatnonzero(self._folds == fold)
                classifier, columns = train(self._examples, kept, method, self._seed)
                self._odds[method, fold] = classifier.odds(counts[held][:, columns])
        rows = np.concatenate([np.flatnonzero(self._folds == fold) for fold in folds])
        return np.vstack([self._odds[method, fold] for fold in folds]), self._examples.wanted[rows], self._folds[rows]
