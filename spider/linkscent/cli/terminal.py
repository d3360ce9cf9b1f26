"""Rows on stdout; messages and progress on stderr. Text from users and the web is never markup or controls."""

import json
import shlex
import subprocess
import sys
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from linkscent.core.database_url import without_passwords
from linkscent.core.progress import OnProgress

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False)


def run(work: Coroutine[Any, Any, T]) -> T:
    import asyncio

    return asyncio.run(work)


def printable(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def say(message: str, style: str | None = None) -> None:
    console().print(printable(without_passwords(message)), style=style, soft_wrap=True)


def say_some(lines: Sequence[str], most: int = 10) -> None:
    """Warnings, of which there may be thousands."""
    for line in lines[:most]:
        say(line, "yellow")
    if len(lines) > most:
        say(f"...and {len(lines) - most:,} more.", "yellow")


def say_skipped(reasons: Mapping[str, str]) -> None:
    say_some([f"Skipped {url}: {reason}." for url, reason in reasons.items()])


def print_row(row: Mapping[str, Any]) -> None:
    """A line of JSON on stdout, with its numbers to four places."""
    print(json.dumps(_plain(row)))


def _plain(value: Any) -> Any:
    if is_dataclass(value) or hasattr(value, "_asdict"):
        value = {it.name: getattr(value, it.name) for it in fields(value)} if is_dataclass(value) else value._asdict()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return round(value, 4) if isinstance(value, float) else value


def command(*words: object) -> str:
    """A linkscent command that can be pasted into a shell."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join  # cmd.exe knows no single quotes
    return join(["linkscent", *map(str, words)])


def labelled(keyphrases: Sequence[str], words: Sequence[str]) -> str:
    return f"{', '.join(keyphrases)} ({', '.join(words)})" if keyphrases else ", ".join(words)


def counted(number: object, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """A bar for each stage on a terminal, and a line for each stage in a log."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    stages: dict[str, TaskID] = {}
    shown = console().is_terminal
    with Progress(*columns, console=console(), transient=True, disable=not shown, redirect_stdout=False) as bars:

        def update(stage: str, done: int, total: int | None) -> None:
            if stage not in stages:
                for earlier in bars.tasks:
                    bars.update(earlier.id, total=earlier.completed)
                stages[stage] = bars.add_task(stage)
                if not shown:
                    say(f"{stage}...")
            bars.update(stages[stage], completed=done)
            bars.tasks[stages[stage]].total = total

        yield update
