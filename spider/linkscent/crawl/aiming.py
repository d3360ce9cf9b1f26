"""What a crawl aims at: a phrase, example pages, a classifier's label, and the user's feedback."""

import json
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from linkscent.classify.classifier import Classifier
from linkscent.classify.examples import read_all, stored_page_counts
from linkscent.classify.storage import load_classifier
from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.records import RawPage
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import is_web
from linkscent.corpus.feedback import Judgements
from linkscent.model.factor_model import Model
from linkscent.parse.sandbox import Parser
from linkscent.parse.sources import read_source
from linkscent.parse.tag_tree import PageCounts, shared_words
from linkscent.ranking.feedback import MAX_PAGES
from linkscent.ranking.query import Query, phrase_terms
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.relevance import ClassifierTaste, Example
from linkscent.store import Store
from linkscent.text.encoder import Encoder, is_latin
from linkscent.text.tokens import terms

MAX_EXAMPLES = 200


@dataclass(frozen=True)
class Aim:
    """The part that needs no request, so that a mistake in it is found before anything is made."""

    settings: CrawlSettings
    files: Mapping[str, Sequence[RawPage]]  # the pages of each example that is a file or a folder
    classifier: Classifier | None
    label: str

    @classmethod
    def read(cls, settings: CrawlSettings) -> Self:
        if settings.phrase or not (settings.like or settings.classifier):
            phrase_terms(settings.phrase)
        if settings.classifier and settings.like:
            raise SettingsError("Give --like or --classifier, not both.")
        if settings.label and not settings.classifier:
            raise SettingsError("--label chooses among a classifier's labels, so it needs --classifier.")
        if both := set(settings.like) & set(settings.unlike):
            raise SettingsError(f"{min(both)} is both liked and unliked.")
        files, room = {}, MAX_EXAMPLES - len(settings.example_urls)
        for name in (name for name in (*settings.like, *settings.unlike) if not is_web(name)):
            files[name] = [page for page, _ in zip(read_source(Path(name)), range(max(room, 0) + 1), strict=False)]
            if not files[name]:
                raise SourceError(f"There are no HTML, Markdown, text or PDF pages in {name}.")
            room -= len(files[name])
        if room < 0:
            raise SettingsError(f"That is over the limit of {MAX_EXAMPLES} examples. Train a classifier on so many.")
        classifier = load_classifier(settings.classifier) if settings.classifier else None
        return cls(settings, files, classifier, _label(classifier, settings.label) if classifier else "")

    def examples(self, fetched: Mapping[str, RawPage], parser: Parser, tell: Callable[[str], None]) -> list[Example]:
        """One that says nothing is left out, unless no liked one remains. Of a page's two verdicts, unliked stands."""
        examples, useless = dict[str, Example](), []
        for name in (*self.settings.like, *self.settings.unlike):
            pages = self.files[name] if name in self.files else [fetched[name]]
            for page, found in zip(pages, read_all(parser, pages), strict=True):
                shown = page.url if is_web(page.url) or len(pages) > 1 else name
                if isinstance(found, UnreadablePageError):
                    useless.append(f"The example {shown} can't be read: {found}")
                elif not terms(found.document.text):
                    useless.append(f"The example {shown} has no words to learn from")
                else:
                    examples[page.url] = Example(*found, name in self.settings.like)
        if self.settings.like and not any(example.liked for example in examples.values()):
            raise SourceError(f"{useless[0]}." if useless else "Every liked page is also unliked.")
        for problem in useless:
            tell(f"{problem}, so it is left out.")
        return list(examples.values())

    def topic(
        self, examples: Sequence[Example], model: Model, encoder: Encoder | None, tell: Callable[[str], None]
    ) -> Query:
        """Without a phrase, the words that the examples share stand in for one."""
        if self.classifier:
            words, *titles = self.classifier.hints[self.label]
            words = f"{self.label.replace('_', ' ')} {words}"
        else:
            liked = [example.document for example in examples if example.liked]
            words, titles = shared_words(liked, model.vocabulary.idf_of), [document.title for document in liked]
        phrase = self.settings.phrase or (words if terms(words) else "page")
        if not self.settings.phrase:
            tell(f'Links are first judged by the words "{phrase}". A phrase of your own would replace them.')
        topic = Query(phrase, model, encoder if self.settings.phrase or is_latin(phrase) else None, titles)
        if self.settings.phrase and topic.unknown_words and not encoder:
            tell(f"The model doesn't know {', '.join(topic.unknown_words)}; word matches steer for that.")
        return topic


def _label(classifier: Classifier, name: str) -> str:
    labels = {label.casefold(): label for label in classifier.labels}
    if found := labels.get(name.casefold()) or (not name and len(labels) == 1 and classifier.labels[0]):
        return found
    problem = f"The classifier has no label '{name}'" if name else "Say which label to look for, with --label"
    raise SettingsError(f"{problem}. It has {', '.join(classifier.labels[:20])}{', ...' * (len(labels) > 20)}.")


async def make_learner(
    aim: Aim, examples: Sequence[Example], topic: Query, store: Store, parser: Parser, without: Collection[str]
) -> Ranker:
    learner = Ranker(topic, without)
    if aim.classifier:
        learner.taste = ClassifierTaste(aim.classifier, list(aim.classifier.labels).index(aim.label))
    elif any(example.liked for example in examples):
        learner.take_examples(examples)
    verdicts = Judgements(await store.feedback.all()).verdicts(aim.settings.subject)
    documents = [document async for document in store.pages.documents(list(verdicts)[-MAX_PAGES:])]
    traits = await stored_page_counts(store, parser, [it.url for it in documents]) if learner.taste else None
    marked = [
        Example(document, traits[at] if traits else PageCounts({}, {}), verdicts[document.url])
        for at, document in enumerate(documents)
    ]
    learner.guide(verdicts, [*marked, *(example for example in examples if not example.liked)])
    return learner


def fingerprint(aim: Aim, examples: Sequence[Example]) -> int:
    """Changes when what is wanted does, whatever the files are called."""
    said = sorted(json.dumps([example.liked, example.traits]) for example in examples)
    weights = aim.classifier.network.weights.tobytes() if aim.classifier else b""
    return zlib.crc32(json.dumps([said, aim.label]).encode() + weights)
