"""Handlers for `MockWeb.stage` that imitate the errors, traps and hostile pages of the open web."""

import asyncio
import gzip
import zlib
from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import date, timedelta
from html import escape

import httpx2

from linkscent.mockweb.transport import Handler

_HTML = {"content-type": "text/html"}


def answer(body: str | bytes = b"", status: int = 200, headers: Mapping[str, str] | None = None) -> Handler:
    """Always give this response, which is HTML unless `headers` has another Content-Type."""
    fields = _HTML | {name.lower(): value for name, value in (headers or {}).items()}
    return lambda _: httpx2.Response(status, headers=fields, content=body)


def redirect(location: str, status: int = 301) -> Handler:
    """Redirect to `location`."""
    return answer(status=status, headers={"location": location})


def in_turn(*handlers: Handler) -> Handler:
    """Use each handler once, and the last one from then on, as for a site that recovers."""
    waiting = list(handlers)
    return lambda request: (waiting.pop(0) if len(waiting) > 1 else waiting[0])(request)


def no_answer() -> Handler:
    """Refuse the connection."""

    def refuse(_: httpx2.Request) -> httpx2.Response:
        raise httpx2.ConnectError("connection refused")

    return refuse


def sitemap(urls: Iterable[str], *, index: bool = False, gzipped: bool = False) -> Handler:
    """Serve an XML sitemap of `urls`. With `index`, they are further sitemaps."""
    outer, inner = ("sitemapindex", "sitemap") if index else ("urlset", "url")
    entries = "".join(f"<{inner}><loc>{escape(url)}</loc></{inner}>" for url in urls)
    xml = f'<?xml version="1.0"?><{outer} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{outer}>'
    body, kind = (gzip.compress(xml.encode()), "gzip") if gzipped else (xml.encode(), "xml")
    return answer(body, headers={"content-type": f"application/{kind}"})


def calendar(text: str = "") -> Handler:
    """Serve a page for every `?day=N`, with links to the days, weeks and months around it. Stage it with a `*`."""

    def page(request: httpx2.Request) -> httpx2.Response:
        number = int(request.url.params.get("day", 0))
        days = {
            step: f"{date(2000, 1, 1) + timedelta(number + step):%A %d %B %Y}" for step in (0, -30, -7, -1, 1, 7, 30)
        }
        links = "".join(f'<li><a href="?day={number + step}">{day}</a>' for step, day in days.items())
        return httpx2.Response(
            200, html=f"<title>{days[0]}</title><p>{escape(text)} Nothing on {days[0]}.<ul>{links}</ul>"
        )

    return page


def growing_paths(text: str = "") -> Handler:
    """Serve the same page at every path, with relative links that lengthen the path. Stage it with a `*`."""
    links = "".join(f'<p><a href="{name}/">{name}</a>' for name in ("more", "archive", "related"))
    return answer(f"<title>Archive</title><p>{escape(text)}{links}")


def soft_404(text: str = "") -> Handler:
    """Serve an error page with status 200, and links to more such pages. Stage it with a `*`."""

    def page(request: httpx2.Request) -> httpx2.Response:
        path = request.url.path
        links = "".join(f'<li><a href="{zlib.crc32(path.encode(), at):x}">Try this</a>' for at in range(3))
        return httpx2.Response(
            200, html=f"<title>Sorry</title><p>We can't find {escape(path)}. {escape(text)}<ul>{links}</ul>"
        )

    return page


def compression_bomb(megabytes: int = 1000) -> Handler:
    """Serve a small gzip body that inflates to so many megabytes."""
    packer = zlib.compressobj(wbits=31)
    first, each = (packer.compress(b" " * 2**20) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return lambda _: _streamed(_Chunks([first + each * megabytes], 0), {"content-encoding": "gzip"})


def drip(seconds: float = 1) -> Handler:
    """Send one byte every so many seconds, for ever."""
    return lambda _: _streamed(_Chunks(iter(lambda: b" ", None), seconds), {})


def nested_tags(depth: int = 150_000) -> Handler:
    """Serve tags that are nested so deeply that an HTML parser takes very long."""
    return answer("<div>" * depth + "deep")


def unclosed_tags(count: int = 2500) -> Handler:
    """Serve unclosed tags, which an HTML parser must open again in every paragraph, at a great cost in memory."""
    return answer("<p>" + "".join(f"<b id={number}>" for number in range(count)) + "<p>x" * count)


def script_shell() -> Handler:
    """Serve a page that is empty until its JavaScript has run."""
    return answer('<title>App</title><div id="root"></div><script src="/app.js"></script>')


def _streamed(stream: httpx2.AsyncByteStream, headers: Mapping[str, str]) -> httpx2.Response:
    return httpx2.Response(200, headers={**_HTML, **headers}, stream=stream)


class _Chunks(httpx2.AsyncByteStream):
    def __init__(self, chunks: Iterable[bytes], gap: float) -> None:
        self._chunks, self._gap = chunks, gap

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._chunks:
            yield chunk
            await asyncio.sleep(self._gap)
