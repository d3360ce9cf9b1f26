"""k-means that takes corrections: pairs of rows that belong together, or apart."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from linkscent.core.arrays import Floats, Ints, Sparse, unit_length

STARTS, SAMPLE_ROWS = 8, 10_000
AXES_PER_CLUSTER = 3
ROUNDS = 10
SHARPNESS = 5  # turns nearness to the centres into chances
PULL_OF_ALIKE, PULL_OF_NEAR = 0.2, 0.3  # how far a correction carries over to other rows
SMOOTHINGS, NEIGHBOURS_WEIGHT, MANY_LINKS = 3, 1.5, 6


class Corrections(NamedTuple):
    groups: Sequence[Sequence[int]] = ()  # the rows of each belong together
    apart: Sequence[tuple[int, int]] = ()


def smoothed(vectors: Floats, links: Sparse) -> Floats:
    """Draw each row toward those that it links with, either way. The more links it has, the less they say of it."""
    both = csr_array((links + links.T) > 0).astype(np.float32)
    degrees = np.diff(both.indptr)[:, None]
    pull = (NEIGHBOURS_WEIGHT / np.maximum(degrees, 1) / (1 + (degrees / MANY_LINKS) ** 2)).astype(np.float32)
    for _ in range(SMOOTHINGS):
        vectors = unit_length(vectors + pull * (both @ vectors))
    return vectors


def cluster(
    vectors: Floats, count: int, corrections: Corrections, detail: Floats | None = None, seed: int = 0
) -> tuple[Ints, Floats]:
    """Each row's cluster, and how near it is to the centre. Some clusters may be empty.

    `detail` has finer vectors, to tell which rows are like a corrected one.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    centred = vectors - vectors.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -AXES_PER_CLUSTER * count :]
    places = unit_length(centred @ axes)
    sample = places[np.random.default_rng(seed).permutation(len(places))[:SAMPLE_ROWS]]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # there may be few distinct rows
        labels = KMeans(min(count, len(sample)), n_init=STARTS, random_state=seed).fit(sample).predict(places)
    if corrections.groups or corrections.apart:
        detail = vectors if detail is None else detail
        labels = _corrected(places, unit_length(detail - detail.mean(axis=0)), labels, count, corrections)
    fit = _nearness(places, labels, count)[np.arange(len(labels)), labels]
    return labels.astype(np.int32), fit


def _nearness(places: Floats, labels: Ints, count: int) -> Floats:
    """(rows, clusters): minus half the squared distance to each centre, up to a constant."""
    members = csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))), (count, len(labels)))
    centres = members @ places / np.maximum(members.sum(axis=1), 1)[:, None]
    return np.asarray(places @ centres.T - (centres**2).sum(axis=1) / 2, np.float32)


def _corrected(places: Floats, vectors: Floats, labels: Ints, count: int, corrections: Corrections) -> Ints:
    """What a correction changes in its rows' chances of each cluster carries over to the rows like them."""
    grouped = {row for group in corrections.groups for row in group}
    groups = [*map(list, corrections.groups), *([row] for row in sorted({*np.ravel(corrections.apart)} - grouped))]
    group_of = {row: number for number, group in enumerate(groups) for row in group}
    named, owners = list(group_of), list(group_of.values())
    rivals: list[list[int]] = [[] for _ in groups]
    for one, other in corrections.apart:
        rivals[group_of[one]].append(group_of[other])
        rivals[group_of[other]].append(group_of[one])
    likeness = np.maximum(vectors @ vectors[named].T, 0)
    pull = PULL_OF_ALIKE * likeness + PULL_OF_NEAR * likeness**3
    pull /= np.maximum(pull.sum(axis=1, keepdims=True), 1)  # many corrections of one kind don't add up without end
    for _ in range(ROUNDS):
        nearness = _nearness(places, labels, count)
        joint = softmax([SHARPNESS * nearness[group].sum(axis=0) for group in groups], axis=1)
        given = np.array(
            [own * (1.001 - joint[others]).prod(axis=0) for own, others in zip(joint, rivals, strict=True)]
        )
        given /= np.maximum(given.sum(axis=1, keepdims=True), 1e-300)
        labels = (nearness + pull @ (given[owners] - softmax(SHARPNESS * nearness[named], axis=1))).argmax(axis=1)
        labels[named] = _without_clashes(given, rivals)[owners]
    return labels


def _without_clashes(chances: Floats, rivals: Sequence[list[int]]) -> Ints:
    """The surest groups choose first. One whose rivals have taken every cluster gets the least taken."""
    chosen = np.full(len(chances), -1, np.int32)
    for group in np.argsort(-chances.max(axis=1), kind="stable"):
        taken = np.bincount(chosen[rivals[group]] + 1, minlength=chances.shape[1] + 1)[1:]
        chosen[group] = (chances[group] - 2 * taken).argmax()
    return chosen
