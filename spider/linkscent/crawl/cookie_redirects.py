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
        self._detours: dict[str, str] = {}  # where stored pages have led, which the frontier doesn't keep
        self._detour_counts = Counter[str]()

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
        if response.outcome.detail.endswith(WITH_A_COOKIE):
            self._sets_cookies[origin] = True
        if not (await self._uses_cookies(origin) or await self._uses_cookies(origin_of(location))):
            return False
        if url_key(location) == url_key(request.url):
            if location not in (request.url, request.spelling) or len(self._answers[location]) >= MAX_ANSWERS:
                return False
            spelling = "" if location == request.url else location
            await self._frontier.update(request.url, State.QUEUED, attempts=0, spelling=spelling)
            return True
        target = await self._frontier.get(location)
        if target and await self._is_worth_repeating(target, request.url):
            order = {"kind": request.kind, "priority": request.priority}
            await self._frontier.update(target.request.url, State.QUEUED, attempts=0, redirect=None, **order)
        elif target:
            return False
        return await self._takes_detour(response, is_queued=bool(target))

    async def _uses_cookies(self, origin: str) -> bool:
        """Whether one of its redirects has ever set one."""
        if origin not in self._sets_cookies:
            self._sets_cookies[origin] = await self._store.requests.has_detail(origin, WITH_A_COOKIE)
        return self._sets_cookies[origin]

    async def _is_worth_repeating(self, target: FrontierEntry, source: str) -> bool:
        """It is if it redirected in an earlier run, whose cookies are lost, or if its redirects lead to `source`."""
        answers = len(self._answers.get(_asked(target.request), ()))
        if target.state is not State.DONE or answers >= MAX_ANSWERS:
            return False
        entry: FrontierEntry | None = target
        for _ in range(MAX_REDIRECTS):
            if not entry or not (onward := self._detours.get(entry.request.url) or entry.redirect):
                break
            if not answers or url_key(onward) == url_key(source):
                return True
            entry = await self._frontier.get(onward)
        return False

    async def _takes_detour(self, response: ParsedResponse, is_queued: bool) -> bool:
        """In a refresh, follow a stored page's temporary redirect, and keep the page meanwhile."""
        request, location, origin = response.request, response.location, origin_of(response.request.url)
        is_stored = (
            request.is_revisit and response.outcome.status not in GONE and await self._store.crawled.has(request.url)
        )
        if not is_stored or self._detour_counts[origin] >= MAX_DETOURS or self._scope.objection_to(request, location):
            return False
        self._detour_counts[origin] += 1
        self._detours[request.url] = location
        await self._frontier.update(request.url, State.DONE, note=response.outcome.detail)
        if not is_queued:
            url = without_trackers(location)
            path = replace(request, url=url, parent=request.url, anchor="", redirects=1, attempts=0)
            await self._frontier.add([replace(path, spelling="" if url == location else location)])
        return True


def _asked(request: Request) -> str:
    return request.spelling or request.url
