"""A sitemap to a document that has links and no text."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from xml.etree.ElementTree import ParseError, iterparse

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import MAX_SITEMAP_BYTES, SITEMAP_ANCHOR, Document, Link, RawPage
from linkscent.core.urls import is_web, resolve
from linkscent.parse.document import decode_text
from linkscent.text.control_characters import one_line

MAX_URLS = 50_000  # the protocol's own limit
MAX_TITLE_LENGTH = 200
_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[[^<>]*\]\]>)|&(?!#?\w{1,9};|\0)")


def parse_sitemap(page: RawPage) -> Document:
    """XML or a URL a line, gzipped or not. A link to a further sitemap has SITEMAP_ANCHOR as its anchor."""
    body = _inflated(page.body).removeprefix(b"\xef\xbb\xbf").lstrip()
    entries = _xml_entries(body) if body.startswith((b"<", b"\xff\xfe", b"\xfe\xff")) else _lines(body)
    targets = ((resolve(href, page.url), anchor) for href, anchor in islice(entries, MAX_URLS))
    if links := tuple(Link(*target, anchor, None) for target, anchor in targets if target):
        return Document(page.url, "", "", links)
    raise UnreadablePageError("it is no sitemap, or an empty one")


def _inflated(body: bytes) -> bytes:
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_SITEMAP_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise UnreadablePageError("its compression is broken") from None
    if len(body) > MAX_SITEMAP_BYTES:
        raise UnreadablePageError(f"it is over the limit of {MAX_SITEMAP_BYTES >> 20} MB")
    return body


def _lines(body: bytes) -> Iterator[tuple[str, str]]:
    return ((line, "") for line in map(str.strip, decode_text(body).text.splitlines()) if is_web(line))


def _xml_entries(body: bytes) -> Iterator[tuple[str, str]]:
    body = _BARE_AMPERSAND.sub(lambda found: found[1] or b"&amp;", body) if b"&" in body else body
    # Real sitemaps often break off. What came before still counts.
    with suppress(ParseError, ValueError, LookupError):
        for _, element in iterparse(io.BytesIO(body)):
            kind = element.tag.rpartition("}")[2]
            if kind in ("url", "sitemap"):
                if href := element.findtext("{*}loc", "").strip():
                    title = one_line(element.findtext(".//{*}title", ""))[:MAX_TITLE_LENGTH]
                    yield href, SITEMAP_ANCHOR if kind == "sitemap" else title
                element.clear()
