"""Puts distributions over terms into words."""

import numpy as np

from linkscent.core.arrays import Floats, largest
from linkscent.learn.kernels import FLOOR
from linkscent.text.vocabulary import Vocabulary


def distinctive_words(
    terms: Floats, vocabulary: Vocabulary, count: int, usual: Floats | None = None
) -> list[list[str]]:
    """For each column of (terms, factors), the words with the highest P(t|z)^2 / P(t).

    `usual` is P(t); by default the mean of the columns. The chances are of log(1 + count) x idf, which would
    name each factor by its rarest words. Dividing by idf^1.5 about restores the chances of plain counts.
    """
    usual = terms.mean(axis=1) if usual is None else usual
    rows, factors = np.divmod(np.flatnonzero(terms > 2 * FLOOR), terms.shape[1])  # most are at the floor
    # A word of nearly every page has an idf near 0, and little to tell.
    scores = terms[rows, factors] ** 2 / np.maximum(usual[rows], FLOOR) / np.maximum(vocabulary.idf[rows], 1) ** 1.5
    scores *= terms[rows, factors] >= 0.9 * usual[rows]
    by_factor = np.argsort(factors.astype(np.int16), kind="stable")
    return [
        [vocabulary.spellings[term] for term in rows[own[largest(scores[own], count)]]]
        for own in np.split(by_factor, np.bincount(factors, minlength=terms.shape[1]).cumsum()[:-1])
    ]
