"""The features of a fetched page. A row has a fixed size, and a crawl keeps only those of its latest pages."""

from collections.abc import Sequence
from itertools import chain
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.records import Document
from linkscent.model.em import fold_in
from linkscent.model.factor_model import PAGE_ITERATIONS, page_text
from linkscent.model.factor_space import closeness
from linkscent.ranking.hashes import BUCKETS, bucket, source_bucket
from linkscent.ranking.link_features import link_dtype, weighted_features
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.query import Query
from linkscent.text import minhash
from linkscent.text.tfidf import tfidf
from linkscent.text.tokens import STOP_WORDS, term_counts, terms, words

MEASURES = 4  # the numbers that a relevance model may keep for each page
PAGE_TERMS, PAGE_LINKS, SIGNATURE_SIZE = 400, 200, 32
OPENING_CHARACTERS, READ_CHARACTERS = 400, 500_000
_IS_DATE = np.zeros(BUCKETS, bool)
_IS_DATE[list(map(bucket, terms(" ".join(minhash.DATE_WORDS))))] = True


def page_dtype(query: Query) -> np.dtype[Any]:
    return np.dtype(
        [
            # From the page itself
            ("page_words", "<f4"),
            ("opening_words", "<f4"),
            ("closeness", "<f4"),
            ("meaning", "<f4"),
            ("point", "<f4", (query.model.factors,)),
            ("vector", "<f4", query.vector.shape),
            ("terms", "<u4", PAGE_TERMS),
            ("counts", "<f2", PAGE_TERMS),  # log(1 + count)
            ("cited", "<u4", PAGE_LINKS),
            ("signature", "<u4", (2, SIGNATURE_SIZE)),
            ("source", "<u4"),  # the group of its own links
            # From the user's feedback, and from the relevance model
            ("verdict", "i1"),  # 1 for good, -1 for bad
            ("feedback_shift", "<f4"),  # added to its log odds
            ("measures", "<f4", MEASURES),
            # What was known before it was fetched, and what it earned
            ("link", link_dtype(query)),
            ("link_values", "<f4", len(weighted_features())),
            ("relevance", "<f4"),
            ("reward", "<f4"),
        ]
    )


def extract_page_features(query: Query, documents: Sequence[Document]) -> PageFeatures:
    """A row for each page, with the columns filled in that come from the page itself."""
    pages = np.zeros(len(documents), page_dtype(query))
    vocabulary = query.model.vocabulary
    counted = [term_counts(page_text(document)[:READ_CHARACTERS]) for document in documents]
    owners = np.repeat(np.arange(len(documents)), [len(counts) for counts in counted])
    found = list(chain.from_iterable(counted))
    counts = np.fromiter(chain.from_iterable(it.values() for it in counted), np.float32, len(found))
    columns, buckets = query.columns_and_buckets(found)
    weights = tfidf(counts, vocabulary.idf_at(columns))
    known = columns >= 0
    ends = np.append(0, np.bincount(owners[known], minlength=len(documents)).cumsum())
    content = csr_array((weights[known], columns[known], ends), shape=(len(documents), len(vocabulary)))
    pages["point"] = fold_in(content, query.model.terms, PAGE_ITERATIONS)
    pages["closeness"] = closeness(pages["point"], query.point)
    first = 0
    for page, document, page_counts in zip(pages, documents, counted, strict=True):
        own = slice(first, first + len(page_counts))
        first = own.stop
        page["page_words"] = query.counted_match(page_counts, float(np.linalg.norm(weights[own])))
        kept = own.start + np.flatnonzero(buckets[own])
        if len(kept) > PAGE_TERMS:
            kept = kept[np.argpartition(-weights[kept], PAGE_TERMS)[:PAGE_TERMS]]
        page["terms"][: len(kept)], page["counts"][: len(kept)] = buckets[kept], np.log1p(counts[kept])
        page["signature"] = _signatures(buckets[kept], document.url)
        cited = list(dict.fromkeys([link.url for link in sorted(document.links, key=lambda it: it.start is None)]))
        page["cited"][: len(cited)] = list(map(bucket, cited[:PAGE_LINKS]))
        page["source"] = source_bucket(document.url)
    openings = [f"{document.title[:100]}. {document.text[:OPENING_CHARACTERS]}" for document in documents]
    pages["opening_words"] = [query.word_match(terms(opening)) for opening in openings]
    if query.encoder:
        pages["vector"] = query.encode(list(map(_content_words, openings)))
        pages["meaning"] = pages["vector"] @ query.vector
    return pages


def _signatures(buckets: NDArray[np.uint32], url: str) -> list[minhash.Signature]:
    """Of the terms without dates. The second also leaves out those of the page's URL, which a trap may only echo."""
    own = buckets[~_IS_DATE[buckets]]
    echoed = np.array([*map(bucket, terms(unquote(url)))], np.uint32)
    return [minhash.signature(it, SIGNATURE_SIZE) for it in (own, own[(own != echoed[:, None]).all(axis=0)])]


def _content_words(text: str) -> str:
    """Each once. The encoder's time goes by the word, and it reads these as well as twice as much prose."""
    return " ".join(dict.fromkeys(word for word in words(text) if word not in STOP_WORDS and not word.isdigit()))
