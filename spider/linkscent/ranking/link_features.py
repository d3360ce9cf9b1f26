"""Every feature of a link: its name, how it is computed, and how the links to one URL are pooled.

To add one, add an entry to LINK_FEATURES. Its starting weight is data, in models/ranker/weights.toml.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from linkscent.core.arrays import Floats, Ints
from linkscent.model.factor_space import KEPT_FACTORS, PACKED, pack, weighted_sums
from linkscent.ranking import hashes
from linkscent.ranking.feedback import FeedbackModel
from linkscent.ranking.group_statistics import GroupStatistics, PrefixStatistics
from linkscent.ranking.links import (
    ANCHOR_TERMS,
    CONTEXT_TERMS,
    UNRELATED_COSINE,
    VECTOR_SCALE,
    LinkBatch,
    LinkFeatures,
)
from linkscent.ranking.query import Query
from linkscent.ranking.reward import rewards
from linkscent.ranking.value_models import ValueModels

# The groups that features belong to, with the names under which `why` shows their sums.
SOURCES = {
    "words": "words of the phrase",
    "pretrained": "pretrained model",
    "adapted": "adapted model",
    "encoder": "sentence encoder",
    "neighbours": "neighbouring links",
    "exploration": "exploring, and likely hubs",
}
# Every layout has started with these two columns, so `why` can read them whatever follows.
HEAD = np.dtype([("pages", "<f4"), ("point", PACKED, KEPT_FACTORS)])
MAX_REPEATS = 8
CHANCE_COSINE = 0.25  # unrelated texts reach cosines up to this
TELLING_MARGIN, MARGIN_SCALE = 0.13, 0.12
_TERMS = ANCHOR_TERMS + CONTEXT_TERMS


class Pool(Enum):
    """How the values of several links to one URL become one."""

    FIRST = auto()
    SUM = auto()
    MEAN = auto()
    MAX = auto()
    BEST_LINK = auto()  # the value of the link with the greatest `strength`
    MEAN_POINT = auto()


@dataclass(frozen=True)
class Stored:
    """Computed once, when the link's page is read, and kept with the URL."""

    name: str
    source: str | None  # one of SOURCES; None if it has no weight, and only serves other features
    pool: Pool
    compute: Callable[[LinkBatch], ArrayLike]
    dtype: Any = "<f2"  # or a function of the query that gives it


@dataclass(frozen=True)
class Derived:
    """Computed whenever a URL is ranked, from its stored features and what the crawl has learned by then."""

    name: str
    source: str
    compute: Callable[["RankingContext"], ArrayLike]


@dataclass
class RankingContext:
    """What derived features are computed from. `context["name"]` is a stored feature."""

    links: LinkFeatures
    query: Query
    groups: GroupStatistics
    values: ValueModels
    feedback: FeedbackModel | None

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.links[name]

    @cached_property
    def prefix(self) -> PrefixStatistics:
        return self.groups.by_prefix(self["prefixes"])

    @cached_property
    def columns(self) -> Ints:
        return self.values.graph.columns(self["url"])

    @cached_property
    def vectors(self) -> Floats:
        return np.asarray(self["vector"].astype(np.float32) / VECTOR_SCALE)

    @cached_property
    def transition(self) -> Floats:
        return weighted_sums(self["point"], self.query.link_values)

    @cached_property
    def hub_meaning(self) -> Floats:
        return np.asarray(self.vectors @ self.query.hub_vector)

    @cached_property
    def folder(self) -> NDArray[Any]:
        """A page at a site's root is as likely a hub as a folder is."""
        return np.asarray(np.maximum(self["is_folder"], self["path_depth"] <= 1))

    @cached_property
    def clear_meaning(self) -> NDArray[Any]:
        return np.asarray(np.maximum(self["meaning"] - CHANCE_COSINE, 0))


def _blocks(x: LinkBatch) -> ArrayLike:
    """A block is the part of a page under one heading."""
    return [hashes.bucket(f"block {at} {page.url}") for at, page in zip(x.sections, x.documents, strict=True)]


def _source_reward(x: LinkBatch) -> ArrayLike:
    """As the reward of the link's page, but a listing counts fully. A link in boilerplate gets half."""
    return np.asarray((1 + x["in_content"]) / 2 * rewards(x.of_source("relevance"), x.of_source("novelty")))


def _repeats(x: LinkBatch) -> ArrayLike:
    """Minus the number of repeated pages in a row that end with the link's own."""
    return np.where(x.of_source("reward") < 0, np.maximum(x.of_link_to_source("repeats") - 1, -MAX_REPEATS), 0)


def _wasteful_region(x: RankingContext) -> ArrayLike:
    """Or any part of its site, since a trap that has made most of the known URLs is no region."""
    return np.asarray(-x.groups.waste(np.column_stack([x.prefix.region, x["prefixes"][:, 1:]])).max(axis=1))


def _block_like_titles(x: LinkBatch) -> ArrayLike:
    return np.asarray((x.block_sums(x.title_similarity) + 3 * 2 * UNRELATED_COSINE) / (x.block_sums() + 3))


def _inside_source(x: LinkBatch) -> ArrayLike:
    return [url.startswith(page.url.rpartition("/")[0] + "/") for url, page in zip(x.urls, x.documents, strict=True)]


def _by_example(compute: Callable[[LinkBatch], ArrayLike]) -> Callable[[LinkBatch], ArrayLike]:
    return lambda x: compute(x) if x.query.titles else 0


# A stored feature may use those above it.
LINK_FEATURES: list[Stored | Derived] = [
    Stored("pages", None, Pool.SUM, lambda x: 1, HEAD["pages"]),
    Stored("point", None, Pool.MEAN_POINT, lambda x: x.points[0], HEAD["point"]),
    Stored("policy_priority", None, Pool.MAX, lambda x: x.policy_priorities, "<f4"),
    # The link's words
    Stored("anchor_words", None, Pool.MAX, lambda x: [x.query.word_match(text.anchor) for text in x.texts]),
    Stored("context_words", "words", Pool.MAX, lambda x: [x.query.word_match(text.context) for text in x.texts]),
    Stored("anchor_coverage", "words", Pool.MAX, lambda x: [x.query.word_coverage(text.anchor) for text in x.texts]),
    Stored(
        "excluded", "words", Pool.MEAN, lambda x: [-x.query.exclusion(dict.fromkeys(it.anchor, 1)) for it in x.texts]
    ),
    Stored("terms", None, Pool.BEST_LINK, lambda x: x.hashed_terms[0], ("<u4", _TERMS)),
    Stored("idfs", None, Pool.BEST_LINK, lambda x: x.hashed_terms[1], ("<f2", _TERMS)),
    # Its URL, and its place on its page
    Stored("url", None, Pool.FIRST, lambda x: [*map(hashes.url_hash, x.urls)], "<u4"),
    Stored("prefixes", None, Pool.FIRST, lambda x: [*map(hashes.prefix_buckets, x.urls)], ("<u4", hashes.PREFIXES)),
    Stored("shape", None, Pool.FIRST, lambda x: [*map(hashes.shape_bucket, x.urls)], "<u4"),
    Stored("path_depth", None, Pool.FIRST, lambda x: [min(hashes.path_depth(url), 8) for url in x.urls]),
    Stored("is_folder", None, Pool.FIRST, lambda x: [*map(hashes.is_folder, x.urls)]),
    Stored("source", None, Pool.BEST_LINK, lambda x: [hashes.source_bucket(it.url) for it in x.documents], "<u4"),
    Stored("block", None, Pool.BEST_LINK, _blocks, "<u4"),
    Stored("position", None, Pool.BEST_LINK, lambda x: np.log1p(x.positions)),
    Stored("in_content", "exploration", Pool.MAX, lambda x: [text.in_content for text in x.texts]),
    # The pretrained model
    Stored("closeness", "pretrained", Pool.MEAN, lambda x: x.points[1]),
    Derived("transition", "pretrained", lambda x: x.query.known_share * x.transition),
    # Far from the topic, values are small, and it is their ratios that point the way.
    Derived(
        "low_harvest_transition",
        "pretrained",
        lambda x: x.values.low_harvest * x.query.known_share * np.log(x.transition + 0.02),
    ),
    # The model that is fitted during the crawl, and the user's feedback
    Derived("seen_flow", "adapted", lambda x: weighted_sums(x["point"], x.values.flow)),
    Derived("anchor_factors", "adapted", lambda x: x.values.of_terms(x.links, slice(ANCHOR_TERMS))),
    Derived("like_marked_pages", "adapted", lambda x: x.vectors @ x.feedback.direction if x.feedback else 0),
    Derived("marked_factors", "adapted", lambda x: x.feedback.of_points(x["point"]) if x.feedback else 0),
    # The sentence encoder
    Stored("vector", None, Pool.BEST_LINK, lambda x: x.encodings.vectors, lambda query: ("i1", (query.dimensions,))),
    Stored("meaning", "encoder", Pool.MEAN, lambda x: x.encodings.anchor_cosines),
    Stored("margin", "encoder", Pool.MEAN, lambda x: x.encodings.anchor_margins),
    Derived("clear_margin", "encoder", lambda x: np.tanh((x["margin"] - TELLING_MARGIN) / MARGIN_SCALE)),
    Stored("heading_meaning", "encoder", Pool.MAX, lambda x: x.encodings.heading_cosines),
    Stored("match", None, Pool.FIRST, lambda x: x["meaning"] if x.matches_by_meaning else x.word_scores),
    Derived("clear_meaning", "encoder", lambda x: x.clear_meaning),
    Derived("meaning_without_a_list", "encoder", lambda x: x.values.low_list_harvest * x.clear_meaning),
    Derived("like_good_pages", "encoder", lambda x: x.vectors @ x.values.page_direction),
    Derived("like_good_anchors", "encoder", lambda x: x.vectors @ x.values.anchor_direction),
    Derived("like_nearest_good", "encoder", lambda x: (x.vectors @ x.values.best_vectors.T).max(axis=1, initial=0)),
    # The pages that led to it, and the rewards of links in the same groups
    Stored("source_reward", "neighbours", Pool.MAX, _source_reward),
    Stored("repeats", None, Pool.MAX, _repeats),
    Stored("strength", None, Pool.BEST_LINK, lambda x: x["match"] + (x["source_reward"] + x["in_content"]) / 4),
    Derived("in_a_good_list", "neighbours", lambda x: x.values.best_lists[x.columns]),
    Derived("beside_good_links", "neighbours", lambda x: x.values.best_hubs[x.columns]),
    Derived("block_reward", "neighbours", lambda x: x.groups.mean_reward(x["block"])),
    Derived("shape_reward", "neighbours", lambda x: x.groups.mean_reward(x["shape"])),
    Derived("prefix_reward", "neighbours", lambda x: x.prefix.mean_reward),
    Derived("prefix_match", "neighbours", lambda x: x.prefix.mean_match),
    Derived("low_yield_block", "neighbours", lambda x: -x.groups.shortfall(x["block"])),
    Derived("low_yield_region", "neighbours", lambda x: -x.groups.shortfall(x.prefix.region)),
    Derived("after_repeats", "neighbours", lambda x: -x["repeats"] * (x["repeats"] + 1)),  # one may be chance
    Derived("wasteful_page", "neighbours", lambda x: -x.groups.waste(x["source"])),
    Derived("wasteful_region", "neighbours", _wasteful_region),
    # For a crawl by example. The pages in a good page's folder are likely its parts, and not more of its kind.
    Stored("like_titles", "words", Pool.MAX, _by_example(lambda x: x.title_similarity)),
    Stored("block_like_titles", "neighbours", Pool.BEST_LINK, _by_example(_block_like_titles)),
    Stored("block_size", None, Pool.BEST_LINK, _by_example(lambda x: np.log1p(x.block_sums()) * x["in_content"])),
    Stored("inside_source", None, Pool.BEST_LINK, _by_example(_inside_source)),
    Derived("inside_good_page", "neighbours", lambda x: x["inside_source"] * x["source_reward"]),
    Derived("untried_list", "exploration", lambda x: x["block_size"] * np.sqrt(x.groups.uncertainty(x["block"]))),
    # Untried places and likely hubs. Most count only while the harvest is low, and some only at the start.
    Stored("near_a_seed", "exploration", Pool.MAX, lambda x: -np.log(x.depths + 2)),
    Stored("in_listing", "exploration", Pool.MAX, lambda x: x["in_content"] * x.of_source("link_share")),
    Stored("anchor_length", "exploration", Pool.MEAN, lambda x: np.log1p([len(text.anchor) for text in x.texts])),
    Derived("low_harvest_folder", "exploration", lambda x: x.values.low_harvest * x.folder),
    Derived("opening_near_a_seed", "exploration", lambda x: x.values.opening * x["near_a_seed"]),
    Derived("opening_early_on_page", "exploration", lambda x: x.values.opening * -x["position"]),
    Derived("opening_hub_meaning", "exploration", lambda x: x.values.opening * x.hub_meaning),
]


def stored_features() -> list[Stored]:
    return [feature for feature in LINK_FEATURES if isinstance(feature, Stored)]


def weighted_features() -> list[Stored | Derived]:
    return [feature for feature in LINK_FEATURES if feature.source]


def link_dtype(query: Query) -> np.dtype[Any]:
    """A row has a fixed size, and is all that is needed to rank its URL again."""
    return np.dtype([(it.name, it.dtype(query) if callable(it.dtype) else it.dtype) for it in stored_features()])


def extract_link_features(batch: LinkBatch) -> LinkFeatures:
    """A row for each link."""
    batch.columns = np.zeros(len(batch.links), link_dtype(batch.query))
    for feature in stored_features() if batch.links else ():
        batch.columns[feature.name] = feature.compute(batch)
    return batch.columns


def feature_matrix(context: RankingContext) -> Floats:
    """(URLs, weighted features)."""
    features = weighted_features()
    matrix = np.empty((len(features), len(context.links)), np.float32)
    for row, feature in zip(matrix, features, strict=True):
        row[:] = feature.compute(context) if isinstance(feature, Derived) else context[feature.name]
    return matrix.T


def pool_links(earlier: LinkFeatures, new: LinkFeatures, targets: Ints, factors: int) -> LinkFeatures:
    """Each URL's features after more pages have linked to it. An empty row in `earlier` counts for nothing.

    `targets` has the row of `earlier` that each new link belongs to. Every row has at least one.
    """
    known = np.flatnonzero(earlier["pages"])
    groups = np.concatenate([known, targets])
    order = np.argsort(groups, kind="stable")
    rows, groups = np.concatenate([earlier[known], new])[order], groups[order]
    firsts = np.searchsorted(groups, np.arange(len(earlier)))
    pooled = rows[firsts]
    if len(rows) == len(pooled):
        return pooled
    shares = rows["pages"] / np.add.reduceat(rows["pages"], firsts)[groups]
    strongest = np.lexsort((-rows["strength"], groups))[firsts]
    for feature in stored_features():
        values = rows[feature.name]
        match feature.pool:
            case Pool.SUM:
                pooled[feature.name] = np.add.reduceat(values, firsts)
            case Pool.MEAN:
                pooled[feature.name] = np.add.reduceat(shares * values, firsts)
            case Pool.MAX:
                pooled[feature.name] = np.maximum.reduceat(values, firsts)
            case Pool.BEST_LINK:
                pooled[feature.name] = values[strongest]
            case Pool.MEAN_POINT:
                several = np.flatnonzero(np.bincount(groups) > 1)
                among = np.isin(groups, several)
                sums = np.zeros((len(several), factors), np.float32)
                cells = np.searchsorted(several, groups[among])[:, None], values["factor"][among]
                np.add.at(sums, cells, shares[among, None] * values["share"][among])
                pooled[feature.name][several] = pack(sums)
    return pooled
