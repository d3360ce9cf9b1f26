"""Chooses the next piece of work: a URL that is worth a request and may be asked for now, or a robots.txt."""

import math
from typing import NamedTuple

from linkscent.core.records import MAX_PRIORITY, Request
from linkscent.core.urls import host_of, origin_of
from linkscent.crawl.leasing import RETRY_SECONDS, Leases
from linkscent.crawl.politeness import Manners
from linkscent.crawl.scope import Scope
from linkscent.crawl.status import Status, Stop
from linkscent.store.frontier import Frontier

MAX_RIVALS = 2000
FAILURES_BEFORE_PROBE = 3
CAPPED = "it has had the requests that --max-per-host allows"


class RobotsRequest(NamedTuple):
    origin: str
    url: str


class Chooser:
    """Call it in a transaction, since it parks what may not be asked for."""

    def __init__(
        self, frontier: Frontier, manners: Manners, leases: Leases, scope: Scope, status: Status, least_priority: float
    ) -> None:
        self._leases, self._least_priority = leases, least_priority
        self._frontier, self._manners, self._scope, self._status = frontier, manners, scope, status
        self._pacer, self._backoff = manners.pacer, manners.backoff

    async def next(self) -> Request | RobotsRequest | float:
        """With nothing to start now, the seconds until a host or an origin that was passed over is ready."""
        own = self._pacer.busy()
        busy = self._leases.busy() | own
        closed = self._manners.closed_origins(busy)
        while lead := await self._best(busy, own, closed):
            origin = origin_of(lead.url)
            if not await self._leases.lock(lead.url, queued=True):
                busy |= self._leases.busy()
                continue
            if self._manners.has_had_enough(lead.url):
                await self._frontier.park_origin(origin, CAPPED)
                self._status.problems[origin] = CAPPED
                continue
            # Its page was stored under an earlier scope.
            if lead.again and lead.parent and self._scope.objection(lead.url, lead.sitemap or not lead.depth):
                await self._frontier.park(lead.url, "it is out of scope now")
                continue
            if not (rules := await self._manners.rules(origin)):
                url = self._manners.robots.next_url(origin)
                if host_of(url) == host_of(lead.url) or await self._leases.lock(url, queued=False):
                    return RobotsRequest(origin, url)
                closed[origin] = RETRY_SECONDS
                continue
            if self._backoff.failures(origin) >= FAILURES_BEFORE_PROBE:
                # Its best URLs may be broken for one reason, so see whether a quite different one is too.
                lead = await self._frontier.least_promising(origin) or lead
            if not (refusal := rules.refusal(lead.spelling or lead.url)):
                return lead
            await self._frontier.park(lead.url, refusal)
        return min([math.inf, *busy.values(), *closed.values()])

    async def _best(self, busy: dict[str, float], own: dict[str, float], closed: dict[str, float]) -> Request | None:
        """The best ready URL, unless the budget is better spent on hosts that will be ready soon."""
        lead = await self._frontier.best(busy, closed)
        if lead is None or lead.priority < self._least_priority:
            return None
        if not (awaited := [*self._pacer.soon_ready(own), *self._leases.soon_ready()]):
            return lead
        rivals = max(1, min((self._status.max_pages - self._status.requests) // 10, MAX_RIVALS))
        failing = self._backoff.resting()
        return None if await self._frontier.outranked(lead.priority, awaited, failing, rivals) else lead

    async def has_urgent_leads(self) -> bool:
        """Those that a refresh has queued, or where they redirect to."""
        lead = await self._frontier.best(resting_origins=self._backoff.resting())
        return bool(lead and lead.priority > MAX_PRIORITY)

    async def dead_end(self) -> Stop | None:
        """Why nothing is left that is worth waiting for, if that is so."""
        given_up = {origin for origin, wait in self._backoff.resting().items() if wait == math.inf}
        rests = self._leases.long_rests()
        if (lead := await self._frontier.best(rests, given_up)) and lead.priority >= self._least_priority:
            return None
        causes = {origin: self._backoff.cause(origin) for origin in await self._frontier.queued_origins(given_up)}
        if rests and (lead := await self._frontier.best(resting_origins=given_up)) and host_of(lead.url) in rests:
            causes[origin_of(lead.url)] = f"it asks for a wait of {rests[host_of(lead.url)]:.0f} s"
        self._status.problems |= causes
        return Stop.FAILING_HOSTS if causes else Stop.FRONTIER
