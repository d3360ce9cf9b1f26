"""`feedback`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from linkscent.cli.options import DEFAULT_DB, Db
from linkscent.cli.terminal import command, counted, printable, run, say
from linkscent.core.feedback import Kind, Remark
from linkscent.core.places import Place

app = Typer(no_args_is_help=True, rich_markup_mode=None)

Pages = Annotated[list[str], Argument(metavar="PAGE...", help="Stored pages, by URL, file or title.")]
ForQuery = Annotated[str, Option(metavar="TEXT", help="The search that it is for.  [default: the crawl's phrase]")]


@app.callback()
def _about() -> None:
    """Correct a collection. Search, topics, clusters, export and a resumed crawl follow.

    \b
    Example: linkscent feedback bad https://example.org/shop --db birds.db
    """


@app.command()
def good(pages: Pages, db: Db = DEFAULT_DB, query: ForQuery = "") -> None:
    """These pages are what I am looking for."""
    _give(db, Kind.GOOD, pages, query)


@app.command()
def bad(pages: Pages, db: Db = DEFAULT_DB, query: ForQuery = "") -> None:
    """These pages are not what I am looking for."""
    _give(db, Kind.BAD, pages, query)


@app.command()
def together(pages: Pages, db: Db = DEFAULT_DB) -> None:
    """These pages belong in one cluster."""
    _give(db, Kind.TOGETHER, pages)


@app.command()
def apart(pages: Pages, db: Db = DEFAULT_DB) -> None:
    """These two pages belong in different clusters."""
    _give(db, Kind.APART, pages)


@app.command()
def lift(pages: Pages, db: Db = DEFAULT_DB) -> None:
    """These pages are authorities on their topics."""
    _give(db, Kind.LIFT, pages)


@app.command()
def answers(
    source: Annotated[Path, Argument(metavar="FILE", help="A CSV or TSV table, or an FAQ as a file or folder.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Teach search which words answer which questions."""
    from linkscent.corpus.feedback import learn_answers

    remark, count = run(learn_answers(db, source))
    say(f"Kept {counted(count, 'question')} with answers. To undo: {_undo([remark], db)}")


@app.command("list")
def list_(db: Db = DEFAULT_DB) -> None:
    """Show all feedback, oldest first."""
    from linkscent.corpus.feedback import list_feedback

    remarks = run(list_feedback(db))
    for remark in remarks:
        print(_line(remark))
    if not remarks:
        say(f"{db} holds no feedback.")


@app.command()
def undo(
    numbers: Annotated[list[int] | None, Argument(metavar="[N...]", help="As listed.  [default: the latest]")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Take feedback back."""
    from linkscent.corpus.feedback import undo_feedback

    for remark in run(undo_feedback(db, numbers or None)):
        say(f"Undid {_line(remark).strip()}")


def _give(db: Place, kind: Kind, pages: list[str], query: str = "") -> None:
    from linkscent.corpus.feedback import give_feedback

    remarks = run(give_feedback(db, kind, pages, query=query))
    for remark in remarks:
        say(_line(remark))
    say(f"To undo: {_undo(remarks, db)}", "dim")


def _undo(remarks: Iterable[Remark], db: Place) -> str:
    return command("feedback", "undo", *(remark.number for remark in remarks), "--db", db)


def _line(remark: Remark) -> str:
    parts = [
        f"{remark.number:4}",
        f"{remark.kind:8}",
        remark.url,
        remark.other,
        remark.about and f'for "{remark.about}"',
    ]
    return printable("  ".join(filter(None, parts)))
