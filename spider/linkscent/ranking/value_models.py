"""Regressions of the recent pages' rewards on their factors, words and vectors, which give any link a value."""

import math

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.model.factor_space import unpack
from linkscent.model.regression import ridge
from linkscent.ranking.group_statistics import GroupStatistics
from linkscent.ranking.hashes import BUCKETS
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.links import VECTOR_SCALE, LinkFeatures, PageFeatures

HARVEST_PAGES, GOOD_REWARD = 8, 0.7
OPENING_PAGES, BEST_PAGES = 24, 10


class ValueModels:
    """Every value is a reward above or below the mean of the recent pages."""

    def __init__(self) -> None:
        self._term_sums, self._term_uses = np.zeros((2, BUCKETS), np.float32)
        self._terms = np.zeros(0, np.intp)

    def fit(self, pages: PageFeatures, local_points: Floats, graph: LinkGraph) -> None:
        """`local_points` has each page's point in the local factors."""
        surplus = pages["reward"] - pages["reward"].sum() / max(len(pages), 1)
        # The refined target: the value of each pretrained factor, and of each local one.
        points = pages["point"]
        factor_values = points.T @ surplus / (points.sum(axis=0) + 0.5)
        page_values = local_points @ ridge(local_points, surplus, 0.3)
        # The flow seen in this crawl, from each link's point to its page's, times the value of landing there.
        departures = unpack(pages["link"]["point"], points.shape[1])
        self.flow = departures.T @ (page_values + points @ factor_values) / (departures.sum(axis=0) + 1)
        self._fit_terms(pages, page_values)
        self.page_direction = surplus @ pages["vector"] / (len(pages) + 3)
        self.anchor_direction = ridge(pages["link"]["vector"].astype(np.float32) / VECTOR_SCALE, surplus, 2)
        self._fit_links(pages, graph)
        best = np.argsort(-pages["reward"])[:BEST_PAGES]
        self.best_vectors = pages["vector"][best] * pages["reward"][best, None]

    def _fit_links(self, pages: PageFeatures, graph: LinkGraph) -> None:
        """What the pages that link to a URL say of it, by their latest scores. Each has a value for each column."""
        self.graph, relevance = graph, pages["relevance"] * pages["novelty"]  # a repeat says nothing new
        self.best_lists = graph.best_source(relevance * np.minimum(graph.weights, 1))
        earned = graph.content[:, graph.own] @ np.maximum(pages["reward"], 0)
        self.best_hubs = graph.best_source(earned / (graph.sizes + 5))

    def measure_harvest(self, pages: PageFeatures, groups: GroupStatistics, page_count: int) -> None:
        """Set three factors, each from 0 to 1, that switch exploration on and off."""
        latest = pages[-HARVEST_PAGES:]
        self.low_harvest = _shortfall(latest["reward"])
        # Only good pages from blocks that keep paying count here, since a lone one shows little of where more are.
        in_lists = np.clip(3 * groups.mean_reward(latest["link"]["block"]), 0, 1)
        self.low_list_harvest = _shortfall(np.maximum(latest["reward"], 0) * in_lists)
        # A look round the seeds' own links pays back over the whole crawl, so it is worth most at the start.
        self.opening = self.low_harvest * math.exp(-page_count / OPENING_PAGES)

    def of_terms(self, links: LinkFeatures, part: slice) -> Floats:
        """The mean value of a part of each link's terms, weighted by idf."""
        terms, idfs = links["terms"][:, part].astype(np.intp), links["idfs"][:, part].astype(np.float32)
        values = self._term_sums[terms] / (self._term_uses[terms] + 2) * idfs
        return np.asarray(values.sum(axis=1) / (idfs.sum(axis=1) + 8))

    def _fit_terms(self, pages: PageFeatures, page_values: Floats) -> None:
        """A term has the value of its pages' factors. This covers terms first seen since the factors were fitted."""
        self._term_sums[self._terms] = self._term_uses[self._terms] = 0
        used = pages["terms"] > 0
        self._terms = pages["terms"][used].astype(np.intp)
        np.add.at(self._term_sums, self._terms, np.repeat(page_values, used.sum(axis=1)))
        np.add.at(self._term_uses, self._terms, np.float32(1))


def _shortfall(rewards: Floats) -> float:
    """1 while nothing good is turning up, 0 in a rich harvest."""
    return float(np.clip(1 - rewards.sum() / max(len(rewards), 1) / GOOD_REWARD, 0, 1))
