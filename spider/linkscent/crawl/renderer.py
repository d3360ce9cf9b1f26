"""Renders the pages that need JavaScript as part of their download, so that all later steps see the rendered HTML."""

import asyncio
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import IO, TYPE_CHECKING
from weakref import WeakValueDictionary

from linkscent.core.errors import BrowserError, UnreadablePageError
from linkscent.core.records import AGENT, HTML, RENDERED_BY, Document, Outcome, RawPage, Request, Result, media_kind
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import host_of, origin_of, resolve, route_of, with_route, without_route
from linkscent.crawl.downloader import Download, Downloader
from linkscent.crawl.script_requests import MAX_REQUESTS, PageRequests, ScriptFetcher
from linkscent.fetch.fetcher import Response, redirect_to
from linkscent.fetch.resources import Resource
from linkscent.parse.document import kind_of
from linkscent.parse.html import MAX_SHELL_CHARACTERS
from linkscent.parse.sandbox import SandboxedParser
from linkscent.store.pages import CrawledPages

if TYPE_CHECKING:
    from linkscent.fetch.browser import Browser

BASE_SECONDS, MAX_SECONDS = 20.0, 300.0  # for a page, to which its host's delays add
SLOT_SECONDS = 2.0  # a slower render makes room for another download
MAX_FAILURES = 10
MAX_SHOWN_BYTES, MAX_TAGS = 3000, 5000  # a shell with its menus stays under these
_SCRIPT = re.compile(rb"<script", re.IGNORECASE)
_MARKUP_OR_TEXT = re.compile(
    rb"<(script|style|svg|template|noscript)\b.*?(?:</\1>?|\Z)|<!--.*?(?:-->|\Z)|<[^>]*+>?|([^<]++)",
    re.IGNORECASE | re.DOTALL,
)
_VALIDATORS = ("etag", "last-modified")


class LazyBrowser:
    """Playwright is imported, and Chromium started, when a page first needs them."""

    def __init__(self, settings: CrawlSettings) -> None:
        self._program, self._lock = settings.browser, asyncio.Lock()
        self._browser: Browser | None = None
        self.why_none = "To run it, use --javascript auto" if settings.javascript == "never" else ""

    async def get(self) -> "Browser | None":
        async with self._lock:
            if not self._browser and not self.why_none:
                try:
                    from linkscent.fetch.browser import Browser

                    self._browser = await Browser.start(self._program)
                except ImportError:
                    self.why_none = "To run it, install linkscent with its extra. In a clone: pip install '.[browser]'"
                except BrowserError as error:
                    self.why_none = str(error)
        return self._browser

    async def close(self) -> None:
        if self._browser:
            await self._browser.close()


@dataclass
class Renderer:
    """A downloader that renders. The page keeps its place at its host until that is done."""

    downloader: Downloader
    browser: LazyBrowser
    scripts: ScriptFetcher
    sandbox: SandboxedParser
    pages: CrawledPages
    settings: CrawlSettings
    stored_shells: Collection[str] = field(default_factory=set)  # which earlier runs left unrendered

    def __post_init__(self) -> None:
        self._locks = WeakValueDictionary[str, asyncio.Lock]()
        self._failures = Counter[str]()  # in a row, by origin

    async def download(self, download: Download) -> Response | None:
        if not (request := download.request) or request.is_sitemap:
            return await self.downloader.download(download)
        url = request.spelling or request.url
        address, route = without_route(url), route_of(url)
        async with self._locks.setdefault(address, asyncio.Lock()):  # so that routes share one request
            response = await self._response(download, request, address)
            if response.location and route and not route_of(response.location):
                return replace(response, location=response.location + route)
            if not response.body or not (route or self._may_need_scripts(request, response, response.body)):
                return response
            page = RawPage(url, response.read(), response.content_type, headers=response.headers)
            if not (shell := await self._to_render(page)) and not route:
                return replace(response, body=io.BytesIO(page.body))
            headers = ("content-type", page.content_type), *page.headers
            self.scripts.cache.put(address, Resource(200, headers, page.body))
        if not shell:  # its site has no routes after all
            return _redirect(address)
        download.has_slot_until = monotonic() + SLOT_SECONDS
        return await self._render(page, shell)

    async def _response(self, download: Download, request: Request, address: str) -> Response:
        """Without a request, if the body is at hand."""
        is_stored_shell = request.url in self.stored_shells
        if is_stored_shell and not self.settings.refresh and (stored := await self.pages.received(request.url)):
            return _response(stored[0])
        is_fresh_enough = route_of(request.url) or not (request.is_revisit or request.attempts)
        if is_fresh_enough and (cached := self.scripts.cache.get(address)):
            (_, content_type), *headers = cached.headers
            return _response(RawPage(address, cached.body, content_type, headers=tuple(headers)))
        if is_stored_shell or self.settings.javascript == "always":
            download.earlier_headers = ()
        response = await self.downloader.download(download)
        assert response
        return response

    def _may_need_scripts(self, request: Request, response: Response, file: IO[bytes]) -> bool:
        """A glance that spares most pages a second parse."""
        body = file.read() if media_kind(response.content_type) == HTML else b""
        file.seek(0)
        is_wanted = self.settings.javascript == "always" or request.url in self.stored_shells
        return bool(_SCRIPT.search(body)) and (is_wanted or _shows_little(body))

    async def _to_render(self, page: RawPage) -> Document | None:
        """The page as it is without scripts, if they are to be run."""
        if kind_of(page) != HTML:
            return None
        try:
            document = await asyncio.to_thread(self.sandbox.parse, page)
        except UnreadablePageError:
            return None
        marks = document.directives
        if marks.wall or marks.moved_to or (marks.noindex and marks.nofollow):
            return None
        return document if marks.needs_script or self.settings.javascript == "always" else None

    async def _render(self, page: RawPage, shell: Document) -> Response:
        # A shell stays the same while its data changes, so its validators say nothing about the page.
        page = replace(page, headers=tuple(it for it in page.headers if it[0] not in _VALIDATORS))
        if not (browser := await self.browser.get()):
            return _response(page)
        requests, is_forced = PageRequests(self.scripts, origin_of(page.url)), not shell.directives.needs_script
        seconds = min(BASE_SECONDS + MAX_REQUESTS * self.scripts.politeness.delays.gap(host_of(page.url)), MAX_SECONDS)
        try:
            html, moved_to, script_error = await browser.render(page, requests.load, seconds)
            headers = (*page.headers, (RENDERED_BY, AGENT))
            rendered = RawPage(page.url, html.encode(), f"{HTML}; charset=utf-8", headers=headers)
            shown = await asyncio.to_thread(self.sandbox.parse, rendered)
        except (BrowserError, UnreadablePageError) as error:
            return _response(page) if is_forced else _unreadable(str(error))
        if shown.directives.wall:  # before any redirect, which would hand in its solution
            return _response(rendered)
        if moved_to and (target := resolve(moved_to, page.url)) and with_route(*target) != page.url:
            return _redirect(with_route(*target))
        is_short = len(shown.text) <= MAX_SHELL_CHARACTERS
        if is_forced:
            return _response(page if is_short and len(shown.text) < len(shell.text) else rendered)
        # An app that can't get its data shows little, and that must not pass for the page.
        if is_short and requests.has_failed:
            return self._failed(requests.origin, f"its scripts {requests.trouble}")
        del self._failures[requests.origin]
        cause = requests.trouble or (script_error and f"throw {script_error}")
        if len(shown.links) <= len(shell.links) and (not shown.text or (cause and shown.text in shell.text)):
            return _unreadable(f"it shows nothing even with its scripts{cause and ', which '}{cause}")
        return _response(rendered)

    def _failed(self, origin: str, cause: str) -> Response:
        """The failures are counted here, since each shell that arrives tells the backoff that all is well."""
        backoff = self.scripts.politeness.backoff
        backoff.fail(origin, cause, began=monotonic())
        self._failures[origin] += 1
        if self._failures[origin] >= MAX_FAILURES:
            backoff.give_up(origin, cause)
        return Response(Outcome(Result.FAILED, detail=cause))


def _shows_little(body: bytes) -> bool:
    shown = 0
    for count, part in enumerate(_MARKUP_OR_TEXT.finditer(body)):
        shown += len(part[2].strip()) if part[2] else 0
        if shown > MAX_SHOWN_BYTES or count > MAX_TAGS:
            return False
    return True


def _response(page: RawPage) -> Response:
    return Response(Outcome(Result.PAGE, 200), page.content_type, page.headers, body=io.BytesIO(page.body))


def _redirect(location: str) -> Response:
    return Response(redirect_to(location, 200), location=location)


def _unreadable(cause: str) -> Response:
    return Response(Outcome(Result.UNREADABLE, 200, cause))
