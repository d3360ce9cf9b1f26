"""Chooses what to download next: the best URL that may be requested now, or the robots.txt that it waits for."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from linkscent.core.records import RENDERED_BY, Outcome, Request, RequestKind, Result
from linkscent.core.urls import host_of, origin_of, route_of, without_route
from linkscent.crawl.budget import Budget, StopRules
from linkscent.crawl.downloader import Download
from linkscent.crawl.politeness import Politeness
from linkscent.crawl.request_log import RequestLog
from linkscent.crawl.scope import Scope
from linkscent.crawl.status import Stop
from linkscent.store.frontier import Frontier, State

MAX_ATTEMPTS = 3
MAX_BETTER_URLS = 2000
FAILURES_BEFORE_PROBE = 3
RECLAIM_SECONDS = 0.05
HOST_LIMIT = "it has had the requests that --max-per-host allows"


@dataclass
class Scheduler:
    """Call it in a transaction, and commit that before a download is sent."""

    frontier: Frontier
    log: RequestLog
    politeness: Politeness
    budget: Budget
    rules: StopRules
    scope: Scope
    least_kind: RequestKind = RequestKind.DEFERRED_SITEMAP
    problems: dict[str, str] = field(default_factory=dict)  # why the crawl has left an origin

    async def next_download(self) -> Download | float:
        """With nothing to start now, the seconds until a host or an origin that was passed over is ready."""
        if await self._rule_met():
            return math.inf
        busy = self._busy_hosts()
        closed = self.politeness.closed_origins(busy)
        while request := await self._best(busy, closed):
            origin = origin_of(request.url)
            if not await self._claim(request.url, is_queued=True):
                busy[host_of(request.url)] = RECLAIM_SECONDS
            elif self.budget.is_spent_on(request.url):
                await self.frontier.park_origin(origin, HOST_LIMIT)
                self.problems[origin] = HOST_LIMIT
            elif request.is_revisit and request.parent and self.scope.objection_to(request, request.url):
                await self.frontier.update(request.url, State.PARKED, note="it is out of scope now")
            elif route_of(request.url) and await self._is_plain_page(without_route(request.url)):
                await self.frontier.update(request.url, State.PARKED, note="no script was run to give it a page")
            elif not (rules := await self.politeness.robots_rules(origin)):
                url = self.politeness.robots.next_url(origin)
                if host_of(url) == host_of(request.url) or await self._claim(url, is_queued=False):
                    return await self._start(Download(url, origin))
                closed[origin] = RECLAIM_SECONDS
            else:
                if self.politeness.backoff.failures(origin) >= FAILURES_BEFORE_PROBE:
                    # Its best URLs may be broken for one reason, so see whether a quite different one is too.
                    request = await self.frontier.worst(origin) or request
                if not (refusal := rules.refusal(without_route(request.spelling or request.url))):
                    return await self._start(Download(request.url, origin, request))
                await self.frontier.update(request.url, State.PARKED, note=refusal)
        return min([math.inf, *busy.values(), *closed.values()])

    async def finish(self, download: Download, outcome: Outcome | None) -> bool:
        """Free the host, and queue a failed request again. Returns whether there is a response to parse."""
        self.politeness.release(download.url, None if download.request else download.origin)
        if not (request := download.request) or not outcome:
            return False
        if outcome.result not in (Result.FAILED, Result.REFUSED):
            return True
        await self.log.end(download.number, outcome)
        if outcome.result is Result.FAILED and request.attempts + 1 < MAX_ATTEMPTS:
            # Further down the queue, so that one broken page doesn't make its host look broken.
            priority = request.priority - max(1, abs(request.priority) / 2)
            await self.frontier.update(request.url, State.QUEUED, priority=priority, note=outcome.detail)
        else:
            await self.frontier.update(request.url, State.PARKED, note=outcome.detail)
        return False

    async def stop_reason(self) -> Stop | None:
        """None while there is something to wait for. Ask when nothing is in flight."""
        if stop := await self._rule_met():
            return stop
        given_up = {origin for origin, wait in self.politeness.backoff.backed_off().items() if wait == math.inf}
        if await self._has_work(given_up):
            return None
        causes = await self._causes(given_up)
        self.problems |= causes
        return Stop.FAILING_HOSTS if causes else Stop.FRONTIER

    async def _is_plain_page(self, url: str) -> bool:
        """Whether it is stored as it came, so that its routes would only give it again."""
        entry = await self.frontier.get(url)
        if not entry or entry.state is not State.DONE or not entry.relevance:
            return False
        return RENDERED_BY not in dict(await self.log.pages.headers(entry.request.url))

    async def _rule_met(self) -> Stop | None:
        """Rules about the harvest wait for the end of a refresh."""
        stop = self.rules.met()
        if stop in (Stop.ENOUGH, Stop.DRIED_UP) and self.log.is_refreshing:
            best = await self.frontier.best(closed_origins=self.politeness.backoff.backed_off())
            if best and best.kind > RequestKind.LINK:
                return self.rules.met(harvest_counts=False)
        return stop

    async def _best(self, busy: Collection[str], closed: Collection[str]) -> Request | None:
        """The best ready URL, unless the budget is better spent on hosts that will be ready soon."""
        request = await self.frontier.best(busy, closed)
        if not request or request.kind < self.least_kind:
            return None
        if not (awaited := self._hosts_ready_soon(busy)):
            return request
        enough_better = max(1, min(self.budget.remaining // 10, MAX_BETTER_URLS))
        backed_off = self.politeness.backoff.backed_off()
        return None if await self.frontier.has_better(request, awaited, backed_off, enough_better) else request

    async def _start(self, download: Download) -> Download | float:
        self.politeness.occupy(download.url, None if download.request else download.origin)
        if request := download.request:
            self.budget.spend(request.url)
            await self.frontier.update(request.url, State.LEASED, attempts=request.attempts + 1)
            download.number, download.earlier_headers = await self.log.begin(request)
        return download

    def _busy_hosts(self) -> dict[str, float]:
        return self.politeness.delays.busy()

    def _hosts_ready_soon(self, busy: Collection[str]) -> list[str]:
        return self.politeness.delays.ready_soon(busy)

    async def _claim(self, url: str, is_queued: bool) -> bool:
        """Whether the URL's host is this crawler's to use. It always is, unless there are several workers."""
        return True

    async def _has_work(self, given_up: Collection[str], skipped_hosts: Collection[str] = ()) -> bool:
        request = await self.frontier.best(skipped_hosts, given_up)
        return bool(request and request.kind >= self.least_kind)

    async def _causes(self, given_up: Collection[str]) -> dict[str, str]:
        origins = await self.frontier.queued_origins(given_up)
        return {origin: self.politeness.backoff.cause(origin) for origin in origins}
