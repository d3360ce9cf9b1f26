"""HTML to a document: its main text, with the places of its links and headings, and boilerplate set aside."""

import re
from collections.abc import Callable
from functools import partial

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.core.records import Document, Heading, Link
from linkscent.core.urls import resolve
from linkscent.text.boilerplate import MAIN, Rule, is_furniture, is_menu

MAX_ANCHOR_LENGTH = 300
MAX_LINKS = 20_000
MOST_PROSE_SET_ASIDE = 4  # times the content

UNSEEN_TAGS = frozenset({"head", "title", "script", "style", "template", "svg", "select", "textarea", "iframe"})
HEADING_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_BLOCKS = """address article aside blockquote caption center dd details dir div dl dt fieldset figcaption figure
dialog footer form header hr li main menu nav noscript ol p pre section summary table tr ul"""
BLOCK_TAGS = HEADING_TAGS | frozenset(_BLOCKS.split())
_SPACING_TAGS = frozenset({"br", "td", "th", "button", "label"})
_CONTROLS = re.compile(r"\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,]\s*(?:url\s*=\s*)?['"]?([^'"]+)""", re.IGNORECASE)


def one_line(text: str) -> str:
    """Text with single spaces and no control characters."""
    line = " ".join(text.split())
    return line if line.isprintable() else " ".join(without_controls(line).split())


def without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def parse_html(html: str, url: str, root: str = "", *, boilerplate: bool = True) -> Document:
    """Without `boilerplate`, everything is content."""
    tree = LexborHTMLParser(html)
    base_tag = tree.css_first("base[href]")
    base = resolve(base_tag.attributes["href"] or "", url) if base_tag else None

    def read(rule: Rule, main: list[LexborNode]) -> _Reader:
        reader = _Reader(base[0] if base else url, root, rule)
        reader.read(tree, main)
        return reader

    reader = read(is_furniture, tree.css(MAIN)) if boilerplate else read(lambda *_: False, [])
    linked = sum(len(link.anchor) for link in reader.links if link.start is None)
    if reader.furniture.length - linked > MOST_PROSE_SET_ASIDE * reader.content.length:
        # The page's markup misleads, as with an unclosed <nav> or an empty <main>.
        reader = read(is_menu, [])
    title_tag = tree.css_first("title:not(svg title)")
    title = one_line(title_tag.text()) if title_tag else ""
    title = title or next((heading.text for heading in reader.headings if heading.level == 1), "")
    text = reader.content.since(0) or reader.furniture.since(0)
    links, headings = tuple(reader.links), tuple(reader.headings)
    return Document(url, title[:MAX_ANCHOR_LENGTH], text, links, headings, code=tuple(reader.code))


class _Text:
    """Growing text. A gap is written only once words follow it, so the text never starts or ends with one."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.length = 0
        self._gap = ""

    def gap(self, gap: str) -> None:
        if len(gap) > len(self._gap):
            self._gap = gap

    def write(self, raw: str, verbatim: bool) -> None:
        piece = without_controls(raw) if verbatim else one_line(raw)
        if not verbatim and raw[:1].isspace():
            self.gap(" ")
        if piece:
            piece = self._gap + piece if self.length else piece
            self.pieces.append(piece)
            self.length += len(piece)
            self._gap = " " if not verbatim and raw[-1].isspace() else ""

    def since(self, piece: int) -> str:
        return "".join(self.pieces[piece:])


class _Reader:
    def __init__(self, base: str, root: str, is_boilerplate: Rule) -> None:
        self.content, self.furniture = _Text(), _Text()
        self.links: list[Link] = []
        self.headings: list[Heading] = []
        self.code: list[tuple[int, int]] = []
        self._base, self._root, self._is_boilerplate = base, root, is_boilerplate
        self._text = self.content
        self._verbatim = False
        self._main: set[int] = set()
        self._articles = 0

    def read(self, tree: LexborHTMLParser, main: list[LexborNode]) -> None:
        self._main = {node.mem_id for node in main if node.text(strip=True)}
        if self._main:
            self._text = self.furniture
        self._follow_embedded(tree)
        # An explicit stack, since pages nest deeper than Python recurses.
        stack: list[LexborNode | Callable[[], None]] = [tree.body] if tree.body else []
        while stack:
            node = stack.pop()
            if not isinstance(node, LexborNode):
                node()
            elif node.is_text_node:
                self._text.write(node.text_content or "", self._verbatim)
            elif node.is_element_node and node.tag not in UNSEEN_TAGS:
                stack += self._enter(node, node.tag or "")
                stack += reversed(list(node.iter(include_text=True)))

    def _follow_embedded(self, tree: LexborHTMLParser) -> None:
        """Frames and a refresh lead to pages too."""
        refreshes = (
            _REFRESH.match(meta.attributes["content"] or "") for meta in tree.css("meta[http-equiv=refresh i][content]")
        )
        hrefs = [match[1] for match in refreshes if match] + [
            frame.attributes["src"] or "" for frame in tree.css("frame[src]")
        ]
        targets = filter(None, map(self._resolve, hrefs[:MAX_LINKS]))
        self.links += [Link(*target, "", None) for target in targets]

    def _resolve(self, href: str) -> tuple[str, str] | None:
        from_root = self._root and href.startswith("/") and not href.startswith("//")
        return resolve(f".{href}", self._root) if from_root else resolve(href, self._base)

    def _enter(self, node: LexborNode, tag: str) -> list[Callable[[], None]]:
        """Open an element, and return what closes it."""
        closers: list[Callable[[], None]] = []
        if tag in BLOCK_TAGS or node.mem_id in self._main:
            closers.append(partial(self._leave_block, self._text, self._verbatim, self._articles))
            self._enter_block(node, tag)
        elif tag in _SPACING_TAGS:
            self._text.gap(" ")
        text = self._text
        if tag in HEADING_TAGS and text is self.content:
            closers.append(partial(self._add_heading, node, int(tag[1]), len(text.pieces)))
        elif tag == "pre" and text is self.content:
            closers.append(partial(self._add_code, text.length))
        elif tag in ("a", "area") and len(self.links) < MAX_LINKS:
            closers.append(partial(self._add_link, node, len(text.pieces)))
        return closers

    def _enter_block(self, node: LexborNode, tag: str) -> None:
        self._text.gap("\n\n")
        if node.mem_id in self._main:
            self._text = self.content
        elif self._text is self.content and self._is_boilerplate(node, self._articles > 0):
            self._text = self.furniture
        self._text.gap("\n\n")
        self._verbatim |= tag == "pre"
        self._articles += tag in ("article", "section") or node.mem_id in self._main

    def _leave_block(self, text: _Text, verbatim: bool, articles: int) -> None:
        self._text, self._verbatim, self._articles = text, verbatim, articles
        text.gap("\n\n")

    def _span(self, first_piece: int) -> tuple[str, int]:
        """The words written since a piece, and where they start."""
        words = self._text.since(first_piece).lstrip()
        return words.rstrip()[:MAX_ANCHOR_LENGTH], self._text.length - len(words)

    def _add_link(self, node: LexborNode, first_piece: int) -> None:
        href = node.attributes.get("href")
        if href is not None and (target := self._resolve(href)):
            anchor, start = self._span(first_piece)
            in_content = bool(anchor) and self._text is self.content
            self.links.append(Link(*target, anchor or _label(node), start if in_content else None))

    def _add_code(self, start: int) -> None:
        self.code.append((start, self.content.length))

    def _add_heading(self, node: LexborNode, level: int, first_piece: int) -> None:
        words, start = self._span(first_piece)
        if words := one_line(words).rstrip(" ¶#§"):
            self.headings.append(Heading(level, words, _section_id(node), start))


def _label(link: LexborNode) -> str:
    """What a link without words says of itself."""
    image = link.css_first("img[alt]")
    names = (link.attributes.get(name) for name in ("aria-label", "title", "alt"))
    return one_line(next(filter(None, names), image and image.attributes["alt"]) or "")[:MAX_ANCHOR_LENGTH]


def _section_id(heading: LexborNode) -> str:
    parent = heading.parent
    if parent and parent.id and "section" in (parent.tag, parent.attributes.get("class")) and not heading.id:
        return parent.id
    named = heading.css_first("[id], a[name]")
    return (named.id or named.attributes.get("name") or "") if named else ""
