"""`crawl`, and the `Crawl` that it returns."""

import asyncio
import math
import shutil
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack, aclosing
from functools import partial
from pathlib import Path
from time import monotonic
from typing import NoReturn, Self

import httpx2

from linkscent.core.database_url import Db, Location, locate_database
from linkscent.core.errors import CrawlError, LostStoreError, SettingsError
from linkscent.core.records import OnProgress, Page, silent
from linkscent.core.settings import CrawlSettings, crawl_settings
from linkscent.core.urls import host_of
from linkscent.core.user_functions import check_not_async, load_function
from linkscent.corpus.models import load_model
from linkscent.crawl.crawler import Crawler, Resources
from linkscent.crawl.distributed import DistributedCrawler
from linkscent.crawl.encoder_choice import EncoderChoice
from linkscent.crawl.plan import Components, CrawlPlan, make_plan
from linkscent.crawl.renderer import LazyBrowser
from linkscent.crawl.saved_settings import cleared_fields
from linkscent.crawl.status import Status, Stop
from linkscent.fetch.fetcher import HttpFetcher
from linkscent.fetch.network import GuardedNetwork, NetworkTransport
from linkscent.model.factor_model import Model
from linkscent.parse.sandbox import SandboxedParser
from linkscent.ranking.policies import PolicyFunction
from linkscent.ranking.relevance import RelevanceFunction
from linkscent.store import Store

RECONNECT_SECONDS = 300


def crawl(
    phrase: str | None = None,
    seeds: str | Sequence[str] | None = None,
    *,
    db: Db,
    sitemaps: str | Sequence[str] | None = None,
    seeds_file: str | Path | None = None,
    like: str | Path | Sequence[str | Path] | None = None,
    unlike: str | Path | Sequence[str | Path] | None = None,
    classifier: str | Path | None = None,
    label: str | None = None,
    relevance: RelevanceFunction | str | None = None,
    listings: bool | None = None,
    same_site: bool | None = None,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    max_depth: int | None = None,
    max_per_host: int | None = None,
    allow_private: bool | None = None,
    max_pages: int | None = None,
    max_minutes: float | None = None,
    enough: int | None = None,
    patience: int | None = None,
    delay: float | None = None,
    concurrency: int | None = None,
    contact: str | None = None,
    headers: str | Sequence[str] | None = None,
    proxy: str | None = None,
    lease: float | None = None,
    javascript: str | None = None,
    browser: str | Path | None = None,
    refresh: bool | None = None,
    policy: str | PolicyFunction | None = None,
    model: Model | Db | None = None,
    encoder: bool | str | Path | None = None,
    config: str | Path | None = None,
    clear: str | Collection[str] | None = None,
    transport: httpx2.AsyncBaseTransport | None = None,
    progress: OnProgress = silent,
) -> "Crawl":
    """Fetch the pages about `phrase`, starting from `seeds`, and store them in `db`. Iterate the result to run it.

    Most keywords are the options of the `crawl` command, with underscores. One that is None stays as it was in the
    crawl's last run, unless `clear` names it, and otherwise takes its default. These take more than the command does:

    - `relevance` is a function from a `Page` to the probability that it is wanted, or "FILE.py:NAME". Its answer
      becomes the page's score and the crawl's reward.
    - `policy` is the name of a policy, or a function from a `Sighting` to the link's priority.
    - `model` is a folder, a database or a loaded `Model`.
    - `encoder` is True for the default sentence encoder of the crawl's language, False for none, or a folder.
    - `transport` replaces the network. With a `MockWeb` the delay defaults to 0, and a generated web supplies a seed.
    - `progress` is called with a stage, its steps done and their total, while stored pages are rescored.
    """
    options = {name: value for name, value in locals().items() if name in CrawlSettings.model_fields}
    if isinstance(relevance, str):
        relevance = load_function(relevance)
    elif relevance is not None and not callable(relevance):
        raise SettingsError("relevance: it must be a function, or FILE.py:NAME.")
    for name, function in {"relevance": relevance, "policy": policy}.items():
        check_not_async(function, name)
    components = Components(
        model=options.pop("model") if isinstance(model, Model) else None,
        policy=options.pop("policy") if callable(policy) else None,
        relevance=relevance,
        transport=transport,
    )
    cleared = cleared_fields([clear] if isinstance(clear, str) else clear or ())
    settings = crawl_settings(config, options, cleared)
    return crawl_with(settings, locate_database(db), components, progress, cleared)


def crawl_with(
    given: CrawlSettings,
    db: Location,
    components: Components,
    progress: OnProgress = silent,
    cleared: Collection[str] = (),
) -> "Crawl":
    """As `crawl`, with any of the components."""
    return Crawl(_CrawlTask(partial(make_plan, db, given, cleared, components), Status(given.max_pages), progress))


class Crawl:
    """A crawl, as an async iterator of each `Page` that it stores. Its `status` is a `Status`.

    If you may leave the loop early, use it in `async with`, which then scores the pages together and closes the
    database. A page's stored score may still be revised after the page was yielded. A crawl that ends with no page
    stored raises `CrawlError`.
    """

    def __init__(self, run: "_CrawlTask") -> None:
        self.status, self._run, self._pages = run.status, run, run.pages()

    async def check(self) -> CrawlSettings:
        """Raise any error in the settings now, and not with the first page. Returns the settings that will be used."""
        return (await self._run.plan()).settings

    def stop(self) -> None:
        """Send no more requests, and end once those in flight are stored. Any thread may call it."""
        self.status.asked_to_stop = True

    def __iter__(self) -> NoReturn:
        raise TypeError(
            "linkscent.api.crawl needs `async for`. For a plain call that returns the pages, use linkscent.crawl."
        )

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Page:
        return await anext(self._pages)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.status.is_closing = True
        await self._pages.aclose()


class _CrawlTask:
    """Apart from `Crawl`, so that dropping one ends its generator at once, with no reference cycle to wait for."""

    def __init__(self, make_plan: Callable[[], Awaitable[CrawlPlan]], status: Status, progress: OnProgress) -> None:
        self.status, self._make_plan, self._progress = status, make_plan, progress
        self._plan: CrawlPlan | None = None

    async def plan(self) -> CrawlPlan:
        if not self._plan:
            self._plan = await self._make_plan()
            self.status.max_pages = self._plan.settings.max_pages
            self.status.notes += self._plan.notes
        return self._plan

    async def pages(self) -> AsyncGenerator[Page]:
        """A worker that loses its server starts afresh from what is stored, just as after a kill."""
        plan, status, lost_at = await self.plan(), self.status, math.inf
        async with AsyncExitStack() as stack:
            resources = await self._resources(plan, stack)
            while not status.stop:
                try:
                    async with Store(plan.db, crawl=True) as store:
                        lost_at, crawler = math.inf, DistributedCrawler if store.is_shared else Crawler
                        async with aclosing(crawler(plan, resources, store, status, self._progress).run()) as pages:
                            async for page in pages:
                                yield page
                except LostStoreError as error:
                    if not status.under_way or status.asked_to_stop or monotonic() - lost_at > RECONNECT_SECONDS:
                        raise
                    if lost_at == math.inf:
                        lost_at = monotonic()
                        status.notes.append(f"{error} Trying again, for up to {RECONNECT_SECONDS // 60} minutes.")
                    await asyncio.sleep(1)
        if not status.pages and status.stop is not Stop.ASKED:
            raise CrawlError(_no_pages(status))

    async def _resources(self, plan: CrawlPlan, stack: AsyncExitStack) -> Resources:
        settings, components, notify = plan.settings, plan.components, self.status.notes.append
        browser = await _browser(settings, stack)
        model = components.model or await load_model(settings.model)
        encoders = components.encoder or EncoderChoice(settings.encoder, notify, settings.proxy)
        await encoders.first(settings.phrase)  # before the clock starts
        trusted = (*settings.starts, *settings.example_urls) if components.trusts_seeds else ()
        network = GuardedNetwork({*map(host_of, trusted)}, settings.allow_private)
        transport = components.transport or await stack.enter_async_context(NetworkTransport(network, settings.proxy))
        http = HttpFetcher(transport, settings.contact, settings.request_headers())
        fetcher = components.wrap_fetcher(http) if components.wrap_fetcher else http
        deadline = monotonic() + 60 * (settings.max_minutes or math.inf)
        return Resources(model, encoders, fetcher, http, browser, stack.enter_context(SandboxedParser()), deadline)


async def _browser(settings: CrawlSettings, stack: AsyncExitStack) -> LazyBrowser:
    """One that the user has asked for must be there."""
    if settings.browser and settings.javascript != "never" and not shutil.which(settings.browser):
        raise SettingsError(f"There is no program {settings.browser}. Give --browser again, or --clear browser.")
    browser = LazyBrowser(settings)
    stack.push_async_callback(browser.close)
    if settings.javascript == "always" and not await browser.get():
        raise SettingsError(f"JavaScript can't be run. {browser.why_none}.")
    return browser


def _no_pages(status: Status) -> str:
    causes = [f"{where}: {problem}" for where, problem in status.first_problems.items()]
    if status.stop is Stop.BUDGET:
        causes.append(f"The budget is spent; raise --max-pages above {status.requests} to go on")
    if status.dropped:
        causes.append(f"{status.dropped:,} have gone, and `export --gone` has their last good copies")
    return f"No page was stored. {'. '.join(causes) or f'It stopped because {status.stop}'}."
