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
from linkscent.corpus.results import results
from linkscent.crawl.saved_settings import read_saved_settings
from linkscent.model.points import unpack
from linkscent.ranking.link_features import HEAD
from linkscent.ranking.reward import WASTED
from linkscent.store import Store
from linkscent.store.frontier import Entry

SHOWN_LINKS = 5
SHOWN_FACTORS = 3


@dataclass(frozen=True)
class Step:
    url: str
    anchor: str  # of the link that led here
    redirected: bool  # reached by a redirect, not a link
    score: float | None


@dataclass(frozen=True)
class Explanation:
    url: str
    phrase: str
    policy: str
    path: list[Step]  # from a seed to the URL
    relevance: Relevance | None  # None unless its page is stored
    verdict: bool | None  # the user's, which overrides that score
    note: str  # why it isn't, if it was tried
    priority_parts: dict[str, float]  # empty for a seed
    linking_pages: int  # those whose links the priority rests on
    factors: list[tuple[float, list[str]]]  # the largest shares of those links' point, with their words
    links: list[tuple[str, str]]  # a few pages that link here, with their anchors
    requests: list[Outcome]


async def why(page: str, db: Db) -> Explanation:
    """`page` is a URL that was queued, or a stored page's title."""
    async with Store(db) as store, store.transaction():
        if not (scoring := await store.crawls.scoring()):
            raise StoreError(f"{store.location} holds no crawl, so there is nothing to explain.")
        url = page
        if "://" not in page:
            names = await PageNames.of(store)
            url = names.url(page) if " " in page.strip() or page.isalnum() else names.find(page) or page
        path = await link_path(store, url)
        if not path:
            raise StoreError(
                f"The crawl in {store.location} never queued {typed_url(url)}. `export --all` lists its pages."
            )
        entry, url = path[-1], path[-1].lead.url
        labels, head = scoring["factors"], np.dtype(HEAD)
        clue = np.frombuffer(entry.lead.clue or bytes(head.itemsize), head, count=1)
        point = unpack(clue["point"], len(labels))[0]
        return Explanation(
            url=url,
            phrase=scoring["basis"]["phrase"],
            policy=scoring["basis"]["policy"],
            path=[step_of(entry) for entry in path],
            relevance=entry.relevance,
            verdict=Judgements(await store.feedback.all()).verdicts(scoring["basis"]["phrase"]).get(url),
            note=entry.note,
            priority_parts=dict(zip(scoring["parts"], entry.lead.parts, strict=False)),
            linking_pages=int(clue["pages"][0]),
            factors=[(float(point[z]), labels[z]) for z in np.argsort(-point)[:SHOWN_FACTORS] if point[z] >= 0.01],
            links=await store.pages.links_to(url, SHOWN_LINKS),
            requests=await store.crawls.outcomes(url),
        )


async def link_path(store: Store, typed: str) -> list[Entry]:
    """From a seed to the URL; empty if the crawl never queued it."""
    url = typed_url(typed)
    spellings = [url] if "://" in typed else [url, url.replace("https", "http", 1)]
    found = await store.frontier.entries(spellings)
    path = [found[url] for url in spellings if url in found][:1]
    while path and (parent := path[-1].lead.parent):
        path.append((await store.frontier.entries([parent]))[parent])
    return path[::-1]


def step_of(entry: Entry) -> Step:
    score = entry.relevance.score if entry.relevance else None
    return Step(entry.lead.url, entry.lead.anchor, entry.lead.redirects > 0, score)


CURVE_POINTS = 200


class Found(NamedTuple):
    page: Page
    path: list[Step]
    good: bool | None  # the user's verdict


@dataclass(frozen=True)
class Overview:
    pages: int  # all that are stored
    options: dict[str, Any] = field(default_factory=dict)  # the latest crawl's; empty if there is none
    curve: list[tuple[int, int]] = field(default_factory=list)  # requests, and the on-topic pages among them
    best: list[Found] = field(default_factory=list)


async def overview(db: Db, *, limit: int = 20, all_pages: bool = False) -> Overview:
    """It can be asked while the crawl runs. `limit` and `all_pages` choose from what `export` would list."""
    async with Store(db) as store, store.transaction():
        count, scoring = (await store.pages.edition())[0], await store.crawls.scoring()
        if not scoring:
            return Overview(count)
        basis, best = scoring["basis"], list[Found]()
        verdicts = Judgements(await store.feedback.all()).verdicts(basis["phrase"])
        hits = [
            score is not None and verdicts.get(url, score >= ON_TOPIC and reward != WASTED)
            for url, score, reward in await store.crawls.history()
        ]
        totals, turns = np.cumsum([0, *hits]), np.unique(np.linspace(0, len(hits), CURVE_POINTS + 1).round())
        pages = await results(store, all_pages, ON_TOPIC)
        while len(best) < limit and (page := await anext(pages, None)):
            path = await link_path(store, page.url) if page.url.startswith("http") else []
            best.append(Found(page, list(map(step_of, path)), verdicts.get(page.url)))
        saved = await read_saved_settings(store)
    options = CrawlSettings().model_dump(mode="json", exclude={"refresh", "seeds_file", "delay"})
    options |= saved.options if saved else {}
    return Overview(count, options, [(int(turn), int(totals[int(turn)])) for turn in turns], best)
