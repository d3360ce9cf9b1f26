"""The crawl loop: choose a URL that is worth a request and may be asked for now, and start work on it."""

import asyncio
import math
from collections.abc import AsyncGenerator, Coroutine
from time import monotonic
from typing import Any

from linkscent.core.crawling import Lead, Page, Result
from linkscent.core.urls import host_of, origin_of
from linkscent.crawl.pacing import Backoff, Pacer
from linkscent.crawl.status import Status, Stop
from linkscent.crawl.visits import Visits
from linkscent.fetch.client import Client, Reply
from linkscent.fetch.robots import Robots
from linkscent.store import Store

MAX_CONCURRENCY = 64
MAX_RIVALS = 2000
RECHECK_SECONDS = 0.25


def default_concurrency(max_pages: int) -> int:
    """Few against the budget, since each request in flight was chosen without the others' news."""
    return max(2, min(max_pages // 30, MAX_CONCURRENCY))


class Engine:
    def __init__(
        self, store: Store, client: Client, visits: Visits, status: Status, delay: float, concurrency: int
    ) -> None:
        self._store, self._client, self._visits, self._status = store, client, visits, status
        self._concurrency = concurrency
        self._pacer, self._backoff, self._robots = Pacer(delay), Backoff(), Robots()
        self._tasks: set[asyncio.Task[Page | None]] = set()
        self._asking_robots: set[str] = set()

    async def run(self) -> AsyncGenerator[Page]:
        # Not a TaskGroup, which can't safely stay open across a yield.
        try:
            while True:
                waits = await self._fill_slots()
                if not self._tasks and (stop := await self._reason_to_stop()):
                    self._status.stop = stop
                    return
                for page in await self._finished(min([RECHECK_SECONDS, *waits.values()])):
                    yield page
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _finished(self, seconds: float) -> list[Page]:
        if not self._tasks:
            await asyncio.sleep(seconds)
            return []
        done, _ = await asyncio.wait(self._tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        pages = [task.result() for task in done]
        self._tasks -= done
        return [page for page in pages if page]

    async def _fill_slots(self) -> dict[str, float]:
        """Start all the work that can start. Returns the wait for each host and origin that was passed over."""
        while len(self._tasks) < self._concurrency and self._status.requests < self._status.max_pages:
            async with self._store.transaction():
                busy = self._pacer.busy()
                resting = self._awaiting_robots(busy) | self._backoff.resting()
                lead = await self._choose(busy, resting)
                if lead is None:
                    return busy | resting
                origin = origin_of(lead.url)
                if robots_url := self._robots.needed(origin):
                    self._asking_robots.add(origin)
                    self._start(robots_url, self._read_robots(origin, robots_url))
                    continue
                if refusal := self._robots.refusal(lead.url):
                    await self._store.frontier.park(lead.url, refusal)
                    continue
                request = await self._visits.begin(lead)
            self._start(lead.url, self._visit(lead, request))
        return {}

    def _awaiting_robots(self, busy: dict[str, float]) -> dict[str, float]:
        """The origins whose robots.txt is on its way, or has redirected to a host that is busy."""
        redirected = {origin: busy[host] for origin, host in self._robots.redirected().items() if host in busy}
        return redirected | dict.fromkeys(self._asking_robots, math.inf)

    async def _choose(self, busy: dict[str, float], resting: dict[str, float]) -> Lead | None:
        """The best ready URL, unless the budget is better spent on hosts that will be ready soon."""
        lead = await self._store.frontier.best(busy, resting)
        if lead is None or not (awaited := self._pacer.soon_ready(busy)):
            return lead
        rivals = max(1, min((self._status.max_pages - self._status.requests) // 10, MAX_RIVALS))
        failing = self._backoff.resting()
        return None if await self._store.frontier.outranked(lead.priority, awaited, failing, rivals) else lead

    def _start(self, url: str, work: Coroutine[Any, Any, Page | None]) -> None:
        """The host counts as occupied until the work is over, its page committed."""
        self._pacer.occupy(host_of(url))
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._pacer.release(host_of(url)))
        self._tasks.add(task)

    async def _visit(self, lead: Lead, request: int) -> Page | None:
        reply = await self._get(origin_of(lead.url), lead.url, robots=False)
        return await self._visits.finish(lead, request, reply)

    async def _read_robots(self, origin: str, url: str) -> None:
        self._robots.learn(origin, await self._get(origin, url, robots=True))
        self._pacer.lengthen(host_of(f"{origin}/"), self._robots.crawl_delay(origin))
        self._asking_robots.remove(origin)

    async def _get(self, origin: str, url: str, robots: bool) -> Reply:
        began, host = monotonic(), host_of(url)
        reply = await self._client.get(url, robots=robots)
        self._pacer.answered(host)
        result, cause = reply.outcome.result, reply.outcome.detail
        if result is Result.FAILED or (robots and result is Result.UNREADABLE):
            cause = f"{cause} (for robots.txt)" if robots and reply.outcome.status else cause
            gap = self._pacer.gap(host)
            self._backoff.fail(origin, cause, began=began, gap=gap, retry_after=reply.retry_after, robots=robots)
        elif not (robots and result is Result.REDIRECT):
            self._backoff.succeed(origin)
        return reply

    async def _reason_to_stop(self) -> Stop | None:
        if self._status.requests >= self._status.max_pages:
            return Stop.BUDGET
        given_up = [origin for origin, wait in self._backoff.resting().items() if wait == math.inf]
        if await self._store.frontier.best(resting_origins=given_up):
            return None
        failing = await self._store.frontier.queued_origins(given_up)
        self._status.problems |= {origin: self._backoff.cause(origin) for origin in failing}
        return Stop.FAILING_HOSTS if failing else Stop.FRONTIER
