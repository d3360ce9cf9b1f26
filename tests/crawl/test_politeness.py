"""Politeness and safety, counted at real loopback servers."""

import subprocess
import time
from itertools import pairwise

import pytest

from helpers import BIRDS, BREAD, command, fan, html, invoke, query, varied
from linkscent.api import CrawlError
from linkscent.crawl import engine, politeness


def gaps(server):
    return [later[0] - earlier[0] for earlier, later in pairwise(server.log)]


def test_the_delay_holds_for_every_request_and_crawl_delay_lengthens_it(run, serve):
    plain = serve(fan(4), "127.0.0.1")
    slower = serve(fan(2) | {"/robots.txt": "User-agent: *\nCrawl-delay: 0.3"}, "127.0.0.2")
    pages, _ = run(seeds=[plain.url, slower.url], delay=0.1, concurrency=8)
    assert len(pages) == 8
    assert min(gaps(plain)) >= 0.1
    assert min(gaps(slower)) >= 0.3


def test_hosts_are_crawled_together_with_two_requests_each(run, serve):
    servers = [serve(fan(8), f"127.0.0.{number}", latency=0.1) for number in (1, 2, 3)]
    run(seeds=[server.url for server in servers], concurrency=16)
    assert [server.most_in_flight for server in servers] == [2, 2, 2]
    assert max(server.log[0][0] for server in servers) < min(server.log[-1][0] for server in servers)


def test_the_budget_waits_for_a_good_host_rather_than_go_to_idle_poor_ones(run, serve):
    poor = [serve(fan(5, BREAD), f"127.0.0.{number}") for number in range(2, 6)]
    birds = {f"/{number}": varied(BIRDS, number) for number in range(12)}
    links = [(path, "owls and other birds") for path in birds] + [(server.url, "bread and cheese") for server in poor]
    good = serve({"/": html("Home", "", links), **birds})
    run(seeds=good.url, delay=0.05, allow_private=True, max_pages=10, concurrency=8)
    assert len(good.paths) == 10


def test_robots_rules_are_followed_through_a_redirect_to_another_host(run, serve):
    rules = "\ufeffUser-agent: *\nDisallow: /\n\nUser-agent: LinkScent\nDisallow: /1\n"
    keeper = serve({"/rules": rules}, "127.0.0.2")
    server = serve(fan(3) | {"/robots.txt": (302, {"Location": f"{keeper.url}/rules"}, b"")})
    _, ended = run(seeds=server.url, allow_private=True)
    assert (sorted(server.paths), ended.requests, len(server.log)) == (["/", "/0", "/2"], 3, 4)


def test_rules_for_an_agent_with_a_similar_name_are_not_ours(run, serve):
    server = serve(fan(2) | {"/robots.txt": "User-agent: Links\nAllow: /\n\nUser-agent: *\nDisallow: /1"})
    run(seeds=server.url)
    assert server.paths == ["/", "/0"]


def test_a_delay_holds_over_to_the_next_run(run, serve):
    server = serve(fan(2) | {"/robots.txt": "User-agent: *\nCrawl-delay: 1.05"})
    for budget in (1, 2):
        run(seeds=server.url, max_pages=budget)
    assert len(server.log) == 4
    assert min(gaps(server)) >= 1.05


def test_hosts_that_never_answer_are_waited_for_together(run, serve, monkeypatch):
    monkeypatch.setattr("linkscent.fetch.fetcher.ANSWER_SECONDS", 1)
    monkeypatch.setattr(politeness, "PATIENCE_SECONDS", 1.2)
    monkeypatch.setattr(engine, "ROBOTS_SLOT_SECONDS", 0)
    dead = [serve({}, f"127.0.0.{number}", latency=2) for number in range(2, 10)]
    seed = serve({"/": html("Home", BIRDS, [server.url for server in dead])})
    assert len(run(seeds=seed.url, allow_private=True)[1].problems) == 8
    asked = sorted(server.log[0][0] for server in dead)
    assert asked[-1] < asked[0] + 1, "the last was asked before the first had timed out"


def test_only_a_seeds_own_host_may_be_private(run, serve):
    inside = serve(fan(0), "127.0.0.2")
    moved = (302, {"Location": f"{inside.url}/moved"}, b"")
    seed = serve({"/": html("Home", BIRDS, [inside.url, "/go"]), "/go": moved})
    _, ended = run(seeds=seed.url)
    assert (inside.log, ended.requests) == ([], 2)
    run(seeds=seed.url, allow_private=True)
    assert sorted(inside.paths) == ["/", "/moved"]


def test_a_dead_seed_is_named_even_if_the_budget_ends_before_it_is_given_up(run, serve):
    live, dead = serve(fan(4)), serve({}, "127.0.0.2")
    dead.close()
    _, ended = run(seeds=[dead.url, live.url], max_pages=3, encoder=False)
    assert (ended.requests, ended.problems) == (3, {f"{dead.url}/": "connection refused"})


def test_an_unreachable_site_is_named_and_costs_no_budget(run, db, serve, impatient):
    server = serve({})
    server.close()
    with pytest.raises(CrawlError, match=f"{server.url}: connection refused"):
        run(seeds=server.url)
    assert query(db, "SELECT * FROM requests") == []


def test_after_a_kill_the_same_command_goes_on_within_the_budget(db, serve):
    server = serve(fan(60), latency=0.02)
    arguments = ["crawl", "birds", "--seed", server.url, "--delay", 0, "--max-pages", 40, "--db", db]
    with subprocess.Popen(command(*arguments), stderr=subprocess.DEVNULL) as process:
        while len(server.paths) < 10 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert invoke(*arguments).exit_code == 0
    outcomes = dict(query(db, "SELECT result, count(*) FROM requests GROUP BY result"))
    assert sum(outcomes.values()) == 40 >= len(server.paths)
    assert query(db, "SELECT count(*) FROM pages") == [(outcomes["page"],)]
    assert len(server.paths) - len(set(server.paths)) <= outcomes.get("interrupted", 0) <= 2
