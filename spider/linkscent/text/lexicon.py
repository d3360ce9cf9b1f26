"""Texts as arrays of integers: the numbers of their words, terms or tokens. For work on a whole corpus.

The tokeniser takes a step of Python for every word. Here a compiled loop cuts a text into chunks that no word or token
crosses, and looks them up by their hashes. So the tokeniser sees only the chunks that are new.
"""

import secrets
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate, chain, count, islice

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse
from linkscent.core.compilation import compiled
from linkscent.text.tokens import term_of, tokenize, words

PLAIN_CHARACTERS = 1_000_000  # the tokeniser reads so many in less time than it takes to load numba
SLOT_BITS = 21
MAX_CACHED = 2**22  # words or tokens. Text without spaces seldom repeats a chunk, and would fill the memory.

# The kinds of character, by code. The last stands for all beyond ASCII. A chunk is a run of one kind, or one _ALONE.
_GAP, _ALONE, _LETTER, _NEWLINE = range(4)
_WORD_KINDS = np.array([_LETTER * chr(code).isalnum() for code in range(128)] + [_LETTER], np.uint8)
_TOKEN_KINDS = np.maximum(_WORD_KINDS, _ALONE)
_TOKEN_KINDS[list(b"_()+#")], _TOKEN_KINDS[list(b" -")], _TOKEN_KINDS[ord("\n")] = _LETTER, _GAP, _NEWLINE
_UNSET = np.iinfo(np.int32).min


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def distinct(numbers: Ints, weights: Floats | None = None) -> tuple[Ints, Floats]:
    """The different numbers in the order they first come, and how often each does, or else the sum of its weights.

    One whose weights sum to 0 is left out.
    """
    places, first = np.arange(len(numbers)), np.empty(numbers.max(initial=0) + 1, np.intp)
    first[numbers[::-1]] = places[::-1]
    counts = np.bincount(first.take(numbers), weights)
    return numbers[firsts := np.flatnonzero(counts != 0)], counts[firsts].astype(np.float32)


class _ChunkCache:
    """`analyse` takes texts or chunks, and gives how many rows each has, and all those rows."""

    def __init__(self, kinds: NDArray[np.uint8], analyse: Callable[[Sequence[str]], tuple[Ints, Ints]]) -> None:
        self._kinds, self._analyse = kinds, analyse
        self._seed = np.uint64(secrets.randbits(64))  # unknown, so that no page can be written to collide with a word
        self._characters = 0
        self._empty()

    def _empty(self) -> None:
        self._table = np.zeros((0, 2), np.uint64)  # each slot has a chunk's hash and its number
        self._rows, self._edges = array("i"), array("i", [0])  # the edges divide the rows among the chunks

    def rows(self, texts: Sequence[str], width: int) -> tuple[Ints, Ints]:
        """The (rows, width) of the texts, in order, and where each row's chunk is once spaces have joined the texts."""
        self._characters += sum(map(len, texts))
        if self._characters <= PLAIN_CHARACTERS:
            sizes, rows = self._analyse(texts)
            return rows.reshape(-1, width), np.repeat(_offsets(texts)[:-1], sizes)
        if self._edges[-1] > MAX_CACHED or 2 * len(self._edges) > len(self._table):
            self._empty()
            self._table = np.zeros((2**SLOT_BITS, 2), np.uint64)
        text, known = " ".join(texts), len(self._edges) - 1
        numbers, starts, new = _number_chunks(code_points(f"{text} "), self._kinds, self._table, self._seed, known)
        if len(new):
            sizes, rows = self._analyse([text[start:end] for start, end in new.tolist()])
            self._edges.frombytes((self._edges[-1] + np.cumsum(sizes)).astype(np.int32).tobytes())
            self._rows.frombytes(rows.tobytes())
        edges, rows = np.frombuffer(self._edges, np.int32), np.frombuffer(self._rows, np.int32)
        return _rows_of_chunks(numbers, starts, edges, rows.reshape(-1, width))


def _offsets(texts: Sequence[str]) -> Ints:
    """(texts + 1,): where each starts, if a space follows each."""
    return np.fromiter(accumulate((len(text) + 1 for text in texts), initial=0), np.int32, len(texts) + 1)


@compiled(fastmath=False)
def _number_chunks(
    codes: NDArray[np.uint32], kinds: NDArray[np.uint8], table: NDArray[np.uint64], seed: np.uint64, known: int
) -> tuple[Ints, Ints, Ints]:
    """The number and the start of each chunk, and the spans of those that weren't among the `known` in the table."""
    # This loop has no branch, since the processor can't guess where words end. `codes` ends with a gap.
    starts, ends, hashes = (
        np.empty(len(codes), np.int32),
        np.empty(len(codes), np.int32),
        np.empty(len(codes), np.uint64),
    )
    count, start, last, value = np.uint64(0), 0, kinds[ord(" ")], seed
    for at, code in enumerate(codes):
        kind = kinds[min(code, np.uint32(128))]
        is_edge = (kind != last) | (kind == _ALONE)
        starts[count], ends[count], hashes[count] = start, at, value | np.uint64(1)  # 0 marks an empty slot
        count += np.uint64(is_edge & (last != _GAP))
        within = np.uint64(is_edge) - np.uint64(1)  # all ones, or zero
        start, value = max(start, at * is_edge), value & within | seed & ~within
        value, last = (value ^ (value >> np.uint64(29)) ^ code) * np.uint64(0x9E3779B97F4A7C15), kind
    # A loop of its own, so that the processor can wait for several slots at once.
    numbers, new, found = np.empty(count, np.int32), np.empty((count, 2), np.int32), 0
    for chunk in range(count):
        slot = np.int64(hashes[chunk] >> np.uint64(32)) & (len(table) - 1)
        while table[slot, 0] and table[slot, 0] != hashes[chunk]:
            slot = (slot + 1) & (len(table) - 1)
        if table[slot, 0]:
            numbers[chunk] = table[slot, 1]
            continue
        numbers[chunk], new[found, 0], new[found, 1] = known + found, starts[chunk], ends[chunk]
        found += 1
        if 2 * (known + found) <= len(table):
            table[slot, 0], table[slot, 1] = hashes[chunk], numbers[chunk]
    return numbers, starts[:count], new[:found]


@compiled(fastmath=False)
def _rows_of_chunks(numbers: Ints, starts: Ints, edges: Ints, rows: Ints) -> tuple[Ints, Ints]:
    count = 0
    for number in numbers:
        count += edges[number + 1] - edges[number]
    found, offsets, at = np.empty((count, rows.shape[1]), np.int32), np.empty(count, np.int32), 0
    for chunk, number in enumerate(numbers):
        for row in range(edges[number], edges[number + 1]):
            for column in range(rows.shape[1]):
                found[at, column] = rows[row, column]
            offsets[at] = starts[chunk]
            at += 1
    return found, offsets


class Lexicon:
    """Numbers strings in the order they first come. It is for one thread."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._numbers = defaultdict[str, int](count().__next__)
        self._values = defaultdict[Callable[[str], int], "array[int]"](lambda: array("i"))

    def values(self, function: Callable[[str], int], numbers: Ints) -> Ints:
        """The function's value for each of these strings. It is called once for a string, in the lexicon's life."""
        kept = self._values[function]
        kept.extend(array("i", [_UNSET]) * (len(self.names) - len(kept)))
        known = np.frombuffer(kept, np.int32)
        values = known.take(numbers)
        if len(unset := np.flatnonzero(values == _UNSET)):
            new = list(dict.fromkeys(numbers[unset].tolist()))
            known[new] = list(map(function, map(self.names.__getitem__, new)))
            values[unset] = known[numbers[unset]]
        return values

    def _number(self, strings: Sequence[str]) -> Ints:
        numbers = np.fromiter(map(self._numbers.__getitem__, strings), np.int32, len(strings))
        self.names += reversed(list(islice(reversed(self._numbers), len(self._numbers) - len(self.names))))
        return numbers


class WordLexicon(Lexicon):
    """`split` is `words` or `terms`."""

    def __init__(self, split: Callable[[str], list[str]]) -> None:
        super().__init__()
        self._split = split
        self._cache = _ChunkCache(_WORD_KINDS, self._analyse)

    def read(self, text: str) -> Ints:
        """The numbers of `split(text)`."""
        return self._cache.rows([text], 1)[0][:, 0]

    def read_all(self, texts: Sequence[str]) -> tuple[Ints, Ints]:
        """The numbers of all the texts together, and the (texts + 1,) edges between them."""
        rows, offsets = self._cache.rows(texts, 1)
        return rows[:, 0], np.searchsorted(offsets, _offsets(texts)).astype(np.int32)

    def _analyse(self, chunks: Sequence[str]) -> tuple[Ints, Ints]:
        found = list(map(self._split, chunks))
        return np.array(list(map(len, found)), np.int32), self._number(list(chain.from_iterable(found)))


class TermLexicon(Lexicon):
    """Numbers terms by way of their `words`."""

    def __init__(self) -> None:
        super().__init__()
        self.words = WordLexicon(words)

    def of_words(self, numbers: Ints) -> Ints:
        """The number of each word's term, or -1 if it has none."""
        return self.words.values(self._term_number, numbers)

    def read_all(self, texts: Sequence[str]) -> tuple[Ints, Ints]:
        """The numbers of all the texts' terms together, and the (texts + 1,) edges between them."""
        numbers, edges = self.words.read_all(texts)
        kept = np.flatnonzero((numbers := self.of_words(numbers)) >= 0)
        return numbers.take(kept), kept.searchsorted(edges).astype(np.int32)

    def _term_number(self, word: str) -> int:
        if not (term := term_of(word)):
            return -1
        if (number := self._numbers[term]) == len(self.names):
            self.names.append(term)
        return number


class TokenLexicon(Lexicon):
    def __init__(self) -> None:
        super().__init__()
        self._cache = _ChunkCache(_TOKEN_KINDS, self._analyse)

    def read(self, text: str) -> tuple[Ints, Ints, Ints]:
        """The numbers, starts and ends of `tokenize(text, identifiers=True)`."""
        rows, offsets = self._cache.rows([text], 3)
        return rows[:, 0].copy(), rows[:, 1] + offsets, rows[:, 2] + offsets

    def _analyse(self, chunks: Sequence[str]) -> tuple[Ints, Ints]:
        tokens, starts, ends = tokenize(" ".join(chunks), identifiers=True)
        edges = _offsets(chunks)
        sizes = np.diff(np.searchsorted(starts, edges))
        offsets = np.repeat(edges[:-1], sizes)
        rows = np.column_stack([self._number(tokens), starts - offsets, ends - offsets])
        return sizes.astype(np.int32), rows.astype(np.int32)


def count_matrix(columns: Ints, edges: Ints, width: int) -> Sparse:
    """(texts, width): how often each text has each column. `edges` divides the columns, and -1 is left out."""
    rows = np.arange(len(edges), dtype=np.int64) << 32
    cells = np.sort((np.repeat(rows[:-1], np.diff(edges)) | columns)[columns >= 0])  # much faster than scipy's sort
    is_first = np.ones(len(cells) + 1, bool)
    is_first[1:-1] = cells[1:] != cells[:-1]
    firsts = np.flatnonzero(is_first)
    cells = cells[firsts[:-1]]
    parts = np.diff(firsts).astype(np.float32), cells.astype(np.int32), np.searchsorted(cells, rows).astype(np.int32)
    return csr_array(parts, (len(edges) - 1, width))
