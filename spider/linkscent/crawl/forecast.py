"""How much a crawl has left to find, judged by what its latest requests brought."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEAST_REQUESTS = 15  # fewer say too little
HALF_LIFE = 0.12  # of a request's weight, as a share of all the requests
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


def forecast(gains: Sequence[float]) -> Forecast | None:
    """For as many requests again. A request's gain is its page's score if that is a result, and otherwise 0."""
    if (count := len(gains)) < LEAST_REQUESTS:
        return None
    weights = 0.5 ** (np.arange(count)[::-1] / (HALF_LIFE * count))
    return Forecast(count, count * float(np.average(gains, weights=weights)))
