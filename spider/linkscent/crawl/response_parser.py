"""Parses the responses in the parse queue, many at a time, in the sandbox."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, Document, Headers, Outcome, RawPage, Request, Result
from linkscent.fetch.fetcher import redirect_to
from linkscent.parse.document import parse
from linkscent.parse.sandbox import SandboxedParser, attempt
from linkscent.parse.sitemaps import parse_sitemap
from linkscent.store.database import Transactions
from linkscent.store.frontier import Frontier
from linkscent.store.pages import CrawledPages
from linkscent.store.parse_queue import PendingResponse, StoredResponses


@dataclass
class ParsedResponse:
    request: Request
    number: int  # in the request log
    outcome: Outcome
    page: RawPage
    document: Document | None = None  # None unless the outcome is a page
    location: str = ""  # of a redirect


class ResponseParser:
    def __init__(
        self,
        transaction: Transactions,
        queue: StoredResponses,
        frontier: Frontier,
        pages: CrawledPages,
        sandbox: SandboxedParser,
        stand_in: Callable[[RawPage], Document] | None = None,
    ) -> None:
        """`stand_in` reads pages in this process, in place of the sandbox."""
        self._transaction, self._queue, self._frontier, self._pages = transaction, queue, frontier, pages
        self._sandbox, self._stand_in = sandbox, stand_in

    async def parse(self, numbers: Sequence[int]) -> list[ParsedResponse]:
        async with self._transaction():
            pending = await self._queue.read(numbers)
            entries = await self._frontier.lookup(it.page.url for it in pending)
            responses = [await self._prepared(it, entries[it.page.url].request) for it in pending]
        if pages := [response for response in responses if response.outcome.result is Result.PAGE]:
            await asyncio.to_thread(self._parse_pages, pages)
        return responses

    async def _prepared(self, pending: PendingResponse, request: Request) -> ParsedResponse:
        number, outcome, page = pending
        # A missing sitemap often redirects to the home page, which must not be lost for that.
        if request.redirects and page.content_type.startswith(HTML) and b"<loc>" not in page.body:
            request.is_sitemap = False
        if outcome.result is Result.UNCHANGED and (changed := await self._with_new_robots_tags(page)):
            page, outcome = changed, Outcome(Result.PAGE, outcome.status)
        return ParsedResponse(request, number, outcome, page, location=dict(page.headers).get("location", ""))

    async def _with_new_robots_tags(self, not_modified: RawPage) -> RawPage | None:
        """The stored page, if a 304 has brought it other rules for robots."""
        new = robots_tags(not_modified.headers)
        if not new or not (stored := await self._pages.received(not_modified.url)):
            return None
        page, old = stored[0], robots_tags(stored[0].headers)
        return None if old == new else replace(page, headers=(*(it for it in page.headers if it not in old), *new))

    def _parse_pages(self, responses: Sequence[ParsedResponse]) -> None:
        jobs = [(parse_sitemap if it.request.is_sitemap else self._stand_in or parse, it.page) for it in responses]
        results = [attempt(*job) for job in jobs] if self._stand_in else self._sandbox.run_all(jobs)
        for response, result in zip(responses, results, strict=True):
            if isinstance(result, UnreadablePageError):
                response.outcome = Outcome(Result.UNREADABLE, response.outcome.status, str(result))
            elif (target := result.directives.moved_to) and not result.directives.nofollow:
                response.outcome, response.location = redirect_to(target, 200), target
            else:
                response.document = result


def robots_tags(headers: Headers) -> Headers:
    return tuple(header for header in headers if header[0] == "x-robots-tag")
