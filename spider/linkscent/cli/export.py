"""The `export`, `prune` and `copy` commands."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from linkscent.cli.options import DEFAULT_DB, Db, Phrase
from linkscent.cli.terminal import count_of, echo, progress_bar, run
from linkscent.core.database_url import locate_database
from linkscent.core.errors import SettingsError
from linkscent.export.formats import FORMATS
from linkscent.export.rows import CHUNK_SIZE

MANY_PAGES = 200


def export(
    db: Db = DEFAULT_DB,
    phrase: Phrase = None,
    all_pages: Annotated[bool, Option("--all", help="Every stored page, on topic or not.")] = False,
    format: Annotated[str | None, Option(metavar="|".join(FORMATS), help="[default: by --out, or jsonl]")] = None,
    out: Annotated[
        Path | None, Option(metavar="PATH", help="A new file, or a folder for Markdown.  [default: standard output]")
    ] = None,
    min_score: Annotated[
        float | None, Option(metavar="0..1", help="The least score to list.  [default: the crawl's threshold]")
    ] = None,
    gone: Annotated[bool, Option("--gone", help="The last good copies of pages that a refresh found gone.")] = False,
    no_links: Annotated[bool, Option("--no-links", help="Leave links' addresses out of the Markdown.")] = False,
    chunks: Annotated[
        bool, Option("--chunks", help="A row for each passage, with its id, headings and score.")
    ] = False,
    chunk_size: Annotated[
        int | None, Option(metavar="N", help=f"The most characters in a passage.  [default: {CHUNK_SIZE}]")
    ] = None,
) -> None:
    """Write out the on-topic pages, best first, without duplicates.

    \b
    Example: linkscent export --db owls.db --format csv > owls.csv
    """
    from linkscent.corpus.phrases import notes_on_results
    from linkscent.export.exporter import export, format_for

    if [all_pages, gone, min_score is not None].count(True) > 1:
        raise SettingsError("Give only one of --all, --min-score and --gone.")
    chunks = chunks or chunk_size is not None
    out = None if out == Path("-") else out
    format = format_for(out, format)
    chosen = FORMATS[format]
    if chosen.output == "folder":
        out = out or Path(f"{Path(str(db).partition('?')[0]).stem}-pages")
    elif chosen.output == "binary" and not out and sys.stdout.isatty():
        example = f"pages.{format}.gz" if chosen.gzips_itself else f"pages.{format}"
        raise SettingsError(f"{chosen.title} is not for a terminal. Name a file, as in --out {example}.")
    stream = sys.stdout.buffer if chosen.output == "binary" else sys.stdout
    write = partial(export, db, out or stream, format=format, all_pages=all_pages, min_score=min_score, gone=gone)
    for note in run(notes_on_results(db, phrase)):
        echo(note)
    with progress_bar() as progress:

        def if_long(stage: str, done: int, total: int | None) -> None:
            if (total or 0) > MANY_PAGES and (out or not sys.stdout.isatty()):  # a bar would cut into the rows
                progress(stage, done, total)

        count = run(write(phrase=phrase, links=not no_links, chunks=chunks, chunk_size=chunk_size, progress=if_long))
    if not count and gone:
        echo("No page has gone.")
    elif not count and not all_pages:
        problem = "is on topic" if min_score is None else f"scores {min_score:g} or more"
        echo(f"No page {problem}. Lower --min-score, or list every page with --all.")
    elif out:
        echo(f"Wrote {count_of(count, 'chunk' if chunks else 'page')} to {out}.")


def prune(db: Db = DEFAULT_DB) -> None:
    """Delete the kept copies of pages that have gone.

    `export --gone` lists them.

    \b
    Example: linkscent prune --db birds.db
    """
    from linkscent.corpus.results import prune

    echo(f"Removed {count_of(run(prune(db)), 'page')} that had gone.")


def copy(
    source: Annotated[str, Argument(metavar="FROM", help="A file, or postgresql://...")],
    target: Annotated[str, Argument(metavar="TO", help="A new file, or an empty PostgreSQL database.")],
) -> None:
    """Copy a database, to or from a file or PostgreSQL.

    \b
    Example: linkscent copy birds.db postgresql://me@localhost/birds
    """
    from linkscent.export.exporter import copy_database

    with progress_bar() as progress:
        rows = run(copy_database(source, target, progress))
    shown = locate_database(target)
    echo(f"Copied {count_of(rows['pages'], 'page')} and {count_of(rows['frontier'], 'known URL')} to {shown}.")
