"""What a crawl looks for: a phrase, and example pages, a classifier's label or the user's own relevance function."""

import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from linkscent.classify.classifier import Classifier, load_classifier
from linkscent.classify.examples import read_all
from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.records import RawPage
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import is_web
from linkscent.crawl.encoder_choice import is_latin
from linkscent.model.factor_model import Model
from linkscent.parse.sandbox import SandboxedParser
from linkscent.parse.sources import read_source
from linkscent.parse.tag_tree import shared_words
from linkscent.ranking.multilingual_relevance import MultilingualRelevance
from linkscent.ranking.phrase import read_phrase
from linkscent.ranking.query import Query
from linkscent.ranking.relevance import (
    ClassifierRelevance,
    ExamplePage,
    ExampleRelevance,
    FunctionRelevance,
    PhraseRelevance,
    RelevanceFunction,
    RelevanceModel,
)
from linkscent.text.encoder import Encoder
from linkscent.text.tokens import terms

MAX_EXAMPLES = 200
MAX_LABELS_SHOWN = 20
Notify = Callable[[str], None]


@dataclass(frozen=True)
class CrawlTarget:
    """The part that needs no request, so that a mistake in it is found before anything is made."""

    settings: CrawlSettings
    files: Mapping[str, Sequence[RawPage]]  # the pages of each example that is a file or a folder
    classifier: Classifier | None
    label: str
    function: RelevanceFunction | None

    @classmethod
    def read(cls, settings: CrawlSettings, function: RelevanceFunction | None) -> Self:
        ways = {"--like": settings.like, "--classifier": settings.classifier, "--relevance": function}
        given = [option for option, value in ways.items() if value]
        if settings.phrase or not given:
            read_phrase(settings.phrase)
        if len(given) > 1:
            raise SettingsError(f"Give {given[0]} or {given[1]}, not both.")
        if settings.label and not settings.classifier:
            raise SettingsError("--label chooses among a classifier's labels, so it needs --classifier.")
        if both := set(settings.like) & set(settings.unlike):
            raise SettingsError(f"{min(both)} is both liked and unliked.")
        files = _read_example_files(settings)
        if not settings.classifier:
            return cls(settings, files, None, "", function)
        classifier = load_classifier(settings.classifier)
        return cls(settings, files, classifier, _label(classifier, settings.label), None)

    def examples(self, downloaded: Mapping[str, RawPage], parser: SandboxedParser, notify: Notify) -> list[ExamplePage]:
        """One without words is left out, unless no liked one remains. A page that is liked and unliked is unliked."""
        examples: dict[str, ExamplePage] = {}
        useless = []
        for name in (*self.settings.like, *self.settings.unlike):
            pages = self.files[name] if name in self.files else [downloaded[name]]
            for page, found in zip(pages, read_all(parser, pages), strict=True):
                shown = page.url if is_web(page.url) or len(pages) > 1 else name
                if isinstance(found, UnreadablePageError):
                    useless.append(f"The example {shown} can't be read: {found}")
                elif not terms(found.document.text):
                    useless.append(f"The example {shown} has no words to learn from")
                else:
                    examples[page.url] = ExamplePage(*found, liked=name in self.settings.like)
        if self.settings.like and not any(example.liked for example in examples.values()):
            raise SourceError(f"{useless[0]}." if useless else "Every liked page is also unliked.")
        for problem in useless:
            notify(f"{problem}, so it is left out.")
        return list(examples.values())

    def query(self, examples: Sequence[ExamplePage], model: Model, encoder: Encoder | None, notify: Notify) -> Query:
        """Without a phrase, the words that the examples share stand in for one."""
        if self.classifier:
            words, *titles = self.classifier.hints[self.label]
            words = f"{self.label.replace('_', ' ')} {words}"
        else:
            liked = [example.document for example in examples if example.liked]
            words, titles = shared_words(liked, model.vocabulary.idf_of), [document.title for document in liked]
        phrase = self.settings.phrase or (words if terms(words) else None)
        if phrase is None:
            notify("With no phrase, the crawl has little to choose its first links by. Give one if you can.")
        elif not self.settings.phrase:
            notify(f'Links are first judged by the words "{words}". A phrase of your own would replace them.')
            if encoder and encoder.is_english_only and not is_latin(words):
                encoder = None
        query = Query(phrase, model, encoder, titles, self.settings.listings)
        if self.settings.phrase and query.unknown_words and not encoder:
            notify(f"The model doesn't know {', '.join(query.unknown_words)}; word matches steer for that.")
        return query

    def relevance(self, query: Query, examples: Sequence[ExamplePage]) -> RelevanceModel:
        if self.function:
            return FunctionRelevance(self.function, query)
        if self.classifier:
            return ClassifierRelevance(self.classifier, self.label)
        if self.settings.like:
            return ExampleRelevance(query, examples)
        is_multilingual = query.encoder and query.encoder.is_multilingual
        return MultilingualRelevance(query) if is_multilingual else PhraseRelevance(query)

    def fingerprint(self, examples: Sequence[ExamplePage]) -> int:
        """Changes when the examples or the classifier do, whatever their files are called."""
        contents = sorted(json.dumps([example.liked, example.counts]) for example in examples)
        weights = self.classifier.network.weights.tobytes() if self.classifier else b""
        return zlib.crc32(json.dumps([contents, self.label]).encode() + weights)


def _read_example_files(settings: CrawlSettings) -> dict[str, list[RawPage]]:
    files, room = {}, MAX_EXAMPLES - len(settings.example_urls)
    for name in (name for name in (*settings.like, *settings.unlike) if not is_web(name)):
        files[name] = list(islice(read_source(Path(name)), max(room, 0) + 1))
        if not files[name]:
            raise SourceError(f"There are no HTML, Markdown, text or PDF pages in {name}.")
        room -= len(files[name])
    if room < 0:
        raise SettingsError(f"That is over the limit of {MAX_EXAMPLES} examples. Train a classifier on so many.")
    return files


def _label(classifier: Classifier, name: str) -> str:
    labels = {label.casefold(): label for label in classifier.labels}
    if name.casefold() in labels:
        return labels[name.casefold()]
    if not name and len(labels) == 1:
        return classifier.labels[0]
    problem = f"The classifier has no label '{name}'" if name else "Say which label to look for, with --label"
    more = ", ..." if len(labels) > MAX_LABELS_SHOWN else ""
    raise SettingsError(f"{problem}. It has {', '.join(classifier.labels[:MAX_LABELS_SHOWN])}{more}.")
