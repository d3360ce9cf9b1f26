"""The thread in which the web page's crawls run."""

import asyncio
import threading

from linkscent import api

SHUTDOWN_SECONDS = 3
MAX_PROBLEMS_SHOWN = 5


class CrawlThread:
    """Runs the web page's crawls in the background, one at a time.

    It holds `write_lock` while a crawl starts, so that no other action writes before the crawl has the database.
    """

    def __init__(self, write_lock: threading.Lock) -> None:
        self._write_lock = write_lock
        self._start_lock = threading.Lock()
        self._crawl: api.Crawl | None = None
        self._thread = threading.Thread()
        self._error = ""

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def check_idle(self) -> None:
        if self.running:
            raise api.SettingsError("A crawl is running. Stop it first.")

    def start(self, crawl: api.Crawl) -> None:
        with self._start_lock:
            self.check_idle()
            self._crawl = crawl
            self._error = ""
            self._thread = threading.Thread(target=self._run, args=[crawl], daemon=True)
            self._thread.start()

    def stop(self) -> None:
        if self._crawl:
            self._crawl.stop()

    def close(self) -> None:
        """Stop the crawl and wait briefly. One that takes longer loses only its requests in flight."""
        if self.running:
            self.stop()
            self._thread.join(SHUTDOWN_SECONDS)

    def status_json(self) -> dict[str, object]:
        running = self.running
        if not self._crawl:
            return {"running": False, "notes": []}
        status = self._crawl.status
        problems = list((status.failing if running else status.problems).copy().items())
        return {
            "running": running,
            "stopping": running and status.asked_to_stop,
            "max_pages": status.max_pages,
            "stop": status.stop,
            "forecast": status.forecast and {"text": str(status.forecast), "pays": status.forecast.pays},
            "error": self._error,
            "notes": [*status.notes, *(f"{where}: {cause}." for where, cause in problems[:MAX_PROBLEMS_SHOWN])],
        }

    def _run(self, crawl: api.Crawl) -> None:
        try:
            asyncio.run(self._start_and_finish(crawl))
        except api.LinkscentError as error:
            self._error = str(error)
        except Exception:
            self._error = "The crawl failed. The terminal has the details, and what was stored is safe."
            raise

    async def _start_and_finish(self, crawl: api.Crawl) -> None:
        async def drain() -> None:
            async with crawl:
                async for _ in crawl:
                    pass

        with self._write_lock:
            task = asyncio.create_task(drain())
            while not crawl.status.under_way and not task.done():
                await asyncio.wait([task], timeout=0.02)
        await task
