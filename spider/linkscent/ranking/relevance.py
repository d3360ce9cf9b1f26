"""How likely a page is to be wanted: by a phrase, by example pages, by a classifier, or by the user's own function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from linkscent.classify.classifier import Classifier, Features
from linkscent.core.arrays import Floats, Sparse, unit_rows
from linkscent.core.errors import SettingsError
from linkscent.core.records import Document, Page, quick_page
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking.feedback import term_vectors
from linkscent.ranking.group_statistics import GroupStatistics
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.page_features import extract_page_features
from linkscent.ranking.query import Query
from linkscent.ranking.reward import WASTED
from linkscent.ranking.weights import page_weights
from linkscent.text.passages import Passages
from linkscent.text.tfidf import CountMatrix

RelevanceFunction = Callable[[Page], float]

REPEAT_ODDS = 0.5  # taken off a repeat, so that `export` keeps the copy that was found first
MAX_CONTEXT_SHARE = 0.8  # so that a page which is plainly on topic stays so, wherever it was found
FEW_GOOD_PAGES = 4
# A page is compared with the examples in tag tree, terms, the vector of its opening and that of its title. A fifth
# measure is its log odds by the phrase. These are assumed of them, until examples and crawled pages show better:
SIMILARITY_IN_A_KIND = np.array([0.2, 0.15, 0.4, 0.3], np.float32)
USUAL_SHARE, USUAL_PHRASE_GAP = 0.6, 1
SPREADS, PRIOR_PAGES = np.array([0.05, 0.05, 0.12, 0.12, 1.5], np.float32), 3
LEAST_GAP, LEAST_WEIGHT = 1, 0.3  # in standard deviations
UNLIKED_WEIGHT = 0.5
SLOPE, THRESHOLD = 5, 0.65


class ExamplePage(NamedTuple):
    document: Document
    counts: PageCounts
    liked: bool


class RelevanceModel(ABC):
    """A subclass measures each page once, and turns the measures into log odds.

    `history` is the crawl's latest pages.
    """

    needs_counts = False  # whether `measure` uses the counts, which cost a second parse

    def measure(self, documents: Sequence[Document], counts: Sequence[PageCounts], pages: PageFeatures) -> Floats:
        """(pages, MEASURES), or one column for all. They are kept in each page's "measures"."""
        return np.zeros((len(documents), 1), np.float32)

    @abstractmethod
    def log_odds(self, pages: PageFeatures, history: PageFeatures) -> Floats:
        """That each page is wanted, by its own content."""

    def probabilities(self, pages: PageFeatures, history: PageFeatures) -> Floats:
        """What rewards are made from. They leave out what the crawl expected, so that no guess confirms itself."""
        return np.asarray(expit(self.log_odds(pages, history) + pages["feedback_shift"]), np.float32)

    def scores(self, history: PageFeatures, local_points: Floats, groups: GroupStatistics) -> Floats:
        """What `export` shows. A page's own verdict is left out, since that may be undone."""
        shift = history["feedback_shift"] * (history["verdict"] == 0) - REPEAT_ODDS * (history["reward"] == WASTED)
        return np.asarray(expit(self._log_odds_in_context(history, local_points, groups) + shift), np.float32)

    def _log_odds_in_context(self, history: PageFeatures, local_points: Floats, groups: GroupStatistics) -> Floats:
        return self.log_odds(history, history)


class PhraseRelevance(RelevanceModel):
    """Two logistic models: one on the page's own text, and one that also compares it with the crawl's other pages."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._own_weights, self._context_weights = page_weights("relevance", query), page_weights("score", query)

    def log_odds(self, pages: PageFeatures, history: PageFeatures) -> Floats:
        return _linear(self._own_weights, self.own_features(pages))

    def _log_odds_in_context(self, history: PageFeatures, local_points: Floats, groups: GroupStatistics) -> Floats:
        own = self.log_odds(history, history)
        features = self.own_features(history) | context_features(history, local_points, groups)
        others = _support(history).sum() - _support(history)
        # The context shows nothing of a seed, and little while few other pages are good.
        share = MAX_CONTEXT_SHARE * others / (others + FEW_GOOD_PAGES) * (history["link"]["pages"] > 0)
        return np.asarray(own + share * (_linear(self._context_weights, features) - own))

    def own_features(self, pages: PageFeatures) -> dict[str, Floats]:
        # For the part of the phrase that the model doesn't know, word matches stand in.
        known = self._query.known_share
        closeness = known * pages["closeness"] + (1 - known) * np.minimum(2 * pages["page_words"], 0.8)
        return {name: pages[name] for name in ("page_words", "opening_words", "meaning")} | {"closeness": closeness}


def context_features(pages: PageFeatures, local_points: Floats, groups: GroupStatistics) -> dict[str, Floats]:
    """How each page stands among the others. None is compared with itself."""
    best, vectors, roots = _support(pages), pages["vector"], np.sqrt(pages["point"])
    others = best.sum() - best + 0.1
    own = local_points * pages["relevance"][:, None]
    factor_means = (own.sum(axis=0) - own + 0.3) / (local_points.sum(axis=0) - local_points + 1)
    return {
        "like_best_points": (roots @ (best @ roots) - best * (roots**2).sum(axis=1)) / others,
        "like_best_vectors": (vectors @ (best @ vectors) - best * (vectors**2).sum(axis=1)) / others,
        "local_factors": (unit_rows(local_points) * (factor_means - 0.3)).sum(axis=1),
        "prefix_match": groups.by_prefix(pages["link"]["prefixes"]).mean_match.astype(np.float32),
        "source_reward": pages["link"]["source_reward"].astype(np.float32),
    }


def _support(pages: PageFeatures) -> Floats:
    """How much each page counts in favour of those like it. A repeat counts for nothing."""
    return np.asarray(np.maximum(pages["reward"], 0) ** 4, np.float32)


def _linear(weights: Mapping[str, float], features: Mapping[str, Floats]) -> Floats:
    return np.asarray(weights["bias"] + sum(weights[name] * values for name, values in features.items()), np.float32)


class FunctionRelevance(RelevanceModel):
    """The function's answer is both the relevance and the score, as it is."""

    def __init__(self, function: RelevanceFunction, query: Query) -> None:
        self._function, self._find_passage = function, Passages(query.passage_terms).best

    def measure(self, documents: Sequence[Document], counts: Sequence[PageCounts], pages: PageFeatures) -> Floats:
        return np.array([[self._call(document)] for document in documents], np.float32)

    def _call(self, document: Document) -> float:
        value = self._function(quick_page(document.url, document.title, document.text, None, self._find_passage))
        if not isinstance(value, int | float | np.number | np.bool_) or not 0 <= float(value) <= 1:
            raise SettingsError(
                f"The relevance function returned {repr(value)[:80]} for {document.url}."
                " It must return a number from 0 to 1."
            )
        return float(value)

    def log_odds(self, pages: PageFeatures, history: PageFeatures) -> Floats:
        return _clipped_logit(pages["measures"][:, 0])

    def probabilities(self, pages: PageFeatures, history: PageFeatures) -> Floats:
        return pages["measures"][:, 0]

    def scores(self, history: PageFeatures, local_points: Floats, groups: GroupStatistics) -> Floats:
        # By way of the shortest decimal, so that an answer of 0.9 isn't stored as 0.8999999761.
        return history["measures"][:, 0].astype(str).astype(float)


class ClassifierRelevance(RelevanceModel):
    needs_counts = True

    def __init__(self, classifier: Classifier, label: str) -> None:
        self._classifier, self._column = classifier, list(classifier.labels).index(label)

    def measure(self, documents: Sequence[Document], counts: Sequence[PageCounts], pages: PageFeatures) -> Floats:
        return _clipped_logit(self._classifier.probabilities(counts)[:, [self._column]])

    def log_odds(self, pages: PageFeatures, history: PageFeatures) -> Floats:
        return pages["measures"][:, 0]


def _clipped_logit(probabilities: Floats) -> Floats:
    return np.asarray(logit(np.clip(probabilities, 1e-4, 1 - 1e-4)), np.float32)


class ExampleRelevance(RelevanceModel):
    """A page is wanted if its similarity to the examples is nearer to their own than to that of the crawl's pages.

    So it needs no negative example, and what all pages of a site share, such as a template, counts for nothing.
    """

    needs_counts = True

    def __init__(self, query: Query, examples: Sequence[ExamplePage]) -> None:
        self._query, self._phrase = query, PhraseRelevance(query)
        documents, counts = [it.document for it in examples], [it.counts for it in examples]
        pages, liked = extract_page_features(query, documents), np.array([it.liked for it in examples])
        shares = np.where(liked, 1 / liked.sum(), -UNLIKED_WEIGHT / max((~liked).sum(), 1)).astype(np.float32)
        names, trees = _tree_vectors(counts)
        terms, titles = term_vectors(pages), self._title_vectors(documents)
        self._tree = dict(zip(names, (shares @ trees).tolist(), strict=True))
        self._terms, self._opening, self._title = shares @ terms, shares @ pages["vector"], shares @ titles
        self._used = np.array([1, 1, bool(query.encoder), bool(query.encoder), 1], np.float32)
        # Each liked page against the others: its own share, of a cosine of 1, is replaced by the prior.
        own = [np.diff(trees.indptr) > 0, np.diff(terms.indptr) > 0, pages["vector"].any(axis=1), titles.any(axis=1)]
        correction = (SIMILARITY_IN_A_KIND - np.transpose(own)) * shares[:, None]
        pages["measures"] = self.measure(documents, counts, pages) + correction
        rows = self._with_phrase(pages)[liked]
        self._typical, self._variance = rows.mean(axis=0), _variance(rows)
        self._assumed_usual = np.append(USUAL_SHARE * self._typical[:-1], self._typical[-1] - USUAL_PHRASE_GAP)

    def measure(self, documents: Sequence[Document], counts: Sequence[PageCounts], pages: PageFeatures) -> Floats:
        names, trees = _tree_vectors(counts)
        tree = trees @ np.array([self._tree.get(name, 0) for name in names], np.float32)
        by_encoder = pages["vector"] @ self._opening, self._title_vectors(documents) @ self._title
        return np.column_stack([tree, term_vectors(pages) @ self._terms, *by_encoder]).astype(np.float32)

    def log_odds(self, pages: PageFeatures, history: PageFeatures) -> Floats:
        """Each measure counts as far as it sets the examples apart from the crawl's pages."""
        crawled = self._with_phrase(history)
        usual = np.median(np.vstack([crawled, *[self._assumed_usual] * PRIOR_PAGES]), axis=0)
        spreads = np.sqrt(self._variance + _variance(crawled))
        gaps = (self._typical - usual) / spreads
        weights = (np.maximum(gaps, 0) + LEAST_WEIGHT) * self._used
        weights /= weights.sum()
        # In a rich harvest most pages are wanted, and the usual page is no longer the one to beat.
        standing = 1 + (self._with_phrase(pages) - self._typical) / spreads @ weights / max(gaps @ weights, LEAST_GAP)
        return np.asarray(np.clip(SLOPE * (standing - THRESHOLD), -10, 10), np.float32)

    def _with_phrase(self, pages: PageFeatures) -> Floats:
        return np.column_stack([pages["measures"], self._phrase.log_odds(pages, pages)])

    def _title_vectors(self, documents: Sequence[Document]) -> Floats:
        titles = [document.title[:100] for document in documents]
        return np.asarray(self._query.encode(titles) * np.array(list(map(bool, titles)))[:, None], np.float32)


def _tree_vectors(pages: Sequence[PageCounts]) -> tuple[list[str], Sparse]:
    counts = CountMatrix()
    for page in pages:
        counts.add(page.tree)
    names, matrix = counts.names, counts.matrix()
    return names, Features("tree", "by tag", names, np.ones(len(names), np.float32)).weigh(matrix)


def _variance(rows: Floats) -> Floats:
    squares = ((rows - rows.sum(axis=0) / max(len(rows), 1)) ** 2).sum(axis=0)
    return np.asarray((squares + PRIOR_PAGES * SPREADS**2 / 2) / (len(rows) + PRIOR_PAGES), np.float32)
