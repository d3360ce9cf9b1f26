"""The `classify` command."""

import csv
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from linkscent.cli.options import DEFAULT_DB, RandomSeed, db_if_any, db_option
from linkscent.cli.progress import progress_bar, progress_beside_rows
from linkscent.cli.terminal import command, count_of, echo, echo_skipped, print_row, run
from linkscent.core.database_url import Location
from linkscent.core.errors import SettingsError
from linkscent.core.records import OnProgress

if TYPE_CHECKING:
    from linkscent.classify.classifier import Classifier
    from linkscent.classify.trainer import Training

SHOWN_LABELS, FEW_PAGES = 20, 50


class TableFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


def classify(
    labels: Annotated[
        Path,
        Argument(metavar="LABELS", help="A CSV or TSV table, a folder with a folder a class, or a saved classifier."),
    ],
    db: Annotated[Any, db_option("The pages to classify.  [default: linkscent.db]")] = None,
    out: Annotated[Path | None, Option("--save", metavar="FOLDER", help="Save the classifier there.")] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="Such as words, td-lsi+hidden or fisher.  [default: by validation]")
    ] = None,
    random_seed: RandomSeed = None,
    format: Annotated[
        TableFormat, Option(metavar="csv|jsonl", case_sensitive=False, help="A row for each page.")
    ] = TableFormat.CSV,
) -> None:
    """Learn from labelled pages, and label the others.

    It says how well it does, and prints a row for every page of the database.

    \b
    Example: linkscent classify labels.csv --db site.db --save kinds > pages.csv
    """
    from linkscent.classify.classifier import is_classifier, load_classifier
    from linkscent.classify.trainer import train_classifier
    from linkscent.corpus.page_names import check_has_pages

    # Folders of pages can be learned from with no database.
    training_only = labels.is_dir() and not is_classifier(labels) and not db_if_any(db)
    db = db or DEFAULT_DB
    if not training_only:
        run(check_has_pages(db))  # so that a wrong one is named before the training, not after
    if not is_classifier(labels):
        with progress_bar("Reading the examples") as progress:
            training = run(
                train_classifier(labels, db, method=method, out=out, random_seed=random_seed or 0, progress=progress)
            )
        classifier = training.classifier
        _report(training, out)
    elif out or method or random_seed is not None:
        raise SettingsError(f"{labels} is a trained classifier, so --save, --method and --random-seed don't apply.")
    else:
        classifier = load_classifier(labels)
    if training_only:
        echo("No page was classified. Name a database with --db for that.")
    else:
        with progress_beside_rows("Classifying") as progress:
            run(_print_rows(classifier, db, format, progress))


def _report(training: "Training", out: Path | None) -> None:
    echo_skipped(training.skipped)
    if training.tried:
        ranked = sorted(training.tried.items(), key=lambda item: -item[1])
        echo(f"Tried, by the mean of micro and macro F1: {', '.join(f'{name} {f1:.3f}' for name, f1 in ranked)}.")
    classifier, quality = training.classifier, training.quality
    echo(f"{training.method} on {count_of(classifier.facts['pages'], 'page')}, cross-validated:", "bold")
    echo("   pages  precision  recall     F1")
    for label, row in sorted(quality.by_label.items(), key=lambda item: -item[1].pages)[:SHOWN_LABELS]:
        echo(f"{row.pages:8,}  {row.precision:9.3f}  {row.recall:6.3f}  {row.f1:5.3f}  {label}")
    if len(quality.by_label) > SHOWN_LABELS:
        echo(f"...and {count_of(len(quality.by_label) - SHOWN_LABELS, 'rarer label')}.")
    echo(f"Micro F1 {quality.micro_f1:.3f}, macro F1 {quality.macro_f1:.3f}, break-even {quality.break_even:.3f}.")
    if training.unlabelled:
        blanks = f"{count_of(training.unlabelled, 'page')} with an empty label"
        echo(f"It learned that {blanks} had none. If they are only not labelled yet, delete their rows.", "yellow")
    if training.tried and sum(it.pages for it in quality.by_label.values()) < FEW_PAGES:
        echo("With so few pages, the best of many methods looks better than it is.", "yellow")
    if out:
        crawl = command("crawl", "--classifier", out, "--label", classifier.labels[0], "--seed", "URL")
        echo(f"Crawl with it: {crawl}")


async def _print_rows(classifier: "Classifier", db: Location, format: TableFormat, progress: OnProgress) -> None:
    from linkscent.classify.trainer import classify
    from linkscent.export.writers import as_text

    table = csv.writer(sys.stdout)
    if format is TableFormat.CSV:
        table.writerow(["url", "label", "chance", "title"])
    async for page in classify(classifier, db, progress):
        if format is TableFormat.JSONL:
            print_row(vars(page))
            continue
        for label in page.labels or [""]:
            chance = f"{page.chances[label]:.3f}" if label else ""
            table.writerow([as_text(page.url), as_text(label), chance, as_text(page.title)])
