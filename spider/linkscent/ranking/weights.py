"""The starting weights in models/ranker.toml, and how a crawl adjusts those of the links online."""

import tomllib
from collections.abc import Sequence
from functools import cache

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.data_paths import bundled
from linkscent.model.regression import ridge
from linkscent.ranking.group_statistics import GroupStatistics
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.query import Query

UNLISTED = 0, 0, 1  # a feature that the file lacks starts at 0, and is learned during the crawl
MIN_PAGES = 5
PRIORITY_PER_REWARD = 5
LEAST_SCALE = 0.15
NOISE = 6.0  # the variance of a page's value around its prediction, in units of priority
HUB_SHARE, RICH_HUB = 0.8, 3.0


@cache
def _tables() -> dict[str, dict[str, list[float]]]:
    return tomllib.loads((bundled("models") / "ranker.toml").read_text("utf-8"))


def page_weights(table: str, query: Query) -> dict[str, float]:
    """Those of the logistic model "relevance" or "score"."""
    return {name: row[0 if query.encoder else 1] for name, row in _tables()[table].items()}


def link_weights(names: Sequence[str], query: Query) -> tuple[Floats, Floats]:
    """The prior mean and the prior standard deviation of each feature's weight."""
    table = _tables()["links"] | (_tables()["links_by_example"] if query.titles else {})
    with_encoder, without_encoder, spreads = np.array([table.get(name, UNLISTED) for name in names], np.float32).T
    return with_encoder if query.encoder else without_encoder, spreads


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
