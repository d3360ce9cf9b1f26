"""One run of a crawl on an open database: it sets up the parts, runs the engine, and keeps the status up to date."""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import ClassVar

from linkscent.classify.examples import stored_page_counts
from linkscent.core.errors import CrawlError, SettingsError, UnreadablePageError
from linkscent.core.records import OnProgress, Page, RawPage, RequestKind
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import origin_of, without_trackers
from linkscent.corpus.feedback import Judgements
from linkscent.corpus.results import Signatures
from linkscent.crawl.batch_ranker import BatchRanker
from linkscent.crawl.budget import Budget, StopRules
from linkscent.crawl.cookie_redirects import CookieRedirects
from linkscent.crawl.downloader import Downloader
from linkscent.crawl.encoder_choice import FIRST_PAGES, EncoderChoice, LanguageVote
from linkscent.crawl.engine import Engine
from linkscent.crawl.examples import ExampleUrls
from linkscent.crawl.final_scores import MAX_GROUP, final_scores
from linkscent.crawl.forecast import Forecast, forecast
from linkscent.crawl.outages import MAX_NOTICE_CHARACTERS, OutageDetector
from linkscent.crawl.parse_queue import WITHOUT_SCRIPT, ParseQueue, ResponseParser, batch_size
from linkscent.crawl.pipeline import Documents, Pipeline
from linkscent.crawl.plan import CrawlPlan
from linkscent.crawl.politeness import Politeness
from linkscent.crawl.renderer import LazyBrowser, Renderer
from linkscent.crawl.request_log import RequestLog
from linkscent.crawl.result_counter import ResultCounter
from linkscent.crawl.resume import follow_seed, is_good_sitemap, prepare_frontier, scoring_basis
from linkscent.crawl.run_record import recorded_run
from linkscent.crawl.scheduler import Scheduler
from linkscent.crawl.scope import Scope
from linkscent.crawl.script_requests import ScriptFetcher
from linkscent.crawl.status import Status, Stop
from linkscent.fetch.fetcher import Fetcher, HttpFetcher
from linkscent.model.factor_model import Model
from linkscent.parse.sandbox import SandboxedParser
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking.feedback import MAX_MARKED_PAGES
from linkscent.ranking.policies import Policy, make_policy
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.relevance import ExamplePage
from linkscent.store import Store
from linkscent.store.frontier import State
from linkscent.text.encoder import Encoder

MAX_CONCURRENCY, EXAMPLE_CONCURRENCY = 64, 4
_WHY_NO_EXAMPLE: dict[Stop | None, str] = {
    Stop.BUDGET: "the budget is spent; raise --max-pages",
    Stop.TIME: "the time is up; raise --max-minutes",
}
Rank = Callable[[Documents], Awaitable[list[Page]]]


@dataclass(frozen=True)
class Resources:
    """What outlasts a connection to the database."""

    model: Model
    encoders: EncoderChoice
    fetcher: Fetcher
    http: HttpFetcher  # for what pages' scripts ask for
    browser: LazyBrowser
    sandbox: SandboxedParser
    deadline: float


class Crawler:
    batch_ranker_class: ClassVar[type[BatchRanker]] = BatchRanker

    def __init__(
        self, plan: CrawlPlan, resources: Resources, store: Store, status: Status, progress: OnProgress
    ) -> None:
        self._plan, self._resources, self._store = plan, resources, store
        self._status, self._progress = status, progress
        # After a lost connection, the refresh has begun and the notes have been given.
        self._settings = plan.settings.model_copy(update={"refresh": False}) if status.under_way else plan.settings
        self._notify: Callable[[str], None] = (lambda _: None) if status.under_way else status.notes.append
        self._language, self._chose_for_foreign = LanguageVote(plan.settings.phrase), False
        self._signatures = Signatures()
        self._scope, self._results = Scope(plan.settings), ResultCounter(store, status, self._signatures)
        self._budget = Budget(plan.settings.max_pages, plan.settings.max_per_host)
        self._politeness = Politeness(store.origins, plan.settings.delay)
        downloader = Downloader(resources.fetcher, self._politeness, store.origins, store.transaction)
        scripts = ScriptFetcher(resources.http, downloader, self._politeness, {*map(origin_of, plan.settings.starts)})
        self._downloader = Renderer(
            downloader, resources.browser, scripts, resources.sandbox, store.crawled, self._settings
        )
        self._queue = ParseQueue(store.parse_queue)
        self._outages = OutageDetector(store.outages, self._scope, self._politeness.backoff, self._queue.add_stored)

    async def run(self) -> AsyncGenerator[Page]:
        self._id = await self._store.crawls.find_or_add(self._settings.subject)
        async with self._recorded(), aclosing(self._run()) as pages:
            async for page in pages:
                yield page

    def _recorded(self) -> AbstractAsyncContextManager[None]:
        return recorded_run(self._store, self._id, self._status, self._signatures)

    async def _run(self) -> AsyncGenerator[Page]:
        store, settings = self._store, self._settings
        self._log = RequestLog(self._id, store.requests, store.frontier, store.crawled, store.revisits)
        async with store.transaction(alone=True):
            await self._politeness.restore()
            await self._recover()
            self._downloader.stored_shells = await store.crawled.shells()
        examples = self._plan.target.examples(await self._download_examples(), self._resources.sandbox, self._notify)
        await self._vote_on_language()
        fingerprint, batch_ranker = self._plan.target.fingerprint(examples), await self._make_batch_ranker(examples)
        async with store.transaction(alone=True):
            await self._prepare(batch_ranker, scoring_basis(settings, batch_ranker, fingerprint))
            self._log.is_refreshing = await store.crawls.is_refreshing()
        while True:
            async with aclosing(self._crawl(batch_ranker)) as pages:
                async for page in pages:
                    yield page
            if self._status.stop:
                return
            # The first pages have proved to be foreign, and are ranked again with another encoder.
            self._notify = lambda _: None
            batch_ranker = await self._make_batch_ranker(examples)
            async with store.transaction(alone=True):
                basis = scoring_basis(settings, batch_ranker, fingerprint)
                await prepare_frontier(store, self._id, settings, batch_ranker, basis, self._progress, is_new_run=False)

    async def _crawl(self, batch_ranker: BatchRanker) -> AsyncGenerator[Page]:
        """Until the crawl stops, or needs another encoder."""
        settings = self._settings
        enough, patience = settings.enough or math.inf, settings.patience or math.inf
        rules = replace(self._stop_rules(), harvest=batch_ranker.scores.harvest, enough=enough, patience=patience)
        rules.is_cancelled = lambda: self._status.asked_to_stop or self._needs_other_encoder()
        scheduler = self._make_scheduler(rules)
        # Few against the budget, since each request in flight was chosen without the others' pages.
        concurrency = settings.concurrency or max(2, min(settings.max_pages // 30, MAX_CONCURRENCY))

        def size() -> int:
            return min(batch_size(batch_ranker.ranker.page_count, concurrency), rules.finds_wanted())

        engine = await self._make_engine(scheduler, batch_ranker, concurrency, size)
        if settings.enough:
            rules.counted(len(await self._score_all(batch_ranker)))
        else:
            await self._results.count()
        self._report(batch_ranker)
        try:
            while True:
                async with self._results, aclosing(engine.run()) as turns:
                    async for pages in turns:
                        self._report(batch_ranker)
                        if pages:
                            await self._vote_on_language()
                        for page in pages:
                            yield page
                if self._needs_other_encoder() and not self._status.asked_to_stop:
                    return
                await self._tidy_up(batch_ranker)
                results = await self._score_all(batch_ranker)
                if engine.stop is not Stop.ENOUGH or len(results) >= enough:
                    break
                rules.counted(len(results))
                rules.postpone_enough()
        except asyncio.CancelledError:
            await self._end_early(batch_ranker)
            raise
        except GeneratorExit:
            if self._status.is_closing:  # otherwise it was only dropped, and the event loop may be shutting down
                await self._end_early(batch_ranker)
            raise
        self._status.forecast = await self._forecast(engine.stop, results, batch_ranker.policy)
        await self._conclude(engine.stop, scheduler)

    async def _end_early(self, batch_ranker: BatchRanker) -> None:
        if self._status.pages <= MAX_GROUP:  # more would keep Ctrl-C waiting
            await self._score_all(batch_ranker)
        else:
            await self._results.count()

    async def _vote_on_language(self) -> None:
        """From the stored text, since that of a yielded page costs a thorough reading."""
        if self._language.is_open:
            async with self._store.transaction():
                self._language.update(await self._store.crawled.first_texts(FIRST_PAGES))

    async def _recover(self) -> None:
        """Take up what an earlier run left unfinished, and what it spent."""
        store = self._store
        # They are only recorded here, and are ranked once there is a ranker.
        pipeline = self._make_pipeline(lambda _: asyncio.sleep(0, []))
        for number, size in (await store.parse_queue.sizes()).items():
            self._queue.add_stored(number, size)
        while self._queue:
            await pipeline.process_batch(self._queue.take())
        await self._outages.discard_held()
        await store.outages.undo()
        await store.revisits.reopen()
        if self._settings.refresh:
            await store.crawls.begin_refresh(self._id)
        await self._count_requests()

    async def _count_requests(self) -> None:
        self._status.requests = self._budget.spent = await self._store.requests.count(self._id)
        if self._budget.per_host:
            self._budget.spent_by_host.clear()
            self._budget.restore(await self._store.requests.count_by_origin(self._id))

    async def _download_examples(self) -> dict[str, RawPage]:
        """One that is stored is not requested."""
        store, urls, stop = self._store, self._settings.example_urls, None
        scope = Scope(CrawlSettings(exclude=self._settings.exclude))
        examples = ExampleUrls(store.transaction, store.frontier, store.crawled, scope)
        if missing := [end.url for url in urls if not (end := await examples.destination(url)).page]:
            stop = await self._run_for_examples(examples, missing)
        pages = {}
        for url in urls:
            if not (end := await examples.destination(url)).page:
                failure = self._politeness.backoff.causes().get(origin_of(end.url))
                cause = end.note or failure or _WHY_NO_EXAMPLE.get(stop, "it wasn't reached")
                advice = "Save it as a file, or leave it out"
                raise SettingsError(f"Can't get the example {without_trackers(url)}: {cause}. {advice}.")
            pages[url] = end.page
        return pages

    async def _run_for_examples(self, examples: ExampleUrls, urls: Sequence[str]) -> Stop | None:
        await examples.queue(urls)
        scheduler = Scheduler(
            self._store.frontier, self._log, self._politeness, self._budget, self._stop_rules(), examples.scope
        )
        scheduler.least_kind = RequestKind.EXAMPLE
        pipeline = self._make_pipeline(examples.follow_redirects)
        engine = Engine(
            self._store.transaction, scheduler, self._downloader, self._queue, pipeline, EXAMPLE_CONCURRENCY, lambda: 1
        )
        async with aclosing(engine.run()) as turns:
            async for _ in turns:
                self._status.requests = self._budget.spent
        return engine.stop

    async def _choose_encoder(self) -> Encoder | None:
        """A download may take half of the time that is left. On foreign pages the English encoder isn't consulted."""
        encoders, self._chose_for_foreign = self._resources.encoders, self._language.is_foreign
        first, limit = await encoders.first(self._settings.phrase), (monotonic() + self._resources.deadline) / 2
        if not encoders.follows_language or not self._language.is_foreign:
            return first
        return await encoders.multilingual(lambda: self._status.asked_to_stop or monotonic() > limit) or first

    def _needs_other_encoder(self) -> bool:
        return self._resources.encoders.follows_language and self._language.is_foreign and not self._chose_for_foreign

    async def _make_batch_ranker(self, examples: Sequence[ExamplePage]) -> BatchRanker:
        store, target, components = self._store, self._plan.target, self._plan.components
        query = target.query(examples, self._resources.model, await self._choose_encoder(), self._notify)
        ranker = Ranker(query, target.relevance(query, examples), components.without)
        self._status.threshold = ranker.relevance.threshold
        if self._settings.phrase and (reading := query.parsed.describe()):
            self._notify(reading)
        count_pages = partial(stored_page_counts, store, self._resources.sandbox)
        verdicts = Judgements(await store.feedback.all()).verdicts(self._settings.subject)
        documents = [document async for document in store.pages.documents(list(verdicts)[-MAX_MARKED_PAGES:])]
        counts = [PageCounts({}, {})] * len(documents)
        if ranker.relevance.needs_counts:
            counts = await count_pages([document.url for document in documents])
        marked = [ExamplePage(it, own, verdicts[it.url]) for it, own in zip(documents, counts, strict=True)]
        ranker.set_feedback(verdicts, [*marked, *(example for example in examples if not example.liked)])
        policy = make_policy(components.policy or self._settings.policy, ranker)
        tables = store.frontier, store.ranker_state, store.origins
        return self.batch_ranker_class(store.transaction, *tables, ranker, policy, self._scope, count_pages)

    async def _prepare(self, batch_ranker: BatchRanker, basis: Mapping[str, object]) -> None:
        await prepare_frontier(self._store, self._id, self._settings, batch_ranker, basis, self._progress)
        await self._store.crawls.set_settings(self._id, self._plan.to_save.as_json())
        if self._downloader.stored_shells and not self._settings.refresh and await self._resources.browser.get():
            await self._queue_stored_shells()

    async def _queue_stored_shells(self) -> None:
        """Each is rendered from its stored body, so its new entry in the request log replaces the old one."""
        store = self._store
        entries = await store.frontier.lookup(self._downloader.stored_shells)
        await store.requests.forget_latest(url for url, entry in entries.items() if entry.state is State.DONE)
        await store.outages.expedite(entries)
        await self._count_requests()

    def _stop_rules(self) -> StopRules:
        return StopRules(self._budget, self._resources.deadline, lambda: self._status.asked_to_stop)

    def _make_scheduler(self, rules: StopRules) -> Scheduler:
        return Scheduler(self._store.frontier, self._log, self._politeness, self._budget, rules, self._scope)

    def _make_pipeline(self, rank: Rank) -> Pipeline:
        store, sandbox, parse = self._store, self._resources.sandbox, self._plan.components.parse
        parser = ResponseParser(store.transaction, store.parse_queue, store.frontier, store.crawled, sandbox, parse)
        return Pipeline(store.transaction, parser, CookieRedirects(store, self._scope), self._outages, self._log, rank)

    async def _make_engine(
        self, scheduler: Scheduler, batch_ranker: BatchRanker, concurrency: int, size: Callable[[], int]
    ) -> Engine:
        pipeline = self._make_pipeline(batch_ranker.rank)
        return Engine(self._store.transaction, scheduler, self._downloader, self._queue, pipeline, concurrency, size)

    def _report(self, batch_ranker: BatchRanker) -> None:
        status, harvest, refreshed = self._status, batch_ranker.scores.harvest, self._log.refreshed
        status.under_way = True
        status.requests, status.pages = self._budget.spent, harvest.pages
        status.unchanged, status.changed, status.dropped = (refreshed[it] for it in ("unchanged", "changed", "dropped"))
        status.recent_scores, status.failing = batch_ranker.scores.stored, self._politeness.backoff.causes()

    async def _tidy_up(self, batch_ranker: BatchRanker) -> None:
        async with self._store.transaction(alone=True):
            await self._restore_walled_pages(batch_ranker)
            await self._store.crawls.end_refresh(self._id)
            if self._log.refreshed:
                await self._store.outages.delete_leftovers(self._status.threshold, MAX_NOTICE_CHARACTERS)
            await self._store.outages.undo()

    async def _score_all(self, batch_ranker: BatchRanker) -> dict[str, float]:
        """Returns the score of each page that `export` would now write."""
        async with self._store.transaction(alone=True):
            scores = await final_scores(self._store, self._id, batch_ranker.ranker, self._progress)
            batch_ranker.scores.replace(scores)
            await batch_ranker.recount()
        results = await self._results.count()
        self._report(batch_ranker)
        self._status.recent_scores = scores
        return results

    async def _forecast(self, stop: Stop | None, results: Mapping[str, float], policy: Policy) -> Forecast | None:
        waiting = await self._store.frontier.best(closed_origins=self._politeness.backoff.backed_off())
        if stop in (Stop.FRONTIER, Stop.FAILING_HOSTS) or not waiting or waiting.kind >= RequestKind.REFRESH:
            return None
        state, urls = self._store.ranker_state, await self._store.requests.urls(self._id)
        # Another policy's priorities needn't say how likely a page is to be on topic.
        priorities, new_links = await state.chosen_priorities() if policy.learns else {}, await state.new_link_counts()
        return forecast(
            [results.get(url, 0) for url in urls],
            [priorities.get(url, math.nan) for url in urls],
            [new_links.get(url, 0) for url in urls],
            await state.best_priorities(len(urls)),
        )

    async def _conclude(self, stop: Stop | None, scheduler: Scheduler) -> None:
        # An outage takes the place of its origin's other problems.
        of_origins = self._log.problems | scheduler.problems | self._outages.outages
        # Only the first few are shown, so outages come first, and then the seeds.
        problems = dict(self._outages.outages)
        for seed in self._settings.starts:
            problems |= await self._problem_with(seed, of_origins)
        problems |= of_origins
        advice = self._resources.browser.why_none or "Run the crawl again to try once more"
        self._status.problems = {
            where: f"{problem}. {advice}" if problem.endswith(WITHOUT_SCRIPT) else problem
            for where, problem in problems.items()
        }
        self._status.stop = Stop.FAILING_HOSTS if self._outages.outages and stop is Stop.FRONTIER else stop
        if stop is not Stop.ASKED and 0 < self._status.pages <= len(await self._store.crawled.shells()):
            raise CrawlError(f"The stored pages all show {WITHOUT_SCRIPT}. {advice}.")

    async def _restore_walled_pages(self, batch_ranker: BatchRanker) -> None:
        """A permanent redirect drops a page before it is known that it leads to a wall."""
        gone = self._store.gone
        async for page in gone.stored(await gone.behind_walls()):
            with suppress(UnreadablePageError):
                document = await asyncio.to_thread(self._resources.sandbox.parse, raw := page.raw())
                await gone.restore(raw, document)
                await batch_ranker.rank({page.url: document}, rerank_queue=False)
                self._log.refreshed["dropped"] = max(0, self._log.refreshed["dropped"] - 1)

    async def _problem_with(self, seed: str, of_origins: Mapping[str, str]) -> dict[str, str]:
        """Why a seed gave no page, after its redirects. If an origin's problem explains that, it is given instead."""
        chain = await follow_seed(self._store.frontier, seed)
        if not chain or is_good_sitemap(chain[-1]):
            return {}
        *before, end = chain
        note, backoff, origin = end.note, self._politeness.backoff, origin_of(end.request.url)
        if not note and end.state is not State.DONE and backoff.failures(origin):
            note = backoff.cause(origin)  # the run ended before its host was given up
        if end in before:
            note = "it redirects in a circle"
        for origin in (origin_of(entry.request.url) for entry in chain):
            if origin in of_origins and end.relevance:
                return {}
            if origin in self._outages.outages or (origin in of_origins and note in of_origins[origin]):
                return {origin: of_origins[origin]}
        if before and note and not end.relevance and end not in before:
            note = f"leads to {end.request.url}: {note}"
        return {without_trackers(seed): note} if note else {}
