"""Count matrices, their tf-idf weighting, and the vocabulary of a model."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Indices, Ints, Sparse, largest
from linkscent.text.lexicon import TermLexicon, count_matrix, distinct

MAX_TERMS = 50_000
SMALL_CORPUS = 50  # up to this many pages, a term that only one of them uses is kept


def tfidf(counts: NDArray[Any], idf: NDArray[Any]) -> Floats:
    """Return log(1 + count) x idf, element by element. This is the one weighting of terms."""
    return np.asarray(np.log1p(counts) * idf, np.float32)


def inverse_document_frequency(frequencies: NDArray[Any], documents: int) -> Floats:
    """Return log((documents + 1) / frequency), never below 0, for the number of documents that have each term."""
    return np.asarray(np.log((documents + 1) / np.clip(frequencies, 1, documents + 1)), np.float32)


def document_frequencies(matrix: Sparse) -> Indices:
    """Return the number of rows that have each column."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def usable_frequencies(counts: Sparse) -> Indices:
    """Return the document frequencies, with 0 for a term that only one page of a large corpus has."""
    frequencies = document_frequencies(counts)
    if counts.shape[0] > SMALL_CORPUS:
        frequencies[frequencies < 2] = 0
    return frequencies


class CountMatrix:
    """Builds a (rows, names) matrix a row at a time, so that the documents need not stay in memory."""

    def __init__(self, columns: dict[str, int] | None = None) -> None:
        """With `columns`, other names are left out. Without, each new name gets the next column."""
        self._is_fixed = columns is not None
        self._column_of = {} if columns is None else columns
        self._columns, self._counts, self._ends = array("i"), array("f"), [0]

    @property
    def names(self) -> list[str]:
        return list(self._column_of)

    def add(self, counts: Mapping[str, float]) -> None:
        if self._is_fixed:
            counts = {name: count for name, count in counts.items() if name in self._column_of}
        self._columns.extend([self._column_of.setdefault(name, len(self._column_of)) for name in counts])
        self._counts.extend(counts.values())
        self._ends.append(len(self._columns))

    def add_numbered(self, columns: Ints, counts: Floats) -> None:
        """Add a row of a matrix whose names are numbered elsewhere."""
        self._columns.frombytes(columns.tobytes())
        self._counts.frombytes(counts.tobytes())
        self._ends.append(len(self._columns))

    def row(self, number: int) -> tuple[Ints, Floats]:
        """Return a row's columns and counts."""
        cells = slice(self._ends[number], self._ends[number + 1])
        return np.frombuffer(self._columns[cells], np.int32), np.frombuffer(self._counts[cells], np.float32)

    def matrix(self, width: int | None = None) -> Sparse:
        """Return the rows added. It shares their memory, so no more can be added while it is in use."""
        counts, columns = np.frombuffer(self._counts, np.float32), np.frombuffer(self._columns, np.int32)
        shape = len(self._ends) - 1, len(self._column_of) if width is None else width
        return csr_array((counts, columns, np.array(self._ends, np.int32)), shape)


class Vocabulary:
    """The terms that a model knows. An unknown term has the idf of the rarest known one."""

    def __init__(self, terms: Sequence[str], spellings: Sequence[str], idf: Floats) -> None:
        self.terms = list(terms)
        self.spellings = list(spellings)  # each term's commonest word, to show to people
        self.idf = idf
        self._idf_by_column = np.append(idf, idf.max(initial=1))
        self._unknown_idf = float(self._idf_by_column[-1])

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def index(self) -> dict[str, int]:
        """The column of each term."""
        return dict(zip(self.terms, range(len(self)), strict=True))

    @cached_property
    def _idf_by_term(self) -> dict[str, float]:
        return dict(zip(self.terms, self.idf.tolist(), strict=True))

    def idf_of(self, term: str) -> float:
        return self._idf_by_term.get(term, self._unknown_idf)

    def idf_at(self, columns: Ints) -> Floats:
        """Return the idf of each column, where -1 stands for an unknown term."""
        return self._idf_by_column[columns]

    def weights(self, counts: Mapping[str, int]) -> Floats:
        """Return the tf-idf of each term in order, unknown ones too."""
        idf = np.fromiter(map(self._idf_by_term.get, counts, repeat(self._unknown_idf)), np.float32, len(counts))
        return tfidf(np.fromiter(counts.values(), np.float32, len(counts)), idf)

    def matrix(self, texts: Iterable[Iterable[str]]) -> Sparse:
        """Return the (texts, terms) tf-idf of lists of terms. Unknown terms are left out."""
        # One look-up over all the texts, since a crawl calls this with the anchors of thousands of links.
        all_terms: list[str] = []
        ends = [0]
        for text in texts:
            all_terms += text
            ends.append(len(all_terms))
        columns = np.fromiter(map(self.index.get, all_terms, repeat(-1)), np.int32, len(all_terms))
        return self.matrix_of(columns, np.array(ends, np.int32))

    def column(self, term: str) -> int:
        """Return -1 for an unknown term."""
        return self.index.get(term, -1)

    def matrix_of(self, columns: Ints, edges: Ints) -> Sparse:
        """Return the same from the columns of all the texts' terms, and the (texts + 1,) edges between the texts."""
        matrix = count_matrix(columns, edges, len(self))
        matrix.data = tfidf(matrix.data, self.idf[matrix.indices])
        return matrix


class TermCounter:
    """Builds the vocabulary and the tf-idf matrix of a corpus, one text at a time."""

    def __init__(self) -> None:
        self.lexicon, self.counts = TermLexicon(), CountMatrix()  # a row for each text, by the lexicon's numbers
        self.texts = 0
        self._pages_with_word = array("i")

    def add(self, text: str) -> None:
        numbers = self.lexicon.words.read(text)
        self._pages_with_word.extend(repeat(0, len(self.lexicon.words.names) - len(self._pages_with_word)))
        np.frombuffer(self._pages_with_word, np.int32)[numbers] += 1  # once, however often a number comes
        columns = self.lexicon.of_words(numbers)
        self.counts.add_numbered(*distinct(columns[columns >= 0]))
        self.texts += 1

    def finish(self) -> tuple[Vocabulary, Sparse]:
        """Return the vocabulary, and the (texts, terms) tf-idf of the texts added."""
        names = self.lexicon.names
        counts = self.counts.matrix(len(names))
        frequencies = usable_frequencies(counts)
        frequencies[[column for column, name in enumerate(names) if name.isdigit()]] = 0
        kept = largest(frequencies, MAX_TERMS)
        terms = [names[column] for column in kept]
        idf = inverse_document_frequency(frequencies[kept], counts.shape[0])
        matrix = counts[:, kept]
        matrix.data = tfidf(matrix.data, idf[matrix.indices])
        return Vocabulary(terms, self._spellings(kept), idf), matrix

    def _spellings(self, kept: list[int]) -> list[str]:
        """Of each of these terms' words, the commonest and then the shortest."""
        names, pages = self.lexicon.words.names, np.array(self._pages_with_word)
        columns = self.lexicon.of_words(np.arange(len(names), dtype=np.int32))
        most = np.zeros(columns.max(initial=0) + 2, np.int32)
        np.maximum.at(most, columns, pages)
        numbers = np.flatnonzero(np.isin(columns, kept) & (pages == most[columns])).tolist()
        best: dict[int, tuple[int, str]] = {}
        for column, word in zip(columns[numbers].tolist(), map(names.__getitem__, numbers), strict=True):
            best[column] = max(best.get(column, (-len(word), word)), (-len(word), word))
        return [best[column][1] for column in kept]
