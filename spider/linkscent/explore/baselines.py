"""Other ways to find topics, to compare with the default: LDA, LSI and HITS."""

import math

import numpy as np

from linkscent.core.arrays import Floats, Indices, scaled_rows, unit_rows
from linkscent.core.errors import SettingsError
from linkscent.explore.search_index import CorpusMatrices, Decomposition
from linkscent.model.lsi import latent_axes

LDA_SAMPLE, LDA_ITERATIONS, LDA_NON_ZEROS = 5000, (10, 60), 10**7  # fewer iterations for more text


def lda(matrices: CorpusMatrices, rows: Indices, count: int, seed: int) -> Decomposition:
    from sklearn.decomposition import LatentDirichletAllocation

    # LDA wants counts, and a weight is log(1 + count) x idf up to its page's scale. A page's rarest word is used once.
    counts, idf = matrices.content[rows], matrices.vocabulary.idf
    counts.data /= idf[counts.indices]
    least = np.array([row.min(initial=np.inf) for row in np.split(counts.data, counts.indptr[1:-1])])
    counts = scaled_rows(counts, math.log(2) / least).expm1()
    sample = counts[np.random.default_rng(seed).permutation(counts.shape[0])[:LDA_SAMPLE]]
    iterations = int(np.clip(LDA_NON_ZEROS // sample.nnz, *LDA_ITERATIONS))
    model = LatentDirichletAllocation(count, max_iter=iterations, random_state=seed).fit(sample)
    return Decomposition(unit_rows(model.transform(counts)), unit_rows(model.components_ * idf).T)


def svd_topics(matrices: CorpusMatrices, rows: Indices, method: str, count: int, seed: int) -> Decomposition:
    """LSI or HITS. An axis has two ends, and its topic is the larger one."""
    coordinates, axes = svd(matrices, rows, method, count, seed)
    topics = Decomposition.from_shares(unit_rows(np.maximum(coordinates, 0) ** 2), matrices.content[rows])
    ends = unit_rows(np.maximum(axes.T, 0) ** 2).T
    return topics._replace(terms=ends) if method == "lsi" else topics._replace(authority=ends)


def svd(matrices: CorpusMatrices, rows: Indices, method: str, count: int, seed: int) -> tuple[Floats, Floats]:
    """Return the pages' (rows, count) coordinates by LSI or HITS, and the axes."""
    matrix = (matrices.content if method == "lsi" else matrices.links)[rows]
    if not matrix.nnz:
        raise SettingsError(f"The method {method} needs {'links' if method == 'hits' else 'words'}; these have none.")
    axes = latent_axes(matrix, count, seed)
    return matrix @ axes, axes
