"""Politeness."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import IO

from linkscent.core.records import Headers, Request, Result
from linkscent.core.urls import host_of, origin_of
from linkscent.fetch.client import Client, Purpose, Reply
from linkscent.fetch.robots import MAX_AGE_SECONDS, Robots, Rules
from linkscent.store import Store

MAX_IN_FLIGHT = 2
WORTH_WAITING_SECONDS = 5.0


@dataclass
class _Host:
    started: list[float] = field(default_factory=list)  # one for each piece of work in flight
    answered_at: float = -math.inf


class Pacer:
    """With any delay, a host has one request at a time and the gap runs from its answer.

    That way no slow handshake can bring two requests closer together, as the server sees them.
    """

    def __init__(self, delay: float) -> None:
        self._delay = delay
        self._crawl_delays: dict[str, float] = {}
        self._hosts: dict[str, _Host] = {}

    def gap(self, host: str) -> float:
        return max(self._delay, self.crawl_delay(host))

    def crawl_delay(self, host: str) -> float:
        """0 unless it is known, and longer than the delay."""
        return self._crawl_delays.get(host, 0)

    def lengthen(self, host: str, crawl_delay: float) -> None:
        if crawl_delay > self.gap(host):
            self._crawl_delays[host] = crawl_delay

    def occupy(self, host: str) -> None:
        self._hosts.setdefault(host, _Host()).started.append(monotonic())

    def answered(self, host: str) -> None:
        self._hosts[host].answered_at = monotonic()

    def hold(self, host: str, seconds: float) -> None:
        self._hosts[host] = _Host(answered_at=monotonic() + seconds - self.gap(host))

    def release(self, host: str) -> None:
        self._hosts[host].started.pop(0)

    def busy(self) -> dict[str, float]:
        """The hosts that can't be asked now, with the seconds until they can; infinite if they await an answer."""
        now, waits = monotonic(), {}
        for name, host in list(self._hosts.items()):
            gap = self.gap(name)
            if len(host.started) >= (1 if gap else MAX_IN_FLIGHT):
                waits[name] = math.inf
            elif host.answered_at + gap > now:
                waits[name] = host.answered_at + gap - now
            elif not host.started:
                del self._hosts[name]
        return waits

    def soon_ready(self, busy: dict[str, float]) -> list[str]:
        """Those of the busy hosts that are neither slow to answer nor ask for a much longer delay than others."""
        now, patience = monotonic(), WORTH_WAITING_SECONDS + self._delay
        return [
            name
            for name, wait in busy.items()
            if (wait if wait < math.inf else self.gap(name) + now - min(self._hosts[name].started, default=now))
            < patience
        ]


FIRST_BACKOFF_SECONDS = 0.5
PATIENCE_SECONDS = 40.0  # with the 15 s that a last try can take, a failing origin is left within a minute
LONG_REST_SECONDS = 600.0
ROBOTS_TRIES = 3


@dataclass
class _Trouble:
    cause: str = ""
    failures: int = 0
    lost: float = 0  # seconds spent on it, in requests and rests
    retry_at: float = 0
    asked_until: float = 0  # the same, without the long rest
    given_up: bool = False


class Backoff:
    """Each rest is twice the last. Once an origin has cost too much time, it is left for ten minutes."""

    def __init__(self, gap_of: Callable[[str], float]) -> None:
        self._troubles: dict[str, _Trouble] = {}
        self._resting: dict[str, _Trouble] = {}  # apart, since a long crawl meets thousands of dead hosts
        self._gap_of = gap_of
        self._news_at = monotonic()  # when an origin last answered, or was first found to fail

    def succeed(self, origin: str) -> None:
        self._troubles.pop(origin, None)
        self._resting.pop(origin, None)
        self._news_at = monotonic()

    def fail(self, origin: str, cause: str, *, began: float, retry_after: float = 0, robots: bool = False) -> None:
        now, trouble = monotonic(), self._troubles.setdefault(origin, _Trouble())
        if not trouble.failures:
            self._news_at = max(self._news_at, began)
        rest = max(retry_after, FIRST_BACKOFF_SECONDS * 2 ** min(trouble.failures, 10))
        trouble.cause = f"{cause}, and it asks for a wait of {retry_after:.0f} s" if retry_after else cause
        trouble.failures, trouble.asked_until = trouble.failures + 1, now + rest
        self._resting[origin] = trouble
        # Two requests in flight together cost their time once.
        trouble.lost += max(0, now + rest - max(began, trouble.retry_at))
        trouble.given_up = trouble.lost > PATIENCE_SECONDS or (robots and trouble.failures >= ROBOTS_TRIES)
        trouble.retry_at = max(trouble.retry_at, now + max(rest, LONG_REST_SECONDS * trouble.given_up))

    def give_up(self, origin: str, cause: str) -> None:
        """Leave an origin for the long rest at once."""
        trouble = _Trouble(cause, retry_at=monotonic() + LONG_REST_SECONDS, given_up=True)
        self._troubles[origin] = self._resting[origin] = trouble

    def resting(self) -> dict[str, float]:
        """The origins that can't be asked now, with the seconds until they can; infinite if not worth the wait."""
        now = monotonic()
        self._resting = {origin: trouble for origin, trouble in self._resting.items() if now < trouble.retry_at}
        waits = {origin: math.inf if it.given_up else it.retry_at - now for origin, it in self._resting.items()}
        # Nothing but failures for too long, however many origins share them. A long delay must leave room for retries.
        if (overdue := now - self._news_at - PATIENCE_SECONDS) > 0:
            waits |= {origin: math.inf for origin in self._troubles if overdue > 2 * self._gap_of(origin)}
        return waits

    def shared_rest(self, origin: str) -> float:
        """The seconds for which no worker should ask it. Giving up is each one's own decision."""
        trouble = self._troubles.get(origin)
        return max(trouble.asked_until - monotonic(), 0) if trouble else 0

    def causes(self) -> dict[str, str]:
        return {origin: self._troubles[origin].cause for origin in self.resting()}

    def failures(self, origin: str) -> int:
        return self._troubles[origin].failures if origin in self._troubles else 0

    def cause(self, origin: str) -> str:
        return self._troubles[origin].cause


REMEMBERED_FROM_SECONDS = 1.0  # a shorter gap passes while the next run starts


class Manners:
    def __init__(self, store: Store, client: Client, delay: float, max_per_host: int | None) -> None:
        self.pacer, self.robots = Pacer(delay), Robots()
        self.backoff = Backoff(lambda origin: self.pacer.gap(host_of(f"{origin}/")))
        self._max_per_host, self._requests = max_per_host, Counter[str]()
        self.asking_robots: set[str] = set()
        self._store, self._client, self._began = store, client, time.time()

    async def recall(self, crawl: int) -> None:
        """Take up the requests that earlier runs made, and the waits that they were asked for."""
        if self._max_per_host:
            for origin, requests in (await self._store.crawls.spent_by_origin(crawl)).items():
                self.count(f"{origin}/", requests)
        for origin, seconds, cause in await self._store.crawls.waits():
            if cause:
                self.backoff.fail(origin, cause, began=time.monotonic(), retry_after=seconds)
            else:
                self.pacer.hold(host_of(f"{origin}/"), seconds)

    def count(self, url: str, requests: int = 1) -> None:
        if self._max_per_host:
            self._requests[host_of(url)] += requests

    def set_count(self, host: str, requests: int) -> None:
        if self._max_per_host:
            self._requests[host] = requests

    @property
    def counts(self) -> Mapping[str, int]:
        """Each host's requests, if they are capped."""
        return self._requests

    def has_had_enough(self, url: str) -> bool:
        return self._max_per_host is not None and self._requests[host_of(url)] >= self._max_per_host

    def closed_origins(self, busy: dict[str, float]) -> dict[str, float]:
        """Those that are resting, or whose robots.txt is on its way or has redirected to a busy host."""
        redirected = {origin: busy[host] for origin, host in self.robots.redirected().items() if host in busy}
        return redirected | dict.fromkeys(self.asking_robots, math.inf) | self.backoff.resting()

    async def get_page(self, lead: Request, body: IO[bytes], earlier: Headers) -> Reply:
        purpose: Purpose = "sitemap" if lead.sitemap else "page"
        return await self._get(origin_of(lead.url), lead.spelling or lead.url, body, purpose, earlier)

    async def rules(self, origin: str) -> Rules | None:
        """None if its robots.txt has to be read first. Each run reads it afresh."""
        if rules := self.robots.rules(origin):
            return rules
        stored = await self._store.robots.get(origin, max(self._began, time.time() - MAX_AGE_SECONDS))
        if not stored:
            return None
        rules = self.robots.remember(origin, Rules(*stored))
        self.pacer.lengthen(host_of(f"{origin}/"), rules.crawl_delay)  # another worker may have read it
        return rules

    async def read_robots(self, origin: str, url: str, file: IO[bytes]) -> None:
        reply = await self._get(origin, url, file, "robots")
        if rules := self.robots.learn(origin, reply, body := file.read()):
            self.pacer.lengthen(host_of(f"{origin}/"), rules.crawl_delay)
            async with self._store.transaction():
                await self._store.robots.put(origin, body, rules.ban, rules.sitemaps(origin))

    async def _get(self, origin: str, url: str, body: IO[bytes], purpose: Purpose, earlier: Headers = ()) -> Reply:
        began, host, robots = time.monotonic(), host_of(url), purpose == "robots"
        reply = await self._client.get(url, body, purpose, earlier)
        self.pacer.answered(host)
        result, cause = reply.outcome.result, reply.outcome.detail
        if result is Result.FAILED or (robots and result is Result.UNREADABLE):
            cause = f"{cause} (for robots.txt)" if robots and reply.outcome.status else cause
            self.backoff.fail(origin, cause, began=began, retry_after=reply.retry_after, robots=robots)
        elif not (robots and result is Result.REDIRECT):
            self.backoff.succeed(origin)
        if (wait := max(reply.retry_after, self.pacer.gap(host))) > REMEMBERED_FROM_SECONDS:
            async with self._store.transaction():
                await self._store.crawls.note_wait(origin, wait, cause if reply.retry_after else "")
        return reply
