"""Every request goes through here, so that pacing, backing off and robots.txt all hear of it."""

import math
import time
from collections import Counter
from collections.abc import Mapping
from typing import IO

from linkscent.core.crawling import Lead, Result
from linkscent.core.records import Headers
from linkscent.core.urls import host_of, origin_of
from linkscent.crawl.backoff import Backoff
from linkscent.crawl.pacing import Pacer
from linkscent.fetch.client import Client, Purpose, Reply
from linkscent.fetch.robots import MAX_AGE_SECONDS, Robots, Rules
from linkscent.store import Store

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

    async def get_page(self, lead: Lead, body: IO[bytes], earlier: Headers) -> Reply:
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
