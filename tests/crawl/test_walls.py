import asyncio

import httpx2
import pytest

from helpers import BIRDS, fan, html, query, site, stored, write_jsonl
from linkscent.api import CrawlError, hazards, index, why
from linkscent.core.records import RawPage
from linkscent.parse.walls import BOT_CHECK, CONSENT_WALL, wall_in

A = "https://a.example"
SCRIPT, NOINDEX = "<script src=/app.js></script>", '<meta name="robots" content="noindex">'
CAPTCHA = '<div class="g-recaptcha" data-sitekey="k"></div>'
STORY = "<p>A pair of barn owls will nest in a hollow tree or a loft, and lay four to six white eggs.</p>" * 4
BANNER = "<h2>We value your privacy</h2><p>We and our partners use cookies.</p><form><button>Accept all</button></form>"
CHECK = f"<title>Making sure you&#39;re not a bot!</title>{NOINDEX}{STORY}<a href=/pass>Go on</a>{SCRIPT}"

CHECKS = [
    CHECK,
    "<title>Un momento…</title><meta property='og:type' content='article'><script>window._cf_chl_opt = {}</script>",
    '<p>a.example</p><script src="https://ct.captcha-delivery.com/c.js"></script>',
    f"<title>Just a moment...</title><p>This takes a few seconds.</p>{SCRIPT}",
    f"<h1>Hetkinen</h1><form>{CAPTCHA}<input type=submit></form>",
    f"<h1>Bitte bestätigen Sie, dass Sie kein Roboter sind</h1>{STORY}<script src=/challenge.js></script>",
    f"<title>a.example</title>{NOINDEX}<p>Подтвердите, что вы не робот</p>{SCRIPT}",
]
CONSENTS = [
    f"<title>Before you continue to Birds</title>{STORY}{BANNER}",
    f"<title>Bevor Sie fortfahren</title>{STORY}<p>Wir nutzen Cookies.</p><input type=submit value='Alle akzeptieren'>",
    "<title>Oiseaux</title><p>Nous utilisons des cookies.</p><form><button><b>Tout accepter</b></button></form>",
    "<title>Birds</title><h1>We value your privacy</h1><p>We use cookies.</p><a href=/yes>I agree</a>",
    "<h1>Tervetuloa</h1><p>Käytämme evästeitä.</p><form action=/consent><button>OK</button></form>",
    f"{NOINDEX}<h1>Welcome</h1><p>We use cookies.</p><a href=/yes>Accept</a> <a href=/privacy>Read more</a>",
]
PAGES = [
    f"<title>Owls</title>{BANNER}<h1>Owls</h1>{STORY}{SCRIPT}",
    f"<title>Owls</title>{BANNER}{STORY}",
    f"<title>Bevor Sie ein Haus kaufen</title>{BANNER}{STORY}",
    f"<title>Before you continue: why walls annoy</title>{BANNER}{STORY}",
    f"<title>Home</title>{BANNER}<a href=/owls>Owls</a>",
    f"<title>CAPTCHA</title><img src=captcha.png>{STORY}{SCRIPT}<p>&#{'9' * 5000};",
    f"<title>How cookies work</title><h1>How cookies work</h1><p>A cookie is a small file for tracking.</p>{BANNER}",
    f"<h1>Owls</h1><form><p>Prove you are human</p><textarea></textarea>{CAPTCHA}</form>{SCRIPT}",
    f"<title>Why sites check that you are not a bot</title><p>They say “Verify you are human”.</p>{SCRIPT}",
    f"<title>Are you a robot?</title><time>May</time><p>A quiz.</p>{SCRIPT}",
    f"<title>Notes</title><p>Look for <code>_cf_chl_opt</code> in the source.</p>{SCRIPT}",
    f"<title>Just a moment</title>{STORY}{SCRIPT}",
    f"<title>Log in</title>{NOINDEX}<form><input type=password>{CAPTCHA}</form>",
    "<noscript>Please enable JavaScript.</noscript><div id=root></div><script src=/recaptcha/api.js></script>",
    f"<div id=root></div><div><p>We use cookies.</p><button>Accept</button></div>{SCRIPT}",
]


@pytest.mark.parametrize(("pages", "wall"), [(CHECKS, BOT_CHECK), (CONSENTS, CONSENT_WALL), (PAGES, "")])
def test_what_is_a_wall(pages, wall):
    assert [page for page in pages if wall_in(page, f"{A}/") != wall] == []


def answer(status, body=CHECK, **headers):
    return lambda _: httpx2.Response(status, html=body, headers={"set-cookie": "pass=1"} | headers)


def test_a_wall_is_named_asked_for_once_and_not_passed(run, db, impatient):
    walls = {f"/{status}": answer(status) for status in (202, 403, 429, 503)} | {
        "/200": answer(200, refresh="0; url=/pass"),
        "/bare": lambda _: httpx2.Response(200, html=CHECK, headers={"refresh": "0; url=/pass"}),
        "/marked": answer(302, "", location="/pass", **{"cf-mitigated": "challenge"}),
    }
    web, cookies = site({}), []
    for number, (path, handler) in enumerate(walls.items()):
        origin = f"https://{number}.example"
        web.stage(origin + path, handler)
        web.stage(f"{origin}/", lambda it: cookies.append(it.headers.get("cookie")) or httpx2.Response(404))
    seeds = [f"https://{number}.example{it}" for number, path in enumerate(walls) for it in (path, "/")]
    with pytest.raises(CrawlError, match="bot check"):
        run(seeds=seeds, transport=web, encoder=False, concurrency=1)
    assert (sorted(web.requests), cookies) == (sorted(seeds), [None] * len(walls))
    assert query(db, "SELECT count(*) FROM requests WHERE result = 'wall'") == [(len(walls),)]
    assert "bot check" in asyncio.run(why(seeds[0], db)).note


def test_a_refusal_that_is_no_wall_is_still_retried(run, impatient):
    web = site({})
    web.stage(f"{A}/", answer(503, html("Maintenance", "Back in just a moment.")))
    with pytest.raises(CrawlError, match="HTTP 503"):
        run(transport=web, encoder=False)
    assert len(web.requests) == 3


def test_a_wall_before_robots_txt_or_a_sitemap_is_named(run, impatient):
    web = site({"/map": CHECK}, "https://b.example")
    web.stage(f"{A}/robots.txt", answer(503))
    with pytest.raises(CrawlError, match=r"robots\.txt can't be read.*bot check.*b\.example: .*bot check"):
        run(sitemaps="https://b.example/map", transport=web, encoder=False)
    assert web.requests == ["https://b.example/map"]


@pytest.mark.parametrize("as_seeds", [False, True])
def test_a_site_that_sends_every_page_to_a_wall_is_left_and_named(run, as_seeds):
    web, urls = site({}), [f"{A}/to/{at}" for at in range(40)]
    web.stage(f"{A}/", hazards.sitemap(urls))
    web.stage(f"{A}/to/*", lambda it: httpx2.Response(302, headers={"location": f"/ask?back={it.url.path}"}))
    web.stage(f"{A}/ask*", answer(200, CONSENTS[0]))
    with pytest.raises(CrawlError, match=r"a\.example: the site answers with a consent wall.*Nothing was lost"):
        run(seeds=urls if as_seeds else f"{A}/", transport=web, encoder=False)
    assert len(web.requests) < 30


@pytest.mark.parametrize("walled", ["/1", "/*"])
def test_a_wall_replaces_no_stored_page(run, db, walled):
    web = site(fan(20, BIRDS))
    run(transport=web, encoder=False)
    before = stored(db)
    web.stage(A + walled, answer(200, CONSENTS[0]))
    status = run(transport=web, encoder=False, refresh=True)[1]
    assert (stored(db), status.dropped) == (before, 0)
    assert status.problems[A].startswith("the site answers with a consent wall")
    assert status.requests == 21 if walled == "/1" else status.requests < 15


def test_a_permanent_redirect_to_a_wall_drops_no_page(run, any_db):
    web, options = site(fan(4) | {"/ask": CHECK}), {"db": any_db, "encoder": False}
    run(transport=web, **options)
    before = stored(any_db)
    for old, new in {"/0": "/ask", "/1": "/hop", "/hop": "/ask", "/2": "/3"}.items():
        web.stage(A + old, answer(301, "", location=new))
    del before[f"{A}/2"]  # which has moved
    for dropped in (1, 0):
        status = run(transport=web, refresh=True, **options)[1]
        after = stored(any_db)
        assert (after.keys(), status.pages, status.dropped) == (before.keys(), len(before), dropped)
        assert (after[f"{A}/1"].text, after[f"{A}/1"].on_topic) == (before[f"{A}/1"].text, True)


def test_a_wall_hides_no_advice_on_javascript(run):
    web = site(fan(2) | {"/0": f"<div id=root></div>{SCRIPT}", "/1": CHECK})
    problem = run(transport=web, encoder=False, javascript="never")[1].problems[A]
    assert ("a bot check" in problem, problem.endswith("--javascript auto")) == (True, True)


def test_a_wall_in_an_archive_is_not_indexed(db, tmp_path):
    pages = [RawPage(A + path, body.encode()) for path, body in (fan(1) | {"/wall": CHECK}).items()]
    report = asyncio.run(index(write_jsonl(tmp_path / "pages.jsonl", pages), db))
    assert (report.skipped, len(stored(db))) == ({f"{A}/wall": "it is a bot check"}, 2)
