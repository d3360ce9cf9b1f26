"""Records each request before it is sent. When the response comes, it stores, keeps or drops the URL's page."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from linkscent.core.records import Document, Headers, Outcome, Request, RequestKind, Result
from linkscent.core.urls import origin_of, url_key
from linkscent.crawl.parse_queue import WITHOUT_SCRIPT, ParsedResponse, robots_tags
from linkscent.store.crawls import Requests
from linkscent.store.frontier import Frontier, Revisits, State
from linkscent.store.pages import CrawledPages

# A refresh drops a page that now redirects or is rejected with one of these. With 200, it is a <meta> redirect.
GONE = (200, 301, 308, 404, 410)


@dataclass
class RequestLog:
    """Call it in a transaction."""

    crawl: int
    requests: Requests
    frontier: Frontier
    pages: CrawledPages
    revisits: Revisits
    is_refreshing: bool = False
    refreshed: Counter[str] = field(default_factory=Counter)  # the pages that were found unchanged, changed or dropped
    _problems: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by origin
    _counted: set[str] = field(default_factory=set)
    _respelt: set[str] = field(default_factory=set)

    @property
    def problems(self) -> dict[str, str]:
        """By origin. That of JavaScript comes last, since advice follows it."""
        return {origin: "; ".join(sorted(found, reverse=True)) for origin, found in self._problems.items()}

    async def begin(self, request: Request) -> tuple[int, Headers]:
        """Returns the request's number, and the headers of its stored page."""
        headers = await self.pages.headers(request.url) if request.is_revisit else ()
        return await self.requests.begin(self.crawl, request.url), headers

    async def end(self, number: int, outcome: Outcome) -> None:
        await self.requests.end(number, outcome)

    async def record(self, responses: Iterable[ParsedResponse]) -> dict[str, Document | None]:
        """Returns what is new to the ranker."""
        documents = {}
        for response in responses:
            url = response.request.url
            if response.document:
                is_new = await self._store_document(response, response.document)
            else:
                is_new = await self._store_without_document(response)
            await self.end(response.number, response.outcome)
            if is_new:
                found = {"note": response.outcome.detail, "redirect": response.location or None}
                is_listing = {"sitemap": True} if response.request.is_sitemap else {}  # its body may have shown that
                await self.frontier.update(url, State.FETCHED, **found, **is_listing)
                documents[url] = response.document
        return documents

    async def _store_document(self, response: ParsedResponse, document: Document) -> bool:
        request, raw, directives = response.request, response.page, document.directives
        if request.is_sitemap or directives.noindex:
            if request.is_revisit and directives.noindex:
                await self._drop(request.url)
            response.document = await self.pages.put_links(request.url, () if directives.nofollow else document.links)
            detail = "it is a sitemap or a feed" if request.is_sitemap else "it is marked noindex"
            response.outcome = Outcome(Result.LISTING, response.outcome.status, detail)
            return True
        old = await self.pages.received(request.url) if request.is_revisit else None
        await self.pages.put(raw, document, request.is_revisit, response.is_same)
        if old and old[0].body == raw.body and robots_tags(old[0].headers) == robots_tags(raw.headers):
            response.outcome = replace(response.outcome, result=Result.UNCHANGED)
            return await self._store_without_document(response)
        self._count(request, "changed")
        if directives.needs_script:
            self._problems[origin_of(request.url)].add(f"some of its pages show {WITHOUT_SCRIPT}")
        elif directives.nofollow:
            response.outcome = replace(response.outcome, detail="it is marked nofollow, so its links aren't followed")
        return True

    async def _store_without_document(self, response: ParsedResponse) -> bool:
        request, outcome, location = response.request, response.outcome, response.location
        if outcome.result is Result.WALL:
            self._problems[origin_of(request.url)].add(outcome.detail)
        if location and self._is_respelling(request, location):
            self._respelt.add(request.url)
            await self.frontier.update(request.url, State.QUEUED, attempts=0, spelling=location)
            return False
        if not request.is_revisit:
            return True
        is_gone = outcome.result in (Result.REDIRECT, Result.REJECTED) and outcome.status in GONE
        if not is_gone and await self.pages.has(request.url):
            if outcome.result is Result.UNCHANGED and (self.is_refreshing or request.kind is RequestKind.REFRESH):
                self._count(request, "unchanged")
            await self.frontier.update(request.url, State.DONE, note=outcome.detail)
            return False
        await self._drop(request.url)
        if location and (target := await self.frontier.get(location)):
            await self.revisits.refresh(self.crawl, [target.request.url])
        return True

    def _is_respelling(self, request: Request, location: str) -> bool:
        """As when a site insists on a session parameter, or on other escapes."""
        asked = request.spelling or request.url
        return location != asked and url_key(location) == url_key(asked) and request.url not in self._respelt

    def _count(self, request: Request, finding: str) -> None:
        """Once a page, though the test for an outage may ask for it again."""
        if request.is_revisit and request.url not in self._counted:
            self._counted.add(request.url)
            self.refreshed[finding] += 1

    async def _drop(self, url: str) -> None:
        self.refreshed["dropped"] += await self.pages.drop(url)
