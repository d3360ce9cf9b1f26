"""A user's own function is the crawl's reward and its score."""

import asyncio

import pytest

from helpers import BIRDS, BREAD, TRAINS, html, invoke, rows, site, stored, varied, write_jsonl
from linkscent import api
from linkscent.api import SettingsError
from linkscent.core.records import RawPage

A = "https://a.example"
TEXTS = {"a": TRAINS, "b": BREAD}
PAGES = {f"/{kind}/{at}": varied(text, f"{kind}{at}") for at in range(15) for kind, text in TEXTS.items()}
PAGES["/"] = html("Home", BIRDS, PAGES)


def mentions(word):
    return lambda page: 0.875 if word in page.text else 0.125


@pytest.mark.parametrize("phrase", ["birds", None])
@pytest.mark.parametrize(("word", "kind"), [("yeast", "b"), ("railway", "a")])
def test_it_is_the_score_and_steers_the_crawl(run, db, phrase, word, kind):
    pages, status = run(phrase, transport=(web := site(PAGES)), relevance=mentions(word), max_pages=16, concurrency=1)
    assert {page.url: page.score for page in pages} == {
        url: 0.875 if f"/{kind}/" in url else 0.125 for url in web.requests
    }
    listed = [page.url for page in asyncio.run(api.read_pages(db))]
    assert sorted(listed) == sorted(url for url in web.requests if f"/{kind}/" in url)
    assert status.on_topic == len(listed) >= 10  # of 15; a blind crawl would get half


def test_it_sees_each_page_once_a_run_and_an_edit_rescores_without_requests(run, db):
    seen, web = [], site(PAGES)
    run(transport=web, relevance=lambda page: seen.append((page.url, page.title, page.text)) or 1, max_pages=4)
    assert sorted(seen) == sorted((page.url, page.title, page.text) for page in stored(db).values())
    run(transport=web, relevance=lambda page: False, max_pages=4)
    assert ({page.score for page in stored(db).values()}, len(web.requests)) == ({0}, 4)
    with pytest.raises(SettingsError, match=r"a relevance function.*with --relevance"):
        run(transport=web)
    run(transport=web, clear="relevance", max_pages=4)
    assert stored(db)[f"{A}/"].on_topic


@pytest.mark.parametrize("value", [None, "0.5", float("nan"), 1.5, -0.1])
def test_an_answer_that_is_no_probability_is_named_and_loses_no_page(run, db, value):
    web = site(PAGES)
    with pytest.raises(SettingsError, match=f"returned .* for {A}/. It must return a number from 0 to 1"):
        run(transport=web, relevance=lambda page: value)
    run(transport=web, relevance=mentions("plumage"), max_pages=1)
    assert (stored(db)[f"{A}/"].score, len(web.requests)) == (0.875, 1)


def test_the_command_loads_it_from_a_file(db, tmp_path):
    source = write_jsonl(tmp_path / "web.jsonl", [RawPage(A + path, body.encode()) for path, body in PAGES.items()])
    (tmp_path / "mine.py").write_text(
        "def rye(page):\n    return 0.75 * ('yeast' in page.text)\nbad = lambda it: 1 / 0"
    )
    crawl = ["crawl", "food", "--seed", A, "--mock", source, "--max-pages", 9, "--db", db, "--relevance"]
    for name, cause in {"bad": f"bad failed on {A}/ with ZeroDivisionError", "typo": "'typo'. It has bad, rye"}.items():
        with pytest.raises(SettingsError, match=cause):
            invoke(*crawl, f"{tmp_path}/mine.py:{name}")
    with pytest.raises(SettingsError, match="--like or --relevance, not both"):
        invoke(*crawl, f"{tmp_path}/mine.py:rye", "--like", source)
    invoke(*crawl, f"{tmp_path}/mine.py:rye")
    exported = rows("export", "--db", db)
    assert {(row["url"][17:20], row["score"]) for row in exported} == {("/b/", 0.75)}
    assert "your relevance function" in invoke("why", exported[0]["url"], "--db", db).stdout


@pytest.mark.parametrize("answer", [0.9, 0.7, 0.55, 1 / 8, 1e-9])
def test_a_page_that_scores_the_threshold_itself_is_listed(run, db, answer):
    pages, _ = run(transport=site(PAGES), relevance=lambda page: answer, max_pages=1)
    assert [page.score for page in pages] == [answer]
    assert [page.score for page in asyncio.run(api.read_pages(db, min_score=answer))] == [answer]


@pytest.mark.parametrize("keyword", ["relevance", "policy"])
def test_an_async_function_is_refused_before_any_request(db, keyword):
    async def function(_):
        return 1

    with pytest.raises(SettingsError, match=f"{keyword} is an async function"):
        api.crawl("birds", A, db=db, **{keyword: function})


def test_why_knows_a_page_that_is_stored_and_not_yet_scored(run, db):
    with pytest.raises(SettingsError):
        run(transport=site(PAGES), relevance=lambda page: None)
    assert "is stored, and will be scored" in invoke("why", A, "--db", db).stdout
