"""`eval crawl`, `eval link` and `eval segment`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from linkscent.cli.help import Command, group
from linkscent.cli.options import (
    DbOrSources,
    EncoderFolder,
    Format,
    ModelPlace,
    NoEncoder,
    RandomSeed,
    Sources,
    check_picture,
    db_unless_sources,
    encoder_setting,
    format_option,
)
from linkscent.cli.terminal import counted, print_row, printable, progress_bar, run, say

if TYPE_CHECKING:
    from linkscent.evaluate.metrics import Estimate

app = group("Measure crawling, linking or segmenting offline.")

FEW_LINKS = 30
Output = Annotated[Format, format_option("it all")]


@app.command(cls=Command)
def crawl(
    web: Annotated[str, Argument(metavar="[WEB]", help="A specification, or a source to replay.")] = "demo",
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="CSV or TSV of page and label.  [default: URLs]")
    ] = None,
    topics: Annotated[
        list[str] | None, Option("--topic", metavar="PHRASE[=PATTERN]", help="A phrase, and its pages' labels.")
    ] = None,
    topics_file: Annotated[Path | None, Option(metavar="FILE", help='TOML lines of "phrase" = "pattern".')] = None,
    seeds: Annotated[
        list[str] | None, Option("--seed", metavar="URL", help="A start page.  [default: 3 drawn off topic]")
    ] = None,
    policies: Annotated[
        list[str] | None, Option("--policy", metavar="NAME|FILE.py:FUNCTION", help="Repeat for more.  [default: all]")
    ] = None,
    ablate: Annotated[bool, Option("--ablate", help="Leave out each source of evidence in turn.")] = False,
    runs: Annotated[int, Option(metavar="N", help="Runs a topic, from different start pages.")] = 3,
    max_pages: Annotated[int, Option(metavar="N", help="Requests a run.")] = 100,
    random_seed: RandomSeed = None,
    model: ModelPlace = None,
    encoder: EncoderFolder = None,
    no_encoder: NoEncoder = False,
    format: Output = Format.TEXT,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write an HTML report.")] = None,
) -> None:
    """Compare link policies on a mock web.

    \b
    Example: linkscent eval crawl pages.jsonl --labels labels.csv --topic birds --report report.html
    """
    arguments: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    from linkscent.core.outputs import whole_file
    from linkscent.evaluate.crawls import evaluate_crawls
    from linkscent.evaluate.metrics import MEASURES
    from linkscent.evaluate.report import MARK, description, html_report

    del arguments["format"]
    arguments["encoder"] = encoder_setting(encoder, arguments.pop("no_encoder")) or not no_encoder
    if arguments.pop("report", None) and report:
        check_picture(report, "--report", [".html", ".htm"], MARK)
    with progress_bar() as progress:
        result = run(evaluate_crawls(**arguments, progress=progress))
    for note in [*result.notes, description(result)]:
        say(note)
    if format is Format.JSONL:
        print_row(result.as_json())
    else:
        titles, styles = zip(*((measure.title, measure.style) for measure in MEASURES.values()), strict=True)
        _print_table(["Policy", *titles], result.summary(), styles)
    if report:
        with whole_file(report) as draft:
            draft.write_text(html_report(result), "utf-8", "replace")
        say(f"The report is in {report}.")


@app.command(cls=Command)
def link(
    sources: Sources = None, db: DbOrSources = None, random_seed: RandomSeed = None, format: Output = Format.TEXT
) -> None:
    """Link held-out pages, and compare with their authors' links.

    \b
    Example: linkscent eval link docs/
    """
    from linkscent.evaluate.links import evaluate_links

    db = db_unless_sources(db, sources)
    with progress_bar() as progress:
        result = run(evaluate_links(sources or (), db=db, random_seed=random_seed or 0, progress=progress))
    held_out = f"{counted(result.held_out, 'page')} with {counted(result.links, 'link')}"
    say(f"Learned from {counted(result.pages, 'page')}, and tested on {held_out}.")
    if result.links < FEW_LINKS:
        say("That is too few links to choose a threshold by.", "yellow")
    if format is Format.JSONL:
        print_row(vars(result))
    else:
        titles = ["Threshold", "Precision", "Recall", "F1", "On the same words"]
        _print_table(titles, {str(threshold): row for threshold, row in result.thresholds.items()}, [".2f"] * 4)


@app.command(cls=Command)
def segment(
    sources: Sources = None,
    db: DbOrSources = None,
    model: ModelPlace = None,
    random_seed: RandomSeed = None,
    format: Output = Format.TEXT,
) -> None:
    """Segment pages without their headings, and compare with those.

    \b
    Example: linkscent eval segment docs/
    """
    from linkscent.evaluate.segments import evaluate_segments

    db = db_unless_sources(db, sources)
    with progress_bar() as progress:
        result = run(
            evaluate_segments(sources or (), db=db, model=model, random_seed=random_seed or 0, progress=progress)
        )
    say(f"Tested on {counted(result.documents, 'page')}. Lower is better.")
    if format is Format.JSONL:
        print_row(vars(result))
    else:
        _print_table(["Method", "Pk", "WindowDiff"], result.methods, [".3f"] * 2)


def _print_table(titles: list[str], estimates: Mapping[str, Mapping[str, "Estimate"]], styles: Sequence[str]) -> None:
    """Each value with its 95% interval."""
    rows = [titles]
    for name, row in estimates.items():
        cells = (estimate.shown(style) for estimate, style in zip(row.values(), styles, strict=True))
        rows.append([name, *(f"{value} ({interval})" if interval else value for value, interval in cells)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for texts in rows:
        print(printable("  ".join(cell.ljust(width) for cell, width in zip(texts, widths, strict=True)).rstrip()))
