"""What the linker extracts from a text: its mentions of known phrases, and the topic of each of its segments."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Flags, Ints, Sparse, unit_rows
from linkscent.linker.segmentation import segment_text
from linkscent.model.factor_model import Model
from linkscent.text.tfidf import Vocabulary
from linkscent.text.tokens import STOP_WORDS, tokenize

WORD_BUCKETS = 2**18
KEPT_TERMS = 100
MAX_TOKENS = 12
# A surface form is a letter case, plus CASES if it is plural.
CASES = 3
LOWER_CASE, CAPITALISED, OTHER_CASE = range(CASES)
FORMS = 2 * CASES

_PLURAL = re.compile(r"(?<=\w\w\w)(?:(?<=ch|sh|ss)es?|(?<=[xzo])es?|(?<![sui])s)$")
_JOINERS = frozenset("-./@\\:=+")
_SENTENCE_ENDS = frozenset([".", "\n\n", "?", "!", ":"])
_PREFIX = -1  # marks the start of a longer phrase


@lru_cache(maxsize=2**18)
def _folded(token: str) -> str:
    word = unicodedata.normalize("NFKC", token).casefold().replace("\u2019", "'")
    if token.isupper() or word in STOP_WORDS:  # AIDS is no plural
        return word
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
        self._table = {key[: gap.start()]: _PREFIX for key in keys for gap in re.finditer(" ", key)}
        self._table |= {key: number for number, key in enumerate(keys)}

    def number(self, key: str) -> int | None:
        number = self._table.get(key, _PREFIX)
        return None if number == _PREFIX else number

    def find(self, text: str) -> Mentions:
        tokens, token_starts, token_ends = tokenize(text, identifiers=True)
        phrases, firsts, lasts = self._match(tokens).T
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

    def _match(self, tokens: list[str]) -> Ints:
        """(mentions, 3): each one's phrase, first token and last token."""
        folded = [*map(_folded, tokens), "\0"]
        rows: list[int] = []
        lookup = self._table.get
        for first, key in enumerate(folded):
            last = first
            while (phrase := lookup(key)) is not None:
                if phrase != _PREFIX:
                    rows += phrase, first, last
                last += 1
                key = f"{key} {folded[last]}"
        return np.array(rows, np.int32).reshape(-1, 3)


def _is_compound(text: str, start: int, end: int) -> bool:
    before, after = text[max(0, start - 2) : start].rjust(2), text[end : end + 2].ljust(2)
    return (before[1] in _JOINERS and not before[0].isspace()) or (after[0] in _JOINERS and after[1].isalnum())


class SegmentedText:
    def __init__(self, text: str, mentions: Mentions, headings: Collection[int], model: Model) -> None:
        segments = segment_text(text, model, headings)
        self.mentions = mentions
        self.starts = segments.starts
        self.points = segments.points  # (segments, factors)
        self.words = word_vectors(segments.terms, model.vocabulary)  # (segments, WORD_BUCKETS)
        # The same for the whole text: (factors,) and (1, WORD_BUCKETS).
        self.point = unit_rows(np.array([len(terms) for terms in segments.terms], np.float32) @ segments.points)
        self.all_words = word_vectors([chain.from_iterable(segments.terms)], model.vocabulary)

    def segment_at(self, offsets: Ints) -> Ints:
        return np.maximum(np.searchsorted(self.starts, offsets, "right") - 1, 0).astype(np.int32)


def word_vectors(texts: Iterable[Iterable[str]], vocabulary: Vocabulary) -> Sparse:
    """The tf-idf of each text's heaviest terms, at unit length. They are hashed, so unknown terms count too."""
    columns: list[int] = []
    values, ends = [np.zeros(0, np.float32)], [0]
    for counts in map(Counter, texts):
        terms, weights = list(counts), vocabulary.weights(counts)
        heaviest = np.argsort(-weights, kind="stable")[:KEPT_TERMS]
        columns += [bucket_of(terms[at]) for at in heaviest]
        values.append(weights[heaviest] / max(np.linalg.norm(weights[heaviest]), np.float32(1e-9)))
        ends.append(len(columns))
    vectors: Sparse = csr_array((np.concatenate(values), columns, ends), shape=(len(ends) - 1, WORD_BUCKETS))
    vectors.sum_duplicates()
    return vectors


def bucket_of(term: str) -> int:
    return zlib.crc32(term.encode()) % WORD_BUCKETS
