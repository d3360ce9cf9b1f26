"""Makes a plain function of a coroutine function."""

import inspect
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from linkscent.blocking.progress_line import ProgressLine
from linkscent.core.background import BackgroundTask
from linkscent.core.short_list import ShortList

P = ParamSpec("P")
T = TypeVar("T")

REDRAW_SECONDS = 0.1


class _Shown:
    """What `help` gives as the default of `progress`."""

    def __repr__(self) -> str:
        return "<a line on the screen>"


def blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The coroutine runs on another thread, since a notebook's own has a loop running. Interrupting it cancels it."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        line, given = ProgressLine(), signature.bind(*arguments, **options)
        if "progress" in signature.parameters:
            given.arguments.setdefault("progress", line)
        task = BackgroundTask(lambda: function(*given.args, **given.kwargs))
        task.start()
        try:
            while not wait([task.outcome], REDRAW_SECONDS).done:
                line.draw()
        except BaseException:
            task.cancel()
            wait([task.outcome])  # so that the database is free again. A second Ctrl-C doesn't wait.
            raise
        finally:
            line.close()
        result: Any = task.outcome.result()
        return ShortList(result) if type(result) is list else result  # type: ignore[return-value]

    shown = [it.replace(default=_Shown()) if it.name == "progress" else it for it in signature.parameters.values()]
    vars(call).update(__signature__=signature.replace(parameters=shown))
    return call
