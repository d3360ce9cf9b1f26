"""Trusts each kind of evidence as far as it has predicted well in this crawl."""

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.ranking.group_statistics import Tallies
from linkscent.ranking.page_features import Lessons

MIN_LESSONS = 5
PRIORITY_PER_REWARD = 5
LEAST_SCALE = 0.15
NOISE = 6.0  # the variance of a page's worth around its prediction, in units of priority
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
    # Priorities may all be too bold, which changes no ranking. If they are plain wrong, the weights must answer for it.
    scale = np.clip(expected @ worth / (expected @ expected + 1e-6), LEAST_SCALE, 1)
    inputs, errors = scale * features * spreads, worth - scale * expected
    shifts = np.linalg.solve(inputs.T @ inputs + NOISE * np.eye(len(prior)), inputs.T @ errors)
    return np.asarray(prior + shifts * spreads, np.float32)
