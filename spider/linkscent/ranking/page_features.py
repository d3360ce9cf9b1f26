"""What a crawl remembers of a fetched page. A lesson has a fixed size, and only the latest are kept."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any, TypeAlias
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Sparse, sparse_unit_length
from linkscent.core.records import Document
from linkscent.model.em import fold_in
from linkscent.model.factor_model import PAGE_ITERATIONS
from linkscent.model.fold_in import page_text
from linkscent.model.points import closeness
from linkscent.ranking import hashes
from linkscent.ranking.link_features import clue_type, source_slot
from linkscent.ranking.query import Query
from linkscent.ranking.weights import FEATURES
from linkscent.text.tokens import STOP_WORDS, term_counts, terms, words

Lessons: TypeAlias = NDArray[Any]  # of `lesson_type`

REMEMBERED_PAGES = 400
VIEWS = 4
PAGE_TERMS, PAGE_LINKS, SKETCH = 400, 200, 32
OPENING_CHARACTERS, READ_CHARACTERS = 400, 500_000
_MIXERS = np.random.default_rng(0).integers(2**32, size=(SKETCH, 1), dtype=np.uint32) | np.uint32(1)
_DATE_WORDS = """january february march april june july august september october november december jan feb mar apr jun
jul aug sep sept oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue wed thu fri sat sun"""
_IS_DATE, _NO_HASH = np.zeros(hashes.SLOTS, bool), 2**32 - 1
_IS_DATE[list(map(hashes.slot, terms(_DATE_WORDS)))] = True


@cache
def lesson_type(factors: int, vector_size: int) -> np.dtype[Any]:
    return np.dtype(
        [
            # What the page says:
            ("page_words", "<f4"),
            ("opening_words", "<f4"),
            ("closeness", "<f4"),
            ("meaning", "<f4"),
            ("point", "<f4", (factors,)),
            ("vector", "<f4", (vector_size,)),
            ("terms", "<u4", PAGE_TERMS),
            ("counts", "<f2", PAGE_TERMS),  # log(1 + count)
            ("cited", "<u4", PAGE_LINKS),
            ("sketch", "<u4", (2, SKETCH)),
            ("source", "<u4"),  # the group of its own links
            # What the user says of it, and of pages like it:
            ("verdict", "i1"),  # 1 for good, -1 for bad
            ("guided", "<f4"),  # added to its log odds
            ("views", "<f4", VIEWS),  # what the crawl's taste makes of it, if it has one
            # What was expected of it, and what came of it:
            ("clue", clue_type(vector_size)),
            ("features", "<f4", len(FEATURES)),
            ("relevance", "<f4"),
            ("reward", "<f4"),
        ]
    )


def read_lessons(topic: Query, documents: Sequence[Document]) -> Lessons:
    """A lesson for each page, with the part that the page itself gives."""
    lessons = np.zeros(len(documents), lesson_type(topic.model.factors, len(topic.vector)))
    vocabulary, counted = topic.model.vocabulary, [term_counts(page_text(it)[:READ_CHARACTERS]) for it in documents]
    owners = np.repeat(np.arange(len(documents)), [len(counts) for counts in counted])
    found = list(chain.from_iterable(counted))
    counts = np.log1p(np.fromiter(chain.from_iterable(it.values() for it in counted), np.float32, len(found)))
    columns, places = topic.columns_and_slots(found)
    weights = counts * vocabulary.idf_at(columns)
    known = columns >= 0
    ends = np.append(0, np.bincount(owners[known], minlength=len(documents)).cumsum())
    content = csr_array((weights[known], columns[known], ends), shape=(len(documents), len(vocabulary)))
    lessons["point"] = fold_in(content, topic.model.terms, PAGE_ITERATIONS)
    lessons["closeness"] = closeness(lessons["point"], topic.point)

    first = 0
    for lesson, document, page_counts in zip(lessons, documents, counted, strict=True):
        own, first = slice(first, first + len(page_counts)), first + len(page_counts)
        lesson["page_words"] = topic.counted_match(page_counts, float(np.linalg.norm(weights[own])))
        kept = own.start + np.flatnonzero(places[own])
        if len(kept) > PAGE_TERMS:
            kept = kept[np.argpartition(-weights[kept], PAGE_TERMS)[:PAGE_TERMS]]
        lesson["terms"][: len(kept)], lesson["counts"][: len(kept)] = places[kept], counts[kept]
        lesson["sketch"] = _sketch(places[kept], document.url)
        _read_links(lesson, document)

    openings = [f"{document.title[:100]}. {document.text[:OPENING_CHARACTERS]}" for document in documents]
    lessons["opening_words"] = [topic.word_match(terms(opening)) for opening in openings]
    if topic.encoder:
        lessons["vector"] = topic.encode(list(map(_gist, openings)))
        lessons["meaning"] = lessons["vector"] @ topic.vector
    return lessons


def _sketch(places: NDArray[np.uint32], url: str) -> NDArray[np.uint32]:
    """MinHash: two sketches agree in about the share of places that the pages do in words.

    Dates don't count. The second sketch also leaves out the words of the page's URL, which a trap may only echo.
    """
    own = places[~_IS_DATE[places]]
    mixed, echoed = own * _MIXERS, np.array([*map(hashes.slot, terms(unquote(url)))], np.uint32)
    kept = (own != echoed[:, None]).all(axis=0)
    return np.array([mixed.min(axis=1, initial=_NO_HASH), mixed[:, kept].min(axis=1, initial=_NO_HASH)])


def _read_links(lesson: Any, document: Document) -> None:
    cited = dict.fromkeys([link.url for link in sorted(document.links, key=lambda link: link.start is None)])
    lesson["cited"][: len(cited)] = list(map(hashes.slot, list(cited)[:PAGE_LINKS]))
    lesson["source"] = source_slot(document.url)


def _gist(text: str) -> str:
    """Each telling word once. The encoder's time goes by the word, and it reads this as well as twice as much prose."""
    return " ".join(dict.fromkeys(word for word in words(text) if word not in STOP_WORDS and not word.isdigit()))


def word_vectors(lessons: Lessons) -> Sparse:
    """(lessons, slots), at unit length."""
    used = lessons["terms"] > 0
    parts = lessons["counts"][used].astype(np.float32), lessons["terms"][used].astype(np.int32)
    return sparse_unit_length(
        csr_array((*parts, np.append(0, used.sum(axis=1).cumsum())), shape=(len(lessons), hashes.SLOTS))
    )
