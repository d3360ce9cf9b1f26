"""What example pages, or a classifier, make of a page. It takes the phrase's place as the crawl's reward."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from linkscent.classify.classifier import Classifier
from linkscent.classify.features import Counts, Features
from linkscent.core.arrays import Floats, Sparse
from linkscent.core.records import Document
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking.page_features import VIEWS, Lessons, word_vectors
from linkscent.ranking.query import Query

# The views of a page are its likeness to the examples in tag tree, words, the meaning of its opening and that of its
# title; and last, its log odds by the phrase. These are what is assumed until examples and crawled pages show better:
OF_A_KIND = np.array([0.2, 0.15, 0.4, 0.3], np.float32)
USUAL_SHARE, USUAL_PHRASE_GAP = 0.6, 1
SPREADS, PRIOR_PAGES = np.array([0.05, 0.05, 0.12, 0.12, 1.5], np.float32), 3
LEAST_GAP, LEAST_WEIGHT = 1, 0.3  # in standard deviations
DISLIKE_WEIGHT = 0.5
SLOPE, THRESHOLD = 5, 0.65


class Example(NamedTuple):
    document: Document
    traits: PageCounts
    liked: bool


class Taste(Protocol):
    def views(self, documents: Sequence[Document], traits: Sequence[PageCounts], lessons: Lessons) -> Floats:
        """(pages, VIEWS), for the lessons to keep."""

    def odds(self, views: Floats, remembered: Floats) -> Floats:
        """The log odds that each page is wanted. Both have a last column of log odds by the phrase."""


@dataclass(frozen=True)
class ClassifierTaste:
    classifier: Classifier
    label: int

    def views(self, documents: Sequence[Document], traits: Sequence[PageCounts], lessons: Lessons) -> Floats:
        chances = np.clip(self.classifier.probabilities(traits)[:, [self.label]], 1e-4, 1 - 1e-4)
        return np.asarray(np.log(chances / (1 - chances)).repeat(VIEWS, axis=1), np.float32)

    def odds(self, views: Floats, remembered: Floats) -> Floats:
        return np.asarray(views[:, 0], np.float32)


class ExampleTaste:
    """A page is wanted if it is nearer to how alike the examples are than to how like them the crawl's pages are.

    So it needs no negative example, and what all pages of a site share, such as a template, counts for nothing.
    """

    def __init__(self, topic: Query, examples: Sequence[Example], lessons: Lessons, phrase_odds: Floats) -> None:
        """`lessons` and `phrase_odds` are the examples'."""
        self._topic, liked = topic, np.array([example.liked for example in examples])
        shares = np.where(liked, 1 / liked.sum(), -DISLIKE_WEIGHT / max((~liked).sum(), 1)).astype(np.float32)
        documents, traits = [it.document for it in examples], [it.traits for it in examples]
        names, trees = _tree_vectors(traits)
        words, titles = word_vectors(lessons), self._titles(documents)
        self._tree = dict(zip(names, (shares @ trees).tolist(), strict=True))
        self._words, self._meaning, self._title = shares @ words, shares @ lessons["vector"], shares @ titles
        self._used = np.array([1, 1, bool(topic.encoder), bool(topic.encoder), 1], np.float32)
        # Each liked page against the others: its own share, of a cosine of 1, is replaced by the prior.
        own = [np.diff(trees.indptr) > 0, np.diff(words.indptr) > 0, lessons["vector"].any(axis=1), titles.any(axis=1)]
        left_out = self.views(documents, traits, lessons) + (OF_A_KIND - np.transpose(own)) * shares[:, None]
        rows = np.column_stack([left_out, phrase_odds])[liked]
        self._typical, self._variance = rows.mean(axis=0), _variance(rows)
        self._assumed_usual = np.append(USUAL_SHARE * self._typical[:-1], self._typical[-1] - USUAL_PHRASE_GAP)

    def views(self, documents: Sequence[Document], traits: Sequence[PageCounts], lessons: Lessons) -> Floats:
        names, trees = _tree_vectors(traits)
        tree = trees @ np.array([self._tree.get(name, 0) for name in names], np.float32)
        meanings = lessons["vector"] @ self._meaning, self._titles(documents) @ self._title
        return np.column_stack([tree, word_vectors(lessons) @ self._words, *meanings]).astype(np.float32)

    def odds(self, views: Floats, remembered: Floats) -> Floats:
        """Each view counts as far as it sets the examples apart from the crawl's pages."""
        usual = np.median(np.vstack([remembered, *[self._assumed_usual] * PRIOR_PAGES]), axis=0)
        spreads = np.sqrt(self._variance + _variance(remembered))
        gaps = (self._typical - usual) / spreads
        weights = (np.maximum(gaps, 0) + LEAST_WEIGHT) * self._used
        weights /= weights.sum()
        # In a rich harvest most pages are wanted, and the usual page is no longer the one to beat.
        standing = 1 + (views - self._typical) / spreads @ weights / max(gaps @ weights, LEAST_GAP)
        return np.asarray(np.clip(SLOPE * (standing - THRESHOLD), -10, 10), np.float32)

    def _titles(self, documents: Sequence[Document]) -> Floats:
        titles = [document.title[:100] for document in documents]
        return np.asarray(self._topic.encode(titles) * np.array(list(map(bool, titles)))[:, None], np.float32)


def _tree_vectors(traits: Sequence[PageCounts]) -> tuple[list[str], Sparse]:
    counts = Counts()
    for page in traits:
        counts.add(page.tree)
    names, matrix = counts.finish()
    return names, Features("tree", "by tag", names, np.ones(len(names), np.float32)).weigh(matrix)


def _variance(rows: Floats) -> Floats:
    squares = ((rows - rows.sum(axis=0) / max(len(rows), 1)) ** 2).sum(axis=0)
    return np.asarray((squares + PRIOR_PAGES * SPREADS**2 / 2) / (len(rows) + PRIOR_PAGES), np.float32)
