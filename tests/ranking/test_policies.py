import asyncio

import pytest

from helpers import BIRDS, BREAD, TRAINS, html, query, site, small_web, stored, varied, write_jsonl
from linkscent import api
from linkscent.api import give_feedback, read_pages, undo_feedback

A = "https://a.example"
FILLER = " The." * 60  # keeps one link's words out of the next one's surroundings


def first_choice(run, home, phrase="birds", **options):
    web = site({"/": home})
    run(phrase, transport=web, max_pages=2, concurrency=1, **options)
    return web.requests[1].removeprefix(A)


@pytest.mark.parametrize("policy", ["default", "greedy", "mdp"])
@pytest.mark.parametrize(
    "home",
    [
        f'<a href="/1">locomotive</a>{FILLER} <a href="/2">sparrow</a>{FILLER} <a href="/3">cheese</a>',
        f'{TRAINS} <a href="/1">here</a>{FILLER} {BIRDS} <a href="/2">here</a>{FILLER} {BREAD} <a href="/3">here</a>',
        f'<a href="/1-railway">here</a>{FILLER} <a href="/2-parrots">here</a>{FILLER} <a href="/3-bread">here</a>',
    ],
    ids=["anchor", "context", "url"],
)
def test_each_link_has_its_own_point(run, home, policy):
    assert first_choice(run, home, policy=policy).startswith("/2")


@pytest.mark.parametrize("policy", ["default", "greedy", "mdp"])
@pytest.mark.parametrize(("phrase", "anchor"), [("zorblax", "Zorblaxes"), ("火山", "日本の火山について")])
def test_words_that_the_model_never_saw_still_steer(run, policy, phrase, anchor):
    home = f'<meta charset=utf-8><a href="/1">owls</a>{FILLER} <a href="/2">{anchor}</a>{FILLER} <a href="/3">x</a>'
    assert first_choice(run, home, phrase, policy=policy) == "/2"


def test_a_page_about_an_unknown_word_counts_as_on_topic(run):
    pages, ended = run(
        "zorblax", transport=site({"/": html("Home", BREAD, ["/z"]), "/z": html("Zorblax", BREAD)}), encoder=False
    )
    assert [page.on_topic for page in pages] == [False, True]
    assert "zorblax" in ended.notes[0]


def test_a_menu_link_does_not_inherit_its_pages_topic(run):
    assert first_choice(run, f'<nav><a href="/1">Qwx</a></nav><p>{BIRDS}{FILLER} <a href="/2">Qwx</a>') == "/2"


def test_why_accounts_for_the_priority_and_pools_every_linking_page(run, db):
    web = site({"/": html("Home", TRAINS, ["/t"]), "/b": html("B", BIRDS, [("/t", "owls")]), "/t": html("T", BIRDS)})
    run(seeds=[A, f"{A}/b"], transport=web, max_pages=2, concurrency=1)
    waiting = asyncio.run(api.why("a.example/t", db))
    assert (waiting.relevance, waiting.linking_pages, waiting.requests) == (None, 2, [])
    assert waiting.links == [(f"{A}/", "more"), (f"{A}/b", "owls")]
    assert len(waiting.priority_parts) == 6
    assert [(pytest.approx(sum(waiting.priority_parts.values()), abs=1e-4),)] == query(
        db, "SELECT priority FROM frontier WHERE state = 'queued'"
    )
    run(seeds=[A, f"{A}/b"], transport=web)
    fetched = asyncio.run(api.why(f"{A}/t#top", db))
    assert [step.url for step in fetched.path] == [f"{A}/", f"{A}/t"]
    assert fetched.relevance.score > 0.5
    with pytest.raises(api.StoreError, match="never queued"):
        asyncio.run(api.why(f"{A}/nowhere", db))


def test_the_mdp_crosses_off_topic_pages_where_greedy_does_not(tmp_path):
    spec = small_web("bridges", 150, tmp_path / "web.toml")
    asyncio.run(api.train(write_jsonl(tmp_path / "web.jsonl", api.GeneratedWeb(spec, 0)), out=tmp_path / "m"))
    options = {"policies": ["greedy", "mdp", "default"], "runs": 1, "max_pages": 50, "encoder": False}
    greedy, mdp, default = (
        run.found for run in asyncio.run(api.evaluate_crawls(spec, model=tmp_path / "m", **options)).runs
    )
    assert default >= 25
    assert mdp >= 30
    assert mdp > 3 * greedy


@pytest.mark.parametrize(("good", "bad"), [("birds", "trains"), ("trains", "birds")])
def test_a_resumed_crawl_and_its_export_follow_feedback(run, db, good, bad):
    texts = {"birds": BIRDS, "trains": TRAINS}
    pages = {
        f"/{kind}{at}": varied(f"Cranes. {text}", f"{kind}{at}") for kind, text in texts.items() for at in range(6)
    }
    anchors = {"birds": "hawks and plumage", "trains": "railway freight"}
    web = site(pages | {"/": html("Cranes", "", [(path, anchors[path[1:-1]]) for path in pages])})
    seeds = [f"https://a.example/{path}" for path in ("", "birds0", "trains0")]
    run("cranes", seeds, transport=web, max_pages=3)
    asyncio.run(give_feedback(db, "good", f"a.example/{good}0"))
    asyncio.run(give_feedback(db, "bad", f"a.example/{bad}0"))
    _, status = run("cranes", seeds, transport=web, max_pages=7)
    assert all(f"/{good}" in url for url in web.requests[3:])
    listed = [page.url for page in asyncio.run(read_pages(db))]
    assert (listed[0], len(web.requests), status.on_topic) == (f"https://a.example/{good}0", 7, len(listed))
    assert not any(bad in url for url in listed)
    asyncio.run(undo_feedback(db, [1, 2]))
    assert 0 < stored(db)[f"https://a.example/{bad}0"].score < 1
