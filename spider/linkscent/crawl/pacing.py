"""When a host may be asked again."""

import math
from dataclasses import dataclass, field
from time import monotonic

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
