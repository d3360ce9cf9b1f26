"""Follows a redirect that sets a cookie and comes back, directly or by way of other URLs.

The crawl otherwise requests no URL twice, and follows no temporary redirect from a stored page.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from linkscent.core.records import MAX_REDIRECTS, Request
from linkscent.core.urls import origin_of, url_key, without_trackers
from linkscent.crawl.parse_queue import ParsedResponse
from linkscent.crawl.request_log import GONE
from linkscent.crawl.scope import Scope
from linkscent.fetch.fetcher import WITH_A_COOKIE
from linkscent.store import Store
from linkscent.store.frontier import FrontierEntry, State

MAX_ANSWERS = 2  # for one URL in a run, so no circle goes round more than twice
MAX_DETOURS = 4  # from an origin's stored pages. After that, the redirects may be an outage.


class CookieRedirects:
    """Call it in a transaction. Cookies last for one run, and so does all that this remembers."""

    def __init__(self, store: Store, scope: Scope) -> None:
        self._store, self._frontier, self._scope = store, store.frontier, scope
        self._answers: defaultdict[str, set[int]] = defaultdict(set)  # the redirects' numbers, by what was requested
        self._sets_cookies: dict[str, bool] = {}  # by origin
        self._led_to: dict[str, str] = {}  # the frontier has that only later, and never for a stored page
        self._detours = Counter[str]()  # by origin

    async def screen(self, responses: Sequence[ParsedResponse]) -> list[ParsedResponse]:
        """Queue what is to be requested again. Returns the responses that are still to be recorded."""
        passed = []
        for response in responses:
            if response.location and await self._settles(response):
                await self._store.requests.end(response.number, response.outcome)
                await self._store.parse_queue.remove([response.number])
            else:
                passed.append(response)
        return passed

    async def _settles(self, response: ParsedResponse) -> bool:
        request, location, origin = response.request, response.location, origin_of(response.request.url)
        if response.number in (numbers := self._answers[_asked(request)]):  # it was held back for a while
            return False
        numbers.add(response.number)
        self._led_to[request.url] = location
        if response.outcome.detail.endswith(WITH_A_COOKIE):
            self._sets_cookies[origin] = True
        if not (await self._uses_cookies(origin) or await self._uses_cookies(origin_of(location))):
            return False
        if url_key(location) == url_key(request.url):  # the request log sees to a new spelling
            again = replace(request, spelling="" if location == request.url else location)
            return location in (request.url, request.spelling) and await self._repeat(again, request)
        if not (target := await self._frontier.get(location)):
            return await self._takes_detour(response, is_new=True)
        is_answered = bool(self._answers.get(_asked(target.request)))
        if not is_answered and not target.redirect:
            return False
        # One that redirected only in an earlier run may have set a cookie that is now lost.
        if is_answered and not await self._leads_back(target, request.url):
            return False
        if target.state is State.DONE:
            return await self._repeat(target.request, request) and await self._takes_detour(response)
        return await self._repeat(request, request) if is_answered else await self._takes_detour(response)

    async def _uses_cookies(self, origin: str) -> bool:
        """Whether one of its redirects has ever set one."""
        if origin not in self._sets_cookies:
            self._sets_cookies[origin] = await self._store.requests.has_detail(origin, WITH_A_COOKIE)
        return self._sets_cookies[origin]

    async def _leads_back(self, start: FrontierEntry, url: str) -> bool:
        entry: FrontierEntry | None = start
        for _ in range(MAX_REDIRECTS):
            if not entry or not (onward := self._led_to.get(entry.request.url) or entry.redirect):
                break
            if url_key(onward) == url_key(url):
                return True
            entry = await self._frontier.get(onward)
        return False

    async def _repeat(self, request: Request, source: Request) -> bool:
        """Queue it again, in the place of the request that led to it. Returns False if it has had its tries."""
        if len(self._answers[_asked(request)]) >= MAX_ANSWERS:
            return False
        place = {"kind": source.kind, "priority": source.priority}
        await self._frontier.update(
            request.url, State.QUEUED, attempts=0, redirect=None, spelling=request.spelling, **place
        )
        return True

    async def _takes_detour(self, response: ParsedResponse, is_new: bool = False) -> bool:
        """In a refresh, follow a stored page's temporary redirect, and keep the page meanwhile."""
        request, location, origin = response.request, response.location, origin_of(response.request.url)
        if not request.is_revisit or response.outcome.status in GONE or self._detours[origin] >= MAX_DETOURS:
            return False
        if self._scope.objection_to(request, location) or not await self._store.crawled.has(request.url):
            return False
        self._detours[origin] += 1
        await self._frontier.update(request.url, State.DONE, note=response.outcome.detail)
        if is_new:
            url = without_trackers(location)
            path = replace(request, url=url, parent=request.url, anchor="", redirects=1, attempts=0)
            await self._frontier.add([replace(path, spelling="" if url == location else location)])
        return True


def _asked(request: Request) -> str:
    return request.spelling or request.url
