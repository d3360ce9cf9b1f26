"""A query's neighbourhood: the pages that match it best, and those most closely linked with them."""

import numpy as np

from linkscent.core.arrays import Floats, largest
from linkscent.explore.decomposing import Rows
from linkscent.explore.spaces import Spaces

ROOT_PAGES = 100
LEAST_SHARE = 0.125  # of a neighbour's links, that must go to the matches or come from them


def neighbourhood(spaces: Spaces, matches: Floats) -> Rows:
    """There are no more neighbours than matches, since in a well-linked corpus they would be all of it."""
    root = np.zeros(len(spaces), np.float32)
    root[largest(matches, ROOT_PAGES)] = 1
    shares = (spaces.neighbours @ root) * (1 - root)
    root[largest(shares * (shares >= LEAST_SHARE), int(root.sum()))] = 1
    return np.flatnonzero(root)
