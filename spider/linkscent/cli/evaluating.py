"""`eval crawl`, `eval link` and `eval segment`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from linkscent.cli.options import EncoderFolder, ModelPath, NoEncoder, Sources, db_option, encoder_setting
from linkscent.cli.terminal import counted, printable, progress_bar, run, say

if TYPE_CHECKING:
    from linkscent.evaluate.intervals import Estimate

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Measure crawling, linking or segmenting offline.")

FEW_LINKS = 30

Format = Annotated[str, Option(metavar="text|json", help="For reading, or for a program.")]
OtherDb = Annotated[Any, db_option("Test on this database's pages, not on sources.")]
RandomSeed = Annotated[int, Option(metavar="N", help="Draws other pages.")]


@app.command()
def crawl(
    web: Annotated[str, Argument(metavar="WEB", help="A web specification, or a snapshot to replay.")] = "demo",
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
    random_seed: RandomSeed = 0,
    model: ModelPath = None,
    encoder: EncoderFolder = None,
    no_encoder: NoEncoder = False,
    format: Format = "text",
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML report.")] = None,
) -> None:
    """Compare link policies on a mock web.

    \b
    Example: linkscent eval crawl pages.jsonl --labels labels.csv --topic birds --report report.html
    """
    arguments: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    from linkscent.evaluate.crawls import evaluate_crawls
    from linkscent.evaluate.measures import MEASURES
    from linkscent.evaluate.report import description, html_report

    as_json = _wants_json(arguments.pop("format"))
    arguments["encoder"] = encoder_setting(encoder, arguments.pop("no_encoder")) or not no_encoder
    if arguments.pop("report", None) and report:
        _check_report(report)
    with progress_bar() as progress:
        result = run(evaluate_crawls(**arguments, progress=progress))
    for note in [*result.notes, description(result)]:
        say(note)
    if as_json:
        print(json.dumps(result.as_json()))
    else:
        titles, styles = zip(*((measure.title, measure.style) for measure in MEASURES.values()), strict=True)
        _print_table(["Policy", *titles], result.summary(), styles)
    if report:
        report.write_text(html_report(result), "utf-8", "replace")
        say(f"The report is in {report}.")


@app.command()
def link(sources: Sources = None, db: OtherDb = None, random_seed: RandomSeed = 0, format: Format = "text") -> None:
    """Hold pages out, link their plain text, and compare with their authors' links.

    \b
    Example: linkscent eval link docs/
    """
    from linkscent.evaluate.links import evaluate_links

    as_json = _wants_json(format)
    with progress_bar() as progress:
        result = run(evaluate_links(sources or (), db=db, random_seed=random_seed, progress=progress))
    held_out = f"{counted(result.held_out, 'page')} with {counted(result.links, 'link')}"
    say(f"Learned from {counted(result.pages, 'page')}, and tested on {held_out}.")
    if result.links < FEW_LINKS:
        say("That is too few links to choose a threshold by.", "yellow")
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        titles = ["Threshold", "Precision", "Recall", "F1", "On the same words"]
        _print_table(titles, {str(threshold): row for threshold, row in result.thresholds.items()}, [".2f"] * 4)


@app.command()
def segment(
    sources: Sources = None,
    db: OtherDb = None,
    model: ModelPath = None,
    random_seed: RandomSeed = 0,
    format: Format = "text",
) -> None:
    """Take pages' headings out, segment their text, and compare with their sections.

    \b
    Example: linkscent eval segment docs/
    """
    from linkscent.evaluate.segments import evaluate_segments

    as_json = _wants_json(format)
    with progress_bar() as progress:
        result = run(evaluate_segments(sources or (), db=db, model=model, random_seed=random_seed, progress=progress))
    say(f"Tested on {counted(result.documents, 'page')}. Lower is better.")
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        _print_table(["Method", "Pk", "WindowDiff"], result.methods, [".3f"] * 2)


def _check_report(path: Path) -> None:
    """Before the work, and so that a slip can't overwrite a snapshot or its labels."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir() or not path.parent.is_dir():
        raise BadParameter("name an .html file in a folder that exists.", param_hint="--report")
    if path.exists() and b"<title>linkscent evaluation" not in path.read_bytes()[:1000]:
        raise BadParameter(f"{path} exists and is not an earlier report.", param_hint="--report")


def _wants_json(format: str) -> bool:
    if format.lower() not in ("text", "json"):
        raise BadParameter("choose text or json.", param_hint="--format")
    return format.lower() == "json"


def _print_table(titles: list[str], estimates: Mapping[str, Mapping[str, "Estimate"]], styles: Sequence[str]) -> None:
    """Each value with its 95% interval."""
    rows = [titles]
    for name, row in estimates.items():
        cells = (estimate.shown(style) for estimate, style in zip(row.values(), styles, strict=True))
        rows.append([name, *(f"{value} ({interval})" if interval else value for value, interval in cells)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for texts in rows:
        print(printable("  ".join(cell.ljust(width) for cell, width in zip(texts, widths, strict=True)).rstrip()))
