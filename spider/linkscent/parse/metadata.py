"""Directives for crawlers, from `<meta>` and `<link>` tags or from headers: robots, canonical and refresh."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from selectolax.lexbor import LexborNode

from linkscent.core.records import AGENT, Document, Headers, Link

MAX_STUB_SECONDS, MAX_STUB_CHARACTERS = 15, 400
_REFRESH = re.compile(
    r"""\s*(\d{1,9}|(?=\.))[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?(?:'([^']+)|"([^"]+)|(\S.*))""", re.IGNORECASE
)
_CANONICAL = re.compile(r"""<([^<>]*)>[^<>]*?;\s*rel\s*=\s*"?canonical\b""", re.IGNORECASE)
_RULES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")

Resolve = Callable[[str], tuple[str, str] | None]


def with_directives(document: Document, headers: Headers, resolve: Resolve) -> Document:
    """The document with the directives of these headers, which may be real ones or from `tags_as_headers`."""
    directives, links = document.directives, document.links
    for name, value in headers:
        if name == "x-robots-tag":
            rules = set(_rules_for_us(value))
            if rules & {"noindex", "none"}:
                directives = directives._replace(noindex=True)
            if rules & {"nofollow", "none"}:
                directives = directives._replace(nofollow=True)
        elif name == "link" and (found := _CANONICAL.search(value)) and (target := resolve(found[1])):
            directives = directives._replace(canonical=directives.canonical or target[0])
        elif name in ("refresh", "noscript-refresh") and (found := _REFRESH.match(value)):
            target = resolve(found[2] or found[3] or found[4])
            if target and target[0] != document.url:
                if name == "refresh" and int(found[1] or 0) <= MAX_STUB_SECONDS and _is_stub(document, target[0]):
                    directives = directives._replace(moved_to=target[0])
                links = (Link(*target, document.title, None), *links)
    return replace(document, directives=directives, links=links) if headers else document


def tags_as_headers(tags: Iterable[LexborNode]) -> Iterable[tuple[str, str]]:
    """The headers that `<meta>` and `<link>` tags are equivalent to."""
    for node in tags:
        fields = {name: (value or "").strip() for name, value in node.attributes.items()}
        name = (fields.get("name") or fields.get("http-equiv") or fields.get("rel", "")).lower()
        if name in ("robots", AGENT, "x-robots-tag"):
            yield "x-robots-tag", fields.get("content", "")
        elif name == "refresh":
            without_scripts = node.parent and node.parent.tag == "noscript"
            yield "noscript-refresh" if without_scripts else "refresh", fields.get("content", "")
        elif name == "canonical" and fields.get("href"):
            yield "link", f"<{fields['href']}>; rel=canonical"


def _is_stub(document: Document, target: str) -> bool:
    return len(document.text) <= MAX_STUB_CHARACTERS and all(link.url == target for link in document.links)


def _rules_for_us(value: str) -> Iterable[str]:
    """A robot's name and a colon address the rules after them to that robot alone."""
    ours = True
    for part in value.lower().split(","):
        name, colon, rest = part.strip().partition(":")
        if colon and re.fullmatch(r"[a-z][\w-]*", name) and name not in _RULES_WITH_VALUES:
            ours = name in (AGENT, "robots")
            part = rest
        if ours and ":" not in part:
            yield from part.replace(";", " ").split()
