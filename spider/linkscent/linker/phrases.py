"""Finds known phrases in text, whatever their case, number and hyphens."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from linkscent.core.arrays import Flags, Ints
from linkscent.text.tokens import MARKS, STOP_WORDS, UNSPACED

MAX_TOKENS = 12
FORMS = 6  # lower case, capitalised or otherwise; and each of those in the plural

# A word keeps the marks that change what it names, as in open(), C++ and C#. A blank line is a token, so that
# no phrase runs across one, and a hyphen is not, so that it equals a space.
_TOKEN = re.compile(rf"([{UNSPACED}]|(?:[^\W{UNSPACED}]+|[{MARKS}])+(?:\(\)|\+\+|#(?!\w))?|\n\n|[^\s-])")
_PLURAL = re.compile(r"(?<=\w\w\w)(?:(?<=ch|sh|ss)es?|(?<=[xzo])es?|(?<![sui])s)$")
_JOINERS = frozenset("-./@\\:=+")
_SENTENCE_ENDS = frozenset([".", "\n\n", "?", "!", ":"])
_PREFIX = -1


@lru_cache(maxsize=2**18)
def _folded(token: str) -> str:
    word = unicodedata.normalize("NFKC", token).casefold().replace("\u2019", "'")
    if token.isupper() or word in STOP_WORDS:  # AIDS is no plural
        return word
    return re.sub(r"(?<=\w\w)(?:ies|ie)$", "y", word) if word.endswith(("ies", "ie")) else _PLURAL.sub("", word)


def _is_word(token: str) -> bool:
    return token[0].isalnum() or token[0] == "_"


def phrase_key(text: str) -> str:
    """What all spellings of a phrase share. Empty if the text is too long or too slight to name anything."""
    tokens = _TOKEN.findall(text)
    words = [at for at, token in enumerate(tokens) if _is_word(token)]
    if not words or words[-1] - words[0] >= MAX_TOKENS:
        return ""
    return " ".join(map(_folded, tokens[words[0] : words[-1] + 1]))


@lru_cache(maxsize=2**16)
def form_of(text: str) -> int:
    """Which of the FORMS a spelling has."""
    case = 0 if text.islower() else 1 if text[:1].isupper() and text[1:].islower() else 2
    return case + 3 * text.endswith("s")


@dataclass(frozen=True)
class Mentions:
    """Every occurrence of a known phrase, nested ones too, in the order they start."""

    keys: Ints
    starts: Ints
    ends: Ints
    places: Ints  # the number of its first token
    forms: Ints
    glued: Flags  # part of a longer word or name, like path in os.path
    beside_name: Flags  # next to a capitalised word, like York in New York
    opening: Flags  # capitalised, perhaps only because it opens a sentence
    tokens: int  # in the whole text

    def where(self, kept: Flags) -> "Mentions":
        return replace(self, **{name: values[kept] for name, values in vars(self).items() if name != "tokens"})


class PhraseFinder:
    def __init__(self, keys: Sequence[str]) -> None:
        self._table = {key[: gap.start()]: _PREFIX for key in keys for gap in re.finditer(" ", key)}
        self._table |= {key: number for number, key in enumerate(keys)}

    def number(self, key: str) -> int | None:
        number = self._table.get(key, _PREFIX)
        return None if number == _PREFIX else number

    def find(self, text: str) -> Mentions:
        pieces = _TOKEN.split(text)  # gaps and tokens in turn, with no object made for each match
        tokens, edges = pieces[1::2], np.cumsum(np.fromiter(map(len, pieces), np.int32), dtype=np.int32)
        folded, lookup = [*map(_folded, tokens), "\0"], self._table.get
        rows: list[int] = []
        for first, phrase in enumerate(folded):
            last = first
            while (key := lookup(phrase)) is not None:
                if key != _PREFIX:
                    rows += key, first, last
                last += 1
                phrase = f"{phrase} {folded[last]}"
        keys, firsts, lasts = np.array(rows, np.int32).reshape(-1, 3).T
        starts, ends = edges[2 * firsts], edges[2 * lasts + 1]
        forms, glued = np.zeros(len(keys), np.int32), np.zeros(len(keys), bool)
        for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
            forms[row] = form_of(text[start:end])
            if text[start - 1] in _JOINERS or text[end : end + 1] in _JOINERS:
                glued[row] = _is_glued(text, start, end)
        opens = np.array([True, *map(_SENTENCE_ENDS.__contains__, tokens)])
        # A capitalised word that doesn't just open its sentence. The extra one stands for both ends of the text.
        is_name = np.array([*(token[0].isupper() for token in tokens), False]) & ~opens
        beside_name, opening = is_name[firsts - 1] | is_name[lasts + 1], opens[firsts] & (forms % 3 == 1)
        return Mentions(keys, starts, ends, firsts, forms, glued, beside_name, opening, len(tokens))


def _is_glued(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 2) : start].rjust(2), text[end : end + 2].ljust(2)
    return (before[1] in _JOINERS and not before[0].isspace()) or (after[0] in _JOINERS and after[1].isalnum())
