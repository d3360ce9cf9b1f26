"""`overview`: how a database's crawl has gone, and its best pages with the links that led to them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from linkscent.core.crawling import ON_TOPIC, Page
from linkscent.core.places import Db
from linkscent.core.settings import CrawlSettings
from linkscent.corpus.opinions import Opinions
from linkscent.corpus.results import results
from linkscent.crawl.explaining import Step, link_path, step_of
from linkscent.crawl.saved_settings import read_saved_settings
from linkscent.steer.judging import WASTED
from linkscent.store import Store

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
        verdicts = Opinions(await store.feedback.all()).verdicts(basis["phrase"])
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
