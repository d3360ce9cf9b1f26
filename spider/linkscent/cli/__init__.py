"""The command line. Each command reads options, calls the Python API and prints.

The API is imported inside the commands, so that --help doesn't wait for numpy.
"""

import atexit
import gc
import io
import os
import sys

import typer

from linkscent.cli import (
    classifying,
    corpus,
    crawling,
    evaluating,
    exploring,
    feedback,
    keyphrases,
    linking,
    mock,
    serving,
)
from linkscent.cli.terminal import say
from linkscent.core.errors import LinkscentError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    mock.demo,
    crawling.crawl,
    corpus.export,
    crawling.why,
    corpus.index,
    exploring.search,
    exploring.topics,
    exploring.clusters,
    classifying.classify,
    keyphrases.keyphrases,
    serving.serve,
    linking.link,
    linking.segment,
    corpus.train,
    corpus.copy,
    mock.generate,
):
    app.command()(command)
app.add_typer(feedback.app, name="feedback")
app.add_typer(evaluating.app, name="eval")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"linkscent {version('linkscent')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Find the pages on a topic in few requests, and add links to documents. Try `linkscent demo`."""


def main() -> None:
    # Our matrices are small, and idle BLAS threads spin. Fitting has threads of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports and pages make many objects and few cycles
    atexit.register(gc.freeze)  # nothing need be collected on the way out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    try:
        try:
            app(prog_name="linkscent")
        finally:
            sys.stdout.flush()
    except LinkscentError as error:
        say(f"Error: {error}", "red")
        sys.exit(1)
    except OSError as error:
        # Whatever is still buffered can't be written either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            say(f"Error: {error}.", "red")
        sys.exit(1)
