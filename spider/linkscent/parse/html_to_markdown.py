"""A stored page as clean Markdown: its main content, with absolute links, and nothing that a viewer would run."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from linkscent.core.records import HTML, MARKDOWN, RawPage
from linkscent.core.urls import without_trackers
from linkscent.parse.document import kind_of, page_source
from linkscent.parse.html import AnnotatedTree, extract_main_content
from linkscent.parse.main_content import SENTINEL, ancestors
from linkscent.parse.markdown import has_raw_html, markdown_as_html
from linkscent.text.control_characters import without_controls

_SENTINELS = re.compile(f"{SENTINEL}.")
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


def as_markdown(page: RawPage) -> str:
    """Empty for a page that has no markup to keep, or whose text the converter would let out as HTML."""
    if (kind := kind_of(page)) not in (HTML, MARKDOWN):
        return ""
    text, encoding, _ = page_source(page)
    annotated = AnnotatedTree(markdown_as_html(text) if kind == MARKDOWN else text, page.url, encoding=encoding)
    found = extract_main_content(annotated)
    for node in found.excluded:
        node.decompose(recursive=False)
    for name in ("href", "src"):
        for node in annotated.tree.css(f"[{name}]"):
            _make_absolute(node, name, annotated)
    for node in annotated.tree.css("[alt]"):
        node.attrs["alt"] = " ".join(_SYNTAX.sub(" ", node.attributes["alt"] or "").split())
    for node in annotated.tree.css("[title]"):
        del node.attrs["title"]
    annotated.tree.unwrap_tags(["button"])
    annotated.tree.strip_tags(_DROPPED)
    main = [annotated.spans[number][0] for number in sorted(found.main)]
    main_ids = {node.mem_id for node in main}
    outermost = [node for node in main if not any(it.mem_id in main_ids for it in ancestors(node))]
    html = "".join(node.html or "" for node in outermost or filter(None, [annotated.tree.body]))
    if annotated.tree.css_first(_LAYOUT_TABLE):  # a row of Markdown can't hold such things
        html = _TABLE_TAG.sub(r"<\1div", html)
    html = _TEXT.sub(_with_signs_hidden, re.sub(f"[{_PLACEHOLDERS}]", "", _SENTINELS.sub("", html)))
    markdown = without_controls(convert(html, _OPTIONS).content or "").translate(_SHOW).strip()
    return "" if has_raw_html(markdown) else markdown


def escaped(text: str) -> str:
    """Plain text that Markdown shows as it is."""
    return _SYNTAX.sub(lambda found: f"{found[0]}\\" if found[0].isdigit() else f"\\{found[0]}", text)


def _with_signs_hidden(text: re.Match[str]) -> str:
    return _HARMLESS.sub(lambda found: found[0].translate(_HIDE), text[0])


def _make_absolute(node: LexborNode, name: str, annotated: AnnotatedTree) -> None:
    target = annotated.resolve(node.attributes.get(name) or "")
    if node.tag == "a" and _SENTINELS.sub("", node.text()).strip() in ("¶", "#", "§"):
        node.decompose(recursive=False)
    elif target:
        node.attrs[name] = without_trackers(target[0]) + (f"#{target[1]}" if target[1] else "")
    elif node.tag == "a":
        node.unwrap()
    else:
        del node.attrs[name]
