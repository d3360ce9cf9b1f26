"""Text that annotates other text, rewritten so that the two don't run together."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode

_ORDINAL = re.compile("st|nd|rd|th|e|er|re|ère|ème|TM|[ºª]")
_LINK_NOTICE = re.compile(r"new (?:tab|window)|external", re.IGNORECASE)


def rewrite_annotations(tree: LexborHTMLParser, html: str) -> None:
    """`html` is the tree's source, in which it is far quicker to see that there is nothing to do."""
    for hint, selector, rewrite in _RULES:
        for node in tree.css(selector) if hint.search(html) else ():
            if "data-rewritten" not in node.attrs:
                node.attrs["data-rewritten"] = ""
                rewrite(node)


def _drop(node: LexborNode) -> None:
    node.decompose(recursive=False)


def _enclose(node: LexborNode, before: str, after: str) -> None:
    node.insert_before(before)
    node.insert_after(after)


def _screen_reader_text(node: LexborNode) -> None:
    """It is dropped where it only says again what is shown beside it. Otherwise it may be all that names a link."""
    text = node.text().strip()
    for step in ("prev", "next"):
        beside = getattr(node, step)
        if beside and beside.is_text_node and not beside.text().strip():
            beside = getattr(beside, step)
        shown = beside.text().strip() if beside else ""
        replaced = shown and beside.is_element_node and beside.attributes.get("aria-hidden") == "true"
        if (replaced and re.search(r"\w", shown)) or shown == text or _LINK_NOTICE.search(text):
            return _drop(node)
    return _enclose(node, " ", " ")


def _sidenote(node: LexborNode) -> None:
    if node.text().strip():
        _enclose(node, " (", ")")


def _footnote_marker(node: LexborNode) -> None:
    if node.text().strip().isalnum():
        _enclose(node, "[", "]")
    if node.parent and node.parent.tag == "sup":
        node.parent.attrs["data-rewritten"] = ""


def _superscript(node: LexborNode) -> None:
    text = node.text().strip()
    in_link = node.parent and node.parent.tag == "a" and "#" in (node.parent.attributes.get("href") or "")
    if node.css_first("a[href]") or (in_link and not node.prev):
        _footnote_marker(node)
    elif not _ORDINAL.fullmatch(text) or not re.search(r"[\dIVX]$|\w\w$", _text_before(node)):
        _mark_script(node, "^", text)


def _subscript(node: LexborNode) -> None:
    text = node.text().strip()
    if not (text.isdigit() and re.search(r"[A-Z][a-z]?$", _text_before(node))):  # CO2 is how people write and seek it
        _mark_script(node, "_", text)


def _mark_script(node: LexborNode, sign: str, text: str) -> None:
    if not re.search(r"\w", text) or text.startswith("[") or len(text.split()) > 5:  # a sign, a reference, small print
        return
    runs_on = node.next and re.match(r"\w", node.next.text())
    if re.fullmatch(r"[-+\u2212]?\w+|\(.*\)", text) and not runs_on:
        node.insert_before(sign)
    else:
        _enclose(node, f"{sign}(", ")")


def _text_before(node: LexborNode) -> str:
    return node.prev.text()[-2:] if node.prev else ""


def _deletion(node: LexborNode) -> None:
    if node.text().strip():
        _enclose(node, "~~", "~~ " if node.next and node.next.tag == "ins" else "~~")


_RULES: list[tuple[re.Pattern[str], str, Callable[[LexborNode], None]]] = [
    (re.compile("<(?:ruby|RUBY)"), "rt, rp, rtc", _drop),
    (re.compile("tooltip"), "[role=tooltip], span:is(.tooltiptext, .tooltip-text, .tooltip-content)", _drop),
    (
        re.compile("sr-only|visually-?hidden|screen-reader-text"),
        "span:is(.sr-only, .visually-hidden, .visuallyhidden, .screen-reader-text)",
        _screen_reader_text,
    ),
    (re.compile("note"), ":is(span, small):is(.sidenote, .marginnote)", _sidenote),
    (re.compile("<(?:su[pb]|SU[PB])"), "sup", _superscript),
    (re.compile("<(?:sub|SUB)"), "sub", _subscript),
    (re.compile(r"<(?:del|s|strike|DEL|S|STRIKE)[\s>]"), ":is(del, s, strike):not(pre *, code *)", _deletion),
]
