"""What a crawl learns on the way, on sites where nothing else could tell it."""

import asyncio
from random import Random

import httpx2
import pytest

from helpers import BIRDS, BREAD, TRAINS, fan, html, query, site, varied
from linkscent import api
from linkscent.api import Stop
from linkscent.crawl import batch_ranker
from linkscent.ranking.ranker import Ranker

A = "https://a.example"
GAP = " The." * 60  # keeps one link's words out of the next one's surroundings


def listing(urls):
    return "".join(f'<p><a href="{url}">here</a>{GAP}</p>' for url in urls)


def two_kinds(good, bad):
    return {url: varied(BIRDS, url) for url in good} | {url: varied(BREAD, url) for url in bad}


def mixed(*groups):
    urls = [url for group in groups for url in group]
    Random(0).shuffle(urls)
    return urls


@pytest.mark.parametrize("kind", ["page", "block", "prefix", "shape", "host"])
def test_links_like_those_that_paid_come_first(run, kind):
    spell = {
        "prefix": (f"{A}/q/x-{{}}", f"{A}/q/z-{{}}"),
        "shape": (f"{A}/{{}}/", f"{A}/{{}}/x.html"),
        "host": ("https://q.example/{}", "https://z.example/{}"),
    }.get(kind, (f"{A}/{{}}", f"{A}/{{}}"))
    good, bad = ([spell[odd].format(100 + 2 * number + odd) for number in range(30)] for odd in (0, 1))
    homes = {
        "page": {"/a": listing(bad), "/b": listing(good)},
        "block": {"/a": f"<h2>Qx</h2>{listing(bad)}<h2>Qz</h2>{listing(good)}"},
    }.get(kind, {"/a": listing(mixed(good, bad))})
    web = site(homes | two_kinds(good, bad))
    run(seeds=[A + path for path in homes], transport=web, max_pages=30, concurrency=1)
    assert len(set(web.requests) & set(good)) >= 22


def test_a_word_of_the_site_is_learned_from_its_pages(run):
    known, later = [f"/{number}" for number in range(100, 112)], [f"/{number}" for number in range(200, 220)]
    pages = {url: varied(f"{BREAD} quuxle" if at % 2 else f"{BIRDS} zorblax", url) for at, url in enumerate(known)}
    anchors = [f'<p><a href="{url}">{"zorblax" if at >= 15 else "quuxle"}</a>{GAP}' for at, url in enumerate(later)]
    web = site(pages | {"/list": "".join(anchors)} | dict.fromkeys(later, html("Page")))
    run(seeds=[A + path for path in ["/list", *known]], transport=web, max_pages=14, concurrency=1)
    assert web.requests[-1].removeprefix(A) in later[15:]


def test_a_calendar_gets_little_of_the_budget_although_it_looks_on_topic(run):
    real = [f"{A}/{number}" for number in range(100, 130)]
    web = site({"/": html("Home", BIRDS, [("/days?on=0", "birds"), *real])} | two_kinds(real, []))
    for day in range(100):
        page = html(f"Birds on day {day}", BIRDS, [(f"/days?on={day + step}", "birds") for step in (1, 2, 7)])
        web.stage(f"{A}/days?on={day}", lambda request, page=page: httpx2.Response(200, html=page))
    run(transport=web, max_pages=36, concurrency=1)
    assert len(set(web.requests) & set(real)) >= 27


def test_a_part_of_a_site_that_is_gone_is_left(run):
    gone, there = ([f"{A}/{folder}/{number}" for number in range(20)] for folder in "qz")
    web = site({"/": listing(gone + there)} | two_kinds([], there))
    run(transport=web, max_pages=16, concurrency=1)
    assert len(set(web.requests) & set(gone)) <= 6


def test_rescoring_looks_at_a_bounded_part_of_the_queue_and_reaches_all_in_turn(run, monkeypatch):
    monkeypatch.setattr(batch_ranker, "RERANKED_BEST", 20)
    monkeypatch.setattr(batch_ranker, "RERANKED_OTHERS", 30)
    batches, parts = [], Ranker.priority_parts
    monkeypatch.setattr(
        Ranker, "priority_parts", lambda self, links: batches.append(links["url"]) or parts(self, links)
    )
    run(transport=site(fan(300)), max_pages=12, concurrency=1)
    assert max(map(len, batches[1:])) <= 50
    assert len({url for batch in batches[1:] for url in batch}) >= 290


def test_the_counts_shown_match_the_revised_scores(run, db):
    web = api.GeneratedWeb("demo")
    _, ended = run("planets", web.start_url, transport=web.transport(), max_pages=50)
    assert [(ended.pages,)] == query(db, "SELECT count(score) FROM frontier")
    assert ended.on_topic == len(asyncio.run(api.read_pages(db)))
    assert ended.recent_scores == dict(query(db, "SELECT url, score FROM frontier WHERE score NOT NULL"))
    assert ended.on_topic > 10


def test_enough_counts_over_runs(run):
    urls = [f"/{number}" for number in range(20)]
    web = site({"/": html("Home", TRAINS, urls)} | two_kinds(urls, []))
    for enough, requests in ((3, 4), (3, 4), (5, 6)):
        ended = run(transport=web, enough=enough, concurrency=1)[1]
        assert (ended.stop, ended.on_topic, len(web.requests)) == (Stop.ENOUGH, enough, requests)


def test_copies_of_a_page_count_once(run, db):
    urls = [f"/{number}" for number in range(5)]
    web = site({"/": html("Home", TRAINS, urls)} | dict.fromkeys(urls, html("Owls", BIRDS)))
    for _ in range(2):
        ended = run(transport=web, enough=3)[1]
        assert (ended.stop, ended.on_topic, len(asyncio.run(api.read_pages(db)))) == (Stop.FRONTIER, 1, 1)


def test_time_that_runs_out_before_any_page_is_named(run):
    with pytest.raises(api.CrawlError, match="because the time is up"):
        run(transport=site(fan(1)), max_minutes=1e-12)


def test_patience_runs_from_the_last_new_find(run):
    texts = [BIRDS, BREAD, BREAD, BIRDS + " Falcons, ospreys and kites soar on their wings.", BIRDS, *[BREAD] * 9]
    web = site({f"/{at}": html("Page", text, [f"/{at + 1}"]) for at, text in enumerate(texts)})
    ended = run(seeds=f"{A}/0", transport=web, patience=4)[1]
    assert (ended.stop, ended.requests) == (Stop.DRIED_UP, 8)


def test_time_runs_out_and_what_is_in_flight_is_kept(run):
    web = site(fan(99))
    web.latency = 0.05
    run(transport=web, max_pages=1)
    ended = run(transport=web, max_minutes=0.01)[1]
    assert ended.stop is Stop.TIME
    assert ended.pages == ended.requests == len(web.requests) < 30


def test_a_function_can_be_the_policy(run, db):
    seen = []

    def last_first(link):
        seen.append(link)
        return int(link.url.rpartition("/")[2] or 0)

    web = site(fan(5))
    run(transport=web, policy=last_first, max_pages=4, concurrency=1)
    assert web.requests[1:] == [f"{A}/4", f"{A}/3", f"{A}/2"]
    assert (seen[0].phrase, seen[0].anchor, seen[0].depth, seen[0].page.title) == ("birds", "more", 1, "Home")
    assert "plumage" in seen[0].context
    assert asyncio.run(api.why(f"{A}/1", db)).policy == "last_first"


@pytest.mark.parametrize("value", [None, "1", float("nan")])
def test_a_policy_must_return_a_number(run, value):
    with pytest.raises(api.SettingsError, match="must return a number"):
        run(transport=site(fan(1)), policy=lambda link: value)
