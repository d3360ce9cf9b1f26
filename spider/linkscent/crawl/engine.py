"""The crawl loop. Each turn commits the answers that have come and the requests that will follow, then sends those."""

import asyncio
import math
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from time import monotonic
from typing import IO, NamedTuple, Protocol

from linkscent.core.records import Headers, Outcome, Page, RawPage, Request, Result
from linkscent.core.urls import host_of, origin_of
from linkscent.crawl.backlog import Arrival, Backlog, Unread, batch_size
from linkscent.crawl.choosing import Chooser, RobotsRequest
from linkscent.crawl.intake import Intake
from linkscent.crawl.leasing import Leases
from linkscent.crawl.ledger import Ledger
from linkscent.crawl.politeness import Manners
from linkscent.crawl.scope import Scope
from linkscent.crawl.status import Status, Stop
from linkscent.crawl.stopping import StopRules
from linkscent.fetch.client import Reply
from linkscent.store import Store
from linkscent.store.parse_queue import Received

MAX_CONCURRENCY = 64
RECHECK_SECONDS = 0.25
# robots.txt costs no budget, so a slow one soon gives up its slot, and dead hosts don't hold up live ones.
ROBOTS_SLOT_SECONDS = 0.5
MAX_SLOW_ROBOTS = 64
BYTES_IN_MEMORY = 2**20  # a larger body arrives on disk


def default_concurrency(max_pages: int) -> int:
    """Few against the budget, since each request in flight was chosen without the others' news."""
    return max(2, min(max_pages // 30, MAX_CONCURRENCY))


@dataclass(frozen=True)
class Crew:
    manners: Manners
    ledger: Ledger
    intake: Intake
    leases: Leases


class Reader(Protocol):
    """Whoever learns from the answers, and says what may be asked for."""

    scope: Scope
    least_priority: float

    @property
    def pages(self) -> int: ...

    async def digest(self, arrivals: Sequence[Arrival]) -> list[Page]: ...

    async def orphans(self) -> Sequence[Arrival | Unread]: ...

    async def others_are_at_work(self) -> bool: ...


class _Visit(NamedTuple):
    lead: Request
    request: int
    earlier: Headers  # the stored page's, in a refresh


class _Work(NamedTuple):
    url: str
    origin: str  # for a robots.txt that has redirected, not the URL's own
    visit: _Visit | None  # None for a robots.txt


class _Slot(NamedTuple):
    work: _Work
    until: float
    body: IO[bytes]


class Engine:
    def __init__(
        self, store: Store, crew: Crew, reader: Reader, status: Status, rules: StopRules, concurrency: int
    ) -> None:
        self._store, self._crew, self._status, self._rules, self._concurrency = store, crew, status, rules, concurrency
        self._pacer, self._reader = crew.manners.pacer, reader
        self._chooser = Chooser(store.frontier, crew.manners, crew.leases, reader.scope, status, reader.least_priority)
        self._requests: dict[asyncio.Task[Reply | None], _Slot] = {}
        self._learning: asyncio.Task[list[Page]] | None = None
        self._backlog, self._news = Backlog(), asyncio.Event()

    async def run(self) -> AsyncGenerator[Page]:
        # Not a TaskGroup, which can't safely stay open across a yield.
        try:
            while True:
                async with self._store.transaction():
                    await self._settle_answers()
                    await self._crew.leases.tend()
                    for orphan in [] if self._backlog or self._learning else await self._reader.orphans():
                        self._backlog.add(orphan)
                    work, wait = await self._choose_work()
                for piece in work:
                    self._start(piece)
                self._start_learning()
                self._status.failing = self._crew.manners.backoff.causes()
                idle = not self._requests and not self._learning
                if idle and (stop := await self._end()):
                    self._status.stop = stop
                    return
                await self._await_news(min(wait, RECHECK_SECONDS))
                for page in self._learned():
                    yield page
        finally:
            tasks = [*self._requests, *filter(None, [self._learning])]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for slot in self._requests.values():
                slot.body.close()

    async def _end(self) -> Stop | None:
        """Another worker's requests may yet bring links, and if it is lost, its answers need reading."""
        if not (stop := await self._rule_met()) and not await self._chooser.dead_end():
            return None
        if await self._release_held() or (
            stop not in (Stop.ASKED, Stop.TIME) and await self._reader.others_are_at_work()
        ):
            return None
        return stop or await self._chooser.dead_end()  # again, since the last of them may have just queued more

    async def _release_held(self) -> bool:
        """Whether there were answers that had waited for more news of their sites."""
        for request in (released := await self._crew.intake.finish()):
            self._backlog.add(Unread(request, 0))
            self._news.set()
        return bool(released)

    async def _settle_answers(self) -> None:
        for task in [task for task in self._requests if task.done()]:
            (url, origin, visit), _, body = self._requests.pop(task)
            self._pacer.release(host_of(url))
            with body:
                reply = task.result()
                if not await self._crew.leases.release(host_of(url), origin) or not visit:
                    continue
                if not reply:
                    await self._store.frontier.requeue_unanswered(url)
                elif item := await self._keep(visit, reply, body):
                    self._backlog.add(item)

    async def _keep(self, visit: _Visit, reply: Reply, body: IO[bytes]) -> Arrival | Unread | None:
        url, outcome, result = visit.lead.url, reply.outcome, reply.outcome.result
        if result in (Result.FAILED, Result.REFUSED):
            return await self._crew.ledger.settle(visit.lead, visit.request, outcome)
        if result is Result.PAGE:
            page = RawPage(url, body.read(), reply.content_type, headers=reply.headers)
        elif result is Result.UNCHANGED and (marked := await self._crew.ledger.with_new_marks(url, reply.headers)):
            page, outcome = marked, Outcome(Result.PAGE, outcome.status)
        else:
            page = RawPage(url, b"", headers=(("location", reply.location),))
        await self._store.inbox.put(Received(visit.request, outcome, page))
        return Unread(visit.request, len(page.body))

    async def _choose_work(self) -> tuple[list[_Work], float]:
        """All that can start now, and the seconds until more might."""
        work: list[_Work] = []
        for _ in range(self._room()):
            if await self._rule_met():
                break
            if isinstance(choice := await self._chooser.next(), int | float):
                return work, choice
            if not await self._crew.leases.take(choice.url, counted=isinstance(choice, Request)):
                break
            self._pacer.occupy(host_of(choice.url))
            if isinstance(choice, RobotsRequest):
                self._crew.manners.asking_robots.add(choice.origin)
                work.append(_Work(choice.url, choice.origin, None))
            else:
                self._crew.manners.count(choice.url)
                earlier = await self._store.pages.headers(choice.url) if choice.again else ()
                visit = _Visit(choice, await self._crew.ledger.begin(choice), earlier)
                work.append(_Work(choice.url, origin_of(choice.url), visit))
        return work, math.inf

    async def _rule_met(self) -> Stop | None:
        """Rules about finds wait for the end of a refresh."""
        stop = self._rules.met()
        if stop in (Stop.ENOUGH, Stop.DRIED_UP) and self._rules.refresh and await self._chooser.has_urgent_leads():
            return self._rules.met(finds_count=False)
        return stop

    def _room(self) -> int:
        """Requests go on during learning, until the next batch is nearly full. With batches of one, they wait."""
        size, now = self._batch_size(), monotonic()
        if self._backlog.is_full(size - 1 if self._learning else 2 * size - 1):
            return 0
        slots = sum([slot.until > now for slot in self._requests.values()])
        return self._concurrency - max(slots, len(self._requests) - MAX_SLOW_ROBOTS)

    def _start(self, work: _Work) -> None:
        body = SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115 - its slot owns it
        task = asyncio.create_task(self._send(work, body))
        self._requests[task] = _Slot(work, math.inf if work.visit else monotonic() + ROBOTS_SLOT_SECONDS, body)
        task.add_done_callback(lambda _: self._news.set())

    async def _send(self, work: _Work, body: IO[bytes]) -> Reply | None:
        """Not after a stall, since the host may be another worker's by now."""
        manners, is_fresh = self._crew.manners, self._crew.leases.is_fresh(host_of(work.url))
        if visit := work.visit:
            return await manners.get_page(visit.lead, body, visit.earlier) if is_fresh else None
        if is_fresh:
            await manners.read_robots(work.origin, work.url, body)
        manners.asking_robots.remove(work.origin)
        return None

    def _batch_size(self) -> int:
        return min(batch_size(self._reader.pages, self._concurrency), self._rules.finds_wanted())

    def _start_learning(self) -> None:
        if self._backlog and not self._learning and (not self._requests or self._backlog.is_due(self._batch_size())):
            self._learning = asyncio.create_task(self._learn(self._backlog.take()))
            self._learning.add_done_callback(lambda _: self._news.set())

    async def _learn(self, batch: list[Arrival | Unread]) -> list[Page]:
        return await self._reader.digest(await self._crew.intake.read(batch))

    def _learned(self) -> list[Page]:
        if not self._learning or not self._learning.done():
            return []
        learned, self._learning = self._learning, None
        return learned.result()

    async def _await_news(self, seconds: float) -> None:
        alarm = asyncio.get_running_loop().call_later(seconds, self._news.set)
        await self._news.wait()
        alarm.cancel()
        self._news.clear()
