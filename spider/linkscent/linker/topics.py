"""The topics in which the linker places texts: those of the English model that its prior was fitted with.

A corpus's own model won't do: it fits its pages better than any new text, which makes the scores overconfident.
Loading the whole English model would add a fifth to the time of `link`. So this file has only its probabilities above
the floor, and a term's row is unpacked when a text first has that term.
"""

import threading
from bisect import bisect_left
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse
from linkscent.core.data_paths import bundled
from linkscent.linker.sparse_rows import distinct_sorted, ranges
from linkscent.model.em import fold_in, fold_in_with_numpy
from linkscent.model.factor_model import Model
from linkscent.model.kernels import FLOOR
from linkscent.model.storage import dump_arrays, load_arrays
from linkscent.text.tfidf import Vocabulary

TOPICS_FILE = "topics.npz"


class _SortedVocabulary(Vocabulary):
    def column(self, term: str) -> int:
        """A note has too few terms to repay a dictionary of them all."""
        at = bisect_left(self.terms, term)
        return at if at < len(self.terms) and self.terms[at] == term else -1


class PriorTopics:
    def __init__(self, content: bytes) -> None:
        """`content` is from `dump_topics`."""
        stored = load_arrays(content)
        self.vocabulary = _SortedVocabulary(stored["terms"], (), stored["idf"])  # no spelling is ever shown
        self._kept, self._edges, self._probabilities = stored["kept"], stored["edges"], stored["probabilities"]
        # P(t|z) of the terms met so far, in that order, so that a short text touches little memory.
        self._rows = np.empty((len(self.vocabulary), int(stored["factors"])), np.float32)
        self._row_of, self._unpacked = np.full(len(self.vocabulary), -1, np.int32), 0
        self._lock = threading.Lock()

    def fold_in(self, content: Sparse, iterations: int, *, compiled: bool = False) -> Floats:
        """The (texts, factors) points of a (texts, terms) matrix. `compiled` is faster, once numba has loaded."""
        with self._lock:
            self._unpack(distinct_sorted(content.indices[self._row_of[content.indices] < 0]))
        by_row: Sparse = csr_array((content.data, self._row_of[content.indices], content.indptr), content.shape)
        return (fold_in if compiled else fold_in_with_numpy)(by_row, self._rows, iterations)

    def _unpack(self, terms: Ints) -> None:
        first, self._unpacked = self._unpacked, self._unpacked + len(terms)
        rows = self._rows[first : self._unpacked]
        rows[:] = FLOOR
        kept = np.unpackbits(self._kept[terms], axis=1, count=rows.shape[1]).view(bool)
        rows[kept] = self._probabilities[ranges(self._edges[terms], self._edges[terms + 1])[1]]
        self._row_of[terms] = np.arange(first, self._unpacked)


def dump_topics(model: Model) -> bytes:
    order = sorted(range(len(model.vocabulary)), key=model.vocabulary.terms.__getitem__)
    kept = (probabilities := model.terms[order]) > FLOOR
    arrays = {
        "terms": sorted(model.vocabulary.terms),
        "idf": model.vocabulary.idf[order],
        "factors": model.factors,
        "kept": np.packbits(kept, axis=1),
        "edges": np.cumsum([0, *kept.sum(axis=1)], dtype=np.int32),
        "probabilities": probabilities[kept],
    }
    return dump_arrays(arrays, compress=False)


@cache
def load_topics() -> PriorTopics:
    return PriorTopics((bundled("models") / "linker" / TOPICS_FILE).read_bytes())
