"""Learns from each fetched page, and ranks links by what it has learned. The cost of both is bounded."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats
from linkscent.core.records import Document
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking.feedback import FeedbackModel
from linkscent.ranking.group_statistics import GroupStatistics
from linkscent.ranking.joint_features import uniformity
from linkscent.ranking.link_features import SOURCES, RankingContext, feature_matrix, weighted_features
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.links import LinkFeatures, PageFeatures
from linkscent.ranking.local_factors import FIRST_FIT, HISTORY_PAGES, LocalFactors, last_fit
from linkscent.ranking.online_weights import online_weights
from linkscent.ranking.page_features import encoder_applies, extract_page_features, page_dtype
from linkscent.ranking.query import Query
from linkscent.ranking.relevance import ExamplePage, PhraseRelevance, RelevanceModel
from linkscent.ranking.reward import novelty, rewards
from linkscent.ranking.value_models import ValueModels
from linkscent.ranking.weights import Mode

MAX_PAGES_BETWEEN_UPDATES, EARLY_PAGES = 128, 128
AMONG_LATEST = 64  # past the early pages, those that come between updates are judged among only so many


class Ranker:
    """For each batch, call `extract` and `learn`, then `update` if it is due.

    `without` names what an ablation leaves out: any of SOURCES, or "trust" to keep the weights as they start.
    """

    def __init__(self, query: Query, relevance: RelevanceModel | None = None, without: Collection[str] = ()) -> None:
        self.query, self.relevance, self._without = query, relevance or PhraseRelevance(query), without
        self.dtype = page_dtype(query)
        self.groups, self._values = GroupStatistics(), ValueModels()
        features = weighted_features()
        self._names = [feature.name for feature in features]
        self._used = np.array([feature.source not in without for feature in features], np.float32)
        self._sources = np.array([[one.source == name for name in SOURCES] for one in features], np.float32)
        self.verdicts: Mapping[str, bool] = {}
        self.fits_factors = True  # False where workers take turns at that
        self._feedback: FeedbackModel | None = None
        self.restore(np.zeros(0, self.dtype), 0)

    def set_feedback(self, verdicts: Mapping[str, bool], marked: Sequence[ExamplePage]) -> None:
        """Follow the user's verdicts on URLs, and learn from these marked pages. Call it before the crawl's pages."""
        self.verdicts = verdicts
        if marked:
            documents, counts, good = zip(*marked, strict=True)
            pages = self.extract(documents, counts)
            self._feedback = FeedbackModel(pages, good, self.relevance.log_odds(pages, self.history))

    def restore(self, history: PageFeatures, page_count: int) -> None:
        """Go on from the latest pages of a crawl that has had `page_count` in all. Fill `groups` first."""
        # Twice the room, so that old rows are moved out only once in a while.
        self._buffer = np.zeros(2 * HISTORY_PAGES, self.dtype)
        self._buffer[: len(history)], self._end = history, len(history)
        self.page_count, self._fitted_at, self._updated_at, self._folded_at = page_count, 0, 0, 0
        self.local: LocalFactors | None = None
        self._folded_with: LocalFactors | None = None  # the factors that `_local_points` are in
        self._local_points = np.zeros((0, 0), np.float32)
        self.scores: NDArray[np.floating] = np.zeros(len(history))  # of the history
        self._graph: LinkGraph | None = None  # of the history, until that grows
        self.update()

    @property
    def history(self) -> PageFeatures:
        return self._buffer[max(0, self._end - HISTORY_PAGES) : self._end]

    @property
    def is_early(self) -> bool:
        """While the crawl is finding its way to the topic, small differences among poor links decide where it goes."""
        return self.page_count <= EARLY_PAGES

    def extract(self, documents: Sequence[Document], counts: Sequence[PageCounts] = ()) -> PageFeatures:
        """`counts` is for a relevance model that needs them."""
        pages = extract_page_features(self.query, documents)
        pages["measures"] = self.relevance.measure(documents, counts, pages)
        if self._feedback:
            pages["feedback_shift"] = self._feedback.shift(pages)
        pages["verdict"] = [{None: 0, True: 1, False: -1}[self.verdicts.get(it.url)] for it in documents]
        return pages

    def learn(self, pages: PageFeatures, links: LinkFeatures) -> None:
        """Add the pages to the history, and reward them in place. `links` is what had been known of their URLs."""
        pages["link"], pages["link_values"] = links, self.feature_matrix(links)
        pages["novelty"] = novelty(pages, self.history)
        self.add_to_history(pages)
        if self.is_update_due or self.is_early:
            self._judge_all()
        else:
            latest = self.history[-max(len(pages), AMONG_LATEST) :]
            self._judge(latest, LinkGraph(latest), len(pages))
        pages[:] = self.history[-len(pages) :]

    def _judge_all(self) -> LinkGraph:
        history = self.history
        self._graph = graph = LinkGraph(history)
        self.mode = Mode(encoder_applies(self.query, history), bool(self.query.titles))
        if len(history):
            self._judge(history, graph, len(history))
        return graph

    def _judge(self, among: PageFeatures, graph: LinkGraph, count: int) -> None:
        """Score the last `count` pages of the history beside these latest ones, and revise their rewards to match."""
        judged, pages = self.relevance.score(among, graph), among[-count:]
        self.scores[-count:], before, is_marked = judged.scores[-count:], pages["reward"].copy(), pages["verdict"] != 0
        is_result = np.broadcast_to(judged.is_result, len(among))[-count:]
        pages["relevance"] = np.where(is_marked, pages["verdict"] > 0, judged.relevance[-count:])
        pages["reward"] = rewards(pages["relevance"] * (is_marked | is_result), pages["novelty"])
        self.groups.revise_rewards(pages["link"], before, pages["reward"])

    def _fold_in(self) -> None:
        """Give each page of the history its point in the local factors."""
        history, new = self.history, min(self.page_count - self._folded_at, len(self.history))
        if not self.local:
            self._local_points = np.zeros((len(history), 0), np.float32)
        elif self._folded_with is not self.local:
            self._local_points = self.local.fold_in(history)
        elif new:
            self._local_points = np.vstack([self._local_points, self.local.fold_in(history[-new:])])[-len(history) :]
        self._folded_with, self._folded_at = self.local, self.page_count

    def add_to_history(self, pages: PageFeatures) -> None:
        self.groups.add_rewards(pages["link"], pages["reward"])
        if self._end + len(pages) > len(self._buffer):
            self._buffer[:HISTORY_PAGES], self._end = self.history, HISTORY_PAGES
        self._buffer[self._end : self._end + len(pages)] = pages
        self._end += len(pages)
        self.page_count += len(pages)
        self.scores, self._graph = np.append(self.scores, np.zeros(len(pages)))[-HISTORY_PAGES:], None

    @property
    def is_update_due(self) -> bool:
        """After every page at first, and more seldom as each page adds less."""
        interval = self.page_count // (32 if self.page_count < EARLY_PAGES else 8)
        return self.page_count - self._updated_at >= min(max(1, interval), MAX_PAGES_BETWEEN_UPDATES)

    def update(self) -> None:
        """Fit the value models and the weights to the history, and the local factors too if they are due."""
        history, weights, graph = self.history, self.query.weights, self._graph or self._judge_all()
        if self.fits_factors and last_fit(self.page_count) > self._fitted_at:
            self.fit_factors(last_fit(self.page_count))
        self._fold_in()
        self._values.fit(history, self._local_points, graph)
        self._values.measure_harvest(history, self.groups, self.page_count)
        self.prior = self._used * weights.of(self.mode, "links", self._names, uniformity(self.query, history))
        spreads = self._used * weights.spreads(self.mode, self._names) * ("trust" not in self._without)
        self.weights = online_weights(self.prior, spreads, history, self.groups)
        self._updated_at = self.page_count

    def fit_factors(self, page_count: int) -> None:
        """Fit local factors to the history as it was at that count."""
        if "adapted" not in self._without:
            pages = self.history[: max(len(self.history) - (self.page_count - page_count), FIRST_FIT)]
            self.use_factors(LocalFactors.fit(pages), page_count)

    def use_factors(self, local: LocalFactors, page_count: int) -> None:
        self.local, self._fitted_at, self._folded_with = local, page_count, None

    def priority_parts(self, links: LinkFeatures) -> Floats:
        """(URLs, SOURCES): what each source adds to each URL's priority."""
        return self.feature_matrix(links) * self.weights @ self._sources

    def feature_matrix(self, links: LinkFeatures) -> Floats:
        return feature_matrix(RankingContext(links, self.query, self.groups, self._values, self._feedback))

    def unpack_links(self, stored: Sequence[bytes]) -> LinkFeatures:
        """From the bytes of each row. A seed's are empty."""
        blank = bytes(self.dtype["link"].itemsize)
        return np.frombuffer(b"".join([row or blank for row in stored]), self.dtype["link"])

    def unpack_pages(self, stored: Sequence[bytes]) -> PageFeatures:
        return np.frombuffer(b"".join(stored), self.dtype)
