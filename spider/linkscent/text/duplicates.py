"""Tells near-duplicate texts, by the share of word sequences that they have in common."""

import heapq
import zlib
from collections import defaultdict, deque

from linkscent.text.tokens import words

SHINGLE_WORDS = 4
SKETCH_SIZE = 64
MIN_OVERLAP = 0.8
# Two texts that overlap this much nearly always share one of their few smallest hashes.
LOOKUP_HASHES = 6
BUCKET_SIZE = 16  # a phrase that every page shares must not make every page a candidate


class NearDuplicates:
    def __init__(self) -> None:
        self._buckets: defaultdict[int, deque[list[int]]] = defaultdict(lambda: deque(maxlen=BUCKET_SIZE))

    def is_new(self, text: str) -> bool:
        """Whether the text differs from all earlier ones. If so, it is remembered."""
        sketch = _sketch(text)
        buckets = [self._buckets[value] for value in sketch[:LOOKUP_HASHES]]
        if any(_overlap(sketch, other) >= MIN_OVERLAP for bucket in buckets for other in bucket):
            return False
        for bucket in buckets:
            bucket.append(sketch)
        return True


def _sketch(text: str) -> list[int]:
    found = words(text)
    shingles = (" ".join(found[at : at + SHINGLE_WORDS]) for at in range(max(1, len(found) - SHINGLE_WORDS + 1)))
    return heapq.nsmallest(SKETCH_SIZE, {zlib.crc32(shingle.encode()) for shingle in shingles})


def _overlap(one: list[int], other: list[int]) -> float:
    """Estimates the Jaccard index: the smallest hashes of the union are a random sample of it."""
    both = set(one).intersection(other)
    sample = sorted({*one, *other})[:SKETCH_SIZE]
    return len(both.intersection(sample)) / len(sample)
