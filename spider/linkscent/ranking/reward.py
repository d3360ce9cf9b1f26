"""How relevant a fetched page is, and what it was worth to the crawl."""

from collections.abc import Mapping

import numpy as np

from linkscent.core.arrays import Floats, unit_rows
from linkscent.ranking.group_statistics import Tallies
from linkscent.ranking.page_features import SKETCH, Lessons
from linkscent.ranking.query import Query

WASTED = -0.25  # the reward for a request that brought nothing new, below that of any new page
ALIKE, SAME = 0.75, 0.95  # the shares of words in common between which a page's novelty falls to 0
MAX_CRAWL_SHARE = 0.8  # so that a page which is plainly on topic stays so, wherever it was found
FEW_GOOD_PAGES = 4
REPEAT_ODDS = 0.5  # taken off a repeat, so that `export` keeps the copy that was found first


def own_evidence(topic: Query, lessons: Lessons) -> dict[str, Floats]:
    # For the part of the phrase that the model doesn't know, word matches stand in.
    stand_in = (1 - topic.known_share) * np.minimum(2 * lessons["page_words"], 0.8)
    evidence = {name: lessons[name] for name in ("page_words", "opening_words", "meaning")}
    return evidence | {"closeness": topic.known_share * lessons["closeness"] + stand_in}


def crawl_evidence(lessons: Lessons, local_points: Floats, tallies: Tallies) -> dict[str, Floats]:
    """How each page stands among the others. None is compared with itself."""
    best, vectors, roots = _merit(lessons), lessons["vector"], np.sqrt(lessons["point"])
    others = best.sum() - best + 0.1
    own = local_points * lessons["relevance"][:, None]
    factor_means = (own.sum(axis=0) - own + 0.3) / (local_points.sum(axis=0) - local_points + 1)
    return {
        "like_best_points": (roots @ (best @ roots) - best * (roots**2).sum(axis=1)) / others,
        "like_best_vectors": (vectors @ (best @ vectors) - best * (vectors**2).sum(axis=1)) / others,
        "local_factors": (unit_rows(local_points) * (factor_means - 0.3)).sum(axis=1),
        "prefix_promise": tallies.by_prefix(lessons["clue"]["prefixes"])[1].astype(np.float32),
        "source_reward": lessons["clue"]["source_reward"].astype(np.float32),
    }


def log_odds(weights: Mapping[str, float], evidence: Mapping[str, Floats]) -> Floats:
    return np.asarray(weights["bias"] + sum(weights[name] * values for name, values in evidence.items()), np.float32)


def chance(odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-odds)), np.float32)


def score(lessons: Lessons, own: Floats, informed: Floats) -> Floats:
    """From each page's log odds by its own text, and with the crawl's evidence too."""
    merit = _merit(lessons)
    others = merit.sum() - merit
    # That evidence says nothing of a seed, and little while few other pages are good.
    share = MAX_CRAWL_SHARE * others / (others + FEW_GOOD_PAGES) * (lessons["clue"]["pages"] > 0)
    return chance(own + share * (informed - own) - REPEAT_ODDS * (lessons["reward"] == WASTED))


def _merit(lessons: Lessons) -> Floats:
    """How far each page can vouch for those like it. A repeat can't."""
    return np.asarray(np.maximum(lessons["reward"], 0) ** 4, np.float32)


def rewards(lessons: Lessons, earlier: Lessons) -> Floats:
    """Relevance times novelty. A repeat, as the pages of a calendar or soft 404s are, counts against its links."""
    sketches, sources = (np.concatenate([earlier[name], lessons[name]]) for name in ("sketch", "source"))
    agreement = np.zeros((2, len(lessons), len(sketches)), np.uint8)
    for own, others in zip(lessons["sketch"].T, np.ascontiguousarray(sketches.T), strict=True):
        agreement += own[:, :, None] == others[:, None]
    # Against those that came before it, but not its own copy from before a refresh.
    agreement = np.tril(agreement.max(axis=0), len(earlier) - 1) * (lessons["source"][:, None] != sources)
    novelty = np.clip((SAME - agreement.max(axis=1, initial=0) / SKETCH) / (SAME - ALIKE), 0, 1)
    return np.asarray(novelty * lessons["relevance"] + (1 - novelty) * WASTED, np.float32)
