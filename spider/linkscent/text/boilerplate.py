"""Which blocks of a web page are its furniture, not its content."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborNode

# Takes a block, and whether it is inside an article or section.
Rule = Callable[[LexborNode, bool], bool]

MAIN = "main:not([hidden]), [role=main]:not([hidden])"
FURNITURE_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "search", "dialog"})
# Not "has-sidebar" and the like, which name the content beside one.
_FURNITURE_NAME = re.compile(
    r"(?<![a-z0-9])(?<!has[_-])(?<!with[_-])(?<!no[_-])(?:nav|navbar|navigation|menu|sidebar|footer|breadcrumbs?)(?![a-z])"
)


def is_furniture(node: LexborNode, in_article: bool) -> bool:
    """Takes the page's markup at its word."""
    tag, attributes = node.tag, node.attributes
    if tag in ("nav", "dialog", "noscript") or attributes.get("role") in FURNITURE_ROLES or "hidden" in attributes:
        return True
    if tag in ("header", "footer", "aside") and not in_article:
        return not _has_headline(node)
    return _named_as_furniture(node) and _mostly_links(node) and not _has_headline(node)


def is_menu(node: LexborNode, in_article: bool) -> bool:
    """Takes it only where the block is mostly links."""
    return is_furniture(node, in_article) and _mostly_links(node)


def _named_as_furniture(node: LexborNode) -> bool:
    attributes = node.attributes
    return bool(attributes and _FURNITURE_NAME.search(f"{attributes.get('class')} {attributes.get('id')}".lower()))


def _has_headline(node: LexborNode) -> bool:
    """A site's name is often an <h1> too, but that is a link home."""
    return bool(node.css_first("article") or (node.css_first("h1") and not node.css_first("h1 a, a h1")))


def _mostly_links(node: LexborNode) -> bool:
    return 2 * sum(len(link.text(strip=True)) for link in node.css("a")) > len(node.text(strip=True))
