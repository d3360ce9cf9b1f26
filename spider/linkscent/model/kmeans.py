"""Two kinds of k-means: with must-link and cannot-link constraints for clusters, and spherical to start EM."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Indices, Ints, Sparse, unit_length

STARTS, SAMPLE_ROWS = 8, 10_000
AXES_PER_CLUSTER = 3
CONSTRAINED_ROUNDS = 10
SHARPNESS = 5  # turns similarities to the centres into probabilities
LINEAR_INFLUENCE, CUBIC_INFLUENCE = 0.2, 0.3  # how far a constraint carries over to similar rows
SPHERICAL_ROUNDS, SEED_CANDIDATES = 6, 8
DENSE_ROWS = 500  # up to this many, all the cosines are worked out at once


class Constraints(NamedTuple):
    together: Sequence[Sequence[int]] = ()  # groups of rows
    apart: Sequence[tuple[int, int]] = ()


def constrained_kmeans(
    vectors: Floats, count: int, constraints: Constraints, detail: Floats | None = None, seed: int = 0
) -> tuple[Ints, Floats]:
    """Return each row's cluster, and its similarity to the centre. Some clusters may be empty.

    `detail` has finer vectors, to find the rows that are similar to a constrained one.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    centred = vectors - vectors.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -AXES_PER_CLUSTER * count :]
    points = unit_length(centred @ axes)
    sample = points[np.random.default_rng(seed).permutation(len(points))[:SAMPLE_ROWS]]
    # There may be few distinct rows. The rounds are short, and between them OpenMP's threads would spin.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), threadpool_limits(1, "openmp"):
        labels = KMeans(min(count, len(sample)), n_init=STARTS, random_state=seed).fit(sample).predict(points)
    if constraints.together or constraints.apart:
        detail = vectors if detail is None else detail
        labels = _apply_constraints(points, unit_length(detail - detail.mean(axis=0)), labels, count, constraints)
    return labels.astype(np.int32), _centre_similarities(points, labels, count)[np.arange(len(labels)), labels]


def _membership(labels: Ints | Indices, rows: Indices, shape: tuple[int, int]) -> Sparse:
    """Return a (clusters, rows) matrix of ones."""
    return csr_array((np.ones(len(rows), np.float32), (labels, rows)), shape)


def _centre_similarities(points: Floats, labels: Ints, count: int) -> Floats:
    """Return (rows, clusters): minus half the squared distance to each centre, up to a constant."""
    members = _membership(labels, np.arange(len(labels)), (count, len(labels)))
    centres = members @ points / np.maximum(members.sum(axis=1), 1)[:, None]
    return np.asarray(points @ centres.T - (centres**2).sum(axis=1) / 2, np.float32)


def _apply_constraints(points: Floats, detail: Floats, labels: Ints, count: int, constraints: Constraints) -> Ints:
    """What a constraint changes in its rows' probabilities of each cluster carries over to similar rows."""
    from scipy.special import softmax

    groups = [list(group) for group in constraints.together]
    grouped = {row for group in groups for row in group}
    groups += [[row] for row in sorted({row for pair in constraints.apart for row in pair} - grouped)]
    group_of = {row: number for number, group in enumerate(groups) for row in group}
    rows, row_groups = list(group_of), list(group_of.values())
    conflicts: list[list[int]] = [[] for _ in groups]
    for one, other in constraints.apart:
        conflicts[group_of[one]].append(group_of[other])
        conflicts[group_of[other]].append(group_of[one])
    cosines = np.maximum(detail @ detail[rows].T, 0)
    influence = LINEAR_INFLUENCE * cosines + CUBIC_INFLUENCE * cosines**3
    influence /= np.maximum(influence.sum(axis=1, keepdims=True), 1)  # many similar constraints don't add up
    for _ in range(CONSTRAINED_ROUNDS):
        similarities = _centre_similarities(points, labels, count)
        prior = softmax([SHARPNESS * similarities[group].sum(axis=0) for group in groups], axis=1)
        posterior = prior * np.array([(1.001 - prior[others]).prod(axis=0) for others in conflicts])
        posterior /= np.maximum(posterior.sum(axis=1, keepdims=True), 1e-300)
        changes = posterior[row_groups] - softmax(SHARPNESS * similarities[rows], axis=1)
        labels = (similarities + influence @ changes).argmax(axis=1)
        labels[rows] = _assign_groups(posterior, conflicts)[row_groups]
    return labels


def _assign_groups(probabilities: Floats, conflicts: Sequence[list[int]]) -> Ints:
    """Assign the surest groups first, each to its likeliest cluster among those with the fewest conflicts."""
    labels = np.full(len(probabilities), -1, np.int32)
    for group in np.argsort(-probabilities.max(axis=1), kind="stable"):
        taken = np.bincount(labels[conflicts[group]] + 1, minlength=probabilities.shape[1] + 1)[1:]
        labels[group] = (probabilities[group] - 2 * taken).argmax()
    return labels


def spherical_kmeans(vectors: Sparse, count: int, rng: np.random.Generator) -> Sparse:
    """Cluster rows of unit length by their cosines, and return a (clusters, rows) matrix of membership.

    A crawl runs this as it goes, so it doesn't import scikit-learn.
    """
    size, transposed = vectors.shape[0], csr_array(vectors.T)
    table = (vectors @ transposed).toarray() if size <= DENSE_ROWS else None

    def cosines(chosen: Indices) -> Floats:
        return (vectors[chosen] @ transposed).toarray() if table is None else table[chosen]

    labels, rows = np.arange(count), np.array(_kmeans_plus_plus(cosines, size, count, rng))
    for _ in range(SPHERICAL_ROUNDS):
        members = _membership(labels, rows, (count, size))
        products = (members @ vectors @ transposed).toarray() if table is None else members @ table
        lengths = np.sqrt(np.bincount(labels, products[labels, rows], count))
        labels = (products / np.maximum(lengths, 1e-9)[:, None]).argmax(axis=0)
        rows = np.arange(size)
    return _membership(labels, rows, (count, size))


def _kmeans_plus_plus(
    cosines: Callable[[Indices], Floats], size: int, count: int, rng: np.random.Generator
) -> list[int]:
    """Choose each centre greedily: of a few random rows, the one that brings the most rows nearer to a centre."""
    nearest = np.zeros(size, np.float32)
    centres = []
    for _ in range(count):
        distances = np.maximum(1 - nearest.astype(float), 1e-6)
        candidates = rng.choice(size, SEED_CANDIDATES, p=distances / distances.sum())
        improved = np.maximum(cosines(candidates), nearest)
        best = improved.sum(axis=1).argmax()
        centres.append(int(candidates[best]))
        nearest = improved[best]
    return centres
