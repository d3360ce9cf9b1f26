"""The measures of a set of crawls, with their intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from linkscent.evaluate.harvest import Harvest
from linkscent.evaluate.intervals import Estimate, ratio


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
