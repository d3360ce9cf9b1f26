"""Trains a classifier on labelled pages, and applies one to a database."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from linkscent.classify.classifier import MARKERS, Classifier, decisions, save_classifier
from linkscent.classify.examples import (
    PAGES_AT_ONCE,
    ExampleCollector,
    pages_in_folders,
    stored_page_counts,
    stored_pages,
)
from linkscent.classify.model_selection import CrossValidator, Method, Quality
from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError
from linkscent.core.records import OnProgress, silent
from linkscent.corpus.models import load_model
from linkscent.corpus.page_names import PageNames
from linkscent.model.storage import check_destination
from linkscent.parse.sandbox import SandboxedParser
from linkscent.parse.sources import source_paths
from linkscent.parse.tables import read_labels
from linkscent.store import Store


@dataclass(frozen=True)
class Training:
    """The result of `train_classifier`: the `classifier`, its `method`, and its cross-validated `quality`.

    `tried` has each method's mean of micro and macro F1, unless the method was given. `skipped` has the reason for
    each page that couldn't be read, and `unlabelled` counts the pages that were given as having no label.
    """

    classifier: Classifier
    method: str
    quality: Quality
    tried: dict[str, float]
    skipped: dict[str, str]
    unlabelled: int


@dataclass(frozen=True)
class Prediction:
    """A page's `url` and `title`, its predicted `labels`, and in `chances` the probability of every label.

    `labels` has the likeliest one, or where labels overlap, those that are more likely than not. It is empty if
    nothing on the page is known to the classifier.
    """

    url: str
    title: str
    labels: list[str]
    chances: dict[str, float]


async def train_classifier(
    labels: str | Path,
    db: Db | None = None,
    *,
    method: str | None = None,
    out: str | Path | None = None,
    random_seed: int = 0,
    progress: OnProgress = silent,
) -> Training:
    """Train a classifier on labelled pages, measure it by five-fold cross-validation, and return a `Training`.

    `labels` is a folder with a folder for each class, or a CSV or TSV table that names pages of `db`. `method`, such
    as "words" or "td-lsi+hidden", is by default the one that validates best. With `out`, the classifier is saved in
    that folder. `random_seed` draws the folds and the starting weights.
    """
    [source] = source_paths(labels)
    chosen = Method.named(method) if method else None
    collector = ExampleCollector()
    if not 0 <= random_seed < 2**32:
        raise SettingsError("random-seed: it must be from 0 to 4294967295.")
    if out:
        check_destination(Path(out), MARKERS)
    with SandboxedParser() as parser:
        if source.is_dir():
            await collector.read(pages_in_folders(source), parser, progress)
        elif not db:
            raise SettingsError("A table of labels needs the database that holds its pages.")
        else:
            async with Store(db) as store, store.transaction():
                names = await PageNames.of(store)
                named = read_labels(source, lambda name: names.find(name, beside=source.parent))
                await collector.read(stored_pages(store, dict(sorted(named.items()))), parser, progress)
    collector.check(source)
    dataset = collector.training_set()
    validator = CrossValidator(dataset, random_seed, progress)
    import sklearn.linear_model  # noqa: F401  # only the libraries that are loaded can be limited

    # The fits are many and small, and between them the threads of BLAS and OpenMP would spin.
    with threadpool_limits(1):
        chosen = chosen or validator.choose()
        classifier, quality = validator.finish(chosen)
    facts = {"method": str(chosen), "pages": len(dataset.truth), "labels": len(dataset.labels)}
    facts |= {"micro F1": round(quality.micro_f1, 3), "macro F1": round(quality.macro_f1, 3)}
    classifier = replace(classifier, hints=collector.hints((await load_model()).vocabulary.idf_of), facts=facts)
    if out:
        save_classifier(classifier, Path(out))
    return Training(classifier, str(chosen), quality, validator.tried, collector.skipped, collector.unlabelled)


async def classify(classifier: Classifier, db: Db, progress: OnProgress = silent) -> AsyncIterator[Prediction]:
    """Yield a `Prediction` for every page of the database, in the order of their URLs."""
    with SandboxedParser() as parser:
        async with Store(db) as store, store.transaction():
            titles, urls = await store.pages.titles(), await store.pages.urls()
            for first in range(0, len(urls), PAGES_AT_ONCE):
                batch = urls[first : first + PAGES_AT_ONCE]
                counts = await stored_page_counts(store, parser, batch)
                probabilities = classifier.probabilities(counts)
                predicted = decisions(probabilities, classifier.exclusive) & classifier.recognises(counts)[:, None]
                for url, row, flags in zip(batch, probabilities.tolist(), predicted, strict=True):
                    by_label = dict(zip(classifier.labels, row, strict=True))
                    chosen = sorted(compress(classifier.labels, flags), key=lambda label: -by_label[label])
                    yield Prediction(url, titles[url], chosen, by_label)
                progress("Classifying", first + len(batch), len(urls))
