"""Reads labelled pages: from a table that names stored pages, or from one folder a class."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linkscent.classify.classifier import Hint, Source, is_classifier
from linkscent.classify.model_selection import TrainingSet
from linkscent.core.errors import SourceError, UnreadablePageError
from linkscent.core.records import OnProgress, RawPage
from linkscent.parse.sandbox import SandboxedParser
from linkscent.parse.sources import documents_in, read_source
from linkscent.parse.tables import plain_label
from linkscent.parse.tag_tree import CountedPage, PageCounts, count_page, shared_words
from linkscent.store import Store
from linkscent.text.tfidf import CountMatrix

MIN_PAGES, MAX_LABELS, MAX_LABEL_LENGTH = 3, 500, 100
PAGES_AT_ONCE = 32
HINT_PAGES = 20


class LabelledPage(NamedTuple):
    page: RawPage
    labels: Sequence[str]


async def stored_pages(store: Store, labels: Mapping[str, Sequence[str]]) -> AsyncIterator[LabelledPage]:
    for url, page_labels in labels.items():
        if stored := await store.pages.received(url):
            yield LabelledPage(stored[0], page_labels)


async def pages_in_folders(folder: Path) -> AsyncIterator[LabelledPage]:
    """A page that is in several folders has all their labels."""
    classes = _class_folders(folder)
    labels = defaultdict(list)
    for subfolder in classes:
        if not (bodies := [hash(page.body) for page in read_source(subfolder)]):
            raise SourceError(f"There are no HTML, Markdown, text or PDF pages in {subfolder}.")
        for body in bodies:
            labels[body].append(plain_label(subfolder.name))
    for page in (page for subfolder in classes for page in read_source(subfolder)):
        if found := labels.pop(hash(page.body), None):
            yield LabelledPage(page, found)


def _class_folders(folder: Path) -> list[Path]:
    classes = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__")))
    classes = [path for path in classes if not is_classifier(path)]
    if loose := [path for path in documents_in(folder) if path.parent == folder and path.stem.lower() != "readme"]:
        raise SourceError(
            f"{loose[0]} is in no class's folder. Give {folder} one folder for each class, with its pages."
        )
    return classes


def read_all(parser: SandboxedParser, pages: Iterable[RawPage]) -> Iterator[CountedPage | UnreadablePageError]:
    waiting = iter(pages)
    while batch := list(islice(waiting, PAGES_AT_ONCE)):
        yield from parser.run_all([(count_page, page) for page in batch])


async def stored_page_counts(store: Store, parser: SandboxedParser, urls: Iterable[str]) -> list[PageCounts]:
    """Return the counts of stored pages. Those of a page that can't be read are empty."""
    pages = [it.page async for it in stored_pages(store, dict.fromkeys(urls, ()))]
    found = await asyncio.to_thread(list, read_all(parser, pages))
    return [PageCounts({}, {}) if isinstance(it, UnreadablePageError) else it.counts for it in found]


class ExampleCollector:
    """Counts labelled pages one at a time, and builds the training set."""

    def __init__(self) -> None:
        self.skipped: dict[str, str] = {}  # the reason for each URL
        self._counts: dict[Source, CountMatrix] = {"words": CountMatrix(), "tree": CountMatrix()}
        self._labels: list[set[str]] = []
        self._spellings: dict[str, str] = {}  # labels that differ only in case are one
        self._samples: defaultdict[str, list[CountedPage]] = defaultdict(list)

    async def read(self, pages: AsyncIterator[LabelledPage], parser: SandboxedParser, progress: OnProgress) -> None:
        while batch := [it for _ in range(PAGES_AT_ONCE) if (it := await anext(pages, None))]:
            for (page, labels), found in zip(batch, read_all(parser, [it.page for it in batch]), strict=True):
                if isinstance(found, UnreadablePageError):
                    self.skipped[page.url] = str(found)
                else:
                    self.add(found, labels)
            progress("Reading labelled pages", len(self._labels), None)

    def add(self, page: CountedPage, labels: Iterable[str]) -> None:
        for source, counts in self._counts.items():
            counts.add(getattr(page.counts, source))
        self._labels.append({self._spellings.setdefault(label.casefold(), label) for label in labels})
        for label in self._labels[-1]:
            if len(self._samples[label]) < HINT_PAGES:
                self._samples[label].append(page)

    def hints(self, idf: Callable[[str], float]) -> dict[str, Hint]:
        return {
            label: [shared_words([it.document for it in pages], idf), *(it.document.title[:100] for it in pages)]
            for label, pages in self._samples.items()
        }

    @property
    def unlabelled(self) -> int:
        return self._labels.count(set())

    def training_set(self) -> TrainingSet:
        labels = sorted(self._spellings.values())
        truth = np.array([[label in own for label in labels] for own in self._labels], bool)
        counts = {source: (counted.names, counted.matrix()) for source, counted in self._counts.items()}
        return TrainingSet(labels, truth, counts)

    def check(self, where: Path) -> None:
        sizes, unlabelled = Counter(label for own in self._labels for label in own), self.unlabelled
        if len(sizes) > MAX_LABELS or (len(sizes) > 2 and max(sizes.values()) == 1):
            found = f"{len(sizes):,} labels for {len(self._labels):,} pages"
            raise SourceError(f"{where} has {found}. A label must have several pages, and the limit is {MAX_LABELS}.")
        if len(sizes) < 2 and unlabelled < MIN_PAGES:
            only = f"only the class '{next(iter(sizes))}'" if sizes else "no class"
            raise SourceError(
                f"{where} has {only}. Add pages of another; or to crawl for more like these, use `crawl --like`."
            )
        if not sizes:
            raise SourceError(f"{where} has no labels.")
        # Where labels overlap, some are bound to be rare, and they harm no other.
        few = sorted(label for label, size in sizes.items() if size < MIN_PAGES)
        if few and (len(few) == len(sizes) or all(len(own) <= 1 for own in self._labels)):
            named = ", ".join(f"'{label[:MAX_LABEL_LENGTH]}' has {sizes[label]}" for label in few[:5])
            raise SourceError(f"Each class needs at least {MIN_PAGES} pages. In {where}, {named}.")
