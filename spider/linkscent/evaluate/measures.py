"""The measures of a set of crawls, with their intervals."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from linkscent.evaluate.harvest import Harvest


@dataclass(frozen=True)
class Measure:
    title: str
    style: str  # a format specification
    ratio: Callable[[Harvest], tuple[float, float]]  # summed over the runs, above and below the line


def _first_hit(run: Harvest) -> int:
    """A run with no hit counts as if its next request had been one."""
    return [*run.hits, True].index(True) + 1


MEASURES = {
    "found": Measure("On-topic pages", ".1f", lambda run: (run.found, 1)),
    "harvest_rate": Measure("Harvest rate", ".0%", lambda run: (run.found, len(run.requests))),
    "recall": Measure("Recall", ".0%", lambda run: (run.found / run.wanted, 1)),
    "first_hit": Measure("First hit", ".0f", lambda run: (_first_hit(run), 1)),
    "export_precision": Measure("Export precision", ".0%", lambda run: (sum(run.listed), len(run.listed))),
    "export_recall": Measure("Export recall", ".0%", lambda run: (sum(run.listed), run.found)),
}


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. There is no value for 0 out of 0, and no interval from one run."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def shown(self, style: str) -> tuple[str, str]:
        interval = "" if self.low is None else f"{self.low:{style}}-{self.high:{style}}".replace("%-", "-")
        return "-" if self.value is None else f"{self.value:{style}}", interval


def estimate(runs: Sequence[Harvest], measure: Measure) -> Estimate:
    """Student's t for a ratio. Runs on one topic go together, so with several topics, each is one observation."""
    several = len({run.phrase for run in runs}) > 1
    groups = defaultdict(list)
    for number, run in enumerate(runs):
        groups[run.phrase if several else str(number)].append(measure.ratio(run))
    sums = np.array([np.sum(ratios, axis=0) for ratios in groups.values()], float)
    above, below = sums.sum(axis=0).tolist()
    if not below or len(sums) == 1:
        return Estimate(above / below if below else None)
    value, count = above / below, len(sums)
    error = np.sqrt(((sums[:, 0] - value * sums[:, 1]) ** 2).sum() * count / (count - 1)) / below
    margin = float(stdtrit(count - 1, 0.975) * error)
    return Estimate(value, max(value - margin, 0), min(value + margin, 1 if "%" in measure.style else math.inf))
