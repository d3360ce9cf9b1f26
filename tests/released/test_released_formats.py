"""What a released linkscent stored opens whole.

Each archive here was written by the commit that it is named after, and must never be made again by a later one. It has
a database as a file and as a dump from PostgreSQL, a model, a classifier, and in expected.json what that commit read
from them. The database holds a crawl that ran out of budget, indexed pages, feedback and a rejected link.
"""

import asyncio
import io
import json
import re
import tarfile
from pathlib import Path

import pytest

from helpers import finish, invoke, query, rows, site
from linkscent import api
from linkscent.corpus.results import quick_pages
from linkscent.linker.mentions import phrase_key


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name.partition(".")[0])
def released(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def expected(released):
    return json.loads((released / "expected.json").read_text())


@pytest.fixture(params=["sqlite", "postgresql"])
def old_db(request, released):
    if request.param == "sqlite":
        return released / "crawl.db"
    query(url := request.getfixturevalue("server_db"), (released / "postgresql.sql").read_text())
    return url


def test_a_database_gives_what_it_gave(old_db, expected):
    async def read():
        draft, collection = api.Draft(expected["draft"]), api.Collection(old_db)
        return {
            "listed": [page.url for page in await api.read_pages(old_db)],
            "feedback": [list(remark) for remark in await api.list_feedback(old_db)],
            "path": [step.url for step in (await api.why(expected["pages"][0]["url"], old_db)).path],
            "links": [link.url for link in (await api.load_linker(old_db)).suggest(draft, threshold=0.01)],
            "search": [hit.url for hit in await collection.search("owl", method="bm25")],
            "keyphrases": [it.phrase for it in (await api.load_keyphrases(old_db)).best(5)],
        }

    found = asyncio.run(read())
    assert found == {name: expected[name] for name in found}
    exported = rows("export", "--all", "--db", old_db)
    for row, old in zip(exported, expected["pages"], strict=True):
        assert {name: row[name] for name in old} | {"text": old["text"]} == old
        assert row["text"] == old["text"].replace("\n\nsee", "")  # which the site has on page after page
        assert row["text"].split()[0] in row["markdown"]
        assert row["fetched"].endswith("Z")
    stored = asyncio.run(quick_pages(old_db, all_pages=True))
    assert [page.text for page in stored] == [page["text"] for page in expected["pages"]]
    assert asyncio.run(api.load_model(old_db)).factors == 3
    assert "Forgot 1 rejection" in invoke("link", "--forget", "--db", old_db).stderr


def test_a_rejected_anchor_with_a_lone_accent_still_matches(released):
    query(released / "crawl.db", "UPDATE rejections SET anchor = 'moore  \u0301 s law'")
    [rejection] = asyncio.run(api.load_linker(released / "crawl.db")).rejections
    assert rejection.anchor == phrase_key("Moore\u00b4s law")


def test_its_crawl_goes_on_in_scope_without_asking_for_a_page_twice(old_db, expected):
    outside = '<a href="/private/owls">owls</a> <a href="https://b.example/">owls</a>'
    web = site({path: body + outside for path, body in expected["site"].items()} | {"https://b.example/": "Owls"})
    status = finish(None, None, db=old_db, transport=web)[1]
    everything = {f"https://a.example{path}" for path in expected["site"]}
    assert sorted(web.requests) == sorted(everything - set(expected["requested"]))
    assert (status.pages, status.requests) == (len(everything), len(expected["requested"]) + len(web.requests))
    assert "no record of its budget, delay" in " ".join(status.notes)
    with pytest.raises(api.StoreError, match=r"logs its changes only from \d") as refusal:
        asyncio.run(api.export(old_db, io.StringIO(), since="2020-01-01"))
    assert rows("export", "--db", old_db, "--since", re.findall(r"\S+Z", str(refusal.value))[-1]) == []


def test_its_scores_outlast_another_phrase(old_db, expected):
    def read(phrase=None):
        return [(page.url, page.score) for page in asyncio.run(api.read_pages(old_db, phrase=phrase))]

    [old], before = asyncio.run(api.list_crawls(old_db)), read()
    assert (old.state, old.requests, old.on_topic) == ("unknown", len(expected["requested"]), len(expected["listed"]))
    finish("bread", None, db=old_db, transport=site(expected["site"]), max_pages=1, encoder=False)
    assert read(old.phrase) == before != read()
    assert asyncio.run(api.list_crawls(old_db))[1].settings == old.settings


def test_a_phrase_whose_scores_were_not_kept_is_scored_by_the_command_that_status_gives(released, expected):
    query(db := released / "crawl.db", "INSERT INTO crawls (id, key, phrase) VALUES (9, 'bread', 'bread')")
    query(db, "INSERT INTO requests (crawl, url, sent_at, result) VALUES (9, 'https://a.example/', 1, 'page')")
    with pytest.raises(api.StoreError, match='no scores for "bread"'):
        asyncio.run(api.read_pages(db, phrase="bread"))
    [lost] = [crawl for crawl in asyncio.run(api.list_crawls(db)) if crawl.on_topic is None]
    assert lost.next_steps == [("Update", ["crawl", "bread", "--db", str(db), "--max-pages", "1"])]
    status = finish("bread", None, db=db, transport=(web := site(expected["site"])), max_pages=1, encoder=False)[1]
    assert (status.pages, web.requests) == (lost.unscored, [])


def test_the_priorities_that_stood_for_kinds_of_request_keep_their_order(old_db):
    tags = [1e15, 1e12, 5e11 - 1, 1e12 - 3, 1e12 - 7, 5e11, 1e9, 0.5, -1e9, -1e12 + 1.5, -1e12 + 0.25]
    for at, priority in reversed(list(enumerate(tags))):
        columns = "url, origin, priority, sitemap, parts, anchor, depth, redirects, clue"
        values = f"'https://z.example/{at}', 'https://z.example', {priority}, {at in (5, 9, 10)}, '', '', 0, 0, ''"
        query(old_db, f"INSERT INTO frontier ({columns}) VALUES ({values})")
    asyncio.run(api.read_pages(old_db))
    found = query(
        old_db, "SELECT url, kind FROM frontier WHERE url LIKE '%z.ex%' ORDER BY kind DESC, priority DESC, url"
    )
    assert found == [(f"https://z.example/{at}", kind) for at, kind in enumerate([5, 4, 4, 3, 3, 2, 1, 1, 1, 0, 0])]


def test_a_model_and_a_classifier_answer_as_they_did(released, expected):
    async def classify():
        classifier = api.load_classifier(released / "classifier")
        return {page.url: page.chances async for page in api.classify(classifier, released / "crawl.db")}

    model = asyncio.run(api.load_model(released / "model"))
    assert model.target_point("owl").tolist() == pytest.approx(expected["point"], abs=1e-5)
    assert model.factor_words() == expected["factor_words"]
    assert asyncio.run(classify()) == {url: pytest.approx(it, abs=1e-4) for url, it in expected["chances"].items()}
