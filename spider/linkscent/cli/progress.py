"""Progress on stderr: bars on a terminal, and a line for each stage in a log."""

import io
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from functools import cache
from typing import Any, TextIO, TypeVar

from linkscent.cli.terminal import console, echo, run
from linkscent.core.records import OnProgress

T = TypeVar("T")

SILENT_SECONDS = 0.5  # with the start-up, well under two


@contextmanager
def progress_bar(task: str = "") -> Iterator[OnProgress]:
    """Yield a progress callback. Each stage gets a bar on a terminal, or one line if stderr is redirected.

    A `task` gets a bar on a terminal if no stage is reported for a while, so work that has one must print nothing.
    """
    stages, lock = set[str](), threading.Lock()

    def update(stage: str, done: int, total: int | None) -> None:
        with lock:
            if sys.stderr.isatty():
                bars()(stage, done, total)
            elif stage not in stages:
                echo(f"{stage}...")
            stages.add(stage)

    def show_task() -> None:
        with lock:
            if not stages and console().is_interactive:
                bars()(task, 0, None)

    with ExitStack() as stack:
        bars = cache(lambda: stack.enter_context(_bars()))  # quick work need not wait for their library to load
        timer = threading.Timer(SILENT_SECONDS, show_task)
        if task:
            timer.start()
        try:
            yield update
        finally:
            timer.cancel()
            if task:
                timer.join()


@contextmanager
def progress_beside_rows(task: str) -> Iterator[OnProgress]:
    """As `progress_bar`, for work that prints rows. If they go to a terminal, the first one ends the bars."""
    with ExitStack() as bars:
        progress, rows = bars.enter_context(progress_bar(task)), _Rows(sys.stdout, bars.close)
        with redirect_stdout(rows) if sys.stdout.isatty() else nullcontext():
            yield lambda stage, done, total: None if rows.have_begun else progress(stage, done, total)


class BarBetweenResults:
    """A bar on a terminal for steps that print results now and then. Close it before each: `show` opens it again."""

    def __init__(self, task: str, total: int) -> None:
        self._task, self._total, self._stack = task, total, ExitStack()
        self._progress: OnProgress | None = None
        self._opened = 0.0

    def show(self, done: int) -> None:
        if not self._progress:
            self._progress, self._opened = self._stack.enter_context(progress_bar(self._task)), time.monotonic()
        if time.monotonic() - self._opened >= SILENT_SECONDS and console().is_interactive:
            self._progress(self._task, done, self._total)

    def close(self) -> None:
        self._stack.close()
        self._progress = None


class _Rows(io.TextIOBase):
    def __init__(self, stream: TextIO, make_room: Callable[[], None]) -> None:
        self._stream, self._make_room, self.have_begun = stream, make_room, False

    def write(self, text: str) -> int:
        self.have_begun = True
        self._make_room()
        return self._stream.write(text)


@contextmanager
def _bars() -> Iterator[OnProgress]:
    from rich.progress import BarColumn, Progress, Task, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[count]}"), TimeElapsedColumn()
    stages: dict[str, Task] = {}
    with Progress(*columns, console=console(), transient=True, redirect_stdout=False) as bars:

        def update(stage: str, done: int, total: int | None) -> None:
            if stage not in stages:
                for earlier in bars.tasks:
                    bars.update(earlier.id, total=earlier.completed)
                bars.add_task(stage, total=total, count="")
                stages[stage] = bars.tasks[-1]
            # Not with `bars.update`, which would stop the clock of a full bar while the work after it goes on.
            stages[stage].completed, stages[stage].total = done, total
            stages[stage].fields["count"] = f"{done}/{'?' if total is None else total}" if done or total else ""

        yield update


def run_with_progress(task: str, work: Coroutine[Any, Any, T]) -> T:
    """For work that reports no stages and prints nothing."""
    with progress_bar(task):
        return run(work)
