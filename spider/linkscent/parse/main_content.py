"""Which blocks of a web page are its furniture, not its content."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborNode

Rule = Callable[[LexborNode], bool]

MARK = "\0"  # with the character after it, marks a place in a tree's text. No parsed HTML holds one.
FURNITURE_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "search", "dialog"})
_FURNITURE_TAGS, _FRAMING_TAGS = frozenset({"nav", "dialog", "noscript"}), frozenset({"header", "footer", "aside"})
TELLING_TAGS = _FURNITURE_TAGS | _FRAMING_TAGS | {"main"}
# Not "has-sidebar" and the like, which name the content beside one.
_FURNITURE_NAME = re.compile(
    r"(?<![a-z0-9])(?<!has[_-])(?<!with[_-])(?<!no[_-])(?:nav|navbar|navigation|menu|sidebar|footer|breadcrumbs?)(?![a-z])"
)
_FURNITURE_WORD = re.compile("nav|menu|sidebar|footer|breadcrumb")  # far quicker to rule out
Attributes = dict[str, str | None]


def says_main(tag: str | None, attributes: Attributes) -> bool:
    return (tag == "main" or attributes.get("role") == "main") and "hidden" not in attributes


def may_be_furniture(tag: str, attributes: Attributes) -> bool:
    """A quick test that every block which the rules below accept will pass."""
    return tag in TELLING_TAGS or _declared(attributes) or _named(attributes)


def is_furniture(node: LexborNode) -> bool:
    """Takes the page's markup at its word."""
    tag, attributes = node.tag, node.attributes
    if tag in _FURNITURE_TAGS or _declared(attributes):
        return True
    if tag in _FRAMING_TAGS and not _in_article(node):
        return not _has_headline(node)
    return _named(attributes) and _mostly_links(node) and not _has_headline(node)


def is_menu(node: LexborNode) -> bool:
    """Takes it only where the block is mostly links."""
    return is_furniture(node) and _mostly_links(node)


def text_length(node: LexborNode) -> int:
    text = node.text(strip=True)
    return len(text) - 2 * text.count(MARK)


def _declared(attributes: Attributes) -> bool:
    if attributes.get("class") in ("navheader", "navfooter"):  # DocBook's, which hold as many titles as links
        return True
    hidden = "hidden" in attributes and attributes["hidden"] != "until-found"  # which is folded content
    return hidden or attributes.get("role") in FURNITURE_ROLES


def _named(attributes: Attributes) -> bool:
    names = f"{attributes.get('class')} {attributes.get('id')}".lower()
    return bool(_FURNITURE_WORD.search(names) and _FURNITURE_NAME.search(names))


def _in_article(node: LexborNode) -> bool:
    parent = node.parent
    while parent and parent.is_element_node:
        if parent.tag in ("article", "section") or says_main(parent.tag, parent.attributes):
            return True
        parent = parent.parent
    return False


def _has_headline(node: LexborNode) -> bool:
    """A site's name is often an <h1> too, but that is a link home."""
    return bool(node.css_first("article") or (node.css_first("h1") and not node.css_first("h1 a, a h1")))


def _mostly_links(node: LexborNode) -> bool:
    return 2 * sum(map(text_length, node.css("a"))) > text_length(node)
