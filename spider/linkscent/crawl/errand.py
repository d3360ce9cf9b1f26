"""Fetches the example pages that are given as URLs, before the crawl knows what it is looking for."""

from collections.abc import Sequence
from contextlib import aclosing
from typing import NamedTuple

from linkscent.core.errors import SettingsError
from linkscent.core.records import EXAMPLE_PRIORITY, MAX_REDIRECTS, Page, RawPage, Request
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import origin_of, without_trackers
from linkscent.crawl.backlog import Arrival, Unread
from linkscent.crawl.engine import Crew, Engine
from linkscent.crawl.scope import Scope
from linkscent.crawl.status import Status, Stop
from linkscent.crawl.stopping import StopRules
from linkscent.store import Store

CONCURRENCY = 4
_CAUSES: dict[Stop | None, str] = {
    Stop.BUDGET: "the budget is spent; raise --max-pages",
    Stop.TIME: "the time is up; raise --max-minutes",
}


class _End(NamedTuple):
    """Where a URL's known redirects end."""

    url: str
    page: RawPage | None
    note: str  # why there is none


class _Errand:
    """It stands in for the scorer, and learns nothing. The crawl proper catches up with what it stores."""

    pages, least_priority = 0, EXAMPLE_PRIORITY / 100

    def __init__(self, store: Store, exclude: tuple[str, ...]) -> None:
        self.scope, self._store = Scope(CrawlSettings(exclude=exclude)), store

    async def digest(self, arrivals: Sequence[Arrival]) -> list[Page]:
        async with self._store.transaction():
            for entry in (await self._store.frontier.entries(arrival.url for arrival in arrivals)).values():
                if entry.redirect and not self.scope.objection(entry.redirect) and entry.lead.redirects < MAX_REDIRECTS:
                    await self.queue(entry.redirect, entry.lead)
        return []

    async def orphans(self) -> Sequence[Arrival | Unread]:
        return []

    async def others_are_at_work(self) -> bool:
        return False

    async def queue(self, url: str, source: Request | None = None) -> None:
        known = (await self._store.frontier.entries([url])).get(url)
        name = known.lead.url if known else without_trackers(url)
        if known and not source and not known.redirect:  # the user is asking for it again
            await self._store.frontier.respell(name, known.lead.spelling)
        if not known or known.state == "queued" or not (source or known.redirect):
            path = (source.url, "", 0, source.redirects + 1) if source else ()
            lead = Request(name, EXAMPLE_PRIORITY, b"", (), *path)
            await self._store.frontier.offer([lead._replace(spelling="" if name == url else url)])

    async def follow(self, url: str) -> _End:
        for _ in range(MAX_REDIRECTS + 1):
            entry = (await self._store.frontier.entries([url])).get(url)
            if stored := await self._store.pages.received(entry.lead.url if entry else url):
                return _End(url, stored[0], "")
            if not entry or not entry.redirect:
                return _End(url, None, entry.note if entry else "")
            if objection := self.scope.objection(entry.redirect):
                return _End(url, None, f"it redirects to {without_trackers(entry.redirect)}, {objection}")
            url = entry.redirect
        return _End(url, None, "it redirects too often")


async def fetch_examples(
    store: Store, crew: Crew, status: Status, settings: CrawlSettings, rules: StopRules, others: bool
) -> dict[str, RawPage]:
    """Each is requested once, as any page is, and counts toward the budget. One that is stored is not requested."""
    errand = _Errand(store, settings.exclude)
    ends = {url: await errand.follow(url) for url in settings.example_urls}
    if missing := [end.url for end in ends.values() if not end.page]:
        if others:
            raise SettingsError(
                f"Other workers are crawling in {store.location}, without that example. Run their command."
            )
        async with store.transaction():
            for url in missing:
                await errand.queue(url)
        async with aclosing(Engine(store, crew, errand, status, rules.without_finds(), CONCURRENCY).run()) as run:
            async for _ in run:
                pass
        ends = {url: await errand.follow(url) for url in settings.example_urls}
    for url, end in ends.items():
        if not end.page:
            cause = end.note or status.failing.get(origin_of(end.url)) or _CAUSES.get(status.stop, "it wasn't reached")
            raise SettingsError(
                f"Can't get the example {without_trackers(url)}: {cause}. Save it as a file, or leave it out."
            )
    status.stop = None
    return {url: end.page for url, end in ends.items() if end.page}
