"""Markdown to a document, by way of HTML."""

import re
from dataclasses import replace

import yaml
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin

from linkscent.core.records import Document
from linkscent.text.html import one_line, parse_html

FRONT_MATTER = re.compile(r"\s*---[ \t]*[\r\n]+(?=\S)(.*?)(?<=[\r\n])(?:---|\.\.\.)[ \t]*(?:[\r\n]|\Z)", re.DOTALL)

_markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"]).use(anchors_plugin, max_level=6)


def parse_markdown(text: str, url: str, root: str = "") -> Document:
    front = FRONT_MATTER.match(text)
    fields = _fields(front[1]) if front else {}
    body = text[front.end() :] if front and fields else text
    document = parse_html(_markdown.render(body), url, root)
    title = next(iter(_strings(fields.get("title"))), document.title)
    return replace(document, title=title, aliases=_strings(fields.get("aliases") or fields.get("alias")))


def _fields(front_matter: str) -> dict[str, object]:
    try:
        fields = yaml.load(front_matter, yaml.BaseLoader)  # BaseLoader builds only strings, lists and dicts
    except yaml.YAMLError:
        return {}
    return {key.lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}


def _strings(field: object) -> tuple[str, ...]:
    values = field if isinstance(field, list) else [field]
    return tuple(one_line(value) for value in values if isinstance(value, str) and value.strip())
