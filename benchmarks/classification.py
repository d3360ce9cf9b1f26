"""The classifiers on the two collections of the talks that they come from.

python benchmarks/classification.py reuters reuters.tar.xz
python benchmarks/classification.py webkb webkb.jsonl.xz --labels webkb.labels.tsv
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from corpora import read_reuters
from linkscent.classify.examples import ExampleCollector
from linkscent.classify.model_selection import (
    TREE_MODELS,
    CrossValidator,
    Method,
    TrainingSet,
    fit_classifier,
    quality,
    stratified_folds,
)
from linkscent.core.records import RawPage, silent
from linkscent.core.urls import typed_url
from linkscent.parse.sources import read_source
from linkscent.parse.tag_tree import count_page

REUTERS_METHODS = (
    "words terms lsi rel-lsi cd-lsi td-lsi terms+hidden lsi+hidden lsi+modular cd-lsi+modular cd-lsi+hidden+modular"
)
RECALLS, FREQUENT_TOPICS = np.arange(1, 20) / 20, 54
UNIVERSITIES = ("cornell", "texas", "washington", "wisconsin")


def collected(pages) -> TrainingSet:
    collector = ExampleCollector()
    for page, labels in pages:
        collector.add(count_page(page), labels)
    return collector.training_set()


def part(examples: TrainingSet, rows: np.ndarray) -> TrainingSet:
    used = examples.truth[rows].any(axis=0)
    counts = {source: (names, matrix[rows]) for source, (names, matrix) in examples.counts.items()}
    return TrainingSet(list(np.array(examples.labels)[used]), examples.truth[rows][:, used], counts)


def scores_of(classifier, examples: TrainingSet, rows: np.ndarray) -> np.ndarray:
    """Calibrated log odds."""
    names, counts = examples.counts[classifier.features.source]
    column_of = {name: column for column, name in enumerate(names)}
    odds = classifier.log_odds(counts[rows][:, [column_of[name] for name in classifier.features.names]])
    return odds * classifier.calibration[0] + classifier.calibration[1]


def svm(examples: TrainingSet, train_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
    counts = examples.counts["words"][1]
    tfidf = TfidfTransformer(sublinear_tf=True).fit(counts[train_rows])
    machine = OneVsRestClassifier(LinearSVC()).fit(tfidf.transform(counts[train_rows]), examples.truth[train_rows])
    return machine.decision_function(tfidf.transform(counts[test_rows]))


def mean_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """As in the talk: over 19 evenly spaced levels of recall."""
    ranks = np.flatnonzero(truth[np.argsort(-scores, kind="stable")]) + 1
    needed = np.ceil(RECALLS * len(ranks) - 1e-9).astype(int)
    return np.mean(needed / ranks[needed - 1])


def reuters(args) -> None:
    """The 90 topics that both parts of the ModApte split have. Stories with no topic stay in."""
    stories = read_reuters(args.source)
    shared = set.intersection(
        *({it for _, topics, first in stories if first == side for it in topics} for side in (True, False))
    )
    examples = collected(
        (RawPage("https://r.example/", html.encode()), shared & set(topics)) for html, topics, _ in stories
    )
    learned, tested = (np.flatnonzero([first == side for *_, first in stories]) for side in (True, False))
    truth, by_size = examples.truth[tested], np.argsort(-examples.truth[learned].sum(axis=0), kind="stable")
    bands = [*np.split(by_size[:FREQUENT_TOPICS], 3), by_size[FREQUENT_TOPICS:]]
    sizes = [examples.truth[learned][:, band].sum(axis=0) for band in bands]
    print(
        f"{len(learned):,} and {len(tested):,} stories. Break-even, then mean precision of topics with",
        *(f"{it.min()}-{it.max()}" for it in sizes),
        "stories",
    )

    def show(name: str, scores: np.ndarray, began: float) -> None:
        precisions = [np.mean([mean_precision(scores[:, topic], truth[:, topic]) for topic in band]) for band in bands]
        even = quality(examples.labels, truth, scores, False).break_even
        print(
            f"{name:28} {even:.3f}  ",
            *(f"{it:.3f}" for it in precisions),
            f"  {time.process_time() - began:.0f} s",
            flush=True,
        )

    began = time.process_time()
    show("linear SVM", svm(examples, learned, tested), began)
    began, validator = time.process_time(), CrossValidator(part(examples, learned), 0, silent)
    classifier, _ = validator.finish(method := validator.choose())
    show(f"default, which chose {method}", scores_of(classifier, examples, tested), began)
    for method in map(Method.named, REUTERS_METHODS.split()):
        began = time.process_time()
        classifier, columns = fit_classifier(examples, learned, method)
        show(str(method), classifier.log_odds(examples.counts["words"][1][tested][:, columns]), began)


def webkb(args) -> None:
    labels = {typed_url(url): label.split(".") for url, label in map(str.split, args.labels.read_text().splitlines())}
    pages = list({page.url: page for page in read_source(args.source)}.values())
    everything = collected((page, labels[page.url][:1]) for page in pages)
    classes, homes = np.array([labels[page.url] for page in pages]).T
    for title, rows in (
        ("all 7 classes", np.arange(len(pages))),
        ("without other", np.flatnonzero(classes != "other")),
    ):
        examples, folds = part(everything, rows), stratified_folds(everything.truth[rows], 0)
        validator, scores = CrossValidator(examples, 0, silent), np.zeros(examples.truth.shape)
        print(f"{title}, {len(rows):,} pages: micro and macro F1 in five folds, then leaving one university out")
        for fold in np.unique(folds):
            scores[folds == fold] = svm(examples, np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        held = [np.flatnonzero(homes[rows] == home) for home in UNIVERSITIES]
        kept = [np.flatnonzero(homes[rows] != home) for home in UNIVERSITIES]
        truth = examples.truth[np.concatenate(held)]
        elsewhere = np.vstack([svm(examples, *pair) for pair in zip(kept, held, strict=True)])
        show_f1(
            "linear SVM",
            quality(examples.labels, examples.truth, scores, True),
            quality(examples.labels, truth, elsewhere, True),
        )
        chosen = validator.choose()
        for method in dict.fromkeys([*map(Method, ("words", *TREE_MODELS)), chosen]):
            probabilities = []
            for known, unseen in zip(kept, held, strict=True):
                classifier, _ = CrossValidator(part(examples, known), 0, silent).finish(method)
                probabilities.append(scores_of(classifier, examples, unseen))
            name = f"{method}{' (the default)' * (method == chosen)}"
            show_f1(name, validator.finish(method)[1], quality(examples.labels, truth, np.vstack(probabilities), True))


def show_f1(name: str, *found) -> None:
    print(f"  {name:30}", *(f"{it.micro_f1:.3f} {it.macro_f1:.3f}  " for it in found), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=["reuters", "webkb"])
    parser.add_argument("source", type=Path)
    parser.add_argument("--labels", type=Path)
    arguments = parser.parse_args()
    (reuters if arguments.experiment == "reuters" else webkb)(arguments)
