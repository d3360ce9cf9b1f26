"""Finds the mentions of known phrases in a text, whatever their case, number and inflection."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Flags, Ints
from linkscent.linker.inflection import SAMPLED_WORDS, language_bits, language_of, stem
from linkscent.text.lexicon import TokenLexicon, code_points
from linkscent.text.tokens import STOP_WORDS, tokenize

MAX_TOKENS = 12
# A surface form is a letter case, plus CASES if it is plural.
CASES = 4
LOWER_CASE, CAPITALISED, ACRONYM, OTHER_CASE = range(CASES)
FORMS = 2 * CASES

_PLURAL = re.compile(r"(?<=\w\w\w)(?:(?<=ch|sh|ss)es?|(?<=[xzo])es?|(?<![sui])s)$")
_ACRONYM = re.compile(r"\w{2,5}s?")
_IS_JOINER = np.array([chr(code) in "-./@\\:=+" for code in range(128)])
_SENTENCE_ENDS = frozenset([".", "\n\n", "?", "!", ":"])
_OTHER, _SENTENCE_END, _CAPITAL = range(3)  # kinds of token


def _normalised(token: str) -> str:
    return unicodedata.normalize("NFKC", token).casefold().replace("\u2019", "'").replace(" ", "")


def _folded(token: str) -> str:
    word = token.lower() if token.isascii() else _normalised(token)
    if not word.endswith(("s", "e")) or token.isupper() or word in STOP_WORDS:  # AIDS is no plural
        return word
    if token[-1] == "s" and len(token) > 2 and token[:-1].isupper():  # but APIs is
        return word[:-1]
    return re.sub(r"(?<=\w\w)(?:ies|ie)$", "y", word) if word.endswith(("ies", "ie")) else _PLURAL.sub("", word)


@lru_cache(maxsize=2**16)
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
    text = unicodedata.normalize("NFC", text)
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


class NumberedTokens(NamedTuple):
    text: str
    lexicon: TokenLexicon
    numbers: Ints
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, text: str, lexicon: TokenLexicon) -> "NumberedTokens":
        return cls(text, lexicon, *lexicon.read(text))


class PhraseFinder:
    """Looks up phrases by their keys. A phrase's number is its place in `keys`."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._keys = keys
        self._numbers = {key: number for number, key in reversed(list(enumerate(keys)))}
        self._tries: dict[str | None, _PhraseTrie] = {}  # of the words, and of their stems in each language met

    def number(self, key: str) -> int | None:
        return self._numbers.get(key)

    def find(self, tokens: NumberedTokens) -> Mentions:
        text, lexicon, numbers = tokens.text, tokens.lexicon, tokens.numbers
        phrases, firsts, lasts, forms = self.match(tokens)
        starts, ends = tokens.starts[firsts], tokens.ends[lasts]
        kinds = lexicon.values(_kind, numbers)
        opens_sentence = np.append(True, kinds == _SENTENCE_END)
        # A capitalised word that doesn't just open its sentence. The extra one stands for both ends of the text.
        is_name = np.append(kinds == _CAPITAL, False) & ~opens_sentence
        beside_name, in_compound = is_name[firsts - 1] | is_name[lasts + 1], _in_compound(text, starts, ends)
        sentence_case = opens_sentence[firsts] & (forms % CASES == CAPITALISED)
        return Mentions(phrases, starts, ends, firsts, forms, in_compound, beside_name, sentence_case, len(numbers))

    def match(self, tokens: NumberedTokens) -> tuple[Ints, Ints, Ints, Ints]:
        """Each mention's phrase, first token, last token and form."""
        found = self._trie(None).matches(tokens)
        language = language_of(tokens.lexicon.values(_language_bits, tokens.numbers[:SAMPLED_WORDS]))
        if language != "english":
            found = np.hstack([found, self._trie(language).matches(tokens)])
        places = found[1].astype(np.int64) << 32 | found[2]
        # An exact match wins its place.
        phrases, firsts, lasts = found.take(np.unique(places, return_index=True)[1], axis=1)
        forms, longer = tokens.lexicon.values(form_of, tokens.numbers[firsts]), np.flatnonzero(firsts != lasts)
        spans = zip(tokens.starts[firsts[longer]].tolist(), tokens.ends[lasts[longer]].tolist(), strict=True)
        forms[longer] = [form_of(tokens.text[start:end]) for start, end in spans]
        return phrases, firsts, lasts, forms

    def _trie(self, language: str | None) -> "_PhraseTrie":
        if language not in self._tries:
            self._tries[language] = _PhraseTrie(self._keys, language)
        return self._tries[language]


class _PhraseTrie:
    """The phrases' words, or with a `language` their stems, in arrays that a whole text goes through at once."""

    def __init__(self, keys: Sequence[str], language: str | None) -> None:
        self._language = language
        all_words = " ".join(keys).split(" ") if keys else []
        all_words = [_stem(word, language) for word in all_words] if language else all_words
        sizes = np.array([key.count(" ") + 1 for key in keys], np.int64)
        firsts, phrases = np.cumsum(sizes) - sizes, np.arange(len(keys))
        # The words that open a phrase come first, so that each one's number is also its node's.
        opening = [all_words[first] for first in firsts.tolist()]
        self._words = {word: number for number, word in enumerate(dict.fromkeys(opening + all_words))}
        words = np.fromiter(map(self._words.__getitem__, all_words), np.int64, len(all_words))
        # For each depth: its nodes, each as its parent and its word, in order; and the phrase that ends at each, or -1.
        self._levels: list[tuple[NDArray[np.int64], Ints]] = []
        nodes = np.zeros(len(keys), np.int64)
        while len(phrases):
            depth = len(self._levels)
            edges, nodes = np.unique(nodes << 32 | words[firsts[phrases] + depth], return_inverse=True)
            ends_here, ending = sizes[phrases] == depth + 1, np.full(len(edges), -1, np.int32)
            ending[nodes[ends_here][::-1]] = phrases[ends_here][::-1]  # of equal phrases, the first wins
            self._levels.append((edges, ending))
            phrases, nodes = phrases[~ends_here], nodes[~ends_here]

    def _word(self, token: str) -> int:
        word = _folded(token)
        return self._words.get(_stem(word, self._language) if self._language else word, -1)

    def matches(self, tokens: NumberedTokens) -> Ints:
        words = np.append(tokens.lexicon.values(self._word, tokens.numbers), -1)
        firsts = np.flatnonzero(words >= 0)
        nodes, found = np.zeros(len(firsts), np.int64), [np.zeros((3, 0), np.int64)]
        for depth, (edges, ending) in enumerate(self._levels):
            wanted = nodes << 32 | words[firsts + depth]
            nodes = np.minimum(np.searchsorted(edges, wanted) if depth else wanted, len(edges) - 1)
            kept = edges[nodes] == wanted
            firsts, nodes = firsts[kept], nodes[kept]
            whole = ending[nodes] >= 0
            found.append(np.array([ending[nodes[whole]], firsts[whole], firsts[whole] + depth]))
            if not (goes_on := words[firsts + depth + 1] >= 0).any():
                break
            firsts, nodes = firsts[goes_on], nodes[goes_on]
        return np.hstack(found).astype(np.int32)


def _stem(word: str, language: str) -> str:
    return stem(word, language).removesuffix("s")  # folding took the s off some forms


def _language_bits(token: str) -> int:
    return language_bits(_folded(token))


def _kind(token: str) -> int:
    return _SENTENCE_END if token in _SENTENCE_ENDS else _CAPITAL if token[0].isupper() else _OTHER


def _in_compound(text: str, starts: Ints, ends: Ints) -> Flags:
    codes = code_points(f"  {text}  ")
    before, after = _IS_JOINER.take(codes[starts + 1], mode="clip"), _IS_JOINER.take(codes[ends + 2], mode="clip")
    before[before] = ~np.char.isspace(codes[starts[before]].view("<U1"))
    after[after] = np.char.isalnum(codes[ends[after] + 3].view("<U1"))
    return np.asarray(before | after)
