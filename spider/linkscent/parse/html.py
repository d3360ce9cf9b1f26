"""HTML to a document: its main text, with the places of its links and headings."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal
from urllib.parse import quote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.core.records import AGENT, Directives, Document, Heading, Link
from linkscent.core.urls import host_of, resolve
from linkscent.parse.main_content import (
    MARK,
    TELLING_TAGS,
    Attributes,
    Rule,
    is_furniture,
    is_menu,
    may_be_furniture,
    says_main,
    text_length,
)
from linkscent.parse.metadata import with_directives
from linkscent.text.cleanup import one_line, without_controls

MAX_LINKS = 20_000

_UNSEEN = "title script style template svg select textarea iframe noframes noembed annotation"
UNSEEN_TAGS = frozenset(_UNSEEN.split())
HEADING_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_BLOCKS = """address article aside blockquote caption center dd details dir div dl dt fieldset figcaption figure
dialog footer form header hr li main menu nav noscript ol p pre section summary table tr ul"""
BLOCK_TAGS = HEADING_TAGS | frozenset(_BLOCKS.split())
_SPACES = {"br": "\n", "td": " ", "th": " ", "button": " ", "label": " ", "legend": " "}
_DECLARING = "body [role], body [hidden]"
_SILENT_TAGS = UNSEEN_TAGS | {"base", "meta", "link", "frame"}
_NOTABLE_TAGS = BLOCK_TAGS | _SILENT_TAGS | _SPACES.keys() | {"a", "area"}

BREAK, _OPEN, _CLOSE = f"{MARK}|", f"{MARK}(", f"{MARK})"
EVENT = re.compile(f"{MARK}([()])")
_PLAIN_HREF = re.compile(r"(?:https?://|(?!\w+:))[\w/.][!$-~]{0,300}(?:#[\w.:-]*)?", re.ASCII)
_resolve_shared = lru_cache(maxsize=2**13)(resolve)

Role = Literal["main", "suspect", "outline"]  # a suspect may be furniture


class Markup:
    """A parsed page with its marks in. `root` is where links that begin with "/" start from, in a folder."""

    def __init__(self, html: str, url: str, root: str = "", encoding: str = "utf-8") -> None:
        self.tree, self.url = LexborHTMLParser(html), url
        self.spans: list[tuple[LexborNode, str]] = []  # one for each _OPEN, in order, with its tag
        self.roles: dict[int, Role] = {}  # of the spans that are blocks
        self.others: list[tuple[LexborNode, str]] = []  # tags that show no text, but may say something
        self._root, self._base, self._encoding = root, url, encoding
        # Only the body's text is read, so a mark anywhere else would put the spans out of step.
        for part in filter(lambda part: part.tag != "body", self.tree.root.iter() if self.tree.root else ()):
            self.others += [(node, tag) for node in part.traverse() if (tag := node.tag) in _SILENT_TAGS]
        self._mark_body(
            {node.mem_id for node in self.tree.css(_DECLARING)} if "role=" in html or "hidden" in html else set()
        )
        bases = (node.attributes.get("href") for node, tag in self.others if tag == "base")
        if base := resolve(next((href for href in bases if href is not None), ""), url):
            self._base = base[0]
        self._folder = self._base.partition("?")[0].rpartition("/")[0] + "/"
        self.title = next((one_line(node.text()) for node, tag in self.others if tag == "title"), "")
        for node, tag in self.others:
            if tag in UNSEEN_TAGS:
                node.decompose(recursive=False)

    def _mark_body(self, declaring: set[int]) -> None:
        """`declaring` holds the elements that say what they are for, as any element may."""
        unseen, links = set[int](), 0
        for node in self.tree.body.traverse() if self.tree.body else ():
            tag = node.tag or ""
            if (tag not in _NOTABLE_TAGS and "-" not in tag and not declaring) or (unseen and node.mem_id in unseen):
                continue
            if tag in BLOCK_TAGS:
                if not self._mark_role(node, tag, BREAK):
                    node.insert_before(BREAK)
                    node.insert_after(BREAK)
            elif tag in _SILENT_TAGS:
                self.others.append((node, tag))
                unseen.update([inner.mem_id for inner in node.traverse()] if tag in UNSEEN_TAGS else ())
            elif tag in ("a", "area"):
                if links < MAX_LINKS and "href" in node.attrs:
                    links += 1
                    self._mark_span(node, tag, "")
            else:
                if tag in _SPACES or "-" in tag:  # a custom element is most often a box
                    node.insert_before(_SPACES.get(tag, " "))
                if node.mem_id in declaring:
                    self._mark_role(node, tag, "")

    def _mark_role(self, node: LexborNode, tag: str, gap: str) -> bool:
        if role := _role(tag, node.attributes):
            self.roles[len(self.spans)] = role
            self._mark_span(node, tag, gap)
        return bool(role)

    def _mark_span(self, node: LexborNode, tag: str, gap: str) -> None:
        self.spans.append((node, tag))
        node.insert_before(_OPEN + gap)
        node.insert_after(_CLOSE + gap)

    def resolve(self, href: str) -> tuple[str, str] | None:
        if self._root and href.startswith("/") and not href.startswith("//"):
            return resolve(f".{href}", self._root)
        if not href.isascii() and not self._encoding.startswith("utf"):
            href = re.sub(r"^([^?#]*\?)([^#]*)", self._encoded_query, href)
        if _PLAIN_HREF.fullmatch(href):  # it doesn't depend on the page's own name, so a site's pages can share it
            address, _, fragment = href.partition("#")
            return (target := _resolve_shared(address, self._folder)) and (target[0], fragment)
        return resolve(href, self._base)

    def _encoded_query(self, parts: re.Match[str]) -> str:
        """As browsers do, in the page's own encoding."""
        return parts[1] + re.sub(r"[^\x00-\x7f]+", lambda run: quote(run[0], "", self._encoding, "replace"), parts[2])


def _role(tag: str, attributes: Attributes) -> Role | None:
    """None for a plain block."""
    if attributes or tag in TELLING_TAGS:
        if says_main(tag, attributes):
            return "main"
        if may_be_furniture(tag, attributes):
            return "suspect"
    return "outline" if tag in HEADING_TAGS or tag == "pre" else None


MAX_ANCHOR_LENGTH = 300
MOST_PROSE_SET_ASIDE = 4  # times the content
MAX_SHELL_CHARACTERS = 150  # all that a page shows before its scripts have run

_ASKS_FOR_SCRIPT = re.compile(r"(?:enabl|turn on|requir|need)\w* (?:\w+ ){0,3}javascript", re.IGNORECASE)


def parse_html(html: str, url: str, root: str = "", *, encoding: str = "utf-8", boilerplate: bool = True) -> Document:
    """Without `boilerplate`, everything is content."""
    markup = Markup(html, url, root, encoding)
    reader = read_content(markup) if boilerplate else Reader(markup, lambda _: False, set())
    title = markup.title or next((heading.text for heading in reader.headings if heading.level == 1), "")
    title, text = title[:MAX_ANCHOR_LENGTH], reader.content.since(0) or reader.furniture.since(0)
    links = (*_frames(markup, title), *reader.links)[:MAX_LINKS]
    directives = Directives(needs_script=_needs_script(markup, reader, len(links)))
    document = Document(url, title, text, links, tuple(reader.headings), (), tuple(reader.code), directives)
    return with_directives(document, tuple(_as_headers(markup)), markup.resolve)


def read_content(markup: Markup) -> "Reader":
    reader = Reader(
        markup,
        is_furniture,
        {at for at, role in markup.roles.items() if role == "main" and text_length(markup.spans[at][0])},
    )
    linked = sum(len(link.anchor) for link in reader.links if link.start is None)
    if reader.furniture.length - linked > MOST_PROSE_SET_ASIDE * reader.content.length:
        # The page's markup misleads, as with an unclosed <nav> or an empty <main>.
        return Reader(markup, is_menu, set())
    return reader


def _as_headers(markup: Markup) -> Iterator[tuple[str, str]]:
    for node, tag in markup.others:
        if tag in ("meta", "link"):
            fields = {name: (value or "").strip() for name, value in node.attributes.items()}
            said = (fields.get("name") or fields.get("http-equiv") or fields.get("rel", "")).lower()
            if said in ("robots", AGENT, "x-robots-tag"):
                yield "x-robots-tag", fields.get("content", "")
            elif said == "refresh":
                without_scripts = node.parent and node.parent.tag == "noscript"
                yield "noscript-refresh" if without_scripts else "refresh", fields.get("content", "")
            elif said == "canonical" and fields.get("href"):
                yield "link", f"<{fields['href']}>; rel=canonical"


def _frames(markup: Markup, title: str) -> Iterator[Link]:
    """A frame shows part of its page, so it goes by that page's title. Other hosts' inline ones are mostly adverts."""
    for node, tag in markup.others:
        target = markup.resolve(source) if tag.endswith("frame") and (source := node.attributes.get("src")) else None
        if target and (tag == "frame" or host_of(target[0]) == host_of(markup.url)):
            yield Link(*target, _label(node) or title, None)


def _needs_script(markup: Markup, reader: "Reader", links: int) -> bool:
    if reader.content.length > MAX_SHELL_CHARACTERS:
        return False
    scripts = (node.attributes.get("type") or "" for node, tag in markup.others if tag == "script")
    asks = _ASKS_FOR_SCRIPT.search(f"{reader.content.since(0)} {reader.furniture.since(0)}")
    return any("json" not in kind for kind in scripts) and (bool(asks) or (not links and reader.content.length < 40))


class _Text:
    """Growing text. A gap is written only once words follow it, so the text never starts or ends with one."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.length = 0
        self.gap = ""

    def write(self, raw: str, verbatim: bool) -> None:
        if raw == BREAK:
            self.gap = "\n\n"
            return
        if verbatim:
            blocks = list(map(without_controls, raw.split(BREAK)))
        elif (line := " ".join(raw.split())).isprintable():
            blocks = [line]
        else:
            blocks = list(map(str.strip, line.split(BREAK)))
            blocks = blocks if "".join(blocks).isprintable() else list(map(one_line, blocks))
        if len(blocks) > 1 and not blocks[0]:
            self.gap = "\n\n"
        elif not self.gap and not verbatim and raw[:1].isspace():
            self.gap = " "
        if piece := "\n\n".join(filter(None, blocks)):
            piece = self.gap + piece if self.length else piece
            self.pieces.append(piece)
            self.length += len(piece)
            self.gap = "\n\n" if not blocks[-1] else " " if not verbatim and raw[-1].isspace() else ""

    def since(self, piece: int) -> str:
        return "".join(self.pieces[piece:])


class Reader:
    """Sorts a page's text into content and furniture. If there are `main` spans, all outside them is furniture."""

    def __init__(self, markup: Markup, is_boilerplate: Rule, main: set[int]) -> None:
        self.content, self.furniture = _Text(), _Text()
        self.links: list[Link] = []
        self.headings: list[Heading] = []
        self.code: list[tuple[int, int]] = []
        self.main, self.set_aside = main, list[LexborNode]()
        self._markup, self._is_boilerplate = markup, is_boilerplate
        self._text, self._verbatim = self.furniture if main else self.content, False
        self._open: list[tuple[LexborNode, str, _Text, bool, int, int]] = []
        first, *rest = EVENT.split(markup.tree.body.text() if markup.tree.body else "")
        self._text.write(first, False)
        numbers = iter(range(len(markup.spans)))
        for event, raw in zip(rest[::2], rest[1::2], strict=True):
            if event == "(":
                self._enter(next(numbers))
            else:
                self._leave()
            if raw:
                self._text.write(raw, self._verbatim)

    def _enter(self, number: int) -> None:
        (node, tag), outer = self._markup.spans[number], self._text
        if number in self.main:
            self._text = self.content
        elif self._markup.roles.get(number) == "suspect" and outer is self.content and self._is_boilerplate(node):
            self._text = self.furniture
            self.set_aside.append(node)
        self._open.append((node, tag, outer, self._verbatim, len(self._text.pieces), self._text.length))
        self._verbatim |= tag == "pre"

    def _leave(self) -> None:
        node, tag, outer, self._verbatim, first_piece, start = self._open.pop()
        if tag in ("a", "area"):
            self._add_link(node, first_piece)
        elif self._text is self.content:
            if tag == "pre":
                self.code.append((start, self.content.length))
            elif tag in HEADING_TAGS:
                self._add_heading(node, int(tag[1]), first_piece)
        self._text = outer

    def _span(self, first_piece: int) -> tuple[str, int]:
        """The words written since a piece, and where they start."""
        words = self._text.since(first_piece).lstrip()
        return words.rstrip()[:MAX_ANCHOR_LENGTH], self._text.length - len(words)

    def _add_link(self, node: LexborNode, first_piece: int) -> None:
        if target := self._markup.resolve(node.attributes["href"] or ""):
            anchor, start = self._span(first_piece)
            in_content = bool(anchor) and self._text is self.content
            self.links.append(Link(*target, anchor or _label(node), start if in_content else None))

    def _add_heading(self, node: LexborNode, level: int, first_piece: int) -> None:
        words, start = self._span(first_piece)
        permalink = words.endswith("#") and (words.endswith(" #") or node.css_first('a[href^="#"]'))  # not as in C#
        if words := one_line(words).rstrip(" ¶§#" if permalink else " ¶§"):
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
