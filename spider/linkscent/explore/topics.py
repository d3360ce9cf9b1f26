"""Topics with their words, their authorities and the flow of links between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Indices, Sparse, largest, scaled_rows, unit_length, unit_rows
from linkscent.core.errors import SettingsError
from linkscent.corpus.feedback import Judgements
from linkscent.explore import baselines
from linkscent.explore.clusters import KEYPHRASES, NAMING_WORDS, WORDS, assign_clusters, default_count
from linkscent.explore.search_index import CorpusMatrices, Decomposition, RankedPage
from linkscent.keyphrases.network import Keyphrases
from linkscent.model.factor_model import distinctive_words
from linkscent.model.kernels import FLOOR, expected_counts

PAGES, FLOWS = 10, 5
GOOD_WEIGHT = 3  # of the links on a page that is marked good or lifted
MIN_SHARE = 0.02
AUTHORITY_ITERATIONS = 3
PRIOR_LINKS = 4  # a page is taken to have this many more, so that its only link is not a whole vote
LIFT_STEPS, LIFT_RATE, MAX_LIFT = 12, 0.25, 20


@dataclass(frozen=True)
class Topic:
    """A topic: its `number`, from 1 for the largest, its `share` of the pages, and its `keyphrases` and `words`.

    `authorities` are the pages that it cites most, and `typical` those nearest to its centre; each has a `url`, a
    `title` and a `score`. `leads_to` has the share of its links that goes to each topic, by number.
    """

    number: int
    share: float
    keyphrases: list[str]
    words: list[str]
    authorities: list[RankedPage]
    typical: list[RankedPage]
    leads_to: dict[int, float]


@dataclass(frozen=True)
class PageTopics:
    """A page's `shares` of its largest topics, by number, and the `words` that this mixture makes likely."""

    url: str
    title: str
    words: list[str]
    shares: dict[int, float]


async def find_topics(
    matrices: CorpusMatrices, rows: Indices, method: str, count: int | None, feedback: Judgements, seed: int
) -> Decomposition:
    """Divide these pages into topics. The joint model's own are used unless `count` or `seed` asks for others."""
    if method == "joint":
        if count is None and not seed:
            return Decomposition(unit_rows(matrices.points[rows]), matrices.terms)
        return await matrices.refit(rows, count or matrices.terms.shape[1], seed)
    count = count or default_count(len(rows))
    if method == "blend":
        labels, _ = await assign_clusters(matrices, rows, method, count, feedback, seed)
        return Decomposition.from_shares(np.eye(count, dtype=np.float32)[labels], matrices.content[rows])
    if method == "lda":
        return baselines.lda(matrices, rows, count, seed)
    return baselines.svd_topics(matrices, rows, method, count, seed)


class Topics(Sequence[Topic]):
    """The topics of a collection or of a query's neighbourhood: a sequence of `Topic`, the largest first."""

    def __init__(
        self,
        matrices: CorpusMatrices,
        axes: Floats,
        rows: Indices,
        found: Decomposition,
        verdicts: Mapping[int, bool],
        lifted: Sequence[int],
        keyphrases: Keyphrases,
    ) -> None:
        order = largest(found.shares.sum(axis=0) * (found.shares.max(axis=0) >= MIN_SHARE), found.shares.shape[1])
        self.matrices, self.rows, self.shares = matrices, rows, np.ascontiguousarray(found.shares[:, order])
        self._axes, self._keyphrases = axes, keyphrases
        self._terms, self._links = found.terms[:, order], matrices.links[rows]
        self._method_authority = None if found.authority is None else found.authority[:, order]
        self._row_of = {page: row for row, page in enumerate(rows.tolist())}
        self._verdicts, self._lifted = verdicts, [page for page in lifted if page in self._row_of]
        self.is_listed = np.array([verdicts.get(page, True) for page in self._row_of], bool)  # for each row
        # Against the whole collection, a neighbourhood's topics would all be named by the query.
        self._background = unit_rows(np.asarray(matrices.content[rows].sum(axis=0), np.float32))

    def __len__(self) -> int:
        return int(self.shares.shape[1])

    def __getitem__(self, index: int) -> Topic:  # type: ignore[override]
        return self._topics[index]

    def numbered(self, number: int) -> Topic:
        """Return the topic that has this number, counting from 1."""
        if not 1 <= number <= len(self):
            raise SettingsError(f"There is no topic {number}. They run from 1 to {len(self)}.")
        return self[number - 1]

    def of_page(self, url: str) -> PageTopics:
        """Return what the page with this URL is about."""
        if (row := self._row_of.get(self.matrices.number_of.get(url, -1))) is None:
            raise SettingsError(f"{url} is not among these pages: it is marked bad, or far from the query.")
        shares, title = self.shares[row], self.matrices.titles[self.rows[row]]
        words = distinctive_words(
            (self._terms @ shares)[:, None], self.matrices.vocabulary, NAMING_WORDS, self._background
        )[0]
        return PageTopics(url, title, self._keyphrases.label_words(words)[:WORDS], _largest_shares(shares))

    def authorities(self, number: int, seen_from: int | None = None, limit: int = PAGES) -> list[RankedPage]:
        """Return up to `limit` of the pages that topic `number` cites most.

        With `seen_from`, return instead the topic's pages that this other topic cites most: P(c|other) P(topic|c).
        """
        self.numbered(number)
        if seen_from is None or self.numbered(seen_from).number == number:
            return self._ranked(self._authority[:, number - 1], limit)
        scores = np.zeros(len(self._authority), np.float32)
        scores[self.rows] = self._authority[self.rows, seen_from - 1] * self._main_shares[:, number - 1]
        return self._ranked(scores, limit)

    @cached_property
    def flow(self) -> Floats:
        """A (topics, topics) array of the expected number of links from each topic to each, indexed from 0."""
        shares = csr_array(self.shares * (self.shares >= MIN_SHARE))
        return np.asarray((shares.T @ (self._links[:, self.rows] @ shares)).toarray(), np.float32)

    @cached_property
    def centres(self) -> Floats:
        """A (topics, latent axes) array of the topics' directions, at unit length."""
        return unit_length(self._terms.T @ self._axes)

    @cached_property
    def _main_shares(self) -> Floats:
        """The shares, without those that are less than half of their page's largest."""
        return np.asarray(self.shares * (2 * self.shares >= self.shares.max(axis=1, keepdims=True)), np.float32)

    @cached_property
    def _topics(self) -> list[Topic]:
        words = distinctive_words(self._terms, self.matrices.vocabulary, NAMING_WORDS, self._background)
        typicality = self.matrices.latent[self.rows] @ self.centres.T * self._main_shares * self.is_listed[:, None]
        sizes, onward = unit_rows(self.shares.sum(axis=0)), unit_rows(self.flow)
        return [
            Topic(
                number=at + 1,
                share=float(sizes[at]),
                keyphrases=self._keyphrases.name(words[at], KEYPHRASES),
                words=self._keyphrases.label_words(words[at])[:WORDS],
                authorities=self._ranked(self._authority[:, at], PAGES),
                typical=[self.matrices.ranked_page(self.rows[row], scores[row]) for row in largest(scores, PAGES)],
                leads_to=_largest_shares(onward[at]),
            )
            for at, scores in enumerate(typicality.T)
        ]

    @cached_property
    def _authority(self) -> Floats:
        """(targets, topics)."""
        weights = np.array([GOOD_WEIGHT if self._verdicts.get(page) else 1 for page in self._row_of], np.float32)
        lifts = [
            (page, topic) for page in self._lifted for topic in np.flatnonzero(self._main_shares[self._row_of[page]])
        ]
        plain = votes(self._links, weights)
        for page, topic in lifts:
            weights = weights * lifting_weights(plain, self.shares[:, topic], page)
        if self._method_authority is None:
            probabilities = authority(votes(self._links, weights), self.shares)
        else:
            probabilities = self._method_authority.copy()
        probabilities[[page for page, good in self._verdicts.items() if not good]] = 0
        # Where too few pages cite a lifted one for it to lead, it is put first all the same.
        tops = probabilities.max(axis=0)
        for page, topic in lifts:
            probabilities[page, topic] = 1.01 * tops[topic] + probabilities[page, topic] / 100 or 1
        return np.asarray(probabilities / np.maximum(probabilities.sum(axis=0), 1e-30), np.float32)

    def _ranked(self, scores: Floats, limit: int) -> list[RankedPage]:
        return [self.matrices.ranked_page(target, scores[target]) for target in largest(scores, limit)]


def votes(links: Sparse, weights: Floats) -> Sparse:
    """(pages, targets): each page's weight, shared among its links."""
    return scaled_rows(links, weights / (np.diff(links.indptr) + PRIOR_LINKS))


def authority(link_votes: Sparse, points: Floats) -> Floats:
    """Return P(c|z), (targets, topics), from `votes`. It is the joint EM for the links, with the points held fixed."""
    by_target, points = csr_array(link_votes.T), np.maximum(points, FLOOR)
    starts, pages = by_target.indptr.astype(np.int32), by_target.indices.astype(np.uint32)
    probabilities, unused = np.ascontiguousarray(by_target @ points, np.float32), np.zeros_like(points)
    for _ in range(AUTHORITY_ITERATIONS):
        np.maximum(probabilities / np.maximum(probabilities.sum(axis=0), FLOOR), FLOOR, out=probabilities)
        expected_counts(starts, pages, by_target.data, probabilities, points, unused, False)
    # A topic whose pages cite nothing has no authorities, rather than everyone's.
    probabilities[probabilities < 1e-4] = 0
    return np.asarray(probabilities / np.maximum(probabilities.sum(axis=0), FLOOR), np.float32)


def lifting_weights(link_votes: Sparse, shares: Floats, target: int) -> Floats:
    """Factors for the pages' weights that raise a target in one topic, of which `shares` has each page's share.

    They follow the gradient of its log authority until it leads, so what is cited along with it rises too.
    """
    in_topic = scaled_rows(link_votes, shares)
    for_target, for_all = in_topic[:, [target]].toarray()[:, 0], np.asarray(in_topic.sum(axis=1), np.float32)
    weights = np.ones(len(shares), np.float32)
    for _ in range(LIFT_STEPS if for_target.any() else 0):
        if (weights @ in_topic).argmax() == target:
            break
        gradient = for_target / (weights @ for_target) - for_all / (weights @ for_all)
        weights = np.minimum(weights * np.exp(LIFT_RATE * gradient / max(np.abs(gradient).max(), FLOOR)), MAX_LIFT)
    return weights


def _largest_shares(shares: Floats) -> dict[int, float]:
    return {at + 1: float(shares[at]) for at in largest(shares, FLOWS) if shares[at] >= MIN_SHARE}
