"""What a page tells crawlers, in `<meta>` and `<link>` tags or in headers."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from linkscent.core.records import AGENT, Document, Headers, Link

MAX_STUB_SECONDS, MAX_STUB_CHARACTERS = 15, 400
_REFRESH = re.compile(
    r"""\s*(\d{1,9}|(?=\.))[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?(?:'([^']+)|"([^"]+)|(\S.*))""", re.IGNORECASE
)
_CANONICAL = re.compile(r"""<([^<>]*)>[^<>]*?;\s*rel\s*=\s*"?canonical\b""", re.IGNORECASE)
_RULES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")

Resolve = Callable[[str], tuple[str, str] | None]


def with_directives(document: Document, headers: Headers, resolve: Resolve) -> Document:
    """`headers` may be real ones, or tags put in their form."""
    directives, links = document.directives, document.links
    for name, value in headers:
        if name == "x-robots-tag":
            rules = set(_rules_for_us(value))
            noindex, nofollow = (bool(rules & {rule, "none"}) for rule in ("noindex", "nofollow"))
            directives = directives._replace(
                noindex=directives.noindex or noindex, nofollow=directives.nofollow or nofollow
            )
        elif name == "link" and (found := _CANONICAL.search(value)) and (target := resolve(found[1])):
            directives = directives._replace(canonical=directives.canonical or target[0])
        elif name in ("refresh", "noscript-refresh") and (found := _REFRESH.match(value)):
            target = resolve(found[2] or found[3] or found[4])
            if target and target[0] != document.url:
                if name == "refresh" and int(found[1] or 0) <= MAX_STUB_SECONDS and _is_stub(document, target[0]):
                    directives = directives._replace(moved_to=target[0])
                links = (Link(*target, document.title, None), *links)
    return replace(document, directives=directives, links=links) if headers else document


def _is_stub(document: Document, target: str) -> bool:
    return len(document.text) <= MAX_STUB_CHARACTERS and all(link.url == target for link in document.links)


def _rules_for_us(value: str) -> Iterable[str]:
    """A robot's name and a colon address the rules after them to that robot alone."""
    ours = True
    for part in value.lower().split(","):
        name, colon, rest = part.strip().partition(":")
        if colon and re.fullmatch(r"[a-z][\w-]*", name) and name not in _RULES_WITH_VALUES:
            ours, part = name in (AGENT, "robots"), rest
        if ours and ":" not in part:
            yield from part.replace(";", " ").split()
