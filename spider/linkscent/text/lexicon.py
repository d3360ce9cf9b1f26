"""Texts as arrays of integers: the numbers of their words, terms or tokens. For work on a whole corpus.

The tokeniser takes a step of Python for every word. Here array operations cut a text into chunks that no word or token
crosses, and look them up by their hashes. So the tokeniser sees only the chunks that are new.
"""

import secrets
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count, islice

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Indices, Ints, Sparse
from linkscent.text.tokens import tokenize

MAX_SLOT_BITS = 21
MAX_CACHED = 2**22  # words or tokens. Text without spaces seldom repeats a chunk, and would fill the memory.

# The kinds of character, by code. The last stands for all beyond ASCII. A chunk is a run of one kind, or one _ALONE.
_GAP, _ALONE, _LETTER, _NEWLINE = range(4)
_WORD_KINDS = np.array([_LETTER * chr(code).isalnum() for code in range(128)] + [_LETTER], np.uint8)
_TOKEN_KINDS = np.maximum(_WORD_KINDS, _ALONE)
_TOKEN_KINDS[list(b"_()+#")], _TOKEN_KINDS[list(b" -")], _TOKEN_KINDS[ord("\n")] = _LETTER, _GAP, _NEWLINE
_UNSET = np.iinfo(np.int32).min


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def distinct(numbers: Ints) -> tuple[Ints, Indices]:
    """The different numbers in the order they first come, and how often each does."""
    places, first = np.arange(len(numbers)), np.empty(numbers.max(initial=0) + 1, np.intp)
    first[numbers[::-1]] = places[::-1]
    counts = np.bincount(first[numbers])
    return numbers[firsts := np.flatnonzero(counts)], counts[firsts]


class _ChunkCache:
    """A direct-mapped cache. `analyse` takes new chunks, and gives how many rows each has, and all those rows."""

    def __init__(self, kinds: NDArray[np.uint8], analyse: Callable[[list[str]], tuple[Ints, Ints]]) -> None:
        self._kinds, self._analyse = kinds, analyse
        self._bits, self._hashes = 1, np.zeros(2, np.uint64)
        self._places = np.zeros((2, 2), np.int32)  # each chunk's first row, and its number of rows
        self._rows, self._used = analyse([])[1], 0
        self._base = secrets.randbits(64) | 1  # unknown, so that no page can be written to collide with a word
        self._powers: NDArray[np.uint64] = np.zeros(0, np.uint64)

    def rows(self, text: str) -> tuple[Ints, Ints]:
        """The rows of the text's chunks, in order, and the offset of each row's chunk."""
        if self._used > MAX_CACHED:
            self._hashes[:] = self._used = 0
        if (bits := min((4 * self._used).bit_length(), MAX_SLOT_BITS)) > self._bits:
            self._grow(bits)
        codes = code_points(f" {text} ")
        kinds = self._kinds.take(codes, mode="clip")
        edges = np.flatnonzero((kinds[1:] != kinds[:-1]) | (kinds[1:] == _ALONE))
        chunks = np.flatnonzero(kinds[1:].take(edges))
        starts, ends = edges[chunks], edges[chunks + 1]
        hashes = self._hash(codes, starts, ends)
        slots = self._slots(hashes)
        places = self._places.take(slots, axis=0)
        if len(missed := np.flatnonzero(self._hashes[slots] != hashes)):
            _, firsts, repeats = np.unique(hashes[missed], return_index=True, return_inverse=True)
            new = missed[np.sort(firsts)]
            places[new] = self._add([text[a:b] for a, b in zip(starts[new].tolist(), ends[new].tolist(), strict=True)])
            places[missed] = places[missed[firsts][repeats]]
            self._hashes[slots[new]], self._places[slots[new]] = hashes[new], places[new]
        firsts, sizes = places.T
        owners = np.repeat(np.arange(len(sizes)), sizes)
        rows = np.arange(len(owners)) + (firsts + sizes - np.cumsum(sizes))[owners]
        return self._rows.take(rows, axis=0), starts[owners].astype(np.int32)

    def _slots(self, hashes: NDArray[np.uint64]) -> Indices:
        return (hashes >> np.uint64(64 - self._bits)).astype(np.intp)

    def _grow(self, bits: int) -> None:
        hashes, places = self._hashes[self._hashes > 0], self._places[self._hashes > 0]
        self._bits, self._hashes, self._places = bits, np.zeros(2**bits, np.uint64), np.zeros((2**bits, 2), np.int32)
        slots = self._slots(hashes)
        self._hashes[slots], self._places[slots] = hashes, places

    def _hash(self, codes: NDArray[np.uint32], starts: Indices, ends: Indices) -> NDArray[np.uint64]:
        """A polynomial hash of each chunk: a difference of running sums, scaled as if the chunk began the text."""
        if len(self._powers) < len(codes):
            self._powers = np.cumprod(np.full(len(codes), self._base, np.uint64), dtype=np.uint64)
        sums = self._powers[: len(codes)] * (codes + 1)
        np.cumsum(sums, out=sums)
        scales = self._powers[len(codes) - 1 - starts] * np.uint64(pow(self._base, -len(codes), 2**64))
        return np.asarray((sums[ends] - sums[starts]) * scales | np.uint64(1), np.uint64)  # 0 marks an empty slot

    def _add(self, chunks: list[str]) -> Ints:
        sizes, rows = self._analyse(chunks)
        first, self._used = self._used, self._used + len(rows)
        if self._used > len(self._rows):
            self._rows = np.concatenate([self._rows[:first], np.empty((self._used, *rows.shape[1:]), np.int32)])
        self._rows[first : self._used] = rows
        return np.column_stack([first + np.cumsum(sizes) - sizes, sizes]).astype(np.int32)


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
        if len(new := numbers[(values := known.take(numbers)) == _UNSET]):
            new = distinct(new)[0]
            known[new] = [function(self.names[number]) for number in new.tolist()]
            return known.take(numbers)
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
        return self._cache.rows(text)[0]

    def read_all(self, texts: Sequence[str]) -> tuple[Ints, Ints]:
        """The numbers of all the texts together, and the (texts + 1,) edges between them."""
        numbers, offsets = self._cache.rows(" ".join(texts))
        return numbers, np.searchsorted(offsets, np.cumsum([0, *(len(it) + 1 for it in texts)])).astype(np.int32)

    def _analyse(self, chunks: list[str]) -> tuple[Ints, Ints]:
        found = list(map(self._split, chunks))
        return np.array(list(map(len, found)), np.int32), self._number(list(chain.from_iterable(found)))


class TokenLexicon(Lexicon):
    def __init__(self) -> None:
        super().__init__()
        self._cache = _ChunkCache(_TOKEN_KINDS, self._analyse)

    def read(self, text: str) -> tuple[Ints, Ints, Ints]:
        """The numbers, starts and ends of `tokenize(text, identifiers=True)`."""
        rows, offsets = self._cache.rows(text)
        return rows[:, 0].copy(), rows[:, 1] + offsets, rows[:, 2] + offsets

    def _analyse(self, chunks: list[str]) -> tuple[Ints, Ints]:
        tokens, starts, ends = tokenize(" ".join(chunks), identifiers=True)
        edges = np.cumsum([0, *(len(chunk) + 1 for chunk in chunks)])
        sizes = np.diff(np.searchsorted(starts, edges))
        offsets = np.repeat(edges[:-1], sizes)
        rows = np.column_stack([self._number(tokens), starts - offsets, ends - offsets])
        return sizes.astype(np.int32), rows.astype(np.int32)


def count_matrix(columns: Ints, edges: Ints, width: int) -> Sparse:
    """(texts, width): how often each text has each column. `edges` divides the columns, and -1 is left out."""
    known = columns >= 0
    ends = np.append(0, np.cumsum(known))[edges].astype(np.int32)
    counts: Sparse = csr_array((np.ones(ends[-1], np.float32), columns[known], ends), (len(edges) - 1, width))
    counts.sum_duplicates()
    return counts
