"""A search from query to listed pages: conditions, ranking, known answers, feedback and snippets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Flags, Floats, Sparse, largest, unit_length, unit_rows
from linkscent.core.records import short_repr
from linkscent.core.settings import FitSettings
from linkscent.corpus.feedback import Judgements
from linkscent.explore.query_syntax import Condition, QueryPhrase, SearchQuery
from linkscent.explore.search_index import CorpusMatrices, IndexSnapshot
from linkscent.explore.snippets import Snippets
from linkscent.model.em import fold_in_with_numpy
from linkscent.model.factor_model import SHORT_TEXT_ITERATIONS
from linkscent.store.full_text import WordIndex
from linkscent.text.tfidf import Vocabulary, inverse_document_frequency
from linkscent.text.tokens import stems, term_of, terms, unaccented

MAX_ANSWER_TOPICS, ANSWER_TERMS = 256, 100
BM25_WEIGHT, FACTORS_WEIGHT, LINKS_WEIGHT = 0.2, 0.3, 0.3  # beside 1 for LSI
EXPANDING_PAGES = 20
STANDOUT_RANK, STANDOUT_WEIGHT = 5, 6
MIN_SIMILARITY = 0.1  # of the best page's; below it, a page that has none of the words is not listed
FEEDBACK_WEIGHT, BAD_WEIGHT = 2, 0.6
SCORED_PAGES = 5000
TITLE_CANDIDATES, TITLE_WEIGHT = 50, 3
ANSWER_WEIGHT = 8
GOOD_BOOST = 0.5  # what a good or lifted page gains in any search that finds it
SNIPPET_TERMS = 12


@dataclass(frozen=True)
class AnswerMap:
    """The joint model of content and links, with a question's words for content and its answer's for links."""

    vocabulary: Vocabulary  # of the questions
    question_terms: Floats  # P(question term | z)
    answer_terms: Floats  # P(answer term | z), over the collection's terms

    @classmethod
    async def fit(cls, pairs: Sequence[tuple[str, str]], answer_vocabulary: Vocabulary) -> Self:
        from linkscent.corpus.trainer import fit_factors  # it loads the parsers, which a search doesn't need

        questions = [terms(unaccented(question)) for question, _ in pairs]
        known, uses = np.unique([term for question in questions for term in set(question)], return_counts=True)
        vocabulary = Vocabulary(known.tolist(), known.tolist(), inverse_document_frequency(uses, len(pairs)))
        settings = FitSettings(factors=min(len(pairs), MAX_ANSWER_TOPICS), alpha=0.5, iterations=20)
        answers = answer_vocabulary.matrix(terms(answer) for _, answer in pairs)
        fitted = await fit_factors(vocabulary.matrix(questions), answers, settings)
        return cls(vocabulary, fitted.terms, fitted.targets)

    def pseudo_answer(self, question: list[str]) -> tuple[Sparse, float]:
        """The (1, terms) weights of the answer to expect, and how familiar the question is, from 0 to 1."""
        words = self.vocabulary.matrix([question])
        point = fold_in_with_numpy(words, self.question_terms, SHORT_TEXT_ITERATIONS)[0]
        expected = self.answer_terms @ point
        kept = np.zeros_like(expected)
        best = largest(expected, ANSWER_TERMS)
        kept[best] = expected[best]
        # The Bhattacharyya coefficient of the question's terms with those that its point predicts.
        distinct = list(dict.fromkeys(question))
        shares = unit_rows(np.array([self.vocabulary.idf_of(term) for term in distinct], np.float32))
        predicted = self.question_terms @ point
        columns = map(self.vocabulary.index.get, distinct)
        pairs = zip(shares, columns, strict=True)
        familiarity = sum(np.sqrt(share * predicted[column]) for share, column in pairs if column is not None)
        return csr_array(kept[None]), float(familiarity)


class SpaceWeights(NamedTuple):
    """A weight for each space."""

    words: float = 0
    latent: float = 0
    factors: float = 0


# The spaces in which each method compares pages with each other.
METHODS = {
    "blend": SpaceWeights(0.3, 1, 0.4),
    "bm25": SpaceWeights(words=1),
    "tfidf": SpaceWeights(words=1),
    "lsi": SpaceWeights(latent=1),
    "joint": SpaceWeights(factors=1),
}


@dataclass(frozen=True)
class Hit:
    """A search result: a page's `url` and `title`, its `score` beside 1 for the best, and a `snippet` of its text.

    `matches` has the start and end of each query word or phrase in the snippet. `good` is how the page is marked
    for this query, and `verdict` how it is marked for the latest crawl, or for the collection if that has no crawl.
    Each is None if there is no such mark.
    """

    url: str
    title: str
    score: float
    snippet: str
    matches: list[tuple[int, int]]
    good: bool | None
    verdict: bool | None

    def __repr__(self) -> str:
        return short_repr(self, "url", "title", "score")


@dataclass(frozen=True)
class SearchRequest:
    text: str
    query: SearchQuery
    method: str
    limit: int
    examples: Mapping[int, bool]  # pages that are liked or unliked for this search alone
    feedback: Judgements
    crawl_phrase: str


async def score_pages(snapshot: IndexSnapshot, request: SearchRequest, answers: AnswerMap | None) -> Floats:
    """Return each page's score, with 0 for a page that is not to be listed."""
    (_, index, matrices, axes), query, method = snapshot, request.query, request.method
    if not query.phrases and not query.condition:
        return _more_like(matrices, request)
    bm25 = np.zeros(0, np.float32)
    if method in ("blend", "bm25"):
        bm25 = await bm25_scores(matrices, index, query, request.limit)
    words = matrices.query_weights(query)
    scores = query_scores(matrices, method, words, await axes.project(words), bm25)
    if method == "blend":
        wanted = [stem for phrase in query.phrases for stem in phrase.terms or phrase.stems]
        for page in largest(bm25, TITLE_CANDIDATES):
            title = unaccented(matrices.titles[page])
            if list(dict.fromkeys(terms(title) or stems(title))) == wanted:
                scores[page] += TITLE_WEIGHT
    else:
        scores = relative(scores)
    if answers and query.terms and method != "bm25":
        answer, familiarity = answers.pseudo_answer(query.terms)
        gains = ANSWER_WEIGHT * familiarity**6 * relative(word_cosines(matrices, answer)) ** 2
        scores += gains * ((scores > 0) | (gains >= MIN_SIMILARITY * gains.max()))
    if not query.condition:
        return _with_feedback(matrices, scores, request)
    allowed = await matching_pages(query.condition, index, len(matrices))
    return np.asarray(_with_feedback(matrices, (scores + 1e-3) * allowed, request) * allowed, np.float32)


def query_scores(matrices: CorpusMatrices, method: str, words: Sparse, coordinates: Floats, bm25: Floats) -> Floats:
    """The query has (1, terms) weights, and `coordinates` on the latent axes. A page not to be listed gets 0."""
    if method == "blend":
        scores = _blend(matrices, words, coordinates, relative(bm25))
    elif method == "tfidf":
        scores = word_cosines(matrices, words)
    elif method == "lsi":
        scores = matrices.latent @ unit_length(coordinates)
    elif method == "joint":
        scores = matrices.roots @ np.sqrt(matrices.point_of(words))
    else:
        scores = bm25
    return np.where(scores > 1e-5, scores, np.float32(0))


def word_cosines(matrices: CorpusMatrices, words: Sparse) -> Floats:
    return np.asarray(unit_length(words.data) @ matrices.by_term[words.indices], np.float32)


def relative(scores: Floats) -> Floats:
    """Scale scores to run from 0 to 1 for the best."""
    return np.asarray(np.maximum(scores, 0) / max(scores.max(initial=0), 1e-9), np.float32)


def _blend(matrices: CorpusMatrices, words: Sparse, coordinates: Floats, bm25: Floats) -> Floats:
    if not words.nnz:  # words too rare for the vocabulary have no subject
        return bm25
    latent, factors = (relative(query_scores(matrices, name, words, coordinates, bm25)) for name in ("lsi", "joint"))
    scores = BM25_WEIGHT * bm25 + latent + FACTORS_WEIGHT * factors
    # A subject's name is on many pages alike. When a few match far better than the rest, those are what is wanted.
    ordinary = np.sort(bm25)[-STANDOUT_RANK:][0] if len(bm25) > 1 else 0
    standout = STANDOUT_WEIGHT * np.maximum(bm25 - ordinary, 0)
    best = largest(scores + standout, EXPANDING_PAGES)
    weights = {page: float(scores[page] + standout[page]) ** 2 for page in best}
    scores = relative(scores + (1 + FACTORS_WEIGHT) * similarity(matrices, weights, SpaceWeights(0, 1, FACTORS_WEIGHT)))
    scores = relative(scores + LINKS_WEIGHT * relative(matrices.neighbours @ scores))
    return np.asarray((scores + standout) * ((bm25 > 0) | (scores >= MIN_SIMILARITY)), np.float32)


def similarity(matrices: CorpusMatrices, weights: Mapping[int, float], space_weights: SpaceWeights) -> Floats:
    """Return each page's similarity to a weighted sum of pages, between -1 and 1."""
    pages, shares = list(weights), np.array(list(weights.values()), np.float32)
    total = np.zeros(len(matrices), np.float32)
    each_space: list[Floats | Sparse] = [matrices.content, matrices.latent, matrices.roots]
    for weight, vectors in zip(space_weights, each_space, strict=True):
        if weight and pages:
            products = vectors @ (shares @ vectors[pages])
            total += weight * products / max(np.abs(products).max(), 1e-9)
    return np.asarray(total / sum(space_weights), np.float32)


def rocchio(
    matrices: CorpusMatrices, scores: Floats, marks: Mapping[int, float], space_weights: SpaceWeights
) -> Floats:
    """Move the query toward the mean of the good pages and away from that of the bad ones.

    A mark is up to 1 for good and down to -1 for bad, as far as it bears on this query.
    """
    good = sum(mark for mark in marks.values() if mark > 0)
    bad = sum(-mark for mark in marks.values() if mark < 0)
    if not good and not bad:
        return scores
    weights = {
        page: mark / max(good, 1) if mark > 0 else BAD_WEIGHT * mark / max(bad, 1) for page, mark in marks.items()
    }
    # A cosine is linear in the query, so adding scores is adding vectors.
    strength = FEEDBACK_WEIGHT * min(good, 1) if good else BAD_WEIGHT * min(bad, 1)
    moved = scores + strength * similarity(matrices, weights, space_weights)
    # A page that matched stays listed, however far it falls.
    floor = 1e-3 * np.exp(np.minimum(moved, 0)) * (scores > 0)
    return np.asarray(np.where(scores > 0, np.maximum(moved, 0) + floor, moved * (moved >= MIN_SIMILARITY)), np.float32)


async def bm25_scores(matrices: CorpusMatrices, index: WordIndex, query: SearchQuery, limit: int = 0) -> Floats:
    """Where plain words match many more pages than are to be listed, only the best by tf-idf are scored."""
    among, enough = None, max(SCORED_PAGES, limit)
    if not query.condition and len(matrices) > enough:
        cosines = word_cosines(matrices, matrices.query_weights(query))
        if np.count_nonzero(cosines) > enough:
            among = largest(cosines, enough)
            for term in set(query.terms) - matrices.vocabulary.index.keys():
                among += await index.pages_with([term])
    found = await index.bm25((phrase.stems for phrase in query.phrases), among)
    scores = np.zeros(len(matrices), np.float32)
    scores[np.fromiter(found, np.intp)] = np.fromiter(found.values(), np.float32)
    # In a few pages, FTS5 gives a word that half of them have an idf of almost nothing.
    return relative(scores * 1e6)


async def matching_pages(condition: Condition, index: WordIndex, pages: int) -> Flags:
    if isinstance(condition, QueryPhrase):
        found = np.zeros(pages, bool)
        found[await index.pages_with(condition.stems)] = True
        return found
    parts = np.array([await matching_pages(operand, index, pages) for operand in condition.operands])
    return np.asarray({"AND": parts.all(axis=0), "OR": parts.any(axis=0), "NOT": ~parts[0]}[condition.operator])


def _more_like(matrices: CorpusMatrices, request: SearchRequest) -> Floats:
    liked = {page: 1.0 for page, good in request.examples.items() if good}
    scores = similarity(matrices, liked, METHODS[request.method])
    scores = _with_feedback(matrices, np.where(scores > 0.05, scores, np.float32(0)), request, examples_count=False)
    scores[list(request.examples)] = 0
    return scores


def _with_feedback(
    matrices: CorpusMatrices, scores: Floats, request: SearchRequest, examples_count: bool = True
) -> Floats:
    feedback, number_of = request.feedback, matrices.number_of
    general = matrices.numbered(feedback.verdicts(request.crawl_phrase))
    own = matrices.numbered(feedback.marks(request.text) if request.text.strip() else {}) | dict(request.examples)
    # A mark that wasn't made for this query counts as far as the query finds its page.
    marks = {page: (1 if good else -1) * min(float(scores[page]), 1) ** 4 / 2 for page, good in general.items()}
    marks |= {page: 1 if good else -1 for page, good in own.items() if examples_count or not good}
    scores = rocchio(matrices, scores, marks, METHODS[request.method]).copy()
    scores[[page for page, good in general.items() if good]] *= 1 + GOOD_BOOST
    liked, groups = {matrices.urls[page] for page, good in own.items() if good}, feedback.groups()
    partners = [number_of[url] for one in liked for url in groups.get(one, ()) if url in number_of]
    apart = [*feedback.apart(), *((other, one) for one, other in feedback.apart())]
    parted = [number_of[other] for one, other in apart if one in liked and other in number_of]
    verdicts = {page: False for page, good in general.items() if not good}
    verdicts |= dict.fromkeys(parted, False) | dict.fromkeys(partners, True) | own
    # Good pages come first, and bad ones last, where they can still be found and unmarked.
    best, least = scores.max(initial=0), scores[scores > 0].min(initial=1)
    for page, good in verdicts.items():
        if good:
            scores[page] = best + scores[page] / 100 + 1e-3
        elif scores[page] > 0:
            scores[page] = least / 2
    return scores


def make_hits(matrices: CorpusMatrices, request: SearchRequest, scores: Floats, texts: Mapping[int, str]) -> list[Hit]:
    """`texts` has the pages to list, in order."""
    weights = {term: matrices.vocabulary.idf_of(term) for term in request.query.terms}
    liked = [page for page, good in request.examples.items() if good]
    snippets = Snippets(weights or _heaviest_terms(matrices, liked), request.query.phrases)
    feedback, hits = request.feedback, []
    verdicts = feedback.verdicts(request.crawl_phrase)
    marks = feedback.marks(request.text) if request.text.strip() else verdicts
    for page, text in texts.items():
        url, score = matrices.urls[page], float(scores[page] / scores.max())
        snippet, matches = snippets.of(text)
        hits.append(Hit(url, matrices.titles[page], score, snippet, matches, marks.get(url), verdicts.get(url)))
    return hits


def _heaviest_terms(matrices: CorpusMatrices, pages: Sequence[int]) -> dict[str, float]:
    weights = np.asarray(matrices.content[list(pages)].sum(axis=0), np.float32)
    words = matrices.vocabulary.spellings
    return {term_of(unaccented(words[term])): float(weights[term]) for term in largest(weights, SNIPPET_TERMS)}
