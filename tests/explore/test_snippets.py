"""Phrases and accents, in what is found and in its snippets."""

import asyncio

import pytest

from helpers import html, library, store_pages
from linkscent.api import Collection
from linkscent.explore.search import METHODS

PAGES = {
    "/york": html("York", "Jórvík was a Viking town with a railway, and Brontë drank thé there. Мой дом. かぎ"),
    "/vikings": html("Vikings", "Jorvik had Viking kings and a harbour, says Bronte. Мои дома. かき"),
    "/saga": html(
        "Saga", "Ice lay on the sea. Sea birds nest on ice. " * 150 + "In St. Kilda the sea ice melts. The end."
    ),
    "/hamlet": html(
        "Hamlet", "A prince spoke at length. " * 30 + "To be or not to be, he said. 東京の鉄道は便利です。"
    ),
}


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    collection = Collection(store_pages(tmp_path_factory.mktemp("phrases") / "corpus.db", library() | PAGES))
    return lambda text, **options: asyncio.run(collection.search(text, **options))


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ('"sea ice"', ["sea ice"]),
        ('"in st kilda" melting', ["In St. Kilda", "melts"]),
        ('"melts the end"', ["melts. The end"]),
        ('"the sea ice" "the end"', ["the sea ice", "The end"]),
        ("to be or not to be", ["To be or not to be"]),
        ('"jorvik was"', ["Jórvík was"]),
        ('"鉄道は便利"', ["鉄道は便利"]),
        ("drank thé", ["drank", "thé"]),
    ],
)
def test_a_phrase_is_in_the_snippet_and_is_marked_whole(search, text, marked):
    hit = search(text)[0]
    assert [hit.snippet[start:end] for start, end in hit.matches] == marked
    assert len(hit.snippet) < 500


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("spellings", [("Jórvík", "Jorvik", "JO\u0301RVIK"), ("Brontë kings", "Bronte kíngs")])
def test_accents_do_not_matter(search, method, spellings):
    first, *others = (search(text, method=method) for text in spellings)
    assert all(hits == first for hits in others)
    assert {"York", "Vikings"} <= {hit.title for hit in first if hit.matches}


@pytest.mark.parametrize("method", ["blend", "tfidf", "lsi"])
def test_a_rare_spelling_with_accents_does_not_outweigh_the_usual_one(db, method):
    pages = {f"/{n}": html(f"Army {n}", "The general led an army.") for n in range(4)}
    pages |= {f"/bread{n}": html(f"Bread {n}", "Flour and yeast make a loaf.") for n in range(4)}
    pages["/paris"] = html("Paris", "Le général dined in Paris.")
    hits = asyncio.run(Collection(store_pages(db, library() | pages)).search("general", method=method))
    assert [hit.title.split()[0] for hit in hits[:5]] == ["Army"] * 4 + ["Paris"]


def test_a_mark_that_makes_another_letter_matters(search):
    found = [[hit.title for hit in search(f'"{word}"')] for word in ("мой", "мои", "かぎ", "かき")]
    assert found == [["York"], ["Vikings"]] * 2


def test_in_a_language_full_of_accents_a_known_word_keeps_its_own_sense(db):
    pages = {"/sheep": html("Ull", "Ett får betar på ängen."), "/father": html("Hem", "Min far läser för båda.")}
    collection = Collection(store_pages(db, pages))
    found = [asyncio.run(collection.search(word, method="tfidf")) for word in ("får", "far", "angen")]
    assert [[hit.title for hit in hits] for hits in found] == [["Ull"], ["Hem"], ["Ull"]]
