"""The encoder is spared what is plainly off topic, and static embeddings stand in for it."""

from dataclasses import replace

import numpy as np
import pytest

from helpers import BIRDS, BREAD, TRAINS
from linkscent.core.records import Document, Link
from linkscent.ranking.link_features import extract_link_features
from linkscent.ranking.links import ESTIMATE_LENGTH, VECTOR_SCALE, LinkBatch, SourcePage
from linkscent.ranking.page_features import extract_page_features
from linkscent.ranking.query import Query
from linkscent.text.encoder import Encoder

PAGES = [Document(f"https://a.example/{at}", "Notes", text) for at, text in enumerate([BIRDS, TRAINS, BREAD])]


@pytest.fixture(scope="module")
def encoder(encoder_folder):
    return Encoder(encoder_folder)


def without_estimates(query):
    query.estimator = None
    return query


def test_an_estimate_is_near_the_encoders_vector_whatever_its_batch(encoder):
    texts = [BIRDS, TRAINS, BREAD, "install the compiler", "kubernetes"]
    estimates = encoder.estimate([*texts, "", "\0\ud800é " * 10**5])
    cosines = estimates[: len(texts)] @ encoder.encode(texts, alone=True).T
    assert list(cosines.argmax(axis=1)) == [0, 1, 2, 3, 4]
    assert cosines.diagonal().min() > 0.7
    assert np.linalg.norm(estimates, axis=1) == pytest.approx(1)
    assert list(encoder.estimate([TRAINS])[0]) == list(estimates[1])


@pytest.mark.parametrize("phrase", ["birds of prey", "falconry"])
def test_a_page_that_may_be_on_topic_is_encoded_and_the_others_are_estimated(model, encoder, phrase):
    pages = extract_page_features(Query(phrase, model, encoder), PAGES)
    exact = extract_page_features(without_estimates(Query(phrase, model, encoder)), PAGES)
    assert pages[0] == exact[0]
    assert all(0.7 < cosine < 0.99 for cosine in (pages["vector"] * exact["vector"]).sum(axis=1)[1:])
    assert pages["margin"] == pytest.approx(exact["margin"], abs=0.15)
    assert pages[1] == extract_page_features(Query(phrase, model, encoder), PAGES[1:2])[0]


def test_a_crawl_by_example_encodes_every_page(model, encoder):
    pages = extract_page_features(Query("birds", model, encoder, ["Barn owl"]), PAGES)
    exact = extract_page_features(without_estimates(Query("birds", model, encoder)), PAGES)
    assert (pages["vector"] == exact["vector"]).all()


@pytest.mark.parametrize(("estimate", "encoded"), [(False, [1, 1, 1, 1, 1, 1]), (True, [0, 1, 1, 0, 1, 0])])
def test_near_links_are_encoded_and_so_is_each_pages_best(model, encoder, estimate, encoded):
    query = Query("birds of prey", model, encoder)
    anchors = [["Tax returns", "Eagles and hawks", "Predatory birds", "Sourdough"], ["Forests", "Invoice numbers"]]
    found = [tuple(Link(f"https://a.example/{it}", "", it, None) for it in own) for own in anchors]
    sources = [SourcePage(replace(page, links=own), own, 0) for page, own in zip(PAGES[:2], found, strict=True)]
    links = extract_link_features(LinkBatch(query, sources, extract_page_features(query, PAGES[:2]), True, estimate))
    lengths = np.linalg.norm(links["vector"] / VECTOR_SCALE, axis=1)
    assert lengths == pytest.approx(np.where(encoded, 1, ESTIMATE_LENGTH), abs=0.02)


@pytest.mark.parametrize(
    ("text", "english"),
    [
        (f"{BIRDS} {TRAINS} {BREAD} It is one of the things that we have to do when they are here.", 1),
        ("Het was in de zomer dat we over de dijk liepen, en hij had me gevraagd of het al te laat is. " * 5, -1),
        ("Was will er also in der Stadt, wenn am Abend so viele Leute an den Fluss gehen? " * 5, -1),
        ("a i t s", 0),
    ],
)
def test_words_that_other_languages_share_do_not_make_a_page_english(model, encoder, text, english):
    page = Document("https://a.example/", "", text)
    assert extract_page_features(Query("birds", model, encoder), [page])["english"] == english
