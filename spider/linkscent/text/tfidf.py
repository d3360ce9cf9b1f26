"""The terms that a model knows, and the weighted term matrices made with them."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse
from linkscent.text.tokens import term_of, words

MAX_TERMS = 50_000
SMALL_CORPUS = 50  # up to this many pages, a term that only one of them uses is kept


class Vocabulary:
    def __init__(self, terms: Sequence[str], spellings: Sequence[str], idf: Floats) -> None:
        self.terms = list(terms)
        self.spellings = list(spellings)  # each term's commonest word, to show to people
        self.idf = idf
        self.index = {term: number for number, term in enumerate(terms)}
        self._rarities = np.append(idf, idf.max(initial=1))
        self._rarity_of: dict[str, float] = dict(zip(terms, idf.tolist(), strict=True))
        self._unknown_idf = float(self._rarities[-1])

    def __len__(self) -> int:
        return len(self.terms)

    def idf_of(self, term: str) -> float:
        """The term's idf. An unknown term is as rare as the rarest known one."""
        return self._rarity_of.get(term, self._unknown_idf)

    def idf_at(self, columns: Ints) -> Floats:
        """Column -1 stands for an unknown term."""
        return self._rarities[columns]

    def matrix(self, texts: Iterable[Iterable[str]]) -> Sparse:
        """(texts, terms) weights for lists of terms. Unknown terms are left out."""
        found: list[str] = []
        ends = [0]
        for text in texts:
            found += text
            ends.append(len(found))
        columns = np.fromiter(map(self.index.get, found, repeat(-1)), np.int32, len(found))
        starts, columns = np.append(0, np.cumsum(columns >= 0))[ends], columns[columns >= 0]
        counts = csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(ends) - 1, len(self)))
        counts.sum_duplicates()
        return self.weigh(counts)

    def weigh(self, counts: Sparse) -> Sparse:
        """Turn counts into log(1 + count) x idf, in place."""
        counts.data = np.log1p(counts.data) * self.idf[counts.indices]
        return counts


class TermCounter:
    """Counts a corpus one text at a time, so that the texts need not stay in memory."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._pages_with_word: Counter[str] = Counter()
        self._columns, self._counts, self._ends = array("i"), array("f"), [0]

    def add(self, text: str) -> None:
        found = words(text)
        self._pages_with_word.update(set(found))
        counts = Counter(filter(None, map(term_of, found)))
        self._columns.extend([self._numbers.setdefault(term, len(self._numbers)) for term in counts])
        self._counts.extend(counts.values())
        self._ends.append(len(self._columns))

    def finish(self) -> tuple[Vocabulary, Sparse]:
        """The vocabulary, and the (texts, terms) weights of the texts added."""
        pages, seen = len(self._ends) - 1, list(self._numbers)
        columns = np.frombuffer(self._columns, np.int32)
        pages_with = np.bincount(columns, minlength=len(seen))
        commonest = np.argsort(-pages_with, kind="stable")
        usable = (pages_with >= (1 if pages <= SMALL_CORPUS else 2)) & ~np.array([*map(str.isdigit, seen)], bool)
        kept = commonest[usable[commonest]][:MAX_TERMS]
        by_rising_use = sorted(self._pages_with_word.items(), key=lambda item: (item[1], -len(item[0]), item[0]))
        spelling = {term_of(word): word for word, _ in by_rising_use}
        terms = [seen[number] for number in kept]
        idf = np.log((pages + 1) / pages_with[kept]).astype(np.float32)
        vocabulary = Vocabulary(terms, [spelling[term] for term in terms], idf)
        ends = np.array(self._ends, np.int32)
        counts: Sparse = csr_array((np.frombuffer(self._counts, np.float32), columns, ends), shape=(pages, len(seen)))
        return vocabulary, vocabulary.weigh(counts[:, kept])
