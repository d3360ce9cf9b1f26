"""Refreshing, and going on after a kill or a full disk."""

import asyncio
import random
import resource
import signal
import subprocess
import time
from collections import Counter

import pytest

from helpers import BIRDS, BREAD, command, fan, html, linkscent, query, site, stored, varied
from linkscent import api
from linkscent.api import hazards

A = "https://a.example"


def birds(count):
    leaves = {f"/{at}": varied(BIRDS, at) for at in range(count)}
    return {"/": html("Home", BREAD, leaves), **leaves}


def test_a_refresh_keeps_replaces_and_drops(run, db, impatient):
    run(transport=site(birds(10)))
    web = site(birds(10) | {"/0": html("Changed", BREAD, ["/new"]), "/new": varied(BIRDS, "new"), "/to": html("To")})
    gone = [hazards.answer(status=404), hazards.answer(status=410), hazards.redirect("/to")]
    kept = [hazards.answer(status=403), hazards.answer(status=500), hazards.redirect("/login", 302)]
    for number, handler in enumerate([*gone, hazards.answer(headers={"X-Robots-Tag": "noindex"}), *kept], 1):
        web.stage(f"{A}/{number}", handler)
    ended = run(transport=web, refresh=True)[1]
    pages = {url.removeprefix(A): page for url, page in stored(db).items()}
    assert pages.keys() == {"/", "/0", "/5", "/6", "/7", "/8", "/9", "/new", "/to"}
    assert (pages["/0"].title, pages["/0"].on_topic, pages["/8"].on_topic) == ("Changed", False, True)
    assert (ended.unchanged, ended.changed, ended.dropped, ended.requests) == (3, 1, 4, len(web.requests))
    assert (ended.pages, ended.on_topic) == (9, 6)
    assert query(db, "SELECT count(*) FROM requests WHERE status = 304") == [(3,)]
    for phrase in ("birds", "bread"):
        assert run(phrase, transport=web)[1].pages == len(stored(db)) == 9


def test_a_refresh_is_conditional_on_either_validator(run, db, serve):
    def validated(name, value, condition):
        def send(handler):
            fresh = handler.headers[condition] == value
            head = f"HTTP/1.1 {304 if fresh else 200} X\r\n{name}: {value}\r\nContent-Length: {4 * (not fresh)}\r\n\r\n"
            handler.wfile.write(head.encode() + b"Owls" * (not fresh))

        return send

    dated = validated("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT", "If-Modified-Since")
    server = serve(
        {"/": html("Home", BIRDS, ["/e", "/d"]), "/e": validated("ETag", 'W/"1"', "If-None-Match"), "/d": dated}
    )
    run(seeds=server.url)
    pages, ended = run(seeds=server.url, refresh=True)
    assert (pages, ended.unchanged, ended.requests, ended.pages) == ([], 3, 3, 3)
    assert query(db, "SELECT count(*) FROM requests WHERE status = 304") == [(2,)]


def test_short_refreshes_take_turns_and_a_broken_off_one_goes_on(run, db, model):
    web = site(birds(11))
    run(transport=web)
    for _ in range(3):
        run(transport=web, refresh=True, max_pages=4)
    assert set(Counter(web.requests).values()) == {2}

    async def break_off():
        async with api.crawl("birds", A, db=db, model=model, transport=changed, refresh=True, max_pages=99) as crawl:
            await anext(crawl)

    changed = site({path: f"{page}New" for path, page in birds(11).items()})
    asyncio.run(break_off())
    assert run(transport=changed, refresh=True)[1].requests == 12 + len(
        query(db, "SELECT * FROM requests WHERE result = 'interrupted'")
    )
    assert all(text.endswith("New") for (text,) in query(db, "SELECT text FROM pages"))


def crawl_command(server, db):
    return command(
        "crawl", "birds", "--seed", server.url, "--delay", 0, "--max-pages", 5000, "--no-encoder", "--db", db
    )


def check_whole(run, db, server, pages, stops):
    ended = run(seeds=server.url, max_pages=5000)[1]
    assert ended.pages == len(stored(db)) == len(set(server.paths)) == pages
    assert len(server.paths) - pages <= 2 * stops
    assert query(db, "PRAGMA integrity_check") + query(db, "SELECT count(*) FROM parse_queue") == [("ok",), (0,)]


def test_signals_at_random_moments_cost_only_what_was_in_flight(run, db, serve):
    server, rng = serve(birds(200), latency=0.002), random.Random(0)
    for sign in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        moment = len(server.paths) + rng.randrange(25, 50)
        with subprocess.Popen(crawl_command(server, db), stderr=subprocess.DEVNULL) as process:
            while len(server.paths) < moment and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(sign)
        assert process.returncode == (130 if sign == signal.SIGINT else -sign)
    check_whole(run, db, server, 201, stops=3)


def test_a_full_disk_is_named_and_the_crawl_goes_on_afterwards(run, db, serve):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3 * 2**20,) * 2)

    server = serve(birds(150))
    done = subprocess.run(crawl_command(server, db), capture_output=True, text=True, preexec_fn=little_room)
    assert (done.returncode, "If the disk is full" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert 2 < len(server.paths) < 151
    check_whole(run, db, server, 151, stops=1)


def test_during_a_crawl_export_works_and_a_second_crawl_is_refused(run, db, model):
    async def meanwhile():
        async with api.crawl("birds", A, db=db, model=model, encoder=False, transport=site(fan(5))) as crawl:
            await anext(crawl)
            with pytest.raises(api.StoreError, match="Another linkscent"):
                await anext(api.crawl("birds", A, db=db, model=model, encoder=False, transport=site(fan(5))))
            return linkscent("export", "--db", db)

    assert '"Home"' in asyncio.run(meanwhile()).stdout


def test_a_refresh_keeps_to_the_scope_it_is_given(run, db):
    web = site(birds(3))
    run(transport=web)
    run(transport=web, refresh=True, exclude="/[01]")
    assert (sorted(web.requests[4:]), len(stored(db))) == ([f"{A}/", f"{A}/2"], 4)


def test_a_refresh_follows_a_site_that_rearranges_itself(run, db):
    def crawl(answers, **options):
        web = site({})
        for path, answer in answers.items():
            web.stage(A + path, hazards.answer(html("Page", BIRDS, answer)) if isinstance(answer, list) else answer)
        run(transport=web, **options)
        assert len(set(web.requests)) == len(web.requests)
        return {url.removeprefix(A) for url in stored(db)}

    links, closed = ["/a", "/b", "/c"], hazards.answer(status=401)
    first = {"/": hazards.redirect("/v1", 302), "/v1": links, "/a": hazards.redirect("/a/"), "/a/": [], "/b": []}
    assert crawl(first | {"/c": closed}) == {"/v1", "/a/", "/b"}
    second = {"/": hazards.redirect("/v2", 302), "/v2": links, "/a/": hazards.redirect("/a"), "/a": [], "/c": []}
    assert crawl(second, refresh=True, enough=1, patience=1) >= {"/v2", "/a", "/c"}
    assert crawl(second | {"/b": []}, refresh=True) == {"/v2", "/a", "/b", "/c"}
    assert asyncio.run(api.why(f"{A}/a", db)).relevance


def test_a_refresh_hears_of_new_marks_and_of_a_temporary_redirects_new_target(run, db):
    def web(marks, version):
        home = html("Home", BIRDS, ["/latest", "/closed", "/open"])
        made = site({"/": home, version: html("Version"), "/behind": html("Behind")})
        made.stage(f"{A}/latest", hazards.redirect(version, 302))
        made.stage(f"{A}/closed", hazards.answer(html("", "", ["/behind"]), headers={"X-Robots-Tag": marks[0]}))
        made.stage(f"{A}/open", hazards.answer("Open", marks[1], {"ETag": "1", "X-Robots-Tag": marks[2]}))
        return made

    run(transport=web(("nofollow", 200, "all"), "/v1"))
    run(transport=web(("all", 304, "noindex"), "/v2"), refresh=True)
    assert stored(db).keys() == {A + path for path in ("/", "/v2", "/closed", "/behind")}
