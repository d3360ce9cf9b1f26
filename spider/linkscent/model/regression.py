"""A conditional logit: of a group of rival candidates, one is chosen, or none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Flags, Floats, Ints

RIDGE = 3.0


@dataclass(frozen=True)
class ConditionalLogit:
    weights: Floats  # (features + 1,), the intercept last
    # Features are held to the range that was learned from, so an odd document can't push the score off scale.
    lowest: Floats
    highest: Floats

    def probabilities(self, features: Floats, groups: Ints) -> Floats:
        """The probability of each row of (candidates, features). A group's sum to less than 1."""
        utilities = np.clip(features, self.lowest, self.highest) @ self.weights[:-1] + self.weights[-1]
        return _chances(utilities, groups)[0].astype(np.float32)


def fit_conditional_logit(features: Floats, groups: Ints, chosen: Flags, helpful: Sequence[bool]) -> ConditionalLogit:
    """Maximum likelihood with a ridge. Where several of a group were chosen, they share the credit.

    The features marked `helpful` get no negative weight.
    """
    from scipy.optimize import minimize

    mean, scale = features.mean(axis=0), np.maximum(features.std(axis=0), np.float32(1e-3))
    standard = np.column_stack([(features - mean) / scale, np.ones(len(features), np.float32)])
    credit = chosen / np.maximum(np.bincount(groups, chosen), 1)[groups]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        utilities = standard @ weights.astype(np.float32)
        chances, totals = _chances(utilities, groups)
        slopes = np.append(weights[:-1], 0)
        gradient = (chances - credit).astype(np.float32) @ standard + RIDGE * slopes
        return float(np.log(totals).sum() - credit @ utilities + RIDGE * slopes @ slopes / 2), gradient

    bounds = [(0.0 if positive else None, None) for positive in [*helpful, False]]
    fitted = minimize(
        loss, np.zeros(standard.shape[1]), jac=True, bounds=bounds, method="L-BFGS-B", options={"maxiter": 300}
    ).x
    slopes = fitted[:-1] / scale
    weights = np.append(slopes, fitted[-1] - slopes @ mean).astype(np.float32)
    return ConditionalLogit(weights, features.min(axis=0), features.max(axis=0))


def _chances(utilities: Floats, groups: Ints) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    odds = np.exp(np.minimum(utilities.astype(np.float64), 500))
    totals = 1 + np.bincount(groups, odds).astype(np.float64)
    return odds / totals[groups], totals
