"""Runs a tool's work off the server's event loop, which stays free to report progress and to hear a cancellation."""

import logging
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from time import monotonic
from typing import Any, TypeVar

import anyio
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from linkscent.core.background import BackgroundTask
from linkscent.core.database_url import without_passwords
from linkscent.core.errors import DraftError, LinkscentError, SettingsError

T = TypeVar("T")
Progress = tuple[float, float | None, str]  # the steps done, their total, and a message

REPORT_SECONDS = 0.25

log = logging.getLogger("linkscent")


async def run_job(
    work: Callable[[], Coroutine[Any, Any, T]], context: Context, progress: Callable[[], Progress] | None = None
) -> T:
    """Without `progress` it reports the seconds taken, which tells a client to keep waiting."""
    task, start, reported = BackgroundTask(work), monotonic(), 0.0
    task.start()
    try:
        while not (await anyio.to_thread.run_sync(wait, [task.outcome], REPORT_SECONDS)).done:
            done, total, message = progress() if progress else (int(monotonic() - start), None, "Working")
            if done > reported:  # as the protocol requires
                await context.report_progress(reported := done, total, message)
    finally:
        task.cancel()
        with anyio.CancelScope(shield=True):  # the next call may want the database
            await anyio.to_thread.run_sync(wait, [task.outcome])
    try:
        return task.outcome.result()
    except LinkscentError as error:  # its message may hold a path
        log.error("%s", without_passwords(str(error)))
        raise ToolError("It failed for a reason that only the user can mend, which is in the server's log.") from None


@contextmanager
def checking_arguments() -> Iterator[None]:
    """An error in this block is about what the agent sent, so the agent gets its message."""
    try:
        yield
    except (SettingsError, DraftError) as error:
        raise ToolError(str(error)) from None
