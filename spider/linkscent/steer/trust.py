"""Trusts each kind of evidence as far as it has predicted well in this crawl."""

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.steer.lessons import Lessons
from linkscent.steer.tallies import Tallies

MIN_LESSONS = 5
PRIORITY_PER_REWARD = 5
NOISE = 5.0  # the variance of a page's worth around its prediction, in units of priority
HUB_SHARE, RICH_HUB = 0.8, 3.0


def trusted_weights(prior: Floats, spreads: Floats, lessons: Lessons, tallies: Tallies) -> Floats:
    """The posterior mean of a linear model from the features that a link had, before its fetch, to its page's worth."""
    lessons = lessons[["features", "reward", "source"]][lessons["clue"]["pages"] > 0]
    if len(lessons) < MIN_LESSONS:
        return prior
    # A hub is worth what its links have earned since.
    led_to = 1 - np.exp(-np.maximum(tallies.earned(lessons["source"]), 0) / RICH_HUB)
    worth = PRIORITY_PER_REWARD * (lessons["reward"] + HUB_SHARE * (1 - lessons["reward"]) * led_to)
    features = lessons["features"] - lessons["features"].mean(axis=0)
    expected = features @ prior
    # The last column lets all weights be too large or too small together, which changes no ranking.
    inputs = np.column_stack([features * spreads, 3 * expected])
    shifts = np.linalg.solve(inputs.T @ inputs + NOISE * np.eye(inputs.shape[1]), inputs.T @ (worth - expected))
    return np.asarray(prior + shifts[:-1] * spreads, np.float32)
