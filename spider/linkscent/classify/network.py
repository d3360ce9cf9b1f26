"""The logistic network that every classifier is, with or without a hidden layer, and the ways to fit one.

`fit_generative` and `fit_fisher` are models of a page's tag tree, after Denoyer and Gallinari. A node's tag depends on
its parent's and on the one before it, and its words on its tag. The log-likelihood is then linear in the counts of
`PageCounts.tree`, so their discriminative model is `fit_one_vs_rest` on those.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from linkscent.core.arrays import Flags, Floats, Ints, Sparse

CERTAIN_ODDS = 8
INVERSE_PENALTY, HIDDEN_PENALTY = 30, 0.03
HIDDEN_ITERATIONS = 80
BALANCE = 0.75  # 1 would weigh a label's pages as much in all as the others
PRIOR_COUNT = 0.005


@dataclass(frozen=True)
class LogisticNetwork:
    weights: Floats  # (inputs, units)
    biases: Floats
    # With a hidden layer, (units + 1, outputs), the biases last. Without one it has no rows.
    outer: Floats

    @classmethod
    def linear(cls, weights: Floats, biases: Floats) -> Self:
        no_outer = np.zeros((0, len(biases)), np.float32)
        return cls(np.asarray(weights, np.float32), np.asarray(biases, np.float32), no_outer)

    @classmethod
    def concatenate(cls, networks: Sequence["LogisticNetwork"]) -> Self:
        """Join networks that take the same inputs into one with all their outputs."""
        weights = np.hstack([network.weights for network in networks])
        biases = np.hstack([network.biases for network in networks])
        if not len(networks[0].outer):
            return cls.linear(weights, biases)
        from scipy.linalg import block_diag  # it loads slowly, and only training needs it

        outer_weights = block_diag(*(network.outer[:-1] for network in networks))
        outer = np.vstack([outer_weights, np.hstack([network.outer[-1] for network in networks])])
        return cls(weights, biases, outer.astype(np.float32))

    def log_odds(self, inputs: Sparse | Floats) -> Floats:
        """Return (pages, outputs)."""
        units = inputs @ self.weights + self.biases
        return np.asarray(expit(units) @ self.outer[:-1] + self.outer[-1] if len(self.outer) else units, np.float32)

    def with_projection(self, projection: Sparse | Floats) -> "LogisticNetwork":
        """Return the network that first multiplies its inputs by `projection`."""
        return LogisticNetwork(np.asarray(projection @ self.weights, np.float32), self.biases, self.outer)


def fit_one_vs_rest(inputs: Sparse, truth: Flags, seed: int) -> LogisticNetwork:
    """Fit a logistic regression for each label of the (pages, labels) `truth`."""
    return LogisticNetwork.concatenate([fit_network(inputs, column, 0, seed) for column in truth.T])


def fit_network(inputs: Sparse | Floats, truth: Flags, hidden: int, seed: int = 0) -> LogisticNetwork:
    """Fit one output by penalised cross-entropy. `hidden` is the number of hidden units, or 0 for none."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    if truth.all() or not truth.any():
        return _constant(inputs.shape[1], hidden, CERTAIN_ODDS if truth.any() else -CERTAIN_ODDS)
    # A rare label's few pages count for more, or the penalty would silence them.
    weights = np.where(truth, max((~truth).sum() / truth.sum(), 1) ** BALANCE, 1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # stopping early is a penalty too
        if not hidden:
            solver, tolerance = ("lbfgs", 1e-5) if isinstance(inputs, np.ndarray) else ("liblinear", 1e-3)
            model = LogisticRegression(C=INVERSE_PENALTY, solver=solver, random_state=seed, tol=tolerance)
            model.fit(inputs, truth, sample_weight=weights)
            return LogisticNetwork.linear(model.coef_.T, model.intercept_)
        options = {"solver": "lbfgs", "alpha": HIDDEN_PENALTY, "max_iter": HIDDEN_ITERATIONS, "tol": 1e-6}
        model = MLPClassifier((hidden,), "logistic", random_state=seed, **options)
        model.fit(inputs, truth, sample_weight=weights)
    parts = model.coefs_[0], model.intercepts_[0], np.vstack([model.coefs_[1], model.intercepts_[1]])
    return LogisticNetwork(*(part.astype(np.float32) for part in parts))


def _constant(inputs: int, hidden: int, log_odds: float) -> LogisticNetwork:
    weights, output = np.zeros((inputs, 1), np.float32), np.array([[0], [log_odds]], np.float32)
    return LogisticNetwork(weights, output[0], output) if hidden else LogisticNetwork.linear(weights, output[1])


def fit_generative(counts: Sparse, contexts: Ints, truth: Flags, exclusive: bool) -> LogisticNetwork:
    """Fit a model for each label by maximum likelihood; where labels overlap, against one of the other pages."""
    with_label = np.asarray(counts.T @ truth.astype(np.float32))
    weights = _log_probabilities(with_label, contexts)
    if exclusive:
        weights -= weights.mean(axis=1, keepdims=True)
    else:
        weights -= _log_probabilities(np.asarray(counts.sum(axis=0))[:, None] - with_label, contexts)
    return LogisticNetwork.linear(weights, np.zeros(truth.shape[1], np.float32))


def _log_probabilities(counts: Floats, contexts: Ints) -> Floats:
    smoothed = np.maximum(counts, 0) + PRIOR_COUNT
    totals = np.column_stack([np.bincount(contexts, column) for column in smoothed.T])
    return np.asarray(np.log(smoothed / totals[contexts]), np.float32)


def fit_fisher(scores: Sparse, truth: Flags, seed: int) -> LogisticNetwork:
    """Fit a support vector machine for each label on the Fisher scores, under the model of all the pages."""
    from sklearn.svm import LinearSVC

    def fit(column: Flags) -> LogisticNetwork:
        if column.all() or not column.any():
            return fit_network(scores, column, 0)
        svm = LinearSVC(C=1, class_weight="balanced", random_state=seed, tol=0.01, max_iter=10_000).fit(scores, column)
        return LogisticNetwork.linear(svm.coef_.T, svm.intercept_)

    return LogisticNetwork.concatenate([fit(column) for column in truth.T])
