"""Learns from a batch of stored answers: scores its pages, keeps their lessons, and queues where they lead."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from linkscent.classify.examples import stored_page_counts
from linkscent.core.records import ON_TOPIC, SITEMAP_ANCHOR, Document, Link, Page, Relevance, Request
from linkscent.core.urls import origin_of, url_key
from linkscent.crawl.backlog import Arrival, Unread
from linkscent.crawl.leads import Linking, Scout
from linkscent.crawl.ratings import Ratings
from linkscent.crawl.requeueing import Requeuer
from linkscent.crawl.scope import Scope
from linkscent.crawl.status import Status
from linkscent.fetch.client import redirect_to
from linkscent.parse.sandbox import Parser
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking.link_features import Clues
from linkscent.ranking.page_features import REMEMBERED_PAGES, Lessons
from linkscent.ranking.policies import Policy
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.reward import WASTED
from linkscent.store import Store
from linkscent.store.frontier import Entry
from linkscent.text.passages import Passages

FREE_SITEMAPS, PAGES_A_SITEMAP = 2, 20


@dataclass
class Batch:
    arrivals: Sequence[Arrival]
    entries: Mapping[str, Entry]
    links: Mapping[str, Mapping[str, Link]]  # those that may be followed, for each document
    sitemaps: Mapping[str, Sequence[str]]  # those that each arrival, or its robots.txt, names
    known: Mapping[str, Entry]  # of the URLs that the batch leads to
    traits: Mapping[str, PageCounts] = field(default_factory=dict)  # only for a crawl that has a taste
    # What comes of it:
    pages: dict[str, Page] = field(default_factory=dict)
    lessons: list[tuple[str, bytes]] = field(default_factory=list)
    verdicts: list[tuple[str, Relevance | None, float | None, str]] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    leads: list[Request] = field(default_factory=list)
    revised: bool = False


class Scorer:
    """One batch at a time."""

    least_priority = -math.inf

    def __init__(
        self, learner: Ranker, policy: Policy, scope: Scope, store: Store, parser: Parser, status: Status
    ) -> None:
        self._parser = parser
        self.learner, self.policy, self.scope, self.cues = learner, policy, scope, learner.topic.cues()
        self.requeuer = Requeuer(learner, policy, store.frontier)
        self._store, self._frontier, self._status = store, store.frontier, status
        self._scout, self._ratings = Scout(learner, policy, scope), Ratings(learner, status)
        self._find_passage = Passages(self.cues).best

    @property
    def pages(self) -> int:
        return self.learner.pages

    async def recall(self) -> None:
        """Take up what earlier runs learned."""
        learner = self.learner
        async for rows in self._frontier.all_clues():
            learner.tallies.add_urls(learner.clues([clue for clue, _ in rows]))
            tried = [(clue, reward) for clue, reward in rows if reward is not None]
            rewards = np.array([reward for _, reward in tried], np.float32)
            learner.tallies.add_outcomes(learner.clues([clue for clue, _ in tried]), rewards)
        pages, kept = await self._store.lessons.latest()
        learner.recall(np.frombuffer(b"".join(row.content for row in kept), learner.lessons.dtype), pages)
        self._ratings.recall(kept)

    async def digest(self, arrivals: Sequence[Arrival], rescore: bool = True) -> list[Page]:
        async with self._store.transaction():
            batch = await self._look_up(arrivals)
        if self.learner.taste:
            urls = [url for url, document in arrivals if document and not document.directives.noindex]
            batch.traits = dict(zip(urls, await stored_page_counts(self._store, self._parser, urls), strict=True))
        if self.policy.rule:  # the user's function runs in the user's thread
            self._learn(batch)
        else:
            await asyncio.to_thread(self._learn, batch)
        async with self._store.transaction(alone=True):
            await self._store_lessons(batch)
            await self._frontier.finish(batch.verdicts)
            await self._frontier.rescore_pages(it for it in batch.scores.items() if it[0] not in batch.pages)
            await self._frontier.offer(batch.leads)
            await self._frontier.promote_sitemap(FREE_SITEMAPS + self.learner.pages // PAGES_A_SITEMAP)
            if batch.revised and rescore:
                await self.requeuer.rescore_some()
            await self._stored()
        return list(batch.pages.values())

    async def stored_arrival(self, url: str) -> Arrival:
        store = self._store
        documents = [document async for document in store.pages.documents(await store.pages.crawled([url]))]
        return Arrival(url, next(iter(documents or await store.listings.documents([url])), None))

    async def orphans(self) -> Sequence[Arrival | Unread]:
        """Answers that another worker has stored, and seems to have left."""
        return []

    async def others_are_at_work(self) -> bool:
        return False

    async def _store_lessons(self, batch: Batch) -> None:
        await self._store.lessons.add(self.learner.pages, batch.lessons, REMEMBERED_PAGES)

    async def _stored(self) -> None:
        """At the end of a batch's transaction."""

    async def _look_up(self, arrivals: Sequence[Arrival]) -> Batch:
        entries = await self._frontier.entries(arrival.url for arrival in arrivals)
        links = {url: self._scout.followable(entries[url].lead, document) for url, document in arrivals if document}
        wanted = {url for found in links.values() for url in found}
        wanted.update(entry.redirect for entry in entries.values() if entry.redirect)
        named = await self._store.robots.sitemaps(origin_of(arrival.url) for arrival in arrivals)
        sitemaps = {url: _listed_sitemaps(document) or named.get(origin_of(url), []) for url, document in arrivals}
        wanted.update(*sitemaps.values())
        return Batch(arrivals, entries, links, sitemaps, await self._frontier.entries(wanted))

    def _learn(self, batch: Batch) -> None:
        for entry in batch.entries.values():
            self._ratings.retract(entry)
        documents = [arrival.document for arrival in batch.arrivals if arrival.document]
        documents.sort(key=lambda document: document.directives.noindex)
        leads = [batch.entries[document.url].lead for document in documents]
        lessons, pages = (
            np.zeros(len(leads), self.learner.lessons.dtype),
            sum(not it.directives.noindex for it in documents),
        )
        lessons["clue"] = self.learner.clues([lead.clue for lead in leads])
        others = self._learn_from_the_rest(batch)
        if pages:
            lessons[:pages] = self._learn_from_pages(batch, documents[:pages], lessons["clue"][:pages])
        sources = [
            Linking(lead, document, batch.links[lead.url], batch.pages.get(lead.url) or self._page(document, 0))
            for lead, document in zip(leads, documents, strict=True)
        ]
        # Of two leads to one page, the later one stands.
        found = [*self._scout.by_links(sources, lessons, batch.known), *others, *self._sitemap_leads(batch)]
        batch.leads = list({url_key(lead.url): lead for lead in found}.values())

    def _learn_from_pages(self, batch: Batch, documents: Sequence[Document], clues: Clues) -> Lessons:
        learner = self.learner
        lessons = learner.read(documents, [batch.traits[it.url] for it in documents if batch.traits])
        learner.learn(lessons, clues)
        if learner.revision_due:
            batch.revised = True
            learner.revise()
        batch.scores = self._ratings.update([document.url for document in documents], batch.revised)
        figures = lessons[["closeness", "page_words", "meaning", "reward"]].tolist()
        for document, lesson, (near, words, meaning, reward) in zip(documents, lessons, figures, strict=True):
            url, score = document.url, batch.scores[document.url]
            relevance = Relevance(score, near, words, meaning if learner.topic.encoder else None)
            batch.pages[url] = self._page(document, score)
            batch.lessons.append((url, lesson.tobytes()))
            batch.verdicts.append((url, relevance, reward, batch.entries[url].note))
        return lessons

    def _learn_from_the_rest(self, batch: Batch) -> list[Request]:
        """A request that gave nothing counts against links like its own. Returns the leads that redirects give."""
        onward: list[Request] = []
        tried: list[tuple[bytes, float]] = []
        for url, document in batch.arrivals:
            entry = batch.entries[url]
            if entry.redirect:
                lead, objection = self._scout.by_redirect(entry.lead, entry.redirect, batch.known.get(entry.redirect))
                onward += [lead] if lead else []
                note = ", ".join(filter(None, [redirect_to(entry.redirect).detail, objection]))
                batch.verdicts.append((url, None, None, note))
            elif not document or document.directives.noindex:
                tried.append((entry.lead.clue, 0 if document else WASTED))
                batch.verdicts.append((url, None, tried[-1][1], entry.note))
        if tried:
            clues, rewards = zip(*tried, strict=True)
            self.learner.tallies.add_outcomes(self.learner.clues(clues), np.array(rewards, np.float32))
        return sorted(onward, key=lambda lead: lead.priority)

    def _sitemap_leads(self, batch: Batch) -> list[Request]:
        """A site's sitemaps are worth requests once it has given a seed or an on-topic page."""
        leads = []
        for url, named in batch.sitemaps.items():
            lead = batch.entries[url].lead
            if lead.sitemap or not lead.depth or batch.scores.get(url, 0) >= ON_TOPIC:
                leads += [self._scout.sitemap_lead(lead, sitemap) for sitemap in named if sitemap not in batch.known]
        return list(filter(None, leads))

    def _page(self, document: Document, score: float) -> Page:
        return Page(document.url, document.title, document.text, score, self._find_passage)


def _listed_sitemaps(document: Document | None) -> list[str]:
    listed = document.links if document and document.directives.noindex else ()
    return [link.url for link in listed if link.anchor == SITEMAP_ANCHOR]
