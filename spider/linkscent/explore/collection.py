"""`Collection`: search, topics and clusters over a database's pages."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linkscent.core.arrays import Floats, Indices, largest
from linkscent.core.database_url import Db, locate_database
from linkscent.core.errors import SettingsError
from linkscent.core.records import FeedbackKind, OnProgress, silent
from linkscent.core.settings import ClusterSettings, SearchSettings, TopicSettings
from linkscent.corpus.feedback import Judgements, crawl_phrase
from linkscent.corpus.page_names import PageNames
from linkscent.explore.query_syntax import parse_query
from linkscent.explore.search import AnswerMap, Hit, SearchRequest, bm25_scores, make_hits, matching_pages, score_pages
from linkscent.explore.search_index import CorpusMatrices, IndexSnapshot, SearchIndex
from linkscent.store import Store

if TYPE_CHECKING:  # a search doesn't wait for these to load
    from linkscent.explore.clusters import Cluster
    from linkscent.explore.topics import Topics
    from linkscent.keyphrases.network import Keyphrases

ROOT_PAGES = 100  # the best matches, from which a query's neighbourhood grows
MIN_LINK_SHARE = 0.125  # of a neighbour's links, that must go to the matches or come from them


class PageText(NamedTuple):
    url: str
    text: str
    good: bool | None  # the user's verdict


class Collection:
    """Searches the pages of the database `db`, and divides them into topics and clusters.

    Each result reflects the pages and the feedback as they are then. The first call after the pages have changed
    takes about as long as `index`, and reports to `progress`. Await one call at a time.
    """

    def __init__(self, db: Db, progress: OnProgress = silent) -> None:
        self._db, self._progress = locate_database(db), progress
        self._index = SearchIndex(self._db, progress)
        self._keyphrases: tuple[tuple[int, float], Keyphrases] | None = None
        self._answers: tuple[object, AnswerMap] | None = None
        self._topics: tuple[object, Topics] | None = None

    @property
    def pages_left_out(self) -> int:
        """How many pages a running crawl has stored that the last result didn't cover."""
        return self._index.pages_left_out

    async def read(self, page: str) -> PageText:
        """Return the `url` and `text` of the page with this URL, file or title, and whether it is marked `good`."""
        from linkscent.corpus.reader import read_all  # it loads the parsers, which a search doesn't need

        async with Store(self._db) as store:
            url = (await PageNames.of(store)).url(page)
            verdicts = Judgements(await store.feedback.all()).verdicts(await crawl_phrase(store))
            texts = [reading.text async for reading in read_all(store, store.pages.stored([url]))]
            return PageText(url, "".join(texts), verdicts.get(url))

    async def search(
        self,
        query: str = "",
        *,
        like: str | Sequence[str] = (),
        unlike: str | Sequence[str] = (),
        method: str | None = None,
        limit: int | None = None,
        snippets: bool = True,
    ) -> list[Hit]:
        """Return the best `limit` pages (10 by default) for a query, or like some pages, or both.

        `query` has words, and may have "phrases", AND, OR, NOT and brackets. `like` and `unlike` name pages by URL,
        file or title. `method` is "blend" (the default), "joint", "lsi", "bm25" or "tfidf". Without `snippets`, the
        pages' text is not read, which is faster.
        """
        settings = SearchSettings.given({"method": method, "limit": limit, "snippets": snippets})
        parsed = parse_query(query)
        if not (parsed.phrases or parsed.condition or like):
            raise SettingsError("The query has no words. Say what to look for, or name a page with --like.")
        async with self._index.snapshot() as snapshot:
            store, matrices = snapshot.store, snapshot.matrices
            examples = dict.fromkeys(await _page_numbers(snapshot, like), True)
            examples |= dict.fromkeys(await _page_numbers(snapshot, unlike), False)
            feedback, phrase = Judgements(await store.feedback.all()), await crawl_phrase(store)
            request = SearchRequest(query, parsed, settings.method, settings.limit, examples, feedback, phrase)
            scores = await score_pages(snapshot, request, await self._answer_map(snapshot, feedback))
            best = largest(scores, settings.limit)
            texts = {page: await store.pages.text(matrices.urls[page]) if settings.snippets else "" for page in best}
        return make_hits(matrices, request, scores, texts)

    async def topics(
        self,
        query: str = "",
        *,
        method: str | None = None,
        count: int | None = None,
        random_seed: int | None = None,
        keep_bad: bool = False,
    ) -> "Topics":
        """Return `count` topics of the collection, or with a `query`, of its matches and their neighbours.

        `method` is "joint" (the default), "blend" (the default for a query), "lsi", "lda" or "hits". The default
        `count` depends on the number of pages. Another `random_seed` gives another start. With `keep_bad`, pages that
        are marked bad aren't listed but still count toward the topics, so that a mark leaves their map in place.
        """
        from linkscent.explore.clusters import default_count
        from linkscent.explore.topics import Topics, find_topics

        settings = TopicSettings.given({"method": method, "count": count, "random_seed": random_seed})
        async with self._index.snapshot() as snapshot:
            rows, feedback, verdicts = await _select_pages(snapshot, query, settings.count, keep_bad)
            matrices, key = snapshot.matrices, (query, settings, keep_bad, feedback, verdicts)
            if self._topics and self._topics[0] == key and self._topics[1].matrices is matrices:
                return self._topics[1]
            axes = await snapshot.axes.whole()
        method = settings.method or ("blend" if query.strip() else "joint")
        count = settings.count or (default_count(len(rows)) if query.strip() else None)
        found = await find_topics(matrices, rows, method, count, feedback, settings.random_seed)
        lifted = list(matrices.numbered(dict.fromkeys(feedback.lifted(), True)))
        self._topics = key, Topics(matrices, axes, rows, found, verdicts, lifted, await self.keyphrases())
        return self._topics[1]

    async def clusters(
        self, query: str = "", *, method: str | None = None, count: int | None = None, random_seed: int | None = None
    ) -> "list[Cluster]":
        """Put each page in one of `count` clusters, and return them, the largest first.

        The parameters are those of `topics`, but the default `method` is always "blend".
        """
        leaves, _ = await self._clusters(query, method, count, random_seed)
        return leaves

    async def cluster_tree(
        self, query: str = "", *, method: str | None = None, count: int | None = None, random_seed: int | None = None
    ) -> "Cluster":
        """Return the root of a binary tree whose leaves are what `clusters` returns for the same parameters."""
        _, root = await self._clusters(query, method, count, random_seed)
        return root

    async def keyphrases(self) -> "Keyphrases":
        """Return the collection's `Keyphrases`, learning them first if its pages have changed."""
        from linkscent.keyphrases.network import load_keyphrases

        async with Store(self._db) as store:
            edition, held = await store.pages.edition(), self._keyphrases
            # While a crawl runs they can't be saved, and they change slowly.
            if held and (held[0] == edition or (not await store.could_write() and edition[0] <= 2 * held[0][0])):
                return held[1]
        self._keyphrases = edition, await load_keyphrases(self._db, self._progress)
        return self._keyphrases[1]

    async def _clusters(
        self, query: str, method: str | None, count: int | None, random_seed: int | None
    ) -> "tuple[list[Cluster], Cluster]":
        from linkscent.explore.clusters import assign_clusters, default_count, describe_clusters

        settings = ClusterSettings.given({"method": method, "count": count, "random_seed": random_seed})
        async with self._index.snapshot() as snapshot:
            rows, feedback, _ = await _select_pages(snapshot, query, settings.count)
        matrices, count = snapshot.matrices, settings.count or default_count(len(rows))
        labels, fit = await assign_clusters(matrices, rows, settings.method, count, feedback, settings.random_seed)
        return describe_clusters(matrices, rows, labels, fit, await self.keyphrases())

    async def _answer_map(self, snapshot: IndexSnapshot, feedback: Judgements) -> AnswerMap | None:
        if not (given := [remark for remark in feedback.remarks if remark.kind is FeedbackKind.ANSWERS]):
            return None
        key = given, snapshot.matrices.vocabulary
        if not self._answers or self._answers[0] != key:
            pairs = list(dict.fromkeys(await snapshot.store.feedback.pairs()))
            self._answers = key, await AnswerMap.fit(pairs, snapshot.matrices.vocabulary)
        return self._answers[1]


async def _page_numbers(snapshot: IndexSnapshot, names: str | Sequence[str]) -> list[int]:
    urls, number_of = [names] if isinstance(names, str) else list(names), snapshot.matrices.number_of
    if not all(url in number_of for url in urls):
        urls = list(map((await PageNames.of(snapshot.store)).url, urls))
    if missing := [url for url in urls if url not in number_of]:
        raise SettingsError(f"{missing[0]} has only just been crawled. Try again once the crawl has stopped.")
    return [number_of[url] for url in urls]


async def _select_pages(
    snapshot: IndexSnapshot, query: str, count: int | None, keep_bad: bool = False
) -> tuple[Indices, Judgements, dict[int, bool]]:
    """Return the pages to divide, the feedback, and each marked page's verdict."""
    store, index, matrices, _ = snapshot
    feedback, rows = Judgements(await store.feedback.all()), np.arange(len(matrices))
    verdicts = matrices.numbered(feedback.verdicts(await crawl_phrase(store)))
    if query.strip():
        parsed = parse_query(query)
        matches = await bm25_scores(matrices, index, parsed)
        if parsed.condition:
            matches = (matches + 1e-6) * await matching_pages(parsed.condition, index, len(matrices))
        rows, verdicts = _neighbourhood(matrices, matches), verdicts | matrices.numbered(feedback.marks(query))
    if not keep_bad:
        rows = np.setdiff1d(rows, [page for page, good in verdicts.items() if not good]).astype(np.intp)
    if not matrices.content[rows].nnz:
        raise SettingsError(f"No page matches '{query}'." if query.strip() else "Every page is marked bad.")
    if count and count > len(rows):
        raise SettingsError(f"count: there are only {len(rows):,} pages to divide.")
    return rows, feedback, verdicts


def _neighbourhood(matrices: CorpusMatrices, matches: Floats) -> Indices:
    """Return the best matches and at most as many neighbours, which in a well-linked corpus would be all of it."""
    chosen = np.zeros(len(matrices), np.float32)
    chosen[largest(matches, ROOT_PAGES)] = 1
    shares = (matrices.neighbours @ chosen) * (1 - chosen)
    chosen[largest(shares * (shares >= MIN_LINK_SHARE), int(chosen.sum()))] = 1
    return np.flatnonzero(chosen)
