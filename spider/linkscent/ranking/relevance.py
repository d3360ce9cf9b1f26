"""How likely a page is to be wanted: by a phrase, by example pages, by a classifier, or by the user's own function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from linkscent.classify.classifier import Classifier, Features
from linkscent.core.arrays import Flags, Floats, Sparse
from linkscent.core.errors import SettingsError
from linkscent.core.records import ON_TOPIC, Document, Page, ScoreExplanation, quick_page
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking.feedback import term_vectors
from linkscent.ranking.joint_features import OWN, PART_OF, joint_features, uniformity
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.links import PageFeatures
from linkscent.ranking.page_features import CHAPTER_HANDICAP, encoder_applies, extract_page_features, own_log_odds
from linkscent.ranking.page_shape import is_listing
from linkscent.ranking.query import Query
from linkscent.ranking.weights import Mode
from linkscent.text.passages import Passages
from linkscent.text.tfidf import CountMatrix

RelevanceFunction = Callable[[Page], float]

FEEDBACK = "your feedback"
MAX_DOUBT = 2  # the most that other pages can take from a page's own log odds
LISTING_EXAMPLES = 0.3  # with this share of the examples being listings, listings are wanted
LEFT_OUT_SHARE = 0.2  # of its relevance, as the score of a listing or of a page that lacks a quotation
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


class Scores(NamedTuple):
    """Of a set of pages, judged together."""

    scores: NDArray[np.floating]  # what `export` shows
    relevance: Floats  # how far the crawl may build on each page. A listing on the topic has it too.
    is_result: Flags | bool = True  # if not, it earns nothing itself
    parts: Mapping[str, Floats] = {}  # of the log odds, under the names that `why` shows
    remarks: Mapping[str, Flags] = {}  # and the pages that each of these holds for

    def explanation(self, page: int) -> ScoreExplanation:
        parts = {name: rounded for name, values in self.parts.items() if (rounded := round(float(values[page]), 2))}
        return ScoreExplanation(parts, [remark for remark, holds in self.remarks.items() if holds[page]])


class RelevanceModel(ABC):
    """A subclass measures each page once, and turns the measures into log odds."""

    needs_counts = False  # whether `measure` uses the counts, which cost a second parse
    threshold = ON_TOPIC  # the score from which a page is on topic

    def measure(self, documents: Sequence[Document], counts: Sequence[PageCounts], pages: PageFeatures) -> Floats:
        """(pages, MEASURES), or one column for all. They are kept in each page's "measures"."""
        return np.zeros((len(documents), 1), np.float32)

    @abstractmethod
    def log_odds(self, pages: PageFeatures, crawled: PageFeatures) -> Floats:
        """That each page is wanted, by its own content. `crawled` shows what a usual page is like."""

    def score(self, pages: PageFeatures, graph: LinkGraph) -> Scores:
        """Judge pages together. A page's own verdict is left out, since that may be undone."""
        parts = {OWN: self.log_odds(pages, pages), FEEDBACK: pages["feedback_shift"] * (pages["verdict"] == 0)}
        probabilities = expit(parts[OWN] + parts[FEEDBACK])
        return Scores(probabilities, probabilities, True, parts)


class JointRelevance(RelevanceModel):
    """A trained logistic model of each page's own log odds, and of how it stands among the other pages."""

    def __init__(self, query: Query) -> None:
        self._query, self._wants_listings, self.threshold = query, query.wants_listings, query.weights.threshold

    def features(self, pages: PageFeatures, graph: LinkGraph) -> tuple[Floats, dict[str, Floats]]:
        """Each page's own log odds, and the features that adjust them."""
        own = self.log_odds(pages, pages)
        # What pages say for each other follows the user's marks and exclusions.
        believed = np.where(pages["verdict"], pages["verdict"] > 0, expit(own + pages["feedback_shift"]))
        return own, joint_features(
            self._query, pages, own, (believed * (1 - pages["excluded"])).astype(np.float32), graph
        )

    def score(self, pages: PageFeatures, graph: LinkGraph) -> Scores:
        query, (own, features) = self._query, self.features(pages, graph)
        mode = Mode(encoder_applies(query, pages), bool(query.titles))
        weights = query.weights.of(mode, "score", list(features), uniformity(query, pages))
        parts = {name: own * (name == OWN) for name in (OWN, *PART_OF.values())}
        for (name, values), weight in zip(features.items(), weights, strict=True):
            parts[PART_OF.get(name, OWN)] += weight * values
        # The one page on its topic, or the one chapter, has no others to vouch for it.
        least = own - np.where(pages["by_chapter"], CHAPTER_HANDICAP, MAX_DOUBT)
        parts[OWN] += np.maximum(least - sum(parts.values()), 0)
        parts[FEEDBACK] = pages["feedback_shift"] * (pages["verdict"] == 0)
        topical = np.asarray(expit(sum(parts.values())) * (1 - pages["excluded"]), np.float32)
        only_lists = is_listing(pages["link_share"]) & (not self._wants_listings)
        remarks = {
            "It is a long page, and is judged by its best chapter.": pages["by_chapter"],
            "It has words that the phrase excludes, which lowers its score.": pages["excluded"] > 0,
            "It lacks what the phrase quotes, so it is no result.": pages["lacks_quotation"],
            "It only lists other pages, so it is no result unless you crawl with --listings.": only_lists,
        }
        is_result = ~(pages["lacks_quotation"] | only_lists)
        # Support from other pages counts half in steering, or a wrong part of a site would confirm itself.
        relevance = np.sqrt(topical * np.minimum(topical, expit(own + parts[FEEDBACK])))
        return Scores(np.where(is_result, topical, LEFT_OUT_SHARE * topical), relevance, is_result, parts, remarks)


class PhraseRelevance(JointRelevance):
    def log_odds(self, pages: PageFeatures, crawled: PageFeatures) -> Floats:
        return own_log_odds(self._query, pages, encoder_applies(self._query, crawled))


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

    def log_odds(self, pages: PageFeatures, crawled: PageFeatures) -> Floats:
        return _clipped_logit(pages["measures"][:, 0])

    def score(self, pages: PageFeatures, graph: LinkGraph) -> Scores:
        # By way of the shortest decimal, so that an answer of 0.9 isn't stored as 0.8999999761.
        return Scores(pages["measures"][:, 0].astype(str).astype(float), pages["measures"][:, 0])


class ClassifierRelevance(RelevanceModel):
    needs_counts = True

    def __init__(self, classifier: Classifier, label: str) -> None:
        self._classifier, self._column = classifier, list(classifier.labels).index(label)

    def measure(self, documents: Sequence[Document], counts: Sequence[PageCounts], pages: PageFeatures) -> Floats:
        return _clipped_logit(self._classifier.probabilities(counts)[:, [self._column]])

    def log_odds(self, pages: PageFeatures, crawled: PageFeatures) -> Floats:
        return pages["measures"][:, 0]


def _clipped_logit(probabilities: Floats) -> Floats:
    return np.asarray(logit(np.clip(probabilities, 1e-4, 1 - 1e-4)), np.float32)


class ExampleRelevance(JointRelevance):
    """A page is wanted if its similarity to the examples is nearer to their own than to that of the crawl's pages.

    So it needs no negative example, and what all pages of a site share, such as a template, counts for nothing.
    """

    needs_counts = True

    def __init__(self, query: Query, examples: Sequence[ExamplePage]) -> None:
        super().__init__(query)
        documents, counts = [it.document for it in examples], [it.counts for it in examples]
        pages, liked = extract_page_features(query, documents), np.array([it.liked for it in examples])
        self._wants_listings |= bool(is_listing(pages["link_share"][liked]).mean() >= LISTING_EXAMPLES)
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

    def log_odds(self, pages: PageFeatures, crawled: PageFeatures) -> Floats:
        """Each measure counts as far as it sets the examples apart from the crawl's pages."""
        crawled = self._with_phrase(crawled)
        usual = np.median(np.vstack([crawled, *[self._assumed_usual] * PRIOR_PAGES]), axis=0)
        spreads = np.sqrt(self._variance + _variance(crawled))
        gaps = (self._typical - usual) / spreads
        weights = (np.maximum(gaps, 0) + LEAST_WEIGHT) * self._used
        weights /= weights.sum()
        # In a rich harvest most pages are wanted, and the usual page is no longer the one to beat.
        standing = 1 + (self._with_phrase(pages) - self._typical) / spreads @ weights / max(gaps @ weights, LEAST_GAP)
        return np.asarray(np.clip(SLOPE * (standing - THRESHOLD), -10, 10), np.float32)

    def _with_phrase(self, pages: PageFeatures) -> Floats:
        return np.column_stack([pages["measures"], own_log_odds(self._query, pages, bool(self._query.encoder))])

    def _title_vectors(self, documents: Sequence[Document]) -> Floats:
        titles = [document.title[:100] for document in documents]
        return np.asarray(
            self._query.encode(titles, alone=True) * np.array(list(map(bool, titles)))[:, None], np.float32
        )


def _tree_vectors(pages: Sequence[PageCounts]) -> tuple[list[str], Sparse]:
    counts = CountMatrix()
    for page in pages:
        counts.add(page.tree)
    names, matrix = counts.names, counts.matrix()
    return names, Features("tree", "by tag", names, np.ones(len(names), np.float32)).weigh(matrix)


def _variance(rows: Floats) -> Floats:
    squares = ((rows - rows.sum(axis=0) / max(len(rows), 1)) ** 2).sum(axis=0)
    return np.asarray((squares + PRIOR_PAGES * SPREADS**2 / 2) / (len(rows) + PRIOR_PAGES), np.float32)
