"""The topics in which the linker places texts: those of the English model that its prior was fitted with.

A corpus's own model won't do: it fits its pages better than any new text, which makes the scores overconfident.
The file has only the probabilities above the floor, and a term's row is unpacked when a text first has that term.
"""

from functools import cache

import numpy as np

from linkscent.core.arrays import Floats, Sparse
from linkscent.core.data_paths import bundled
from linkscent.linker.sparse_rows import distinct_sorted, ranges
from linkscent.model.em import fold_in, fold_in_with_numpy
from linkscent.model.factor_model import Model
from linkscent.model.kernels import FLOOR
from linkscent.model.storage import dump_arrays, load_arrays
from linkscent.text.tfidf import Vocabulary

TOPICS_FILE = "topics.npz"


class PriorTopics:
    def __init__(self, content: bytes) -> None:
        """`content` is from `dump_topics`."""
        stored = load_arrays(content)
        self.vocabulary = Vocabulary(stored["terms"], stored["terms"], stored["idf"])  # no spelling is ever shown
        self._kept, self._edges, self._probabilities = stored["kept"], stored["edges"], stored["probabilities"]
        self._terms = np.empty((len(self.vocabulary), int(stored["factors"])), np.float32)  # P(t|z)
        self._is_unpacked = np.zeros(len(self.vocabulary), bool)

    def fold_in(self, content: Sparse, iterations: int, *, compiled: bool = False) -> Floats:
        """The (texts, factors) points of a (texts, terms) matrix. `compiled` is faster, once numba has loaded."""
        if len(new := distinct_sorted(content.indices[~self._is_unpacked[content.indices]])):
            kept = np.unpackbits(self._kept[new], axis=1, count=self._terms.shape[1]).view(bool)
            rows = np.full(kept.shape, FLOOR)
            rows[kept] = self._probabilities[ranges(self._edges[new], self._edges[new + 1])[1]]
            self._terms[new] = rows
            self._is_unpacked[new] = True
        return (fold_in if compiled else fold_in_with_numpy)(content, self._terms, iterations)


def dump_topics(model: Model) -> bytes:
    kept = model.terms > FLOOR
    arrays = {
        "terms": model.vocabulary.terms,
        "idf": model.vocabulary.idf,
        "factors": model.factors,
        "kept": np.packbits(kept, axis=1),
        "edges": np.cumsum([0, *kept.sum(axis=1)], dtype=np.int32),
        "probabilities": model.terms[kept],
    }
    return dump_arrays(arrays, compress=False)


@cache
def load_topics() -> PriorTopics:
    return PriorTopics((bundled("models") / "linker" / TOPICS_FILE).read_bytes())
