"""P(c|z): how likely each page is to be cited from each topic, with some citing pages counting more than others."""

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Sparse, scaled_rows
from linkscent.model.kernels import FLOOR, expected_counts

ITERATIONS = 3
PRIOR_LINKS = 4  # a page is taken to have this many more, so that its only link is not a whole vote
LIFT_STEPS, LIFT_RATE, MAX_LIFT = 12, 0.25, 20


def votes(links: Sparse, weights: Floats) -> Sparse:
    """(pages, targets): each page's weight, shared among its links."""
    return scaled_rows(links, weights / (np.diff(links.indptr) + PRIOR_LINKS))


def authority(link_votes: Sparse, points: Floats) -> Floats:
    """(targets, factors), from `votes`. It is the joint EM for the links, with the pages' points held."""
    by_target, points = csr_array(link_votes.T), np.maximum(points, FLOOR)
    starts, pages = by_target.indptr.astype(np.int32), by_target.indices.astype(np.uint32)
    probabilities, unused = np.ascontiguousarray(by_target @ points, np.float32), np.zeros_like(points)
    for _ in range(ITERATIONS):
        np.maximum(probabilities / np.maximum(probabilities.sum(axis=0), FLOOR), FLOOR, out=probabilities)
        expected_counts(starts, pages, by_target.data, probabilities, points, unused, False)
    # A topic whose pages cite nothing has no authorities, rather than everyone's.
    probabilities[probabilities < 1e-4] = 0
    return np.asarray(probabilities / np.maximum(probabilities.sum(axis=0), FLOOR), np.float32)


def lifting_weights(link_votes: Sparse, shares: Floats, target: int) -> Floats:
    """Factors for the pages' weights that raise a target in one topic, of which `shares` has each page's share.

    They follow the gradient of its log authority until it leads, so what is cited along with it rises too.
    """
    in_topic = scaled_rows(link_votes, shares)
    for_target, for_all = in_topic[:, [target]].toarray()[:, 0], np.asarray(in_topic.sum(axis=1), np.float32)
    weights = np.ones(len(shares), np.float32)
    for _ in range(LIFT_STEPS if for_target.any() else 0):
        if (weights @ in_topic).argmax() == target:
            break
        gradient = for_target / (weights @ for_target) - for_all / (weights @ for_all)
        weights = np.minimum(weights * np.exp(LIFT_RATE * gradient / max(np.abs(gradient).max(), FLOOR)), MAX_LIFT)
    return weights
