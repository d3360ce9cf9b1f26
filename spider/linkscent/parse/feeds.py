"""The entries of RSS, Atom and JSON feeds, and the feeds and further pages that a page's head names."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from html import escape, unescape
from html.entities import html5
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from linkscent.core.records import SITEMAP_ANCHOR, Document, Headers, Link
from linkscent.core.urls import resolve
from linkscent.text.control_characters import one_line, without_controls

Entry = tuple[str, str]  # an address and its anchor

MAX_TITLE_LENGTH = 200
_FEED_START = re.compile(
    rb"""(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*+(?:
        (?:<\?[^>]*+>\s*+|<!--.*?-->\s*+|<!DOCTYPE\ r[^>]*+>\s*+)*+<(?:\w+:)?(?:rss|feed|RDF(?=[^>]*/rss/))[\s>]
      | \{.*?"https?:[\\/]+jsonfeed\.org)""",
    re.VERBOSE | re.DOTALL,
)
_AMPERSAND = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(#\w{1,9};|\w{1,31};)?", re.DOTALL)
_NEXT_PAGES = ("next", "prev-archive")
_TAG = re.compile(r"</?[a-z][^<>]*>")
_LINK_VALUE = re.compile(r"""<([^<>]*)>((?:"[^"]*+"|[^<",])*+)""")
_PARAMETER = re.compile(r""";\s*+(\w++)\s*+=\s*+(?:"([^"]*)|([^;]*))""")
_FEED_TYPE = re.compile(r"application/(?:(?:rss|atom|rdf)\+xml|feed\+json)")
_NO_NEW_PAGES = re.compile(r"[ck]omm?ent(?:s|are?|aires|arios?|i)?\b|recent.?changes|\bhistory\b", re.IGNORECASE)


def is_feed(body: bytes) -> bool:
    return bool(_FEED_START.match(body[:2048].replace(b"\0", b"")))  # UTF-16 too


def feed_entries(text: str, url: str) -> Iterator[Entry]:
    """Its items with their titles, and its next page with SITEMAP_ANCHOR."""
    text = without_controls(text).lstrip()
    return _json_entries(text) if text.startswith("{") else _xml_entries(_xml_tree(text), url)


def _xml_tree(text: str) -> Element:
    """Feeds often have undeclared prefixes, HTML's entities or a bare &. One that breaks off keeps what came before."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    root = builder.start("", {})
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    with suppress(expat.ExpatError):
        parser.Parse(_AMPERSAND.sub(_valid_reference, text), True)
    return next(iter(root), root)


def _valid_reference(found: re.Match[str]) -> str:
    if found[0].startswith("<"):
        return found[0]
    is_known = found[1] and (found[1].startswith("#") or found[1] in html5)
    return escape(without_controls(unescape(found[0])) if is_known else found[0])


def _xml_entries(feed: Element, url: str) -> Iterator[Entry]:
    for element in (*feed, *feed.iterfind("channel/*")):
        kind, href, anchor = element.tag.rpartition(":")[2], "", SITEMAP_ANCHOR
        if kind in ("item", "entry"):
            href, anchor = _address(element), _title(element)
        elif kind == "link" and element.get("rel") in _NEXT_PAGES:
            href = element.get("href", "")
        base = url
        for relative in filter(None, (feed.get("xml:base"), element.get("xml:base"))):
            base = (resolve(relative, base) or (url,))[0]
        if href and (target := resolve(href, base)):
            yield target[0], anchor


def _children(entry: Element, name: str) -> list[Element]:
    """Those with the entry's own prefix, since media:title, for one, is a picture's."""
    prefix = "".join(entry.tag.rpartition(":")[:2])
    return [child for child in entry if child.tag == prefix + name]


def _address(entry: Element) -> str:
    links = [it for it in _children(entry, "link") if it.get("rel", "alternate") == "alternate"]
    links.sort(key=lambda link: "html" not in link.get("type", "html"))
    addresses = [link.get("href") or link.text or "" for link in links]
    if (guid := entry.find("guid")) is not None and guid.get("isPermaLink") != "false" and "://" in (guid.text or ""):
        addresses.append(guid.text or "")
    return next(filter(None, map(str.strip, addresses)), "")


def _title(entry: Element) -> str:
    """Titles often hold HTML, which is escaped a second time."""
    texts = ("".join(it.itertext()) for name in ("title", "description", "summary") for it in _children(entry, name))
    return one_line(unescape(_TAG.sub("", next(filter(None, texts), ""))[:2000]))[:MAX_TITLE_LENGTH]


def _json_entries(text: str) -> Iterator[Entry]:
    try:
        feed = json.loads(text)
    except (ValueError, RecursionError):
        return
    for item in feed["items"] if isinstance(feed.get("items"), list) else ():
        if href := _string(item, "url") or _string(item, "external_url"):
            yield href, (_string(item, "title") or _string(item, "summary"))[:MAX_TITLE_LENGTH]
    if href := _string(feed, "next_url"):
        yield href, SITEMAP_ANCHOR


def _string(item: Any, key: str) -> str:
    value = item.get(key) if isinstance(item, dict) else None
    return one_line(value.encode(errors="replace").decode()) if isinstance(value, str) else ""


def head_links(document: Document, headers: Headers, resolve: Callable[[str], tuple[str, str] | None]) -> list[Link]:
    """From Link headers, or tags in their form: the next and previous pages if the body lacks them, and one feed."""
    pages: dict[str, Link] = {}
    feeds: list[tuple[bool, int, Link]] = []
    for href, rest in (found for name, value in headers if name == "link" for found in _LINK_VALUE.findall(value)):
        fields = {name.lower(): (quoted or bare).strip() for name, quoted, bare in _PARAMETER.findall(rest)}
        relations, title = set(fields.get("rel", "").lower().split()), one_line(fields.get("title", ""))
        if relations & {"next", "prev", "previous"} and (target := resolve(href)):
            pages[target[0]] = Link(*target, title[:MAX_TITLE_LENGTH] or document.title, None)
        is_a_feed = "alternate" in relations and _FEED_TYPE.match(fields.get("type", "").lower())
        if is_a_feed and not _NO_NEW_PAGES.search(f"{href} {title}") and (target := resolve(href)):
            feeds.append(("hreflang" in fields, len(feeds), Link(*target, SITEMAP_ANCHOR, None)))
    for link in document.links if pages else ():
        pages.pop(link.url, None)
    # Further feeds are most often the same one in another format or language.
    return [*pages.values(), *([min(feeds)[2]] if feeds else [])]
