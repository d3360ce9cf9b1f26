"""Rules that separate a web page's main content from its boilerplate, such as menus and footers."""

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

BOILERPLATE_ROLES = frozenset(
    {"navigation", "banner", "contentinfo", "complementary", "search", "dialog", "alertdialog"}
)
_BOILERPLATE_TAGS = frozenset({"nav", "dialog", "noscript"})
_MARGIN_TAGS = frozenset({"header", "footer", "aside"})  # boilerplate, except in an article
LANDMARK_TAGS = _BOILERPLATE_TAGS | _MARGIN_TAGS | {"main"}
# Not "has-sidebar" and the like, which name the content beside one.
_BOILERPLATE_NAME = re.compile(
    r"(?<![a-z0-9])(?<!has[_-])(?<!with[_-])(?<!no[_-])(?:nav|navbar|navigation|menu|sidebar|footer|breadcrumbs?)(?![a-z])"
)
# Not every name with "cookie" in it, since recipes and manuals have those too.
_CONSENT_NAME = re.compile(
    r"(?<!tag-)(?<!category-)(?:consent|gdpr|onetrust|didomi|usercentrics)"
    r"|cookies?[_-]{0,2}(?:banner|bar|bot|box|dialog|hint|info|law|message|modal|noti|overlay|policy|popup|warning)"
    r"|(?<![\w-])cookies?(?![\w-])"
)
_CONTROLS = 'button, input, [role=button], [onclick], a[href="#"], a[href^="javascript:"], a:not([href], [id], [name])'
_BOILERPLATE_WORD = re.compile("nav|menu|sidebar|footer|breadcrumb|cookie|consent|gdpr|onetrust|didomi|usercentrics")
OUTERMOST_ASIDES = "aside:not(aside aside)"
MAX_ANCESTORS, MAX_HEADLINES = 50, 10
MAX_BANNER_LENGTH = 3000
MIN_ASIDE_ARTICLE = 300  # characters

SENTINEL = "\0"  # with the character after it, stands for a tag in a tree's text. Parsed HTML never has one.

Attributes = dict[str, str | None]


def is_main(tag: str | None, attributes: Attributes) -> bool:
    return (tag == "main" or attributes.get("role") == "main") and "hidden" not in attributes


def may_be_boilerplate(tag: str, attributes: Attributes) -> bool:
    """A quick filter that passes every block which `is_boilerplate` could accept."""
    return (
        tag in LANDMARK_TAGS or _has_boilerplate_role(attributes) or bool(_BOILERPLATE_WORD.search(_names(attributes)))
    )


def is_boilerplate(node: LexborNode) -> bool:
    """Judge a block by its tag, role, class and id."""
    tag, attributes = node.tag, node.attributes
    if tag in _BOILERPLATE_TAGS or _has_boilerplate_role(attributes) or _is_consent_banner(node):
        return True
    if tag in _MARGIN_TAGS and "footnote" not in _names(attributes) and not _in_article(node):
        return not _has_headline(node)
    return bool(_BOILERPLATE_NAME.search(_names(attributes))) and _mostly_links(node) and not _has_headline(node)


def is_menu(node: LexborNode) -> bool:
    """A stricter rule for pages with misleading tags: the block must also be mostly links."""
    return _is_consent_banner(node) or (is_boilerplate(node) and _mostly_links(node))


def holds_article(aside: LexborNode, content_length: int, content_has_headline: bool) -> bool:
    """Whether the paragraphs in an <aside> outweigh what was taken for the page's content."""
    least = max(MIN_ASIDE_ARTICLE, content_length * (2 if content_has_headline else 1))
    return sum(map(text_length, aside.css("p"))) > least and not _mostly_links(aside)


def text_length(node: LexborNode) -> int:
    text = node.text(strip=True)
    return len(text) - 2 * text.count(SENTINEL)


def _has_boilerplate_role(attributes: Attributes) -> bool:
    if attributes.get("class") in ("navheader", "navfooter"):  # DocBook's, which hold as many titles as links
        return True
    hidden = "hidden" in attributes and attributes["hidden"] != "until-found"  # which is folded content
    if "itemscope" in attributes and "display:none" in (attributes.get("style") or "").replace(" ", ""):
        return True  # microdata for search engines, which often repeats the article
    return hidden or attributes.get("role") in BOILERPLATE_ROLES


def _names(attributes: Attributes) -> str:
    return f"{attributes.get('class')} {attributes.get('id')}".lower()


def _is_consent_banner(node: LexborNode) -> bool:
    """A section about cookies has such an id too, but it starts with a heading and has nothing to press."""
    if node.tag in ("a", "span", "dt", "li") or not _CONSENT_NAME.search(_names(node.attributes)):
        return False
    if node.css_first("main, article, h1, pre") or text_length(node) > MAX_BANNER_LENGTH:
        return False
    return bool(
        node.css_first(_CONTROLS) or (not node.css_first("h2, h3, h4, h5, h6") and "cookie" in node.text().lower())
    )


def _in_article(node: LexborNode) -> bool:
    nearest = islice(ancestors(node), MAX_ANCESTORS)
    return any(it.tag in ("article", "section") or is_main(it.tag, it.attributes) for it in nearest)


def ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) and parent.is_element_node:
        yield parent
        node = parent


def _has_headline(node: LexborNode) -> bool:
    """A site's name is often an <h1> too, but that is a link home."""
    if node.css_first("article"):
        return True
    headlines = node.css("h1")[:MAX_HEADLINES]  # a selector such as "a h1" would read every ancestor of each
    around = (it.tag for headline in headlines for it in islice(ancestors(headline), MAX_ANCESTORS))
    return bool(headlines) and not any(it.css_first("a") for it in headlines) and "a" not in around


def _mostly_links(node: LexborNode) -> bool:
    return 2 * sum(map(text_length, node.css("a"))) > text_length(node)
