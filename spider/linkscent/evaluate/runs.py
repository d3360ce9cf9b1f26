"""Runs the real crawler on a task, and sets what it fetched beside the truth."""

from dataclasses import dataclass, field

from linkscent.core.database_url import Location
from linkscent.core.outputs import scratch_folder
from linkscent.core.records import Page
from linkscent.core.settings import CrawlSettings
from linkscent.corpus.results import read_pages
from linkscent.crawl.plan import Components
from linkscent.crawl.runner import crawl_with
from linkscent.evaluate.baselines import PolicySpec
from linkscent.evaluate.tasks import Task
from linkscent.model.factor_model import Model
from linkscent.ranking.query import Query
from linkscent.text.encoder import Encoder


@dataclass(frozen=True)
class CrawlRun:
    policy: str
    phrase: str
    seeds: tuple[str, ...]
    wanted: int  # the on-topic pages in the whole web
    requests: list[str]
    hits: list[bool]  # whether each request was for one of them
    listed: list[bool]  # the same for each page that `export` lists
    pages: list[Page] = field(repr=False)  # in the order fetched

    @property
    def found(self) -> int:
        return sum(self.hits)


async def run_crawl(
    task: Task, spec: PolicySpec, model: Model, encoder: Encoder | None, max_pages: int, db: Location | None = None
) -> CrawlRun:
    """One request at a time, so that a run can be repeated exactly."""
    options = {"phrase": task.phrase, "seeds": task.seeds, "policy": spec.policy, "max_pages": max_pages}
    settings = CrawlSettings.check(options | {"delay": 0, "concurrency": 1, "encoder": False})
    rule = spec.make_function and spec.make_function(task, Query(task.phrase, model))
    web, encoder = task.snapshot.web, None if "encoder" in spec.without else encoder
    components = Components(model, encoder, web, rule, parse=task.snapshot.parse, without=spec.without)
    web.requests.clear()
    with scratch_folder() as scratch:
        db = db or scratch / "crawl.db"
        pages = [page async for page in crawl_with(settings, db, components)]
        listed = [page.url in task.wanted for page in await read_pages(db)]
    requests = [task.snapshot.find(url) or url for url in web.requests]
    hits = [url in task.wanted for url in requests]
    return CrawlRun(spec.name, task.phrase, task.seeds, len(task.wanted), requests, hits, listed, pages)
