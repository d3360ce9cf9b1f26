"""Records that a run has begun, and how it ended, for `status`, and the results that it left."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from linkscent.core.errors import LinkscentError, SettingsError, StoreError
from linkscent.core.records import RunState
from linkscent.corpus.result_log import log_results
from linkscent.corpus.results import Signatures
from linkscent.crawl.status import Status
from linkscent.store import Store

MAX_PROBLEMS_KEPT = 100


@asynccontextmanager
async def recorded_run(
    store: Store, crawl: int, status: Status, signatures: Signatures, is_joining: bool = False
) -> AsyncIterator[None]:
    """A worker that joins others records only its end, and not even that if they turn it away."""

    async def end(state: RunState, **ending: Any) -> None:
        if status.under_way or not is_joining:
            async with store.transaction():
                await store.crawls.end_run(crawl, state, ending)
            await log_results(store, signatures)

    if not is_joining:
        async with store.transaction():
            await store.crawls.begin_run(crawl)
    try:
        yield
    except Exception as error:
        with suppress(StoreError):  # the database may be what failed
            await end(RunState.FAILED, error=_without_secrets(error))
        raise
    except BaseException as error:
        # A crawl that was only dropped can't wait for the database, since the event loop may be shutting down.
        if status.is_closing or not isinstance(error, GeneratorExit):
            with suppress(StoreError):
                await end(RunState.INTERRUPTED)
        raise
    assert status.stop
    problems = dict(list(status.problems.items())[:MAX_PROBLEMS_KEPT])
    await end(RunState.STOPPED, stop=status.stop.name, problems=problems, forecast=status.forecast)


def _without_secrets(error: Exception) -> str:
    """The text of an error that isn't ours may hold anything, such as the key that a user's function sends."""
    if isinstance(error, SettingsError) and error.__cause__:
        return f"A function of yours raised {type(error.__cause__).__name__}."
    return str(error) if isinstance(error, LinkscentError) else f"It raised {type(error).__name__}."
