"""What a crawl remembers of a fetched page. A lesson has a fixed size, and only the latest are kept."""

import math
from collections import Counter
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linkscent.core.records import Document
from linkscent.corpus.placing import page_text, place_page
from linkscent.learn.points import closeness
from linkscent.steer import slots
from linkscent.steer.clues import clue_type, source_slot
from linkscent.steer.topic import Topic
from linkscent.steer.weights import FEATURES
from linkscent.text.tokens import terms

Lessons: TypeAlias = NDArray[Any]  # of `lesson_type`

REMEMBERED_PAGES = 400
PAGE_TERMS, PAGE_LINKS, SKETCH = 400, 200, 32
OPENING_CHARACTERS = 400
_MIXERS = np.random.default_rng(0).integers(2**32, size=SKETCH, dtype=np.uint32) | np.uint32(1)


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
            ("sketch", "<u4", SKETCH),
            ("source", "<u4"),  # the group of its own links
            # What was expected of it, and what came of it:
            ("clue", clue_type(vector_size)),
            ("features", "<f4", len(FEATURES)),
            ("relevance", "<f4"),
            ("reward", "<f4"),
        ]
    )


def read_page(topic: Topic, document: Document) -> Lessons:
    """One lesson, with the part that the page itself gives."""
    lesson = np.zeros(1, lesson_type(topic.model.factors, len(topic.vector)))
    found, opening = terms(page_text(document)), f"{document.title[:100]}. {document.text[:OPENING_CHARACTERS]}"
    point, vector, match = place_page(topic.model, found), topic.encode(opening), topic.word_match(found)
    lesson["point"], lesson["vector"], lesson["meaning"] = point, vector, vector @ topic.vector
    lesson["page_words"], lesson["opening_words"] = match, topic.word_match(terms(opening))
    lesson["closeness"] = closeness(point, topic.point)

    counts = {term: math.log1p(count) for term, count in Counter(found).items() if not term.isdigit()}
    kept = sorted(counts, key=lambda term: -counts[term] * topic.rarity(term))[:PAGE_TERMS]
    lesson["terms"] = slots.padded(map(slots.term_slot, kept), PAGE_TERMS)
    lesson["counts"] = slots.padded(map(counts.__getitem__, kept), PAGE_TERMS)
    cited = dict.fromkeys(link.url for link in sorted(document.links, key=lambda link: link.start is None))
    lesson["cited"] = slots.padded(map(slots.slot, list(cited)[:PAGE_LINKS]), PAGE_LINKS)
    # MinHash: two sketches agree in about the share of places that the pages do in words. Numbers don't count.
    lesson["sketch"] = (lesson["terms"][0, : max(len(kept), 1), None] * _MIXERS).min(axis=0)
    lesson["source"] = source_slot(document.url)
    return lesson
