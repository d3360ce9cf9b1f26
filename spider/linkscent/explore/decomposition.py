"""Takes a set of pages, or a query's neighbourhood, apart into topics or clusters."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats, Ints, Sparse, largest, scaled_rows, unit_length, unit_rows
from linkscent.core.errors import SettingsError
from linkscent.core.settings import FitSettings
from linkscent.corpus.feedback import Judgements
from linkscent.corpus.trainer import fit_factors
from linkscent.explore.search_index import Spaces, ties
from linkscent.model.kmeans import Corrections, cluster, smoothed
from linkscent.model.lsi import latent_axes

ROOT_PAGES = 100
LEAST_SHARE = 0.125  # of a neighbour's links, that must go to the matches or come from them

Rows = NDArray[np.intp]  # the pages in hand, by their numbers


def neighbourhood(spaces: Spaces, matches: Floats) -> Rows:
    """There are no more neighbours than matches, since in a well-linked corpus they would be all of it."""
    root = np.zeros(len(spaces), np.float32)
    root[largest(matches, ROOT_PAGES)] = 1
    shares = (spaces.neighbours @ root) * (1 - root)
    root[largest(shares * (shares >= LEAST_SHARE), int(root.sum()))] = 1
    return np.flatnonzero(root)


MAX_DEFAULT_COUNT = 20
LATENT_SHARE = 0.65
LDA_SAMPLE, LDA_ITERATIONS, LDA_NON_ZEROS = 5000, (10, 60), 10**7  # fewer iterations for more text


class Decomposition(NamedTuple):
    shares: Floats  # (rows, topics); a row sums to 1, or to 0 if nothing is known of its page
    terms: Floats  # (terms, topics)
    authority: Floats | None = None  # (targets, topics), if the method has its own


def default_count(pages: int) -> int:
    return max(min(2, pages), min(round(math.sqrt(pages) / 2.5), MAX_DEFAULT_COUNT))


async def decompose(
    spaces: Spaces, rows: Rows, method: str, count: int | None, opinions: Judgements, seed: int = 0
) -> Decomposition:
    """The joint model's own topics are used for the whole collection, unless `count` or `seed` asks for others."""
    if method == "joint" and count is None:
        if not seed:
            return Decomposition(unit_rows(spaces.points[rows]), spaces.terms)
        count = spaces.terms.shape[1]
    content, links, count = spaces.content[rows], spaces.links[rows], count or default_count(len(rows))
    if method == "joint":
        fitted = await fit_factors(content, ties(spaces.links)[rows], FitSettings(factors=count, random_seed=seed))
        return Decomposition(fitted.pages, fitted.terms)
    if method == "lda":
        return _lda(content, spaces.vocabulary.idf, count, seed)
    if method == "blend":
        labels, _ = await assign_clusters(spaces, rows, "blend", count, opinions, seed)
        return from_shares(np.eye(count, dtype=np.float32)[labels], content)
    matrix = content if method == "lsi" else links
    axes = _axes(matrix, count, method, seed)
    # An axis has two ends. Its topic is the larger one.
    found = from_shares(unit_rows(np.maximum(matrix @ axes, 0) ** 2), content)
    ends = unit_rows(np.maximum(axes.T, 0) ** 2).T
    return found._replace(terms=ends) if method == "lsi" else found._replace(authority=ends)


def from_shares(shares: Floats, content: Sparse) -> Decomposition:
    return Decomposition(shares, unit_rows((content.T @ shares).T).T)


async def assign_clusters(
    spaces: Spaces, rows: Rows, method: str, count: int, opinions: Judgements, seed: int = 0
) -> tuple[Ints, Floats]:
    """Each page's cluster, and its nearness to the centre."""
    parts = np.sqrt(1 - LATENT_SHARE) * spaces.roots[rows], np.sqrt(LATENT_SHARE) * spaces.latent[rows]
    blend = np.hstack(parts, dtype=np.float32)
    blend = smoothed(unit_length(blend - blend.mean(axis=0)), spaces.links[rows][:, rows])
    if method == "blend":
        vectors = blend
    elif method in ("lsi", "hits"):
        matrix = (spaces.content if method == "lsi" else spaces.links)[rows]
        vectors = unit_length(matrix @ _axes(matrix, 2 * count, method, seed))
    else:
        vectors = np.sqrt((await decompose(spaces, rows, method, count, opinions, seed)).shares)
    return cluster(vectors, count, _corrections([spaces.urls[page] for page in rows], opinions), blend, seed)


def _corrections(urls: Sequence[str], opinions: Judgements) -> Corrections:
    row_of = {url: row for row, url in enumerate(urls)}
    distinct = {id(group): group for group in opinions.groups().values()}.values()
    groups = [sorted(row_of[url] for url in group if url in row_of) for group in distinct]
    apart = [(row_of[one], row_of[other]) for one, other in opinions.apart() if one in row_of and other in row_of]
    return Corrections(sorted(group for group in groups if len(group) > 1), apart)


def _axes(matrix: Sparse, count: int, method: str, seed: int) -> Floats:
    if not matrix.nnz:
        raise SettingsError(f"The method {method} needs {'links' if method == 'hits' else 'words'}; these have none.")
    return latent_axes(matrix, count, seed)


def _lda(content: Sparse, idf: Floats, count: int, seed: int) -> Decomposition:
    from sklearn.decomposition import LatentDirichletAllocation

    # LDA wants counts, and a weight is log(1 + count) x idf up to its page's scale. A page's rarest word is used once.
    counts = content.copy()
    counts.data /= idf[counts.indices]
    least = np.array([row.min(initial=np.inf) for row in np.split(counts.data, counts.indptr[1:-1])])
    counts = scaled_rows(counts, math.log(2) / least).expm1()
    sample = counts[np.random.default_rng(seed).permutation(counts.shape[0])[:LDA_SAMPLE]]
    iterations = int(np.clip(LDA_NON_ZEROS // sample.nnz, *LDA_ITERATIONS))
    model = LatentDirichletAllocation(count, max_iter=iterations, random_state=seed).fit(sample)
    return Decomposition(unit_rows(model.transform(counts)), unit_rows(model.components_ * idf).T)
