"""Output for the commands: results go to stdout, and messages to stderr.

Text from users and the web is never read as markup, and its control characters are replaced.
"""

import json
import shlex
import subprocess
import sys
from collections.abc import Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from typer import Exit

from linkscent.cli.options import Format
from linkscent.core.database_url import without_passwords
from linkscent.core.errors import LinkscentError

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")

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
    text = printable(without_passwords(message))
    if sys.stderr.isatty() and (style or "rich.live" in sys.modules):  # a live display has to make room for it
        console().print(text, style=style, soft_wrap=True)
    else:  # rich loads slowly
        print(text, file=sys.stderr)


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
