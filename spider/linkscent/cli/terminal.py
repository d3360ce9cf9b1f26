"""Output for the commands: results go to stdout, and messages and progress to stderr.

Text from users and the web is never read as markup, and its control characters are replaced.
"""

import io
import json
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from typer import Exit

from linkscent.cli.options import Format
from linkscent.core.database_url import without_passwords
from linkscent.core.errors import LinkscentError
from linkscent.core.records import OnProgress

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")

SILENT_SECONDS = 0.5  # with the start-up, well under two
CHECK_ERROR = 2  # the exit code of a check that failed, since 1 says that it found something


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def run(work: Coroutine[Any, Any, T]) -> T:
    import asyncio  # here, to keep it out of --help

    return asyncio.run(work)


@contextmanager
def checking(is_check: bool) -> Iterator[None]:
    """Under --check, report an error here and exit with CHECK_ERROR."""
    try:
        yield
    except (LinkscentError, OSError) as error:
        if not is_check or isinstance(error, BrokenPipeError):
            raise
        echo(f"Error: {error}", "red")
        raise Exit(CHECK_ERROR) from None


def relative(path: Path) -> Path:
    """An absolute path as the user would type it: from the current folder, if it is inside that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def echo(message: str, style: str | None = None) -> None:
    console().print(printable(without_passwords(message)), style=style, soft_wrap=True)


def echo_warnings(lines: Sequence[str], limit: int = 10) -> None:
    """Print the first few warnings, and count the rest."""
    for line in lines[:limit]:
        echo(line, "yellow")
    if len(lines) > limit:
        echo(f"...and {len(lines) - limit:,} more.", "yellow")


def echo_skipped(reasons: Mapping[str, str]) -> None:
    echo_warnings([f"Skipped {url}: {reason}." for url, reason in reasons.items()])


def print_result(format: Format, row: Mapping[str, Any], lines: Iterable[str]) -> None:
    """Print one result, as a row of JSON or as lines of text."""
    if format is Format.JSONL:
        print_row(row)
    else:
        print_lines(lines)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line).replace("\n", " "))


def print_row(row: Mapping[str, Any]) -> None:
    """Print a line of JSON, with numbers rounded to four places."""
    print(json.dumps(_jsonable(row)))


def _jsonable(value: Any) -> Any:
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_jsonable, value))
    return round(value, 4) if isinstance(value, float) else value


def command(*words: object) -> str:
    """A linkscent command that can be pasted into a shell."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join  # cmd.exe knows no single quotes
    return join(["linkscent", *map(str, words)])


def topic_label(keyphrases: Sequence[str], words: Sequence[str]) -> str:
    return f"{', '.join(keyphrases)} ({', '.join(words)})" if keyphrases else ", ".join(words)


def count_of(number: object, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(task: str = "") -> Iterator[OnProgress]:
    """Yield a progress callback. Each stage gets a bar on a terminal, or one line if stderr is redirected.

    A `task` gets a bar on a terminal if no stage is reported for a while, so work that has one must print nothing.
    """
    stages, lock = set[str](), threading.Lock()

    def update(stage: str, done: int, total: int | None) -> None:
        with lock:
            if console().is_terminal:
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
