"""A web in memory."""

import asyncio
from collections.abc import Callable, Collection
from typing import Self

import httpx2

from linkscent.core.errors import SourceError
from linkscent.core.records import RawPage
from linkscent.core.urls import UrlLookup, host_of, is_web
from linkscent.text.sources import Sources, read_source, source_paths

FOLDER_URL = "https://site.example/"
Handler = Callable[[httpx2.Request], httpx2.Response]


class MockWeb(httpx2.AsyncBaseTransport):
    """Pass it to `crawl` as `transport`. Hosts outside it disallow all robots, so links to them cost nothing."""

    def __init__(self, find: Callable[[str], RawPage | None], hosts: Collection[str], latency: float = 0) -> None:
        self.requests: list[str] = []  # in order, robots.txt aside
        self.latency = latency
        self._find, self._hosts = find, set(hosts)
        self._staged: dict[str, Handler] = {}

    @classmethod
    def of(cls, pages: Collection[RawPage]) -> Self:
        return cls(UrlLookup({page.url: page for page in pages}).get, {host_of(page.url) for page in pages})

    @classmethod
    def replay(cls, sources: Sources, base_url: str = FOLDER_URL) -> Self:
        """Serve anything that `index` reads. The files of a folder appear under `base_url`."""
        paths = source_paths(sources)
        pages = [page for path in paths for page in read_source(path, base_url) if is_web(page.url)]
        if not pages:
            raise SourceError(f"There are no web pages to replay in {', '.join(map(str, paths))}.")
        return cls.of(pages)

    def stage(self, url: str, handler: Handler) -> None:
        """Answer one URL differently: with a redirect, an error, or a robots.txt."""
        self._staged[url] = handler
        self._hosts.add(host_of(url))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, robots = str(request.url), request.url.path == "/robots.txt"
        if not robots:
            self.requests.append(url)
        await asyncio.sleep(self.latency)
        if url in self._staged:
            return self._staged[url](request)
        if robots and host_of(url) not in self._hosts:
            return httpx2.Response(200, text="User-agent: *\nDisallow: /\n")
        if page := self._find(url):
            if page.url.startswith(f"{url}/"):  # a folder's page, whose relative links need the slash
                return httpx2.Response(301, headers={"Location": f"{url}/"})
            return httpx2.Response(200, content=page.body, headers={"Content-Type": page.content_type})
        return httpx2.Response(404)
