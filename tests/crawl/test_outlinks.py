"""Which links are followed, and how they are requested."""

import asyncio

import pytest

from helpers import BIRDS, fan, html, site, stored
from linkscent import api
from linkscent.api import Stop, hazards
from linkscent.crawl import politeness

A = "https://a.example"
TOKEN = "0123456789abcdef0123456789abcdef"


def paths(web):
    return sorted(url.removeprefix(A) for url in web.requests)


def test_urls_are_requested_as_written_and_each_page_once(run, serve):
    distinct = ["/Case", "/case", "/case/", "/%7eann", "/a%2Fb", "/a/b", "/q?b=1&a=2", "/q?sid=7", "/q?sid=8", "/p|[1]"]
    same = [
        "/case#top",
        "/case?utm_source=x&fbclid=1",
        f"/case;jsessionid={TOKEN}",
        f"/case?PHPSESSID={TOKEN}",
        "/~ann",
    ]
    broken = ["http://[", "http://a b/", "javascript:go()", "mailto:a@a.example", "//", "http://a.example:99999/"]
    home = html("Home", BIRDS, [*broken, *distinct, *same, "/q?b=1&utm_medium=y&a=2"])
    server = serve({"/": home} | dict.fromkeys(distinct, html("Page", BIRDS, ["/%7Eann", "/?gclid=1"])))
    run(seeds=server.url)
    assert sorted(server.paths) == sorted(["/", *distinct])


def test_links_resolve_against_the_final_url_and_the_base(run):
    web = site({"/new/": html("New", BIRDS, ["x"]), "/new/x": '<base href="/b/"><a href="y">y</a>', "/b/y": "y"})
    web.stage(f"{A}/", hazards.redirect("/new/"))
    run(transport=web)
    assert paths(web) == ["/", "/b/y", "/new/", "/new/x"]


def test_a_site_that_insists_on_a_session_parameter_is_read_and_the_token_is_not_exported(run, db):
    web = site({"/next": html("Next")})
    web.stage(f"{A}/", hazards.redirect(f"/?sid={TOKEN}", 302))
    web.stage(f"{A}/?sid={TOKEN}", hazards.answer(html("Home", BIRDS, [f"/next?sid={TOKEN}", f"/?sid={TOKEN}"])))
    run(transport=web)
    assert (web.requests, set(stored(db))) == ([f"{A}/", f"{A}/?sid={TOKEN}", f"{A}/next"], {f"{A}/", f"{A}/next"})
    assert asyncio.run(api.why(f"{A}/next?utm_source=x", db)).relevance


def test_a_refresh_stub_is_a_redirect_and_frames_are_followed(run, db):
    frames = '<title>Owls</title><frameset><frame src="left"></frameset>'
    inline = f'<meta http-equiv=refresh content=60><p>{BIRDS}<iframe src="/in"></iframe><iframe src="//ads.example">'
    web = site({"/": "<meta http-equiv=refresh content='0;url=/en/'>Moved", "/en/": frames, "/en/left": inline})
    web.stage(f"{A}/in", hazards.answer(headers={"Refresh": "1; url=/end"}))
    web.stage("https://ads.example/", hazards.answer("Buy"))
    run(transport=web)
    assert (paths(web), set(stored(db))) == (["/", "/en/", "/en/left", "/end", "/in"], {f"{A}/en/", f"{A}/en/left"})


@pytest.mark.parametrize(
    ("tag", "header", "kept", "followed"),
    [
        ('<meta name="ROBOTS" content="NOINDEX, follow">', "", False, True),
        ('<meta name="linkscent" content="nofollow">', "", True, False),
        ('<meta name="robots" content="none">', "", False, False),
        (
            '<meta name="robots" content="max-image-preview: none"><meta name="googlebot" content="none">',
            "",
            True,
            True,
        ),
        ("", "noarchive, noindex", False, True),
        ("", "otherbot: noindex, nofollow", True, True),
        ("", "unavailable_after: 25 Jun 2099 15:00:00 PST, linkscent: nofollow", True, False),
    ],
)
def test_noindex_and_nofollow_hold_under_a_new_phrase_too(run, db, tag, header, kept, followed):
    web = site({"/": html("Home", BIRDS, ["/marked"]), "/beyond": html("Beyond")})
    web.stage(f"{A}/marked", hazards.answer(tag + html("Secret", BIRDS, ["/beyond"]), headers={"X-Robots-Tag": header}))
    run(transport=web, max_pages=2)
    run("trains", transport=web)
    assert (f"{A}/marked" in stored(db), paths(web)) == (kept, ["/", *["/beyond"] * followed, "/marked"])


def test_a_seed_that_forbids_following_is_named(run):
    web = site(fan(1) | {"/": '<meta name=robots content=nofollow><a href="/0">Owls</a>'})
    assert "nofollow" in run(transport=web)[1].problems[f"{A}/"]


def test_patterns_hold_for_links_and_redirects_and_can_be_lifted(run):
    web = site({"/": html("Home", BIRDS, ["/docs/a", "/docs/old/b", "/blog", "/docs/go", "/docs/out"])})
    for path in ("/docs/a", "/docs/old/b", "/docs/old/c", "/blog", "/shop"):
        web.stage(A + path, hazards.answer(html(path)))
    web.stage(f"{A}/start", hazards.redirect("/"))
    web.stage(f"{A}/docs/go", hazards.redirect("/docs/old/c"))
    web.stage(f"{A}/docs/out", hazards.redirect("/shop"))
    run(seeds=f"{A}/start", transport=web, include="/docs/", exclude=["/old/"])
    assert paths(web) == ["/", "/docs/a", "/docs/go", "/docs/out", "/start"]
    web.requests.clear()
    run(seeds=f"{A}/start", transport=web, clear=["include", "exclude"])
    assert paths(web) == ["/blog", "/docs/old/b", "/docs/old/c", "/shop"]


def test_a_redirect_passes_robots_and_the_delay(run, serve):
    routes = {"/robots.txt": "User-agent: *\nDisallow: /no", "/": (302, {"Location": "/home"}, b"")}
    server = serve(routes | {"/home": html("Home", BIRDS, ["/go"]), "/go": (307, {"Location": "/no"}, b"")})
    run(seeds=server.url, delay=0.05)
    times = [when for when, *_ in server.log]
    assert server.paths == ["/", "/home", "/go"]
    assert times[2] - times[1] >= 0.05


def test_depth_and_host_caps_hold_over_runs_and_can_be_raised(run):
    chain = {f"/{at}": html("Page", BIRDS, [f"/{at + 1}"]) for at in range(6)}
    web = site(chain | {f"https://b.example{path}": page for path, page in fan(9).items()})
    for options, in_a, in_b in (({"max_depth": 2, "max_per_host": 4}, 3, 4),) * 2 + (({"max_per_host": 5}, 5, 5),):
        ended = run(seeds=[f"{A}/0", "b.example"], transport=web, clear="max-depth", **options)[1]
        assert (sum(A in url for url in web.requests), len(web.requests)) == (in_a, in_a + in_b)
        assert (ended.stop, "--max-per-host" in ended.problems["https://b.example"]) == (Stop.FRONTIER, True)


def test_robots_failures_hold_everything_back_until_a_retry_succeeds(run, impatient):
    web, rules = site(fan(2)), hazards.answer("User-agent: *\nDisallow: /*1$")

    def recovered(request):
        assert web.requests == []
        return rules(request)

    web.stage(f"{A}/robots.txt", hazards.in_turn(hazards.answer(status=503), hazards.no_answer(), recovered))
    run(transport=web)
    assert paths(web) == ["/", "/0"]


def test_rules_that_memory_has_no_room_for_are_not_asked_for_again(run, monkeypatch):
    monkeypatch.setattr("linkscent.fetch.robots.REMEMBERED_BYTES", 600)
    hosts, asked = [f"https://h{number}.example" for number in range(4)], []
    web = site({host + path: page for host in hosts for path, page in fan(3).items()})
    for host in hosts:
        rules = hazards.answer("User-agent: linkscent/2.0\nDisallow: /1")
        web.stage(f"{host}/robots.txt", lambda request, rules=rules: asked.append(request) or rules(request))
    run(seeds=hosts, transport=web, delay=0.02, max_minutes=0.2)
    assert (sorted(web.requests), len(asked)) == ([host + path for host in hosts for path in ("/", "/0", "/2")], 4)


def test_a_crawl_delay_longer_than_the_patience_leaves_room_for_retries(run, impatient, monkeypatch):
    monkeypatch.setattr(politeness, "PATIENCE_SECONDS", 0.3)
    web = site({})
    web.stage(f"{A}/robots.txt", hazards.answer("User-agent: *\nCrawl-delay: 0.6"))
    web.stage(f"{A}/", hazards.in_turn(hazards.answer(status=500), hazards.answer("Back")))
    assert len(run(transport=web)[0]) == 1
