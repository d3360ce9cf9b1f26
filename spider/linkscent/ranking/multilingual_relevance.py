"""Relevance to a phrase under the multilingual encoder, whose cosines are less telling than the English one's."""

import copy

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.page_features import encoder_applies
from linkscent.ranking.query import Query
from linkscent.ranking.relevance import PhraseRelevance, Scores
from linkscent.ranking.weights import Mode

UNRELATED_MULTILINGUAL_COSINE = 0.17  # the mean that benchmarks/align_encoder.py prints
FARTHEST_SHARE = 0.1  # of a crawl's pages, which are taken to be off topic


class MultilingualRelevance(PhraseRelevance):
    """The encoder can raise the score that a page has by its words alone, and can't lower it."""

    def __init__(self, query: Query) -> None:
        super().__init__(query)
        without_encoder = copy.copy(query)
        without_encoder.encoder = None
        self._by_words = PhraseRelevance(without_encoder)

    def log_odds(self, pages: PageFeatures, crawled: PageFeatures) -> Floats:
        """Nearness that all pages share, as when the phrase names the whole site's subject, doesn't count."""
        shared = float(np.quantile(crawled["meaning"], FARTHEST_SHARE)) if len(crawled) else 0
        [weight] = self._query.weights.of(Mode(with_encoder=True), "page", ["margin"])
        return super().log_odds(pages, crawled) - float(weight) * max(shared - UNRELATED_MULTILINGUAL_COSINE, 0)

    def score(self, pages: PageFeatures, graph: LinkGraph) -> Scores:
        words = self._by_words.score(pages, graph)
        if not encoder_applies(self._query, pages):
            return words
        both = super().score(pages, graph)
        return both._replace(
            relevance=np.maximum(both.relevance, words.relevance),
            scores=np.maximum(both.scores, words.scores),
            parts={
                name: np.where(both.scores < words.scores, words.parts[name], it) for name, it in both.parts.items()
            },
        )
