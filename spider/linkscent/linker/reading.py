"""A text as the linker sees it: the known phrases in it, and what each segment is about."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

import numpy as np

from linkscent.core.arrays import Floats, Ints, Sparse, unit_rows
from linkscent.learn.model import Model
from linkscent.linker.knowledge import word_vectors
from linkscent.linker.phrases import Mentions
from linkscent.linker.segmenting import segment_text


@dataclass(frozen=True)
class Reading:
    mentions: Mentions
    starts: Ints  # of the segments
    points: Floats  # (segments, factors)
    words: Sparse  # (segments, buckets)
    point: Floats  # these two are of the whole text
    all_words: Sparse

    def segment_at(self, offsets: Ints) -> Ints:
        return np.maximum(np.searchsorted(self.starts, offsets, "right") - 1, 0).astype(np.int32)


def read_text(text: str, mentions: Mentions, headings: Collection[int], model: Model) -> Reading:
    segments = segment_text(text, model, headings)
    point = unit_rows(np.array([len(terms) for terms in segments.terms], np.float32) @ segments.points)
    words = word_vectors(segments.terms, model.vocabulary)
    all_words = word_vectors([chain.from_iterable(segments.terms)], model.vocabulary)
    return Reading(mentions, segments.starts, segments.points, words, point, all_words)
