"""Responses wait here, safe in the database, and are parsed in batches in the sandbox, which costs far less."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import monotonic

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, RENDERED_BY, Document, Headers, Outcome, RawPage, Request, Result
from linkscent.crawl.revisions import Revisions
from linkscent.crawl.routes import with_routes
from linkscent.fetch.fetcher import Response, redirect_to, stopped_by
from linkscent.parse.document import parse
from linkscent.parse.sandbox import SandboxedParser, attempt
from linkscent.parse.sitemaps import is_listing, parse_sitemap
from linkscent.store.crawls import PendingResponse, StoredResponses
from linkscent.store.database import Transactions
from linkscent.store.frontier import Frontier
from linkscent.store.pages import CrawledPages

MAX_BATCH = 64
MAX_BATCH_BYTES = 2_000_000
MAX_WAIT_SECONDS = 0.5
WITHOUT_SCRIPT = "nothing without JavaScript"


def batch_size(pages: int, concurrency: int) -> int:
    """Small early in a crawl, when each page changes the ranker a lot, and small at low concurrency."""
    return max(1, min(pages // 4, concurrency - 2, MAX_BATCH))


class ParseQueue:
    """A response goes by the number of its request."""

    def __init__(self, stored: StoredResponses) -> None:
        self._stored = stored
        self._waiting: deque[tuple[int, int]] = deque()  # numbers, with their bodies' lengths
        self._bytes, self._since = 0, 0.0

    def __len__(self) -> int:
        return len(self._waiting)

    async def put(self, number: int, url: str, response: Response) -> None:
        headers = (("location", response.location),) if response.location else response.headers
        page = RawPage(url, response.read(), response.content_type, headers=headers)
        await self._stored.put(PendingResponse(number, response.outcome, page))
        self.add_stored(number, len(page.body))

    def add_stored(self, number: int, size: int = 0) -> None:
        """For a response that is in the database already."""
        self._since = self._since if self._waiting else monotonic()
        self._waiting.append((number, size))
        self._bytes += size

    def is_full(self, size: int) -> bool:
        return len(self._waiting) >= size or self._bytes >= MAX_BATCH_BYTES

    def is_due(self, size: int) -> bool:
        return self.is_full(size) or (bool(self._waiting) and monotonic() - self._since >= MAX_WAIT_SECONDS)

    def take(self) -> list[int]:
        """The oldest, up to a bounded number and size."""
        numbers: list[int] = []
        least_left = self._bytes - MAX_BATCH_BYTES
        while self._waiting and len(numbers) < 2 * MAX_BATCH and self._bytes > least_left:
            number, size = self._waiting.popleft()
            numbers.append(number)
            self._bytes -= size
        return numbers


@dataclass
class ParsedResponse:
    request: Request
    number: int  # in the request log
    outcome: Outcome
    page: RawPage
    document: Document | None = None  # None unless the outcome is a page
    location: str = ""  # of a redirect
    is_same: bool = False  # whether it is exported as the stored page is


@dataclass
class ResponseParser:
    transaction: Transactions
    queue: StoredResponses
    frontier: Frontier
    pages: CrawledPages
    sandbox: SandboxedParser
    parse_override: Callable[[RawPage], Document] | None = None  # reads pages in this process, in place of the sandbox

    async def parse(self, numbers: Sequence[int]) -> list[ParsedResponse]:
        async with self.transaction():
            pending = await self.queue.read(numbers)
            entries = await self.frontier.lookup(it.page.url for it in pending)
            responses = [await self._prepared(it, entries[it.page.url].request) for it in pending]
        if pages := [response for response in responses if response.outcome.result is Result.PAGE]:
            await asyncio.to_thread(self._parse_pages, pages)
        revisions = Revisions(self.transaction, self.pages, self.sandbox)
        for response in pages:
            if response.document and response.request.is_revisit:
                response.is_same = await revisions.is_same(response.page, response.document)
        return responses

    async def _prepared(self, pending: PendingResponse, request: Request) -> ParsedResponse:
        number, outcome, page = pending
        # A missing sitemap often redirects to the home page, which must not be lost for that.
        if request.redirects and page.content_type.startswith(HTML) and b"<loc>" not in page.body:
            request.is_sitemap = False
        request.is_sitemap = request.is_sitemap or is_listing(page.body)
        if outcome.result is Result.UNCHANGED and (changed := await self._with_new_robots_tags(page)):
            page, outcome = changed, Outcome(Result.PAGE, outcome.status)
        return ParsedResponse(request, number, outcome, page, location=dict(page.headers).get("location", ""))

    async def _with_new_robots_tags(self, not_modified: RawPage) -> RawPage | None:
        """The stored page, if a 304 has brought it other rules for robots."""
        new = robots_tags(not_modified.headers)
        if not new or not (stored := await self.pages.received(not_modified.url)):
            return None
        page, old = stored[0], robots_tags(stored[0].headers)
        return None if old == new else replace(page, headers=(*(it for it in page.headers if it not in old), *new))

    def _parse_pages(self, responses: Sequence[ParsedResponse]) -> None:
        jobs = [(parse_sitemap if it.request.is_sitemap else self.parse_override or parse, it.page) for it in responses]
        results = [attempt(*job) for job in jobs] if self.parse_override else self.sandbox.run_all(jobs)
        for response, result in zip(responses, results, strict=True):
            if isinstance(result, UnreadablePageError):
                response.outcome = Outcome(Result.UNREADABLE, response.outcome.status, str(result))
                continue
            if is_rendered := RENDERED_BY in dict(response.page.headers):
                result = replace(result, directives=result.directives._replace(needs_script=False))
            document = with_routes(result, is_rendered)
            if document.directives.wall:
                response.outcome = stopped_by(document.directives.wall, response.outcome.status)
            elif (target := document.directives.moved_to) and not document.directives.nofollow:
                response.outcome, response.location = redirect_to(target, 200), target
            else:
                response.document = document
                if document.directives.needs_script:
                    response.outcome = replace(response.outcome, detail=f"it shows {WITHOUT_SCRIPT}")


def robots_tags(headers: Headers) -> Headers:
    return tuple(header for header in headers if header[0] == "x-robots-tag")
