"""A page as Markdown: its main content, with its formulas and code intact, and nothing that a viewer would run."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from linkscent.core.records import Document, RawPage
from linkscent.core.urls import without_trackers
from linkscent.parse.article import Article, read_article
from linkscent.parse.document import parse
from linkscent.parse.markdown import has_raw_html
from linkscent.text.control_characters import without_controls

_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~]|^(?:[#+=-]|\d+(?=[.)]))", re.MULTILINE)
# The converter escapes these wherever they stand. Inside words and numbers they mean nothing, so they are masked.
_SIGNS, _PLACEHOLDERS = "-._=+", "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4"
_HARMLESS = re.compile(r"(?<=[^\W_])(?:[-=+]|[._](?=[^\W_]))|(?<=[\w,] )[-=+](?= )|(?:(?<=[a-z,] )|(?<=\d\.))\d+\.")
_HIDE, _SHOW = str.maketrans(_SIGNS, _PLACEHOLDERS), str.maketrans(_PLACEHOLDERS, _SIGNS)
_LAYOUT_TABLE = "td :is(h1, h2, h3, table)"
_TABLE_TAG = re.compile(r"<(/?)(?:table|tbody|thead|tr|td|th)\b")
_TEXT = re.compile(">[^<]+")
_DROPPED = ["audio", "video", "object", "embed", "canvas", "input", "base", "meta", "link"]
_OPTIONS = ConversionOptions(
    escape_asterisks=True,
    escape_underscores=True,
    escape_misc=True,
    extract_metadata=False,
    compact_tables=True,
    preprocessing=PreprocessingOptions(enabled=False),
)


def as_markdown(page: RawPage, *, links: bool = True) -> str:
    """A page of any supported type. Without `links`, links and images leave their text and no address."""
    article = read_article(page)
    return article_as_markdown(article, links=links) if article else document_as_markdown(parse(page))


def article_as_markdown(article: Article, *, links: bool = True) -> str:
    """It changes the article's tree."""
    tree = article.tree
    for name in ("href", "src"):
        for node in tree.css(f"[{name}]"):
            _make_absolute(node, name, article, links)
    for node in tree.css("[alt]"):
        node.attrs["alt"] = " ".join(_SYNTAX.sub(" ", node.attributes["alt"] or "").split())
    for node in tree.css("[title]"):
        del node.attrs["title"]
    tree.unwrap_tags(["button"])
    tree.strip_tags(_DROPPED)
    html = tree.body.html or "" if tree.body else ""
    if tree.css_first(_LAYOUT_TABLE):  # a row of Markdown can't hold such things
        html = _TABLE_TAG.sub(r"<\1div", html)
    html = _TEXT.sub(_with_signs_hidden, re.sub(f"[{_PLACEHOLDERS}]", "", html))
    markdown = without_controls(convert(html, _OPTIONS).content or "").translate(_SHOW).strip()
    return escaped(article.text) if has_raw_html(markdown) else markdown


def document_as_markdown(document: Document) -> str:
    """For a PDF or plain text, which has no tree."""
    return escaped(document.text)


def escaped(text: str) -> str:
    """Plain text that Markdown shows as it is."""
    return _SYNTAX.sub(lambda found: f"{found[0]}\\" if found[0].isdigit() else f"\\{found[0]}", text)


def _with_signs_hidden(text: re.Match[str]) -> str:
    return _HARMLESS.sub(lambda found: found[0].translate(_HIDE), text[0])


def _make_absolute(node: LexborNode, name: str, article: Article, links: bool) -> None:
    target = links and article.resolve(node.attributes.get(name) or "")
    if node.tag == "a" and node.text().strip() in ("¶", "#", "§"):
        node.decompose(recursive=False)
    elif target:
        node.attrs[name] = without_trackers(target[0]) + (f"#{target[1]}" if target[1] else "")
    elif node.tag == "a":
        node.unwrap()
    else:
        del node.attrs[name]
