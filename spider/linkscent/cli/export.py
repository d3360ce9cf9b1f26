"""The `export`, `prune` and `copy` commands."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from linkscent.cli.options import DEFAULT_DB, Db, Phrase
from linkscent.cli.progress import progress_bar, progress_beside_rows, run_with_progress
from linkscent.cli.terminal import count_of, echo, echo_warnings, run
from linkscent.core.database_url import locate_database
from linkscent.core.errors import SettingsError
from linkscent.export.formats import FORMATS
from linkscent.export.rows import CHUNK_SIZE

MANY_PAGES = 200


def _filter(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Filters")


def _changes(*names: str, help: str, metavar: str | None = None) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Changes")


def export(
    db: Db = DEFAULT_DB,
    phrase: Phrase = None,
    all_pages: Annotated[bool, Option("--all", help="Every stored page, on topic or not.")] = False,
    format: Annotated[str | None, Option(metavar="|".join(FORMATS), help="[default: by --out, or jsonl]")] = None,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A new file, or a Markdown folder to fill or update.  [default: standard output]"),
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
    include: Annotated[list[str] | None, _filter("REGEX", "Only pages whose URL matches. Repeat for more.")] = None,
    exclude: Annotated[list[str] | None, _filter("REGEX", "No page whose URL matches. Repeat for more.")] = None,
    language: Annotated[list[str] | None, _filter("CODE", "Only pages in this language, such as en or de,fr.")] = None,
    from_date: Annotated[str | None, _filter("DATE", "Published on or after 2024-05-31, 2024-05 or 2024.")] = None,
    to_date: Annotated[str | None, _filter("DATE", "Published up to the end of this day, month or year.")] = None,
    checkpoint: Annotated[
        Path | None, _changes(metavar="FILE", help="Save the state of this export, for a later --since.")
    ] = None,
    since: Annotated[
        str | None,
        _changes(metavar="TIME|FILE", help="Only the changes since a date or time, a checkpoint or a JSONL export."),
    ] = None,
    rescored: Annotated[bool, _changes("--rescored", help="Count a new score or passage as a change too.")] = False,
) -> None:
    """Write out the on-topic pages, best first, without duplicates.

    \b
    Example: linkscent export --db owls.db --format csv > owls.csv
    """
    from linkscent.corpus.phrases import notes_on_results
    from linkscent.export.exporter import export, format_for
    from linkscent.export.folder import MANIFEST

    if [all_pages, gone, min_score is not None].count(True) > 1:
        raise SettingsError("Give only one of --all, --min-score and --gone.")
    out = None if out == Path("-") else out
    format = format_for(out, format)
    chosen = FORMATS[format]
    if chosen.output == "folder":
        out = out or Path(f"{Path(str(db).partition('?')[0]).stem}-pages")
    elif chosen.output == "binary" and not out and sys.stdout.isatty():
        example = f"pages.{format}.gz" if chosen.gzips_itself else f"pages.{format}"
        raise SettingsError(f"{chosen.title} is not for a terminal. Name a file, as in --out {example}.")
    is_update = chosen.output == "folder" and out and (out / MANIFEST).exists()
    with progress_beside_rows("Exporting") as progress:

        def if_long(stage: str, done: int, total: int | None) -> None:
            if (total or 0) > MANY_PAGES:
                progress(stage, done, total)

        count = run(
            export(
                db,
                out or (sys.stdout.buffer if chosen.output == "binary" else sys.stdout),
                format=format,
                phrase=phrase,
                all_pages=all_pages,
                min_score=min_score,
                gone=gone,
                include=include,
                exclude=exclude,
                language=language,
                from_date=from_date,
                to_date=to_date,
                links=not no_links,
                chunks=chunks,
                chunk_size=chunk_size,
                since=since,
                checkpoint=checkpoint,
                rescored=rescored,
                progress=if_long,
            )
        )
    for note in run(notes_on_results(db, phrase)):
        echo(note)
    noun = "chunk" if chunks or chunk_size is not None else "page"
    if since or is_update:
        changes = _described(count.changes, removes_by_page=bool(count.next_since) and noun == "chunk")
        echo(f"{noun.title()}s {f'since {since}' if since else f'in {out}'}: {changes}.")
    elif not count:
        _echo_why_empty(all_pages, min_score, gone, any((include, exclude, language, from_date, to_date)))
    elif out:
        echo(f"Wrote {count_of(count, noun)} to {out}.")
    if count.unknown:
        asked = ["language"] * bool(language) + ["date"] * bool(from_date or to_date)
        echo(f"Left out {count_of(count.unknown, 'page')} whose {' or '.join(asked)} is unknown.")
    advice = "is out of date, and was kept since you have edited or made it. To update it, move it away"
    echo_warnings([f"{Path(out or '', name)} {advice}." for name in count.kept])
    if next_since := checkpoint or count.next_since:
        echo(f"Next time, add: --since {shlex.quote(str(next_since))}")


def _described(changes: dict[str, int], removes_by_page: bool) -> str:
    if removes_by_page and changes["removed"]:
        return f"those of {count_of(changes['removed'], 'page')} removed, and {changes['added']:,} added"
    return ", ".join(f"{number:,} {change}" for change, number in changes.items() if number) or "no change"


def _echo_why_empty(all_pages: bool, min_score: float | None, gone: bool, is_filtered: bool) -> None:
    if is_filtered:
        echo(f"No {'' if all_pages else 'gone ' if gone else 'on-topic '}page passes the filters.")
    elif gone:
        echo("No page has gone.")
    elif all_pages:
        echo("No page has any text.")
    else:
        problem = "is on topic" if min_score is None else f"scores {min_score:g} or more"
        echo(f"No page {problem}. Lower --min-score, or list every page with --all.")


def prune(db: Db = DEFAULT_DB) -> None:
    """Delete the kept copies of pages that have gone.

    `export --gone` lists them.

    \b
    Example: linkscent prune --db birds.db
    """
    from linkscent.corpus.results import prune

    echo(f"Removed {count_of(run_with_progress('Pruning', prune(db)), 'page')} that had gone.")


def copy(
    source: Annotated[str, Argument(metavar="FROM", help="A file, or postgresql://...")],
    target: Annotated[str, Argument(metavar="TO", help="A new file, or an empty PostgreSQL database.")],
) -> None:
    """Copy a database, to or from a file or PostgreSQL.

    \b
    Example: linkscent copy birds.db postgresql://me@localhost/birds
    """
    from linkscent.export.exporter import copy_database

    with progress_bar("Copying") as progress:
        rows = run(copy_database(source, target, progress))
    shown = locate_database(target)
    echo(f"Copied {count_of(rows['pages'], 'page')} and {count_of(rows['frontier'], 'known URL')} to {shown}.")
