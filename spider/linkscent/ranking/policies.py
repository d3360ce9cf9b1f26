"""Link policies: from the features of a batch of URLs to their priorities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.errors import SettingsError
from linkscent.core.records import Link, Page
from linkscent.model.factor_model import CONTEXT_CHARACTERS
from linkscent.model.factor_space import weighted_sums
from linkscent.ranking.link_features import SOURCES
from linkscent.ranking.links import LinkFeatures
from linkscent.ranking.ranker import Ranker

MAX_PRIORITY = 1e9  # a function's infinity becomes this, so that priorities can be subtracted


@dataclass(frozen=True)
class Sighting:
    """A link, as a policy function is given it. The function returns its priority, and the highest is fetched first.

    `context` is the text around the anchor, and is empty for a link in a menu. `depth` counts the links from a seed,
    and `page` is the `Page` that the link is on.
    """

    phrase: str
    url: str
    anchor: str
    context: str
    depth: int
    page: Page = field(repr=False)


PolicyFunction = Callable[[Sighting], float]


@dataclass(frozen=True)
class Policy:
    name: str
    part_names: Sequence[str]
    parts: Callable[[LinkFeatures], Floats]  # (URLs, parts). They add up to the priority, and `why` shows them.
    learns: bool = False
    function: PolicyFunction | None = None


def make_policy(choice: str | PolicyFunction, ranker: Ranker) -> Policy:
    query = ranker.query
    if callable(choice):
        name = getattr(choice, "__name__", type(choice).__name__)
        return Policy(name, ["the policy's function"], lambda it: it["policy_priority"][:, None], function=choice)
    if choice == "default":
        return Policy(choice, list(SOURCES.values()), ranker.priority_parts, learns=True)
    if choice == "breadth":
        return Policy(choice, ["nearness to a seed"], lambda it: np.exp(it["near_a_seed"].astype(np.float32))[:, None])
    if not query.known_share:  # there is no target point to steer by
        return Policy(choice, [SOURCES["words"]], lambda it: (it["anchor_words"] + it["context_words"])[:, None])
    values = query.link_values if choice == "mdp" else query.discounted_values(0)
    return Policy(choice, ["predicted transition"], lambda it: weighted_sums(it["point"], values)[:, None])


def call_policy(function: PolicyFunction, phrase: str, page: Page, link: Link, depth: int) -> float:
    context = ""
    if link.start is not None:
        start, end = link.start - CONTEXT_CHARACTERS, link.start + len(link.anchor) + CONTEXT_CHARACTERS
        context = page.text[max(start, 0) : end]
    value = function(Sighting(phrase, link.url, link.anchor, context, depth, page))
    if not isinstance(value, int | float | np.number | np.bool_) or math.isnan(value):
        raise SettingsError(f"The policy returned {value!r} for {link.url}. It must return a number.")
    return min(max(float(value), -MAX_PRIORITY), MAX_PRIORITY)
