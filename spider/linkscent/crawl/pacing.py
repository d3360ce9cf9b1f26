"""When a host may be asked again: politeness by host name, and backing off by origin."""

import math
from dataclasses import dataclass, field
from time import monotonic

MAX_IN_FLIGHT = 2
WORTH_WAITING_SECONDS = 5.0
FIRST_BACKOFF_SECONDS = 0.5
PATIENCE_SECONDS = 40.0  # with the 15 s that a last try can take, a failing origin is left within a minute
LONG_REST_SECONDS = 600.0
ROBOTS_TRIES = 3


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
        return max(self._delay, self._crawl_delays.get(host, 0))

    def lengthen(self, host: str, crawl_delay: float) -> None:
        if crawl_delay > self.gap(host):
            self._crawl_delays[host] = crawl_delay

    def occupy(self, host: str) -> None:
        self._hosts.setdefault(host, _Host()).started.append(monotonic())

    def answered(self, host: str) -> None:
        self._hosts[host].answered_at = monotonic()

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


@dataclass
class Trouble:
    cause: str
    deadline: float  # when patience ends
    failures: int = 0
    retry_at: float = 0
    long_rest_until: float = 0


class Backoff:
    """Rests a failing origin for twice as long each time. When patience ends it is left for ten minutes."""

    def __init__(self) -> None:
        self._troubles: dict[str, Trouble] = {}

    def succeed(self, origin: str) -> None:
        self._troubles.pop(origin, None)

    def fail(self, origin: str, cause: str, *, began: float, gap: float, retry_after: float, robots: bool) -> None:
        now = monotonic()
        trouble = self._troubles.setdefault(origin, Trouble(cause, began + gap + PATIENCE_SECONDS))
        trouble.cause = f"{cause}, and it asks for a wait of {retry_after:.0f} s" if retry_after else cause
        trouble.retry_at = max(
            trouble.retry_at, now + max(retry_after, FIRST_BACKOFF_SECONDS * 2 ** min(trouble.failures, 10))
        )
        trouble.long_rest_until = max(trouble.retry_at, now + LONG_REST_SECONDS)
        trouble.failures += 1
        if robots and trouble.failures >= ROBOTS_TRIES:
            trouble.deadline = -math.inf

    def resting(self) -> dict[str, float]:
        """The origins that can't be asked now, with the seconds until they can; infinite if not worth the wait."""
        now, waits = monotonic(), {}
        for origin, trouble in self._troubles.items():
            if max(now, trouble.retry_at) > trouble.deadline:
                if now < trouble.long_rest_until:
                    waits[origin] = math.inf
            elif now < trouble.retry_at:
                waits[origin] = trouble.retry_at - now
        return waits

    def cause(self, origin: str) -> str:
        return self._troubles[origin].cause
