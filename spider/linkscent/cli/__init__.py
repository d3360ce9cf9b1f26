"""The command line. Each command reads options, calls the Python API and prints.

The API is imported inside the commands, so that --help doesn't wait for numpy.
"""

import io
import os
import sys
from collections.abc import Callable

import typer

from linkscent.cli import (
    classify,
    crawl,
    evaluate,
    explore,
    export,
    feedback,
    index,
    keyphrases,
    link,
    mcp,
    report,
    segment,
    serve,
    status,
)
from linkscent.cli.options import Command, group
from linkscent.cli.startup import tune_process
from linkscent.cli.terminal import echo
from linkscent.core.errors import LinkscentError, SettingsError

_SECTIONS: dict[str, list[Callable[..., None]]] = {
    "Collect pages": [
        crawl.crawl,
        status.status,
        export.export,
        crawl.why,
        index.index,
        index.train,
        export.copy,
        export.prune,
    ],
    "Explore them": [serve.serve, explore.search, explore.topics, explore.clusters, classify.classify, mcp.mcp],
    "Write": [link.link, report.report, segment.segment, keyphrases.keyphrases],
    "Try and measure": [evaluate.demo, evaluate.generate],
}
_GROUPS = {"feedback": (feedback.app, "Explore them"), "eval": (evaluate.app, "Try and measure")}


def make_app(first_argument: str = "") -> typer.Typer:
    """If the argument names a command, the app has only that one, since reading all their options is slow."""
    app = group("Find the pages on a topic in few requests, and add links to documents. Try `linkscent demo`.")
    app.callback()(_options)
    commands = [(command, section) for section, members in _SECTIONS.items() for command in members]
    named = [(command, section) for command, section in commands if command.__name__ == first_argument]
    for command, section in named or commands:
        app.command(cls=Command, rich_help_panel=section)(command)
    for name, (subcommands, section) in () if named else _GROUPS.items():
        app.add_typer(subcommands, name=name, rich_help_panel=section)
    return app


def _show_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"linkscent {version('linkscent')}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    pass


def _prepare_stdout() -> None:
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    sys.stdout.reconfigure(encoding="utf-8", newline="")
    if isinstance(sys.stdout.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED it would drop the rest of a write that Ctrl-Z or a full disk cuts short.
        errors, buffer = sys.stdout.errors, io.BufferedWriter(io.FileIO(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, "utf-8", errors, newline="", line_buffering=True)


def main() -> None:
    """Run the command line. The exit code is 2 for a mistake in the options, and 1 for any other error."""
    tune_process()
    _prepare_stdout()
    try:
        try:
            # On Windows it would expand * and ? even in a quoted query or pattern.
            make_app(*sys.argv[1:2])(prog_name="linkscent", windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except LinkscentError as error:
        echo(f"Error: {error}", "red")
        sys.exit(2 if isinstance(error, SettingsError) else 1)
    except OSError as error:
        # Whatever is still buffered can't be written either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            echo(f"Error: {error}.", "red")
        sys.exit(1)
