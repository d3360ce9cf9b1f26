"""The thread in which the web page's crawls run."""

import asyncio
import threading

from linkscent import api
from linkscent.text.hub import DOWNLOADING

SHUTDOWN_SECONDS = 3


class CrawlThread:
    """Runs the web page's crawls in the background, one at a time.

    It holds `write_lock` while a crawl starts, so that no other action writes before the crawl has the database.
    """

    def __init__(self, write_lock: threading.Lock) -> None:
        self._write_lock = write_lock
        self._start_lock = threading.Lock()
        self._crawl: api.Crawl | None = None
        self._thread = threading.Thread()
        self.error = ""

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
            self.error = ""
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

    @property
    def status(self) -> api.Status | None:
        """That of the latest crawl."""
        return self._crawl.status if self._crawl else None

    def _run(self, crawl: api.Crawl) -> None:
        try:
            asyncio.run(self._start_and_finish(crawl))
        except api.LinkscentError as error:
            self.error = str(error)
        except Exception:
            self.error = "The crawl failed. The terminal has the details, and what was stored is safe."
            raise
        finally:
            _forget_downloads(crawl.status)

    async def _start_and_finish(self, crawl: api.Crawl) -> None:
        async def drain() -> None:
            async with crawl:
                async for _ in crawl:
                    pass

        with self._write_lock:
            task = asyncio.create_task(drain())
            while not crawl.status.under_way and not task.done():
                await asyncio.wait([task], timeout=0.02)
        _forget_downloads(crawl.status)
        await task


def _forget_downloads(status: api.Status) -> None:
    """The page shows all the notes at once, where one about a download that has ended would seem to be true still."""
    status.notes[:] = [note for note in status.notes if not note.startswith(DOWNLOADING)]
