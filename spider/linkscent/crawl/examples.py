"""Downloads the example pages that are given as URLs, before the crawl knows what it is looking for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from linkscent.core.records import MAX_REDIRECTS, Page, RawPage, Request, RequestKind
from linkscent.core.urls import without_trackers
from linkscent.crawl.pipeline import Documents
from linkscent.crawl.scope import Scope
from linkscent.store.database import Transactions
from linkscent.store.frontier import Frontier, State
from linkscent.store.pages import CrawledPages


class Destination(NamedTuple):
    """Where a URL's known redirects end."""

    url: str
    page: RawPage | None = None
    note: str = ""  # why there is none


@dataclass
class ExampleUrls:
    """Each is requested once, as any page is, and counts toward the budget. The crawl ranks it afterwards."""

    transaction: Transactions
    frontier: Frontier
    pages: CrawledPages
    scope: Scope

    async def destination(self, url: str) -> Destination:
        for _ in range(MAX_REDIRECTS + 1):
            entry = await self.frontier.get(url)
            if stored := await self.pages.received(entry.request.url if entry else url):
                return Destination(url, stored[0])
            if not entry or not entry.redirect:
                return Destination(url, note=entry.note if entry else "")
            if objection := self.scope.objection(entry.redirect):
                return Destination(url, note=f"it redirects to {without_trackers(entry.redirect)}, {objection}")
            url = entry.redirect
        return Destination(url, note="it redirects too often")

    async def queue(self, urls: Iterable[str]) -> None:
        """One that failed before is asked for again."""
        async with self.transaction():
            for url in urls:
                if (known := await self.frontier.get(url)) and not known.redirect:
                    await self.frontier.update(known.request.url, State.QUEUED, attempts=0)
                await self._queue(Request(url))

    async def follow_redirects(self, documents: Documents) -> list[Page]:
        """Takes the place of ranking in the pipeline."""
        async with self.transaction():
            for entry in (await self.frontier.lookup(documents)).values():
                source, target = entry.request, entry.redirect
                if target and not self.scope.objection(target) and source.redirects < MAX_REDIRECTS:
                    await self._queue(Request(target, parent=source.url, redirects=source.redirects + 1))
        return []

    async def _queue(self, request: Request) -> None:
        typed, known = request.url, await self.frontier.get(request.url)
        if not known or known.state is State.QUEUED:
            request.url, request.kind = known.request.url if known else without_trackers(typed), RequestKind.EXAMPLE
            request.spelling = "" if request.url == typed else typed
            await self.frontier.add([request])
