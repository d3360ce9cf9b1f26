"""Results as WARC 1.1: each page's body as it came, less its compression, and the redirects that lead to them."""

import io
import time
from collections import defaultdict
from importlib.metadata import version
from typing import IO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from linkscent.core.records import AGENT, HTML, Headers
from linkscent.core.urls import is_web, url_key, without_trackers
from linkscent.export.formats import ExportJob


async def write_warc(job: ExportJob, out: IO[bytes]) -> int:
    writer = WARCWriter(out, gzip=job.gzip, warc_version="1.1")  # gzipped a record at a time
    writer.write_record(writer.create_warcinfo_record("", {"software": f"{AGENT}/{version('linkscent')}"}))
    redirects = defaultdict(list)
    for url, target in await job.redirects():
        redirects[url_key(target)].append((url, without_trackers(target)))
    count = 0
    async for page in job.pages:
        if not (received := await job.received(page.url)):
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
    date = {"WARC-Date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))}
    fields = [(name.title(), value.encode("ascii", "replace").decode()) for name, value in headers]
    if is_web(url):
        http = StatusAndHeaders(status, [*fields, ("Content-Length", str(len(body)))], protocol="HTTP/1.1")
        kind, details = "response", {"http_headers": http}
    else:
        kind, details = "resource", {"warc_content_type": dict(fields).get("Content-Type", "")}
    payload = io.BytesIO(body)
    writer.write_record(writer.create_warc_record(url, kind, payload, len(body), warc_headers_dict=date, **details))
