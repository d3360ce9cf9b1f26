"""Clusters of pages, flat or as a tree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Indices, Ints, unit_length, unit_rows
from linkscent.corpus.feedback import Judgements
from linkscent.explore import baselines
from linkscent.explore.search_index import CorpusMatrices, RankedPage
from linkscent.keyphrases.network import Keyphrases
from linkscent.model.factor_model import distinctive_words
from linkscent.model.kmeans import Constraints, constrained_kmeans

MAX_DEFAULT_COUNT = 20
LATENT_SHARE = 0.65
SMOOTHINGS, NEIGHBOURS_WEIGHT, MANY_LINKS = 3, 1.5, 6
WORDS, NAMING_WORDS, KEYPHRASES = 8, 40, 3


@dataclass(frozen=True)
class Cluster:
    """A cluster of `pages`, the most typical first, with the `keyphrases` and `words` that describe it.

    `number` runs from 1 for the largest. A branch of the tree has no number, and `parts` has the two that it joins.
    """

    number: int | None
    keyphrases: list[str]
    words: list[str]
    pages: list[RankedPage] = field(repr=False)
    parts: "Sequence[Cluster]" = ()


def default_count(pages: int) -> int:
    return max(min(2, pages), min(round(math.sqrt(pages) / 2.5), MAX_DEFAULT_COUNT))


async def assign_clusters(
    matrices: CorpusMatrices, rows: Indices, method: str, count: int, feedback: Judgements, seed: int
) -> tuple[Ints, Floats]:
    """Return the cluster of each of these pages, and its similarity to the centre."""
    vectors = blend = _blended_vectors(matrices, rows)
    if method == "joint":
        vectors = np.sqrt((await matrices.refit(rows, count, seed)).shares)
    elif method == "lda":
        vectors = np.sqrt(baselines.lda(matrices, rows, count, seed).shares)
    elif method != "blend":
        coordinates, _ = baselines.svd(matrices, rows, method, 2 * count, seed)
        vectors = unit_length(coordinates)
    return constrained_kmeans(vectors, count, _constraints(matrices, rows, feedback), blend, seed)


def _blended_vectors(matrices: CorpusMatrices, rows: Indices) -> Floats:
    """Join each page's factors and latent axes, and smooth them over its links. Each of many links counts less."""
    parts = np.sqrt(1 - LATENT_SHARE) * matrices.roots[rows], np.sqrt(LATENT_SHARE) * matrices.latent[rows]
    vectors = np.hstack(parts, dtype=np.float32)
    vectors = unit_length(vectors - vectors.mean(axis=0))
    links = matrices.links[rows][:, rows]
    undirected = csr_array((links + links.T) > 0).astype(np.float32)
    degrees = np.diff(undirected.indptr)[:, None]
    weights = (NEIGHBOURS_WEIGHT / np.maximum(degrees, 1) / (1 + (degrees / MANY_LINKS) ** 2)).astype(np.float32)
    for _ in range(SMOOTHINGS):
        vectors = unit_length(vectors + weights * (undirected @ vectors))
    return vectors


def _constraints(matrices: CorpusMatrices, rows: Indices, feedback: Judgements) -> Constraints:
    row_of = {matrices.urls[page]: row for row, page in enumerate(rows)}
    distinct = {id(group): group for group in feedback.groups().values()}.values()
    groups = [sorted(row_of[url] for url in group if url in row_of) for group in distinct]
    apart = [(row_of[one], row_of[other]) for one, other in feedback.apart() if one in row_of and other in row_of]
    return Constraints(sorted(group for group in groups if len(group) > 1), apart)


def describe_clusters(
    matrices: CorpusMatrices, rows: Indices, labels: Ints, similarities: Floats, keyphrases: Keyphrases
) -> tuple[list[Cluster], Cluster]:
    """Return the clusters, and their tree by average linkage of the centres, whose cost doesn't grow with the pages."""
    from scipy.cluster.hierarchy import linkage

    order = np.argsort(-similarities, kind="stable")
    members = [order[labels[order] == label] for label in np.unique(labels)]
    members.sort(key=lambda group: (-len(group), group[0]))
    content, latent = matrices.content[rows], matrices.latent[rows]
    weights = [np.asarray(content[group].sum(axis=0), np.float32) for group in members]
    background = unit_rows(np.sum(weights, axis=0))

    def describe(node: int, number: int | None, parts: Sequence[Cluster] = ()) -> Cluster:
        [words] = distinctive_words(unit_rows(weights[node])[:, None], matrices.vocabulary, NAMING_WORDS, background)
        pages = [matrices.ranked_page(rows[row], float(similarities[row]) + 0.5) for row in members[node]]
        return Cluster(number, keyphrases.name(words, KEYPHRASES), keyphrases.label_words(words)[:WORDS], pages, parts)

    leaves = [describe(node, node + 1) for node in range(len(members))]
    nodes = list(leaves)
    centres = unit_length(np.array([latent[group].mean(axis=0) for group in members]) - latent.mean(axis=0))
    merges = linkage(centres, "average")[:, :2].astype(int) if len(leaves) > 1 else ()
    for one, other in merges:
        both = np.concatenate([members[one], members[other]])
        members.append(both[np.argsort(-similarities[both], kind="stable")])
        weights.append(weights[one] + weights[other])
        parts = sorted((nodes[one], nodes[other]), key=lambda part: -len(part.pages))
        nodes.append(describe(len(nodes), None, parts))
    return leaves, nodes[-1]
