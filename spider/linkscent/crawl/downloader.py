"""Sends what the scheduler has chosen, and reports to politeness how it went."""

import math
from dataclasses import dataclass
from time import monotonic

from linkscent.core.records import Headers, Request, Result
from linkscent.core.urls import host_of, without_route
from linkscent.crawl.politeness import Politeness
from linkscent.fetch.fetcher import Fetcher, Purpose, Response
from linkscent.store.crawls import Origins
from linkscent.store.database import Transactions

STORED_FROM_SECONDS = 1.0  # a shorter wait passes while the next run starts


@dataclass
class Download:
    url: str
    origin: str  # for a robots.txt that has redirected, not the URL's own
    request: Request | None = None  # None for a robots.txt
    number: int = 0  # in the request log
    earlier_headers: Headers = ()  # the stored page's, which make the request conditional
    has_slot_until: float = math.inf  # after which it no longer counts toward the concurrency


class Downloader:
    def __init__(self, fetcher: Fetcher, politeness: Politeness, stored: Origins, transaction: Transactions) -> None:
        self._fetcher, self._politeness, self._stored, self._transaction = fetcher, politeness, stored, transaction

    async def download(self, download: Download) -> Response | None:
        """None for a robots.txt, whose rules go straight to politeness."""
        if request := download.request:
            purpose: Purpose = "sitemap" if request.is_sitemap else "page"
            return await self._fetch(download, without_route(request.spelling or request.url), purpose)
        origin, response = download.origin, await self._fetch(download, download.url, "robots")
        if rules := self._politeness.robots.add_response(origin, response, body := response.read()):
            self._politeness.delays.lengthen(host_of(f"{origin}/"), rules.crawl_delay)
            async with self._transaction():
                await self._stored.put_robots(origin, body, rules.ban, rules.sitemaps(origin))
        return None

    async def _fetch(self, download: Download, url: str, purpose: Purpose) -> Response:
        delays, backoff = self._politeness.delays, self._politeness.backoff
        began, host, is_robots = monotonic(), host_of(url), purpose == "robots"
        response = await self._fetcher.fetch(url, purpose, download.earlier_headers)
        delays.answered(host)
        result, cause = response.outcome.result, response.outcome.detail
        is_overloaded = response.outcome.status in (429, 503)  # though it may have answered with a wall
        if result is Result.FAILED or is_overloaded or (is_robots and result is Result.UNREADABLE):
            cause = f"{cause} (for robots.txt)" if is_robots and response.outcome.status else cause
            backoff.fail(download.origin, cause, began=began, retry_after=response.retry_after, robots=is_robots)
        elif not (is_robots and result is Result.REDIRECT):
            backoff.succeed(download.origin)
        if (wait := max(response.retry_after, delays.gap(host))) > STORED_FROM_SECONDS:
            try:
                async with self._transaction():
                    await self._stored.put_wait(download.origin, wait, cause if response.retry_after else "")
            except BaseException:
                response.close()
                raise
        return response
