"""`why` and `overview`: how a URL was reached and scored, and how a crawl has gone."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from linkscent.core.database_url import Db
from linkscent.core.errors import StoreError
from linkscent.core.records import ON_TOPIC, Outcome, Page, Relevance
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import typed_url
from linkscent.corpus.feedback import Judgements
from linkscent.corpus.page_names import PageNames
from linkscent.corpus.results import results, select
from linkscent.crawl.saved_settings import read_saved_settings
from linkscent.model.factor_space import unpack
from linkscent.ranking.link_features import HEAD
from linkscent.ranking.reward import WASTED
from linkscent.store import Store
from linkscent.store.frontier import FrontierEntry

SHOWN_LINKS = 5
SHOWN_FACTORS = 3
CURVE_POINTS = 200


@dataclass(frozen=True)
class PathStep:
    url: str
    anchor: str  # of the link that led here
    redirected: bool  # reached by a redirect, not a link
    score: float | None


@dataclass(frozen=True)
class Explanation:
    """Why a URL was fetched, and how its page was scored.

    `path` has each step from a seed to the URL. `relevance` has the page's score and its main features, and is None
    until the page is scored. `note` says why no page is stored. `verdict` is the user's feedback, which overrides the
    score. `priority_parts` adds up to the URL's priority, from the links on `linking_pages` pages. `links` has a few
    of those pages with their anchors, `factors` the topics of those links, and `requests` what came of each request.
    """

    url: str
    phrase: str
    policy: str
    path: list[PathStep]
    relevance: Relevance | None
    verdict: bool | None
    note: str
    priority_parts: dict[str, float]
    linking_pages: int
    factors: list[tuple[float, list[str]]]  # the largest shares of those links' point, with their words
    links: list[tuple[str, str]]
    requests: list[Outcome]
    is_stored: bool  # a page can be stored and not yet scored, if its crawl was interrupted
    by_function: bool  # whether the score is the answer of the user's relevance function


async def why(page: str, db: Db) -> Explanation:
    """Explain how the crawl in `db` reached and scored `page`: a URL that it queued, or a stored page's title."""
    async with Store(db) as store, store.transaction():
        if not (scoring := await store.crawls.scoring()):
            raise StoreError(f"{store.location} holds no crawl, so there is nothing to explain.")
        url = page if "://" in page else (await PageNames.of(store)).url_or_itself(page)
        path = await _link_path(store, url)
        if not path:
            raise StoreError(
                f"The crawl in {store.location} never queued {typed_url(url)}. `export --all` lists its pages."
            )
        entry, url = path[-1], path[-1].request.url
        labels = scoring["factors"]
        links = np.frombuffer(entry.request.link_features or bytes(HEAD.itemsize), HEAD, count=1)
        point = unpack(links["point"], len(labels))[0]
        return Explanation(
            url=url,
            phrase=scoring["basis"]["phrase"],
            policy=scoring["basis"]["policy"],
            path=[_step(entry) for entry in path],
            relevance=entry.relevance,
            verdict=Judgements(await store.feedback.all()).verdicts(scoring["basis"]["phrase"]).get(url),
            note=entry.note,
            priority_parts=dict(zip(scoring["parts"], entry.request.parts, strict=False)),
            linking_pages=int(links["pages"][0]),
            factors=[(float(point[z]), labels[z]) for z in np.argsort(-point)[:SHOWN_FACTORS] if point[z] >= 0.01],
            links=await store.pages.links_to(url, SHOWN_LINKS),
            requests=await store.requests.outcomes(url),
            is_stored=await store.crawled.has(url),
            by_function=scoring["basis"].get("relevance", False),
        )


async def _link_path(store: Store, typed: str) -> list[FrontierEntry]:
    """From a seed to the URL; empty if the crawl never queued it."""
    url = typed_url(typed)
    spellings = [url] if "://" in typed else [url, url.replace("https", "http", 1)]
    found = await store.frontier.lookup(spellings)
    path = [found[url] for url in spellings if url in found][:1]
    while path and (parent := path[-1].request.parent):
        path.append((await store.frontier.lookup([parent]))[parent])
    return path[::-1]


def _step(entry: FrontierEntry) -> PathStep:
    score = entry.relevance.score if entry.relevance else None
    return PathStep(entry.request.url, entry.request.anchor, entry.request.redirects > 0, score)


class FoundPage(NamedTuple):
    page: Page
    path: list[PathStep]
    good: bool | None  # the user's verdict


@dataclass(frozen=True)
class Overview:
    """How a database's latest crawl has gone.

    `pages` counts the stored pages, and `options` has the crawl's settings. `curve` has pairs of requests made and
    on-topic pages found. `best` has the best pages, each with the path of links to it and the user's verdict.
    """

    pages: int
    options: dict[str, Any] = field(default_factory=dict)
    curve: list[tuple[int, int]] = field(default_factory=list)
    best: list[FoundPage] = field(default_factory=list)


async def overview(db: Db, *, limit: int = 20, all_pages: bool = False) -> Overview:
    """Sum up the crawl in `db`, even while it runs. It lists `limit` pages, which with `all_pages` may be off topic."""
    async with Store(db) as store, store.transaction():
        count, scoring = (await store.pages.edition())[0], await store.crawls.scoring()
        if not scoring:
            return Overview(count)
        basis, best = scoring["basis"], list[FoundPage]()
        verdicts = Judgements(await store.feedback.all()).verdicts(basis["phrase"])
        hits = [
            score is not None and verdicts.get(url, score >= ON_TOPIC and reward != WASTED)
            for url, score, reward in await store.requests.history()
        ]
        totals, turns = np.cumsum([0, *hits]), np.unique(np.linspace(0, len(hits), CURVE_POINTS + 1).round())
        pages = results(store, await select(store, all_pages, ON_TOPIC), quick=True)
        while len(best) < limit and (page := await anext(pages, None)):
            path = await _link_path(store, page.url) if page.url.startswith("http") else []
            best.append(FoundPage(page, list(map(_step, path)), verdicts.get(page.url)))
        saved = await read_saved_settings(store)
    options = CrawlSettings().model_dump(mode="json", exclude={"refresh", "seeds_file", "delay"})
    options |= saved.options if saved else {}
    return Overview(count, options, [(int(turn), int(totals[int(turn)])) for turn in turns], best)
