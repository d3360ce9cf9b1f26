"""What several workers on one PostgreSQL database add to the single crawler. docs/scaling.md gives the protocol.

They lease hosts, share the budget, pool what they learn, and take over what a lost worker left.
"""

import asyncio
import math
import secrets
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from time import monotonic

from linkscent.core.errors import SettingsError
from linkscent.core.records import Outcome, Page
from linkscent.core.urls import host_of, origin_of
from linkscent.crawl import politeness
from linkscent.crawl.batch_ranker import Batch, BatchRanker, RankedBatch
from linkscent.crawl.budget import StopRules
from linkscent.crawl.crawler import Crawler
from linkscent.crawl.downloader import Download
from linkscent.crawl.engine import Engine
from linkscent.crawl.examples import ExampleUrls
from linkscent.crawl.parse_queue import MAX_BATCH
from linkscent.crawl.run_record import recorded_run
from linkscent.crawl.scheduler import Scheduler
from linkscent.crawl.status import Stop
from linkscent.fetch.fetcher import Response
from linkscent.ranking.local_factors import HISTORY_PAGES, LocalFactors, last_fit
from linkscent.store import Store
from linkscent.store.frontier import State
from linkscent.store.leases import BusyHost, Leases
from linkscent.store.models import Models
from linkscent.text.encoder import Encoder

COUNTING_SHARE = 0.1  # of a worker's time, at most, goes to counting everyone's pages


class DistributedScheduler(Scheduler):
    """One request to a host at a time, among all workers."""

    def share(self, leases: Leases, seconds: float) -> None:
        self._leases, self._seconds = leases, seconds
        self._held: dict[str, tuple[str, float]] = {}  # each host's token, and when it was leased
        self._others: list[BusyHost] = []
        self._contested: set[str] = set()  # hosts that another worker locked first, in this turn
        self._renewed_at = -math.inf

    async def begin_turn(self) -> None:
        if monotonic() - self._renewed_at > self._seconds / 10:
            self._renewed_at = monotonic()
            await self._leases.renew((self._term(host), host, token) for host, (token, _) in self._held.items())
            for url in await self._leases.take_back_expired():
                await self._leases.requeue(url)
        self.budget.spent = await self._leases.spent()
        self._others, self._contested = await self._leases.busy_hosts(), set()

    def is_fresh(self, url: str) -> bool:
        """Whether a request may still be sent. After a stall, the host may be another worker's."""
        return monotonic() - self._held[host_of(url)][1] < self._seconds / 2

    async def finish(self, download: Download, outcome: Outcome | None) -> bool:
        """A response whose lease ran out is dropped."""
        host, delays = host_of(download.url), self.politeness.delays
        # A wait that the origin needs or has asked for holds for the others too.
        wait = max(delays.gap(host), self.politeness.backoff.shared_wait(download.origin))
        is_ours = await self._leases.release(host, self._held.pop(host)[0], wait, delays.crawl_delay(host))
        if is_ours and download.request and not outcome:
            await self._leases.requeue(download.url)
        return await super().finish(download, outcome if is_ours else None)

    async def _claim(self, url: str, is_queued: bool) -> bool:
        """Hold the URL's host for this transaction, if it is free and the URL is still queued."""
        requests = await self._leases.lock(host := host_of(url))
        if requests is None or (is_queued and not await self._leases.is_queued(url)):
            self._contested.add(host)
            return False
        if self.budget.per_host:
            self.budget.spent_by_host[host] = requests
        return True

    async def _start(self, download: Download) -> Download | float:
        if download.request:
            spent = await self._leases.spend(self.budget.limit)
            self.budget.spent = max(self.budget.spent, self.budget.limit) if spent is None else spent - 1
            if spent is None:
                return math.inf
        host, token = host_of(download.url), secrets.token_hex(8)
        self._held[host] = token, monotonic()
        await self._leases.lease(host, token, download.url if download.request else None, self._term(host))
        return await super()._start(download)

    def _busy_hosts(self) -> dict[str, float]:
        others = {it.host: it.seconds if it.leased_for is None else math.inf for it in self._others}
        return others | dict.fromkeys(self._held, math.inf) | super()._busy_hosts()

    def _hosts_ready_soon(self, busy: Collection[str]) -> list[str]:
        gap = self.politeness.delays.gap
        waits = (
            (it.host, it.seconds if it.leased_for is None else it.leased_for + gap(it.host)) for it in self._others
        )
        soon = [host for host, wait in waits if wait < politeness.WORTH_WAITING_SECONDS + gap("")]
        return [*super()._hosts_ready_soon(busy), *soon, *self._contested]

    async def _has_work(self, given_up: Collection[str], skipped_hosts: Collection[str] = ()) -> bool:
        return await super()._has_work(given_up, self._long_waits())

    async def _causes(self, given_up: Collection[str]) -> dict[str, str]:
        causes, waits = await super()._causes(given_up), self._long_waits()
        if (best := await self.frontier.best(closed_origins=given_up)) and host_of(best.url) in waits:
            causes[origin_of(best.url)] = f"it asks for a wait of {waits[host_of(best.url)]:.0f} s"
        return causes

    def _long_waits(self) -> dict[str, float]:
        """The hosts that have asked a worker for a wait that isn't worth sitting out, with its seconds."""
        return {
            it.host: it.seconds
            for it in self._others
            if it.leased_for is None
            and it.seconds > politeness.PATIENCE_SECONDS + max(it.gap, self.politeness.delays.gap(it.host))
        }

    def _term(self, host: str) -> float:
        return self._seconds + self.politeness.delays.gap(host)


class DistributedBatchRanker(BatchRanker):
    """Workers pool their history and their group statistics. One at a time fits the local factors."""

    _is_sharing = False  # not while the first worker catches up, alone

    async def share(self, leases: Leases, models: Models) -> None:
        """Call it once the ranker is up to date, in the same transaction."""
        self._is_sharing, self.ranker.fits_factors = True, False
        self._leases, self._models = leases, models
        self._last_number, self._last_url = self.ranker.page_count, await self.state.last_url_id()
        self._published = self._claimed = 0  # versions of the local factors, which go by their page counts
        await self._adopt_factors()

    def _rank(self, batch: Batch) -> RankedBatch:
        if self._is_sharing and self._claimed:
            self.ranker.fit_factors(self._claimed)
        return super()._rank(batch)

    async def _save(self, ranked: RankedBatch) -> None:
        if not self._is_sharing:
            await super()._save(ranked)
            return
        await self._learn_from_others()
        # If this worker stalled, another has ranked these responses meanwhile.
        entries = await self.frontier.lookup(result.url for result in ranked.results)
        unranked = {url for url, entry in entries.items() if entry.state is State.FETCHED}
        ranked.results = [result for result in ranked.results if result.url in unranked]
        ranked.history = [(url, features) for url, features in ranked.history if url in unranked]
        ranked.pages = {url: page for url, page in ranked.pages.items() if url in unranked}
        # Another worker may have queued the same page under another spelling.
        known = await self.frontier.lookup(request.url for request in ranked.requests)
        ranked.requests = [it for it in ranked.requests if it.url not in known or known[it.url].request.url == it.url]
        self._last_number += len(ranked.history)
        await self._share_factors()
        await super()._save(ranked)
        self._last_url = await self.state.last_url_id()

    def _last_history_number(self) -> int:
        return self._last_number if self._is_sharing else super()._last_history_number()

    async def _learn_from_others(self) -> None:
        ranker = self.ranker
        async for rows in self.state.link_features(self._last_url):
            ranker.groups.add_urls(ranker.unpack_links([features for features, _ in rows]))
        if history := await self.state.history(HISTORY_PAGES, self._last_number):
            ranker.add_to_history(self._unpack_history(history))
            ranker.page_count += history[-1].number - self._last_number - len(history)  # those no longer kept
            self.scores.restore(history)
            self._last_number = history[-1].number

    async def _share_factors(self) -> None:
        fitted = self.ranker.local
        await self._adopt_factors()
        if fitted and self._claimed > self._published:
            self._published = self._claimed
            await self._models.save("crawl", {"version": b"%d" % self._published, "arrays": fitted.to_bytes()})
        due = last_fit(self._last_number)
        self._claimed = due if due > self._published and await self._leases.claim_refit(due) else 0

    async def _adopt_factors(self) -> None:
        if (version := int(await self._models.file("crawl", "version") or 0)) > self._published:
            self._published = version
            self.ranker.use_factors(LocalFactors.from_bytes(await self._models.file("crawl", "arrays")), version)


class DistributedEngine(Engine):
    """It also takes over responses that have been left for a whole lease, and waits for the other workers."""

    scheduler: DistributedScheduler

    def share(self, store: Store, batch_ranker: BatchRanker, lease_seconds: float) -> None:
        self._store, self._batch_ranker, self._lease_seconds = store, batch_ranker, lease_seconds
        self._count_at = self._look_at = 0.0
        self._other_finds = math.inf  # the stored finds that the harvest left out, at the last count
        self._waiting: frozenset[int | str] = frozenset()  # the numbers and URLs that were waiting at the last look

    async def _collect_responses(self) -> None:
        await super()._collect_responses()
        await self.scheduler.begin_turn()
        if not self.queue and not self._batch:
            if monotonic() >= self._count_at:
                await self._recount()
            if monotonic() >= self._look_at:
                await self._take_over()

    async def _download(self, download: Download) -> Response | None:
        return await super()._download(download) if self.scheduler.is_fresh(download.url) else None

    async def _stop_reason(self) -> Stop | None:
        """Another worker's requests may yet bring links, and if it is lost, its responses need processing."""
        if (stop := await super()._stop_reason()) in (None, Stop.ASKED, Stop.TIME):
            return stop
        if await self._store.leases.has_work_in_progress():
            return None
        await self._recount()
        return await self.scheduler.stop_reason() or (None if stop in (Stop.FRONTIER, Stop.FAILING_HOSTS) else stop)

    async def _recount(self) -> None:
        began, harvest = monotonic(), self._batch_ranker.scores.harvest
        others = await self._batch_ranker.recount() - harvest.finds
        harvest.finds += int(max(others - self._other_finds, 0))
        self._other_finds = min(others, self._other_finds)
        self._count_at = began + max(1, (monotonic() - began) / COUNTING_SHARE)

    async def _take_over(self) -> None:
        self._look_at = monotonic() + self._lease_seconds / 2
        sizes = await self._store.parse_queue.sizes()
        urls = [url for url, _ in await self._store.ranker_state.unranked()]
        earlier, self._waiting = self._waiting, frozenset([*sizes, *urls])
        for number in sizes.keys() & earlier:
            self.queue.add_stored(number, sizes[number])
        if left := [url for url in urls if url in earlier][: 2 * MAX_BATCH]:
            documents = {url: await self._store.crawled.document(url) for url in left}
            self._batch = asyncio.create_task(self._batch_ranker.rank(documents))
            self._batch.add_done_callback(lambda _: self._wake.set())


class DistributedCrawler(Crawler):
    """The first worker sets the crawl up as a single crawler does, while the others wait. They then join it."""

    batch_ranker_class = DistributedBatchRanker

    async def run(self) -> AsyncGenerator[Page]:
        self._is_joining = await self._store.join(self._settings.lease / 2)
        async with aclosing(super().run()) as pages:
            async for page in pages:
                yield page

    def _recorded(self) -> AbstractAsyncContextManager[None]:
        return recorded_run(self._store, self._id, self._status, self._signatures, self._is_joining)

    async def _recover(self) -> None:
        if not self._is_joining:  # otherwise what is unfinished is the others'
            await super()._recover()

    async def _choose_encoder(self) -> Encoder | None:
        """A worker that joins doesn't change to the multilingual one if the others haven't."""
        first = await self._resources.encoders.first(self._settings.phrase)
        if self._is_joining and (await self._their_basis()).get("encoder") == (first and first.fingerprint):
            return first
        return await super()._choose_encoder()

    def _needs_other_encoder(self) -> bool:
        """Workers can't all change at once, so that waits for the next run."""
        return False

    async def _their_basis(self) -> Mapping[str, object]:
        return dict((await self._store.crawls.scoring() or {}).get("basis", {}))

    async def _run_for_examples(self, examples: ExampleUrls, urls: Sequence[str]) -> Stop | None:
        if self._is_joining:
            raise self._differs("without that example")
        return await super()._run_for_examples(examples, urls)

    async def _prepare(self, batch_ranker: BatchRanker, basis: Mapping[str, object]) -> None:
        store = self._store
        if self._is_joining:
            await self._check_same_crawl(basis)
            await batch_ranker.restore()
            await batch_ranker.recount()
            self._budget.spent = await store.leases.spent()
        else:
            await super()._prepare(batch_ranker, basis)
            await store.leases.open_count(self._id, self._budget.spent, self._budget.spent_by_host)
        assert isinstance(batch_ranker, DistributedBatchRanker)
        await batch_ranker.share(store.leases, store.models)

    async def _check_same_crawl(self, basis: Mapping[str, object]) -> None:
        theirs = await self._their_basis()
        differences = [name for name in basis if name != "feedback" and basis[name] != theirs.get(name)]
        if self._settings.refresh and not await self._store.crawls.is_refreshing():
            differences.append("refresh")
        if differences:
            raise self._differs(f"and differ in: {', '.join(differences).replace('_', '-')}")

    def _differs(self, how: str) -> SettingsError:
        return SettingsError(f"Other workers are crawling in {self._store.location}, {how}. Run their command.")

    def _make_scheduler(self, rules: StopRules) -> Scheduler:
        store = self._store
        scheduler = DistributedScheduler(store.frontier, self._log, self._politeness, self._budget, rules, self._scope)
        scheduler.share(store.leases, self._settings.lease)
        return scheduler

    async def _make_engine(
        self, scheduler: Scheduler, batch_ranker: BatchRanker, concurrency: int, size: Callable[[], int]
    ) -> Engine:
        store, pipeline = self._store, self._make_pipeline(batch_ranker.rank)
        engine = DistributedEngine(
            store.transaction, scheduler, self._downloader, self._queue, pipeline, concurrency, size
        )
        engine.share(store, batch_ranker, self._settings.lease)
        await store.joined()
        return engine
