"""Each phrase keeps its results, and `status` says how each crawl stands and what to run next."""

import asyncio
import json
import shlex
import subprocess

import pytest

from helpers import BIRDS, BREAD, TRAINS, finish, html, invoke, query, rows, site, store_pages, varied
from linkscent import api
from linkscent.store import Store
from postgres_server import PASSWORD

A = "https://a.example"
PAGES = {
    f"/{name}/{n}": varied(text, f"{name}{n}") for name, text in {"b": BIRDS, "t": TRAINS}.items() for n in range(4)
}
PAGES["/"] = html("Home", BREAD, [*PAGES])
OWLS, RAILS = "Birds of prey", "steam locomotives"


def crawl(db, phrase, pages=PAGES, **options):
    return finish(phrase, f"{A}/", db=db, transport=site(pages), encoder=False, concurrency=1, **options)[1]


def crawls(db):
    return {summary.phrase: summary for summary in asyncio.run(api.list_crawls(db))}


def listed(db, phrase=None, **options):
    pages = asyncio.run(api.read_pages(db, phrase=phrase, **options))
    return [(page.url, page.score, page.on_topic, page.passage) for page in pages]


def why(db, path, phrase=None):
    return asyncio.run(api.why(A + path, db, phrase=phrase))


def shown(db):
    return str(db).replace(f":{PASSWORD}@", "@")


def steps(summary):
    return dict(summary.next_steps)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A database with two phrases, and what the first gave before the second began."""
    crawl(db := tmp_path_factory.mktemp("phrases") / "two.db", OWLS)
    before = listed(db), why(db, "/b/0"), asyncio.run(api.overview(db)).curve
    crawl(db, RAILS)
    return db, before


@pytest.fixture
def two(original, any_db):
    asyncio.run(api.copy_database(original[0], any_db))
    return any_db


def test_an_earlier_phrase_gives_what_it_gave_even_in_a_copy(original, two):
    pages, explanation, curve = original[1]
    assert {url for url, *_ in pages} == {f"{A}/b/{n}" for n in range(4)}
    assert listed(two, OWLS) == pages
    assert {url for url, *_ in listed(two)} == {f"{A}/t/{n}" for n in range(4)}
    assert why(two, "/b/0", OWLS) == explanation
    assert explanation.score_parts
    assert why(two, "/b/0").relevance.score < explanation.threshold
    assert asyncio.run(api.overview(two, phrase=OWLS)).curve == curve
    found = [(it.phrase, it.is_latest, it.stop, it.requests, it.on_topic, it.outdated) for it in crawls(two).values()]
    assert found == [(RAILS, True, api.Stop.FRONTIER, 0, 4, ""), (OWLS, False, api.Stop.FRONTIER, 9, 4, "")]


def test_a_phrase_may_be_typed_in_another_case_or_in_part(original):
    db, (pages, *_) = original
    for typed in (" BIRDS  of Prey", "prey", "prey bird"):
        assert listed(db, typed) == pages
    with pytest.raises(api.SettingsError, match=f'no crawl for "team". It has "{RAILS}" and "{OWLS}"'):
        listed(db, "team")
    assert invoke("export", "--db", db).stderr.startswith(
        f'Results for "{RAILS}", which ran last. --phrase can choose "{OWLS}".'
    )
    assert invoke("export", "--db", db, "--phrase", "bird").stderr == f'Results for "{OWLS}".\n'
    assert invoke("export", "--db", db, "--phrase", OWLS.lower()).stderr == ""
    assert f'for "{OWLS}": on topic' in invoke("why", f"{A}/b/0", "--db", db, "--phrase", "bird").stdout


def test_a_whole_phrase_wins_and_a_part_that_fits_two_is_refused(original, db):
    asyncio.run(api.copy_database(original[0], db))
    crawl(db, "birds")
    assert why(db, "/b/0", "Birds").phrase == "birds"
    with pytest.raises(api.SettingsError, match=f'"bird" fits "birds" and "{OWLS}"'):
        listed(db, "bird")


def test_marks_are_for_one_phrase(original, db):
    asyncio.run(api.copy_database(original[0], db))
    invoke("feedback", "bad", f"{A}/b/0", f"{A}/t/0", "--phrase", "prey", "--db", db)
    assert (len(listed(db, OWLS)), len(listed(db, RAILS))) == (3, 4)
    assert (why(db, "/t/0", OWLS).verdict, why(db, "/t/0").verdict) == (False, None)
    assert [bool(it.outdated) for it in crawls(db).values()] == [False, True]


def test_what_a_later_phrase_added_changed_or_removed_is_told_until_the_phrase_runs_again(original, two):
    before = {url: score for url, score, *_ in original[1][0]}
    pages = PAGES | {"/b/0": varied(TRAINS, 9), "/b/9": varied(BIRDS, 9), "/": html("Home", BREAD, [*PAGES, "/b/9"])}
    del pages["/b/1"]
    crawl(two, RAILS, pages, refresh=True)
    assert {url: score for url, score, *_ in listed(two, OWLS)} == {
        url: before[url] for url in before if url != f"{A}/b/1"
    }
    assert [page[:2] for page in listed(two, OWLS, gone=True)] == [(f"{A}/b/1", before[f"{A}/b/1"])]
    assert listed(two, gone=True)[0][1] < 0.5
    assert listed(two, OWLS, all_pages=True)[-1][:2] == (f"{A}/b/9", None)
    assert [why(two, path, OWLS).has_changed for path in ("/b/0", "/b/2")] == [True, False]
    assert why(two, "/b/9", OWLS).relevance is why(two, "/b/1", OWLS).relevance is None
    owls = crawls(two)[OWLS]
    assert (owls.pages, owls.changed, owls.unscored) == (8, 2, 1)
    assert steps(owls)["Update"] == ["crawl", OWLS, "--db", shown(two)]
    assert owls.outdated in invoke("export", "--phrase", OWLS, "--db", two).stderr
    assert asyncio.run(api.overview(two, phrase=OWLS)).outdated == owls.outdated

    rails = listed(two)
    crawl(two, OWLS, pages)
    assert {url for url, *_ in listed(two)} == {f"{A}/b/{n}" for n in (2, 3, 9)}
    assert listed(two, gone=True)[0][1] == before[f"{A}/b/1"]
    assert listed(two, RAILS) == rails
    assert [it.outdated for it in crawls(two).values()] == ["", ""]


def test_a_crawl_without_a_phrase_is_chosen_and_resumed_by_its_name(db, tmp_path):
    (liked := tmp_path / "liked.html").write_text(varied(BIRDS, 0))
    crawl(db, None, like=liked, max_pages=6)
    pages, threshold = listed(db), why(db, "/").threshold
    crawl(db, RAILS, relevance=lambda page: 0.45)
    assert pages
    assert listed(db, "examples") == pages
    assert why(db, "/", "examples").threshold == threshold != why(db, "/").threshold
    rails, examples = crawls(db).values()
    assert "a relevance function, with --relevance" in rails.needs
    _, name, *options = steps(examples)["Go further"]
    assert options == ["--db", str(db), "--max-pages", "12"]
    settings = asyncio.run(api.crawl(name, db=db, transport=site(PAGES)).check())
    assert (settings.phrase, settings.like) == ("", (str(liked),))


def test_a_run_is_seen_running_interrupted_killed_and_failed(any_db, tmp_path):
    async def interrupt():
        options = {"transport": site(PAGES), "encoder": False, "concurrency": 1}
        async with api.crawl(OWLS, f"{A}/", db=any_db, **options) as crawling:
            await anext(crawling)
            return await api.list_crawls(any_db)

    async def while_indexing():
        async with Store(any_db, write=True):
            return await api.list_crawls(any_db)

    (tmp_path / "mine.py").write_text("def fail(page): raise ConnectionError('https://model.example/?key=s3cret')")
    [running] = asyncio.run(interrupt())
    assert (running.state, list(steps(running))) == ("running", ["Get the pages"])
    assert crawls(any_db)[OWLS].state == "interrupted"
    query(any_db, "UPDATE crawls SET state = 'running'")  # as a kill leaves it
    assert steps(killed := crawls(any_db)[OWLS])["Go on"] == ["crawl", OWLS, "--db", shown(any_db)]
    assert killed.state == asyncio.run(while_indexing())[0].state == "killed"

    with pytest.raises(api.SettingsError, match="s3cret"):
        crawl(any_db, RAILS, relevance=f"{tmp_path}/mine.py:fail")
    failed, owls = crawls(any_db).values()
    assert failed.reason == "Failed. A function of yours raised ConnectionError."
    assert (failed.on_topic, failed.next_steps, owls.is_latest, owls.state) == (None, [], True, "killed")
    with pytest.raises(api.StoreError, match=f'no scores for "{RAILS}"'):
        listed(any_db, "steam")


def test_a_dead_seed_is_named(db):
    with pytest.raises(api.CrawlError):
        crawl(db, OWLS, {"/other": "Other"})
    text = invoke("status", "--db", db).stdout
    assert f"{A}/: HTTP 404" in text
    assert "Try again later:" in text


def test_the_printed_commands_can_be_pasted_and_hold_no_secret(tmp_path, serve):
    db, phrase, server = tmp_path / "it's $HOME.db", '-birds\' `id` $(id) "of prey"; !', serve(PAGES)
    seed = server.url.replace("//", "//me:s3cret@")
    finish(phrase, seed, db=db, max_pages=2, encoder=False, headers="X-Key: s3cret")
    store_pages(db, {"/note": html("Note", BREAD)})
    text, (row, source) = invoke("status", "--db", db).stdout, rows("status", "--db", db)
    assert "s3cret" not in text + json.dumps(row)
    assert f"the header X-Key for {server.url}, with --header" in text
    assert "test: 1 page" in text
    assert (row["kind"], row["state"], row["stop"], row["max_pages"]) == ("crawl", "stopped", "budget", 2)
    assert (source["kind"], source["source"], source["pages"]) == ("source", "test", 1)
    export, further = row["next_steps"]
    for step in (export, further):
        assert step["command"] in text
        words = subprocess.run(["sh", "-c", f"printf '%s\\n' {step['command']}"], capture_output=True, text=True)
        assert words.stdout.splitlines() == ["linkscent", *step["arguments"]]
    assert invoke(*shlex.split(export["command"])[1:]).stdout
    invoke("crawl", "--clear", "header", *further["arguments"][1:])
    assert [(it.phrase, it.requests) for it in crawls(db).values()] == [(phrase, 4)]
