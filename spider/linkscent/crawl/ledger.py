"""The bookkeeping of requests: each is counted before it is sent, and all that came of it is stored together."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from linkscent.core.records import Document, Headers, Outcome, RawPage, Request, Result
from linkscent.core.urls import origin_of, url_key
from linkscent.crawl.backlog import Arrival
from linkscent.crawl.status import Status
from linkscent.store import Store
from linkscent.store.pages import listing

MAX_ATTEMPTS = 3
GONE = (200, 301, 308, 404, 410)  # statuses that make a refresh drop a page, when they bring none. 200 is a stub's.
WITHOUT_SCRIPT = "nothing without JavaScript, which linkscent doesn't run"


class Answer(NamedTuple):
    """A request's answer, once it has been read."""

    lead: Request
    request: int
    outcome: Outcome
    page: RawPage
    document: Document | None = None  # None unless the outcome is a page
    location: str = ""  # of a redirect


class Ledger:
    """Call it in a transaction. Settling a request returns what there is to learn from, if anything."""

    def __init__(self, store: Store, crawl: int, status: Status) -> None:
        self._store, self._frontier, self._crawl, self._status = store, store.frontier, crawl, status
        self._respelt: set[str] = set()

    async def begin(self, lead: Request) -> int:
        """Returns the request's number."""
        await self._frontier.lease(lead.url)
        self._status.requests += 1
        return await self._store.crawls.begin_request(self._crawl, lead.url)

    async def settle_answer(self, answer: Answer) -> Arrival | None:
        lead, request, outcome, page, document, location = answer
        if document:
            return await self._settle_page(lead, request, outcome, page, document)
        return await self.settle(lead, request, outcome, location)

    async def note_held(self, answer: Answer) -> None:
        await self._store.crawls.end_request(answer.request, answer.outcome)

    async def _settle_page(
        self, lead: Request, request: int, outcome: Outcome, raw: RawPage, document: Document
    ) -> Arrival | None:
        directives = document.directives
        earlier = await self._store.pages.received(lead.url) if lead.again else None
        if lead.again:
            await self._drop(lead.url, page_too=directives.noindex)
        if lead.sitemap or directives.noindex:
            document = listing(
                lead.url, [(link.url, link.anchor) for link in document.links if not directives.nofollow]
            )
            await self._store.listings.put(document)
            outcome = Outcome(
                Result.LISTING, outcome.status, "it is a sitemap" if lead.sitemap else "it is marked noindex"
            )
        else:
            if lead.again:
                await self._store.gone.before_replacing(lead.url, document.text)
            await self._store.pages.put(raw, document)
            if earlier and earlier[0].body == raw.body and _marks(earlier[0].headers) == _marks(raw.headers):
                return await self.settle(lead, request, replace(outcome, result=Result.UNCHANGED))
            self._status.changed += bool(earlier)
            if directives.needs_script:
                self._status.problems.setdefault(origin_of(lead.url), f"some of its pages show {WITHOUT_SCRIPT}")
                outcome = replace(outcome, detail=f"it shows {WITHOUT_SCRIPT}")
            elif directives.nofollow:
                outcome = replace(outcome, detail="it is marked nofollow, so its links aren't followed")
        await self._store.crawls.end_request(request, outcome)
        await self._frontier.arrive(lead.url, outcome.detail)
        return Arrival(lead.url, document)

    async def settle(self, lead: Request, request: int, outcome: Outcome, location: str = "") -> Arrival | None:
        """For an answer with no new content."""
        await self._store.crawls.end_request(request, outcome)
        result = outcome.result
        if result is Result.FAILED and lead.attempts + 1 < MAX_ATTEMPTS:
            # Further down the queue, so that one broken page doesn't make its host look broken.
            await self._frontier.retry(lead.url, lead.priority - max(1, abs(lead.priority) / 2), outcome.detail)
        elif result in (Result.FAILED, Result.REFUSED):
            await self._frontier.park(lead.url, outcome.detail)
        elif result is Result.REDIRECT and self._is_respelling(lead, location):
            self._respelt.add(lead.url)
            await self._frontier.respell(lead.url, location)
        elif lead.again and not _says_gone(outcome) and await self._has_copy(lead.url):
            self._status.unchanged += result is Result.UNCHANGED
            await self._frontier.keep(lead.url, outcome.detail)
        else:
            if lead.again:
                await self._drop(lead.url, page_too=True)
                await self.ask_again(it.lead.url for it in (await self._frontier.entries([location])).values())
            await self._frontier.arrive(lead.url, outcome.detail, location or None)
            return Arrival(lead.url)
        return None

    async def with_new_marks(self, url: str, headers: Headers) -> RawPage | None:
        """The stored page, if a 304 has brought it other rules for robots."""
        if not _marks(headers) or not (stored := await self._store.pages.received(url)):
            return None
        page, rest = stored[0], [header for header in stored[0].headers if header not in _marks(stored[0].headers)]
        return None if _marks(page.headers) == _marks(headers) else replace(page, headers=(*rest, *_marks(headers)))

    async def ask_again(self, urls: Iterable[str]) -> None:
        """Queue those that this refresh hasn't yet asked for."""
        await self._frontier.queue_again(await self._store.crawls.last_before_refresh(self._crawl), list(urls))

    async def _has_copy(self, url: str) -> bool:
        return bool(await self._store.pages.crawled([url]) or await self._store.listings.documents([url]))

    def _is_respelling(self, lead: Request, location: str) -> bool:
        """As when a site insists on a session parameter, or on other escapes."""
        asked = lead.spelling or lead.url
        return location != asked and url_key(location) == url_key(asked) and lead.url not in self._respelt

    async def _drop(self, url: str, page_too: bool) -> None:
        await self._store.listings.remove(url)
        if page_too and (stored := await self._store.pages.crawled([url])):
            await self._store.gone.keep(url)
            await self._store.pages.remove(stored)
            self._status.dropped += 1


def _says_gone(outcome: Outcome) -> bool:
    return outcome.result in (Result.REDIRECT, Result.REJECTED) and outcome.status in GONE


def _marks(headers: Headers) -> Headers:
    return tuple(header for header in headers if header[0] == "x-robots-tag")
