"""Carries news between the learner and the store: each page's score, its lesson, and the priorities of its links."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linkscent.core.crawling import MAX_PRIORITY, ON_TOPIC, SEED_PRIORITY, Lead, Page, Relevance
from linkscent.core.records import Document, Link
from linkscent.crawl.policies import Policy, apply_rule
from linkscent.crawl.scope import Scope
from linkscent.crawl.status import Status
from linkscent.steer.clues import Clues, best_links, from_source, pool, read_links
from linkscent.steer.judging import WASTED
from linkscent.steer.learner import Learner
from linkscent.steer.lessons import REMEMBERED_PAGES, Lessons, read_page
from linkscent.store import Store
from linkscent.store.frontier import Queued

MAX_REDIRECTS = 8
RESCORED_BEST, RESCORED_OTHERS = 2000, 1000  # queued URLs at each revision
# A new priority is written if it could be among the next few chosen, or has moved far.
CONTENDERS, FAR = 150, 1.0
SCORE_STEP = 0.005


class Scorer:
    """Its methods write to the store, so call them in a transaction."""

    def __init__(self, learner: Learner, policy: Policy, scope: Scope, store: Store, status: Status) -> None:
        self.learner, self.policy = learner, policy
        self._topic, self._scope, self._store, self._status = learner.topic, scope, store, status
        self._frontier = store.frontier
        self._stored_scores = status.recent_scores
        self._swept_to = 0

    async def add_seeds(self, seeds: Sequence[str]) -> None:
        await self._frontier.offer([Lead(seed, SEED_PRIORITY) for seed in seeds])

    async def recall(self) -> None:
        """Take up what earlier runs learned."""
        async for rows in self._frontier.all_clues():
            self.learner.tallies.add_urls(self._clues([clue for clue, _ in rows]))
            tried = [(clue, reward) for clue, reward in rows if reward is not None]
            rewards = np.array([reward for _, reward in tried], np.float32)
            self.learner.tallies.add_outcomes(self._clues([clue for clue, _ in tried]), rewards)
        pages, kept = await self._store.lessons.latest()
        self.learner.recall(np.frombuffer(b"".join(row.content for row in kept), self.learner.lessons.dtype), pages)
        self._stored_scores |= {row.url: row.score for row in kept}

    def read(self, document: Document) -> Lessons:
        """The slow part, which needs no transaction."""
        return read_page(self._topic, document)

    async def add_page(self, lead: Lead, document: Document, lesson: Lessons, rescore: bool = True) -> Page:
        learner = self.learner
        learner.learn(lesson, self._clues([lead.clue]))
        await self._store.lessons.add(learner.pages, lead.url, lesson.tobytes(), REMEMBERED_PAGES)
        score = self._stored_scores[lead.url] = float(learner.scores()[-1])
        if len(self._stored_scores) > REMEMBERED_PAGES:
            del self._stored_scores[next(iter(self._stored_scores))]
        near, words, meaning, reward = lesson[["closeness", "page_words", "meaning", "reward"]][0].tolist()
        await self._frontier.rate(
            lead.url, Relevance(score, near, words, meaning if learner.topic.encoder else None), reward
        )
        page = Page(document.url, document.title, document.text, score)
        self._status.pages += 1
        self._status.on_topic += page.on_topic and reward > WASTED
        if page.on_topic and reward > 0:
            self._status.last_find = self._status.requests
        await self._add_links(lead, page, document, lesson)
        if learner.revision_due:
            await self.revise(rescore)
        return replace(page, score=self._stored_scores[lead.url])

    async def add_waste(self, lead: Lead) -> None:
        """A request that gave no page counts against links like this one."""
        self.learner.tallies.add_outcomes(self._clues([lead.clue]), np.array([WASTED], np.float32))
        await self._frontier.rate(lead.url, None, WASTED)

    async def add_redirect(self, lead: Lead, target: str) -> str:
        """Hand a lead's standing on to where it redirects. Returns why not, if it can't be."""
        if not self._scope.contains(target):
            return "which --same-site leaves out"
        if lead.redirects >= MAX_REDIRECTS:
            return f"after {MAX_REDIRECTS} other redirects"
        known = (await self._frontier.entries([target])).get(target)
        if not known or not (known.lead.clue or known.lead.priority):
            self.learner.tallies.add_urls(self._clues([lead.clue]))
            onward = replace(lead, url=target, parent=lead.url, anchor="", redirects=lead.redirects + 1, attempts=0)
            await self._frontier.offer([onward])
        elif known.state == "queued" and known.lead.priority < lead.priority:
            await self._frontier.offer([replace(lead, url=target)])
        return ""

    async def revise(self, rescore: bool = True) -> None:
        """Bring the beliefs up to date, then the scores of the remembered pages and a bounded part of the queue."""
        self.learner.revise()
        changed, scores, novel = {}, self.learner.scores().tolist(), (self.learner.lessons["reward"] > WASTED).tolist()
        for (url, before), score, is_new in zip(self._stored_scores.items(), scores, novel, strict=True):
            crossed = (score >= ON_TOPIC) - (before >= ON_TOPIC)
            self._status.on_topic += crossed * is_new
            if crossed or abs(score - before) > SCORE_STEP:
                changed[url] = score
        self._stored_scores |= changed
        await self._frontier.rescore_pages(changed.items())
        if rescore and self.policy.learns:
            rows = await self._frontier.best_queued(RESCORED_BEST)
            if len(rows) == RESCORED_BEST:
                rows = list({row.id: row for row in rows + await self._next_in_turn()}.values())
            await self._rescore(rows)

    async def rescore_all(self) -> None:
        while self.policy.learns and (rows := await self._next_in_turn()):
            await self._rescore(rows)

    async def _next_in_turn(self) -> list[Queued]:
        rows = await self._frontier.queued_after(self._swept_to, RESCORED_OTHERS)
        self._swept_to = rows[-1].id if rows else 0
        return rows

    async def _rescore(self, rows: list[Queued]) -> None:
        if not rows:
            return
        parts = self.policy.parts(self._clues([row.clue for row in rows]))
        old, new = np.array([row.priority for row in rows]), parts.sum(axis=1)
        bar = np.sort(new)[-CONTENDERS:][0]
        worth_writing = np.flatnonzero((np.maximum(old, new) >= bar) | (np.abs(new - old) > FAR))
        await self._frontier.reprioritise([(rows[at].id, parts[at].tolist()) for at in worth_writing])

    async def _add_links(self, source: Lead, page: Page, document: Document, lesson: Lessons) -> None:
        leads, links = await self._news(source, document)
        if not leads:
            return
        topic, policy, depth = self._topic, self.policy, source.depth
        news = await asyncio.to_thread(read_links, topic, document, lesson["point"][0], links, policy.learns)
        from_source(news, lesson["reward"][0], lesson["clue"], depth)
        if policy.rule:
            news["rule"] = [apply_rule(policy.rule, topic.phrase, page, document, link, depth + 1) for link in links]
        earlier = self._clues([lead.clue for lead in leads])
        self.learner.tallies.add_urls(news[earlier["pages"] == 0])
        clues = pool(earlier, news, topic.model.factors)
        rows = zip(leads, clues, policy.parts(clues).tolist(), strict=True)
        await self._frontier.offer(
            [replace(lead, priority=sum(parts), clue=clue.tobytes(), parts=tuple(parts)) for lead, clue, parts in rows]
        )

    async def _news(self, source: Lead, document: Document) -> tuple[list[Lead], list[Link]]:
        """The URLs that this page says something new about, and its best link to each."""
        found = {url: link for url, link in best_links(document).items() if self._scope.worth_following(url)}
        known = await self._frontier.entries(found)
        leads = []
        for url, link in found.items():
            if (entry := known.get(url)) is None:
                leads.append(Lead(url, 0, parent=source.url, anchor=link.anchor, depth=source.depth + 1))
            # A menu repeats itself on every page, and that is no further evidence.
            elif entry.lead.priority <= MAX_PRIORITY and (
                not entry.lead.clue or (link.start is not None and entry.state == "queued")
            ):
                leads.append(entry.lead)
        return leads, [found[lead.url] for lead in leads]

    def _clues(self, stored: Sequence[bytes]) -> Clues:
        blank = bytes(self.learner.clue_type.itemsize)
        return np.frombuffer(b"".join([clue or blank for clue in stored]), self.learner.clue_type)
