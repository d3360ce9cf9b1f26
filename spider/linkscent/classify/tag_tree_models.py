"""Models of a page's tag tree, after Denoyer and Gallinari.

A node's tag depends on its parent's and on the one before it, and its words on its tag. The log-likelihood is then
linear in the counts of `PageCounts.tree`, so the discriminative model is a plain logistic regression on those.
"""

import numpy as np

from linkscent.classify.network import LogisticNetwork, fit_network
from linkscent.core.arrays import Flags, Floats, Ints, Sparse

PRIOR_COUNT = 0.005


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
