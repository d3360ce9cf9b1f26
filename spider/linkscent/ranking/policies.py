"""Link policies: from the clues to a batch of URLs to their priorities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.errors import SettingsError
from linkscent.core.records import MAX_PRIORITY, Document, Link, Page
from linkscent.model.fold_in import CONTEXT_CHARACTERS
from linkscent.model.points import weighted_sums
from linkscent.ranking.link_features import Clues
from linkscent.ranking.query import DISCOUNT
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.weights import SOURCES


@dataclass(frozen=True)
class Sighting:
    """A link, as a policy function sees it."""

    phrase: str
    url: str
    anchor: str
    context: str  # the text around the anchor; empty in a menu
    depth: int  # links from a seed
    page: Page = field(repr=False)  # the one that it is on


Rule = Callable[[Sighting], float]


@dataclass(frozen=True)
class Policy:
    part_names: Sequence[str]
    parts: Callable[[Clues], Floats]  # (URLs, parts). They add up to the priority, and `why` shows them.
    learns: bool = False
    rule: Rule | None = None


def make_policy(choice: str | Rule, learner: Ranker) -> Policy:
    topic = learner.topic
    if callable(choice):
        return Policy(["the policy's function"], lambda clues: clues["rule"][:, None], rule=choice)
    if choice == "default":
        return Policy(list(SOURCES.values()), learner.parts, learns=True)
    if choice == "breadth":
        return Policy(["nearness to a seed"], lambda clues: np.exp(clues["nearness"].astype(np.float32))[:, None])
    if not topic.known_share:  # there is no target point to steer by
        return Policy([SOURCES["words"]], lambda clues: (clues["anchor_words"] + clues["context_words"])[:, None])
    values = topic.link_values(DISCOUNT if choice == "mdp" else 0)
    return Policy(["predicted transition"], lambda clues: weighted_sums(clues["point"], values)[:, None])


def apply_rule(rule: Rule, phrase: str, page: Page, document: Document, link: Link, depth: int) -> float:
    context = ""
    if link.start is not None:
        start, end = link.start - CONTEXT_CHARACTERS, link.start + len(link.anchor) + CONTEXT_CHARACTERS
        context = document.text[max(start, 0) : end]
    value = rule(Sighting(phrase, link.url, link.anchor, context, depth, page))
    if not isinstance(value, int | float | np.number | np.bool_) or math.isnan(value):
        raise SettingsError(f"The policy returned {value!r} for {link.url}. It must return a number.")
    return min(max(float(value), -MAX_PRIORITY), MAX_PRIORITY)
