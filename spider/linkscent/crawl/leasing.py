"""How a crawl shares hosts and its budget with other workers. Call it in a transaction."""

import math
import secrets
from collections.abc import Collection
from time import monotonic

from linkscent.core.urls import host_of
from linkscent.crawl.politeness import PATIENCE_SECONDS, WORTH_WAITING_SECONDS, Manners
from linkscent.crawl.status import Status
from linkscent.store import Store

RETRY_SECONDS = 0.05  # for a host that another worker has


class Leases:
    """In a file there are no other workers, so everything is granted."""

    async def tend(self) -> None:
        """At the start of each turn."""

    def busy(self) -> dict[str, float]:
        """The hosts that other workers have engaged, with the seconds until they are worth trying."""
        return {}

    def soon_ready(self) -> Collection[str]:
        return ()

    def long_rests(self) -> dict[str, float]:
        """The hosts that have asked another worker for a wait that isn't worth sitting out, with its seconds."""
        return {}

    async def lock(self, url: str, queued: bool) -> bool:
        """Hold the URL's host for this transaction, if it is free; and with `queued`, if the URL still is."""
        return True

    async def take(self, url: str, counted: bool) -> bool:
        """Lease a locked host. False if the request is `counted` and the budget is spent."""
        return True

    def is_fresh(self, host: str) -> bool:
        """Whether a request may still be sent."""
        return True

    async def release(self, host: str, origin: str) -> bool:
        """False if the lease ran out, and the answer must be dropped."""
        return True


class HostLeases(Leases):
    """One request to a host at a time, among all workers."""

    def __init__(self, store: Store, manners: Manners, status: Status, seconds: float) -> None:
        self._store, self._hosts = store, store.hosts
        self._manners, self._status, self._seconds = manners, status, seconds
        self._held: dict[str, tuple[str, float]] = {}  # each host's token, and when it was leased
        self._busy: dict[str, float] = {}
        self._soon: set[str] = set()
        self._long_rests: dict[str, float] = {}
        self._tended_at = -math.inf

    async def tend(self) -> None:
        if monotonic() - self._tended_at > self._seconds / 10:
            self._tended_at = monotonic()
            await self._hosts.renew((self._term(host), host, token) for host, (token, _) in self._held.items())
            for url in await self._hosts.take_back_expired():
                await self._store.frontier.requeue_unanswered(url)
        self._status.requests = await self._hosts.spent()
        engaged, gap = await self._hosts.engaged(), self._manners.pacer.gap
        self._busy = {it.host: it.seconds if it.leased_for is None else math.inf for it in engaged}
        resting = (it for it in engaged if it.leased_for is None)
        self._long_rests = {
            it.host: it.seconds for it in resting if it.seconds > PATIENCE_SECONDS + max(it.gap, gap(it.host))
        }
        waits = ((it.host, it.seconds if it.leased_for is None else it.leased_for + gap(it.host)) for it in engaged)
        self._soon = {host for host, wait in waits if wait < WORTH_WAITING_SECONDS + gap("")}

    def busy(self) -> dict[str, float]:
        return self._busy | dict.fromkeys(self._held, math.inf)

    def soon_ready(self) -> Collection[str]:
        return self._soon

    def long_rests(self) -> dict[str, float]:
        return self._long_rests

    async def lock(self, url: str, queued: bool) -> bool:
        requests = await self._hosts.lock(host := host_of(url))
        if requests is None or (queued and not await self._store.frontier.is_queued(url)):
            self._busy[host] = RETRY_SECONDS
            self._soon.add(host)
            return False
        self._manners.set_count(host, requests)
        return True

    async def take(self, url: str, counted: bool) -> bool:
        if counted:
            if (spent := await self._hosts.spend(self._status.max_pages)) is None:
                self._status.requests = max(self._status.requests, self._status.max_pages)
                return False
            self._status.requests = spent - 1  # the ledger counts this one
        self._held[host := host_of(url)] = secrets.token_hex(8), monotonic()
        await self._hosts.lease(host, self._held[host][0], url if counted else None, self._term(host))
        return True

    def is_fresh(self, host: str) -> bool:
        return monotonic() - self._held[host][1] < self._seconds / 2

    async def release(self, host: str, origin: str) -> bool:
        # A rest that the origin needs or has asked for holds for the others too.
        gap = max(self._manners.pacer.gap(host), self._manners.backoff.shared_rest(origin))
        return await self._hosts.release(host, self._held.pop(host)[0], gap, self._manners.pacer.crawl_delay(host))

    def _term(self, host: str) -> float:
        return self._seconds + self._manners.pacer.gap(host)
