"""How a crawl adjusts the link features' starting weights to what its own pages show."""

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.model.regression import ridge
from linkscent.ranking.group_statistics import GroupStatistics
from linkscent.ranking.links import PageFeatures

MIN_PAGES = 5
PRIORITY_PER_REWARD = 5
LEAST_SCALE = 0.15
NOISE = 6.0  # the variance of a page's value around its prediction, in units of priority
HUB_SHARE, RICH_HUB = 0.8, 3.0


def online_weights(prior: Floats, spreads: Floats, pages: PageFeatures, groups: GroupStatistics) -> Floats:
    """The posterior mean of a linear model from the features that a link had, before its fetch, to its page's value."""
    pages = pages[["link_values", "reward", "source"]][pages["link"]["pages"] > 0]
    if len(pages) < MIN_PAGES:
        return prior
    # A hub's value includes what its links have earned since.
    led_to = 1 - np.exp(-np.maximum(groups.total_reward(pages["source"]), 0) / RICH_HUB)
    values = PRIORITY_PER_REWARD * (pages["reward"] + HUB_SHARE * (1 - pages["reward"]) * led_to)
    features = pages["link_values"] - pages["link_values"].mean(axis=0)
    expected = features @ prior
    # Priorities may all be too bold, which changes no ranking. If they are plain wrong, the weights must answer for it.
    scale = np.clip(expected @ values / (expected @ expected + 1e-6), LEAST_SCALE, 1)
    shifts = ridge(scale * features * spreads, values - scale * expected, NOISE)
    return np.asarray(prior + shifts * spreads, np.float32)
