"""Divides a page's Markdown into the pieces that chunks are made of, each with its plain text.

It reads the Markdown that `parse/html_to_markdown.py` writes, where whatever is not markup is escaped.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from linkscent.parse.formulas import TEX
from linkscent.text.passages import sentence_starts

SLICES = 8  # how many pieces of a run without spaces fill a chunk

_BLOCKS = MarkdownIt("zero", {"maxNesting": 100}).enable(["blockquote", "fence", "heading", "hr", "list"])
_BLOCKS.core.ruler.enableOnly("block")
_MARKER = re.compile(r" *(?:[-+*]|\d+[.)]) ?")
_TABLE = re.compile(r"(\| .*)\n\|(?: --- \|)+(?=\n|$)")
_CELL_EDGE = re.compile(r"\\.|(\||<br>)")
_INLINE = re.compile(
    rf"""(?=[$\\`&*!\[\]]) (?: {TEX.pattern} (?!(?<=\])[(:])  # there, the brackets are escaped text
      | (?P<ticks>`++) (?P<code>.+?) (?<!`) (?P=ticks) (?!`)
      | \\ (?P<escaped>[!-/:-@\[-`{{-~])
      | & (?P<entity>lt|\#40|\#58) ;
      | (?P<emphasis>\*)
      | (?P<opening>!?\[)
      | (?P<closing>\]) (?P<address>\( (?:\\.|[^\s()\\])++ \))?
    )""",
    re.VERBOSE | re.DOTALL,
)
_ENTITIES = {"lt": "<", "#40": "(", "#58": ":"}
_SYNTAX = re.compile(r"[\\`*_~\]<&$]")  # an escaped opening bracket would start a formula
_MASK = "\0"  # stands for each character of a span, other than its first


class Boundary(IntEnum):
    """What a piece starts, from the best place for a cut to the worst."""

    BLOCK = 0
    ITEM = 1  # of a list
    SENTENCE = 2
    LINE = 3  # of code, or a table's row
    WORD = 4
    CHARACTER = 5


class Piece(NamedTuple):
    """Both forms end with the white space that follows."""

    markdown: str
    text: str
    boundary: Boundary
    opening: str = ""  # the markup that a chunk needs if it starts with this piece, such as a code fence
    closing: str = ""  # and if it ends with it
    level: int = 0  # of the heading that it is part of


class _MarkdownBlock(NamedTuple):
    kind: str  # markdown-it's name for its first token
    markdown: str
    text: str
    level: int
    has_heading: bool


class _Span(NamedTuple):
    start: int
    end: int
    text: str


def pieces_of(markdown: str, size: int) -> list[Piece]:
    """No piece is longer than `size`, with its markup and the headings directly above it, unless those fill half."""
    divider = _Divider(size)
    divider.add_blocks(markdown)
    return divider.pieces


class _Divider:
    def __init__(self, size: int) -> None:
        self.pieces: list[Piece] = []
        self._size = size
        self._above = 0  # the length of the headings that wait for their first piece

    def add_blocks(self, markdown: str, marker: str = "", quote: str = "") -> None:
        """`marker` is that of the list item that the blocks are in. `quote` goes before each of their paragraphs."""
        blocks = list(_blocks(markdown))
        for at, block in enumerate(blocks):
            is_item = [it.kind == "list_item_open" for it in (blocks[max(at - 1, 0)], block, *blocks[at + 1 : at + 2])]
            fits = len(block.markdown) <= self._size - min(self._above, self._size // 2)
            if block.kind in ("paragraph_open", "heading_open"):
                hashes = found[0] if block.level and (found := re.match(" *#+ ?", block.markdown)) else ""
                prefix = (quote if at else marker or quote) + hashes.lstrip()
                self._add(_prose(block.markdown[len(hashes) :], self._size // 2, prefix, quote), block.level)
            elif fits and not block.has_heading:
                gap = "\n" if is_item[1:] == [True, True] else "\n\n"
                boundary = Boundary.ITEM if at and all(is_item[:2]) else Boundary.BLOCK
                self._add([Piece(block.markdown + gap, block.text and f"{block.text}\n\n", boundary)])
            else:
                self._divide(block)

    def _divide(self, block: _MarkdownBlock) -> None:
        if block.kind == "fence":
            self._add(_code(block, self._size // 2))
        elif block.kind == "table":
            self._add(_rows(block.markdown, self._size // 2))
        elif block.kind == "blockquote_open":
            self.add_blocks(re.sub("(?m)^ *> ?", "", block.markdown), quote="> ")
        elif marker := block.kind == "list_item_open" and _MARKER.match(block.markdown):
            _end_with_blank_line(self.pieces)
            inside = re.sub(f"\n {{1,{marker.end()}}}", "\n", block.markdown[marker.end() :])
            self.add_blocks(inside, marker[0].lstrip())

    def _add(self, pieces: list[Piece], level: int = 0) -> None:
        self.pieces += [piece._replace(level=level) for piece in pieces] if level else pieces
        self._above = self._above + sum(len(piece.markdown) for piece in pieces) if level else 0


def _blocks(markdown: str) -> Iterator[_MarkdownBlock]:
    """The outermost blocks, with each item of a list as one."""
    lines, tokens = markdown.split("\n"), _BLOCKS.parse(markdown)
    firsts = [
        at
        for at, token in enumerate(tokens)
        if token.map and (token.level, token.type == "list_item_open") in ((0, False), (1, True))
        if not token.type.endswith("list_open")
    ]
    for first, end in pairwise([*firsts, len(tokens)]):
        token, inside = tokens[first], tokens[first:end]
        source = "\n".join(lines[slice(*token.map or ())]).rstrip()
        texts = [
            it.content.rstrip() if it.type == "fence" else _paragraph_text(it.content)
            for it in inside
            if it.type in ("fence", "inline") and token.type not in ("paragraph_open", "heading_open")
        ]
        kind = "table" if _TABLE.match(source) else token.type
        text = _paragraph_text(source) if kind == "table" else "\n\n".join(filter(None, texts))
        level = int(token.tag[1]) if kind == "heading_open" else 0
        yield _MarkdownBlock(kind, source, text, level, any(it.type == "heading_open" for it in inside))


def _paragraph_text(markdown: str) -> str:
    if _TABLE.match(markdown):
        return "\n\n".join(filter(None, map(_row_text, _TABLE.sub(r"\1", markdown, 1).split("\n"))))
    return _plain(markdown).strip()


def _row_text(row: str) -> str:
    return " ".join(_plain(_without_cell_edges(row)).split())


def _without_cell_edges(row: str) -> str:
    return _CELL_EDGE.sub(lambda found: " " if found[1] else found[0], row).replace(r"\|", "|")


def _rows(table: str, longest: int) -> list[Piece]:
    """The header stays with its rule. A row that is too long becomes a paragraph."""
    header, rule, *others = table.split("\n")
    pieces: list[Piece] = []
    for row, markdown in [(header, f"{header}\n{rule}"), *zip(others, others, strict=True)]:
        if len(markdown) > longest:
            _end_with_blank_line(pieces)  # or a viewer would take it for a row, and drop its surplus cells
            pieces += _prose(_without_cell_edges(row).strip(), longest)
        else:
            pieces.append(Piece(f"{markdown}\n", f"{_row_text(row)}\n\n".lstrip(), Boundary.LINE))
    return _as_block(pieces)


def _code(block: _MarkdownBlock, longest: int) -> list[Piece]:
    """Each chunk's part of the code is fenced, or a viewer would take it for markup."""
    first_line = block.markdown.partition("\n")[0].strip()
    opening, closing = f"{first_line}\n", "\n" + first_line[: len(first_line) - len(first_line.lstrip("`~"))]
    if len(opening + closing) > longest // 2 or not block.text:
        return _prose(_escaped(block.text), longest)
    lines = [line.start() for line in re.finditer(r"(?m)\A|^(?=[^\S\n]*\S)", block.text)]
    pieces = [
        Piece(block.text[start:end], block.text[start:end], boundary, opening, closing)
        for start, end, boundary in _cut(block.text, lines, Boundary.LINE, longest - len(opening + closing))
    ]
    pieces[0] = pieces[0]._replace(markdown=opening + pieces[0].markdown, opening="")
    pieces[-1] = pieces[-1]._replace(markdown=pieces[-1].markdown + closing, closing="")
    return _as_block(pieces)


def _prose(markdown: str, longest: int, prefix: str = "", opening: str = "") -> list[Piece]:
    """A piece for each sentence. A link, a formula or a span of code stays whole, or else loses its markup."""
    longest -= max(len(prefix), len(opening))
    spans = _spans(markdown)
    if too_long := [it._replace(text=_escaped(it.text)) for it in spans if it.end - it.start > longest // 4 * 3]:
        markdown = _replaced(markdown, too_long)
        spans = _spans(markdown)
    masked = _replaced(markdown, [it._replace(text="X".ljust(it.end - it.start, _MASK)) for it in spans])
    starts = sorted({0, *sentence_starts(masked)[1:], *(it.end() for it in re.finditer("  \n", masked))})
    pieces, done = [], 0
    for start, end, boundary in _cut(masked, starts, Boundary.SENTENCE, longest):
        first = done
        while done < len(spans) and spans[done].start < end:
            done += 1
        text = _replaced(markdown, spans[first:done], start, end).replace("  \n", "\n")
        pieces.append(
            Piece(markdown[start:end] if start else prefix + markdown[:end], text, boundary, opening * bool(start))
        )
    return _as_block(pieces)


def _as_block(pieces: list[Piece]) -> list[Piece]:
    if pieces:
        pieces[0] = pieces[0]._replace(boundary=Boundary.BLOCK)
        last = pieces[-1]
        gap = "\n\n" if any(piece.text.strip() for piece in pieces) else ""
        pieces[-1] = last._replace(markdown=f"{last.markdown.rstrip()}\n\n", text=last.text.rstrip() + gap)
    return pieces


def _end_with_blank_line(pieces: list[Piece]) -> None:
    if pieces and not pieces[-1].markdown.endswith("\n\n"):
        pieces[-1] = pieces[-1]._replace(markdown=f"{pieces[-1].markdown}\n")


def _cut(text: str, starts: list[int], boundary: Boundary, longest: int) -> Iterator[tuple[int, int, Boundary]]:
    """The stretches between `starts`. One that is too long is cut into words, and such a word into slices."""
    slices = re.compile(f"(?s).{{1,{longest // SLICES}}}{_MASK}*")
    for start, end in pairwise([*starts, len(text)]):
        words = [] if end - start <= longest else [start + it.end() for it in re.finditer(r"\s(?=\S)", text[start:end])]
        for left, right in pairwise([start, *words, end]):
            cuts = [left] if right - left <= longest else [it.start() for it in slices.finditer(text, left, right)]
            for at, until in pairwise([*cuts, right]):
                yield at, until, boundary if at == start else Boundary.WORD if at == left else Boundary.CHARACTER


def _spans(markdown: str) -> list[_Span]:
    """The outermost stretches of inline markup, in order, with their plain text."""
    spans: list[_Span] = []
    brackets: list[tuple[re.Match[str], int]] = []  # those that are open, and how many spans came before each
    for found in _INLINE.finditer(markdown):
        if found["opening"]:
            brackets.append((found, len(spans)))
        elif not found["closing"]:
            spans.append(_Span(*found.span(), _text_of(found)))
        elif brackets:
            opening, before = brackets.pop()
            if found["address"]:
                text = _replaced(markdown, spans[before:], opening.end(), found.start()) if opening[0] == "[" else ""
                spans[before:] = [_Span(opening.start(), found.end(), text)]
    return spans


def _text_of(found: re.Match[str]) -> str:
    if found["code"]:
        return found["code"].strip(" ")
    return "" if found["emphasis"] else found["escaped"] or _ENTITIES.get(found["entity"], found[0])


def _replaced(markdown: str, spans: list[_Span], start: int = 0, end: int | None = None) -> str:
    parts = []
    for span in spans:
        parts += [markdown[start : span.start], span.text]
        start = span.end
    return "".join(parts) + markdown[start:end]


def _plain(markdown: str) -> str:
    return _replaced(markdown, _spans(markdown)).replace("  \n", "\n")


def _escaped(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", text)
