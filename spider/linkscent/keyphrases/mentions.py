"""Text as tokens that phrases are made of, and the phrases that it mentions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from linkscent.text.tokens import CACHED_WORDS, MARKS, UNSPACED, stems

MAX_WORDS = 5
PASSAGE_TOKENS = 150
BREAK = ""
# A character of a script without spaces, a word, or anything else but a space or a hyphen, which ends a phrase.
_TOKEN = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}][{MARKS}]*)+|\n\n|[^\s-]|\s-")


class Stems(NamedTuple):
    stems: list[str]  # BREAK for punctuation
    spans: list[tuple[int, int]]


@lru_cache(CACHED_WORDS)
def _stem(token: str) -> str:
    return "".join(stems(token))


def tokenise(text: str) -> Stems:
    found = list(_TOKEN.finditer(text))
    return Stems([_stem(token[0]) for token in found], [token.span() for token in found])


def key_of(phrase: str) -> str:
    return " ".join(tokenise(phrase).stems)


def passages(text: str) -> Iterator[tuple[str, list[str]]]:
    """Stretches of about equal length, each with its stems."""
    found, spans = tokenise(text)
    count = max(1, round(len(found) / PASSAGE_TOKENS))
    for number in range(count if found else 0):
        first, end = len(found) * number // count, len(found) * (number + 1) // count
        yield text[spans[first][0] : spans[end - 1][1]], found[first:end]


class Finder:
    def __init__(self, numbers: Mapping[str, int]) -> None:
        """`numbers` has each phrase's key."""
        self._numbers, self._longest = numbers, dict[str, int]()
        for first, *rest in map(str.split, numbers):
            self._longest[first] = max(self._longest.get(first, 0), 1 + len(rest))

    def mentions(self, found: Sequence[str]) -> list[int]:
        """The longest phrase at each place, so that a part of one is no mention of its own."""
        mentioned, at = [], 0
        while at < len(found):
            length = min(self._longest.get(found[at], 0), len(found) - at)
            while length and (key := " ".join(found[at : at + length])) not in self._numbers:
                length -= 1
            if length:
                mentioned.append(self._numbers[key])
            at += length or 1
        return mentioned
