"""When a host may be asked: its delay, its backoff after failures, and its robots.txt."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic

from linkscent.core.urls import host_of
from linkscent.fetch.robots import MAX_AGE_SECONDS, RobotsCache, RobotsRules
from linkscent.store.crawls import Origins

MAX_IN_FLIGHT = 2  # to one host
WORTH_WAITING_SECONDS = 5.0
FIRST_BACKOFF_SECONDS = 0.5
PATIENCE_SECONDS = 40.0  # with the 15 s that a last try can take, a failing origin is left within a minute
GIVE_UP_SECONDS = 600.0
ROBOTS_TRIES = 3


class Politeness:
    """The scheduler asks it what may be requested, and the downloader reports to it."""

    def __init__(self, stored: Origins, delay: float) -> None:
        self.delays, self.robots = HostDelays(delay), RobotsCache()
        self.backoff = Backoff(lambda origin: self.delays.gap(host_of(f"{origin}/")))
        self._stored, self._began = stored, time.time()
        self._awaiting_robots: set[str] = set()

    async def restore(self) -> None:
        """Take up the waits that earlier runs were asked for."""
        for origin, seconds, cause in await self._stored.waits():
            if cause:
                self.backoff.fail(origin, cause, began=monotonic(), retry_after=seconds)
            else:
                self.delays.hold(host_of(f"{origin}/"), seconds)

    def occupy(self, url: str, robots_of: str | None) -> None:
        """`robots_of` is the origin whose robots.txt the URL is, if it is one."""
        self.delays.occupy(host_of(url))
        self._awaiting_robots.update(filter(None, [robots_of]))

    def release(self, url: str, robots_of: str | None) -> None:
        self.delays.release(host_of(url))
        self._awaiting_robots.discard(robots_of)

    def closed_origins(self, busy_hosts: Mapping[str, float]) -> dict[str, float]:
        """Those in backoff, or whose robots.txt is on its way or has redirected to a busy host, with the wait."""
        redirected = {origin: busy_hosts[it] for origin, it in self.robots.redirected().items() if it in busy_hosts}
        return redirected | dict.fromkeys(self._awaiting_robots, math.inf) | self.backoff.backed_off()

    async def robots_rules(self, origin: str) -> RobotsRules | None:
        """None if its robots.txt has to be downloaded first. Each run does that afresh."""
        if rules := self.robots.rules(origin):
            return rules
        if not (stored := await self._stored.robots(origin, max(self._began, time.time() - MAX_AGE_SECONDS))):
            return None
        rules = self.robots.add(origin, RobotsRules(*stored))
        self.delays.lengthen(host_of(f"{origin}/"), rules.crawl_delay)
        return rules


@dataclass
class _HostActivity:
    started: list[float] = field(default_factory=list)  # one for each piece of work in flight
    answered_at: float = -math.inf


class HostDelays:
    """With any delay, a host has one request at a time and the gap runs from its answer.

    That way no slow handshake can bring two requests closer together, as the server sees them.
    """

    def __init__(self, delay: float) -> None:
        self._delay = delay
        self._crawl_delays: dict[str, float] = {}
        self._hosts: dict[str, _HostActivity] = {}

    def gap(self, host: str) -> float:
        return max(self._delay, self.crawl_delay(host))

    def crawl_delay(self, host: str) -> float:
        """0 unless it is known, and longer than the delay."""
        return self._crawl_delays.get(host, 0)

    def lengthen(self, host: str, crawl_delay: float) -> None:
        if crawl_delay > self.gap(host):
            self._crawl_delays[host] = crawl_delay

    def occupy(self, host: str) -> None:
        self._hosts.setdefault(host, _HostActivity()).started.append(monotonic())

    def answered(self, host: str) -> None:
        self._hosts[host].answered_at = monotonic()

    @contextmanager
    def occupied(self, host: str) -> Iterator[None]:
        """For a request that the scheduler didn't choose."""
        self.occupy(host)
        try:
            yield
        finally:
            self.answered(host)
            self.release(host)

    def wait(self, host: str) -> float:
        """The seconds left of the gap after its last answer."""
        return self._hosts[host].answered_at + self.gap(host) - monotonic() if host in self._hosts else 0

    def hold(self, host: str, seconds: float) -> None:
        self._hosts[host] = _HostActivity(answered_at=monotonic() + seconds - self.gap(host))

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

    def ready_soon(self, hosts: Iterable[str]) -> list[str]:
        """Those that are neither slow to answer nor ask for a much longer delay than others."""
        now, waits, soon = monotonic(), self.busy(), []
        for name in waits.keys() & hosts:
            in_flight_for = now - min(self._hosts[name].started, default=now)
            wait = waits[name] if waits[name] < math.inf else self.gap(name) + in_flight_for
            if wait < WORTH_WAITING_SECONDS + self._delay:
                soon.append(name)
        return soon


@dataclass
class _Failures:
    cause: str = ""
    count: int = 0
    lost: float = 0  # seconds spent on it, in requests and waits
    retry_at: float = 0
    asked_until: float = 0  # the same, without the wait after giving up
    given_up: bool = False


class Backoff:
    """Each wait is twice the last. Once an origin has cost too much time, it is left for ten minutes."""

    def __init__(self, gap_of: Callable[[str], float]) -> None:
        self._failures: dict[str, _Failures] = {}
        self._backed_off: dict[str, _Failures] = {}  # apart, since a long crawl meets thousands of dead hosts
        self._down: dict[str, _Failures] = {}  # those with an outage
        self._gap_of = gap_of
        self._changed_at = monotonic()  # when an origin last answered, or was first found to fail

    def succeed(self, origin: str) -> None:
        self._failures.pop(origin, None)
        self._backed_off.pop(origin, None)
        self._changed_at = monotonic()

    def fail(self, origin: str, cause: str, *, began: float, retry_after: float = 0, robots: bool = False) -> None:
        now, state = monotonic(), self._failures.setdefault(origin, _Failures())
        if not state.count:
            self._changed_at = max(self._changed_at, began)
        wait = max(retry_after, FIRST_BACKOFF_SECONDS * 2 ** min(state.count, 10))
        state.cause = f"{cause}, and it asks for a wait of {retry_after:.0f} s" if retry_after else cause
        state.count, state.asked_until = state.count + 1, now + wait
        self._backed_off[origin] = state
        # Two requests in flight together cost their time once.
        state.lost += max(0, now + wait - max(began, state.retry_at))
        state.given_up = state.lost > PATIENCE_SECONDS or (robots and state.count >= ROBOTS_TRIES)
        state.retry_at = max(state.retry_at, now + max(wait, GIVE_UP_SECONDS * state.given_up))

    def give_up(self, origin: str, cause: str) -> None:
        """Leave an origin for ten minutes at once, whatever the requests in flight bring."""
        self._down[origin] = _Failures(cause, retry_at=monotonic() + GIVE_UP_SECONDS, given_up=True)

    def resume(self, origin: str) -> None:
        self._down.pop(origin, None)

    def backed_off(self) -> dict[str, float]:
        """The origins that can't be asked now, with the seconds until they can; infinite if not worth the wait."""
        now = monotonic()
        self._backed_off = {origin: state for origin, state in self._backed_off.items() if now < state.retry_at}
        waits = {origin: math.inf if it.given_up else it.retry_at - now for origin, it in self._backed_off.items()}
        # Nothing but failures for too long, however many origins share them. A long delay must leave room for retries.
        if (overdue := now - self._changed_at - PATIENCE_SECONDS) > 0:
            waits |= {origin: math.inf for origin in self._failures if overdue > 2 * self._gap_of(origin)}
        return waits | {origin: math.inf for origin, state in self._down.items() if now < state.retry_at}

    def shared_wait(self, origin: str) -> float:
        """The seconds for which no worker should ask it. Giving up is each one's own decision."""
        state = self._failures.get(origin)
        return max(state.asked_until - monotonic(), 0) if state else 0

    def causes(self) -> dict[str, str]:
        return {origin: self.cause(origin) for origin in self.backed_off()}

    def failures(self, origin: str) -> int:
        return self._failures[origin].count if origin in self._failures else 0

    def cause(self, origin: str) -> str:
        return (self._down.get(origin) or self._failures[origin]).cause
