"""The classifiers on the two collections of the talks that they come from.

python benchmarks/classifying.py reuters reuters.tar.xz
python benchmarks/classifying.py webkb webkb.jsonl.xz --labels webkb.labels.tsv
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from corpora import read_reuters
from linkscent.classify.classifier import TREES, Examples, Method, train
from linkscent.classify.cross_validation import Validator, deal_folds, quality
from linkscent.classify.examples import Gatherer
from linkscent.core.progress import silent
from linkscent.core.records import RawPage
from linkscent.core.urls import typed_url
from linkscent.parse.sources import read_source
from linkscent.parse.tag_tree import describe_page

REUTERS_METHODS = (
    "words terms lsi rel-lsi cd-lsi td-lsi terms+hidden lsi+hidden lsi+modular cd-lsi+modular cd-lsi+hidden+modular"
)
RECALLS, FREQUENT_TOPICS = np.arange(1, 20) / 20, 54
UNIVERSITIES = ("cornell", "texas", "washington", "wisconsin")


def gathered(pages) -> Examples:
    gatherer = Gatherer()
    for page, labels in pages:
        gatherer.add(describe_page(page), labels)
    return gatherer.examples()


def part(examples: Examples, rows: np.ndarray) -> Examples:
    used = examples.wanted[rows].any(axis=0)
    counts = {source: (names, matrix[rows]) for source, (names, matrix) in examples.counts.items()}
    return Examples(list(np.array(examples.labels)[used]), examples.wanted[rows][:, used], counts)


def scores_of(classifier, examples: Examples, rows: np.ndarray) -> np.ndarray:
    """Calibrated log odds."""
    names, counts = examples.counts[classifier.features.source]
    column_of = {name: column for column, name in enumerate(names)}
    odds = classifier.odds(counts[rows][:, [column_of[name] for name in classifier.features.names]])
    return odds * classifier.calibration[0] + classifier.calibration[1]


def svm(examples: Examples, train_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
    counts = examples.counts["words"][1]
    tfidf = TfidfTransformer(sublinear_tf=True).fit(counts[train_rows])
    machine = OneVsRestClassifier(LinearSVC()).fit(tfidf.transform(counts[train_rows]), examples.wanted[train_rows])
    return machine.decision_function(tfidf.transform(counts[test_rows]))


def mean_precision(scores: np.ndarray, wanted: np.ndarray) -> float:
    """As in the talk: over 19 evenly spaced levels of recall."""
    ranks = np.flatnonzero(wanted[np.argsort(-scores, kind="stable")]) + 1
    needed = np.ceil(RECALLS * len(ranks) - 1e-9).astype(int)
    return np.mean(needed / ranks[needed - 1])


def reuters(args) -> None:
    """The 90 topics that both parts of the ModApte split have. Stories with no topic stay in."""
    stories = read_reuters(args.source)
    shared = set.intersection(
        *({it for _, topics, first in stories if first == side for it in topics} for side in (True, False))
    )
    examples = gathered(
        (RawPage("https://r.example/", html.encode()), shared & set(topics)) for html, topics, _ in stories
    )
    learned, tested = (np.flatnonzero([first == side for *_, first in stories]) for side in (True, False))
    wanted, by_size = examples.wanted[tested], np.argsort(-examples.wanted[learned].sum(axis=0), kind="stable")
    bands = [*np.split(by_size[:FREQUENT_TOPICS], 3), by_size[FREQUENT_TOPICS:]]
    sizes = [examples.wanted[learned][:, band].sum(axis=0) for band in bands]
    print(
        f"{len(learned):,} and {len(tested):,} stories. Break-even, then mean precision of topics with",
        *(f"{it.min()}-{it.max()}" for it in sizes),
        "stories",
    )

    def show(name: str, scores: np.ndarray, began: float) -> None:
        precisions = [np.mean([mean_precision(scores[:, topic], wanted[:, topic]) for topic in band]) for band in bands]
        even = quality(examples.labels, wanted, scores, False).break_even
        print(
            f"{name:28} {even:.3f}  ",
            *(f"{it:.3f}" for it in precisions),
            f"  {time.process_time() - began:.0f} s",
            flush=True,
        )

    began = time.process_time()
    show("linear SVM", svm(examples, learned, tested), began)
    began, validator = time.process_time(), Validator(part(examples, learned), 0, silent)
    classifier, _ = validator.finish(method := validator.choose())
    show(f"default, which chose {method}", scores_of(classifier, examples, tested), began)
    for method in map(Method.named, REUTERS_METHODS.split()):
        began = time.process_time()
        classifier, columns = train(examples, learned, method)
        show(str(method), classifier.odds(examples.counts["words"][1][tested][:, columns]), began)


def webkb(args) -> None:
    labels = {typed_url(url): label.split(".") for url, label in map(str.split, args.labels.read_text().splitlines())}
    pages = list({page.url: page for page in read_source(args.source)}.values())
    everything = gathered((page, labels[page.url][:1]) for page in pages)
    classes, homes = np.array([labels[page.url] for page in pages]).T
    for title, rows in (
        ("all 7 classes", np.arange(len(pages))),
        ("without other", np.flatnonzero(classes != "other")),
    ):
        examples, folds = part(everything, rows), deal_folds(everything.wanted[rows], 0)
        validator, scores = Validator(examples, 0, silent), np.zeros(examples.wanted.shape)
        print(f"{title}, {len(rows):,} pages: micro and macro F1 in five folds, then leaving one university out")
        for fold in np.unique(folds):
            scores[folds == fold] = svm(examples, np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        held = [np.flatnonzero(homes[rows] == home) for home in UNIVERSITIES]
        kept = [np.flatnonzero(homes[rows] != home) for home in UNIVERSITIES]
        truth = examples.wanted[np.concatenate(held)]
        elsewhere = np.vstack([svm(examples, *pair) for pair in zip(kept, held, strict=True)])
        show_f1(
            "linear SVM",
            quality(examples.labels, examples.wanted, scores, True),
            quality(examples.labels, truth, elsewhere, True),
        )
        chosen = validator.choose()
        for method in dict.fromkeys([*map(Method, ("words", *TREES)), chosen]):
            chances = []
            for known, unseen in zip(kept, held, strict=True):
                classifier, _ = Validator(part(examples, known), 0, silent).finish(method)
                chances.append(scores_of(classifier, examples, unseen))
            name = f"{method}{' (the default)' * (method == chosen)}"
            show_f1(name, validator.finish(method)[1], quality(examples.labels, truth, np.vstack(chances), True))


def show_f1(name: str, *found) -> None:
    print(f"  {name:30}", *(f"{it.micro_f1:.3f} {it.macro_f1:.3f}  " for it in found), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiment", choices=["reuters", "webkb"])
    parser.add_argument("source", type=Path)
    parser.add_argument("--labels", type=Path)
    arguments = parser.parse_args()
    (reuters if arguments.experiment == "reuters" else webkb)(arguments)
