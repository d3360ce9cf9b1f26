import asyncio
import csv

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helpers import html, query, store_pages
from linkscent.api import Collection, SettingsError, StoreError, learn_answers, undo_feedback, unmark
from linkscent.explore import search
from linkscent.explore.search import METHODS
from linkscent.store import Store


def subjects(paths):
    return {path.split("/")[1] for path in paths}


@pytest.mark.parametrize("method", METHODS)
def test_every_method_puts_the_subject_first(corpus, method):
    assert subjects(corpus.found("locomotives and railways", method=method, limit=4)) == {"trains"}
    assert corpus.found("zzzzz", method=method) == []


def test_the_blend_also_finds_pages_without_the_word_and_leaves_other_subjects_out(corpus):
    assert 0 < len(corpus.found("yeast", method="bm25")) < 12
    assert sorted(corpus.found("yeast")) == sorted(f"/bread/{number}" for number in range(12))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Barn Owls", "/barn-owl"),
        ("prince", "/hamlet"),
        ("to be or not to be", "/hamlet"),
        ("CAFE", "/hamlet"),
        ("鉄道", "/japan"),
        ("道", "/japan"),
        ("what's e-mail (in C++)?", "/barn-owl"),
        ('"prince', "/hamlet"),
        ("prince AND", "/hamlet"),
        ("title:prince* ^ {x} NEAR/999 -", "/hamlet"),
    ],
)
def test_a_page_that_plainly_matches_comes_first(corpus, text, first):
    assert corpus.found(text)[0] == first


@pytest.mark.parametrize("method", ["blend", "joint"])
@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('"barn owl"', {"/barn-owl"}),
        ("\u201cbirds of prey\u201d", {"/barn-owl"}),
        ("barn AND the owl", {"/barn-owl", "/owl-barn"}),
        ("prince OR its", {"/hamlet", "/barn-owl"}),
        ("barn NOT prey", {"/owl-barn"}),
        ("prince OR barn AND old", {"/hamlet", "/owl-barn"}),
        ("(prince OR barn) AND old", {"/owl-barn"}),
        ("((barn AND NOT (old OR prince)", {"/barn-owl"}),
        ("NOT item", {"/hamlet", "/barn-owl", "/owl-barn", "/japan"}),
    ],
)
def test_quotes_and_operators_decide_which_pages_are_listed(corpus, text, wanted, method):
    assert set(corpus.found(text, method=method)) == wanted


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(["AND", "OR", "NOT", "(", ")", '"', "owl", "the", "*"]) | st.text(max_size=3), max_size=9)
)
def test_no_query_is_a_syntax_error(corpus, parts):
    query = " ".join(parts)
    assert all(0 < hit.score <= 1 for hit in corpus.search(f"{query} barn", snippets=False))
    # Whatever they mean, the parts can only add to an alternative, as long as no bracket closes it early.
    assert "/hamlet" in corpus.found(f'"prince" OR {query.replace(")", "(")}', snippets=False)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("?!", {}, "no words"),
        ("owl " * 600, {}, "limit of 2,000"),
        ("(" * 30 + "owl AND barn", {}, "nest deeper"),
        ("owl", {"method": "best"}, "method: .*bm25"),
        ("owl", {"like": "a.example/none"}, "no stored page"),
    ],
    ids=range(5),
)
def test_what_cannot_be_searched_for_is_named(corpus, text, options, message):
    with pytest.raises(SettingsError, match=message):
        corpus.search(text, **options)


def test_a_snippet_marks_where_the_words_are(corpus):
    [hit] = corpus.search("prince cafés", limit=1)
    assert [hit.snippet[start:end] for start, end in hit.matches] == ["prince", "café"]
    assert corpus.search("の鉄道")[0].matches == [(2, 5)]


def test_more_like_a_page_lists_its_subject_without_it(corpus):
    found = corpus.found(like="Item 30", limit=11)
    assert sorted(found) == sorted(f"/bread/{number}" for number in range(12) if number != 6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("good", "bad"), [("birds", "trains"), ("trains", "birds")])
def test_feedback_chooses_a_sense(corpus, method, good, bad):
    corpus.give_feedback("good", f"/{good}/4", query="Cranes")
    corpus.give_feedback("bad", f"/{bad}/4", query="crane")
    found = corpus.found("crane", method=method)
    assert (found[0], subjects(found[:6]), found[-1]) == (f"/{good}/4", {good}, f"/{bad}/4")


def test_marks_for_one_query_leave_others_alone_and_can_be_undone(corpus):
    before = corpus.found("crane"), corpus.found("owl")
    corpus.give_feedback("bad", before[1][0], "/birds/2", query="crane")
    assert corpus.found("crane") != before[0]
    assert corpus.found("owl") == before[1]
    asyncio.run(unmark(corpus.db, f"a.example{before[1][0]}", query="cranes"))
    asyncio.run(undo_feedback(corpus.db))
    assert corpus.found("crane") == before[0]


def test_general_feedback_acts_only_where_a_search_finds_its_page(corpus):
    trains, bread = corpus.found("railway"), corpus.found("yeast")
    corpus.give_feedback("bad", trains[0])
    corpus.give_feedback("lift", trains[5])
    after = corpus.found("railway")
    assert (after[-1], after.index(trains[5]) < 4, corpus.found("yeast")) == (trains[0], True, bread)


def test_more_like_a_page_follows_what_belongs_with_it(corpus):
    nearest = corpus.found(like="a.example/bread/4")[0]
    corpus.give_feedback("together", "/bread/4", "/hamlet")
    corpus.give_feedback("apart", nearest, "/bread/4")
    found = corpus.found(like="a.example/bread/4")
    assert (found[0], found[-1]) == ("/hamlet", nearest)


def test_questions_find_answers_that_share_no_word_with_them(corpus, tmp_path):
    pairs = [(f"I am hungry {when}", "knead the dough with flour and yeast") for when in ("now", "today", "again")]
    pairs += [(f"how to commute {when}", "take the railway from the station") for when in ("daily", "cheaply")]
    with (tmp_path / "faq.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("question", "answer"), *pairs])
    assert asyncio.run(learn_answers(corpus.db, tmp_path / "faq.csv"))[1] == 5
    assert subjects(corpus.found("hungry", limit=3)) == {"bread"}
    assert subjects(corpus.found("Commuting?", limit=3)) == {"trains"}
    asyncio.run(undo_feedback(corpus.db))
    assert corpus.found("hungry") == []


def test_it_follows_the_pages_and_saves_its_work(corpus):
    assert corpus.found("zeppelin") == []
    store_pages(corpus.db, {"/hamlet": html("Airships", "A zeppelin.")})
    assert (corpus.found("zeppelin", limit=1), corpus.found("prince")) == (["/hamlet"], [])
    stages = []
    assert asyncio.run(Collection(corpus.db, lambda *stage: stages.append(stage)).search("zeppelin"))
    assert stages == []


def test_search_and_feedback_go_on_while_a_crawl_holds_the_database(corpus):
    async def while_held():
        async with Store(corpus.db, write=True):
            await asyncio.to_thread(corpus.give_feedback, "good", "/hamlet")
            return await corpus.collection.search("zeppelin", limit=1), corpus.collection.pages_left_out

    store_pages(corpus.db, {"/new": html("New", "A zeppelin.")})
    assert asyncio.run(while_held()) == ([], 1)
    query(corpus.db, "DELETE FROM model_files")
    assert corpus.paths(asyncio.run(while_held())[0]) == ["/new"]
    assert query(corpus.db, "SELECT count(*) FROM model_files") == [(0,)]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_smallest_collections_answer_everything(db, count):
    pages = {"/0": html("", "owl"), "/1": html("", "owl"), "/2": html("", "")}
    collection = Collection(store_pages(db, dict(list(pages.items())[:count])))
    assert len(asyncio.run(collection.search("owl"))) == min(count, 2)
    assert asyncio.run(collection.topics())[0].words == ["owl"]
    assert len(asyncio.run(collection.cluster_tree()).pages) == count


def test_an_empty_database_says_what_fills_it(db):
    with pytest.raises(StoreError, match="holds no pages yet"):
        asyncio.run(Collection(store_pages(db, {})).search("owl"))


def test_shortcuts_for_many_and_long_pages_keep_the_best(corpus, monkeypatch):
    store_pages(corpus.db, {"/long": html("Long", "<p>Some filler here.</p>" * 9000 + "Histories of 1999 end here.")})
    before = corpus.found("yeast dough 1999", method="bm25", limit=3)
    monkeypatch.setattr(search, "SCORED_PAGES", 6)
    assert corpus.found("yeast dough 1999", method="bm25", limit=3) == before
    assert len(before) == 3
    assert corpus.search("history")[0].snippet == "Histories of 1999 end here."
