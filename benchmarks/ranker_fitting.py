"""Fits the three tables of a mode's weights to the records of simulated crawls."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from linkscent.ranking.link_features import weighted_features
from linkscent.ranking.page_features import OWN_FEATURES
from linkscent.ranking.page_shape import is_listing
from simulated_crawl import Record

# These are rules, and are written out as they are. The webs have no traps, exclusions or feedback to learn from, and
# the worth of one link doesn't show that a look round the seeds pays back over the whole crawl.
RULES = {
    "after_repeats": [6, 6],
    "wasteful_page": [5, 5],
    "wasteful_region": [5, 5],
    "low_yield_block": [1.5, 1.5],
    "excluded": [8, 8],
    "like_marked_pages": [15, 15],
    "marked_factors": [3, 3],
    "opening_near_a_seed": [4, 22],
    "opening_hub_meaning": [5, 20],
}
# Examples often stand for a kind of page, whose members are listed together. Few of the webs' topics are like that.
EXAMPLE_RULES = {
    "block_like_titles": [16, 16, 7],
    "block_reward": [10, 10, 4],
    "shape_reward": [2.5, 2.5, 2],
    "untried_list": [1.3, 1.3, 1],
    "inside_good_page": [-2.5, -2.5, 2],
}
# Ridge penalties, on standardised features: of the mean of a feature's two weights, and of their difference.
SCORE_PENALTIES, LINK_PENALTIES = (1e-3, 1e-3), (8e-3, 6e-2)
SPREAD = 0.3  # how far a crawl may readily move a standardised weight
LEAST_VALUE = 0.05  # added to a choice's expected value, so that a hopeless one doesn't decide


class ScoredSet(NamedTuple):
    """The pages that a crawl had at one moment."""

    web: str
    offsets: np.ndarray  # the log odds that the features adjust
    features: Mapping[str, np.ndarray]
    uniformity: float
    hits: np.ndarray
    counts: np.ndarray  # how much each page counts. A listing doesn't, since a rule decides on it.


def fit_page(records: Sequence[Record], shares: Mapping[str, float], without: Collection[str] = ()) -> dict:
    sets = []
    for it in records:
        features = {"bias": np.ones(len(it.hits))} | {name: it.pages[name] for name in OWN_FEATURES}
        sets.append(
            ScoredSet(it.web, np.zeros(len(it.hits)), features, 0.5, it.hits, ~is_listing(it.pages["link_share"]))
        )
    return fit_scores(sets, shares, without)


def fit_scores(sets: Sequence[ScoredSet], shares: Mapping[str, float], without: Collection[str] = ()) -> dict:
    """Logistic regression. No evidence may count against a page."""
    names = [name for name in sets[0].features if name not in without]
    inputs = np.concatenate([np.column_stack([it.features[name] for name in names]) for it in sets]).astype(float)
    totals = Counter[str]()
    for it in sets:
        totals[it.web] += it.counts.sum()
    counts = np.concatenate([it.counts * shares[it.web] / totals[it.web] for it in sets])
    hits, mixes = np.concatenate([it.hits for it in sets]), _mixes([(it.uniformity, len(it.hits)) for it in sets])
    is_bias, counts = np.array(names) == "bias", counts / counts.sum()
    scales = np.where(is_bias, 0.2, inputs.std(axis=0) + 1e-6)  # a small scale spares a bias most of the penalty

    offsets = np.concatenate([it.offsets for it in sets])

    def loss(sums):
        odds = offsets + sums
        return counts @ (np.logaddexp(0, odds) - hits * odds), counts * (expit(odds) - hits)

    fitted = _fit(inputs / scales, mixes, loss, is_bias, SCORE_PENALTIES, 400) / scales[:, None]
    return dict.fromkeys(sets[0].features, (0, 0)) | dict(zip(names, fitted.tolist(), strict=True))


def fit_links(records: Sequence[Record], shares: Mapping[str, float], without: Collection[str] = ()) -> dict:
    """Maximise the log of the value that a softmax over the priorities would be expected to choose."""
    webs, choices = zip(*((it.web, one) for it in records for one in it.choices if one.values.any()), strict=True)
    by_web, sizes = Counter(webs), [len(it.values) for it in choices]
    counts, firsts = np.array([shares[web] / by_web[web] for web in webs]), np.cumsum([0, *sizes[:-1]])
    counts /= counts.sum()
    inputs = np.concatenate([it.features - it.features.mean(axis=0) for it in choices])
    values, offsets = (
        np.concatenate([it.values for it in choices]),
        np.log(np.concatenate([it.stands_for for it in choices])),
    )
    features, scales = weighted_features(), inputs.std(axis=0)
    used = [at for at, it in enumerate(features) if scales[at] > 1e-4 and it.name not in {*RULES, *without}]

    def loss(priorities):
        odds = np.exp(priorities + offsets - np.repeat(np.maximum.reduceat(priorities, firsts), sizes))
        probabilities = odds / np.repeat(np.add.reduceat(odds, firsts), sizes)
        expected = np.add.reduceat(probabilities * values, firsts)
        slopes = np.repeat(counts / (expected + LEAST_VALUE), sizes)
        return -counts @ np.log(expected + LEAST_VALUE), slopes * probabilities * (np.repeat(expected, sizes) - values)

    mixes = _mixes([(it.uniformity, size) for it, size in zip(choices, sizes, strict=True)])
    signed = np.array([features[at].source == "exploration" for at in used])
    fitted = _fit(inputs[:, used] / scales[used], mixes, loss, signed, LINK_PENALTIES, 40)
    table = {it.name: [*RULES.get(it.name, (0, 0)), 0] for it in features}
    return table | {
        features[at].name: (np.append(row, SPREAD) / scales[at]).tolist() for at, row in zip(used, fitted, strict=True)
    }


def _mixes(uniformities: Sequence[tuple[float, int]]) -> np.ndarray:
    """(rows, 2): the share of each of a feature's two weights, from pairs of a uniformity and its number of rows."""
    values, repeats = zip(*uniformities, strict=True)
    return np.repeat([[1 - it, it] for it in values], repeats, axis=0).astype(np.float32)


def _fit(inputs: np.ndarray, mixes: np.ndarray, loss, signed: np.ndarray, penalties, iterations: int) -> np.ndarray:
    """(features, 2). `loss` gives its value and gradient for the rows' weighted sums."""

    def objective(flat):
        weights = flat.reshape(-1, 2)
        value, slopes = loss((inputs @ weights.astype(inputs.dtype) * mixes).sum(axis=1))
        means = weights.mean(axis=1, keepdims=True)
        value += penalties[0] * (means**2).sum() + penalties[1] * ((weights - means) ** 2).sum() / 2
        gradient = inputs.T @ (mixes * slopes[:, None]).astype(inputs.dtype)
        return value, (gradient + penalties[0] * means + penalties[1] * (weights - means)).ravel()

    bounds = [(None if it else 0, None) for it in signed for _ in range(2)]
    options = {"maxiter": iterations}
    return minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x.reshape(-1, 2)
