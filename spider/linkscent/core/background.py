"""Runs a coroutine on a thread and an event loop of its own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class BackgroundTask(Generic[T]):
    """For a caller that has no event loop, or must not block the one it has.

    `outcome` is set once the coroutine has cleaned up and its loop is closed.
    """

    def __init__(self, work: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self.outcome, self._work = Future[T](), work
        self._task: asyncio.Task[T] | None = None
        self._is_cancelled, self._lock = False, threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._run, name="linkscent", daemon=True).start()

    def cancel(self) -> None:
        """Any thread may call it. Only the first call counts, since a second would cut the cleaning up short."""
        with self._lock:
            if self._task and not self._is_cancelled:
                with suppress(RuntimeError):  # its loop has closed
                    self._task.get_loop().call_soon_threadsafe(self._task.cancel)
            self._is_cancelled = True

    def _run(self) -> None:
        try:
            self.outcome.set_result(asyncio.run(self._main()))
        except BaseException as error:
            self.outcome.set_exception(error)

    async def _main(self) -> T:
        with self._lock:
            if self._is_cancelled:
                raise asyncio.CancelledError
            self._task = asyncio.current_task()
        return await self._work()
