"""Tells near-duplicate texts, by the share of word sequences that they have in common."""

import heapq
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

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
        own = sketch(_shingles(text))
        buckets = [self._buckets[value] for value in own[:LOOKUP_HASHES]]
        if any(overlap(own, other) >= MIN_OVERLAP for bucket in buckets for other in bucket):
            return False
        for bucket in buckets:
            bucket.append(own)
        return True


def _shingles(text: str) -> Iterable[str]:
    found = words(text)
    return (" ".join(found[at : at + SHINGLE_WORDS]) for at in range(max(1, len(found) - SHINGLE_WORDS + 1)))


def sketch(items: Iterable[str]) -> list[int]:
    """MinHash: the smallest hashes of a set."""
    return heapq.nsmallest(SKETCH_SIZE, {zlib.crc32(item.encode()) for item in items})


def overlap(one: Sequence[int], other: Sequence[int]) -> float:
    """Estimates the Jaccard index: the smallest hashes of the union are a random sample of it."""
    both = set(one).intersection(other)
    sample = sorted({*one, *other})[:SKETCH_SIZE]
    return len(both.intersection(sample)) / len(sample) if sample else 1
