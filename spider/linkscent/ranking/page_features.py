"""The features of a fetched page. A row has a fixed size, and is all that is needed to score the page again."""

from collections.abc import Mapping, Sequence
from itertools import chain, pairwise, starmap
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from linkscent.core.arrays import Floats, largest, unit_length
from linkscent.core.records import Document
from linkscent.core.urls import origin_of, url_words
from linkscent.model.em import fold_in
from linkscent.model.factor_model import PAGE_ITERATIONS, page_text
from linkscent.parse.language import language_of
from linkscent.ranking import hashes
from linkscent.ranking.link_features import link_dtype, weighted_features
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.page_shape import chapters, link_share
from linkscent.ranking.query import Query
from linkscent.ranking.weights import Mode
from linkscent.text import minhash
from linkscent.text.tfidf import tfidf
from linkscent.text.tokens import STOP_WORDS, term_counts, terms, words

OWN_FEATURES = ("page_words", "opening_words", "url_words", "closeness", "margin")
MEASURES = 4  # the numbers that a relevance model may keep for each page
PAGE_TERMS, PAGE_LINKS, SIGNATURE_SIZE, ENCODED_TERMS = 400, 512, 32, 20
OPENING_CHARACTERS, LANGUAGE_CHARACTERS, READ_CHARACTERS = 400, 2000, 500_000
TRIED_CHAPTERS, FOUND_BY_WORDS = 2, 6
ENCODED_FROM_ODDS = -1.9  # a page's own log odds, with its estimated vector
ESTIMATE_ERROR = 0.6  # in those log odds, two standard deviations
# Words that are rare in any other language, and a share of a text that most English prose exceeds.
ONLY_ENGLISH, ENGLISH_SHARE = frozenset({"the", "and", "that", "with", "this", "which", "from", "you", "not"}), 0.07
CHAPTER_HANDICAP, LEAST_CHAPTER_ODDS = 1.25, 0  # in log odds, since the best of many chapters fits by chance too
# An exclusion that is this frequent, against the page's commonest term, is in passing; and this frequent, its subject.
IN_PASSING, SUBJECT = 0.15, 0.45
_IS_DATE = np.zeros(hashes.BUCKETS, bool)
_IS_DATE[list(map(hashes.bucket, terms(" ".join(minhash.DATE_WORDS))))] = True


def _text_columns(query: Query) -> list[tuple[Any, ...]]:
    """Those that a long page may take from its best chapter."""
    return [
        *((name, "<f4") for name in OWN_FEATURES),
        ("meaning", "<f4"),  # its cosine with the phrase
        ("excluded", "<f4"),  # how far it is about something that the phrase excludes, from 0 to 1
        ("keywords", "<f2", (len(query.keywords.idfs),)),  # how well it covers each, from 0 to 1
        ("point", "<f4", (query.model.factors,)),
        ("vector", "<f4", (query.dimensions,)),
        ("terms", "<u4", PAGE_TERMS),
        ("counts", "<f2", PAGE_TERMS),  # log(1 + count)
    ]


def page_dtype(query: Query) -> np.dtype[Any]:
    return np.dtype(
        [
            # From the page itself
            *_text_columns(query),
            ("by_chapter", "?"),
            ("lacks_quotation", "?"),
            ("link_share", "<f4"),
            ("english", "i1"),  # 1 if it is, -1 if it isn't, and 0 if that is unknown
            ("url", "<u4"),
            ("cited", "<u4", PAGE_LINKS),  # the hashes of the URLs that it links to, those in its content first
            ("content_links", "<u2"),
            ("signature", "<u4", (2, SIGNATURE_SIZE)),
            ("source", "<u4"),  # the group of its own links
            # From the user's feedback, and from the relevance model
            ("verdict", "i1"),  # 1 for good, -1 for bad
            ("feedback_shift", "<f4"),  # added to its log odds
            ("measures", "<f4", MEASURES),
            # From the course of the crawl. No score depends on these.
            ("link", link_dtype(query)),
            ("link_values", "<f4", len(weighted_features())),
            ("novelty", "<f4"),
            ("relevance", "<f4"),
            ("reward", "<f4"),
        ]
    )


def own_log_odds(query: Query, pages: PageFeatures, with_encoder: bool) -> Floats:
    """That each page is about the phrase, by its own text alone."""
    bias, *weights = query.weights.of(Mode(with_encoder), "page", ["bias", *OWN_FEATURES])
    return np.asarray(bias + np.column_stack([pages[name] for name in OWN_FEATURES]) @ weights, np.float32)


def encoder_applies(query: Query, pages: PageFeatures) -> bool:
    """An English encoder misleads in other languages. The pages that use the phrase's words show which this is."""
    if not query.encoder:
        return False
    if query.encoder.is_multilingual:  # where the phrase's own words find pages, they judge better than it does
        found = expit(own_log_odds(query, pages, with_encoder=False)) >= query.weights.threshold
        return bool(np.count_nonzero(found) < FOUND_BY_WORDS)
    return not query.encoder.is_english_only or bool(pages["english"] @ (pages["page_words"] + 0.01) >= 0)


def extract_page_features(query: Query, documents: Sequence[Document]) -> PageFeatures:
    """A row for each page, with the columns filled in that come from the page itself."""
    pages = _text_features(query, documents, ENCODED_FROM_ODDS)
    for page, document in zip(pages, documents, strict=True):
        page["english"] = _english(document.text[:LANGUAGE_CHARACTERS]) if query.encoder else 0
        page["signature"] = _signatures(page["terms"][page["terms"] > 0], document.url)
        page["lacks_quotation"] = not query.parsed.is_quoted_in(page_text(document))
        page["link_share"] = link_share(document)
        page["url"], page["source"] = hashes.url_hash(document.url), hashes.source_bucket(document.url)
        in_content = dict.fromkeys([link.url for link in document.links if link.start is not None])
        cited = [*in_content | dict.fromkeys([link.url for link in document.links])][:PAGE_LINKS]
        page["cited"][: len(cited)] = list(map(hashes.url_hash, cited))
        page["content_links"] = min(len(in_content), PAGE_LINKS)
    for at, document in enumerate(documents):
        if pages["keywords"][at].any() or len(page_text(document)) > READ_CHARACTERS:  # else no chapter has a keyword
            _use_best_chapter(query, document, pages[at : at + 1])
    return pages


def _use_best_chapter(query: Query, document: Document, page: PageFeatures) -> None:
    """A long page with one chapter on the topic is judged by that chapter."""
    parts = chapters(document)
    matches = [query.word_match(terms(page_text(part))) + query.word_match(terms(part.title)) for part in parts]
    if tried := [parts[at] for at in largest(np.array(matches), TRIED_CHAPTERS)]:
        # The choice is stored, so the multilingual encoder, which the words may take over from, has no say in it.
        with_encoder = bool(query.encoder and not query.encoder.is_multilingual and encoder_applies(query, page))
        needed = max(own_log_odds(query, page, with_encoder)[0] + CHAPTER_HANDICAP, LEAST_CHAPTER_ODDS)
        rows = _text_features(query, tried, needed - ESTIMATE_ERROR)
        odds = own_log_odds(query, rows, with_encoder)
        if odds[best := int(odds.argmax())] > needed:
            names = [name for name, *_ in _text_columns(query)]
            page[names], page["by_chapter"] = rows[names][best], True


def _text_features(query: Query, documents: Sequence[Document], encoded_from: float) -> PageFeatures:
    """A page whose own log odds are below `encoded_from` keeps the estimate of its vector."""
    pages = np.zeros(len(documents), page_dtype(query))
    vocabulary = query.model.vocabulary
    counted = [term_counts(page_text(document)[:READ_CHARACTERS]) for document in documents]
    edges = np.cumsum([0, *map(len, counted)])
    found = list(chain.from_iterable(counted))
    counts = np.fromiter(chain.from_iterable(it.values() for it in counted), np.float32, len(found))
    columns, buckets = query.columns_and_buckets(found)
    weights = tfidf(counts, vocabulary.idf_at(columns))
    known, log_counts, hashed_weights = columns >= 0, np.log1p(counts), weights * (buckets > 0)
    ends = np.append(0, known.cumsum())[edges]
    content = csr_array((weights[known], columns[known], ends), shape=(len(documents), len(vocabulary)))
    pages["point"] = fold_in(content, query.model.terms, PAGE_ITERATIONS)
    for at, (document, own) in enumerate(zip(documents, starmap(slice, pairwise(edges)), strict=True)):
        kept = own.start + np.array(largest(hashed_weights[own], PAGE_TERMS), int)
        pages["terms"][at, : len(kept)], pages["counts"][at, : len(kept)] = buckets[kept], log_counts[kept]
        pages["closeness"][at] = query.closeness(pages["point"][at : at + 1])[0]
        _match_words(query, document, counted[at], float(np.linalg.norm(weights[own])), pages[at])
        if query.encoder and query.encoder.is_multilingual:
            # Lists of English stems, or of pairs of characters, would mislead it.
            texts = [_without_numbers(_opening(document)), _without_numbers(_outline(document))]
        elif query.encoder:
            # Frequent terms describe a page better than rare ones do.
            typical = kept[largest(log_counts[kept] ** 0.8 * weights[kept] ** 0.7, 3 * ENCODED_TERMS)]
            places = zip(typical.tolist(), columns[typical].tolist(), strict=True)
            spelt = (found[place] if column < 0 else vocabulary.spellings[column] for place, column in places)
            typical_words = [word for word in spelt if word.isalpha() and len(word) > 1 + word.isascii()]
            texts = [_content_words(_opening(document)), " ".join(typical_words[:ENCODED_TERMS])]
        if query.encoder:
            _match_meaning(query, texts, pages[at : at + 1], encoded_from)
    return pages


def _match_words(query: Query, document: Document, counts: Mapping[str, int], length: float, page: np.void) -> None:
    """`length` is that of the page's tf-idf vector."""
    if (keywords := query.keywords.counts(counts)).any():
        page["page_words"] = query.keywords.cosine(keywords, length) ** 0.5
        page["keywords"] = keywords / (keywords + 0.5 + sum(counts.values()) / 300)  # as in BM25
    page["opening_words"] = query.word_coverage(terms(_opening(document)))
    page["url_words"] = query.word_coverage(terms(url_words(document.url, f"{origin_of(document.url)}/")))
    if query.exclusions.idfs:
        frequency = query.exclusion(counts) / (max(counts.values(), default=0) + 2)
        in_title = query.exclusion(term_counts(document.title))
        page["excluded"] = 1 if in_title else np.clip((frequency - IN_PASSING) / (SUBJECT - IN_PASSING), 0, 1)


def _match_meaning(query: Query, texts: Sequence[str], page: PageFeatures, encoded_from: float) -> None:
    """The encoder costs more than all the rest of a crawl, so a page that is plainly off topic keeps an estimate."""

    def describe(vectors: Floats) -> None:
        vector = unit_length(vectors.sum(axis=0, keepdims=True))
        page["vector"], page["meaning"], page["margin"] = vector, query.cosines(vector), query.margins(vector)

    if query.estimator:
        describe(query.estimator.estimate(texts))
    if not query.estimator or own_log_odds(query, page, with_encoder=True)[0] > encoded_from:
        describe(query.encode(texts, alone=True))


def _opening(document: Document) -> str:
    return f"{document.title[:100]}. {document.text[:OPENING_CHARACTERS]}"


def _english(text: str) -> int:
    """Most English prose shows itself by its commonest words, which are far quicker to count than the detector is."""
    found = words(text)
    if sum(map(ONLY_ENGLISH.__contains__, found)) >= ENGLISH_SHARE * (len(found) + 20):
        return 1
    return {None: 0, "en": 1}.get(language_of(text, ""), -1)


def _signatures(buckets: NDArray[np.uint32], url: str) -> list[minhash.Signature]:
    """Of the terms without dates. The second also leaves out those of the page's URL, which a trap may only echo."""
    own = buckets[~_IS_DATE[buckets]]
    echoed = np.array([*map(hashes.bucket, terms(unquote(url)))], np.uint32)
    return [minhash.signature(it, SIGNATURE_SIZE) for it in (own, own[(own != echoed[:, None]).all(axis=0)])]


def _outline(document: Document) -> str:
    """Its headings below the title, and then the middle of its text."""
    headings = [heading.text for heading in document.headings[:ENCODED_TERMS] if heading.text != document.title]
    middle = len(document.text) // 2
    return ". ".join([*headings, document.text[middle : middle + OPENING_CHARACTERS]])


def _without_numbers(text: str) -> str:
    return " ".join(word for word in text.split() if any(map(str.isalpha, word)))


def _content_words(text: str) -> str:
    """Each once. The encoder's time goes by the word, and it reads these as well as twice as much prose."""
    return " ".join(dict.fromkeys(word for word in words(text) if word not in STOP_WORDS and not word.isdigit()))
