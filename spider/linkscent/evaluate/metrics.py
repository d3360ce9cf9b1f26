"""The measures of a set of crawls, and 95% intervals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from linkscent.evaluate.harvest import Harvest


@dataclass(frozen=True)
class Estimate:
    """There is no value for 0 out of 0, and no interval from one observation."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def shown(self, style: str) -> tuple[str, str]:
        """The value and the interval, by a format specification."""
        interval = "" if self.low is None else f"{self.low:{style}}-{self.high:{style}}".replace("%-", "-")
        return "-" if self.value is None else f"{self.value:{style}}", interval


def ratio(observations: Sequence[tuple[float, float]], most: float = math.inf) -> Estimate:
    """The sum of the first numbers over the sum of the second, with Student's t for independent observations."""
    above, below = np.array(observations, float).T
    count, total = len(above), below.sum()
    if not total or count == 1:
        return Estimate(float(above.sum() / total) if total else None)
    value = float(above.sum() / total)
    error = math.sqrt(((above - value * below) ** 2).sum() * count / (count - 1)) / total
    margin = float(stdtrit(count - 1, 0.975) * error)
    return Estimate(value, max(value - margin, 0), min(value + margin, most))


@dataclass(frozen=True)
class Measure:
    title: str
    style: str  # a format specification
    ratio: Callable[[Harvest], tuple[float, float]]  # summed over the runs, above and below the line
    most: Callable[[Harvest], float] = lambda _: 1  # the highest value possible, where an interval ends


def _first_hit(run: Harvest) -> tuple[float, float]:
    """A run with no hit counts as if its next request had been one."""
    return [*run.hits, True].index(True) + 1, 1


MEASURES = {
    "found": Measure("On-topic pages", ".1f", lambda run: (run.found, 1), lambda run: len(run.requests)),
    "harvest_rate": Measure("Harvest rate", ".0%", lambda run: (run.found, len(run.requests))),
    "recall": Measure("Recall", ".0%", lambda run: (run.found / run.wanted, 1)),
    "first_hit": Measure("First hit", ".0f", _first_hit, lambda run: len(run.requests) + 1),
    "export_precision": Measure("Export precision", ".0%", lambda run: (sum(run.listed), len(run.listed))),
    "export_recall": Measure("Export recall", ".0%", lambda run: (sum(run.listed), run.found)),
}


def estimate(runs: Sequence[Harvest], measure: Measure) -> Estimate:
    """Runs on one topic go together, so with several topics, each is one observation."""
    several = len({run.phrase for run in runs}) > 1
    sums: dict[str, tuple[float, float]] = {}
    for number, run in enumerate(runs):
        key, (above, below) = run.phrase if several else str(number), measure.ratio(run)
        before = sums.get(key, (0, 0))
        sums[key] = before[0] + above, before[1] + below
    return ratio(list(sums.values()), max(map(measure.most, runs)))
