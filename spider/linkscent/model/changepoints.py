"""Cuts a sequence of sentences where its path through factor space jumps and its words change."""

import numpy as np

from linkscent.core.arrays import Doubles, Floats, Ints
from linkscent.core.compilation import compiled

MAX_SENTENCES = 80  # in a segment; this keeps the search linear
PRIOR_WORDS = 400.0  # a segment starts as if it had seen this many, spread evenly
MAX_DISTINCT_TERMS = 1000  # so that a long document is cut as finely as a short one


def best_cuts(path: Floats, weights: Floats, starts: Ints, terms: Ints, cut_costs: Floats) -> Ints:
    """The first sentence of each segment, in the segmentation of least total cost, by dynamic programming.

    A window slides over the sentences, at every width. As a segment it costs `cut_costs` of its first sentence,
    plus the weighted squared distance of its points of `path`, (sentences, factors), from their mean, plus the
    surprise of its words when each is predicted from those before it. Sentence i has the words numbered
    `terms[starts[i] : starts[i + 1]]`, counting from 0.
    """
    distinct = int(terms.max(initial=0)) + 1
    counts = np.arange(len(terms) + 1)
    logs = np.log(counts + PRIOR_WORDS / min(distinct, MAX_DISTINCT_TERMS)), np.log(counts + PRIOR_WORDS)
    best, came_from = np.full(len(path) + 1, 1e300), np.zeros(len(path) + 1, np.int32)
    best[0] = 0
    scratch = np.zeros(distinct, np.int32), np.empty(path.shape[1], np.float32)
    _search(path, weights, starts, terms, cut_costs, logs, scratch, (best, came_from))
    bounds = [len(path)]
    while bounds[-1]:
        bounds.append(came_from[bounds[-1]])
    return np.array(bounds[:0:-1], np.int32)


@compiled(fastmath=True)
def _search(
    path: Floats,
    weights: Floats,
    starts: Ints,
    terms: Ints,
    cut_costs: Floats,
    logs: tuple[Doubles, Doubles],
    scratch: tuple[Ints, Floats],
    out: tuple[Doubles, Ints],
) -> None:
    """Only loops, since each whole-array operation would add to the seconds that the first call spends compiling."""
    (log_seen, log_length), (seen, total), (best, came_from) = logs, scratch, out
    count, factors = path.shape
    for first in range(count):
        stop = min(first + MAX_SENTENCES, count)
        total[:] = 0
        mass, surprise, length = 1e-9, 0.0, 0
        for last in range(first, stop):
            for at in range(starts[last], starts[last + 1]):
                term = terms[at]
                surprise += log_length[length] - log_seen[seen[term]]
                seen[term] += 1
                length += 1
            mass += weights[last]
            squared = np.float32(0)
            for z in range(factors):
                total[z] += weights[last] * path[last, z]
                squared += total[z] * total[z]
            # The points' own squares add up alike in every segmentation, so only the mean's is counted.
            cost = best[first] + cut_costs[first] + surprise - squared / mass
            if cost < best[last + 1]:
                best[last + 1], came_from[last + 1] = cost, first
        for at in range(starts[first], starts[stop]):
            seen[terms[at]] = 0
