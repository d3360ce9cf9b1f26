"""A search from query to listed pages: conditions, ranking, feedback and snippets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import Flags, Floats, Sparse, largest, unit_length
from linkscent.corpus.feedback import Judgements
from linkscent.explore.answers import AnswerMap
from linkscent.explore.query_syntax import Condition, Phrase, SearchQuery
from linkscent.explore.search_index import Spaces
from linkscent.model.em import fold_in
from linkscent.model.factor_model import SHORT_TEXT_ITERATIONS
from linkscent.store.full_text import WordIndex
from linkscent.text.passages import Passages
from linkscent.text.tokens import places_of, stems, terms

BM25_WEIGHT, FACTORS_WEIGHT, LINKS_WEIGHT = 0.2, 0.3, 0.3  # beside 1 for LSI
EXPANDING_PAGES = 20
STANDOUT_RANK, STANDOUT_WEIGHT = 5, 6
LEAST_LIKENESS = 0.1  # of the best page's; below it, a page that has none of the words is not listed
FEEDBACK_WEIGHT, BAD_WEIGHT = 2, 0.6


class Mix(NamedTuple):
    """A weight for each space."""

    words: float = 0
    latent: float = 0
    factors: float = 0


# The spaces in which each method compares pages with each other.
MIXES = {
    "blend": Mix(0.3, 1, 0.4),
    "bm25": Mix(words=1),
    "tfidf": Mix(words=1),
    "lsi": Mix(latent=1),
    "joint": Mix(factors=1),
}


def first_scores(spaces: Spaces, method: str, words: Sparse, bm25: Floats) -> Floats:
    """`words` is the query's (1, terms) weights. A page that should not be listed gets 0."""
    methods: dict[str, Callable[[], Floats]] = {
        "blend": lambda: _blend(spaces, words, relative(bm25)),
        "bm25": lambda: bm25,
        "tfidf": lambda: word_cosines(spaces, words),
        "lsi": lambda: spaces.latent @ unit_length(words @ spaces.axes)[0],
        "joint": lambda: spaces.roots @ np.sqrt(fold_in(words, spaces.terms, SHORT_TEXT_ITERATIONS)[0]),
    }
    scores = methods[method]()
    return np.where(scores > 1e-5, scores, np.float32(0))


def word_cosines(spaces: Spaces, words: Sparse) -> Floats:
    return np.asarray(unit_length(words.data) @ spaces.by_term[words.indices], np.float32)


def relative(scores: Floats) -> Floats:
    """From 0 to 1 for the best."""
    return np.asarray(np.maximum(scores, 0) / max(scores.max(initial=0), 1e-9), np.float32)


def _blend(spaces: Spaces, words: Sparse, bm25: Floats) -> Floats:
    if not words.nnz:  # words too rare for the vocabulary have no subject
        return bm25
    latent, factors = (relative(first_scores(spaces, name, words, bm25)) for name in ("lsi", "joint"))
    scores = BM25_WEIGHT * bm25 + latent + FACTORS_WEIGHT * factors
    # A subject's name is on many pages alike. When a few match far better than the rest, those are what is wanted.
    standout = STANDOUT_WEIGHT * np.maximum(bm25 - np.sort(bm25)[-STANDOUT_RANK:][0] * (len(bm25) > 1), 0)
    best = largest(scores + standout, EXPANDING_PAGES)
    weights = {page: float(scores[page] + standout[page]) ** 2 for page in best}
    scores = relative(scores + (1 + FACTORS_WEIGHT) * likeness(spaces, weights, Mix(0, 1, FACTORS_WEIGHT)))
    scores = relative(scores + LINKS_WEIGHT * relative(spaces.neighbours @ scores))
    return np.asarray((scores + standout) * ((bm25 > 0) | (scores >= LEAST_LIKENESS)), np.float32)


def likeness(spaces: Spaces, weights: Mapping[int, float], mix: Mix) -> Floats:
    """How like a weighted sum of pages each page is, between -1 and 1."""
    pages, shares = list(weights), np.array(list(weights.values()), np.float32)
    total = np.zeros(len(spaces), np.float32)
    each_space: list[Floats | Sparse] = [spaces.content, spaces.latent, spaces.roots]
    for weight, vectors in zip(mix, each_space, strict=True):
        if weight and pages:
            products = vectors @ (shares @ vectors[pages])
            total += weight * products / max(np.abs(products).max(), 1e-9)
    return np.asarray(total / sum(mix), np.float32)


def rocchio(spaces: Spaces, scores: Floats, marks: Mapping[int, float], mix: Mix) -> Floats:
    """Move the query toward the mean of the good pages and away from that of the bad ones.

    A mark is up to 1 for good and down to -1 for bad, as far as it bears on this query.
    """
    good, bad = (sum(max(sign * mark, 0) for mark in marks.values()) for sign in (1, -1))
    if not good and not bad:
        return scores
    weights = {
        page: mark / max(good, 1) if mark > 0 else BAD_WEIGHT * mark / max(bad, 1) for page, mark in marks.items()
    }
    # A cosine is linear in the query, so adding scores is adding vectors.
    strength = FEEDBACK_WEIGHT * min(good, 1) or BAD_WEIGHT * min(bad, 1)
    moved = scores + strength * likeness(spaces, weights, mix)
    # A page that matched stays listed, however far it falls.
    floor = 1e-3 * np.exp(np.minimum(moved, 0)) * (scores > 0)
    return np.asarray(np.where(scores > 0, np.maximum(moved, 0) + floor, moved * (moved >= LEAST_LIKENESS)), np.float32)


SCORED_PAGES = 5000
TITLE_CANDIDATES, TITLE_WEIGHT = 50, 3
ANSWER_WEIGHT = 8
FAVOUR = 0.5  # what a good or lifted page gains in any search that finds it
CUES_OF_A_PAGE = 12


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    score: float  # beside 1 for the best
    snippet: str
    matches: list[tuple[int, int]]  # where the snippet has words of the query
    good: bool | None  # how it is marked for this query
    verdict: bool | None  # and for the whole collection


@dataclass(frozen=True)
class Search:
    text: str
    query: SearchQuery
    method: str
    limit: int
    examples: Mapping[int, bool]  # pages that are liked or unliked for this search alone
    opinions: Judgements
    crawl_phrase: str


async def score_pages(spaces: Spaces, index: WordIndex, search: Search, answers: AnswerMap | None) -> Floats:
    """0 for a page that is not to be listed."""
    query, method = search.query, search.method
    if not query.phrases and not query.condition:
        return _more_like(spaces, search)
    bm25 = np.zeros(0, np.float32)
    if method in ("blend", "bm25"):
        bm25 = await bm25_scores(spaces, index, query, search.limit)
    scores = first_scores(spaces, method, spaces.vocabulary.matrix([query.terms]), bm25)
    if method == "blend":
        wanted = [stem for phrase in query.phrases for stem in phrase.terms or phrase.stems]
        for page in largest(bm25, TITLE_CANDIDATES):
            title = spaces.titles[page]
            scores[page] += TITLE_WEIGHT * (list(dict.fromkeys(terms(title) or stems(title))) == wanted)
    else:
        scores = relative(scores)
    if answers and query.terms and method != "bm25":
        answer, familiar = answers.pseudo_answer(query.terms)
        gains = ANSWER_WEIGHT * familiar**6 * relative(word_cosines(spaces, answer)) ** 2
        scores += gains * ((scores > 0) | (gains >= LEAST_LIKENESS * gains.max()))
    allowed = await meeting(query.condition, index, len(spaces)) if query.condition else None
    if allowed is None:
        return _with_feedback(spaces, scores, search)
    return np.asarray(_with_feedback(spaces, (scores + 1e-3) * allowed, search) * allowed, np.float32)


async def bm25_scores(spaces: Spaces, index: WordIndex, query: SearchQuery, limit: int = 0) -> Floats:
    """Where plain words match many more pages than are to be listed, only the best by tf-idf are scored."""
    cosines, among = word_cosines(spaces, spaces.vocabulary.matrix([query.terms])), None
    if not query.condition and np.count_nonzero(cosines) > (enough := max(SCORED_PAGES, limit)):
        among = largest(cosines, enough)
        for term in set(query.terms) - spaces.vocabulary.index.keys():
            among += await index.pages_with([term])
    found, scores = await index.bm25((it.stems for it in query.phrases), among), np.zeros(len(spaces), np.float32)
    scores[np.fromiter(found, np.intp)] = np.fromiter(found.values(), np.float32)
    # In a few pages, FTS5 gives a word that half of them have an idf of almost nothing.
    return relative(scores * 1e6)


async def meeting(condition: Condition, index: WordIndex, pages: int) -> Flags:
    if isinstance(condition, Phrase):
        found = np.zeros(pages, bool)
        found[await index.pages_with(condition.stems)] = True
        return found
    parts = np.array([await meeting(operand, index, pages) for operand in condition.operands])
    return np.asarray({"AND": parts.all(axis=0), "OR": parts.any(axis=0), "NOT": ~parts[0]}[condition.operator])


def _more_like(spaces: Spaces, search: Search) -> Floats:
    liked = {page: 1.0 for page, good in search.examples.items() if good}
    scores = likeness(spaces, liked, MIXES[search.method])
    scores = _with_feedback(spaces, np.where(scores > 0.05, scores, np.float32(0)), search, examples_count=False)
    scores[list(search.examples)] = 0
    return scores


def _with_feedback(spaces: Spaces, scores: Floats, search: Search, examples_count: bool = True) -> Floats:
    opinions, number_of = search.opinions, spaces.number_of
    general = spaces.numbered(opinions.verdicts(search.crawl_phrase))
    own = spaces.numbered(opinions.marks(search.text) if search.text.strip() else {}) | dict(search.examples)
    # A mark that wasn't made for this query counts as far as the query finds its page.
    marks = {page: (1 if good else -1) * min(float(scores[page]), 1) ** 4 / 2 for page, good in general.items()}
    marks |= {page: 1 if good else -1 for page, good in own.items() if examples_count or not good}
    scores = rocchio(spaces, scores, marks, MIXES[search.method]).copy()
    for page, good in general.items():
        scores[page] *= 1 + FAVOUR if good else 1
    liked, groups = {spaces.urls[page] for page, good in own.items() if good}, opinions.groups()
    partners = [number_of[url] for one in liked for url in groups.get(one, ()) if url in number_of]
    parted = [number_of[b] for pair in opinions.apart() for a, b in (pair, pair[::-1]) if a in liked and b in number_of]
    verdicts = {page: False for page, good in general.items() if not good}
    verdicts |= dict.fromkeys(parted, False) | dict.fromkeys(partners, True) | own
    # Good pages come first, and bad ones last, where they can still be found and unmarked.
    best, least = scores.max(initial=0), scores[scores > 0].min(initial=1)
    for page, good in verdicts.items():
        scores[page] = best + scores[page] / 100 + 1e-3 if good else least / 2 * (scores[page] > 0)
    return scores


def describe(spaces: Spaces, search: Search, scores: Floats, texts: Mapping[int, str]) -> list[Hit]:
    """`texts` has the pages to list, in order."""
    cues = {term: spaces.vocabulary.idf_of(term) for term in search.query.terms}
    passages = Passages(cues or _telling_terms(spaces, [page for page, good in search.examples.items() if good]))
    opinions, hits = search.opinions, []
    verdicts = opinions.verdicts(search.crawl_phrase)
    marks = opinions.marks(search.text) if search.text.strip() else verdicts
    for page, text in texts.items():
        url, snippet = spaces.urls[page], passages.best(passages.likely_part(text))
        score, matches = float(scores[page] / scores.max()), places_of(cues, snippet)
        hits.append(Hit(url, spaces.titles[page], score, snippet, matches, marks.get(url), verdicts.get(url)))
    return hits


def _telling_terms(spaces: Spaces, pages: Sequence[int]) -> dict[str, float]:
    weights = np.asarray(spaces.content[list(pages)].sum(axis=0), np.float32)
    return {spaces.vocabulary.terms[term]: float(weights[term]) for term in largest(weights, CUES_OF_A_PAGE)}
