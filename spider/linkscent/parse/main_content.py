"""Rules that separate a web page's main content from its boilerplate, such as menus and footers."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

BOILERPLATE_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "search", "dialog"})
_BOILERPLATE_TAGS = frozenset({"nav", "dialog", "noscript"})
_MARGIN_TAGS = frozenset({"header", "footer", "aside"})  # boilerplate, except in an article
LANDMARK_TAGS = _BOILERPLATE_TAGS | _MARGIN_TAGS | {"main"}
# Not "has-sidebar" and the like, which name the content beside one.
_BOILERPLATE_NAME = re.compile(
    r"(?<![a-z0-9])(?<!has[_-])(?<!with[_-])(?<!no[_-])(?:nav|navbar|navigation|menu|sidebar|footer|breadcrumbs?)(?![a-z])"
)
_BOILERPLATE_WORD = re.compile("nav|menu|sidebar|footer|breadcrumb")  # far quicker to rule out

SENTINEL = "\0"  # with the character after it, stands for a tag in a tree's text. Parsed HTML never has one.

Attributes = dict[str, str | None]


def is_main(tag: str | None, attributes: Attributes) -> bool:
    return (tag == "main" or attributes.get("role") == "main") and "hidden" not in attributes


def may_be_boilerplate(tag: str, attributes: Attributes) -> bool:
    """A quick filter that passes every block which `is_boilerplate` could accept."""
    return tag in LANDMARK_TAGS or _has_boilerplate_role(attributes) or _has_boilerplate_name(attributes)


def is_boilerplate(node: LexborNode) -> bool:
    """Judge a block by its tag, role, class and id."""
    tag, attributes = node.tag, node.attributes
    if tag in _BOILERPLATE_TAGS or _has_boilerplate_role(attributes):
        return True
    if tag in _MARGIN_TAGS and not _in_article(node):
        return not _has_headline(node)
    return _has_boilerplate_name(attributes) and _mostly_links(node) and not _has_headline(node)


def is_menu(node: LexborNode) -> bool:
    """A stricter rule for pages with misleading tags: the block must also be mostly links."""
    return is_boilerplate(node) and _mostly_links(node)


def text_length(node: LexborNode) -> int:
    text = node.text(strip=True)
    return len(text) - 2 * text.count(SENTINEL)


def _has_boilerplate_role(attributes: Attributes) -> bool:
    if attributes.get("class") in ("navheader", "navfooter"):  # DocBook's, which hold as many titles as links
        return True
    hidden = "hidden" in attributes and attributes["hidden"] != "until-found"  # which is folded content
    return hidden or attributes.get("role") in BOILERPLATE_ROLES


def _has_boilerplate_name(attributes: Attributes) -> bool:
    names = f"{attributes.get('class')} {attributes.get('id')}".lower()
    return bool(_BOILERPLATE_WORD.search(names) and _BOILERPLATE_NAME.search(names))


def _in_article(node: LexborNode) -> bool:
    return any(it.tag in ("article", "section") or is_main(it.tag, it.attributes) for it in ancestors(node))


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) and parent.is_element_node:
        yield parent
        node = parent


def _has_headline(node: LexborNode) -> bool:
    """A site's name is often an <h1> too, but that is a link home."""
    return bool(node.css_first("article") or (node.css_first("h1") and not node.css_first("h1 a, a h1")))


def _mostly_links(node: LexborNode) -> bool:
    return 2 * sum(map(text_length, node.css("a"))) > text_length(node)
