"""The bookkeeping of one request: count it before it is sent, and commit all that came of it together."""

import asyncio
from collections.abc import Callable

from linkscent.core.crawling import Lead, Outcome, Page, Result
from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import Document, RawPage
from linkscent.crawl.scoring import Scorer
from linkscent.crawl.status import Status
from linkscent.fetch.client import Reply
from linkscent.store import Store

MAX_ATTEMPTS = 3


class Visits:
    def __init__(
        self, store: Store, crawl: int, parse: Callable[[RawPage], Document], scorer: Scorer, status: Status
    ) -> None:
        self._store, self._crawl, self._parse, self._scorer, self._status = store, crawl, parse, scorer, status
        # Pages queue here for the parser, not in the thread pool, which name lookups need.
        self._parsing = asyncio.Lock()

    async def begin(self, lead: Lead) -> int:
        """Call in a transaction. Returns the request's number."""
        await self._store.frontier.lease(lead.url)
        self._status.requests += 1
        return await self._store.crawls.begin_request(self._crawl, lead.url)

    async def finish(self, lead: Lead, request: int, reply: Reply) -> Page | None:
        outcome = reply.outcome
        if outcome.result is Result.PAGE:
            try:
                return await self._keep(lead, request, outcome, RawPage(lead.url, reply.body, reply.content_type))
            except UnreadablePageError as error:
                outcome = Outcome(Result.UNREADABLE, outcome.status, str(error))
        async with self._store.transaction():
            await self._store.crawls.end_request(request, outcome)
            await self._settle(lead, outcome, reply.location)
        return None

    async def _keep(self, lead: Lead, request: int, outcome: Outcome, raw: RawPage) -> Page:
        async with self._parsing:
            document = await asyncio.to_thread(self._parse, raw)
            lesson = await asyncio.to_thread(self._scorer.read, document)
        async with self._store.transaction():
            await self._store.crawls.end_request(request, outcome)
            await self._store.pages.put(raw, document)
            await self._store.frontier.finish(lead.url)
            return await self._scorer.add_page(lead, document, lesson)

    async def _settle(self, lead: Lead, outcome: Outcome, location: str) -> None:
        frontier = self._store.frontier
        if outcome.result is Result.REDIRECT:
            objection = await self._scorer.add_redirect(lead, location)
            await frontier.finish(lead.url, ", ".join(filter(None, [outcome.detail, objection])), location)
        elif outcome.result is Result.FAILED and lead.attempts + 1 < MAX_ATTEMPTS:
            # Further down the queue, so that one broken page doesn't make its host look broken.
            await frontier.retry(lead.url, lead.priority - max(1, abs(lead.priority) / 2), outcome.detail)
        elif outcome.result in (Result.FAILED, Result.REFUSED):
            await frontier.park(lead.url, outcome.detail)
        else:
            await frontier.finish(lead.url, outcome.detail)
            await self._scorer.add_waste(lead)
