"""`crawl`."""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Self

import httpx2

from linkscent.core.database_url import Db, Location, locate_database
from linkscent.core.errors import CrawlError, LostStoreError, SettingsError
from linkscent.core.progress import OnProgress, silent
from linkscent.core.records import Document, Page, RawPage
from linkscent.core.settings import CrawlSettings, crawl_settings
from linkscent.core.urls import host_of, origin_of, without_trackers
from linkscent.corpus.models import load_model
from linkscent.crawl.aiming import Aim, fingerprint, make_learner
from linkscent.crawl.engine import Crew, Engine, default_concurrency
from linkscent.crawl.errand import fetch_examples
from linkscent.crawl.intake import Intake
from linkscent.crawl.leasing import HostLeases, Leases
from linkscent.crawl.ledger import Ledger
from linkscent.crawl.outages import OutageDetector
from linkscent.crawl.politeness import Manners
from linkscent.crawl.resuming import count_pages, join, prepare, take_up
from linkscent.crawl.saved_settings import SavedSettings, cleared_fields, settings_to_resume, starts_of
from linkscent.crawl.scope import Scope
from linkscent.crawl.scoring import Scorer
from linkscent.crawl.sharing import SharedScorer
from linkscent.crawl.status import Status, Stop
from linkscent.crawl.stopping import StopRules
from linkscent.fetch.client import Client
from linkscent.fetch.guard import GuardedNetwork
from linkscent.fetch.transport import NetworkTransport
from linkscent.mockweb.generator import mock_web
from linkscent.mockweb.transport import MockWeb
from linkscent.model.factor_model import Model
from linkscent.parse.sandbox import Parser
from linkscent.parse.tables import read_seeds
from linkscent.ranking.policies import Rule, make_policy
from linkscent.store import Store
from linkscent.text.encoder import Encoder, choose_encoder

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


class Run:
    def __init__(
        self, aim: Aim, saved: SavedSettings, db: Location, parts: Parts, status: Status, progress: OnProgress
    ) -> None:
        self.settings, self._saved = aim.settings, saved
        self._aim, self._db, self._parts, self._status, self._progress = aim, db, parts, status, progress

    async def pages(self) -> AsyncGenerator[Page]:
        """A worker that loses its server starts afresh from what is stored, just as after a kill."""
        settings, status, parts = self._aim.settings, self._status, self._parts
        model = parts.model or await load_model(settings.model)
        encoder = parts.encoder or await choose_encoder(
            settings.encoder, settings.phrase, status.notes.append, settings.proxy
        )
        rules, lost_at = StopRules(settings, status), math.inf
        concurrency = settings.concurrency or default_concurrency(settings.max_pages)
        while not status.stop:
            try:
                async with AsyncExitStack() as stack:
                    store = await stack.enter_async_context(Store(self._db, crawl=True))
                    number, crew, scorer = await self._set_up(stack, store, model, encoder, rules)
                    status.under_way, lost_at = True, math.inf
                    engine = Engine(store, crew, scorer, status, rules, concurrency)
                    async for page in await stack.enter_async_context(aclosing(engine.run())):
                        yield page
                    await self._conclude(store, number, crew, scorer)
            except LostStoreError as error:
                if not status.under_way or status.asked_to_stop or monotonic() - lost_at > REJOINING_SECONDS:
                    raise
                if lost_at == math.inf:
                    lost_at = monotonic()
                    status.notes.append(f"{error} Trying again, for up to {REJOINING_SECONDS // 60} minutes.")
                await asyncio.sleep(1)
        if not status.pages and status.stop is not Stop.ASKED:
            raise CrawlError(_no_pages(status))

    async def _conclude(self, store: Store, number: int, crew: Crew, scorer: Scorer) -> None:
        status, outages = self._status, crew.intake.detector.outages
        async with store.transaction(alone=True):
            await store.crawls.end_refresh(number)
            if await store.outages.undo():
                await count_pages(store, scorer, status)
        status.problems = outages | status.problems
        if outages and status.stop is Stop.FRONTIER:
            status.stop = Stop.FAILING_HOSTS
        for seed in self.settings.starts:
            status.problems |= await _fate_of_seed(store, seed, status.problems)

    async def _set_up(
        self, stack: AsyncExitStack, store: Store, model: Model, encoder: Encoder | None, rules: StopRules
    ) -> tuple[int, Crew, Scorer]:
        """Returns the crawl's number too."""
        aim, status, parts = self._aim, self._status, self._parts
        # The second time round, the refresh has begun and the notes have been given.
        settings = aim.settings.model_copy(update={"refresh": False}) if status.under_way else aim.settings
        tell: Callable[[str], None] = (lambda _: None) if status.under_way else status.notes.append
        parser, others = stack.enter_context(Parser()), await store.join(settings.lease / 2)
        number = await store.crawls.find_or_add(settings.subject)
        crew = await self._crew(stack, store, parser, number)
        await take_up(store, number, settings.refresh, crew, status, others)
        examples = aim.examples(await fetch_examples(store, crew, status, settings, rules, others), parser, tell)
        topic = aim.topic(examples, model, encoder, tell)
        learner = await make_learner(aim, examples, topic, store, parser, parts.without)
        policy = make_policy(parts.rule or settings.policy, learner)
        scorer = (SharedScorer if store.is_shared else Scorer)(learner, policy, Scope(settings), store, parser, status)
        if others and isinstance(scorer, SharedScorer):
            await join(store, settings, scorer, fingerprint(aim, examples), status)
        else:
            await prepare(store, settings, number, crew, scorer, fingerprint(aim, examples), status, self._progress)
            async with store.transaction():
                await store.crawls.set_settings(number, self._saved.as_json())
        rules.refresh = await store.crawls.is_refreshing()
        await store.joined()
        return number, crew, scorer

    async def _crew(self, stack: AsyncExitStack, store: Store, parser: Parser, number: int) -> Crew:
        settings, status = self._aim.settings, self._status
        network = GuardedNetwork({*map(host_of, (*settings.starts, *settings.example_urls))}, settings.allow_private)
        transport = self._parts.transport or await stack.enter_async_context(NetworkTransport(network, settings.proxy))
        client = Client(transport, settings.contact, settings.request_headers())
        manners, ledger = Manners(store, client, settings.delay, settings.max_per_host), Ledger(store, number, status)
        leases = HostLeases(store, manners, status, settings.lease) if store.is_shared else Leases()
        intake = Intake(store, ledger, OutageDetector(store, manners.backoff), parser, self._parts.parse)
        return Crew(manners, ledger, intake, leases)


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


def crawl(
    phrase: str | None = None,
    seeds: str | list[str] | tuple[str, ...] | None = None,
    *,
    db: Db,
    policy: str | Rule | None = None,
    model: Model | Db | None = None,
    config: str | Path | None = None,
    clear: str | Collection[str] | None = None,
    transport: httpx2.AsyncBaseTransport | None = None,
    progress: OnProgress = silent,
    **options: object,
) -> "Crawl":
    """Crawl for pages about `phrase`, resuming what `db` holds. `options` are the fields of `CrawlSettings`.

    An option that isn't given stays as it was in the crawl's last run, unless `clear` names it.
    `policy` is a name, or a function from a `Sighting` to its priority.
    `transport` replaces the network, as a `MockWeb` does; for that, the delay defaults to 0, and a generated web
    supplies its start page.
    """
    loaded, path = (model, None) if isinstance(model, Model) else (None, model)
    rule, name = (policy, None) if callable(policy) else (None, policy)
    given = crawl_settings(config, options | {"phrase": phrase, "seeds": seeds, "model": path, "policy": name})
    cleared = cleared_fields([clear] if isinstance(clear, str) else clear or ())
    return assemble(given, locate_database(db), Parts(model=loaded, transport=transport, rule=rule), progress, cleared)


def assemble(
    given: CrawlSettings, db: Location, parts: Parts, progress: OnProgress = silent, cleared: Collection[str] = ()
) -> "Crawl":
    status = Status(given.max_pages)
    return Crawl(status, _Plan(partial(_plan, given, cleared, db, parts, status, progress)))


async def _plan(
    given: CrawlSettings, cleared: Collection[str], db: Location, parts: Parts, status: Status, progress: OnProgress
) -> Run:
    """A mistake in the settings is found here, before anything is made."""
    if given.seeds_file:
        values = {name: getattr(given, name) for name in given.model_fields_set}
        given = CrawlSettings.check(values | {"seeds": [*given.seeds, *read_seeds(given.seeds_file)]})
    saved = await settings_to_resume(db, given)
    if not saved and not given.model_fields_set & {"phrase", "like", "classifier"}:
        raise SettingsError(f'{db} holds no crawl to go on with. Say what to look for, such as "birds of prey".')
    saved = saved or SavedSettings()
    objects = {"policy": parts.rule, "model": parts.model, "mock": parts.transport}
    kept = saved.overridden_by(given, [*cleared, *(name for name, it in objects.items() if it)])
    settings = kept.applied_to(given)
    parts = replace(parts, transport=mock_web(kept.mock)) if kept.mock else parts
    if isinstance(parts.transport, MockWeb):
        settings = _on_mock_web(settings, parts.transport)
    aim = Aim.read(settings)
    if not settings.starts:
        raise SettingsError("There is no page to start from. Give one with --seed URL.")
    kept.check_needs(settings, starts_of(saved))
    if described := kept.describe():
        status.notes.append(f"As in the last run: {described}")
    if not saved.is_whole and not given.starts:
        status.notes.append("The database has no record of this crawl's budget, delay, headers or proxy.")
    status.max_pages = settings.max_pages
    return Run(aim, await _to_save(settings, parts), db, parts, status, progress)


def _on_mock_web(settings: CrawlSettings, web: MockWeb) -> CrawlSettings:
    if web.name and (outside := [url for url in settings.starts if not web.has_host(url)]):
        raise SettingsError(f"{outside[0]} is not in the mock web {web.name}. To leave that web, add --clear mock.")
    defaults: dict[str, object] = {} if "delay" in settings.model_fields_set else {"delay": 0}
    if web.start_url and not settings.starts:
        defaults["seeds"] = (web.start_url,)
    return settings.model_copy(update=defaults)


async def _to_save(settings: CrawlSettings, parts: Parts) -> SavedSettings:
    mock, objects = parts.transport.name if isinstance(parts.transport, MockWeb) else "", {}
    if parts.rule:
        objects["policy"] = "a policy function"
    if parts.model and parts.model.fingerprint != (await load_model()).fingerprint:
        objects["model"] = "a model that was loaded in Python"
    if parts.transport and not mock:
        objects["mock"] = "a transport in place of the network"
    return SavedSettings.of(settings, objects, mock)


class _Plan:
    """Made once, when it is first needed, since that reads the database."""

    def __init__(self, make: Callable[[], Awaitable[Run]]) -> None:
        self._make = make
        self._run: Run | None = None

    async def run(self) -> Run:
        self._run = self._run or await self._make()
        return self._run

    async def pages(self) -> AsyncGenerator[Page]:
        async with aclosing((await self.run()).pages()) as pages:
            async for page in pages:
                yield page


class Crawl:
    """Yields each page once it is stored. To leave early, use it in `async with`, which closes it at once."""

    def __init__(self, status: Status, plan: _Plan) -> None:
        self.status, self._plan, self._pages = status, plan, plan.pages()

    async def check(self) -> CrawlSettings:
        """Raise any error in the settings now, and not with the first page. Returns those that will be used."""
        return (await self._plan.run()).settings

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
