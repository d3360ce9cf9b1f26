"""How much a crawl has left to find, judged by what its latest requests brought and by the links that wait."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats

LEAST_REQUESTS, LEAST_PRIORITIES = 15, 10  # fewer say too little
HALF_LIFE = 0.2  # of a request's weight, as a share of all the requests
SLOPE = 1.5  # of a link's log odds, for each standard deviation of priority
LEAST_VARIANCE = 1  # a menu's links may all have had one priority
PAYING_HARVEST = 0.05


class Forecast(NamedTuple):
    """An estimate that so many more `requests` would find so many more on-topic `pages`. It prints as a sentence."""

    requests: int
    pages: float

    @property
    def pays(self) -> bool:
        """Whether at least one request in 20 would find a page."""
        return self.pages >= PAYING_HARVEST * self.requests

    def __str__(self) -> str:
        pages = round(float(f"{self.pages:.2g}"))
        found = f"about {pages:,} more on topic" if pages else "next to nothing more"
        estimate = f"Another {self.requests:,} requests would find {found}"
        return f"{estimate}." if self.pays else f"{estimate}, so little seems to be left within reach of these seeds."


def forecast(
    gains: Sequence[float], priorities: Sequence[float], new_links: Sequence[float], waiting: Sequence[float]
) -> Forecast | None:
    """For as many requests again.

    Each request has a gain, which is its page's score if that is a result and otherwise 0, the priority that it was
    chosen with, or NaN, and the number of URLs that it added to the queue. `waiting` has the priorities of the best
    queued links, best first, and at least one for each request unless it is the whole queue.
    """
    from scipy.special import expit, logit  # it loads slowly, and `status` only shows a forecast

    if (count := len(gains)) < LEAST_REQUESTS:
        return None
    weights = 0.5 ** (np.arange(count)[::-1] / (HALF_LIFE * count))
    harvest = float(np.average(gains, weights=weights))
    if not waiting:
        return Forecast(count, count * harvest)
    # Each request takes one link and adds some, so the queue may be empty before the requests are.
    shrinkage = 1 - float(np.average(new_links, weights=weights))
    possible = count if shrinkage * count <= len(waiting) else len(waiting) / shrinkage
    standings = _standings(np.array(waiting[:count]), np.array(priorities), weights)
    return Forecast(count, possible * float(expit(logit(min(harvest, 1)) + SLOPE * standings).mean()))


def _standings(waiting: NDArray[np.floating], chosen: NDArray[np.floating], weights: NDArray[np.floating]) -> Floats:
    """How far each waiting link is above those lately chosen, in their standard deviations. 0 if too few are known."""
    known = np.isfinite(chosen)
    if known.sum() < LEAST_PRIORITIES:
        return np.zeros(len(waiting), np.float32)
    mean = np.average(chosen[known], weights=weights[known])
    variance = np.average((chosen[known] - mean) ** 2, weights=weights[known])
    return np.asarray((waiting - mean) / np.sqrt(variance + LEAST_VARIANCE), np.float32)
