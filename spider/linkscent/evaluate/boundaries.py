"""How far one segmentation is from another."""

from collections.abc import Sequence

import numpy as np


def pk(sentences: int, reference: Sequence[int], found: Sequence[int]) -> float:
    """Beeferman's Pk, from the first sentence of each segment. 0 is perfect.

    It is the share of pairs of sentences, half a true segment apart, on which the two disagree about
    whether the pair is in one segment.
    """
    gap = max(1, round(sentences / len(reference) / 2))
    truth, guess = (np.searchsorted(firsts, np.arange(sentences), "right") for firsts in (reference, found))
    return float(np.mean((truth[gap:] == truth[:-gap]) != (guess[gap:] == guess[:-gap])))
