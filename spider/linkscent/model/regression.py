"""Regression solvers: ridge regression, a conditional logit, and the calibration of log odds.

They don't use scikit-learn, whose import would add to the start of every crawl.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Doubles, Flags, Floats, Ints

NEWTON_STEPS, NEWTON_TOLERANCE = 50, 0.01
OFFSET_PENALTY = 1
MIN_SLOPE = 0.1


def ridge(inputs: NDArray[Any], targets: NDArray[Any], penalty: float) -> Floats:
    """Return the (columns,) weights w that minimise |inputs w - targets|^2 + penalty |w|^2, with no intercept.

    It is solved over the rows or the columns of `inputs`, whichever are fewer.
    """
    rows, columns = inputs.shape
    if rows < columns:
        return np.asarray(kernel_ridge(inputs @ inputs.T, targets, penalty) @ inputs, np.float32)
    return np.asarray(kernel_ridge(inputs.T @ inputs, targets @ inputs, penalty), np.float32)


def kernel_ridge(kernel: NDArray[Any], targets: NDArray[Any], penalty: float) -> Doubles:
    """Return the (rows,) dual weights for a (rows, rows) kernel matrix. They give a Gaussian process's mean too."""
    return np.asarray(np.linalg.solve(kernel + penalty * np.eye(len(kernel)), targets), np.float64)


@dataclass(frozen=True)
class ConditionalLogit:
    """A model of choice: of each group of candidates, one is chosen, or none."""

    weights: Floats  # (features + 1,), the intercept last
    # Features are clipped to their range in training, so an odd document can't push the score off scale.
    lowest: Floats
    highest: Floats

    def probabilities(self, features: Floats, groups: Ints) -> Floats:
        """Return the probability of each row of (candidates, features). Those of a group sum to less than 1."""
        utilities = np.clip(features, self.lowest, self.highest) @ self.weights[:-1] + self.weights[-1]
        probabilities, _ = _group_softmax(utilities, groups)
        return probabilities.astype(np.float32)


def fit_conditional_logit(
    features: Floats, groups: Ints, chosen: Flags, penalty: float, prior: ConditionalLogit | None = None
) -> ConditionalLogit:
    """Fit by Newton's method, with a ridge penalty toward the weights of `prior`, or else toward zero.

    The penalty is on what a weight adds over its feature's range. Where several of a group were chosen, they share
    the credit.
    """
    from scipy.sparse import csr_array

    lowest, highest, mean = features.min(axis=0), features.max(axis=0), features.mean(axis=0)
    start = np.zeros(len(mean) + 1, np.float32)
    if prior:
        lowest, highest, start = np.minimum(lowest, prior.lowest), np.maximum(highest, prior.highest), prior.weights
    scale = np.maximum(highest - lowest, np.float32(1e-3))
    standard = np.ones((len(features), len(start)), np.float32)
    np.divide(features - mean, scale, out=standard[:, :-1])
    offsets = features @ start[:-1] + start[-1]
    credit = chosen / np.maximum(np.bincount(groups, chosen), 1)[groups]
    members = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    sizes = np.diff(members.indptr)
    is_alone, members = sizes[groups] == 1, members[sizes > 1]

    def loss(change: Doubles) -> tuple[float, Doubles]:
        utilities = offsets + standard @ change.astype(np.float32)
        probabilities, totals = _group_softmax(utilities, groups)
        return float(np.log(totals).sum() - credit @ utilities + penalty * change @ change / 2), probabilities

    change = np.zeros(len(start))
    value, probabilities = loss(change)
    for _ in range(NEWTON_STEPS):
        gradient = (probabilities - credit).astype(np.float32) @ standard + penalty * change
        # A group of one has the curvature p (1 - p). A matrix times its own transpose takes half the time of another.
        weighted = standard * np.sqrt(probabilities * (1 - probabilities * is_alone)).astype(np.float32)[:, None]
        members.data[:] = probabilities[members.indices]
        by_group = members @ standard
        hessian = weighted.T @ weighted - by_group.T @ by_group + penalty * np.eye(len(change))
        step = np.linalg.solve(hessian, gradient)
        while gradient @ step > NEWTON_TOLERANCE and (tried := loss(change - step))[0] > value:
            step /= 2
        if gradient @ step <= NEWTON_TOLERANCE:
            break
        change, (value, probabilities) = change - step, tried
    slopes = change[:-1] / scale
    return ConditionalLogit((start + np.append(slopes, change[-1] - slopes @ mean)).astype(np.float32), lowest, highest)


def _group_softmax(utilities: Floats, groups: Ints) -> tuple[Doubles, Doubles]:
    """Return each row's probability and each group's normaliser. Choosing none has a utility of 0."""
    odds = np.exp(np.minimum(utilities.astype(np.float64), 500))
    totals = 1 + np.bincount(groups, odds).astype(np.float64)
    return odds / totals[groups], totals


def fit_calibration(log_odds: Floats, truth: Flags, exclusive: bool) -> Floats:
    """Platt scaling of held-out (rows, labels) log odds, with one slope for all labels and an offset for each.

    Returns (2, labels): the slopes and the offsets. With `exclusive`, each row has exactly one label.
    """
    from scipy.special import log_expit, log_softmax

    labels = truth.shape[1]
    mean, scale = float(log_odds.mean()), max(float(log_odds.std()), 1e-6)
    standard = (log_odds.astype(float) - mean) / scale
    # Smoothed targets, so that a few rows that are all classified rightly don't make it certain.
    smoothing = 1 / (truth.sum() + 2)
    targets = np.where(truth, 1 - smoothing, smoothing / max(labels - 1, 1))

    def loss(values: Doubles) -> tuple[float, Doubles]:
        slope, intercept, offsets = values[0], values[1], values[2:]
        scaled = slope * standard + intercept + offsets
        logs = log_softmax(scaled, axis=1) if exclusive else log_expit(scaled)
        likelihood = (targets * logs).sum()
        if not exclusive:
            likelihood += ((1 - targets) * (logs - scaled)).sum()
        errors = np.exp(logs) - targets
        gradient = np.array([(errors * standard).sum(), errors.sum(), *errors.sum(axis=0) + OFFSET_PENALTY * offsets])
        return float(OFFSET_PENALTY * offsets @ offsets / 2 - likelihood), gradient

    slope, intercept, *offsets = _minimize(loss, [MIN_SLOPE] + [None] * (1 + labels))
    return np.array([[slope / scale] * labels, np.add(offsets, intercept - slope * mean / scale)], np.float32)


def _minimize(loss: Callable[[Doubles], tuple[float, Doubles]], lower_bounds: Sequence[float | None]) -> Doubles:
    """L-BFGS-B from zero. `loss` returns its value and its gradient."""
    from scipy.optimize import minimize

    start, bounds = np.zeros(len(lower_bounds)), [(bound, None) for bound in lower_bounds]
    return minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
