"""`index`, `train` and `export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from linkscent.cli.options import DEFAULT_DB, BaseUrl, Config, Db, RandomSeed, Sources, db_option
from linkscent.cli.terminal import command, counted, progress_bar, run, say
from linkscent.core.crawling import ON_TOPIC
from linkscent.core.errors import SettingsError
from linkscent.core.places import place_of

if TYPE_CHECKING:
    from linkscent.corpus.loading import IndexReport

MAX_SKIPPED_SHOWN = 10

Factors = Annotated[int | None, Option(metavar="N", help="Topics in the model.  [default: by the number of pages]")]
Alpha = Annotated[float | None, Option(metavar="0..1", help="Weight of content against links.  [default: 0.6]")]
Temper = Annotated[float | None, Option(metavar="0.5..1", help="Lower gives smoother factors.  [default: 0.9]")]
Iterations = Annotated[int | None, Option(metavar="N", help="The most rounds of EM.  [default: 40]")]
Inlinks = Annotated[
    bool | None, Option("--inlinks/--outlinks", help="Which of a page's links describe it.  [default: outlinks]")
]
Threads = Annotated[int | None, Option(metavar="N", help="Threads for the fit.  [default: up to 8]")]


def index(
    sources: Sources = None,
    db: Db = DEFAULT_DB,
    base_url: BaseUrl = None,
    config: Config = None,
    factors: Factors = None,
    alpha: Alpha = None,
    temper: Temper = None,
    iterations: Iterations = None,
    inlinks: Inlinks = None,
    random_seed: RandomSeed = None,
    threads: Threads = None,
) -> None:
    """Load pages into a database, fit its model and learn its links.

    With no source, it fits the model to the pages that are already there.

    \b
    Example: linkscent index notes/ pages.jsonl --db corpus.db
    """
    arguments: dict[str, Any] = locals() | {"sources": sources or ()}
    from linkscent.indexing import index

    with progress_bar() as progress:
        report = run(index(**arguments, progress=progress))
    _describe(report)
    learned = "Learned from these links which words carry one."
    say(
        learned
        if report.learned_links
        else "Too few links to learn from, so titles, aliases and headings are the anchors."
    )
    say(f"Link a document: {command('link', 'FILE', '--db', db)}")


def train(
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the model.")],
    sources: Sources = None,
    db: Annotated[Any, db_option("Train on this database's pages, not on sources.")] = None,
    base_url: BaseUrl = None,
    config: Config = None,
    factors: Factors = None,
    alpha: Alpha = None,
    temper: Temper = None,
    iterations: Iterations = None,
    inlinks: Inlinks = None,
    random_seed: RandomSeed = None,
    threads: Threads = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on this Dask scheduler's workers.")] = None,
) -> None:
    """Fit a model and write it to a folder, for `crawl --model`.

    \b
    Example: linkscent train --db crawl.db --out my-model
    """
    arguments: dict[str, Any] = locals() | {"sources": sources or ()}
    from linkscent.corpus.training import train

    with progress_bar() as progress:
        report = run(train(**arguments, progress=progress))
    _describe(report)
    say(f"Its topics are listed in {out / 'README.md'}.")
    say(f"Crawl with it: {command('crawl', 'PHRASE', '--seed', 'URL', '--model', out)}")


def _describe(report: "IndexReport") -> None:
    for url, reason in list(report.skipped.items())[:MAX_SKIPPED_SHOWN]:
        say(f"Skipped {url}: {reason}.", "yellow")
    counts = {
        "added": report.added,
        "changed": report.changed,
        "unchanged": report.unchanged,
        "removed": report.removed,
        "skipped": len(report.skipped),
        "replaced by a later page at the same URL": report.repeated,
    }
    if any(counts.values()):
        say(f"Pages: {', '.join(f'{count:,} {name}' for name, count in counts.items() if count)}.")
    factors, pages, terms, links = (
        counted(report.model[f"{noun}s"], noun) for noun in ("factor", "page", "term", "link")
    )
    say(f"Fitted {factors} to {pages}, with {terms} and {links}.")


def export(
    db: Db = DEFAULT_DB,
    all_pages: Annotated[bool, Option("--all", help="Every stored page, on topic or not.")] = False,
    format: Annotated[
        str | None, Option(metavar="NAME", help="jsonl, csv, markdown or warc.  [default: by --out, or jsonl]")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="PATH", help="A new file, or a folder for Markdown.  [default: standard output]")
    ] = None,
    min_score: Annotated[float, Option(metavar="0..1", help="The score from which a page is on topic.")] = ON_TOPIC,
) -> None:
    """Write out the on-topic pages, best first, without duplicates.

    \b
    Example: linkscent export --db owls.db --format csv > owls.csv
    """
    from linkscent.corpus.export import export

    format = (format or _format_of(out)).lower()
    if format == "markdown":
        out = out or Path(f"{Path(str(db).partition('?')[0]).stem}-pages")
    elif format == "warc" and not out and sys.stdout.isatty():
        raise SettingsError("WARC is not for a terminal. Name a file, as in --out pages.warc.gz.")
    stream = sys.stdout.buffer if format == "warc" else sys.stdout
    count = run(export(db, out or stream, format=format, all_pages=all_pages, min_score=min_score))
    if not count and not all_pages:
        say(f"No page scores {min_score:g} or more. Lower --min-score, or list every page with --all.")
    elif out:
        say(f"Wrote {counted(count, 'page')} to {out}.")


def _format_of(out: Path | None) -> str:
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix if out else ".jsonl"
    if suffix not in (".jsonl", ".csv", ".warc"):
        raise SettingsError(f"The name {out} doesn't tell the format. Add --format jsonl, csv, markdown or warc.")
    return suffix[1:]


def copy(
    source: Annotated[str, Argument(metavar="FROM", help="A file, or postgresql://...")],
    target: Annotated[str, Argument(metavar="TO", help="A new file, or an empty PostgreSQL database.")],
) -> None:
    """Copy a database, between SQLite and PostgreSQL or within either.

    \b
    Example: linkscent copy birds.db postgresql://me@localhost/birds
    """
    from linkscent.corpus.copying import copy_database

    with progress_bar() as progress:
        rows = run(copy_database(source, target, progress))
    say(f"Copied {counted(rows['pages'], 'page')} and {counted(rows['frontier'], 'known URL')} to {place_of(target)}.")
