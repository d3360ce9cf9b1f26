"""A measured ratio with its 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit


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
