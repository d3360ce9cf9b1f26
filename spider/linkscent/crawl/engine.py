"""The crawl loop. Each turn commits the responses that have come and the next requests, then sends those."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from time import monotonic

from linkscent.core.records import Page
from linkscent.crawl.downloader import Download
from linkscent.crawl.parse_queue import ParseQueue
from linkscent.crawl.pipeline import Pipeline
from linkscent.crawl.renderer import Renderer
from linkscent.crawl.scheduler import Scheduler
from linkscent.crawl.status import Stop
from linkscent.fetch.fetcher import Response
from linkscent.store.database import Transactions

RECHECK_SECONDS = 0.25
# robots.txt costs no budget, so a slow one soon gives up its slot, and dead hosts don't hold up live ones.
ROBOTS_SLOT_SECONDS = 0.5
MAX_WITHOUT_SLOT = 64


@dataclass
class Engine:
    """Downloads go on side by side, while the pipeline processes one batch at a time."""

    transaction: Transactions
    scheduler: Scheduler
    downloader: Renderer
    queue: ParseQueue
    pipeline: Pipeline
    concurrency: int
    batch_size: Callable[[], int]
    stop: Stop | None = None

    def __post_init__(self) -> None:
        self._in_flight: dict[asyncio.Task[Response | None], Download] = {}
        self._batch: asyncio.Task[list[Page]] | None = None
        self._wake = asyncio.Event()

    async def run(self) -> AsyncGenerator[list[Page]]:
        """Yields after every turn, with the pages that were stored in it."""
        # Not a TaskGroup, which can't safely stay open across a yield.
        try:
            while True:
                async with self.transaction():
                    await self._collect_responses()
                    downloads, wait = await self._next_downloads()
                for download in downloads:
                    self._send(download)
                self._start_batch()
                if not self._in_flight and not self._batch and (stop := await self._stop_reason()):
                    self.stop = stop
                    return
                await self._sleep(min(wait, RECHECK_SECONDS))
                yield self._finished_batch()
        finally:
            await self._cancel()

    async def _collect_responses(self) -> None:
        for task in [task for task in self._in_flight if task.done()]:
            download, response = self._in_flight[task], task.result()
            if await self.scheduler.finish(download, response.outcome if response else None) and response:
                await self.queue.put(download.number, download.url, response)
            if response:
                response.close()
            del self._in_flight[task]

    async def _next_downloads(self) -> tuple[list[Download], float]:
        """All that can start now, and the seconds until more might."""
        downloads: list[Download] = []
        for _ in range(self._free_slots()):
            if not isinstance(download := await self.scheduler.next_download(), Download):
                return downloads, download
            downloads.append(download)
        return downloads, math.inf

    def _free_slots(self) -> int:
        """Requests go on during a batch, until the next one is nearly full. With batches of one, they wait."""
        size, now = self.batch_size(), monotonic()
        if self.queue.is_full(size - 1 if self._batch else 2 * size - 1):
            return 0
        taken = sum([download.has_slot_until > now for download in self._in_flight.values()])
        return self.concurrency - max(taken, len(self._in_flight) - MAX_WITHOUT_SLOT)

    def _send(self, download: Download) -> None:
        task = asyncio.create_task(self._download(download))
        task.add_done_callback(lambda _: self._wake.set())
        self._in_flight[task] = download
        if not download.request:
            download.has_slot_until = monotonic() + ROBOTS_SLOT_SECONDS

    async def _download(self, download: Download) -> Response | None:
        return await self.downloader.download(download)

    def _start_batch(self) -> None:
        if self.queue and not self._batch and (not self._in_flight or self.queue.is_due(self.batch_size())):
            self._batch = asyncio.create_task(self.pipeline.process_batch(self.queue.take()))
            self._batch.add_done_callback(lambda _: self._wake.set())

    def _finished_batch(self) -> list[Page]:
        if not self._batch or not self._batch.done():
            return []
        batch, self._batch = self._batch, None
        return batch.result()

    async def _stop_reason(self) -> Stop | None:
        """The pipeline may still hold responses back, and those may lead to more requests."""
        if not await self.scheduler.stop_reason():
            return None
        await self.pipeline.flush()
        if self.queue:
            self._wake.set()
            return None
        return await self.scheduler.stop_reason()

    async def _sleep(self, seconds: float) -> None:
        """A download or a batch that ends cuts it short."""
        alarm = asyncio.get_running_loop().call_later(seconds, self._wake.set)
        await self._wake.wait()
        alarm.cancel()
        self._wake.clear()

    async def _cancel(self) -> None:
        tasks = [*self._in_flight, *filter(None, [self._batch])]
        for task in tasks:
            task.cancel()
        for result in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(result, Response):
                result.close()
