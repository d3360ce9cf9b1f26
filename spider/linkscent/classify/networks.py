"""Networks with one output for each label. Any linear representation is multiplied into the first layer."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from linkscent.core.arrays import Flags, Floats, Sparse

CERTAIN_ODDS = 8
INVERSE_PENALTY, HIDDEN_PENALTY = 30, 0.03
HIDDEN_ITERATIONS = 80
BALANCE = 0.75


@dataclass(frozen=True)
class Network:
    weights: Floats  # (inputs, units)
    biases: Floats
    # With a hidden layer, (units + 1, outputs), the biases last. Without one it has no rows.
    outer: Floats

    @classmethod
    def linear(cls, weights: Floats, biases: Floats) -> Self:
        return cls(
            np.asarray(weights, np.float32), np.asarray(biases, np.float32), np.zeros((0, len(biases)), np.float32)
        )

    @classmethod
    def side_by_side(cls, networks: Sequence["Network"]) -> Self:
        weights, biases = np.hstack([it.weights for it in networks]), np.hstack([it.biases for it in networks])
        if not len(networks[0].outer):
            return cls.linear(weights, biases)
        outer = np.vstack(
            [block_diag(*(it.outer[:-1] for it in networks)), np.hstack([it.outer[-1] for it in networks])]
        )
        return cls(weights, biases, outer.astype(np.float32))

    def odds(self, inputs: Sparse | Floats) -> Floats:
        """(pages, outputs) log odds."""
        units = inputs @ self.weights + self.biases
        return np.asarray(expit(units) @ self.outer[:-1] + self.outer[-1] if len(self.outer) else units, np.float32)

    def behind(self, projection: Sparse | Floats) -> "Network":
        """The same, for inputs that this (inputs, own inputs) matrix has yet to be applied to."""
        return Network(np.asarray(projection @ self.weights, np.float32), self.biases, self.outer)


def fit_network(inputs: Sparse | Floats, wanted: Flags, hidden: int, seed: int = 0) -> Network:
    """One output, by penalised cross-entropy. `hidden` is the number of logistic units, or 0 for a linear network."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    if wanted.all() or not wanted.any():
        return _constant(inputs.shape[1], hidden, CERTAIN_ODDS if wanted.any() else -CERTAIN_ODDS)
    # A rare label's few pages count for more, or the penalty would silence them.
    weights = np.where(wanted, max((~wanted).sum() / wanted.sum(), 1) ** BALANCE, 1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # stopping early is a penalty too
        if not hidden:
            solver = "lbfgs" if isinstance(inputs, np.ndarray) else "liblinear"
            line = LogisticRegression(
                C=INVERSE_PENALTY, solver=solver, random_state=seed, tol=1e-5 if solver == "lbfgs" else 1e-3
            )
            line.fit(inputs, wanted, sample_weight=weights)
            return Network.linear(line.coef_.T, line.intercept_)
        options = {"solver": "lbfgs", "alpha": HIDDEN_PENALTY, "max_iter": HIDDEN_ITERATIONS, "tol": 1e-6}
        net = MLPClassifier((hidden,), "logistic", random_state=seed, **options).fit(
            inputs, wanted, sample_weight=weights
        )
    parts = net.coefs_[0], net.intercepts_[0], np.vstack([net.coefs_[1], net.intercepts_[1]])
    return Network(*(part.astype(np.float32) for part in parts))


def _constant(inputs: int, hidden: int, odds: float) -> Network:
    if not hidden:
        return Network.linear(np.zeros((inputs, 1), np.float32), np.array([odds], np.float32))
    return Network(np.zeros((inputs, 1), np.float32), np.zeros(1, np.float32), np.array([[0], [odds]], np.float32))
