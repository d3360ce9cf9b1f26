"""A sitemap or a feed to a document that has links and no text."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from xml.etree.ElementTree import ParseError, iterparse

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import HTML, MAX_SITEMAP_BYTES, SITEMAP_ANCHOR, Directives, Document, Link, RawPage
from linkscent.core.urls import is_web, resolve
from linkscent.parse.document import decode_text
from linkscent.parse.feeds import MAX_TITLE_LENGTH, feed_entries, is_feed
from linkscent.parse.walls import may_be_wall, wall_in
from linkscent.text.control_characters import one_line

MAX_URLS = 50_000  # the protocol's own limit
_XML_START = re.compile(rb"(?s)(?:\xef\xbb\xbf)?(?:\s++|<\?[^>]*+>|<!--.*?-->)*+<(?:urlset|sitemapindex)[\s>]")
_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[[^<>]*\]\]>)|&(?!#?\w{1,9};|\0)")


def is_listing(body: bytes) -> bool:
    """Whether a body starts as an XML sitemap or a feed does."""
    return bool(_XML_START.match(body, 0, 2048)) or is_feed(body)


def parse_sitemap(page: RawPage) -> Document:
    """XML, a feed or a URL a line, gzipped or not. A link to a further one has SITEMAP_ANCHOR as its anchor."""
    body = _inflated(page.body).removeprefix(b"\xef\xbb\xbf").lstrip()
    if is_feed(body):
        as_markup = f"{HTML};{page.content_type.partition(';')[2]}"  # so that its XML declaration is heeded
        entries = feed_entries(decode_text(body, as_markup).text, page.url)
    else:
        entries = _xml_entries(body) if body.startswith((b"<", b"\xff\xfe", b"\xfe\xff")) else _lines(body)
    targets = ((resolve(href, page.url), anchor) for href, anchor in islice(entries, MAX_URLS))
    if links := tuple(Link(*target, anchor, None) for target, anchor in targets if target):
        return Document(page.url, "", "", links)
    if may_be_wall(body) and (wall := wall_in(decode_text(body, page.content_type).text, page.url)):
        return Document(page.url, "", "", directives=Directives(wall=wall))
    raise UnreadablePageError("it is no sitemap or feed, or an empty one")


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
