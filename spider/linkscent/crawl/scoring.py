"""Turns a page into its relevance and new leads, and pools the evidence of all links to a URL."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.crawling import Evidence, Lead, Relevance
from linkscent.core.records import Document, Link
from linkscent.corpus.placing import link_terms, page_text, place_links, place_page
from linkscent.crawl.policies import Candidates, Policy
from linkscent.crawl.scope import Scope
from linkscent.crawl.topic import Topic
from linkscent.learn.points import pack, unpack
from linkscent.store.frontier import Frontier
from linkscent.text.tokens import terms

SEED_PRIORITY = 1000.0
MAX_REDIRECTS = 8
MAX_LINKS_TO_ONE_URL = 5


class Scorer:
    """Its methods write to the frontier, so call them in a transaction."""

    def __init__(self, topic: Topic, policy: Policy, scope: Scope, frontier: Frontier) -> None:
        self._topic, self._policy, self._scope, self._frontier = topic, policy, scope, frontier

    def part_names(self) -> list[str]:
        """What the numbers in `Evidence.parts` stand for."""
        return list(self._policy(_candidates([], self._topic.model.factors)))

    async def add_seeds(self, seeds: Sequence[str]) -> None:
        await self._frontier.offer([Lead(seed, SEED_PRIORITY) for seed in seeds])

    async def add_page(self, lead: Lead, document: Document) -> Relevance:
        page_terms = terms(page_text(document))
        point = place_page(self._topic.model, page_terms)
        relevance = self._topic.relevance(page_terms, point)
        await self._frontier.rate(lead.url, relevance)
        leads, links = await self._news(lead, document)
        if leads:
            points, words = self._evidence(document, links, point, relevance.words)
            await self._frontier.offer(self._pooled(leads, points, words))
        return relevance

    async def add_redirect(self, lead: Lead, target: str) -> str:
        """Hand a lead's standing on to where it redirects. Returns why not, if it can't be."""
        if not self._scope.contains(target):
            return "which --same-site leaves out"
        if lead.redirects >= MAX_REDIRECTS:
            return f"after {MAX_REDIRECTS} other redirects"
        known = (await self._frontier.entries([target])).get(target)
        if not known or known.lead.priority < lead.priority:
            onward = replace(lead, url=target, parent=lead.url, anchor="", redirects=lead.redirects + 1, attempts=0)
            await self._frontier.offer([onward])
        return ""

    async def _news(self, source: Lead, document: Document) -> tuple[list[Lead], list[list[Link]]]:
        """The URLs that this page says something new about, and its links to each."""
        by_url = defaultdict(list)
        for link in document.links:
            if link.url != document.url and self._scope.worth_following(link.url):
                by_url[link.url].append(link)
        known = await self._frontier.entries(by_url)
        leads, links = [], []
        for url, found in by_url.items():
            in_content = [link for link in found if link.start is not None]
            chosen = (in_content or found)[:MAX_LINKS_TO_ONE_URL]
            if (entry := known.get(url)) is None:
                leads.append(Lead(url, 0, parent=source.url, anchor=chosen[0].anchor, depth=source.depth + 1))
            # A menu repeats itself on every page, and that is no further evidence.
            elif entry.lead.priority < SEED_PRIORITY and (
                not entry.lead.evidence.pages or (in_content and entry.state == "queued")
            ):
                leads.append(entry.lead)
            else:
                continue
            links.append(chosen)
        return leads, links

    def _evidence(
        self, document: Document, links: list[list[Link]], page: Floats, page_words: float
    ) -> tuple[Floats, Floats]:
        """This page's mean point and word match for each group of links."""
        texts = [link_terms(document, link) for group in links for link in group]
        points = place_links(self._topic.model, texts, page)
        match = self._topic.word_match
        words = np.array(
            [(match(text.anchor) + match(text.context)) / 2 + text.in_content * page_words for text in texts],
            np.float32,
        )
        sizes = np.array([len(group) for group in links])
        starts, weights = np.cumsum(sizes) - sizes, (1 / sizes).astype(np.float32)
        return np.add.reduceat(points, starts) * weights[:, None], np.add.reduceat(words, starts) * weights

    def _pooled(self, leads: list[Lead], points: Floats, words: Floats) -> list[Lead]:
        before = _candidates(leads, self._topic.model.factors)
        share = np.array([1 / (lead.evidence.pages + 1) for lead in leads], np.float32)
        points = before.points + share[:, None] * (points - before.points)
        words = before.words + share * (words - before.words)
        packed = pack(points)
        # Priorities come from the packed points, so that the stored evidence accounts for them exactly.
        parts = self._policy(Candidates(unpack(packed, points.shape[1]), words, before.depths))
        rows = zip(leads, packed, words.tolist(), np.column_stack(list(parts.values())).tolist(), strict=True)
        return [
            replace(lead, priority=sum(parts), evidence=Evidence(lead.evidence.pages + 1, point, match, tuple(parts)))
            for lead, point, match, parts in rows
        ]


def _candidates(leads: Sequence[Lead], factors: int) -> Candidates:
    return Candidates(
        unpack([lead.evidence.point for lead in leads], factors),
        np.array([lead.evidence.words for lead in leads], np.float32),
        np.array([lead.depth for lead in leads], np.float32),
    )
