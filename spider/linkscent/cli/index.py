"""The `index` and `train` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from linkscent.cli.options import DEFAULT_DB, Config, Db, DbOrSources, RandomSeed, Sources, db_unless_sources
from linkscent.cli.progress import progress_bar
from linkscent.cli.terminal import command, count_of, echo, echo_skipped, relative, run

if TYPE_CHECKING:
    from linkscent.corpus.importer import IndexReport
    from linkscent.linker.folders import Refresh

BaseUrl = Annotated[str | None, Option(metavar="URL", help="Where a folder is published.  [default: as before]")]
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
    forget: Annotated[
        list[Path] | None, Option(metavar="SOURCE", help="Remove the pages that came from it. Repeat for more.")
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Learn everything again, however little has changed.")] = False,
    config: Config = None,
    factors: Factors = None,
    alpha: Alpha = None,
    temper: Temper = None,
    iterations: Iterations = None,
    inlinks: Inlinks = None,
    random_seed: RandomSeed = None,
    threads: Threads = None,
) -> None:
    """Load files into a database, and learn from its pages.

    It fits their model and learns their links. With no source, it does so for the pages that are there.

    \b
    Example: linkscent index notes/ pages.jsonl --db corpus.db
    """
    arguments: dict[str, Any] = locals() | {"sources": sources or (), "forget": forget or ()}
    from linkscent.index import index

    with progress_bar("Indexing") as progress:
        report = run(index(**arguments, progress=progress))
    for old, new in report.renamed.items():
        echo(f"{new} has taken the place of {old}. If you go back to that, index it again: nothing is lost.")
    _echo_counts(report)
    if not report.model:
        return
    if report.kept_model:
        echo("Kept the model, since under a tenth of the pages have changed since its fit. --fresh fits it again.")
    else:
        _echo_model(report)
    if not report.learned_links:
        echo("Too few links to learn from, so `link` will go by names and meaning, with its bundled weights.")
    elif not report.kept_model:
        echo("Learned from these links which words carry one.")
    _echo_omissions(report)
    echo(f"Link a document: {command('link', 'FILE', '--db', db)}")


def train(
    out: Annotated[Path, Option(metavar="FOLDER", help="Where to write the model.")],
    sources: Sources = None,
    db: DbOrSources = None,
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
    """Fit a model and write it to a folder, for --model.

    \b
    Example: linkscent train --db crawl.db --out my-model
    """
    arguments: dict[str, Any] = locals() | {"sources": sources or (), "db": db_unless_sources(db, sources)}
    from linkscent.corpus.trainer import train

    with progress_bar() as progress:
        report = run(train(**arguments, progress=progress))
    _echo_model(report)
    _echo_omissions(report)
    echo(f"Its topics are listed in {out / 'README.md'}.")
    echo(f"Crawl with it: {command('crawl', 'PHRASE', '--seed', 'URL', '--model', out)}")


def echo_refresh(refresh: "Refresh", db: Db) -> None:
    """Say what another command did to the index, and what it left undone."""
    is_saved = refresh.db == db
    if refresh.is_new and is_saved:
        echo(f"Created {db}, which keeps the pages and the links that you reject.")
    for old, new in refresh.moved.items():
        if refresh.is_copy:
            move = command("index", relative(new), "--forget", old, "--db", db)
            echo(f"{relative(new)} is used in place of {old} this time. To keep it so: {move}")
        else:
            echo(f"{relative(new)} is used in place of {old}.")
    if refresh.dropped and is_saved:
        echo(f"{db} no longer holds {', '.join(str(relative(folder)) for folder in refresh.dropped)}.")
    for folder in map(relative, refresh.outside):
        add = command("index", folder, "--db", db)
        echo(f"{db} holds another corpus, so the pages of {folder} are not link targets. To add them: {add}")
    if is_saved and (refresh.report.added or refresh.report.changed or refresh.report.removed):
        _echo_counts(refresh.report)
    echo_skipped(refresh.report.skipped)
    if refresh.problem:
        echo(refresh.problem, "yellow")


def _echo_omissions(report: "IndexReport") -> None:
    from linkscent.parse.sources import summary

    echo_skipped(report.skipped)
    if report.passed_over:
        echo(f"Passed over: {summary(report.passed_over)}.")


def _echo_counts(report: "IndexReport") -> None:
    counts = {
        "added": report.added,
        "changed": report.changed,
        "unchanged": report.unchanged,
        "removed": report.removed,
        "skipped": len(report.skipped),
        "replaced by a later page at the same URL": report.repeated,
    }
    if any(counts.values()):
        echo(f"Pages: {', '.join(f'{count:,} {name}' for name, count in counts.items() if count)}.")


def _echo_model(report: "IndexReport") -> None:
    factors, pages, terms, links = (
        count_of(report.model[f"{noun}s"], noun) for noun in ("factor", "page", "term", "link")
    )
    echo(f"Fitted {factors} to {pages}, with {terms} and {links}.")
