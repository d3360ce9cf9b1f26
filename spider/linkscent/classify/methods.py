"""The ways to train a classifier. Each gives a network with one output for each label.

Topic spotting, after Wiener, Pedersen and Weigend, multiplies a linear representation of the words into the first
layer. In the models of a page's tag tree, after Denoyer and Gallinari, a node's tag depends on its parent's and on
the one before it, and its words on its tag. The log-likelihood is then linear in the counts of `PageCounts.tree`.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array, eye_array
from scipy.special import expit

from linkscent.classify.features import Features
from linkscent.core.arrays import Flags, Floats, Ints, Sparse, largest, sparse_unit_length, unit_length
from linkscent.model.lsi import latent_axes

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


SELECTED_TERMS, AXES = 20, 200
REGION_TERMS, REGION_PAGES, REGION_TIMES, RANDOM_PAGES = 100, (110, 350), 5, 150
FLAT_UNITS, LOCAL_UNITS, META_UNITS = 8, 6, 15

Projection = Sparse | Floats  # (terms, features)


def relevancy(content: Sparse, wanted: Flags) -> Floats:
    """(terms, topics): the log ratio of the shares of pages that have a term, with the topic and without."""
    present = (content > 0).astype(np.float32)
    with_topic, sizes = present.T @ wanted.astype(np.float32), wanted.sum(axis=0)
    without = np.asarray(present.sum(axis=0))[:, None] - with_topic
    shares = with_topic / np.maximum(sizes, 1), without / np.maximum(len(wanted) - sizes, 1)
    return np.asarray(np.log((shares[0] + 1 / 6) / (shares[1] + 1 / 6)), np.float32)


def meta_topics(content: Sparse, wanted: Flags) -> Ints:
    """A group for each topic. The talk's five are given; here topics are grouped by their pages' words."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if wanted.shape[1] < 3:
        return np.zeros(wanted.shape[1], np.int32)
    centres = unit_length((content.T @ wanted.astype(np.float32)).T)
    count = max(2, round(math.sqrt(len(centres)) / 2))
    groups = fcluster(linkage(unit_length(centres - centres.mean(axis=0)), "ward"), count, "maxclust")
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def spot_topics(
    content: Sparse, wanted: Flags, representation: str, hidden: bool, modular: bool, seed: int
) -> tuple[Network, Network | None, Ints]:
    """The topics' networks, the meta-topic network if they are modular, and each topic's meta-topic."""
    groups = (
        meta_topics(content, wanted) if modular or representation == "cd-lsi" else np.zeros(wanted.shape[1], np.int32)
    )
    regions = np.column_stack([wanted[:, groups == group].any(axis=1) for group in range(groups.max() + 1)])
    project = _Projector(content, wanted, regions, groups, seed)
    units, networks = hidden * (LOCAL_UNITS if modular else FLAT_UNITS), []
    for topic, group in enumerate(groups):
        projection, inputs = project(representation, topic)
        rows = np.flatnonzero(regions[:, group]) if modular else np.arange(len(wanted))
        networks.append(fit_network(inputs[rows], wanted[rows, topic], units, seed).behind(projection))
    if not modular:
        return Network.side_by_side(networks), None, groups
    projection, inputs = project("words" if representation == "words" else "lsi", 0)
    gates = [fit_network(inputs, region, META_UNITS * (representation != "words"), seed) for region in regions.T]
    return Network.side_by_side(networks), Network.side_by_side(gates).behind(projection), groups


class _Projector:
    """Gives a topic's projection and the pages under it. Topics that share one don't work it out again."""

    def __init__(self, content: Sparse, wanted: Flags, regions: Flags, groups: Ints, seed: int) -> None:
        self._content, self._terms, self._wanted, self._seed = content, content.shape[1], wanted, seed
        self._regions, self._groups = regions, groups
        self._relevancy = cache(lambda: relevancy(content, wanted))
        self._shared: dict[tuple[str, int], tuple[Projection, Sparse | Floats]] = {}

    def __call__(self, representation: str, topic: int) -> tuple[Projection, Sparse | Floats]:
        makers: dict[str, Callable[[], Projection]] = {
            "words": lambda: csr_array(eye_array(self._terms, dtype=np.float32)),
            "terms": lambda: self._selected(topic),
            "lsi": lambda: self._axes(self._content),
            "cd-lsi": lambda: self._axes(self._content[np.flatnonzero(self._regions[:, self._groups[topic]])]),
            "td-lsi": lambda: self._axes(self._content[self._region(topic)]),
            "rel-lsi": self._relevancy_weighted,
        }
        key = representation, int(self._groups[topic]) * (representation == "cd-lsi")
        if key not in self._shared or representation in ("terms", "td-lsi"):
            projection = makers[representation]()
            inputs = self._content @ projection
            if representation != "words":
                # One scale for all, so that one penalty suits them.
                inputs = inputs if isinstance(inputs, np.ndarray) else inputs.toarray()
                scale = np.float32(1 / max(np.percentile(np.linalg.norm(inputs, axis=1), 90), 0.05))
                projection, inputs = projection * scale, inputs * scale
            self._shared[key] = projection, inputs
        return self._shared[key]

    def _selected(self, topic: int) -> Sparse:
        chosen = largest(np.abs(self._relevancy()[:, topic]) + 1e-9, SELECTED_TERMS)
        ones = np.ones(len(chosen), np.float32)
        return csr_array((ones, (chosen, np.arange(len(chosen)))), shape=(self._terms, len(chosen)))

    def _region(self, topic: int) -> list[int]:
        """The pages most like the topic's best terms, and some at random."""
        scores, query = self._relevancy()[:, topic], np.zeros(self._terms, np.float32)
        best = largest(scores, REGION_TERMS)
        query[best] = scores[best]
        near = largest(self._content @ query, int(np.clip(REGION_TIMES * self._wanted[:, topic].sum(), *REGION_PAGES)))
        return sorted(
            {*near, *np.random.default_rng([self._seed, topic]).permutation(len(self._wanted))[:RANDOM_PAGES]}
        )

    def _relevancy_weighted(self) -> Floats:
        """A term weighs its idf times its highest relevancy. The sum over topics would favour common words."""
        weights = np.abs(self._relevancy()).max(axis=1)
        weighted = self._content.copy()
        weighted.data *= weights[weighted.indices]
        return np.asarray(weights[:, None] * self._axes(sparse_unit_length(weighted)), np.float32)

    def _axes(self, pages: Sparse) -> Floats:
        used = np.unique(pages.indices)
        found = latent_axes(pages[:, used], AXES, self._seed)
        axes = np.zeros((pages.shape[1], max(found.shape[1], 1)), np.float32)
        axes[used, : found.shape[1]] = found
        return axes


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
