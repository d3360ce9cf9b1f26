"""What other tools fence off in Markdown, across blank lines too, and a CommonMark parser takes for paragraphs."""

import re
from collections.abc import Iterable, Iterator

from linkscent.linker.html_prose import LOCKING_TAGS, RAW_TAGS

Span = tuple[int, int]

# Whether or not it parses, a site generator won't show it as text.
_FRONT_MATTER = re.compile(
    r"""(---|\+\+\+)[ \t]*[\r\n].*?(?<=[\r\n])\1 | \{\s*".*?[\r\n]\}
    | (?i:title):[^\r\n]*+(?:(?:\r\n?|\n)[^\r\n]++)*+""",
    re.VERBOSE | re.DOTALL,
)
_TAGS = "|".join(sorted((LOCKING_TAGS | RAW_TAGS | {"pre", "svg", "select"}) - {"a", "th"}))
_OPENER = re.compile(
    rf"""\\[\\`$%<] | `++ | \$\$ | %% | <!-- | <% | \\\[(?=[\r\n])
    | <(?P<tag>(?:{_TAGS})(?=[\s>]) | a(?=\s[^<>]{{0,500}}href))
    | \{{%-?\s*+(?P<liquid>raw|highlight|comment)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_CLOSERS = {"$$": r"\$\$", "%%": "%%", "<!--": "-->", "<%": "%>", "\\[": r"\\\]"}
_BLANK_LINE = r"(?:\r\n?+|\n)[ \t>]*+[\r\n]"
_LINE_START = re.compile(r"[\r\n][ \t>*+\-\d.)]*+\Z")


def enclosures(source: str, body: int, code_blocks: Iterable[Span]) -> Iterator[Span]:
    """Front matter, comments, display maths, template blocks and raw elements. `body` is where to start looking."""
    if not body and (front := _FRONT_MATTER.match(source)):
        yield front.span()
        body = front.end()
    ahead, at = _Lookahead(source), body
    for stop, resume in [*code_blocks, (len(source), len(source))]:
        while opener := _OPENER.search(source, min(at, stop), stop):
            end = _end_of(opener, ahead)
            if end and opener[0][0] != "`":
                yield opener.start(), end
            at = end or opener.end()
        at = max(at, resume)


class _Lookahead:
    """Remembers each pattern's next match, so that many unclosed openers don't each read to the end."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._next: dict[str, re.Match[str] | None] = {}

    def find(self, pattern: str, at: int) -> re.Match[str] | None:
        known = self._next.get(pattern)
        if pattern not in self._next or (known and known.start() < at):
            self._next[pattern] = re.compile(pattern, re.IGNORECASE).search(self.source, at)
        return self._next[pattern]


def _end_of(opener: re.Match[str], ahead: _Lookahead) -> int | None:
    mark, start = opener[0], opener.start()
    if opener["tag"]:
        pattern = rf"</{opener['tag'].lower()}\s*>"
    elif opener["liquid"]:
        pattern = rf"\{{%-?\s*+end{opener['liquid'].lower()}"
    elif mark[0] == "`":
        pattern = f"(?<!`)`{{{len(mark)}}}(?!`)"
    else:
        pattern = _CLOSERS.get(mark, "")
    if not pattern or not (closer := ahead.find(pattern, opener.end())):
        return None
    # A code span ends within its paragraph, and so does what opens amid a line, where $$ or %% may be a word.
    before = f"\n{ahead.source[:start]}" if start < 40 else ahead.source[start - 40 : start]
    if mark[0] == "`" or (mark in ("$$", "%%") and not _LINE_START.search(before)):
        blank = ahead.find(_BLANK_LINE, start)
        if blank and blank.start() < closer.start():
            return None
    return closer.end()
