"""Sends what the scripts of rendered pages ask for, under the crawl's rules on robots.txt, delays and secrets."""

import asyncio
from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from weakref import WeakValueDictionary

from linkscent.core.records import Outcome, Result
from linkscent.core.urls import host_of, is_web, origin_of, resolve
from linkscent.crawl.downloader import Download, Downloader
from linkscent.crawl.politeness import WORTH_WAITING_SECONDS, Politeness
from linkscent.fetch.fetcher import HttpFetcher, Response
from linkscent.fetch.resources import Resource, ResourceCache, ResourceRequest, for_browser, is_shared
from linkscent.fetch.robots import RobotsRules

MAX_REQUESTS, MAX_BYTES = 100, 30 * 2**20  # of one page
REQUEST_SECONDS = 10.0


@dataclass
class ScriptFetcher:
    """A host gets one such request at a time, each after its delay. They don't count toward the budget."""

    fetcher: HttpFetcher
    downloader: Downloader  # for robots.txt
    politeness: Politeness
    start_origins: Collection[str]
    cache: ResourceCache = field(default_factory=ResourceCache)

    def __post_init__(self) -> None:
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    def turn_of(self, host: str) -> asyncio.Lock:
        return self._locks.setdefault(host, asyncio.Lock())

    async def fetch(self, request: ResourceRequest, page_origin: str) -> Response:
        """Call it in the host's turn."""
        origin, host = origin_of(request.url), host_of(request.url)
        if not (rules := await self._robots_rules(origin)) or not await self._is_ready(origin, host):
            return Response(Outcome(Result.FAILED, detail=self.politeness.backoff.cause(origin)))
        if refusal := rules.refusal(request.url):
            return Response(Outcome(Result.REFUSED, detail=refusal))
        # A stranger's page must not act with the user's login to another site.
        with_secrets = page_origin == origin or page_origin in self.start_origins
        with self.politeness.delays.occupied(host), suppress(TimeoutError):
            async with asyncio.timeout(REQUEST_SECONDS):
                response = await self.fetcher.fetch_resource(request, with_secrets)
            if response.retry_after or response.outcome.status == 429:
                self.politeness.backoff.fail(
                    origin, response.outcome.detail, began=monotonic(), retry_after=response.retry_after
                )
            return response
        return Response(Outcome(Result.FAILED, detail=f"no answer within {REQUEST_SECONDS:g} s"))

    async def _robots_rules(self, origin: str) -> RobotsRules | None:
        """None if they can't be had for now."""
        failures = self.politeness.backoff.failures(origin)
        while not (rules := await self.politeness.robots_rules(origin)):
            url = self.politeness.robots.next_url(origin)
            if not await self._is_ready(origin, host_of(url)):
                return None
            with self.politeness.delays.occupied(host_of(url)):
                await self.downloader.download(Download(url, origin))
            if self.politeness.backoff.failures(origin) > failures:
                return None
        return rules

    async def _is_ready(self, origin: str, host: str) -> bool:
        """Waits out the host's delay, and a short backoff."""
        if (backoff := self.politeness.backoff.backed_off().get(origin, 0)) > WORTH_WAITING_SECONDS:
            return False
        await asyncio.sleep(backoff)
        while (wait := self.politeness.delays.wait(host)) > 0:  # noqa: ASYNC110 - a page may have been fetched meanwhile
            await asyncio.sleep(wait)
        return True


@dataclass
class PageRequests:
    """Those of one page, which are capped."""

    fetcher: ScriptFetcher
    origin: str
    trouble: str = ""  # about the first that failed, or else the first that was refused. It completes "its scripts ..."
    has_failed: bool = False  # in a way that is worth another try
    _sent: int = 0
    _bytes: int = 0

    async def load(self, request: ResourceRequest) -> Resource | None:
        if not (target := resolve(request.url, f"{self.origin}/")) or not is_web(target[0]):
            return None
        request, cache = request._replace(url=target[0]), self.fetcher.cache
        if not request.only_reads:
            self._note(request, Outcome(Result.REFUSED, detail=f"a {request.method[:10]} isn't sent"))
            return None
        key = self.origin, request.identity
        if not (resource := cache.get(key)):
            async with self.fetcher.turn_of(host_of(request.url)):
                resource = cache.get(key) or await self._fetch(request, key)
        self._bytes += len(resource.body) if resource else 0
        return resource if self._is_within_limits(request, 0) else None

    async def _fetch(self, request: ResourceRequest, key: Hashable) -> Resource | None:
        self._sent += 1
        if not self._is_within_limits(request, self._sent):
            return None
        response = await self.fetcher.fetch(request, self.origin)
        outcome, headers = response.outcome, response.headers
        if outcome.result not in (Result.PAGE, Result.REDIRECT):
            self._note(request, outcome)
        if not outcome.status or outcome.result is Result.UNREADABLE:
            return None
        location = (("location", response.location),) if response.location else ()
        resource = Resource(outcome.status, (*for_browser(headers), *location), response.read())
        if is_shared(outcome.status, headers):
            self.fetcher.cache.put(key, resource)
        return resource

    def _is_within_limits(self, request: ResourceRequest, sent: int) -> bool:
        if sent <= MAX_REQUESTS and self._bytes <= MAX_BYTES:
            return True
        limits = f"the page is over its limit of {MAX_REQUESTS} requests or {MAX_BYTES >> 20} MB"
        self._note(request, Outcome(Result.REFUSED, detail=limits))
        return False

    def _note(self, request: ResourceRequest, outcome: Outcome) -> None:
        if not self.has_failed and (not self.trouble or outcome.result is Result.FAILED):
            self.trouble = f"can't get {request.url.partition('?')[0]}: {outcome.detail}"  # the query may hold a key
            self.has_failed = outcome.result is Result.FAILED
