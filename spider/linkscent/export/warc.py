"""Results as WARC 1.1: each page's body as it came, less its compression, and the redirects that lead to them."""

import io
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from importlib.metadata import version
from typing import IO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from linkscent.core.records import AGENT, HTML, Headers, Page
from linkscent.core.urls import is_web, url_key, without_trackers
from linkscent.store.pages import GonePages, Pages


async def write_warc(
    bodies: Pages | GonePages,
    moves: Iterable[tuple[str, str]],
    pages: AsyncIterator[Page],
    out: IO[bytes],
    compress: bool,
) -> int:
    writer, count = WARCWriter(out, gzip=compress, warc_version="1.1"), 0
    writer.write_record(writer.create_warcinfo_record("", {"software": f"{AGENT}/{version('linkscent')}"}))
    redirects = defaultdict(list)
    for url, target in moves:
        redirects[url_key(target)].append((url, without_trackers(target)))
    async for page in pages:
        if not (received := await bodies.received(page.url)):
            continue
        raw, when = received
        _write(writer, raw.url, when, "200 OK", (("content-type", raw.content_type or HTML), *raw.headers), raw.body)
        reached = [raw.url]
        while reached:
            for url, target in redirects.pop(url_key(reached.pop()), ()):
                _write(writer, url, when, "302 Found", (("location", target),), b"")
                reached.append(url)
        count += 1
    return count


def _write(writer: WARCWriter, url: str, when: float, status: str, headers: Headers, body: bytes) -> None:
    about = {"WARC-Date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))}
    fields = [(name.title(), value.encode("ascii", "replace").decode()) for name, value in headers]
    if is_web(url):
        http = StatusAndHeaders(status, [*fields, ("Content-Length", str(len(body)))], protocol="HTTP/1.1")
        record = writer.create_warc_record(url, "response", io.BytesIO(body), len(body), "", about, None, http)
    else:
        record = writer.create_warc_record(url, "resource", io.BytesIO(body), len(body), fields[0][1], about)
    writer.write_record(record)
