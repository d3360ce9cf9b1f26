"""`train_classifier` and `classify`."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

from linkscent.classify import storage
from linkscent.classify.classifier import Classifier, Method, decisions
from linkscent.classify.cross_validation import Quality, Validator
from linkscent.classify.examples import (
    PAGES_AT_ONCE,
    Gatherer,
    in_turn,
    pages_in_folders,
    stored_page_counts,
    stored_pages,
)
from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError
from linkscent.core.progress import OnProgress, silent
from linkscent.corpus.models import load_model
from linkscent.corpus.page_names import PageNames
from linkscent.model.storage import check_destination
from linkscent.parse.sandbox import Parser
from linkscent.parse.sources import source_paths
from linkscent.parse.tables import read_labels
from linkscent.store import Store


@dataclass(frozen=True)
class Training:
    classifier: Classifier
    method: str
    quality: Quality  # by five-fold cross-validation
    tried: dict[str, float]  # each method's mean of micro and macro F1; empty if the method was given
    skipped: dict[str, str]  # the reason for each page that couldn't be read
    unlabelled: int  # pages that were given as having no label


@dataclass(frozen=True)
class Prediction:
    url: str
    title: str
    labels: list[str]  # the likeliest, or those more likely than not; none if nothing on the page is familiar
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
    """`labels` is a folder with a folder for each class, or a table that names pages of `db`."""
    [source], chosen, gatherer = source_paths(labels), Method.named(method) if method else None, Gatherer()
    if not 0 <= random_seed < 2**32:
        raise SettingsError("random-seed: it must be from 0 to 4294967295.")
    if out:
        check_destination(Path(out), storage.MARKERS)
    with Parser() as parser:
        if source.is_dir():
            await gatherer.read(in_turn(pages_in_folders(source)), parser, progress)
        elif not db:
            raise SettingsError("A table of labels needs the database that holds its pages.")
        else:
            async with Store(db) as store, store.transaction():
                names = await PageNames.of(store)
                named = read_labels(source, lambda name: names.find(name, beside=source.parent))
                await gatherer.read(stored_pages(store, dict(sorted(named.items()))), parser, progress)
    gatherer.check(source)
    validator = Validator(examples := gatherer.examples(), random_seed, progress)
    classifier, quality = validator.finish(chosen := chosen or validator.choose())
    facts = {"method": str(chosen), "pages": len(examples.wanted), "labels": len(examples.labels)}
    facts |= {"micro F1": round(quality.micro_f1, 3), "macro F1": round(quality.macro_f1, 3)}
    classifier = replace(classifier, hints=gatherer.hints((await load_model()).vocabulary.idf_of), facts=facts)
    if out:
        storage.save_classifier(classifier, Path(out))
    return Training(classifier, str(chosen), quality, validator.tried, gatherer.skipped, gatherer.unlabelled)


async def classify(classifier: Classifier, db: Db, progress: OnProgress = silent) -> AsyncIterator[Prediction]:
    """Every page of the database, in the order of their URLs."""
    with Parser() as parser:
        async with Store(db) as store, store.transaction():
            titles, urls = await store.pages.titles(), await store.pages.urls()
            for first in range(0, len(urls), PAGES_AT_ONCE):
                batch = urls[first : first + PAGES_AT_ONCE]
                traits = await stored_page_counts(store, parser, batch)
                chances = classifier.probabilities(traits)
                said = decisions(chances, classifier.exclusive) & classifier.knows(traits)[:, None]
                for url, row, own in zip(batch, chances.tolist(), said, strict=True):
                    by_label = dict(zip(classifier.labels, row, strict=True))
                    chosen = [label for label, is_said in zip(classifier.labels, own, strict=True) if is_said]
                    yield Prediction(url, titles[url], sorted(chosen, key=lambda it: -by_label[it]), by_label)
                progress("Classifying", first + len(batch), len(urls))
