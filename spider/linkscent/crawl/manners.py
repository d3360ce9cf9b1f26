"""Every request goes through here, so that pacing, backing off and robots.txt all hear of it."""

import math
import time

from linkscent.core.crawling import Result
from linkscent.core.urls import host_of, origin_of
from linkscent.crawl.backoff import Backoff
from linkscent.crawl.pacing import Pacer
from linkscent.fetch.client import Client, Reply
from linkscent.fetch.robots import Robots
from linkscent.store import Store

REMEMBERED_FROM_SECONDS = 1.0  # a shorter gap passes while the next run starts


class Manners:
    def __init__(self, store: Store, client: Client, delay: float) -> None:
        self.pacer, self.backoff, self.robots = Pacer(delay), Backoff(delay), Robots()
        self.asking_robots: set[str] = set()
        self._store, self._client = store, client

    async def recall(self) -> None:
        """Take up the waits that an earlier run was asked for."""
        for origin, seconds, cause in await self._store.crawls.waits():
            if cause:
                self.backoff.fail(origin, cause, began=time.monotonic(), retry_after=seconds)
            else:
                self.pacer.hold(host_of(f"{origin}/"), seconds)

    def closed_origins(self, busy: dict[str, float]) -> dict[str, float]:
        """Those that are resting, or whose robots.txt is on its way or has redirected to a busy host."""
        redirected = {origin: busy[host] for origin, host in self.robots.redirected().items() if host in busy}
        return redirected | dict.fromkeys(self.asking_robots, math.inf) | self.backoff.resting()

    async def get_page(self, url: str) -> Reply:
        return await self._get(origin_of(url), url, robots=False)

    async def read_robots(self, origin: str, url: str) -> None:
        self.robots.learn(origin, await self._get(origin, url, robots=True))
        self.pacer.lengthen(host_of(f"{origin}/"), self.robots.crawl_delay(origin))
        self.asking_robots.remove(origin)

    async def _get(self, origin: str, url: str, robots: bool) -> Reply:
        began, host = time.monotonic(), host_of(url)
        reply = await self._client.get(url, robots=robots)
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
