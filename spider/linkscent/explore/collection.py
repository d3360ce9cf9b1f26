"""`Collection`: the questions that can be asked of a database's pages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import largest
from linkscent.core.database_url import Db, locate_database
from linkscent.core.errors import SettingsError
from linkscent.core.progress import OnProgress, silent
from linkscent.core.records import FeedbackKind
from linkscent.core.settings import ClusterSettings, SearchSettings, TopicSettings
from linkscent.corpus.feedback import Judgements, crawl_phrase
from linkscent.corpus.page_names import PageNames
from linkscent.explore.answers import AnswerMap
from linkscent.explore.clusters import Cluster, clusters_and_tree
from linkscent.explore.decomposition import Rows, assign_clusters, decompose, default_count, neighbourhood
from linkscent.explore.query_syntax import parse_query
from linkscent.explore.search import Hit, Search, bm25_scores, describe, meeting, score_pages
from linkscent.explore.search_index import Keeper, View
from linkscent.explore.topics import Topics
from linkscent.keyphrases.loader import load_keyphrases
from linkscent.keyphrases.network import Keyphrases
from linkscent.store import Store


class Stored(NamedTuple):
    url: str
    text: str
    good: bool | None  # the user's verdict


class Collection:
    """Each answer follows the pages and the feedback as they are then. Ask one thing at a time.

    The first after the pages have changed takes about as long as `index`, and reports to `progress`.
    """

    def __init__(self, db: Db, progress: OnProgress = silent) -> None:
        self._db, self._progress = locate_database(db), progress
        self._keeper = Keeper(self._db, progress)
        self._keyphrases: tuple[tuple[int, float], Keyphrases] | None = None
        self._answers: tuple[object, AnswerMap] | None = None
        self._topics: tuple[object, Topics] | None = None

    @property
    def pages_left_out(self) -> int:
        """How many pages a running crawl has stored that the last answer didn't cover."""
        return self._keeper.pages_left_out

    async def read(self, page: str) -> Stored:
        """The page that has this URL, file or title."""
        async with Store(self._db) as store:
            url = (await PageNames.of(store)).url(page)
            verdicts = Judgements(await store.feedback.all()).verdicts(await crawl_phrase(store))
            return Stored(url, await store.pages.text(url), verdicts.get(url))

    async def search(
        self, query: str = "", *, like: str | Sequence[str] = (), unlike: str | Sequence[str] = (), **options: object
    ) -> list[Hit]:
        """The best pages for a query, or like some pages, or both. `options` are the fields of `SearchSettings`."""
        settings, parsed = SearchSettings.given(options), parse_query(query)
        if not (parsed.phrases or parsed.condition or like):
            raise SettingsError("The query has no words. Say what to look for, or name a page with --like.")
        async with self._keeper.view() as view:
            store, index, spaces = view
            examples = dict.fromkeys(await _numbers(view, like), True)
            examples |= dict.fromkeys(await _numbers(view, unlike), False)
            opinions = Judgements(await store.feedback.all())
            search = Search(
                query, parsed, settings.method, settings.limit, examples, opinions, await crawl_phrase(store)
            )
            scores = await score_pages(spaces, index, search, await self._answer_map(view, opinions))
            best = largest(scores, settings.limit)
            texts = {page: await store.pages.text(spaces.urls[page]) if settings.snippets else "" for page in best}
        return describe(spaces, search, scores, texts)

    async def topics(self, query: str = "", **options: object) -> Topics:
        """With a query, the topics of its neighbourhood. `options` are the fields of `TopicSettings`."""
        settings = TopicSettings.given(options)
        async with self._keeper.view() as view:
            spaces, (rows, opinions, verdicts) = view.spaces, await _in_hand(view, query, settings.count)
        basis = query, settings, opinions, verdicts
        if not self._topics or self._topics[0] != basis or self._topics[1].spaces is not spaces:
            method = settings.method or ("blend" if query.strip() else "joint")
            count = settings.count or (default_count(len(rows)) if query.strip() else None)
            found = await decompose(spaces, rows, method, count, opinions, settings.random_seed)
            lifted = list(spaces.numbered(dict.fromkeys(opinions.lifted(), True)))
            self._topics = basis, Topics(spaces, rows, found, verdicts, lifted, await self.keyphrases())
        return self._topics[1]

    async def clusters(self, query: str = "", **options: object) -> list[Cluster]:
        """The largest first. `options` are the fields of `ClusterSettings`."""
        return (await self._clusters(query, ClusterSettings.given(options)))[0]

    async def cluster_tree(self, query: str = "", **options: object) -> Cluster:
        """The root of a tree whose leaves are those clusters."""
        return (await self._clusters(query, ClusterSettings.given(options)))[1]

    async def keyphrases(self) -> Keyphrases:
        async with Store(self._db) as store:
            edition, held = await store.pages.edition(), self._keyphrases
            # While a crawl runs they can't be saved, and they change slowly.
            if held and (held[0] == edition or (not await store.could_write() and edition[0] <= 2 * held[0][0])):
                return held[1]
        self._keyphrases = edition, await load_keyphrases(self._db, self._progress)
        return self._keyphrases[1]

    async def _clusters(self, query: str, settings: ClusterSettings) -> tuple[list[Cluster], Cluster]:
        async with self._keeper.view() as view:
            spaces, (rows, opinions, _) = view.spaces, await _in_hand(view, query, settings.count)
        count = settings.count or default_count(len(rows))
        labels, fit = await assign_clusters(spaces, rows, settings.method, count, opinions, settings.random_seed)
        return clusters_and_tree(spaces, rows, labels, fit, await self.keyphrases())

    async def _answer_map(self, view: View, opinions: Judgements) -> AnswerMap | None:
        if not (given := [remark for remark in opinions.remarks if remark.kind is FeedbackKind.ANSWERS]):
            return None
        basis = given, view.spaces.vocabulary
        if not self._answers or self._answers[0] != basis:
            pairs = list(dict.fromkeys(await view.store.feedback.pairs()))
            self._answers = basis, await AnswerMap.fit(pairs, view.spaces.vocabulary)
        return self._answers[1]


async def _numbers(view: View, names: str | Sequence[str]) -> list[int]:
    urls, number_of = [names] if isinstance(names, str) else list(names), view.spaces.number_of
    if not all(url in number_of for url in urls):
        urls = list(map((await PageNames.of(view.store)).url, urls))
    if missing := [url for url in urls if url not in number_of]:
        raise SettingsError(f"{missing[0]} has only just been crawled. Try again once the crawl has stopped.")
    return [number_of[url] for url in urls]


async def _in_hand(view: View, query: str, count: int | None) -> tuple[Rows, Judgements, dict[int, bool]]:
    """The pages to take apart, which leaves out the bad ones, and the feedback."""
    store, index, spaces = view
    opinions, rows = Judgements(await store.feedback.all()), np.arange(len(spaces))
    verdicts = spaces.numbered(opinions.verdicts(await crawl_phrase(store)))
    if query.strip():
        parsed = parse_query(query)
        matches = await bm25_scores(spaces, index, parsed)
        if parsed.condition:
            matches = (matches + 1e-6) * await meeting(parsed.condition, index, len(spaces))
        rows, verdicts = neighbourhood(spaces, matches), verdicts | spaces.numbered(opinions.marks(query))
    rows = np.setdiff1d(rows, [page for page, good in verdicts.items() if not good]).astype(np.intp)
    if not spaces.content[rows].nnz:
        raise SettingsError(f"No page matches '{query}'." if query.strip() else "Every page is marked bad.")
    if count and count > len(rows):
        raise SettingsError(f"count: there are only {len(rows):,} pages to divide.")
    return rows, opinions, verdicts
