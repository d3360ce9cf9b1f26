"""An HTTP transport that serves pages from memory."""

import asyncio
import zlib
from collections.abc import Callable, Collection
from typing import Self

import httpx2

from linkscent.core.errors import SourceError
from linkscent.core.records import RawPage
from linkscent.core.urls import UrlLookup, host_of, is_web
from linkscent.parse.sources import SourceReader, Sources, source_paths

FOLDER_URL = "https://site.example/"
Handler = Callable[[httpx2.Request], httpx2.Response]


class MockWeb(httpx2.AsyncBaseTransport):
    """A web in memory, to pass to `crawl` as `transport`. `requests` lists the URLs that were asked for.

    Hosts outside it disallow all robots, so links to them cost nothing.
    """

    def __init__(self, find: Callable[[str], RawPage | None], hosts: Collection[str], latency: float = 0) -> None:
        self.requests: list[str] = []  # in order, robots.txt aside
        self.latency = latency
        self.name = ""  # by which `mock_web` can make it again
        self.start_url: str | None = None  # for a crawl that names none
        self._find, self._hosts = find, set(hosts)
        self._staged: dict[str, Handler] = {}
        self._staged_prefixes: list[tuple[str, Handler]] = []

    @classmethod
    def of(cls, pages: Collection[RawPage]) -> Self:
        """Return a web that serves these pages."""
        redirects_first = sorted(pages, key=lambda page: bool(page.body))  # so that a page wins over one
        return cls(UrlLookup({page.url: page for page in redirects_first}).get, {host_of(page.url) for page in pages})

    @classmethod
    def replay(cls, sources: Sources, base_url: str = FOLDER_URL) -> Self:
        """Return a web that serves `sources`, as `index` reads them. The files of a folder appear under `base_url`."""
        paths = source_paths(sources)
        pages = [page for _, page in SourceReader(base_url, redirects=True).read_all(paths) if is_web(page.url)]
        if not pages:
            raise SourceError(f"There are no web pages to replay in {', '.join(map(str, paths))}.")
        return cls.of(pages)

    def has_host(self, url: str) -> bool:
        """Return whether the URL's host is part of this web."""
        return host_of(url) in self._hosts

    def stage(self, url: str, handler: Handler) -> None:
        """Let `handler`, such as one from `hazards`, answer `url`. A final `*` matches every URL with that prefix."""
        if url.endswith("*"):
            self._staged_prefixes.insert(0, (url[:-1], handler))
        else:
            self._staged[url] = handler
        self._hosts.add(host_of(url))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        """Answer one request. The HTTP client calls this."""
        url = str(request.url)
        robots = request.url.path == "/robots.txt"
        if not robots:
            self.requests.append(url)
        await asyncio.sleep(self.latency)
        by_prefix = (handler for start, handler in self._staged_prefixes if url.startswith(start) and not robots)
        if handler := self._staged.get(url) or next(by_prefix, None):
            return handler(request)
        if robots and not self.has_host(url):
            return httpx2.Response(200, text="User-agent: *\nDisallow: /\n")
        if not (page := self._find(url)):
            return httpx2.Response(404)
        if page.url.startswith(f"{url}/"):  # a folder's page, whose relative links need the slash
            return httpx2.Response(301, headers={"Location": f"{url}/"})
        return _answer(page, request)


def _answer(page: RawPage, request: httpx2.Request) -> httpx2.Response:
    etag = f'"{zlib.crc32(page.body):x}"'
    headers = httpx2.Headers([("content-type", page.content_type), *page.headers], encoding="utf-8")
    if request.headers.get("if-none-match") == headers.setdefault("etag", etag):
        return httpx2.Response(304)
    return httpx2.Response(302 if "location" in headers else 200, content=page.body, headers=headers)
