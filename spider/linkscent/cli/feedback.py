"""The `feedback` commands."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from linkscent.cli.options import DEFAULT_DB, Command, Db, Format, Phrase, format_option, group
from linkscent.cli.progress import run_with_progress
from linkscent.cli.terminal import command, count_of, echo, print_result, run
from linkscent.core.database_url import Location
from linkscent.core.records import FeedbackKind, Remark

app = group("""Correct what search, topics, export and a crawl make of pages.

\b
Example: linkscent feedback bad https://example.org/shop --db birds.db
""")

Pages = Annotated[list[str], Argument(metavar="PAGE...", help="Stored pages, by URL, file or title.")]
ForQuery = Annotated[str, Option(metavar="TEXT", help="Mark them for this search only, and not for a crawl.")]


@app.command(cls=Command)
def good(pages: Pages, db: Db = DEFAULT_DB, query: ForQuery = "", phrase: Phrase = None) -> None:
    """These pages are what I am looking for."""
    _give(db, FeedbackKind.GOOD, pages, query, phrase)


@app.command(cls=Command)
def bad(pages: Pages, db: Db = DEFAULT_DB, query: ForQuery = "", phrase: Phrase = None) -> None:
    """These pages are not what I am looking for."""
    _give(db, FeedbackKind.BAD, pages, query, phrase)


@app.command(cls=Command)
def together(pages: Pages, db: Db = DEFAULT_DB) -> None:
    """These pages belong in one cluster."""
    _give(db, FeedbackKind.TOGETHER, pages)


@app.command(cls=Command)
def apart(pages: Pages, db: Db = DEFAULT_DB) -> None:
    """These two pages belong in different clusters."""
    _give(db, FeedbackKind.APART, pages)


@app.command(cls=Command)
def lift(pages: Pages, db: Db = DEFAULT_DB) -> None:
    """These pages are authorities on their topics."""
    _give(db, FeedbackKind.LIFT, pages)


@app.command(cls=Command)
def answers(
    source: Annotated[Path, Argument(metavar="FILE", help="A CSV or TSV table, or an FAQ as a file or folder.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Learn for search which words answer which questions."""
    from linkscent.corpus.feedback import learn_answers

    remark, count = run_with_progress("Reading the answers", learn_answers(db, source))
    echo(f"Kept {count_of(count, 'question')} with answers. To undo: {_undo([remark], db)}")


@app.command("list", cls=Command)
def list_(db: Db = DEFAULT_DB, format: Annotated[Format, format_option("each remark")] = Format.TEXT) -> None:
    """Show all feedback, oldest first."""
    from linkscent.corpus.feedback import list_feedback

    remarks = run(list_feedback(db))
    for remark in remarks:
        print_result(format, remark._asdict(), [_line(remark)])
    if not remarks:
        echo(f"{db} holds no feedback.")


@app.command(cls=Command)
def undo(
    numbers: Annotated[list[int] | None, Argument(metavar="[N...]", help="As listed.  [default: the latest]")] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Take feedback back."""
    from linkscent.corpus.feedback import undo_feedback

    for remark in run(undo_feedback(db, numbers or None)):
        echo(f"Undid {_line(remark).strip()}")


def _give(db: Location, kind: FeedbackKind, pages: list[str], query: str = "", phrase: str | None = None) -> None:
    from linkscent.corpus.feedback import give_feedback

    remarks = run(give_feedback(db, kind, pages, query=query, phrase=phrase))
    for remark in remarks:
        echo(_line(remark))
    echo(f"To undo: {_undo(remarks, db)}", "dim")


def _undo(remarks: Iterable[Remark], db: Location) -> str:
    return command("feedback", "undo", *(remark.number for remark in remarks), "--db", db)


def _line(remark: Remark) -> str:
    about = remark.about and f'for "{remark.about}"'
    parts = [f"{remark.number:4}", f"{remark.kind:8}", remark.url, remark.other, about]
    return "  ".join(filter(None, parts))
