"""A scorer for one of several workers. They pool their lessons, and take over what a lost worker left unread."""

import math
from collections.abc import Sequence
from time import monotonic

import numpy as np

from linkscent.crawl.backlog import MAX_BATCH, Arrival, Unread
from linkscent.crawl.scoring import Batch, Scorer
from linkscent.ranking.local_factors import LocalFactors, last_fit
from linkscent.ranking.page_features import REMEMBERED_PAGES
from linkscent.ranking.reward import WASTED

COUNTING_SHARE = 0.1  # of the time


class SharedScorer(Scorer):
    patience = math.inf  # the seconds after which unread answers are taken to be a lost worker's

    _last_lesson = _last_url = _published = 0
    _refit_due = 0  # the version that this worker has claimed
    _count_at = _look_at = 0.0
    _unread: frozenset[int | str] = frozenset()

    async def join(self, patience: float) -> None:
        """Once it has recalled or caught up, in the same transaction."""
        self.patience, self.learner.refits = patience, False
        self._last_lesson, self._last_url = await self._store.lessons.count(), await self._frontier.last_id()
        await self._adopt_model()

    def _learn(self, batch: Batch) -> None:
        if self._refit_due:
            self.learner.refit(self._refit_due)
        super()._learn(batch)

    async def _store_lessons(self, batch: Batch) -> None:
        if self.learner.refits:  # it is still catching up, alone
            await super()._store_lessons(batch)
            return
        await self._hear_news()
        # If this worker stalled, another has learned from these answers meanwhile.
        entries = await self._frontier.entries(arrival.url for arrival in batch.arrivals)
        unread = {url for url, entry in entries.items() if entry.state == "fetched"}
        batch.verdicts = [it for it in batch.verdicts if it[0] in unread]
        batch.lessons = [it for it in batch.lessons if it[0] in unread]
        batch.pages = {url: page for url, page in batch.pages.items() if url in unread}
        # Another worker may have queued the same page under another spelling.
        known = await self._frontier.entries(lead.url for lead in batch.leads)
        batch.leads = [it for it in batch.leads if it.url not in known or known[it.url].lead.url == it.url]
        self._last_lesson += len(batch.lessons)
        await self._store.lessons.add(self._last_lesson, batch.lessons, REMEMBERED_PAGES)
        await self._share_model()

    async def _stored(self) -> None:
        self._last_url = await self._frontier.last_id()

    async def _hear_news(self) -> None:
        learner = self.learner
        async for rows in self._frontier.all_clues(self._last_url):
            learner.tallies.add_urls(learner.clues([clue for clue, _ in rows]))
        last, news = await self._store.lessons.latest(self._last_lesson)
        if news:
            lessons = np.frombuffer(b"".join(row.content for row in news), learner.lessons.dtype)
            learner.hear(lessons, last - self._last_lesson)
            self._ratings.recall(news)
            self._last_lesson = last

    async def _share_model(self) -> None:
        if self._refit_due > self._published and (local := self.learner.local):
            await self._adopt_model()
            if self._refit_due > self._published:
                self._published = self._refit_due
                await self._store.models.save("crawl", {"version": b"%d" % self._published, "arrays": local.to_bytes()})
        due = last_fit(self._last_lesson)
        self._refit_due = due if due > self._published and await self._store.hosts.claim_refit(due) else 0
        await self._adopt_model()

    async def _adopt_model(self) -> None:
        if (version := int(await self._store.models.file("crawl", "version") or 0)) > self._published:
            self._published = version
            self.learner.adopt(LocalFactors.from_bytes(await self._store.models.file("crawl", "arrays")), version)

    async def count(self, at_once: bool = False) -> None:
        if at_once or monotonic() >= self._count_at:
            began, status, before = monotonic(), self._status, self._status.on_topic
            status.pages = await self._frontier.count_pages()
            status.on_topic = await self._frontier.count_on_topic(WASTED, self.learner.verdicts)
            status.last_find = status.requests if status.on_topic > before else status.last_find
            self._count_at = began + max(1, (monotonic() - began) / COUNTING_SHARE)

    async def orphans(self) -> Sequence[Arrival | Unread]:
        await self.count()
        if monotonic() < self._look_at:
            return []
        self._look_at = monotonic() + self.patience / 2
        bodies, fetched = dict(await self._store.inbox.sizes()), [url for url, _ in await self._frontier.fetched()]
        earlier, self._unread = self._unread, frozenset([*bodies, *fetched])
        arrivals = [
            await self.stored_arrival(url) for url in [url for url in fetched if url in earlier][: 4 * MAX_BATCH]
        ]
        return [*(Unread(*body) for body in bodies.items() if body[0] in earlier), *arrivals]

    async def others_are_at_work(self) -> bool:
        if not (at_work := await self._frontier.has_open()):
            await self.count(at_once=True)
        return at_work
