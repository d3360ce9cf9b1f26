"""The code in an HTML code block and its language, without what highlighters put around it."""

import re
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.parse.main_content import ancestors

_GUTTERS = """:is(td, div, span, a):is([class*=lineno], [class*=line-num i], [class*=linenumber i], [class*=gutter],
.ln, .lnt, .hljs-ln-numbers)"""
_BUTTONS = "pre button, button:is([class*=copy i], [class*=clip i], [aria-label*=copy i]), .copybutton, .copybtn"
_LANGUAGE = re.compile(r"\b(?:(?:language|lang|highlight-source|highlight|src)-|brush: ?|sourceCode )(\w[\w+#.-]*)")
_NOT_LANGUAGES = ("default", "none", "sourceCode", "numberSource")


def drop_gutters_and_buttons(tree: LexborHTMLParser) -> None:
    """Drop line numbers and copy buttons. A table that only sets numbers beside code becomes a <pre>."""
    for node in tree.css(_BUTTONS):
        node.decompose(recursive=False)
    for node in tree.css("button"):
        if node.text().strip().lower() in ("copy", "copy code"):
            node.decompose(recursive=False)
    for node in tree.css(_GUTTERS):
        if not re.fullmatch(r"[\d\s]*", node.text()):
            continue
        if node.tag == "td" and (table := next((it for it in ancestors(node) if it.tag == "table"), None)):
            table.attrs["data-code"] = ""
        node.decompose(recursive=False)


def is_code_block(node: LexborNode, tag: str) -> bool:
    if tag == "table":
        return "data-code" in node.attrs and not node.css_first("pre")
    return tag == "pre" or (tag == "code" and bool(node.css_first("br, div, pre")))


def code_of(block: LexborNode) -> str:
    """Lines may be ended by <br>, or be elements of their own."""
    pieces = ["\n"]
    stack: list[LexborNode | None] = [block]  # None is the end of such an element
    while stack:
        node = stack.pop()
        if node is None or node.tag in ("div", "p", "tr", "li"):
            pieces += [] if pieces[-1].endswith("\n") else ["\n"]
            stack += [None] if node else []
        if node and (text := "\n" if node.tag == "br" else node.text_content):
            pieces.append(text)
        elif node:
            stack += reversed(list(node.iter(include_text=True)))
    return "".join(pieces).replace("\xa0", " ").lstrip("\n").rstrip()


def language_of(block: LexborNode) -> str:
    for node in (*block.css("code, pre")[2::-1], block, *islice(ancestors(block), 7)):
        attributes = node.attributes
        named = attributes.get("data-lang") or attributes.get("data-language")
        for language in _LANGUAGE.findall(f"{attributes.get('class')} lang-{named or ''}"):
            if language not in _NOT_LANGUAGES:
                return str(language)
    return ""
