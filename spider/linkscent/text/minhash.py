"""MinHash: signatures that estimate the Jaccard similarity of two sets, and near-duplicate texts found by them."""

import zlib
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from linkscent.text.tokens import words

Signature: TypeAlias = NDArray[np.uint32 | np.uint16]

SIZE = 256
HASHES_AT_ONCE = 4096
SHINGLE_WORDS = 4
MIN_SIMILARITY = 0.8
# Two texts that are this similar nearly always agree in a whole band of their signatures.
BANDS, BAND_SIZE = 8, 2
BUCKET_SIZE = 16  # a phrase that every page shares must not make every page a candidate
# A calendar's pages, or the notices of an outage, differ in little but these.
_DATE_WORDS = """january february march april june july august september october november december jan feb mar apr jun
jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun"""
DATE_WORDS = frozenset(_DATE_WORDS.split())
_MULTIPLIERS = np.random.default_rng(0).integers(2**32, size=(SIZE, 1), dtype=np.uint32) | np.uint32(1)


def signature(hashes: NDArray[np.uint32], size: int = SIZE) -> Signature:
    """The least of the hashes under each of `size` permutations."""
    least = np.full(size, 2**32 - 1, np.uint32)
    for first in range(0, len(hashes), HASHES_AT_ONCE):
        np.minimum(least, (hashes[first : first + HASHES_AT_ONCE] * _MULTIPLIERS[:size]).min(axis=1), out=least)
    return least


def signature_of(items: Iterable[str]) -> Signature:
    return signature(np.fromiter((zlib.crc32(item.encode()) for item in items), np.uint32))


def similarity(one: Signature, other: Signature) -> float:
    return np.count_nonzero(one == other) / len(one)


def text_signature(text: str) -> Signature:
    """Of its sequences of a few words. A crawl keeps one for each result, and 16 bits of each hash tell as much."""
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, words(text) or [""])), np.uint32)
    return signature(np.convolve(hashes, _MULTIPLIERS[:SHINGLE_WORDS, 0], "valid")).astype(np.uint16)


class NearDuplicates:
    """Compares texts by the share of their word sequences that they have in common."""

    def __init__(self) -> None:
        # Nearly every bucket has one text, and a text's buckets can share its tuple. Deques would take 5 KB a text.
        self._buckets: dict[int, tuple[Signature, ...]] = {}

    def is_new(self, own: Signature) -> bool:
        """Whether the text with this signature differs from all earlier ones. If so, it is remembered."""
        bands = [int.from_bytes(band.tobytes()) for band in own.reshape(-1, BAND_SIZE)[:BANDS]]
        buckets, alone = [self._buckets.get(band, ()) for band in bands], (own,)
        if any(similarity(own, other) >= MIN_SIMILARITY for bucket in buckets for other in bucket):
            return False
        for band, bucket in zip(bands, buckets, strict=True):
            self._buckets[band] = bucket[1 - BUCKET_SIZE :] + alone
        return True
