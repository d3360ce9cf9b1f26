"""The writers of JSONL, CSV, Markdown and WARC."""

import csv
import hashlib
import io
import json
import re
import time
import unicodedata
from collections import defaultdict
from importlib.metadata import version
from typing import IO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from linkscent.core.records import AGENT, GIVEN_FIELDS, HTML, Headers, Page
from linkscent.core.urls import is_web, url_key, without_trackers
from linkscent.export.folder import ExportFolder
from linkscent.export.formats import ExportJob
from linkscent.export.rows import Row, page_row

MAX_NAME_BYTES = 80
PATH_SEPARATOR = " > "
FRONT_MATTER_FIELDS = ("title", "url", "score", "passage", *GIVEN_FIELDS, "content_hash")
# Where the separator is a semicolon, a spreadsheet also starts a cell after one of those, a tab or a line break.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def as_text(cell: str) -> str:
    """Escape a cell so that no spreadsheet takes it for a formula."""
    return _FORMULA.sub("'", cell)


async def write_jsonl(job: ExportJob, out: IO[str]) -> int:
    count = 0
    async for row in job.rows:
        out.write(json.dumps(row) + "\n")
        count += 1
    return count


async def write_csv(job: ExportJob, out: IO[str]) -> int:
    writer = csv.writer(out)
    writer.writerow(job.columns)
    count = 0
    async for row in job.rows:
        writer.writerow(_cell(row[name]) for name in job.columns)
        count += 1
    return count


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        value = PATH_SEPARATOR.join(value)
    return as_text(value) if isinstance(value, str) else value


async def write_markdown(job: ExportJob, folder: ExportFolder) -> int:
    """A folder with a file for each page."""
    count = 0
    async for page in job.pages:
        row = page_row(page)
        folder.put(row, file_name(page), f"{_front_matter(row)}\n{page.markdown}\n")
        count += 1
    return count


def file_name(page: Page) -> str:
    """Words of the title, then a hash of the URL: the same on every export, and valid on every file system."""
    words = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", page.title).lower())) or "page"
    stem = words.encode()[:MAX_NAME_BYTES].decode(errors="ignore").rstrip("-")
    return f"{stem}-{hashlib.sha256(page.url.encode()).hexdigest()[:12]}.md"


def _front_matter(row: Row) -> str:
    lines = "".join(f"{name}: {json.dumps(row[name], ensure_ascii=False)}\n" for name in FRONT_MATTER_FIELDS)
    # JSON is YAML. A viewer that doesn't know front matter must find no tag or link in it.
    return "---\n" + re.sub(r"[<\[\ufffe\uffff]", lambda char: f"\\u{ord(char[0]):04x}", lines) + "---\n"


async def write_warc(job: ExportJob, out: IO[bytes]) -> int:
    """WARC 1.1: each page's body as it came, less its compression, and the redirects that lead to them."""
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
        headers = (("content-type", raw.content_type or HTML), *raw.headers)
        _write_record(writer, raw.url, when, "200 OK", headers, raw.body)
        reached = [raw.url]
        while reached:
            for url, target in redirects.pop(url_key(reached.pop()), ()):
                _write_record(writer, url, when, "302 Found", (("location", target),), b"")
                reached.append(url)
        count += 1
    return count


def _write_record(writer: WARCWriter, url: str, when: float, status: str, headers: Headers, body: bytes) -> None:
    date = {"WARC-Date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))}
    fields = [(name.title(), value.encode("ascii", "replace").decode()) for name, value in headers]
    if is_web(url):
        http = StatusAndHeaders(status, [*fields, ("Content-Length", str(len(body)))], protocol="HTTP/1.1")
        kind, details = "response", {"http_headers": http}
    else:
        kind, details = "resource", {"warc_content_type": dict(fields).get("Content-Type", "")}
    payload = io.BytesIO(body)
    writer.write_record(writer.create_warc_record(url, kind, payload, len(body), warc_headers_dict=date, **details))
