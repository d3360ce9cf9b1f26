import asyncio
import csv
import io
import json
from random import Random

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.metrics import f1_score

from helpers import SUBJECTS, html, invoke, library, store_pages
from linkscent.api import ModelError, SettingsError, SourceError, load_classifier, train_classifier
from linkscent.classify.classifier import save_classifier
from linkscent.classify.examples import ExampleCollector
from linkscent.classify.model_selection import (
    FOLDS,
    REPRESENTATIONS,
    TREE_MODELS,
    CrossValidator,
    Method,
    fit_classifier,
    quality,
    stratified_folds,
)
from linkscent.classify.topic_spotting import relevancy
from linkscent.core.records import RawPage, silent
from linkscent.parse.tag_tree import count_page

WORDS = {subject: words.split() for subject, words in (SUBJECTS | {"ships": "hull mast keel sail deck"}).items()}


def counted(body):
    return count_page(RawPage("https://a.example/", body.encode()))


def collected(pages):
    collector = ExampleCollector()
    for body, labels in pages:
        collector.add(counted(body), labels)
    return collector


@pytest.fixture(scope="module")
def overlapping():
    rng = Random(0)
    labels = [rng.sample(sorted(WORDS), rng.choice([1, 1, 2])) for _ in range(60)]
    return collected(
        (html("", " ".join(word for it in own for word in rng.sample(WORDS[it], 4))), own) for own in labels
    )


@pytest.mark.parametrize(
    "name", [*REPRESENTATIONS, *TREE_MODELS, "lsi+hidden", "cd-lsi+modular", "terms+hidden+modular"]
)
def test_every_method_spots_overlapping_topics_and_is_saved_whole(overlapping, name, tmp_path, model):
    examples = overlapping.training_set()
    classifier, _ = fit_classifier(examples, np.arange(60), Method.named(name))
    pages = [counted(html("", text)).counts for text in ("owl hawk eagle beak", "mast keel sail flour yeast oven rye")]
    probabilities = classifier.probabilities(pages)
    assert examples.labels == ["birds", "bread", "ships", "trains"]
    assert (probabilities[0].argmax(), set(probabilities[1].argsort()[-2:])) == (0, {1, 2})
    classifier.hints.update(overlapping.hints(model.vocabulary.idf_of))
    save_classifier(classifier, tmp_path)
    np.testing.assert_array_equal(load_classifier(tmp_path).probabilities(pages), probabilities)


def test_validation_chooses_a_model_of_structure_when_only_structure_differs():
    rng, pages = Random(0), []
    for number in range(20):
        first, second = (" ".join(rng.sample(WORDS["birds"], 3)) for _ in range(2))
        body = f"<ul><li>{first}<li>{second}</ul>" if number % 2 else f"<p>{first}<p>{second}"
        pages.append((body, ["list" if number % 2 else "prose"]))
    validator = CrossValidator(collected(pages).training_set(), 0, silent)
    method = validator.choose()
    assert (method.base in TREE_MODELS, validator.finish(method)[1].micro_f1) == (True, 1)
    assert validator.finish(Method("words"))[1].micro_f1 < 0.8


def test_the_relevancy_score_is_the_talks():
    content, truth = (
        csr_array(np.array([[1, 0], [1, 1], [0, 1], [0, 1]], np.float32)),
        np.array([[1, 1, 0, 0]], bool).T,
    )
    np.testing.assert_allclose(relevancy(content, truth)[:, 0], np.log([7, 4 / 7]), rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_quality_and_folds(seed):
    rng = np.random.default_rng(seed)
    truth, probabilities = rng.random((50, 3)) < [0.5, 0.3, 0.2], rng.random((50, 3))
    found = quality("abc", truth, probabilities, False)
    assert [found.micro_f1, found.macro_f1] == pytest.approx(
        [f1_score(truth, probabilities >= 0.5, average=it) for it in ("micro", "macro")]
    )
    assert quality("abc", truth, truth + probabilities / 2, False).break_even == 1
    rarest = np.bincount(stratified_folds(truth, seed)[truth[:, truth.sum(axis=0).argmin()]], minlength=FOLDS)
    assert np.ptp(rarest) <= 1


def test_the_command_learns_from_a_table_labels_every_page_and_saves(db, tmp_path):
    store_pages(db, library() | {"/new": html("=Rye", "flour yeast dough oven")})
    rows = [f"a.example/{subject}/{at};{subject.upper() if at else subject}" for subject in SUBJECTS for at in range(8)]
    (tmp_path / "labels.csv").write_bytes("\r\n".join(["My labels", "", "Page;Class", *rows]).encode("utf-8-sig"))

    def run(*arguments):
        return invoke("classify", *arguments, "--db", db)

    done = run(tmp_path / "labels.csv", "--method", "words", "--save", tmp_path / "saved")
    table = {row["url"]: row for row in csv.DictReader(io.StringIO(done.stdout))}
    assert "Micro F1 1.000" in done.stderr
    assert table.pop("https://a.example/new")["title"] == "'=Rye"
    assert [row["label"] for row in table.values()] == [url.split("/")[3] for url in table]
    again = [json.loads(line) for line in run(tmp_path / "saved", "--format", "jsonl").stdout.splitlines()]
    assert [row["labels"] for row in again if row["url"] in table] == [[row["label"]] for row in table.values()]
    (tmp_path / "saved" / "arrays.npz").write_bytes(b"cut")
    with pytest.raises(ModelError, match="damaged"):
        load_classifier(tmp_path / "saved")


def test_folders_are_classes_and_a_page_in_two_has_both(tmp_path):
    for path, body in library(4).items():
        (tmp_path / path.split("/")[1]).mkdir(exist_ok=True)
        (tmp_path / f"{path[1:]}.html").write_text(body)
    (tmp_path / "birds" / "copy.html").write_text(body)
    training = asyncio.run(train_classifier(tmp_path, method="generative"))
    assert {label: it.pages for label, it in training.quality.by_label.items()} == {"birds": 5, "bread": 4, "trains": 4}
    assert not training.classifier.exclusive


@pytest.mark.parametrize(
    ("labels", "message"),
    [("aaaaaa", "only the class 'a'"), ("aaaab", "at least 3 pages.*'b' has 1"), ("abcdef", "6 labels for 6 pages")],
)
def test_labels_that_cannot_be_learned_from_are_named(labels, message):
    with pytest.raises(SourceError, match=message):
        collected(("<p>owl", [label]) for label in labels).check("labels.csv")


def test_an_unknown_page_method_or_destination_is_named_before_training(db, tmp_path):
    store_pages(db, library(1))
    (labels := tmp_path / "labels.tsv").write_text("a.example/birds/0\tx\na.example/none\ty\n")
    with pytest.raises(SourceError, match=r"line 2: there is no page 'a.example/none'"):
        asyncio.run(train_classifier(labels, db))
    with pytest.raises(SettingsError, match="no method 'fisher"):
        asyncio.run(train_classifier(labels, db, method="fisher+hidden"))
    with pytest.raises(SettingsError, match="is not a classifier"):
        asyncio.run(train_classifier(labels, db, out=tmp_path))
