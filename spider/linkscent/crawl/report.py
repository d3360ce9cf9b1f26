"""`overview`: how a crawl has gone."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from linkscent.core.database_url import Db
from linkscent.core.records import Page
from linkscent.core.settings import CrawlSettings
from linkscent.corpus.feedback import Judgements
from linkscent.corpus.phrases import find_crawl, lasting_gaps
from linkscent.corpus.results import Signatures, results, select
from linkscent.crawl.explanation import PathStep, link_path, path_step
from linkscent.crawl.saved_settings import saved_settings_of
from linkscent.store import Store

CURVE_POINTS = 200


class FoundPage(NamedTuple):
    page: Page
    path: list[PathStep]
    good: bool | None  # the user's verdict


@dataclass(frozen=True)
class Overview:
    """How one of a database's crawls has gone.

    `pages` counts the stored pages, and `on_topic` those that `export` writes. `options` has the crawl's settings.
    `curve` has pairs of requests made and on-topic pages found. It starts from the pages that were stored before those
    requests, and ends at `on_topic`. `best` has the best pages, each with its path of links and the user's verdict.
    `phrase` names the crawl. `outdated` says how many pages have come or changed since it scored them, if any have.
    """

    pages: int
    options: dict[str, Any] = field(default_factory=dict)
    curve: list[tuple[int, int]] = field(default_factory=list)
    best: list[FoundPage] = field(default_factory=list)
    on_topic: int = 0
    phrase: str = ""
    outdated: str = ""


async def overview(db: Db, *, phrase: str | None = None, limit: int = 20, all_pages: bool = False) -> Overview:
    """Sum up the crawl in `db`, even while it runs. It lists `limit` pages, which with `all_pages` may be off topic.

    `phrase` chooses the crawl, as in `read_pages`.
    """
    async with Store(db) as store, store.transaction():
        return await read_overview(store, limit, all_pages, Signatures(), phrase)


async def read_overview(
    store: Store, limit: int, all_pages: bool, signatures: Signatures, phrase: str | None = None
) -> Overview:
    count, crawl = (await store.pages.edition())[0], await find_crawl(store, phrase)
    if not crawl:
        return Overview(count)
    verdicts = Judgements(await store.feedback.all()).verdicts(crawl.phrase)
    on_topic, best = await select(store, signatures=signatures, phrase=phrase), list[FoundPage]()
    pages = results(store, await select(store, all_pages, phrase=phrase) if all_pages else on_topic, quick=True)
    while len(best) < limit and (page := await anext(pages, None)):
        path = await link_path(store, page.url, crawl) if page.url.startswith("http") else []
        best.append(FoundPage(page, list(map(path_step, path)), verdicts.get(page.url)))
    saved = saved_settings_of(crawl)
    options = CrawlSettings().model_dump(mode="json", exclude={"refresh", "seeds_file", "delay"})
    options |= saved.options if saved else {}
    curve = _curve(await store.requests.history(crawl.id), [page.url for page in on_topic.ranking])
    outdated = await lasting_gaps(store, crawl)
    return Overview(count, options, curve, best, len(on_topic.ranking), crawl.phrase, outdated)


def _curve(requested: list[str], found: list[str]) -> list[tuple[int, int]]:
    turns = {url: turn for turn, url in enumerate(requested, 1)}
    totals = np.bincount(np.array([turns.get(url, 0) for url in found], int), minlength=len(requested) + 1).cumsum()
    shown = np.unique(np.linspace(0, len(requested), CURVE_POINTS + 1).round().astype(int))
    return list(zip(shown.tolist(), totals[shown].tolist(), strict=True))
