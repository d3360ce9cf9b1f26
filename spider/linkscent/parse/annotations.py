"""Text that annotates other text, rewritten so that the two don't run together."""

import re
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.parse.main_content import ancestors

_ORDINAL = re.compile("st|nd|rd|th|e|er|re|ère|ème|TM|[ºª]")
_LINK_NOTICE = re.compile(r"new (?:tab|window)|external link|link is external", re.IGNORECASE)


def rewrite_annotations(tree: LexborHTMLParser) -> None:
    for node in tree.css(_SELECTOR):
        attributes = node.attributes
        if "data-rewritten" not in attributes:
            node.attrs["data-rewritten"] = ""
            by_class = (_BY_CLASS[name] for name in (attributes.get("class") or "").split() if name in _BY_CLASS)
            next(by_class, _BY_TAG.get(node.tag or "", _tooltip))(node)


def _drop(node: LexborNode) -> None:
    node.decompose(recursive=False)


def _enclose(node: LexborNode, before: str, after: str) -> None:
    node.insert_before(before)
    node.insert_after(after)


def _screen_reader_text(node: LexborNode) -> None:
    """It is dropped where it only says again what is shown beside it. Otherwise it may be all that names a link."""
    text, before, after = node.text().strip(), _neighbour(node, "prev"), _neighbour(node, "next")
    shown = [it for it in (before, after) if it and it.is_element_node and it.attributes.get("aria-hidden") == "true"]
    is_twin = (before and before.text().rstrip().endswith(text)) or (after and after.text().lstrip().startswith(text))
    if is_twin or _LINK_NOTICE.search(text) or any(re.search(r"\w", it.text()) for it in shown):
        _drop(node)
    else:
        _enclose(node, " ", " " if node.next and node.next.text()[:1].isalnum() else "")


def _neighbour(node: LexborNode, side: str) -> LexborNode | None:
    beside: LexborNode | None = getattr(node, side)
    return getattr(beside, side) if beside and beside.is_text_node and not beside.text().strip() else beside


def _sidenote(node: LexborNode) -> None:
    if node.text().strip():
        _enclose(node, " (", ")")


def _tooltip(node: LexborNode) -> None:
    """One with links is kept for their sake. One with a label is the word that the label explains."""
    if node.css_first("a[href]"):
        _sidenote(node)
    elif "aria-label" not in node.attrs:
        _drop(node)


def _footnote_marker(node: LexborNode) -> None:
    if node.text().strip().isalnum():
        _enclose(node, "[", "]")


def _footnote_link(node: LexborNode) -> None:
    if not node.css_first("sup") and not (node.parent and node.parent.tag == "sup"):
        _footnote_marker(node)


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
    """The marks are elements, so that Markdown can leave them out for its own."""
    if not node.text().strip() or any(it.tag in ("pre", "code") for it in islice(ancestors(node), 4)):
        return
    if node.next and node.next.tag == "ins":
        node.insert_after(" ")
    for insert in (node.insert_before, node.insert_after):
        mark = node.parser.create_node("span")
        mark.attrs["data-text-only"] = ""
        mark.insert_child("~~")
        insert(mark)


_BY_TAG = (
    {"sup": _superscript, "sub": _subscript, "a": _footnote_link}
    | dict.fromkeys(("del", "s", "strike"), _deletion)
    | dict.fromkeys(("rt", "rp", "rtc"), _drop)
)
_BY_CLASS = (
    dict.fromkeys(("sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text"), _screen_reader_text)
    | dict.fromkeys(("sidenote", "marginnote"), _sidenote)
    | dict.fromkeys(("tooltiptext", "tooltip-text", "tooltip-content"), _tooltip)
)
# One query, so that a page with none of these costs one pass over its tree.
_SELECTOR = f"""sup, sub, del, s, strike, rt, rp, rtc, [role=tooltip], :is(.{", .".join(_BY_CLASS)}):is(span, small),
a:is([role=doc-noteref], .footnote-ref, .footnote-reference, .footnote-anchor)"""
