"""Markdown to a document, by way of HTML."""

import re
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.anchors.index import slugify

from linkscent.core.records import Document
from linkscent.parse.formulas import TEX
from linkscent.parse.html import parse_html
from linkscent.parse.metadata import front_matter

WIKI_LINK = re.compile(r"\[\[([^\[\]|#\n]*?)(?:#([^\[\]|\n]*?))?(?:\\?\|([^\[\]\n]*))?\]\]")
# A note that merely mentions one of these must not lose the rest of its text to it.
_SWALLOWING_TAG = re.compile(
    r"<(?=/?(title|script|style|template|textarea|select|iframe|svg|xmp|plaintext|no\w+)\b)", re.IGNORECASE
)
# It has code or a link, or is only words between escaped brackets.
_NOT_TEX = re.compile(r"`|\]\([^\s()]*[/.#]|\[\[[^][,]*\]\]|^\\[(\[][^\\^_=]*\\[)\]]$")


def markdown_as_html(text: str) -> str:
    html = _markdown.render(text[front_matter(text).text_start :])
    lower = html.lower()
    unclosed = {tag for tag in {tag.lower() for tag in _SWALLOWING_TAG.findall(html)} if f"</{tag}" not in lower}
    return _SWALLOWING_TAG.sub(lambda match: "&lt;" if match[1].lower() in unclosed else "<", html)


def parse_markdown(text: str, url: str, root: str = "") -> Document:
    return front_matter(text).applied_to(parse_html(markdown_as_html(text), url, root, whole=True))


def wiki_href(link: re.Match[str]) -> str:
    """The relative URL that a match of WIKI_LINK stands for."""
    name, heading = link[1].strip(), link[2]
    path = quote(name if not name or name.lower().endswith((".md", ".txt", ".html")) else f"{name}.md")
    return f"{path}#{slugify(heading)}" if heading else path


def _wiki_link(state: StateInline, silent: bool) -> bool:
    if not (link := WIKI_LINK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("link_open", "a", 1).attrs = {"href": wiki_href(link)}
        state.push("text", "", 0).content = link[3] or link[1] or link[2] or ""
        state.push("link_close", "a", -1)
    state.pos = link.end()
    return True


def _formula(state: StateInline, silent: bool) -> bool:
    """TeX is text as it stands: its asterisks and backslashes aren't Markdown's."""
    tex = TEX.match(state.src, state.pos, state.posMax)
    if not tex or _NOT_TEX.search(tex[0]):
        return False
    if not silent:
        state.pending += tex[0]
    state.pos = tex.end()
    return True


_markdown = (
    MarkdownIt("commonmark", {"maxNesting": 200}).enable(["table", "strikethrough"]).use(anchors_plugin, max_level=6)
)
_markdown.inline.ruler.after("link", "wiki_link", _wiki_link)
_markdown.inline.ruler.before("escape", "formula", _formula)
