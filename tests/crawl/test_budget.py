"""The budget, resuming and stopping, on tiny mock sites."""

import asyncio
import random
from collections import Counter

import httpx2
import pytest

from helpers import BIRDS, TRAINS, fan, html, query, site
from linkscent import api
from linkscent.api import CrawlError, Stop

A = "https://a.example"


def redirect(location):
    return lambda request: httpx2.Response(301, headers={"Location": location})


def status(code, **headers):
    return lambda request: httpx2.Response(code, headers=headers)


@pytest.mark.parametrize("seed", range(3))
def test_the_budget_is_exact_over_resumed_runs_and_only_failures_repeat(run, db, impatient, seed):
    rng = random.Random(seed)
    urls = [f"https://h{number % 3}.example/{number}" for number in range(90)]
    web = site({url: html("Page", BIRDS, [f"{link}#{seed}" for link in rng.sample(urls, 8)]) for url in urls})
    broken = rng.sample(urls[1:], 24)
    for url, moved, missing in zip(broken[:8], broken[8:16], broken[16:], strict=True):
        web.stage(url, status(500))
        web.stage(moved, redirect(rng.choice(urls)))
        web.stage(missing, status(404))
    for budget in (rng.randrange(1, 20), 20, 20, rng.randrange(21, 60)):
        _, ended = run(seeds=urls[0], transport=web, max_pages=budget, concurrency=rng.choice([1, 3, 16]))
        assert (len(web.requests), ended.requests, ended.stop) == (budget, budget, Stop.BUDGET)
    assert {url for url, count in Counter(web.requests).items() if count > 1} <= set(broken[:8])
    assert sorted(url for (url,) in query(db, "SELECT url FROM requests WHERE ended_at")) == sorted(web.requests)


def test_a_resumed_crawl_fetches_what_an_unbroken_one_would(run, tmp_path):
    generated = api.GeneratedWeb("demo")
    whole, parts = generated.transport(), generated.transport()
    # The encoder's vector of an anchor depends a little on its batch, and so on what a run has cached.
    options = {"phrase": "planets", "seeds": generated.start_url, "concurrency": 1, "encoder": False}
    run(**options, transport=whole, max_pages=30, db=tmp_path / "whole.db")
    for budget in (7, 30):
        run(**options, transport=parts, max_pages=budget)
    assert parts.requests == whole.requests


def test_a_finished_crawl_asks_for_nothing_more(run):
    web = site(fan(3))
    assert run(transport=web)[1].stop is Stop.FRONTIER
    pages, ended = run("Birds", transport=web)
    assert (pages, ended.pages, ended.requests, len(web.requests)) == ([], 4, 4, 4)


def test_a_new_phrase_rescores_without_refetching_and_starts_a_new_count(run, db):
    links = [("/owls", "owls and hawks"), ("/steam", "steam locomotives"), ("/cheese", "cheese")]
    web = site({"/": html("Home", "", links), "/owls": html("Owls", BIRDS), "/steam": html("Steam", TRAINS)})
    run(transport=web, max_pages=2, concurrency=1)
    _, ended = run("railway trains", transport=web, max_pages=1)
    assert (web.requests, ended.requests) == ([f"{A}/", f"{A}/owls", f"{A}/steam"], 1)
    assert {page.title for page in asyncio.run(api.read_pages(db))} & {"Owls", "Steam"} == {"Steam"}


def test_a_redirect_is_a_request_and_survives_a_pause(run, db):
    web = site({"/new/": html("New", BIRDS, ["leaf"]), "/new/leaf": html("Leaf")})
    web.stage(f"{A}/", redirect("/new/"))
    with pytest.raises(CrawlError, match="raise --max-pages"):
        run(transport=web, max_pages=1)
    run(transport=web, max_pages=5, policy="greedy")
    assert web.requests == [f"{A}/", f"{A}/new/", f"{A}/new/leaf"]
    path = asyncio.run(api.why(f"{A}/new/leaf", db)).path
    assert [(step.anchor, step.redirected) for step in path] == [("", False), ("", True), ("more", False)]


@pytest.mark.parametrize(
    ("staged", "cause"),
    [
        ({"/": status(403)}, "403 Forbidden"),
        ({"/": status(500)}, "500 Internal"),
        ({"/": redirect("/b"), "/b": redirect("/")}, "in a circle"),
        ({"/": redirect("/b"), "/b": status(404)}, "leads to https://a.example/b: HTTP 404"),
        ({"/": redirect("https://b.example/")}, "--same-site"),
        ({"/": redirect("/0")} | {f"/{n}": redirect(f"/{n + 1}") for n in range(20)}, "after 8 other redirects"),
        (
            {"/robots.txt": lambda request: httpx2.Response(200, text="User-agent: *\nDisallow: /")},
            "robots.txt disallows",
        ),
        ({"/robots.txt": status(503)}, "503.*robots.txt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_crawl_with_no_page_names_the_cause_and_can_be_tried_again(run, impatient, staged, cause):
    web = site(fan(1))
    for path, handler in staged.items():
        web.stage(A + path, handler)
    with pytest.raises(CrawlError, match=cause):
        run(transport=web, same_site=True)
    assert len(run(transport=site(fan(1)), same_site=True)[0]) == 2


def test_a_failing_host_is_left_without_stalling_others_and_is_resumed_later(run, impatient):
    down = [f"https://down.example/{number}" for number in range(30)]
    pages = fan(5) | {"/0": html("Out", BIRDS, down)} | {url: html(f"Up again {url}") for url in down}
    web = site(pages)
    for url in down:
        web.stage(url, status(503))
    found, ended = run(transport=web)
    assert (len(found), ended.stop) == (6, Stop.FAILING_HOSTS)
    assert ended.problems == {"https://down.example": "HTTP 503 Service Unavailable"}
    assert len(web.requests) < 6 + 10
    assert len(run(transport=site(pages))[0]) == 30


def test_a_long_retry_after_holds_over_to_the_next_run(run):
    web = site(fan(1))
    web.stage(f"{A}/", status(429, **{"retry-after": "3600"}))
    for _ in range(2):
        with pytest.raises(CrawlError, match=r"429 Too Many Requests, and it asks for a wait of 3\d\d\d s"):
            run(transport=web)
    assert len(web.requests) == 1


def test_one_failure_is_retried_however_late_its_turn_comes(run, impatient):
    web, answers = site(fan(12) | {"/0": html("Out", BIRDS, ["https://b.example/"])}), [503, 200]
    web.stage("https://b.example/", lambda request: httpx2.Response(answers.pop(0), html="Back"))
    web.latency = 0.12
    assert len(run(seeds=[f"{A}/0", f"{A}/"], transport=web, policy="breadth", concurrency=1)[0]) == 14


def test_broken_best_links_do_not_hide_a_working_site(run, impatient):
    links = [(f"/bad{number}", "owls and birds") for number in range(8)] + [(f"/{n}", "bread") for n in range(5)]
    web = site(fan(5) | {"/": html("Home", "", links)})
    for path, _ in links[:8]:
        web.stage(A + path, status(500))
    assert len(run(transport=web)[0]) == 6


def test_one_dead_origin_does_not_condemn_its_host(run, impatient):
    web = site(fan(2) | {"/": html("Home", BIRDS, [("https://a.example:8443/", "birds"), "/0", "/1"])})
    web.stage("https://a.example:8443/robots.txt", status(500))
    assert len(run(transport=web)[0]) == 3


def test_same_site_keeps_to_the_seeds_sites_and_can_be_lifted(run):
    others = ["https://a.example/x", "https://sub.a.example/", "https://not-a.example/", "https://a.example/x.JPG"]
    web = site({"https://www.a.example/": html("Home", BIRDS, others)} | {url: html("Other") for url in others})
    run(seeds="www.a.example", transport=web, same_site=True)
    assert sorted(web.requests[1:]) == others[:2]
    run(seeds="www.a.example", transport=web, same_site=False)
    assert web.requests[3:] == others[2:3]


def test_leaving_early_frees_the_database_and_loses_nothing(run, db, model):
    web = site(fan(9))

    async def take_two():
        async with api.crawl("birds", A, db=db, model=model, transport=web, delay=0) as crawl:
            async for _ in crawl:
                if crawl.status.pages >= 2:
                    break

    asyncio.run(take_two())
    assert run(transport=web)[1].pages == 10


def test_a_crawl_left_without_closing_does_not_block_the_next(db, model):
    async def twice():
        options = {"db": db, "model": model, "transport": site(fan(9))}
        await anext(api.crawl("birds", A, **options))
        return [page async for page in api.crawl("birds", A, **options)]

    assert len(asyncio.run(twice())) == 9


@pytest.mark.parametrize(
    ("phrase", "cause"), [("", "empty"), (" \t", "empty"), ("the of and", "stop words"), ("?!", "punctuation")]
)
def test_a_useless_phrase_is_refused_before_anything_is_made(run, db, phrase, cause):
    with pytest.raises(api.SettingsError, match=cause):
        run(phrase)
    assert not db.exists()
