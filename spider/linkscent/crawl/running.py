"""One run of a crawl: it puts the parts together, and does so again if it loses its server."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable, Collection
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from time import monotonic

import httpx2

from linkscent.core.crawling import Page
from linkscent.core.errors import CrawlError, LostStoreError
from linkscent.core.places import Place
from linkscent.core.progress import OnProgress
from linkscent.core.records import Document, RawPage
from linkscent.core.urls import host_of, origin_of, without_trackers
from linkscent.corpus.models import load_model
from linkscent.crawl.aiming import Aim, fingerprint, make_learner
from linkscent.crawl.engine import Crew, Engine, default_concurrency
from linkscent.crawl.errand import fetch_examples
from linkscent.crawl.intake import Intake
from linkscent.crawl.leasing import HostLeases, Leases
from linkscent.crawl.ledger import Ledger
from linkscent.crawl.manners import Manners
from linkscent.crawl.outages import OutageDetector
from linkscent.crawl.policies import Rule, make_policy
from linkscent.crawl.resuming import count_pages, join, prepare, take_up
from linkscent.crawl.saved_settings import SavedSettings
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
        self, aim: Aim, saved: SavedSettings, db: Place, parts: Parts, status: Status, progress: OnProgress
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
