"""Scores all of a crawl's stored pages together, so that a score depends only on those pages and the settings."""

import asyncio
import math
from collections.abc import Mapping

import numpy as np

from linkscent.core.records import OnProgress
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.relevance import Scores
from linkscent.store import Store
from linkscent.store.ranker_state import RankerState

MAX_GROUP = 5000  # pages whose features are in memory at once. Those with neighbouring URLs are judged together.
READ_AT_ONCE = 250


async def final_scores(store: Store, crawl: int, ranker: Ranker, progress: OnProgress) -> dict[str, float]:
    """Store the scores with their explanations, unless they stand already, and return them. Call it in a transaction.

    Ranking a page takes its final score away, and a change of marks or settings ranks all pages afresh.
    """
    numbers, scoring = await store.ranker_state.scored_pages(), await store.crawls.scoring() or {}
    scores = await store.ranker_state.final_scores()
    if not len(scores) == len(numbers) == scoring.get("scored_together"):
        scores = await _score_in_groups(store.ranker_state, numbers, ranker, progress)
        await store.crawls.set_scoring(crawl, scoring | {"scored_together": len(scores)})
    return scores


async def _score_in_groups(
    state: RankerState, numbers: Mapping[str, int], ranker: Ranker, progress: OnProgress
) -> dict[str, float]:
    urls, scores = sorted(numbers), dict[str, float]()
    size = math.ceil(len(urls) / math.ceil(len(urls) / MAX_GROUP)) if urls else 1
    for first in range(0, len(urls), size):
        group = urls[first : first + size]
        pages = np.zeros(len(group), ranker.dtype)
        for at in range(0, len(group), READ_AT_ONCE):
            rows = await state.page_features([numbers[url] for url in group[at : at + READ_AT_ONCE]])
            pages[at : at + len(rows)] = ranker.unpack_pages(rows)
        judged = await asyncio.to_thread(_score, ranker, pages)
        found = dict(zip(group, judged.scores.tolist(), strict=True))
        await state.save_scores((url, found[url], judged.explanation(at)) for at, url in enumerate(group))
        scores |= found
        if len(urls) > MAX_GROUP:
            progress("Scoring all pages together", first + len(group), len(urls))
    return scores


def _score(ranker: Ranker, pages: PageFeatures) -> Scores:
    return ranker.relevance.score(pages, LinkGraph(pages))
