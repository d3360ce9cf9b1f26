"""Models of a page's tag tree, after Denoyer and Gallinari.

A node's tag depends on its parent's and on the one before it, and its words on its tag. The log-likelihood is then
linear in the counts of `Traits.tree`, so each of these is a linear network.
"""

import numpy as np

from linkscent.classify.features import Features
from linkscent.classify.networks import Network, fit_network
from linkscent.core.arrays import Flags, Floats, Ints, Sparse

PRIOR_COUNT = 0.005


def generative(counts: Sparse, features: Features, wanted: Flags, exclusive: bool) -> Network:
    """A model for each label by maximum likelihood; where labels overlap, against one of the other pages."""
    with_label = np.asarray(counts.T @ wanted.astype(np.float32))
    weights = _log_chances(with_label, features.contexts)
    if not exclusive:
        weights -= _log_chances(np.asarray(counts.sum(axis=0))[:, None] - with_label, features.contexts)
    return Network.linear(
        weights - weights.mean(axis=1, keepdims=True) * exclusive, np.zeros(wanted.shape[1], np.float32)
    )


def _log_chances(counts: Floats, contexts: Ints) -> Floats:
    smoothed = np.maximum(counts, 0) + PRIOR_COUNT
    totals = np.column_stack([np.bincount(contexts, column) for column in smoothed.T])
    return np.asarray(np.log(smoothed / totals[contexts]), np.float32)


def discriminative(inputs: Sparse, wanted: Flags, seed: int) -> Network:
    """The same parameters, trained to tell each label from the rest: the posterior is a logistic function."""
    return Network.side_by_side([fit_network(inputs, column, 0, seed) for column in wanted.T])


def fisher(scores: Sparse, wanted: Flags, seed: int) -> Network:
    """A support vector machine on the Fisher scores, under the model of all the pages."""
    from sklearn.svm import LinearSVC

    def one(column: Flags) -> Network:
        if column.all() or not column.any():
            return fit_network(scores, column, 0)
        machine = LinearSVC(C=1, class_weight="balanced", random_state=seed, tol=0.01, max_iter=10_000).fit(
            scores, column
        )
        return Network.linear(machine.coef_.T, machine.intercept_)

    return Network.side_by_side(list(map(one, wanted.T)))
