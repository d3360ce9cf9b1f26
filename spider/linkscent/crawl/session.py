"""`crawl`: puts the parts together, and offers the result as an async iterator of pages."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Self

import httpx2

from linkscent.core.crawling import Page
from linkscent.core.errors import CrawlError, LostStoreError, SettingsError
from linkscent.core.places import Db, Place, place_of
from linkscent.core.progress import OnProgress, silent
from linkscent.core.records import Document, RawPage
from linkscent.core.settings import CrawlSettings, crawl_settings
from linkscent.core.urls import host_of, origin_of, without_trackers
from linkscent.corpus.models import load_model
from linkscent.crawl.aiming import Aim, fingerprint, make_learner
from linkscent.crawl.engine import Crew, Engine, default_concurrency
from linkscent.crawl.errand import fetch_examples
from linkscent.crawl.intake import Intake
from linkscent.crawl.leasing import HostLeases, Leases
from linkscent.crawl.ledger import Ledger
from linkscent.crawl.manners import Manners
from linkscent.crawl.policies import Rule, make_policy
from linkscent.crawl.resuming import join, prepare, take_up
from linkscent.crawl.scope import Scope
from linkscent.crawl.scoring import Scorer
from linkscent.crawl.sharing import SharedScorer
from linkscent.crawl.status import Status, Stop
from linkscent.crawl.stopping import StopRules
from linkscent.fetch.client import Client
from linkscent.fetch.guard import GuardedNetwork
from linkscent.fetch.transport import NetworkTransport
from linkscent.learn.model import Model
from linkscent.store import Store
from linkscent.text.encoder import Encoder, choose_encoder
from linkscent.text.sandbox import Parser
from linkscent.text.seeds import read_seeds

MAX_PROBLEMS_SHOWN = 5
REJOINING_SECONDS = 300


@dataclass(frozen=True)
class Parts:
    """What a crawl would otherwise load or make for itself."""

    model: Model | None = None
    encoder: Encoder | None = None
    transport: httpx2.AsyncBaseTransport | None = None
    rule: Rule | None = None
    parse: Callable[[RawPage], Document] | None = None
    without: Collection[str] = ()  # evidence for the learner to leave out


def crawl(
    phrase: str | None = None,
    seeds: str | list[str] | tuple[str, ...] | None = None,
    *,
    db: Db,
    policy: str | Rule | None = None,
    model: Model | str | Path | None = None,
    config: str | Path | None = None,
    transport: httpx2.AsyncBaseTransport | None = None,
    progress: OnProgress = silent,
    **options: object,
) -> "Crawl":
    """Crawl for pages about `phrase`, resuming what `db` holds. `options` are the fields of `CrawlSettings`.

    `policy` is a name, or a function from a `Sighting` to its priority.
    `transport` replaces the network, as a `MockWeb` does; for that, the delay defaults to 0.
    """
    loaded, path = (model, None) if isinstance(model, Model) else (None, model)
    rule, name = (policy, None) if callable(policy) else (None, policy)
    settings = crawl_settings(config, options | {"phrase": phrase, "seeds": seeds, "model": path, "policy": name})
    if getattr(transport, "is_mock", False) and "delay" not in settings.model_fields_set:
        settings = settings.model_copy(update={"delay": 0})
    return assemble(settings, place_of(db), Parts(model=loaded, transport=transport, rule=rule), progress)


def assemble(settings: CrawlSettings, db: Place, parts: Parts, progress: OnProgress = silent) -> "Crawl":
    aim = Aim.read(settings)
    if settings.seeds_file:
        seeds = [*settings.seeds, *read_seeds(settings.seeds_file)]
        settings = CrawlSettings.check(settings.model_dump(exclude_unset=True) | {"seeds": seeds})
    if not settings.starts:
        raise SettingsError("There is no page to start from. Give one with --seed URL.")
    settings.request_headers()  # a bad one is refused before anything is made
    status = Status(settings.max_pages)
    return Crawl(settings, status, _run(replace(aim, settings=settings), status, db, parts, progress))


@dataclass(frozen=True)
class Crawl:
    """Yields each page once it is stored. To leave early, use it in `async with`, which closes it at once."""

    settings: CrawlSettings
    status: Status
    _pages: AsyncGenerator[Page]

    def stop(self) -> None:
        """Send no more requests, and end once those in flight are stored. Any thread may call it."""
        self.status.asked_to_stop = True

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Page:
        return await anext(self._pages)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pages.aclose()


async def _run(aim: Aim, status: Status, db: Place, parts: Parts, progress: OnProgress) -> AsyncGenerator[Page]:
    """A worker that loses its server starts afresh from what is stored, just as after a kill."""
    settings, model = aim.settings, parts.model or await load_model(aim.settings.model)
    encoder = parts.encoder or await choose_encoder(settings.encoder, settings.phrase, status.notes.append)
    rules, lost_at = StopRules(settings, status), math.inf
    while not status.stop:
        try:
            async with AsyncExitStack() as stack:
                store = await stack.enter_async_context(Store(db, crawl=True))
                engine, number = await _set_up(stack, store, aim, model, encoder, parts, status, rules, progress)
                status.under_way, lost_at = True, math.inf
                async for page in await stack.enter_async_context(aclosing(engine.run())):
                    yield page
                await store.crawls.end_refresh(number)
                for seed in settings.starts:
                    status.problems |= await _fate_of_seed(store, seed, status.problems)
        except LostStoreError as error:
            if not status.under_way or status.asked_to_stop or monotonic() - lost_at > REJOINING_SECONDS:
                raise
            if lost_at == math.inf:
                status.notes.append(f"{error} Trying again, for up to {REJOINING_SECONDS // 60} minutes.")
            aim, lost_at = (
                replace(aim, settings=settings.model_copy(update={"refresh": False})),
                min(lost_at, monotonic()),
            )
            await asyncio.sleep(1)
    if not status.pages and status.stop is not Stop.ASKED:
        raise CrawlError(_no_pages(status))


async def _set_up(
    stack: AsyncExitStack,
    store: Store,
    aim: Aim,
    model: Model,
    encoder: Encoder | None,
    parts: Parts,
    status: Status,
    rules: StopRules,
    progress: OnProgress,
) -> tuple[Engine, int]:
    """Also returns the crawl's number."""
    settings, parser, others = aim.settings, stack.enter_context(Parser()), await store.join()
    network = GuardedNetwork({*map(host_of, (*settings.starts, *settings.example_urls))}, settings.allow_private)
    transport = parts.transport or await stack.enter_async_context(NetworkTransport(network, settings.proxy))
    client = Client(transport, settings.contact, settings.request_headers())
    number = await store.crawls.find_or_add(settings.subject)
    manners, ledger = Manners(store, client, settings.delay, settings.max_per_host), Ledger(store, number, status)
    leases = HostLeases(store, manners, status, settings.lease) if store.is_shared else Leases()
    crew = Crew(manners, ledger, Intake(store, ledger, parser, parts.parse), leases)
    await take_up(store, number, settings.refresh, crew, status, others)
    tell: Callable[[str], None] = (lambda _: None) if status.under_way else status.notes.append
    examples = aim.examples(await fetch_examples(store, crew, status, settings.example_urls, others), parser, tell)
    topic = aim.topic(examples, model, encoder, tell)
    learner = await make_learner(aim, examples, topic, store, parser, parts.without)
    policy = make_policy(parts.rule or settings.policy, learner)
    scorer = (SharedScorer if store.is_shared else Scorer)(learner, policy, Scope(settings), store, parser, status)
    if others and isinstance(scorer, SharedScorer):
        await join(store, settings, scorer, fingerprint(aim, examples), status)
    else:
        await prepare(store, settings, number, crew, scorer, fingerprint(aim, examples), status, progress)
    await store.joined(settings.lease / 2)
    concurrency = settings.concurrency or default_concurrency(settings.max_pages)
    return Engine(store, crew, scorer, status, rules, concurrency), number


async def _fate_of_seed(store: Store, seed: str, known: dict[str, str]) -> dict[str, str]:
    """Why a seed gave no page, after following its redirects. Empty if it gave one or wasn't tried."""
    url, seen, note = seed, set(), ""
    while url not in seen and (entry := (await store.frontier.entries([url])).get(url)):
        seen.add(url)
        if origin_of(url) in known or (entry.reward == 0 and entry.lead.sitemap):
            return {}
        if entry.relevance:
            return {seed: entry.note} if entry.note else {}
        note = entry.note if url == seed or not entry.note else f"leads to {url}: {entry.note}"
        if not entry.redirect:
            return {without_trackers(seed): note} if note else {}
        url = without_trackers(entry.redirect)
    return {seed: "it redirects in a circle" if url in seen else note}


def _no_pages(status: Status) -> str:
    causes = [f"{where}: {problem}" for where, problem in status.problems.items()][:MAX_PROBLEMS_SHOWN]
    if status.stop is Stop.BUDGET:
        causes.append(f"The budget is spent; raise --max-pages above {status.requests} to go on")
    return f"No page was stored. {'. '.join(causes) or f'It stopped because {status.stop}'}."
