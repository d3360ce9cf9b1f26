"""The measures of a set of crawls, with 95% confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from linkscent.evaluate.runs import CrawlRun


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. There is no value for 0 out of 0, and no interval from one observation."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def formatted(self, format_spec: str) -> tuple[str, str]:
        """Return the value and the interval as text."""
        value = "-" if self.value is None else format(self.value, format_spec)
        if self.low is None:
            return value, ""
        return value, f"{format(self.low, format_spec).removesuffix('%')}-{self.high:{format_spec}}"


@dataclass(frozen=True)
class Measure:
    title: str
    format_spec: str
    fraction: Callable[[CrawlRun], tuple[float, float]]  # a run's numerator and denominator; each is summed over runs
    maximum: Callable[[CrawlRun], float] = lambda _: 1  # the highest value possible, where an interval ends


def _first_hit(run: CrawlRun) -> int:
    """A run with no hit counts as if its next request had been one."""
    return (run.hits.index(True) if run.found else len(run.hits)) + 1


MEASURES = {
    "found": Measure("On-topic pages", ".1f", lambda run: (run.found, 1), lambda run: len(run.requests)),
    "harvest_rate": Measure("Harvest rate", ".0%", lambda run: (run.found, len(run.requests))),
    "recall": Measure("Recall", ".0%", lambda run: (run.found / run.wanted, 1)),
    "first_hit": Measure("First hit", ".0f", lambda run: (_first_hit(run), 1), lambda run: len(run.requests) + 1),
    "export_precision": Measure("Export precision", ".0%", lambda run: (sum(run.listed), len(run.listed))),
    "export_recall": Measure("Export recall", ".0%", lambda run: (sum(run.listed), run.found)),
}


def estimate(runs: Sequence[CrawlRun], measure: Measure) -> Estimate:
    """Runs on one topic aren't independent, so if there are several topics, each topic is one observation."""
    by_topic = defaultdict(list)
    for run in runs:
        by_topic[run.phrase].append(measure.fraction(run))
    if len(by_topic) > 1:
        observations = [np.sum(fractions, axis=0).tolist() for fractions in by_topic.values()]
    else:
        observations = by_topic[runs[0].phrase]
    return ratio(observations, max(map(measure.maximum, runs)))


def ratio(observations: Sequence[tuple[float, float]], maximum: float = math.inf) -> Estimate:
    """The ratio estimator for independent pairs of numerator and denominator, with an interval by Student's t."""
    numerators, denominators = np.array(observations, float).T
    count, total = len(observations), denominators.sum()
    if not total:
        return Estimate(None)
    value = float(numerators.sum() / total)
    if count == 1:
        return Estimate(value)
    standard_error = math.sqrt(((numerators - value * denominators) ** 2).sum() * count / (count - 1)) / total
    margin = float(stdtrit(count - 1, 0.975) * standard_error)
    return Estimate(value, max(value - margin, 0), min(value + margin, maximum))
