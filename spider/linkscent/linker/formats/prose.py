"""The words of a document without its markup, and the way back to their places in the source.

Adding a link doesn't change the words, so a second run judges every phrase as the first did.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

from linkscent.parse.html import HEADING_TAGS

# Their words are read but never linked.
LOCKING_TAGS = HEADING_TAGS | {"a", "code", "kbd", "samp", "var", "tt", "button", "label", "summary", "th", "math"}
SKIPPED_TAGS = {"pre", "listing", "svg", "select", "datalist", "template", "nav", "footer", "noscript", "object"}
RAW_TAGS = {"script", "style", "title", "textarea", "xmp", "iframe", "noembed", "noframes", "plaintext"}
CODE_CLASSES = "math|katex|mathjax|highlight|sourcecode|mermaid"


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
MATHS = r"""\$\$[^$]+\$\$ | \$(?![\s$])(?:[^$\\]|\\.){1,1000}+(?<!\s)\$(?!\d)
    | \\\((?:[^\\]|\\[^()])*+\\\) | \\\[(?:[^\\]|\\[^\[\]])*+\\\]
    | \\begin\{(?P<environment>\w+\*?)\}.{0,4000}?\\end\{(?P=environment)\}"""


@dataclass
class Prose:
    text: str = ""
    headings: list[tuple[int, int]] = field(default_factory=list)  # where each starts and ends in `text`
    hrefs: list[str] = field(default_factory=list)  # of the links that are there already
    base: str = ""  # the <base href> that relative links start from, if there is one
    links_in_text: int = 0
    # Where a paragraph may be added: the offset in `text`, and in the source.
    block_ends: list[tuple[int, int]] = field(default_factory=list)
    tables: list[tuple[int, int]] = field(default_factory=list)  # where each starts and ends in the source
    has_further_reading: bool = False
    length: int = 0
    _pieces: list[str] = field(default_factory=list)
    _starts: list[int] = field(default_factory=list)  # of each piece in `text`
    _sources: list[tuple[int, int]] = field(default_factory=list)
    _open: bytearray = field(default_factory=bytearray)  # 1 for each character that may be part of a new link
    _protected: bytearray = field(default_factory=bytearray)  # 1 for each one of the source that must not be edited

    def add(self, piece: str, start: int, end: int, linkable: bool) -> None:
        """`piece` is what source[start:end] reads as."""
        if self.at_block_start():
            trimmed = piece.lstrip()
            piece, start = trimmed, start + len(piece) - len(trimmed)
        if piece:
            self._append(piece.translate(_LINE_ENDS), start, end, linkable)

    def end_block(self, at: int) -> None:
        if self._pieces and self._pieces[-1] != BLOCK_BREAK:
            self._append(BLOCK_BREAK, at, at, False)

    def _append(self, piece: str, start: int, end: int, linkable: bool) -> None:
        self._pieces.append(piece)
        self._starts.append(self.length)
        self._sources.append((start, end))
        self._open += bytes([linkable]) * len(piece)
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
        self._open[start:end] = bytes(end - start)

    def source_offset(self, offset: int) -> int:
        piece = bisect_right(self._starts, offset) - 1
        start, end = self._sources[piece]
        return min(start + offset - self._starts[piece], end)

    def linkable_span(self, start: int, end: int) -> tuple[int, int] | None:
        """Where text[start:end] is in the source, if it is open text with no markup inside."""
        if 0 in self._open[start:end]:
            return None
        first, last = bisect_right(self._starts, start) - 1, bisect_right(self._starts, end - 1) - 1
        if any(self._sources[piece][1] != self._sources[piece + 1][0] for piece in range(first, last)):
            return None
        ends_piece = end == self._starts[last] + len(self._pieces[last])  # an entity is longer in the source
        start, end = self.source_offset(start), self._sources[last][1] if ends_piece else self.source_offset(end)
        return None if 1 in self._protected[start:end] else (start, end)


def covered(length: int, spans: Iterable[tuple[int, int]]) -> bytearray:
    """1 for each offset up to `length` that is in a span. However they nest, each is set once."""
    flags, done = bytearray(length + 1), 0
    for start, end in sorted(spans):
        if end > (start := max(start, done)):
            flags[start:end], done = b"\1" * (end - start), end
    return flags
