"""Keeps a crawl's count of on-topic pages, which is only ever the length of the list that `export` would write."""

import asyncio
from contextlib import suppress
from time import monotonic

from linkscent.core.errors import StoreError
from linkscent.corpus.results import Signatures, select
from linkscent.crawl.status import Status
from linkscent.store import Store

LEAST_PAUSE_SECONDS = 0.5
COUNTING_SHARE = 0.03  # of the time, at most, so the cost grows no faster than the crawl


class ResultCounter:
    """Within `async with`, it counts again and again in the background."""

    def __init__(self, store: Store, status: Status, signatures: Signatures) -> None:
        self._store, self._status, self._signatures = store, status, signatures

    async def count(self) -> dict[str, float]:
        """Returns the score of each result. Call it outside a transaction, so that no worker waits long for it."""
        ranking = (await select(self._store, signatures=self._signatures)).ranking
        self._status.on_topic = len(ranking)
        return {page.url: page.score or 0 for page in ranking}

    async def __aenter__(self) -> None:
        self._task = asyncio.create_task(self._keep_counting())

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if not error:
                async with self._store.transaction():  # so that the count isn't cancelled in a statement
                    self._task.cancel()
        finally:
            if self._task.cancel():
                await asyncio.wait([self._task])
        if not self._task.cancelled():
            self._task.result()

    async def _keep_counting(self) -> None:
        seconds = 0.0
        with suppress(StoreError):  # the crawl meets it too, and reports it
            while True:
                await asyncio.sleep(max(LEAST_PAUSE_SECONDS, seconds / COUNTING_SHARE))
                began = monotonic()
                await self.count()
                seconds = monotonic() - began
