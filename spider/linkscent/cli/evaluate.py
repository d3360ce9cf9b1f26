"""The commands that try and measure linkscent offline: `eval`, `demo` and `generate`."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from linkscent.cli.options import (
    Command,
    DbOrSources,
    EncoderFolder,
    Format,
    ModelLocation,
    NoEncoder,
    RandomSeed,
    Sources,
    check_output_file,
    db_option,
    db_unless_sources,
    encoder_setting,
    format_option,
    group,
)
from linkscent.cli.progress import progress_bar, run_with_progress
from linkscent.cli.terminal import command, count_of, echo, print_row, printable, run

if TYPE_CHECKING:
    from linkscent.evaluate.metrics import Estimate

app = group("Measure crawling, linking or segmenting offline.")

FEW_LINKS = 30
Output = Annotated[Format, format_option("the whole result")]


@app.command(cls=Command)
def crawl(
    web: Annotated[str, Argument(metavar="[WEB]", help="A generated web, or saved pages to replay.")] = "demo",
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV or TSV file of pages and labels.  [default: their URLs]")
    ] = None,
    topics: Annotated[
        list[str] | None,
        Option("--topic", metavar="PHRASE[=PATTERN]", help="A phrase to crawl for, and a pattern for its labels."),
    ] = None,
    topics_file: Annotated[Path | None, Option(metavar="FILE", help="Read topics from this TOML file.")] = None,
    seeds: Annotated[
        list[str] | None, Option("--seed", metavar="URL", help="A start page.  [default: 3 random off-topic pages]")
    ] = None,
    policies: Annotated[
        list[str] | None,
        Option("--policy", metavar="NAME|FILE.py:FUNCTION", help="A policy to compare.  [default: all]"),
    ] = None,
    ablate: Annotated[bool, Option("--ablate", help="Leave out each source of evidence in turn.")] = False,
    runs: Annotated[int, Option(metavar="N", help="How many times to crawl for each topic.")] = 3,
    max_pages: Annotated[int, Option(metavar="N", help="The most requests that each run may make.")] = 100,
    random_seed: RandomSeed = None,
    model: ModelLocation = None,
    encoder: EncoderFolder = None,
    no_encoder: NoEncoder = False,
    format: Output = Format.TEXT,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write an HTML report.")] = None,
) -> None:
    """Compare link policies on a mock web.

    It runs the real crawler with each policy, and prints the means of their measures with 95% intervals.
    You can repeat --topic, --seed and --policy.

    \b
    Example: linkscent eval crawl pages.jsonl --labels labels.csv --topic birds --report report.html
    """
    from linkscent.core.outputs import whole_file
    from linkscent.evaluate.crawls import evaluate_crawls
    from linkscent.evaluate.metrics import MEASURES
    from linkscent.evaluate.report import REPORT_SIGNATURE, describe_evaluation, html_report

    encoder_choice = encoder_setting(encoder, no_encoder) or not no_encoder
    if report:
        check_output_file(report, "--report", [".html", ".htm"], REPORT_SIGNATURE)
    with progress_bar("Preparing") as progress:
        evaluation = evaluate_crawls(
            web,
            labels=labels,
            topics=topics or (),
            topics_file=topics_file,
            seeds=seeds or (),
            policies=policies or (),
            ablate=ablate,
            runs=runs,
            max_pages=max_pages,
            random_seed=random_seed or 0,
            model=model,
            encoder=encoder_choice,
            progress=progress,
        )
        result = run(evaluation)
    for note in [*result.notes, describe_evaluation(result)]:
        echo(note)
    if format is Format.JSONL:
        print_row(result.as_json())
    else:
        titles = ["Policy", *(measure.title for measure in MEASURES.values())]
        _print_table(titles, result.summary(), [measure.format_spec for measure in MEASURES.values()])
    if report:
        with whole_file(report) as file:
            file.write_text(html_report(result), "utf-8", "replace")
        echo(f"The report is in {report}.")


@app.command(cls=Command)
def link(
    sources: Sources = None, db: DbOrSources = None, random_seed: RandomSeed = None, format: Output = Format.TEXT
) -> None:
    """Measure the linker against the links that authors made.

    It learns from most of the pages and links the rest. Use its table to choose a --threshold for `link`.

    \b
    Example: linkscent eval link docs/
    """
    from linkscent.evaluate.backtests import evaluate_links

    db = db_unless_sources(db, sources)
    with progress_bar("Preparing") as progress:
        result = run(evaluate_links(sources or (), db=db, random_seed=random_seed or 0, progress=progress))
    held_out = f"{count_of(result.held_out, 'page')} with {count_of(result.links, 'link')}"
    echo(f"Learned from {count_of(result.pages, 'page')}, and tested on {held_out}.")
    if result.links < FEW_LINKS:
        echo("That is too few links to choose a threshold by.", "yellow")
    if format is Format.JSONL:
        print_row(vars(result))
    else:
        titles = ["Threshold", "Precision", "Recall", "F1", "On the same words"]
        _print_table(titles, {str(threshold): row for threshold, row in result.thresholds.items()}, [".2f"] * 4)


@app.command(cls=Command)
def segment(
    sources: Sources = None,
    db: DbOrSources = None,
    model: ModelLocation = None,
    random_seed: RandomSeed = None,
    format: Output = Format.TEXT,
) -> None:
    """Measure the segmenter against the sections that authors made.

    It removes each page's headings, segments the text, and compares the cuts with where the headings were.

    \b
    Example: linkscent eval segment docs/
    """
    from linkscent.evaluate.backtests import evaluate_segments

    db = db_unless_sources(db, sources)
    with progress_bar("Preparing") as progress:
        result = run(
            evaluate_segments(sources or (), db=db, model=model, random_seed=random_seed or 0, progress=progress)
        )
    echo(f"Tested on {count_of(result.documents, 'page')}. Lower is better.")
    if format is Format.JSONL:
        print_row(vars(result))
    else:
        _print_table(["Method", "Pk", "WindowDiff"], result.methods, [".3f"] * 2)


def _print_table(titles: list[str], estimates: Mapping[str, Mapping[str, "Estimate"]], formats: Sequence[str]) -> None:
    """Print a row for each name, with every value followed by its 95% interval."""
    rows = [titles]
    for name, row in estimates.items():
        cells = (estimate.formatted(spec) for estimate, spec in zip(row.values(), formats, strict=True))
        rows.append([name, *(f"{value} ({interval})" if interval else value for value, interval in cells)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for texts in rows:
        print(printable("  ".join(cell.ljust(width) for cell, width in zip(texts, widths, strict=True)).rstrip()))


def demo(db: Annotated[Any, db_option("Keep the crawl in this new database.")] = None) -> None:
    """Crawl a synthetic web offline, and link a text to it.

    It compares the default policy with a breadth-first crawl. Nothing is saved unless you give --db.

    \b
    Example: linkscent demo --db demo.db
    """
    echo("Crawling a synthetic web, generated in memory. No network is used.")
    from linkscent.evaluate.demo import demo

    result = run_with_progress("Crawling and linking", demo(db))
    spec = result.web.spec
    wanted = spec.topics[spec.target].pages
    print(
        f'\nThe web has {len(result.web):,} synthetic pages on {spec.hosts} hosts; {wanted} are about "{spec.phrase}".'
    )
    print("On-topic pages in 100 requests, from the same off-topic start page:\n")
    for name, crawled in (("linkscent", result.focused), ("breadth-first", result.breadth_first)):
        hits_per_pair = (sum(crawled.hits[start : start + 2]) for start in range(0, len(crawled.hits), 2))
        print(f"  {name:14}{crawled.found:3}  {''.join('·▄█'[hits] for hits in hits_per_pair)}")
    print("\nIts best finds:\n")
    for page in sorted(result.focused.pages, key=lambda page: -(page.score or 0))[:5]:
        print(f"  {page.score:.2f}  {page.title}")
    print("\nA sample text, linked to the pages that it crawled:\n")
    print(textwrap.indent(result.linked_sample, "  "), flush=True)
    echo(f"Real webs are harder. Try one: {command('crawl', 'your topic', '--seed', 'URL')}")
    if db:
        echo(f"The crawl is kept: {command('export', '--db', db)}")


def generate(
    spec: Annotated[str, Argument(metavar="WEB", help="The web to generate: demo, bridges, or a TOML specification.")],
    random_seed: Annotated[int | None, Option(metavar="N", help="Generate another web of the same kind.")] = None,
) -> None:
    """Print a synthetic web as JSONL, to index or replay.

    Each line has a page's url, topic and html.

    \b
    Example: linkscent generate bridges --random-seed 7 > web.jsonl
    """
    from linkscent.mockweb.generator import GeneratedWeb

    web = GeneratedWeb(spec, random_seed)
    for page in web:
        print_row({"url": page.url, "topic": web.topic_of(page.url), "html": page.body.decode()})
    echo(f"{count_of(len(web), 'synthetic page')}, starting at {web.start_url}")
