"""Rests an origin that fails, and decides when it is no longer worth waiting for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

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
