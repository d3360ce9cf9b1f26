"""Clusters of pages, flat or as a tree."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from linkscent.core.arrays import Floats, Ints, unit_length, unit_rows
from linkscent.explore.decomposition import Rows
from linkscent.explore.search_index import Spaces
from linkscent.explore.topics import KEYPHRASES, NAMING_WORDS, WORDS, Ranked
from linkscent.keyphrases.network import Keyphrases
from linkscent.model.factor_model import distinctive_words


@dataclass(frozen=True)
class Cluster:
    number: int | None  # from 1 for the largest; None for a branch of the tree
    keyphrases: list[str]
    words: list[str]
    pages: list[Ranked] = field(repr=False)  # the most typical first
    parts: "Sequence[Cluster]" = ()  # the two that a branch joins


def clusters_and_tree(
    spaces: Spaces, rows: Rows, labels: Ints, fit: Floats, keyphrases: Keyphrases
) -> tuple[list[Cluster], Cluster]:
    """The tree joins the clusters by the mean likeness of their centres, so its cost doesn't grow with the pages."""
    from scipy.cluster.hierarchy import linkage

    order = np.argsort(-fit, kind="stable")
    members = sorted((order[labels[order] == label] for label in np.unique(labels)), key=lambda it: (-len(it), it[0]))
    content, latent = spaces.content[rows], spaces.latent[rows]
    weights = [np.asarray(content[own].sum(axis=0), np.float32) for own in members]
    usual = unit_rows(sum(weights[1:], weights[0]))

    def named(number: int | None, own: Rows, weight: Floats, parts: Sequence[Cluster] = ()) -> Cluster:
        words = distinctive_words(unit_rows(weight)[:, None], spaces.vocabulary, NAMING_WORDS, usual)[0]
        pages = [Ranked(spaces.urls[rows[row]], spaces.titles[rows[row]], float(fit[row]) + 0.5) for row in own]
        return Cluster(number, keyphrases.name(words, KEYPHRASES), words[:WORDS], pages, parts)

    nodes = [named(number, *each) for number, each in enumerate(zip(members, weights, strict=True), 1)]
    flat = list(nodes)
    centres = unit_length(np.array([latent[own].mean(axis=0) for own in members]) - latent.mean(axis=0))
    for one, other in linkage(centres, "average")[:, :2].astype(int) if len(flat) > 1 else ():
        both = np.concatenate([members[one], members[other]])
        members.append(both[np.argsort(-fit[both], kind="stable")])
        weights.append(weights[one] + weights[other])
        parts = sorted((nodes[one], nodes[other]), key=lambda part: -len(part.pages))
        nodes.append(named(None, members[-1], weights[-1], parts))
    return flat, nodes[-1]
