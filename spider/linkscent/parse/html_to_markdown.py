"""A page as Markdown: its main content, with its formulas and code intact, and nothing that a viewer would run."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from urllib.parse import quote

from selectolax.lexbor import LexborNode

from linkscent.core.records import Document, RawPage
from linkscent.core.urls import without_trackers
from linkscent.parse import inline_markdown as inline
from linkscent.parse.article import Article, read_article
from linkscent.parse.code_blocks import code_of, is_code_block, language_of
from linkscent.parse.document import parse
from linkscent.parse.html import BLOCK_TAGS, HEADING_TAGS
from linkscent.parse.inline_markdown import Run
from linkscent.text.control_characters import without_controls

MAX_NESTING = 16  # of lists, quotations and tables. Deeper ones are written as paragraphs.
MAX_SPAN = 50  # columns that the merged cells of a row may add
MAX_CELL_BLOCKS = 8  # a table with a longer cell lays out the page

_STYLES = (
    dict.fromkeys(("b", "strong"), inline.BOLD)
    | dict.fromkeys(("i", "em", "var"), inline.ITALIC)
    | dict.fromkeys(("del", "s", "strike"), inline.STRUCK)
    | dict.fromkeys(("code", "kbd", "samp", "tt"), inline.CODE)
)
_CONTAINERS = HEADING_TAGS | {"ul", "ol", "menu", "dl", "blockquote", "table"}
_BREAKS = BLOCK_TAGS | {"td", "th"}
_PERMALINKS = frozenset({"¶", "#", "§", "↩", "↩\ufe0e"})
Styles = tuple[str, ...]


def as_markdown(page: RawPage, *, links: bool = True) -> str:
    """A page of any supported type. Without `links`, a link leaves only its text, and images are left out."""
    article = read_article(page)
    return article_as_markdown(article, links=links) if article else document_as_markdown(parse(page))


def article_as_markdown(article: Article, *, links: bool = True) -> str:
    blocks = _BlockWriter(article, links).blocks(filter(None, [article.tree.body]), (), 0)
    return inline.with_dollars("\n\n".join(blocks))


def document_as_markdown(document: Document) -> str:
    """For a PDF or plain text, which has no tree. Its headings and its code are whole blocks of its text."""
    text, blocks, done = document.text, [], 0
    spans = [(heading.start, heading.start + len(heading.text), heading.level) for heading in document.headings]
    for start, end, level in sorted([*spans, *((start, end, 0) for start, end in document.code)]):
        block = _heading(level, escaped(text[start:end])) if level else _fenced(text[start:end], "")
        blocks += [escaped(text[done:start].strip("\n")), block]
        done = end
    return "\n\n".join(filter(None, [*blocks, escaped(text[done:].strip("\n"))]))


def escaped(text: str) -> str:
    """Plain text that Markdown shows as it is."""
    return "\n\n".join(map(inline.plain_paragraph, without_controls(text).split("\n\n")))


class _BlockWriter:
    def __init__(self, article: Article, links: bool) -> None:
        self._resolve = article.resolve if links else lambda _: None

    def blocks(self, nodes: Iterable[LexborNode], styles: Styles, depth: int) -> list[str]:
        """`styles` are those of the inline elements around the nodes, and `depth` counts the containers."""
        blocks: list[str] = []
        for is_run, group in groupby(self._walk(nodes, styles, depth), lambda piece: isinstance(piece, Run)):
            pieces = list(group)
            runs = [piece for piece in pieces if isinstance(piece, Run)]
            blocks += [inline.paragraph(runs)] if is_run else map(str, pieces)
        return list(filter(None, blocks))

    def _walk(self, nodes: Iterable[LexborNode], styles: Styles, depth: int) -> Iterator[Run | str]:
        """Runs of text and finished blocks. An empty block only ends a paragraph."""
        stack: list[tuple[LexborNode | None, Styles]] = [(node, styles) for node in reversed(list(nodes))]
        while stack:
            node, styles = stack.pop()
            if node is None:
                yield ""
            elif node.is_text_node:
                yield from [Run(styles, text)] if (text := without_controls(node.text_content or "")) else ()
            elif not node.is_element_node:
                continue
            elif (whole := self._whole(node, styles, depth)) is not None:
                yield from whole
            else:
                inner = self._styles_within(node, styles)
                children = [(child, inner) for child in node.iter(include_text=True)][::-1]
                if node.tag in ("button", "label", "legend") or "-" in (node.tag or ""):  # a box, as in the text
                    yield Run(styles, " ")
                stack += [(None, ()), *children, (None, ())] if node.tag in _BREAKS else children

    def _whole(self, node: LexborNode, styles: Styles, depth: int) -> Iterable[Run | str] | None:
        """What an element becomes, or None if it is only what its children become."""
        tag, attributes = node.tag or "", node.attributes
        if "data-text-only" in attributes or (tag == "a" and node.text().strip() in _PERMALINKS):
            return []
        if "data-formula" in attributes:
            return [Run(_with_style(styles, inline.FORMULA), without_controls(node.text()) or " ")]
        if tag == "img":
            url = self._url(attributes.get("src")) or self._url(attributes.get("data-src"))
            description = without_controls(attributes.get("alt") or "")
            return [Run((*_outside_code(styles), inline.IMAGE), f"{url} {description}")] if url else []
        if tag == "br":
            return [""] if node.next and node.next.tag == "br" else [Run(styles, inline.LINE_BREAK)]
        if tag == "hr":
            return ["***"]
        if is_code_block(node, tag):
            return [_fenced(without_controls(code_of(node)), language_of(node))]
        return ["", *self._container(node, styles, depth + 1)] if tag in _CONTAINERS and depth < MAX_NESTING else None

    def _styles_within(self, node: LexborNode, styles: Styles) -> Styles:
        if node.tag == "a" and (url := self._url(node.attributes.get("href"))):
            return (url, *(style for style in styles if not inline.is_link(style)))
        return _with_style(styles, _STYLES[node.tag]) if node.tag in _STYLES else styles

    def _url(self, href: str | None) -> str:
        if not href or not (target := self._resolve(href)):
            return ""
        url = without_trackers(target[0]) + (f"#{target[1]}" if target[1] else "")
        return re.sub(r"[()]", r"\\\g<0>", quote(url, "%/:?#[]@!&'()*+,;=~", errors="replace"))

    def _container(self, node: LexborNode, styles: Styles, depth: int) -> list[str]:
        if node.tag == "table":
            return self._table(node, styles, depth)
        if node.tag in ("ul", "ol", "menu", "dl"):
            return [self._list(node, styles, depth)]
        blocks = self.blocks(node.iter(include_text=True), styles, depth)
        if node.tag == "blockquote":
            return [_indented("\n\n".join(blocks), "> ", "> ")] if blocks else []
        if not blocks or node.css_first("pre, code br, code div, ul, ol, menu, dl, table, blockquote"):
            return blocks  # a heading that was never closed
        return [_heading(int((node.tag or "")[1]), blocks[0].lstrip("# ")), *blocks[1:]]

    def _list(self, node: LexborNode, styles: Styles, depth: int) -> str:
        """A definition list becomes a list of its terms, each with its definitions below it."""
        items: list[list[LexborNode]] = [[]]
        for child in _children(node, through=("div",)):
            if child.tag in ("li", "dt"):
                items.append([])
            items[-1].append(child)
        start = _number(node, "start", 10**6)
        contents = [self.blocks(item, styles, depth) for item in items]
        markers = (f"{start + at}. " if node.tag == "ol" else "- " for at in range(len(items)))
        listed = [_item(marker, blocks) for marker, blocks in zip(markers, contents[1:], strict=False) if blocks]
        return "\n\n".join(filter(None, [*contents[0], "\n".join(listed)]))

    def _table(self, node: LexborNode, styles: Styles, depth: int) -> list[str]:
        parts = list(_children(node, through=("thead", "tbody", "tfoot")))
        caption = self.blocks([part for part in parts if part.tag == "caption"], styles, depth)
        cells = [[cell for cell in part.iter() if cell.tag in ("td", "th")] for part in parts if part.tag == "tr"]
        rows = [[(cell, self.blocks([cell], styles, depth)) for cell in row] for row in cells]
        longest = max((len(blocks) for row in rows for _, blocks in row), default=0)
        has_blocks = node.css_first("td :is(h1, h2, h3, table), pre, code br, code div")  # which no cell can hold
        if max(map(len, rows), default=0) > 1 and 0 < longest <= MAX_CELL_BLOCKS and not has_blocks:
            return [*caption, _grid(rows)]
        contents = [[block for _, blocks in row for block in blocks] for row in rows]
        if cells and len(cells[0]) > 1 and cells[0][0].tag == "th":
            return [*caption, "\n".join(_item("- ", blocks) for blocks in contents if blocks)]
        return [*caption, *(block for blocks in contents for block in blocks)]


def _with_style(styles: Styles, style: str) -> Styles:
    """Code holds no other style."""
    return styles if style in styles or inline.CODE in styles else (*styles, style)


def _outside_code(styles: Styles) -> Styles:
    return tuple(style for style in styles if style != inline.CODE)


def _children(node: LexborNode, through: tuple[str, ...]) -> Iterator[LexborNode]:
    for child in node.iter(include_text=True):
        is_wrapper = child.tag in through and any(inner.tag in ("li", "dt", "tr") for inner in child.iter())
        yield from child.iter(include_text=True) if is_wrapper else [child]


def _number(node: LexborNode, attribute: str, at_most: int) -> int:
    digits = re.match("[0-9]{1,9}", node.attributes.get(attribute) or "")
    return min(int(digits[0]), at_most) if digits else 1


def _heading(level: int, text: str) -> str:
    text = re.sub(r"^(\d+)\\(?=[.)])", r"\1", text.replace("  \n", " "))  # its number can't start a list
    return f"{'#' * level} " + re.sub(" (?=#+$)", r" \\", text)


def _fenced(code: str, language: str) -> str:
    fence = inline.backticks(code, 3)
    return f"{fence}{language}\n{code}\n{fence}" if code else ""


def _item(marker: str, blocks: list[str]) -> str:
    text = blocks[0] + "".join(("\n" if block.startswith(("- ", "1. ")) else "\n\n") + block for block in blocks[1:])
    return _indented(text, marker, " " * len(marker))


def _indented(text: str, first: str, others: str) -> str:
    head, *lines = text.split("\n")
    return "\n".join([first + head, *(others + line if line else others.rstrip() for line in lines)])


def _grid(rows: list[list[tuple[LexborNode, list[str]]]]) -> str:
    """A merged cell's text is in the first place that it covers. The first row is the header, which Markdown needs."""
    lines: list[list[str]] = []
    covered_until: dict[int, int] = {}  # by column, the first row that is free again
    for number, row in enumerate(rows):
        line: list[str] = []
        for cell, blocks in row:
            while covered_until.get(len(line), 0) > number:
                line.append("")
            span = _number(cell, "colspan", MAX_SPAN) if len(line) < MAX_SPAN else 1
            for column in range(len(line), min(len(line) + span, MAX_SPAN)):
                covered_until[column] = number + _number(cell, "rowspan", len(rows))
            text = "<br>".join(filter(None, map(str.strip, "\n".join(blocks).split("\n"))))
            line += [text.replace("|", r"\|"), *[""] * (span - 1)]
        lines += [line] if line else []
    width = max(map(len, lines))
    lines[:1] = [lines[0] + [""] * (width - len(lines[0])), ["---"] * width]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
