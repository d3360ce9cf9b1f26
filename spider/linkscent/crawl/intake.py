"""Parses bodies from the inbox, many at a time, and stores what they turn out to be."""

import asyncio
from collections.abc import Callable, Sequence

from linkscent.core.crawling import Lead, Outcome, Result
from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, Document, RawPage
from linkscent.crawl.backlog import Arrival, Unread
from linkscent.crawl.ledger import Ledger
from linkscent.fetch.client import redirect_to
from linkscent.store import Store
from linkscent.store.inbox import Received
from linkscent.text.parsing import parse
from linkscent.text.sandbox import Parser
from linkscent.text.sitemaps import parse_sitemap
from linkscent.text.worker import attempt

Parsed = Document | UnreadablePageError


class Intake:
    def __init__(
        self, store: Store, ledger: Ledger, parser: Parser, stand_in: Callable[[RawPage], Document] | None
    ) -> None:
        """`stand_in` reads pages in place of the parser."""
        self._store, self._ledger, self._parser, self._stand_in = store, ledger, parser, stand_in

    async def read(self, waiting: Sequence[Arrival | Unread]) -> list[Arrival]:
        """Those that are arrivals already pass through."""
        arrivals = [item for item in waiting if isinstance(item, Arrival)]
        if not (requests := [item.request for item in waiting if isinstance(item, Unread)]):
            return arrivals
        async with self._store.transaction():
            bodies = await self._store.inbox.read(requests)
            entries = await self._store.frontier.entries(body.page.url for body in bodies)
        leads = [_as_it_turned_out(entries[body.page.url].lead, body.page) for body in bodies]
        documents = await asyncio.to_thread(self._parse_all, leads, [body.page for body in bodies])
        async with self._store.transaction():
            mine = await self._store.inbox.remove(requests)  # another worker may have been quicker
            read = zip(leads, bodies, documents, strict=True)
            settled = [await self._settle(lead, body, parsed) for lead, body, parsed in read if body.request in mine]
        return [*arrivals, *filter(None, settled)]

    def _parse_all(self, leads: Sequence[Lead], pages: Sequence[RawPage]) -> list[Parsed]:
        readers = [parse_sitemap if lead.sitemap else self._stand_in or parse for lead in leads]
        jobs = list(zip(readers, pages, strict=True))
        return [attempt(*job) for job in jobs] if self._stand_in else self._parser.run_all(jobs)

    async def _settle(self, lead: Lead, received: Received, parsed: Parsed) -> Arrival | None:
        request, status, raw = received
        if isinstance(parsed, UnreadablePageError):
            return await self._ledger.settle(lead, request, Outcome(Result.UNREADABLE, status, str(parsed)))
        if (target := parsed.marks.moved_to) and not parsed.marks.nofollow:
            return await self._ledger.settle(lead, request, redirect_to(target, 200), target)
        return await self._ledger.settle_page(lead, request, Outcome(Result.PAGE, status), raw, parsed)


def _as_it_turned_out(lead: Lead, page: RawPage) -> Lead:
    """A missing sitemap often redirects to the home page, which must not be lost for that."""
    is_page = lead.sitemap and lead.redirects and page.content_type.startswith(HTML) and b"<loc>" not in page.body
    return lead._replace(sitemap=False) if is_page else lead
