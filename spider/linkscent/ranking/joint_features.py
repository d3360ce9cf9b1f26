"""How each page stands among the others: by what they say, what they link to, and what links to them.

Every feature comes from sums over the pages, so the cost is linear, and the order of the pages doesn't matter.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from linkscent.core.arrays import Floats, Sparse, scaled_rows, sparse_unit_length
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.page_shape import is_listing
from linkscent.ranking.query import Query
from linkscent.text.tfidf import document_frequencies, inverse_document_frequency

VARIED, ALIKE = 0.4, 0.7  # mean closeness of two pages' points
FEW_PAGES = 6


def uniformity(pages: PageFeatures) -> float:
    """From 0 if the topic model tells the pages well apart, as in an encyclopedia, to 1, as in one program's manual."""
    roots, count = np.sqrt(pages["point"]), len(pages)
    pairs = np.square(roots.sum(axis=0)).sum() - np.square(roots).sum()
    usual = (pairs + 2 * ALIKE) / (np.count_nonzero(roots.any(axis=1)) * max(count - 1, 0) + 2)
    return float(np.clip((usual - VARIED) / (ALIKE - VARIED), 0, 1))


def joint_features(query: Query, pages: PageFeatures, own: Floats, local_points: Floats, graph: LinkGraph) -> dict[str, Floats]:
    p, n = expit(own).astype(np.float32), len(pages)
    best = p**3 * ~is_listing(pages["link_share"])
    centred, one = p - p.mean(), np.ones(n, np.float32)
    among = graph.content[:, graph.own]
    spaces = {
        "terms": _tfidf(pages["terms"], pages["counts"]),
        "cited": _weighted(graph.all),
        "citing": sparse_unit_length(csr_array(scaled_rows(among, 1 / np.sqrt(graph.sizes + 3)).T)),
        "prefixes": _tfidf(pages["prefixes"], np.ones(pages["prefixes"].shape)),
        "local": np.sqrt(local_points),
        "point": np.sqrt(pages["point"]),
        "vector": pages["vector"],
    }
    F = {name: pages[name] for name in ("page_words", "opening_words", "url_words", "closeness", "meaning")}
    present = (pages["keywords"] > 0).sum(axis=0)
    F["rare_words"] = query.keywords.coverage(pages["keywords"].astype(np.float32), np.log((n + 2) / (present + 0.5)) * (present > 0) + 0.05)
    F["rare_words_c"] = F["rare_words"] - F["rare_words"].mean()
    F["closeness_c"] = F["closeness"] - F["closeness"].mean()
    top = p @ p**3 / (p**3).sum()
    F |= {"clear": np.maximum(own - 1, 0), "unlikely": np.minimum(own + 2, 0), "mean": one * p.mean(), "top": one * top, "relative": p / top, "own_c": own - own.mean()}
    for name, X in spaces.items():
        squares = (X * X).sum(axis=1)

        def total(weights, X=X, squares=squares):
            return X @ (weights @ X) - weights * squares

        like = total(best) / (best.sum() - best + 0.05)
        scale = best @ like / (best.sum() + 0.05) + 0.01
        relative = np.minimum(like / scale, 1.5)
        contrast = like - total(1 - p) / ((1 - p).sum() - (1 - p) + 0.05)
        mean = total(centred) / (total(one) + 0.1)
        F[f"like_{name}"], F[f"rel_{name}"], F[f"relm_{name}"] = like, relative, one * relative.mean()
        F[f"relw_{name}"] = relative * top
        F[f"con_{name}"], F[f"conr_{name}"] = contrast, np.clip(contrast / scale, -1.5, 1.5)
        F[f"conz_{name}"] = np.clip((contrast - contrast.mean()) / (contrast.std() + 0.003), -3, 3)
        F[f"mean_{name}"], F[f"meanz_{name}"] = mean, np.clip(mean / (mean.std() + 0.01), -3, 3)
    F["listed"] = graph.mean_of_sources(centred, graph.endorsement, 0.5)[graph.own]
    F["linked"] = graph.mean_of_sources(centred, 30 / (graph.sizes + 10), 0.5)[graph.own]
    F["links_to"] = among @ centred / (among.sum(axis=1) + 2)
    # the pages beside it in lists
    counts, sums = among.sum(axis=1), among @ centred
    for tag, weight in {"list": graph.endorsement, "any": 30 / (graph.sizes + 10)}.items():
        W = scaled_rows(among, weight / (counts + 2)).T
        F[f"beside_{tag}"] = (W @ sums - centred * W.sum(axis=1)) / (W @ (counts + 2) + 0.5)
    hub = (centred + 0.0) * 0.5 + sums / (counts + 2)
    F["best_list"] = np.maximum(scaled_rows(among, np.maximum(hub, 0) * np.minimum(graph.endorsement, 1)).max(axis=0).toarray(), 0)
    F["best_listp"] = scaled_rows(among, p * np.minimum(graph.endorsement, 1)).max(axis=0).toarray()
    F["context"] = one
    share = (n - 1) / (n - 1 + FEW_PAGES)
    return {"bias": one, "own": own, "own_context": share * own} | {name: np.asarray(share * it, np.float32) for name, it in F.items()}


def _tfidf(buckets: NDArray[np.uint32], counts: NDArray[np.floating]) -> Sparse:
    used = buckets > 0
    ends = np.append(0, used.sum(axis=1).cumsum())
    distinct, columns = np.unique(buckets[used], return_inverse=True)
    return _weighted(csr_array((counts[used].astype(np.float32), columns, ends), shape=(len(buckets), len(distinct))))


def _weighted(counts: Sparse) -> Sparse:
    """By the idf among these pages, at unit length."""
    idf = inverse_document_frequency(document_frequencies(counts), counts.shape[0])
    return sparse_unit_length(csr_array((counts.data * idf[counts.indices], counts.indices, counts.indptr), counts.shape))
