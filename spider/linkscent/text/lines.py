"""The lines of a text, as an editor counts them."""

import re
from bisect import bisect_right
from collections.abc import Iterable

_LINE_END = re.compile(r"\r\n?|\n")


def line_numbers(text: str, offsets: Iterable[int]) -> list[int]:
    """The line that each offset is on, counting from 1."""
    starts = [match.end() for match in _LINE_END.finditer(text)]
    return [1 + bisect_right(starts, offset) for offset in offsets]
