"""Runs one crawl at a time, in a thread of its own."""

import asyncio
import threading

from linkscent.api import Crawl, LinkscentError, SettingsError

CLOSING_SECONDS = 3


class Runner:
    """It holds `turn` until its crawl has the database, since other work may need to write there too."""

    def __init__(self, turn: threading.Lock) -> None:
        self._turn, self._starting = turn, threading.Lock()
        self._crawl: Crawl | None = None
        self._thread = threading.Thread()
        self._error = ""

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def start(self, crawl: Crawl) -> None:
        with self._starting:
            if self.running:
                raise SettingsError("A crawl is running. Stop it first.")
            self._crawl, self._error = crawl, ""
            self._thread = threading.Thread(target=self._run, args=[crawl], daemon=True)
            self._thread.start()

    def stop(self) -> None:
        if self._crawl:
            self._crawl.stop()

    def close(self) -> None:
        """A crawl that takes longer is cut off, which loses only its requests in flight."""
        if self.running:
            self.stop()
            self._thread.join(CLOSING_SECONDS)

    def report(self) -> dict[str, object]:
        running = self.running
        if not self._crawl:
            return {"running": False, "notes": []}
        status = self._crawl.status
        troubles = (status.failing if running else status.problems).copy()
        return {
            "running": running,
            "stopping": running and status.asked_to_stop,
            "max_pages": status.max_pages,
            "stop": status.stop,
            "error": self._error,
            "notes": [*status.notes, *[f"{where}: {what}." for where, what in troubles.items()][:5]],
        }

    def _run(self, crawl: Crawl) -> None:
        try:
            asyncio.run(self._follow(crawl))
        except LinkscentError as error:
            self._error = str(error)
        except Exception:
            self._error = "The crawl failed. The terminal has the details, and what was stored is safe."
            raise

    async def _follow(self, crawl: Crawl) -> None:
        async def drain() -> None:
            async with crawl:
                async for _ in crawl:
                    pass

        with self._turn:
            crawling = asyncio.create_task(drain())
            while not crawl.status.under_way and not crawling.done():
                await asyncio.wait([crawling], timeout=0.02)
        await crawling
