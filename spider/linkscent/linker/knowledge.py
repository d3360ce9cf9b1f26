"""What the linker knows of a corpus: which phrases name which pages, and what those pages are about."""

import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, Sparse
from linkscent.text.vocabulary import Vocabulary

WORD_BUCKETS = 2**18
KEPT_TERMS = 100


@dataclass(frozen=True)
class Phrases:
    """Counts are of pages, not of occurrences."""

    keys: list[str]
    rarity: Floats  # the idf of its rarest word
    mentioned: Floats  # (phrases, FORMS + 1): in each form, and in any
    linked: Floats  # the same, where it was an anchor
    first_sense: Ints  # (phrases + 1,): the senses of phrase i run from first_sense[i] to first_sense[i + 1]


@dataclass(frozen=True)
class Senses:
    """One for each pair of a phrase and a page that it may name."""

    pages: Ints
    sections: list[str]  # the fragment, where a section is the real target
    headings: list[str]  # that section's heading, if it has one
    roles: Ints  # of Role
    name_forms: Ints  # the form in which the page itself spells it, or -1
    linked: Floats  # the pages whose prose links the phrase there
    listed: Floats  # and those that do so anywhere, as in lists


@dataclass(frozen=True)
class Targets:
    urls: list[str]
    titles: list[str]
    points: Floats  # (pages, factors)
    cited_from: Floats  # (pages, factors): the sum of the points of the segments that link to it
    words: Sparse  # (pages, WORD_BUCKETS)
    links: Sparse  # (pages, pages)

    @cached_property
    def by_word(self) -> Sparse:
        return self.words.T.tocsr()


@dataclass(frozen=True)
class Knowledge:
    phrases: Phrases
    senses: Senses
    targets: Targets


def bucket_of(term: str) -> int:
    return zlib.crc32(term.encode()) % WORD_BUCKETS


def word_vectors(texts: Iterable[Iterable[str]], vocabulary: Vocabulary) -> Sparse:
    """Each text's heaviest terms at unit length. They are hashed, so terms that the model lacks count too."""
    columns: list[int] = []
    weights, ends = [np.zeros(0, np.float32)], [0]
    for text in texts:
        counts = Counter(text)
        terms = list(counts)
        weight = np.log1p(np.fromiter(counts.values(), np.float32)) * np.fromiter(
            map(vocabulary.rarity, terms), np.float32
        )
        heaviest = np.argsort(-weight, kind="stable")[:KEPT_TERMS]
        columns += [bucket_of(terms[at]) for at in heaviest]
        weights.append(weight[heaviest] / max(np.linalg.norm(weight[heaviest]), np.float32(1e-9)))
        ends.append(len(columns))
    vectors: Sparse = csr_array((np.concatenate(weights), columns, ends), shape=(len(ends) - 1, WORD_BUCKETS))
    vectors.sum_duplicates()
    return vectors
