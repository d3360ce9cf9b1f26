"""A site's bad hour costs no page and no URL, and a page that is really gone keeps its last good copy."""

import asyncio
import io
import json
import shutil
from collections import Counter
from functools import cache
from itertools import count, cycle
from random import Random
from time import ctime
from uuid import UUID

import httpx2
import pytest

from helpers import BIRDS, BREAD, TRAINS, finish, html, invoke, query, site, varied
from linkscent import api
from linkscent.api import Stop, hazards
from linkscent.corpus.results import quick_pages

A = "https://a.example"
NOTICE = "We are down for maintenance, and will be back within the hour. Thank you for your patience."
TICKS = count()
IN_BATCHES = {"concurrency": 16}  # for a last run on the healthy site, which is then quicker


def stored(db):
    """These tests list thousands of pages, and none needs a thorough reading."""
    return {page.url: page for page in asyncio.run(quick_pages(db, all_pages=True))}


def to_login(request):
    if request.url.path == "/login":
        return httpx2.Response(200, html=html("Sign in", "Please sign in to go on.", ["/forgot"]))
    return httpx2.Response(301, headers={"Location": f"/login?next={request.url.path}"})


def dated_notice(request):
    return httpx2.Response(200, html=html("Sorry", f"{NOTICE} No {request.url.path} at {next(TICKS)}.", ["/", ""]))


def notice_with_an_id(request):
    tick = next(TICKS)
    text = f"We will be back shortly. Request {UUID(int=Random(tick).getrandbits(128))} at {ctime(tick * 10**5)}"
    return httpx2.Response(200, html=html("Unavailable", text))


def to_login_with_a_path(request):
    if request.url.path.startswith("/login"):
        return httpx2.Response(200, html=html("Sign in", "Please sign in to go on."))
    return httpx2.Response(301, headers={"Location": f"/login/return{request.url.path}"})


def from_two_servers(request):
    return OUTAGES["404" if next(TICKS) % 2 else "notice"](request)


OUTAGES = {
    "notice with an id": notice_with_an_id,
    "notice with a menu": hazards.answer(html("Maintenance", NOTICE, ["/", "/a/0", "/b/1", "/b/4", "/c/2"])),
    "login with a path": to_login_with_a_path,
    "mixed": from_two_servers,
    "404": hazards.answer(status=404),
    "403": hazards.answer(status=403),
    "notice": hazards.answer(html("Maintenance", NOTICE)),
    "dated notice": dated_notice,
    "noindex notice": hazards.answer(html("Maintenance", NOTICE), headers={"X-Robots-Tag": "noindex"}),
    "empty": hazards.answer(),
    "login": to_login,
    "meta refresh": hazards.answer('<meta http-equiv="refresh" content="0; url=https://status.example/">'),
    "json": hazards.answer("{}", headers={"Content-Type": "application/json"}),
}


def pages(number=30):
    leaves = {f"/{'abc'[at % 3]}/{at}": varied((BIRDS, BIRDS, TRAINS)[at % 3], at) for at in range(number)}
    return {"/": html("Home", BREAD, leaves), **leaves}


def down(handler, but=()):
    web = site({})
    web.stage(f"{A}/*", handler)
    for path in but:
        web.stage(A + path, hazards.answer(pages()[path]))
    return web


def results(db):
    return {url: (page.title, page.text, page.score) for url, page in stored(db).items()}


def gone(db):
    asyncio.run(api.export(db, out := io.StringIO(), gone=True))
    return {row["url"].removeprefix(A): row["text"] for row in map(json.loads, out.getvalue().splitlines())}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Databases in which the site was crawled with each budget, made once."""

    @cache
    def make(budget):
        finish(db=(db := tmp_path_factory.mktemp("crawled") / "crawl.db"), transport=site(pages()), max_pages=budget)
        return db

    return make


@pytest.fixture
def crawled(finished, db):
    return lambda budget=100: shutil.copy(finished(budget), db)


@pytest.mark.parametrize("outage", OUTAGES)
def test_refreshes_during_an_outage_change_nothing_and_cost_little(run, db, crawled, outage):
    crawled()
    before = results(db)
    for _ in range(3 if outage == "404" else 1):
        status = run(transport=(web := down(OUTAGES[outage])), refresh=True)[1]
        assert (results(db), status.stop, status.dropped, status.changed) == (before, Stop.FAILING_HOSTS, 0, 0)
        assert ("seems to be down" in status.problems[A], len(web.requests) <= 12) == (True, True)
    status = run(transport=site(pages()), refresh=True)[1]
    assert (results(db), status.unchanged, status.problems, gone(db)) == (before, 31, {}, {})
    assert query(db, "SELECT * FROM outages") == []


@pytest.mark.parametrize(("outage", "first"), [*zip(OUTAGES, cycle([1, 12])), ("notice with a menu", 1), ("404", 12)])
def test_a_crawl_during_an_outage_gives_up_no_url(run, db, crawled, outage, first):
    crawled(first)
    before = stored(db).keys()
    status = run(transport=(web := down(OUTAGES[outage])), max_pages=100)[1]
    assert (stored(db).keys(), status.pages, status.stop) == (before, first, Stop.FAILING_HOSTS)
    assert len(web.requests) <= 16
    run(transport=site(pages()), **IN_BATCHES)
    assert {url.removeprefix(A) for url in stored(db)} == pages().keys()


@pytest.mark.parametrize(
    ("any_db", "outage", "options"),
    [("db", "login", {"concurrency": 1}), ("server_db", "notice", {"concurrency": 32})],
    indirect=["any_db"],
)
def test_an_outage_that_begins_midway_or_spares_the_home_page_is_seen(run, any_db, outage, options):
    run(transport=site(pages()), db=any_db, **options)
    before = results(any_db)
    for spared in (["/"], list(pages())[:9]):
        turns, healthy = count(), site(pages())
        web = down(OUTAGES[outage], but=["/"])
        if len(spared) > 1:
            web = down(lambda it, turns=turns: answer_from(it) if next(turns) < 9 else OUTAGES[outage](it))
        assert A in run(transport=web, db=any_db, refresh=True)[1].problems
        assert results(any_db) == before
        assert run(transport=healthy, db=any_db, refresh=True)[1].unchanged == 31


def answer_from(request):
    return httpx2.Response(200, html=pages()[request.url.path])


@pytest.mark.parametrize("seed", range(5))
def test_after_any_blip_a_healthy_refresh_has_every_page(run, db, seed):
    rng = Random(seed)
    run(transport=site(pages()), max_pages=rng.randrange(1, 40))
    start, length, turns = rng.randrange(10), rng.choice([1, 3, 6, 9, 99]), count()
    outage = OUTAGES[rng.choice(["404", "notice", "empty", "json", "login"])]
    web = down(lambda it: outage(it) if start <= next(turns) < start + length else answer_from(it))
    run(transport=web, max_pages=rng.randrange(40, 60), refresh=rng.random() < 0.5)
    run(transport=site(pages()), refresh=True, max_pages=100, **IN_BATCHES)
    assert {url.removeprefix(A): page.title for url, page in stored(db).items()} == dict.fromkeys(pages(), "Page") | {
        "/": "Home"
    }
    assert gone(db) == {}


@pytest.mark.parametrize("refresh", [False, True])
def test_a_refresh_removes_the_login_pages_that_a_short_blip_left(run, db, crawled, refresh):
    crawled(100 if refresh else 12)
    blip = list(pages())[-3:] if refresh else [path for path in pages() if A + path not in stored(db)][-3:]
    web = down(
        lambda it: (
            to_login(it)
            if it.url.path in [*blip, "/login"]
            else answer_from(it)
            if it.url.path in pages()
            else httpx2.Response(404)
        )
    )
    run(transport=web, refresh=refresh)
    assert sum("/login" in url for url in stored(db)) == 3
    web = down(
        lambda it: (
            to_login(it)
            if it.url.path == "/login"
            else answer_from(it)
            if it.url.path in pages()
            else httpx2.Response(404)
        )
    )
    assert run(transport=web, refresh=True)[1].pages == 31
    assert ({url.removeprefix(A) for url in stored(db)}, gone(db)) == (pages().keys(), {})


def test_a_site_that_sends_every_page_out_of_scope_keeps_them(run, db, crawled):
    crawled()
    web = down(lambda it: httpx2.Response(301, headers={"Location": f"https://parked.example{it.url.path}"}))
    status = run(transport=web, refresh=True, same_site=True)[1]
    assert (status.pages, "redirect to https://parked.example/" in status.problems[A]) == (31, True)


def test_other_hosts_go_on(run, db):
    other = {f"https://b.example{path}": body for path, body in pages(12).items()}
    run(seeds=[A, "https://b.example"], transport=site(pages() | other))
    web = site({url: f"{body}<p>New" for url, body in other.items()})
    web.stage(f"{A}/*", OUTAGES["404"])
    status = run(seeds=None, transport=web, refresh=True)[1]
    assert (status.changed, status.pages, list(status.problems)) == (13, 44, [A])


@pytest.mark.parametrize("kept", [("/b/", "/c/"), ("/a/",), ("/c/",)])
def test_a_deleted_section_leaves_the_results_and_keeps_its_copies_until_they_are_pruned(run, db, crawled, kept):
    crawled()
    texts = {url.removeprefix(A): page.text for url, page in stored(db).items()}
    left = {path: body for path, body in pages().items() if path == "/" or path.startswith(kept)}
    for _ in range(4):
        assert run(transport=site(left), refresh=True)[1].problems == {}
        assert {url.removeprefix(A) for url in stored(db)} == left.keys()
        assert gone(db) == {path: text for path, text in texts.items() if path not in left}
    back = next(iter(gone(db)))
    run(transport=site(left | {back: pages()[back]}), refresh=True)
    assert (A + back in stored(db), back in gone(db)) == (True, False)
    assert f"Removed {len(texts) - len(left) - 1} " in invoke("prune", "--db", db).stderr
    assert (gone(db), len(stored(db))) == ({}, len(left) + 1)


def test_a_page_that_turns_into_a_notice_and_then_goes_keeps_its_good_copy(run, db, tmp_path):
    run(transport=site(pages(6)))
    text = stored(db)[f"{A}/a/0"].text
    run(transport=site(pages(6) | {"/a/0": html("Sorry", "No such page.")}), refresh=True)
    assert (stored(db)[f"{A}/a/0"].title, gone(db)) == ("Sorry", {"/a/0": text})
    run(transport=site({path: body for path, body in pages(6).items() if path != "/a/0"}), refresh=True)
    assert (f"{A}/a/0" in stored(db), gone(db)) == (False, {"/a/0": text})
    invoke("export", "--gone", "--db", db, "--out", tmp_path / "gone.warc")
    assert pages(6)["/a/0"] in (tmp_path / "gone.warc").read_text()


def test_a_site_that_stays_down_for_a_week_is_believed(run, db, crawled):
    crawled()
    run(transport=down(OUTAGES["404"], but=["/"]), refresh=True)
    query(db, "UPDATE outages SET since = since - 6 * 86400")
    assert run(transport=down(OUTAGES["404"], but=["/"]), refresh=True)[1].pages == 31
    query(db, "UPDATE outages SET since = since - 2 * 86400")
    status = run(transport=down(OUTAGES["404"], but=["/"]), refresh=True)[1]
    assert (status.pages, len(gone(db)), status.problems) == (1, 30, {})


def test_a_site_that_rewrites_or_moves_every_page_is_followed(run, db, crawled):
    crawled()
    rewritten = {path: varied(BREAD, path) for path in pages()} | {"/": pages()["/"]}
    assert run(transport=site(rewritten), refresh=True)[1].changed == 30
    web = site({f"https://b.example{path}": body for path, body in rewritten.items()})
    web.stage(f"{A}/*", lambda it: httpx2.Response(301, headers={"Location": f"https://b.example{it.url.path}"}))
    assert run(transport=web, refresh=True)[1].problems == {}
    assert stored(db).keys() == {f"https://b.example{path}" for path in pages()}


@pytest.mark.parametrize("dead_first", [True, False])
def test_many_dead_links_are_no_outage(run, db, dead_first):
    anchors = ("owls and hawks", "cheese")[:: 1 if dead_first else -1]
    links = [(f"/dead/{at}", anchors[0]) for at in range(40)] + [(path, anchors[1]) for path in list(pages(6))[1:]]
    web = site(pages(6) | {"/": html("Home", BREAD, links)})
    status = run(transport=web)[1]
    assert (status.pages, status.stop, status.problems) == (7, Stop.FRONTIER, {})
    assert len(web.requests) - len(Counter(web.requests)) <= 6
    spent = len(web.requests)
    run(transport=web)
    assert len(web.requests) == spent


@pytest.mark.parametrize("outage", ["404", "notice", "empty"])
def test_a_seed_that_was_down_is_asked_for_again(run, db, outage):
    other = {"https://b.example/": html("Other", BIRDS)}
    web = site(other)
    web.stage(f"{A}/*", OUTAGES[outage])
    run(seeds=[A, "https://b.example"], transport=web)
    run(seeds=None, transport=(web := site(pages(6) | other)))
    assert (len(stored(db)), stored(db)[f"{A}/"].title, len(web.requests)) == (8, "Home", 7)


def test_an_interrupted_run_loses_nothing_to_an_outage(run, db, crawled, model):
    crawled()
    before = results(db)

    async def break_off():
        web = down(OUTAGES["notice"])
        crawl = api.crawl(db=db, model=model, transport=web, refresh=True, concurrency=1)
        task = asyncio.ensure_future(anext(crawl, None))
        while len(web.requests) < 3 and not task.done():
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(break_off())
    assert query(db, "SELECT count(*) > 0 FROM parse_queue") == [(1,)]
    assert run(transport=site(pages()))[1].problems == {}
    assert (results(db), query(db, "SELECT * FROM parse_queue")) == (before, [])


def test_outages_are_listed_first_and_dead_seeds_next(run, crawled):
    """Only five problems are shown. The last dead seed's site has a problem too, which doesn't explain its 404."""
    crawled()
    web, shells = down(OUTAGES["404"]), [f"https://app{number}.example" for number in range(6)]
    for origin in shells:
        web.stage(f"{origin}/", hazards.script_shell())
    web.stage("https://walled.example/", hazards.answer(status=403, headers={"cf-mitigated": "challenge"}))
    dead = ["https://walled.example", "https://b.example/dead", f"{shells[0]}/dead"]
    for url in dead[1:]:
        web.stage(url, hazards.answer(status=404))
    problems = run(seeds=[*shells, *dead, A], transport=web, refresh=True, javascript="never")[1].problems
    assert (list(problems)[:4], set(list(problems)[4:])) == ([A, *dead], set(shells))
    assert "404" in problems[dead[2]]
