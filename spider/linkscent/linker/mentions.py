"""Finds the mentions of known phrases in a text, whatever their case, number and inflection."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from linkscent.core.arrays import Flags, Ints
from linkscent.linker.inflection import language_of, stem
from linkscent.text.tokens import STOP_WORDS, Tokens, tokenize

MAX_TOKENS = 12
# A surface form is a letter case, plus CASES if it is plural.
CASES = 4
LOWER_CASE, CAPITALISED, ACRONYM, OTHER_CASE = range(CASES)
FORMS = 2 * CASES

_PLURAL = re.compile(r"(?<=\w\w\w)(?:(?<=ch|sh|ss)es?|(?<=[xzo])es?|(?<![sui])s)$")
_ACRONYM = re.compile(r"\w{2,5}s?")
_JOINERS = frozenset("-./@\\:=+")
_SENTENCE_ENDS = frozenset([".", "\n\n", "?", "!", ":"])
_PREFIX = -1  # marks the start of a longer phrase


@lru_cache(maxsize=2**18)
def _folded(token: str) -> str:
    word = unicodedata.normalize("NFKC", token).casefold().replace("\u2019", "'")
    if token.isupper() or word in STOP_WORDS:  # AIDS is no plural
        return word
    if token[-1] == "s" and len(token) > 2 and token[:-1].isupper():  # but APIs is
        return word[:-1]
    return re.sub(r"(?<=\w\w)(?:ies|ie)$", "y", word) if word.endswith(("ies", "ie")) else _PLURAL.sub("", word)


def phrase_key(text: str) -> str:
    """What all spellings of a phrase share, whatever their case, number and hyphens. Empty if too long, or no word."""
    tokens = tokenize(text, identifiers=True).texts
    words = [at for at, token in enumerate(tokens) if token[0].isalnum() or token[0] == "_"]
    if not words or words[-1] - words[0] >= MAX_TOKENS:
        return ""
    return " ".join(map(_folded, tokens[words[0] : words[-1] + 1]))


@lru_cache(maxsize=2**16)
def form_of(text: str) -> int:
    """The surface form of a spelling."""
    is_capitalised = text[:1].isupper() and text[1:].islower()
    case = LOWER_CASE if text.islower() else CAPITALISED if is_capitalised else OTHER_CASE
    if text.removesuffix("s").isupper() and _ACRONYM.fullmatch(text):
        return ACRONYM
    return case + CASES if text.endswith("s") else case


@dataclass(frozen=True)
class Mentions:
    """Every occurrence of a known phrase, nested ones too, in the order they start."""

    phrases: Ints  # the number of its phrase
    starts: Ints
    ends: Ints
    positions: Ints  # the number of its first token
    forms: Ints
    in_compound: Flags  # part of a longer word or name, like path in os.path
    beside_name: Flags  # next to a capitalised word, like York in New York
    sentence_case: Flags  # capitalised, perhaps only because it opens a sentence
    tokens: int  # in the whole text

    def where(self, kept: Flags) -> "Mentions":
        return replace(self, **{name: values[kept] for name, values in vars(self).items() if name != "tokens"})


class PhraseFinder:
    """Looks up phrases by their keys. A phrase's number is its place in `keys`."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = keys
        self._table = _phrase_table(keys)
        self._stemmed: dict[str, dict[str, int]] = {}  # the same table for the stems of each language met

    def number(self, key: str) -> int | None:
        number = self._table.get(key, _PREFIX)
        return None if number == _PREFIX else number

    def find(self, text: str, all_tokens: Tokens) -> Mentions:
        tokens, token_starts, token_ends = all_tokens
        phrases, firsts, lasts = self._match(list(map(_folded, tokens))).T
        starts, ends = np.array(token_starts, np.int32)[firsts], np.array(token_ends, np.int32)[lasts]
        forms, in_compound = np.zeros(len(phrases), np.int32), np.zeros(len(phrases), bool)
        for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
            forms[row] = form_of(text[start:end])
            if text[start - 1] in _JOINERS or text[end : end + 1] in _JOINERS:
                in_compound[row] = _is_compound(text, start, end)
        opens_sentence = np.array([True, *map(_SENTENCE_ENDS.__contains__, tokens)])
        # A capitalised word that doesn't just open its sentence. The extra one stands for both ends of the text.
        is_name = np.array([*(token[0].isupper() for token in tokens), False]) & ~opens_sentence
        beside_name = is_name[firsts - 1] | is_name[lasts + 1]
        sentence_case = opens_sentence[firsts] & (forms % CASES == CAPITALISED)
        return Mentions(phrases, starts, ends, firsts, forms, in_compound, beside_name, sentence_case, len(tokens))

    def _match(self, words: list[str]) -> Ints:
        """(mentions, 3): each one's phrase, first token and last token."""
        rows = _matches(self._table, words)
        if (language := language_of(words)) != "english":
            if language not in self._stemmed:
                keys = (" ".join(_stems(key.split(" "), language)) for key in self._keys)
                self._stemmed[language] = _phrase_table(keys)
            inflected = _matches(self._stemmed[language], _stems(words, language))
            rows = np.concatenate([rows, inflected])
            rows = rows[np.unique(rows[:, 1:], axis=0, return_index=True)[1]]  # an exact match wins its place
        return rows


def _stems(words: list[str], language: str) -> list[str]:
    return [stem(word, language).removesuffix("s") for word in words]  # folding took the s off some forms


def _phrase_table(keys: Iterable[str]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, key in enumerate(keys):
        numbers.setdefault(key, number)
    return {key[: gap.start()]: _PREFIX for key in numbers for gap in re.finditer(" ", key)} | numbers


def _matches(table: dict[str, int], words: list[str]) -> Ints:
    words, lookup = [*words, "\0"], table.get
    rows: list[int] = []
    for first, key in enumerate(words):
        last = first
        while (phrase := lookup(key)) is not None:
            if phrase != _PREFIX:
                rows += phrase, first, last
            last += 1
            key = f"{key} {words[last]}"
    return np.array(rows, np.int32).reshape(-1, 3)


def _is_compound(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 2) : start].rjust(2), text[end : end + 2].ljust(2)
    return (before[1] in _JOINERS and not before[0].isspace()) or (after[0] in _JOINERS and after[1].isalnum())
