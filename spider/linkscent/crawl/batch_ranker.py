"""The pipeline's last step: scores a batch of pages, learns from them, and queues their links."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from linkscent.core.records import SITEMAP_ANCHOR, Document, Link, Page, Relevance, Request, quick_page
from linkscent.core.urls import origin_of, url_key
from linkscent.crawl.budget import HarvestCounts
from linkscent.crawl.outlinks import LinkingPage, OutlinkExtractor, queue_order
from linkscent.crawl.pipeline import Documents
from linkscent.crawl.scope import Scope
from linkscent.fetch.fetcher import redirect_to
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.local_factors import HISTORY_PAGES
from linkscent.ranking.policies import Policy
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.reward import WASTED
from linkscent.store.crawls import Origins
from linkscent.store.database import Transactions
from linkscent.store.frontier import Frontier, FrontierEntry
from linkscent.store.ranker_state import HistoryRow, QueuedLink, RankedUrl, RankerState
from linkscent.text.passages import Passages

FREE_SITEMAPS, PAGES_A_SITEMAP = 2, 20
RERANKED_BEST, RERANKED_OTHERS = 2000, 1000  # queued links, after each update of the ranker
# A new priority is written if it could be among the next few chosen, or has moved far. A score is if it has moved.
CONTENDERS, FAR = 150, 1.0
SCORE_STEP = 0.005

CountPages = Callable[[Sequence[str]], Awaitable[Sequence[PageCounts]]]


@dataclass(frozen=True)
class Batch:
    """A batch's documents, with all that ranking them needs from the database."""

    documents: Documents
    entries: Mapping[str, FrontierEntry]
    links: Mapping[str, Mapping[str, Link]]  # for each document, those that may be followed
    sitemaps: Mapping[str, Sequence[str]]  # for each URL, those that it or its robots.txt names
    known: Mapping[str, FrontierEntry]  # of the URLs that the batch leads to
    pages: Sequence[Document]  # the documents that are more than links
    counts: Sequence[PageCounts]  # of those, if the relevance model needs them


@dataclass
class RankedBatch:
    results: list[RankedUrl] = field(default_factory=list)
    pages: dict[str, Page] = field(default_factory=dict)
    history: list[tuple[str, bytes]] = field(default_factory=list)  # each page's features
    revised: dict[str, tuple[float, float]] = field(default_factory=dict)  # earlier pages' scores and rewards
    requests: list[Request] = field(default_factory=list)
    was_updated: bool = False  # whether the ranker's models were


@dataclass
class BatchRanker:
    """Loads a batch's context, ranks it in memory, and saves the result in one transaction."""

    transaction: Transactions
    frontier: Frontier
    state: RankerState
    origins: Origins
    ranker: Ranker
    policy: Policy
    scope: Scope
    count_pages: CountPages

    def __post_init__(self) -> None:
        self.scores = ScoreTracker(self.ranker)
        self._outlinks = OutlinkExtractor(self.ranker, self.policy, self.scope)
        self._find_passage = Passages(self.ranker.query.passage_terms).best
        self._swept_to = 0

    async def rank(self, documents: Documents, rerank_queue: bool = True) -> list[Page]:
        batch = await self._load(documents)
        # A policy function runs in the caller's thread.
        ranked = self._rank(batch) if self.policy.function else await asyncio.to_thread(self._rank, batch)
        async with self.transaction(alone=True):
            await self._save(ranked)
            if ranked.was_updated and rerank_queue:
                await self._rerank_best()
        return list(ranked.pages.values())

    async def restore(self) -> None:
        """Take up what earlier runs learned."""
        ranker = self.ranker
        async for rows in self.state.link_features():
            ranker.groups.add_urls(ranker.unpack_links([features for features, _ in rows]))
            self._add_rewards([(features, reward) for features, reward in rows if reward is not None])
        history = await self.state.history(HISTORY_PAGES)
        ranker.restore(self._unpack_history(history), history[-1].number if history else 0)
        self.scores.restore(history)

    def _unpack_history(self, history: Sequence[HistoryRow]) -> PageFeatures:
        """With their rewards as last revised."""
        pages = self.ranker.unpack_pages([row.features for row in history]).copy()
        pages["reward"] = [WASTED if row.reward is None else row.reward for row in history]
        return pages

    async def recount(self) -> int:
        """Returns the number of stored pages that are finds by their latest scores."""
        harvest, ranker = self.scores.harvest, self.ranker
        harvest.pages, harvest.candidates, finds = await self.state.count_pages(
            ranker.relevance.threshold, ranker.verdicts
        )
        return finds

    async def rerank_all(self) -> None:
        while self.policy.learns and (links := await self._next_in_turn()):
            await self._rerank(links)

    async def _load(self, documents: Documents) -> Batch:
        async with self.transaction():
            entries = await self.frontier.lookup(documents)
            links = {url: self._outlinks.followable(entries[url].request, it) for url, it in documents.items() if it}
            in_robots = await self.origins.sitemaps(map(origin_of, documents))
            sitemaps = {url: _sitemaps_in(it) + in_robots.get(origin_of(url), []) for url, it in documents.items()}
            redirects = {entry.redirect for entry in entries.values() if entry.redirect}
            known = await self.frontier.lookup(redirects.union(*links.values(), *sitemaps.values()))
        pages = [document for document in documents.values() if document and not document.directives.noindex]
        counts = await self.count_pages([it.url for it in pages]) if self.ranker.relevance.needs_counts else ()
        return Batch(documents, entries, links, sitemaps, known, pages, counts)

    def _rank(self, batch: Batch) -> RankedBatch:
        ranked = RankedBatch()
        for entry in batch.entries.values():
            self.scores.retract(entry)
        redirects = self._follow_redirects(batch, ranked)
        self._reward_failures(batch, ranked)
        documents = [*batch.pages, *(it for it in batch.documents.values() if it and it.directives.noindex)]
        requests = [batch.entries[document.url].request for document in documents]
        features = np.zeros(len(documents), self.ranker.dtype)
        features["link"] = self.ranker.unpack_links([request.link_features for request in requests])
        if count := len(batch.pages):
            features[:count] = self._score_pages(batch, features["link"][:count], ranked)
        sources = [
            LinkingPage(request, it, batch.links[it.url], ranked.pages.get(it.url) or self._page(it, 0))
            for request, it in zip(requests, documents, strict=True)
        ]
        found = [*self._outlinks.from_links(sources, features, batch.known), *redirects, *self._sitemaps(batch, ranked)]
        ranked.requests = list({url_key(request.url): request for request in found}.values())  # the later one stands
        return ranked

    def _follow_redirects(self, batch: Batch, ranked: RankedBatch) -> list[Request]:
        requests = []
        for url in batch.documents:
            entry = batch.entries[url]
            if target := entry.redirect:
                request, objection = self._outlinks.from_redirect(entry.request, target, batch.known.get(target))
                requests.append(request)
                ranked.results.append(RankedUrl(url, ", ".join(filter(None, [redirect_to(target).detail, objection]))))
        return sorted(filter(None, requests), key=queue_order)

    def _reward_failures(self, batch: Batch, ranked: RankedBatch) -> None:
        """A request that gave no page counts against links like its own."""
        rewards = []
        for url, document in batch.documents.items():
            entry = batch.entries[url]
            if not entry.redirect and (not document or document.directives.noindex):
                reward = 0 if document else WASTED
                rewards.append((entry.request.link_features, reward))
                ranked.results.append(RankedUrl(url, entry.note, reward))
        self._add_rewards(rewards)

    def _add_rewards(self, rewards: Sequence[tuple[bytes, float]]) -> None:
        links = self.ranker.unpack_links([features for features, _ in rewards])
        self.ranker.groups.add_rewards(links, np.array([reward for _, reward in rewards], np.float32))

    def _score_pages(self, batch: Batch, links: PageFeatures, ranked: RankedBatch) -> PageFeatures:
        ranker = self.ranker
        features = ranker.extract(batch.pages, batch.counts)
        ranker.learn(features, links)
        if ranker.is_update_due:
            ranker.update()
            ranked.was_updated = True
        ranked.revised = self.scores.update([page.url for page in batch.pages], ranked.was_updated)
        for document, row in zip(batch.pages, features, strict=True):
            url, (score, _) = document.url, ranked.revised.pop(document.url)
            closeness, words, meaning, reward = row[["closeness", "page_words", "meaning", "reward"]].tolist()
            relevance = Relevance(score, closeness, words, meaning if ranker.mode.with_encoder else None)
            ranked.results.append(RankedUrl(url, batch.entries[url].note, reward, relevance))
            ranked.history.append((url, row.tobytes()))
            ranked.pages[url] = self._page(document, score)
        return features

    def _sitemaps(self, batch: Batch, ranked: RankedBatch) -> list[Request]:
        """A site's sitemaps are worth requests once it has given a seed or an on-topic page."""
        requests: list[Request] = []
        for url, named in batch.sitemaps.items():
            source = batch.entries[url].request
            if source.is_sitemap or not source.depth or (url in ranked.pages and ranked.pages[url].on_topic):
                requests += self._outlinks.from_sitemaps(source, [it for it in named if it not in batch.known])
        return requests

    def _page(self, document: Document, score: float) -> Page:
        return quick_page(
            document.url, document.title, document.text, score, self._find_passage, self.ranker.relevance.threshold
        )

    async def _save(self, ranked: RankedBatch) -> None:
        await self.state.add_history(self._last_history_number(), ranked.history)
        await self.state.save_results(ranked.results, ranked.revised)
        await self.frontier.add(ranked.requests)
        await self.frontier.promote_sitemap(FREE_SITEMAPS + self.ranker.page_count // PAGES_A_SITEMAP)

    def _last_history_number(self) -> int:
        return self.ranker.page_count

    async def _rerank_best(self) -> None:
        """And some of the others in turn, so that the cost doesn't grow with the queue."""
        links = await self.state.best_links(RERANKED_BEST) if self.policy.learns else []
        if len(links) == RERANKED_BEST:
            links = list({link.id: link for link in links + await self._next_in_turn()}.values())
        if links:
            await self._rerank(links)

    async def _next_in_turn(self) -> list[QueuedLink]:
        links = await self.state.links_after(self._swept_to, RERANKED_OTHERS)
        self._swept_to = links[-1].id if links else 0
        return links

    async def _rerank(self, links: Sequence[QueuedLink]) -> None:
        parts = self.policy.parts(self.ranker.unpack_links([link.features for link in links]))
        old, new = np.array([link.priority for link in links]), parts.sum(axis=1)
        bar = np.sort(new)[-CONTENDERS:][0]
        worth_writing = np.flatnonzero((np.maximum(old, new) >= bar) | (np.abs(new - old) > FAR)).tolist()
        await self.state.set_priorities({links[at].id: parts[at].tolist() for at in worth_writing})


def _sitemaps_in(document: Document | None) -> list[str]:
    links = document.links if document and not document.directives.nofollow else ()
    return [link.url for link in links if link.anchor == SITEMAP_ANCHOR]


class ScoreTracker:
    """The stored scores of the pages in the ranker's history, which are still being revised, and the harvest."""

    def __init__(self, ranker: Ranker) -> None:
        self.harvest = HarvestCounts()
        self.stored: dict[str, float] = {}
        self._ranker = ranker
        self._urls: deque[str] = deque(maxlen=HISTORY_PAGES)  # one for each row of the history

    def restore(self, history: Sequence[HistoryRow]) -> None:
        self._urls.extend(row.url for row in history)
        self.stored |= {row.url: row.score for row in history if row.score is not None}

    def replace(self, scores: Mapping[str, float]) -> None:
        """All pages have been scored together."""
        self.stored |= {url: scores[url] for url in self.stored.keys() & scores.keys()}

    def retract(self, entry: FrontierEntry) -> None:
        """A refresh has replaced or dropped this URL's page, if it had one."""
        if entry.relevance:
            self.stored.pop(entry.request.url, None)
            self.harvest.pages -= 1
            was_counted = entry.relevance.score >= self._ranker.relevance.threshold
            self.harvest.candidates -= self._ranker.verdicts.get(entry.request.url, was_counted)

    def update(self, new_urls: Sequence[str], revise_others: bool) -> dict[str, tuple[float, float]]:
        """Call it once the ranker has the new pages. Returns their scores and rewards, and others that have moved."""
        harvest, ranker, new = self.harvest, self._ranker, set(new_urls)
        self._urls.extend(new_urls)
        scores, rewards = ranker.scores.tolist(), ranker.history["reward"].tolist()
        latest = dict(zip(self._urls, zip(scores, rewards, strict=True), strict=True))
        changed, threshold = {}, ranker.relevance.threshold
        for url, (score, reward) in latest.items():
            if url not in new and not (revise_others and url in self.stored):
                continue
            before = self.stored.get(url, -1)
            crossed = (score >= threshold) - (before >= threshold)  # 1 upward, -1 downward
            if url in ranker.verdicts:
                harvest.candidates += ranker.verdicts[url] and url in new
            else:
                harvest.candidates += crossed
            if url in new or crossed or abs(score - before) > SCORE_STEP:
                changed[url] = score, reward
            harvest.finds += url in new and score >= threshold and reward > 0
        harvest.pages += len(new)
        self.stored |= {url: score for url, (score, _) in changed.items()}
        for url in self.stored.keys() - latest.keys():
            del self.stored[url]
        return changed
