"""Parses answers from the inbox, many at a time, and stores what they turn out to be."""

import asyncio
from collections.abc import Callable, Sequence

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, Document, Outcome, RawPage, Request, Result
from linkscent.crawl.backlog import Arrival, Unread
from linkscent.crawl.ledger import Answer, Ledger
from linkscent.crawl.outages import OutageDetector
from linkscent.fetch.client import redirect_to
from linkscent.parse.document import parse
from linkscent.parse.sandbox import Parser, attempt
from linkscent.parse.sitemaps import parse_sitemap
from linkscent.store import Store
from linkscent.store.parse_queue import Received

Parsed = Document | UnreadablePageError


class Intake:
    def __init__(
        self,
        store: Store,
        ledger: Ledger,
        detector: OutageDetector,
        parser: Parser,
        stand_in: Callable[[RawPage], Document] | None,
    ) -> None:
        """`stand_in` reads pages in place of the parser."""
        self._store, self._ledger, self._parser, self._stand_in = store, ledger, parser, stand_in
        self.detector = detector

    async def read(self, waiting: Sequence[Arrival | Unread]) -> list[Arrival]:
        """Those that are arrivals already pass through."""
        arrivals = [item for item in waiting if isinstance(item, Arrival)]
        requests = [item.request for item in waiting if isinstance(item, Unread)]
        while requests:
            arrivals += await self._settle(await self._answers(requests))
            requests = self.detector.released()
        return arrivals

    async def finish(self) -> list[int]:
        """When no request is left to send. Returns the requests whose held answers are now to be read."""
        async with self._store.transaction():
            await self.detector.finish()
        return self.detector.released()

    async def _answers(self, requests: Sequence[int]) -> list[tuple[Received, Answer]]:
        async with self._store.transaction():
            inbox = await self._store.inbox.read(requests)
            entries = await self._store.frontier.entries(received.page.url for received in inbox)
        leads = [_as_it_turned_out(entries[received.page.url].lead, received.page) for received in inbox]
        return list(zip(inbox, await asyncio.to_thread(self._parse_all, leads, inbox), strict=True))

    def _parse_all(self, leads: Sequence[Request], inbox: Sequence[Received]) -> list[Answer]:
        jobs = [
            (parse_sitemap if lead.sitemap else self._stand_in or parse, received.page)
            for lead, received in zip(leads, inbox, strict=True)
            if received.outcome.result is Result.PAGE
        ]
        parsed = iter([attempt(*job) for job in jobs] if self._stand_in or not jobs else self._parser.run_all(jobs))
        return [
            _answer(lead, received, next(parsed) if received.outcome.result is Result.PAGE else None)
            for lead, received in zip(leads, inbox, strict=True)
        ]

    async def _settle(self, answers: Sequence[tuple[Received, Answer]]) -> list[Arrival]:
        arrivals = []
        async with self._store.transaction():
            mine = await self._store.inbox.remove(
                it.request for it, _ in answers
            )  # another worker may have been quicker
            for received, answer in answers:
                if received.request not in mine:
                    continue
                if await self.detector.holds(answer):
                    await self._store.inbox.put(received)
                    await self._ledger.note_held(answer)
                elif arrival := await self._ledger.settle_answer(answer):
                    arrivals.append(arrival)
            await self.detector.review()
        return arrivals


def _answer(lead: Request, received: Received, parsed: Parsed | None) -> Answer:
    request, outcome, page = received
    if parsed is None:
        return Answer(lead, request, outcome, page, location=dict(page.headers)["location"])
    if isinstance(parsed, UnreadablePageError):
        return Answer(lead, request, Outcome(Result.UNREADABLE, outcome.status, str(parsed)), page)
    if (target := parsed.directives.moved_to) and not parsed.directives.nofollow:
        return Answer(lead, request, redirect_to(target, 200), page, location=target)
    return Answer(lead, request, outcome, page, parsed)


def _as_it_turned_out(lead: Request, page: RawPage) -> Request:
    """A missing sitemap often redirects to the home page, which must not be lost for that."""
    is_page = lead.sitemap and lead.redirects and page.content_type.startswith(HTML) and b"<loc>" not in page.body
    return lead._replace(sitemap=False) if is_page else lead
