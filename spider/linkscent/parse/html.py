"""HTML to a document: its main text, with the offsets of its links and headings.

Visiting every text node from Python is slow. So `AnnotatedTree` inserts sentinels around the few elements that matter,
the HTML parser returns the whole text in one call, and `TextExtractor` splits that text at the sentinels.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal
from urllib.parse import quote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from linkscent.core.records import Directives, Document, Heading, Link
from linkscent.core.urls import host_of, resolve
from linkscent.parse.formulas import rewrite_notation
from linkscent.parse.main_content import (
    LANDMARK_TAGS,
    OUTERMOST_ASIDES,
    SENTINEL,
    Attributes,
    holds_article,
    is_boilerplate,
    is_main,
    is_menu,
    may_be_boilerplate,
    text_length,
)
from linkscent.parse.metadata import tags_as_headers, with_directives
from linkscent.parse.streaming import place_streamed_blocks
from linkscent.text.control_characters import one_line, without_controls

MAX_LINKS = 20_000
MAX_ANCHOR_LENGTH = 300
MAX_BOILERPLATE_RATIO = 4  # of unlinked boilerplate to content
MAX_NESTING = 20  # of blocks that are judged. Each verdict reads all that a block holds.
MAX_SHELL_CHARACTERS = 150  # all that a page shows before its scripts have run

_HIDDEN = "title script style template svg select textarea iframe noframes noembed annotation"
_BLOCKS = """address article aside blockquote caption center dd details dir div dl dt fieldset figcaption figure
dialog footer form header hr li main menu nav noscript ol p pre section summary table tr ul"""
HEADING_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
BLOCK_TAGS = HEADING_TAGS | frozenset(_BLOCKS.split())
_HIDDEN_TAGS = frozenset(_HIDDEN.split())
_TEXTLESS_TAGS = _HIDDEN_TAGS | {"base", "meta", "link", "frame"}
_SPACE, _NEWLINE = f"{SENTINEL}s", f"{SENTINEL}n"  # sentinels too, so that the page's own HTML can be had back
_SPACES = {"br": _NEWLINE} | dict.fromkeys(("td", "th", "button", "label", "legend"), _SPACE)
_HANDLED_TAGS = BLOCK_TAGS | _TEXTLESS_TAGS | _SPACES.keys() | {"a", "area"}
_BREAK, _OPEN, _CLOSE = f"{SENTINEL}|", f"{SENTINEL}(", f"{SENTINEL})"
_OPEN_OR_CLOSE = re.compile(f"{SENTINEL}([()])")
_PLAIN_HREF = re.compile(r"(?:https?://|(?!\w+:))[\w/.][!$-~]{0,300}(?:#[\w.:-]*)?", re.ASCII)
_ASKS_FOR_SCRIPT = re.compile(r"(?:enabl|turn on|requir|need)\w* (?:\w+ ){0,3}javascript", re.IGNORECASE)
# Where frameworks and their templates put an app.
_MOUNT_POINTS = "main, app-root, [id$=app], [id$=root], #__next, #__nuxt, #main, #content, [ng-view], [ui-view]"
_cached_resolve = lru_cache(maxsize=2**13)(resolve)
Role = Literal["main", "possible boilerplate", "heading or code"]


def parse_html(
    html: str, url: str, root: str = "", *, encoding: str = "utf-8", whole: bool = False, keep_hrefs: bool = False
) -> Document:
    """With `whole`, nothing is taken for boilerplate. With `keep_hrefs`, links keep their addresses as written."""
    page = AnnotatedTree(html, url, root, encoding)
    page.keeps_hrefs = keep_hrefs
    found = TextExtractor(page, lambda _: False, set()) if whole else extract_main_content(page)
    first_h1 = next((heading.text for heading in found.headings if heading.level == 1), "")
    title = (page.title or first_h1)[:MAX_ANCHOR_LENGTH]
    text = found.content.text() or found.boilerplate.text()
    links = (*_frame_links(page, title), *found.links)[:MAX_LINKS]
    directives = Directives(needs_script=_needs_script(page, found, len(links)))
    document = Document(url, title, text, links, tuple(found.headings), code=tuple(found.code), directives=directives)
    tags = (node for node, tag in page.textless if tag in ("meta", "link"))
    return with_directives(document, tuple(tags_as_headers(tags)), page.resolve)


def extract_main_content(page: "AnnotatedTree") -> "TextExtractor":
    main = {number for number, role in page.roles.items() if role == "main" and text_length(page.spans[number][0])}
    found = TextExtractor(page, is_boilerplate, main)
    linked = sum(len(link.anchor) for link in found.links if link.start is None)
    if (unlinked := found.boilerplate.length - linked) > MAX_BOILERPLATE_RATIO * found.content.length:
        # The tags are misleading, as with an unclosed <nav> or an empty <main>.
        return TextExtractor(page, is_menu, set())
    if unlinked > found.content.length:
        has_headline = any(heading.level == 1 for heading in found.headings)
        outermost = page.tree.css(OUTERMOST_ASIDES)
        if asides := {it.mem_id for it in outermost if holds_article(it, found.content.length, has_headline)}:
            main = main and main | {number for number, (node, _) in enumerate(page.spans) if node.mem_id in asides}
            return TextExtractor(page, lambda node: node.mem_id not in asides and is_boilerplate(node), main)
    return found


class AnnotatedTree:
    """A parsed page, with sentinels in its text. `root` is where links that begin with "/" start from, in a folder."""

    def __init__(self, html: str, url: str, root: str = "", encoding: str = "utf-8") -> None:
        self.tree = LexborHTMLParser(html)
        place_streamed_blocks(self.tree, html)
        rewrite_notation(self.tree)
        self.url = url
        self.keeps_hrefs = False
        self.spans: list[tuple[LexborNode, str]] = []  # the element and tag of each _OPEN, in order
        self.roles: dict[int, Role] = {}  # by span number, for those that aren't links
        self.textless: list[tuple[LexborNode, str]] = []  # elements that show no text, such as <meta>, with their tags
        self._root, self._encoding = root, encoding
        # Only the body's text is read, so a sentinel anywhere else would put the spans out of step.
        for part in filter(lambda part: part.tag != "body", self.tree.root.iter() if self.tree.root else ()):
            self.textless += [(node, tag) for node in part.traverse() if (tag := node.tag) in _TEXTLESS_TAGS]
        with_role = self.tree.css("body [role], body [hidden]") if "role=" in html or "hidden" in html else []
        self._annotate_body({node.mem_id for node in with_role})
        hrefs = (node.attributes.get("href") for node, tag in self.textless if tag == "base")
        base = resolve(next((href for href in hrefs if href is not None), ""), url)
        self._base = base[0] if base else url
        self._folder = self._base.partition("?")[0].rpartition("/")[0] + "/"
        self.title = next((one_line(node.text()) for node, tag in self.textless if tag == "title"), "")
        for node, tag in self.textless:
            if tag in _HIDDEN_TAGS:
                node.decompose(recursive=False)

    def resolve(self, href: str) -> tuple[str, str] | None:
        """The absolute URL and the fragment of a link on this page."""
        if self._root and href.startswith("/") and not href.startswith("//"):
            return resolve(f".{href}", self._root)
        if not href.isascii() and not self._encoding.startswith("utf"):
            href = re.sub(r"^([^?#]*\?)([^#]*)", self._encoded_query, href)
        if _PLAIN_HREF.fullmatch(href):  # it doesn't depend on the page's own name, so a site's pages can share it
            address, _, fragment = href.partition("#")
            target = _cached_resolve(address, self._folder)
            return (target[0], fragment) if target else None
        return resolve(href, self._base)

    def _encoded_query(self, parts: re.Match[str]) -> str:
        """Percent-encode a query in the page's own encoding, as browsers do."""
        return parts[1] + re.sub(r"[^\x00-\x7f]+", lambda run: quote(run[0], "", self._encoding, "replace"), parts[2])

    def _annotate_body(self, with_role: set[int]) -> None:
        """`with_role` has the ids of the elements with a `role` or `hidden` attribute, which counts on any tag."""
        hidden: set[int] = set()
        links = 0
        for node in self.tree.body.traverse() if self.tree.body else ():
            tag = node.tag or ""
            if (tag not in _HANDLED_TAGS and "-" not in tag and not with_role) or (hidden and node.mem_id in hidden):
                continue
            if tag in BLOCK_TAGS:
                if not self._add_span_if_it_has_a_role(node, tag, _BREAK):
                    node.insert_before(_BREAK)
                    node.insert_after(_BREAK)
            elif tag in _TEXTLESS_TAGS:
                self.textless.append((node, tag))
                hidden.update([inner.mem_id for inner in node.traverse()] if tag in _HIDDEN_TAGS else ())
            elif tag in ("a", "area"):
                if links < MAX_LINKS and "href" in node.attrs:
                    links += 1
                    self._add_span(node, tag, "")
            else:
                if tag in _SPACES or "-" in tag:  # a custom element is most often a box
                    node.insert_before(_SPACES.get(tag, _SPACE))
                if node.mem_id in with_role:
                    self._add_span_if_it_has_a_role(node, tag, "")

    def _add_span_if_it_has_a_role(self, node: LexborNode, tag: str, gap: str) -> bool:
        if role := _role(tag, node.attributes):
            self.roles[len(self.spans)] = role
            self._add_span(node, tag, gap)
        return bool(role)

    def _add_span(self, node: LexborNode, tag: str, gap: str) -> None:
        self.spans.append((node, tag))
        node.insert_before(_OPEN + gap)
        node.insert_after(_CLOSE + gap)


class _TextBuffer:
    """Growing text. A gap is written only once words follow it, so the text never starts or ends with one."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.length = 0
        self._gap = ""

    def write(self, raw: str, verbatim: bool) -> None:
        if raw == _BREAK:
            self._gap = "\n\n"
            return
        blocks = list(map(without_controls if verbatim else one_line, raw.split(_BREAK)))
        if len(blocks) > 1 and not blocks[0]:
            self._gap = "\n\n"
        elif not self._gap and not verbatim and raw[:1].isspace():
            self._gap = " "
        if piece := "\n\n".join(filter(None, blocks)):
            piece = self._gap + piece if self.length else piece
            self.pieces.append(piece)
            self.length += len(piece)
            space = " " if not verbatim and raw[-1].isspace() else ""
            self._gap = space if blocks[-1] else "\n\n"

    def text(self, first_piece: int = 0) -> str:
        return "".join(self.pieces[first_piece:])


@dataclass(slots=True)
class _OpenElement:
    node: LexborNode
    tag: str
    outer_buffer: _TextBuffer
    outer_verbatim: bool
    first_piece: int
    start: int


class TextExtractor:
    """Sorts a page's text into content and boilerplate. If there are `main` spans, all outside them is boilerplate."""

    def __init__(self, page: AnnotatedTree, excludes: Callable[[LexborNode], bool], main: set[int]) -> None:
        self.content, self.boilerplate = _TextBuffer(), _TextBuffer()
        self.links: list[Link] = []
        self.headings: list[Heading] = []
        self.code: list[tuple[int, int]] = []
        self.excluded: list[LexborNode] = []
        self.main = main
        self._page, self._excludes = page, excludes
        self._buffer = self.boilerplate if main else self.content
        self._verbatim = False
        self._open: list[_OpenElement] = []
        text = page.tree.body.text() if page.tree.body else ""
        first, *rest = _OPEN_OR_CLOSE.split(text.replace(_SPACE, " ").replace(_NEWLINE, "\n"))
        self._buffer.write(first, False)
        numbers = iter(range(len(page.spans)))
        for bracket, raw in zip(rest[::2], rest[1::2], strict=True):
            if bracket == "(":
                self._enter(next(numbers))
            else:
                self._leave()
            if raw:
                self._buffer.write(raw, self._verbatim)

    def _enter(self, number: int) -> None:
        node, tag = self._page.spans[number]
        outer, is_suspect = self._buffer, self._page.roles.get(number) == "possible boilerplate"
        if number in self.main:
            self._buffer = self.content
        elif is_suspect and outer is self.content and len(self._open) < MAX_NESTING and self._excludes(node):
            self._buffer = self.boilerplate
            self.excluded.append(node)
        self._open.append(_OpenElement(node, tag, outer, self._verbatim, len(self._buffer.pieces), self._buffer.length))
        self._verbatim |= tag == "pre"

    def _leave(self) -> None:
        element = self._open.pop()
        if element.tag in ("a", "area"):
            self._add_link(element)
        elif self._buffer is self.content:
            if element.tag == "pre":
                self.code.append((element.start, self.content.length))
            elif element.tag in HEADING_TAGS:
                self._add_heading(element)
        self._buffer, self._verbatim = element.outer_buffer, element.outer_verbatim

    def _text_and_offset(self, element: _OpenElement) -> tuple[str, int]:
        text = self._buffer.text(element.first_piece).lstrip()
        return text.rstrip()[:MAX_ANCHOR_LENGTH], self._buffer.length - len(text)

    def _add_link(self, element: _OpenElement) -> None:
        if target := self._page.resolve(href := element.node.attributes["href"] or ""):
            anchor, start = self._text_and_offset(element)
            in_content = bool(anchor) and self._buffer is self.content
            anchor, href = anchor or _accessible_name(element.node), href if self._page.keeps_hrefs else ""
            self.links.append(Link(*target, anchor, start if in_content else None, href))

    def _add_heading(self, element: _OpenElement) -> None:
        text, start = self._text_and_offset(element)
        permalink = text.endswith("#") and (text.endswith(" #") or element.node.css_first('a[href^="#"]'))  # not C#
        if text := one_line(text).rstrip(" ¶§#" if permalink else " ¶§"):
            self.headings.append(Heading(int(element.tag[1]), text, _section_id(element.node), start))


def _role(tag: str, attributes: Attributes) -> Role | None:
    if attributes or tag in LANDMARK_TAGS:
        if is_main(tag, attributes):
            return "main"
        if may_be_boilerplate(tag, attributes):
            return "possible boilerplate"
    return "heading or code" if tag in HEADING_TAGS or tag == "pre" else None


def _frame_links(page: AnnotatedTree, title: str) -> Iterator[Link]:
    """A frame is part of its page, so that page's title is its anchor. Other hosts' iframes are mostly adverts."""
    for node, tag in page.textless:
        target = page.resolve(source) if tag.endswith("frame") and (source := node.attributes.get("src")) else None
        if target and (tag == "frame" or host_of(target[0]) == host_of(page.url)):
            yield Link(*target, _accessible_name(node) or title, None)


def _needs_script(page: AnnotatedTree, found: TextExtractor, links: int) -> bool:
    types = (node.attributes.get("type") or "" for node, tag in page.textless if tag == "script")
    if found.content.length > 4 * MAX_SHELL_CHARACTERS or all("json" in kind for kind in types):
        return False
    # With nothing else on the page, these are taken for its content.
    excluded = {node.mem_id for node in found.excluded}
    frame = [node for node in page.tree.css("body :is(noscript, footer)")[:10] if node.mem_id not in excluded]
    if found.content.length - sum(map(text_length, frame)) > MAX_SHELL_CHARACTERS:
        return False
    asks = _ASKS_FOR_SCRIPT.search(f"{found.content.text()} {found.boilerplate.text()}")
    mounts = page.tree.css(_MOUNT_POINTS)[:10]
    has_empty_mount = any(text_length(node) < 50 and not node.css_first("a[href], img") for node in mounts)
    return bool(asks) or has_empty_mount or (not links and found.content.length < 40)


def _accessible_name(link: LexborNode) -> str:
    """The anchor of a link that has no text."""
    image = link.css_first("img[alt]")
    names = (link.attributes.get(name) for name in ("aria-label", "title", "alt"))
    return one_line(next(filter(None, names), image and image.attributes["alt"]) or "")[:MAX_ANCHOR_LENGTH]


def _section_id(heading: LexborNode) -> str:
    parent = heading.parent
    if parent and parent.id and "section" in (parent.tag, parent.attributes.get("class")) and not heading.id:
        return parent.id
    named = heading.css_first("[id], a[name]")
    return (named.id or named.attributes.get("name") or "") if named else ""
