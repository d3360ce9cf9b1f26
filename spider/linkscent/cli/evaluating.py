"""`eval crawl`, `eval link` and `eval segment`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option, Typer

from linkscent.cli.options import EncoderFolder, ModelPath, NoEncoder, encoder_setting
from linkscent.cli.terminal import printable, progress_bar, run, say

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Measure crawling, linking or segmenting offline.")

Format = Annotated[str, Option(metavar="table|json", help="The form of the output.")]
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
    format: Format = "table",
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
        rows = [["Policy", *(measure.title for measure in MEASURES.values())]]
        for policy, estimates in result.summary().items():
            cells = (estimates[name].shown(measure.style) for name, measure in MEASURES.items())
            rows.append([policy, *(f"{value} ({interval})" if interval else value for value, interval in cells)])
        _print_table(rows)
    if report:
        report.write_text(html_report(result), "utf-8", "replace")
        say(f"The report is in {report}.")


def _check_report(path: Path) -> None:
    """Before the work, and so that a slip can't overwrite a snapshot or its labels."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir() or not path.parent.is_dir():
        raise BadParameter("name an .html file in a folder that exists.", param_hint="--report")
    if path.exists() and b"<title>linkscent evaluation" not in path.read_bytes()[:1000]:
        raise BadParameter(f"{path} exists and is not an earlier report.", param_hint="--report")


def _wants_json(format: str) -> bool:
    if format.lower() not in ("table", "json"):
        raise BadParameter("choose table or json.", param_hint="--format")
    return format.lower() == "json"


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()))
