"""The words of a document without its markup, and the way back to their places in the source.

Adding a link doesn't change the words, so a second run scores every phrase as the first did.
"""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from linkscent.linker.formats.protected_syntax import Region, covered
from linkscent.linker.names import IDENTIFIER

FURTHER_READING = "Further reading:"
BLOCK_BREAK = "\n\n"

_LINE_ENDS = str.maketrans("\r\n\t\f", "    ")
_NOT_WORDS = re.compile(
    r"""(?<![\w.+-])(?:[a-z][a-z+.-]{0,20}://|www\.|mailto:)\S+   # URLs
    | (?<![\w.+-])[\w.+-]{0,64}@[\w.-]+                             # email addresses and @names
    | (?<!\S)\#[^\s\#]+                                             # tags
    | (?<![^\s(])(?:~|\.{0,2})/\S+ | (?<!\S)[a-z]:\\\S+             # paths
    | (?<![\w:]):[\w+-]{1,40}:                                      # emoji codes
    | \{\{[^{}]{0,500}\}\} | \{[^{}\n]{0,500}\}                     # templates and attributes
    """,
    re.VERBOSE | re.IGNORECASE,
)
MATHS = re.compile(
    r"""\$\$[^$]+\$\$ | \$(?![\s$])(?:[^$\\]|\\.){1,1000}+(?<!\s)\$(?!\d)
    | \\\((?:[^\\]|\\[^()])*+\\\) | \\\[(?:[^\\]|\\[^\[\]])*+\\\]
    | \\begin\{(?P<environment>\w+\*?)\}.{0,4000}?\\end\{(?P=environment)\}""",
    re.VERBOSE | re.DOTALL,
)


class WrittenLink(NamedTuple):
    start: int  # in the source
    href: str
    is_template: bool = False  # whether the source has a template that stands for this href


class Prose:
    """A format builds this with `add` and `end_block`, and then calls `finish`."""

    def __init__(self) -> None:
        self.text = ""
        self.length = 0  # of `text`, while it is being built
        self.headings: list[tuple[int, int]] = []  # where each starts and ends in `text`
        self.hrefs: list[str] = []  # of the links that are there already
        self.links: list[WrittenLink] = []  # those that a reader sees, in the navigation too
        self.base = ""  # the <base href> that relative links start from, if there is one
        self.links_in_text = 0
        self.block_ends: list[tuple[int, int]] = []  # where a paragraph may be added, in `text` and in the source
        self.tables: list[tuple[int, int]] = []  # where each starts and ends in the source
        self.has_further_reading = False
        self._pieces: list[str] = []
        self._starts: list[int] = []  # of each piece in `text`
        self._sources: list[tuple[int, int]] = []  # where each piece starts and ends in the source
        self._linkable = bytearray()  # 1 for each character of `text` that may be part of a new link
        self._protected = bytearray()  # 1 for each character of the source that must not be edited
        self._regions: list[Region] = []
        self._whole: set[int] = set()  # the starts of the pieces that a link takes whole or not at all

    def protect(self, length: int, regions: list[Region]) -> None:
        """Keep links out of these parts of a source of this length."""
        self._regions, self._protected = regions, covered(length, regions)

    def open_containers(self, holds_prose: Callable[[str], bool]) -> None:
        """Allow links in just those containers whose bodies the site renders as Markdown."""
        closed = (region for region in self._regions if not (region.container and holds_prose(region.container)))
        self._protected = covered(len(self._protected) - 1, closed)

    def add(self, piece: str, start: int, end: int, linkable: bool) -> None:
        """Append `piece`, which is the text that source[start:end] displays."""
        if self.at_block_start():
            trimmed = piece.lstrip()
            piece, start = trimmed, start + len(piece) - len(trimmed)
        if piece:
            self._append(piece.translate(_LINE_ENDS), start, end, linkable)

    def add_code(self, code: str, start: int, end: int, linkable: bool) -> None:
        """A link can go around inline code, but only if that is an identifier and no ordinary word."""
        if linkable := linkable and bool(IDENTIFIER.fullmatch(code)):
            self._whole.add(self.length)
        self.add(code, start, end, linkable)

    def end_block(self, at: int) -> None:
        if self._pieces and self._pieces[-1] != BLOCK_BREAK:
            self._append(BLOCK_BREAK, at, at, False)

    def _append(self, piece: str, start: int, end: int, linkable: bool) -> None:
        self._pieces.append(piece)
        self._starts.append(self.length)
        self._sources.append((start, end))
        self._linkable += bytes([linkable]) * len(piece)
        self.length += len(piece)

    def at_block_start(self) -> bool:
        return not self._pieces or self._pieces[-1] == BLOCK_BREAK

    def finish(self) -> None:
        self.text = "".join(self._pieces)
        self.lock(_NOT_WORDS)

    def lock(self, pattern: re.Pattern[str]) -> None:
        for match in pattern.finditer(self.text):
            self.lock_span(*match.span())

    def lock_span(self, start: int, end: int) -> None:
        self._linkable[start:end] = bytes(end - start)

    def source_offset(self, offset: int) -> int:
        piece = bisect_right(self._starts, offset) - 1
        start, end = self._sources[piece]
        return min(start + offset - self._starts[piece], end)

    def linkable_span(self, start: int, end: int) -> tuple[int, int] | None:
        """Where text[start:end] is in the source, if it is linkable text with no markup inside."""
        if 0 in self._linkable[start:end]:
            return None
        first, last = bisect_right(self._starts, start) - 1, bisect_right(self._starts, end - 1) - 1
        if any(self._sources[piece][1] != self._sources[piece + 1][0] for piece in range(first, last)):
            return None
        ends_piece = end == self._starts[last] + len(self._pieces[last])  # an entity is longer in the source
        opening, closing = self._starts[first], self._starts[last]
        if (opening in self._whole and start > opening) or (closing in self._whole and not ends_piece):
            return None
        start, end = self.source_offset(start), self._sources[last][1] if ends_piece else self.source_offset(end)
        return None if 1 in self._protected[start:end] else (start, end)

    def is_in_table(self, source_offset: int) -> bool:
        tables_before = bisect_right(self.tables, source_offset, key=lambda table: table[0])
        return tables_before > 0 and source_offset < self.tables[tables_before - 1][1]
