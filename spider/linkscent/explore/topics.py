"""Topics with their words, their authorities and the flow of links between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, largest, unit_length, unit_rows
from linkscent.core.errors import SettingsError
from linkscent.explore.decomposition import Decomposition, Rows
from linkscent.explore.search_index import Spaces
from linkscent.keyphrases.network import Keyphrases
from linkscent.model.authority import authority, lifting_weights, votes
from linkscent.model.factor_model import distinctive_words

WORDS, PAGES, FLOWS = 8, 10, 5
NAMING_WORDS, KEYPHRASES = 40, 3
GOOD_WEIGHT = 3  # of the links on a page that is marked good or lifted
LEAST_SHARE = 0.02


class Ranked(NamedTuple):
    url: str
    title: str  # empty for a page that is cited but not stored
    score: float


@dataclass(frozen=True)
class Topic:
    number: int  # from 1 for the largest
    share: float  # of all the pages
    keyphrases: list[str]  # inferred from its words; there may be none
    words: list[str]
    authorities: list[Ranked]  # by P(c|z)
    typical: list[Ranked]
    leads_to: dict[int, float]  # the share of its links that goes to each topic


@dataclass(frozen=True)
class PageTopics:
    url: str
    title: str
    words: list[str]  # what its topics would have it say
    shares: dict[int, float]


class Topics(Sequence[Topic]):
    """The topics of a collection or a neighbourhood, the largest first."""

    def __init__(
        self,
        spaces: Spaces,
        rows: Rows,
        found: Decomposition,
        verdicts: Mapping[int, bool],
        lifted: Sequence[int],
        keyphrases: Keyphrases,
    ) -> None:
        order = largest(found.shares.sum(axis=0) * (found.shares.max(axis=0) >= LEAST_SHARE), found.shares.shape[1])
        self.spaces, self.rows, self.shares = spaces, rows, np.ascontiguousarray(found.shares[:, order])
        self._keyphrases = keyphrases
        self._terms, self._links = found.terms[:, order], spaces.links[rows]
        self._own_authority = None if found.authority is None else found.authority[:, order]
        self._row_of = {page: row for row, page in enumerate(rows.tolist())}
        self._verdicts, self._lifted = verdicts, [page for page in lifted if page in self._row_of]
        # Against the whole collection, a neighbourhood's topics would all be named by the query.
        self._usual = unit_rows(np.asarray(spaces.content[rows].sum(axis=0), np.float32))

    def __len__(self) -> int:
        return int(self.shares.shape[1])

    def __getitem__(self, place: int) -> Topic:  # type: ignore[override]
        return self._topics[place]

    def numbered(self, number: int) -> Topic:
        if not 1 <= number <= len(self):
            raise SettingsError(f"There is no topic {number}. They run from 1 to {len(self)}.")
        return self[number - 1]

    def of_page(self, url: str) -> PageTopics:
        if (row := self._row_of.get(self.spaces.number_of.get(url, -1))) is None:
            raise SettingsError(f"{url} is not among these pages: it is marked bad, or far from the query.")
        shares, title = self.shares[row], self.spaces.titles[self.rows[row]]
        words = distinctive_words((self._terms @ shares)[:, None], self.spaces.vocabulary, WORDS, self._usual)[0]
        return PageTopics(url, title, words, _largest_shares(shares))

    def authorities(self, number: int, seen_from: int | None = None, limit: int = PAGES) -> list[Ranked]:
        """With `seen_from`, the topic's pages as far as that other topic cites them: P(c|other) P(topic|c)."""
        self.numbered(number)
        if seen_from is None or self.numbered(seen_from).number == number:
            return self._ranked(self._authority[:, number - 1], limit)
        scores = np.zeros(len(self._authority), np.float32)
        scores[self.rows] = self._authority[self.rows, seen_from - 1] * self._main_shares[:, number - 1]
        return self._ranked(scores, limit)

    @cached_property
    def flow(self) -> Floats:
        """F[m, n]: the sum over links of P(m | source) P(n | destination)."""
        shares = csr_array(self.shares * (self.shares >= LEAST_SHARE))
        return np.asarray((shares.T @ (self._links[:, self.rows] @ shares)).toarray(), np.float32)

    @cached_property
    def centres(self) -> Floats:
        """(topics, latent axes)."""
        return unit_length(self._terms.T @ self.spaces.axes)

    @cached_property
    def _main_shares(self) -> Floats:
        """A page is *of* a topic that has at least half as much of it as any other."""
        return np.asarray(self.shares * (2 * self.shares >= self.shares.max(axis=1, keepdims=True)), np.float32)

    @cached_property
    def _topics(self) -> list[Topic]:
        words = distinctive_words(self._terms, self.spaces.vocabulary, NAMING_WORDS, self._usual)
        typical, cited = (self.spaces.latent[self.rows] @ self.centres.T * self._main_shares).T, self._authority.T
        sizes, onward = unit_rows(self.shares.sum(axis=0)), unit_rows(self.flow)
        return [
            Topic(
                *(at + 1, float(sizes[at]), self._keyphrases.name(words[at], KEYPHRASES), words[at][:WORDS]),
                self._ranked(cited[at], PAGES),
                [self._page(self.rows[row], typical[at, row]) for row in largest(typical[at], PAGES)],
                _largest_shares(onward[at]),
            )
            for at in range(len(self))
        ]

    @cached_property
    def _authority(self) -> Floats:
        """(targets, topics)."""
        weights = np.array([GOOD_WEIGHT if self._verdicts.get(page) else 1 for page in self._row_of], np.float32)
        homes = [
            (page, home) for page in self._lifted for home in np.flatnonzero(self._main_shares[self._row_of[page]])
        ]
        plain = votes(self._links, weights)
        for page, home in homes:
            weights = weights * lifting_weights(plain, self.shares[:, home], page)
        chances = self._own_authority
        chances = authority(votes(self._links, weights), self.shares) if chances is None else chances.copy()
        chances[[page for page, good in self._verdicts.items() if not good]] = 0
        # Where too few pages cite a lifted one for it to lead, the user's word makes up the rest.
        tops = chances.max(axis=0)
        for page, home in homes:
            chances[page, home] = 1.01 * tops[home] + chances[page, home] / 100 or 1
        return np.asarray(chances / np.maximum(chances.sum(axis=0), 1e-30), np.float32)

    def _ranked(self, scores: Floats, limit: int) -> list[Ranked]:
        return [self._page(target, scores[target]) for target in largest(scores, limit)]

    def _page(self, target: int, score: float) -> Ranked:
        spaces = self.spaces
        if target >= len(spaces):
            return Ranked(spaces.outside[target - len(spaces)], "", float(score))
        return Ranked(spaces.urls[target], spaces.titles[target], float(score))


def _largest_shares(shares: Floats) -> dict[int, float]:
    return {at + 1: float(shares[at]) for at in largest(shares, FLOWS) if shares[at] >= LEAST_SHARE}
