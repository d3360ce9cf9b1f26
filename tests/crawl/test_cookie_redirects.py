from itertools import count

import httpx2
import pytest

from helpers import BIRDS, html, query, site, stored, varied
from linkscent.api import CrawlError

A = "https://a.example"


def moved(to, cookie=None):
    return httpx2.Response(302, headers={"location": to} | ({"set-cookie": f"{cookie}; Path=/"} if cookie else {}))


def gated(kind, text=BIRDS):
    """Three pages, each of which wants the cookie."""
    pages = {"/": html("Home", text, ["/1", "/2"]), "/1": varied(text, 1), "/2": varied(text, 2)}

    def page(request):
        path = request.url.path
        if "visit=s3cret" in request.headers.get("cookie", ""):
            return httpx2.Response(200, html=pages[path])
        return {
            "direct": moved(path, "visit=s3cret"),
            "set there": moved(f"/gate?to={path}"),
            "set here": moved(f"https://b.example/gate?to={path}", "visit=s3cret"),
            "fresh URL": moved(f"/gate?to={path}&n={text[:4]}"),
        }[kind]

    web = site({})
    for path in pages:
        web.stage(A + path, page)
    web.stage(f"{A}/gate*", lambda request: moved(request.url.params["to"], "visit=s3cret"))
    web.stage("https://b.example/gate*", lambda request: moved(A + request.url.params["to"]))
    return web


@pytest.mark.parametrize(("kind", "hops"), [("direct", 1), ("set there", 2), ("set here", 2), ("fresh URL", 2)])
def test_a_gate_is_passed_in_a_crawl_and_in_a_refresh(run, db, kind, hops):
    options = {"encoder": False, "concurrency": 1}
    status = run(transport=(web := gated(kind)), **options)[1]
    assert (status.pages, status.requests, len(web.requests), status.problems) == (3, 3 + hops, 3 + hops, {})
    status = run(transport=gated(kind, f"News. {BIRDS}"), refresh=True, **options)[1]
    assert (status.changed, status.dropped, status.problems) == (3, 0, {})
    assert [page.text[:4] for page in stored(db).values()] == ["News"] * 3
    assert b"s3cret" not in db.read_bytes()


@pytest.mark.parametrize(("kind", "stop"), [("direct", 1), ("set there", 2), ("set here", 1), ("set there", 3)])
def test_a_resumed_crawl_gets_the_cookie_again(run, kind, stop):
    options = {"transport": gated(kind), "encoder": False, "concurrency": 1}
    if stop < 3:
        with pytest.raises(CrawlError, match="budget"):
            run(max_pages=stop, **options)
    else:
        run(max_pages=stop, **options)
    assert run(**options)[1].pages == 3


@pytest.mark.parametrize(("kind", "store"), [("set there", "server_db"), ("set here", "db")])
def test_requests_in_flight_together_all_get_through(run, request, kind, store):
    options = {"db": request.getfixturevalue(store), "seeds": [f"{A}/1", f"{A}/2"], "encoder": False, "concurrency": 8}
    assert run(transport=gated(kind), **options)[1].pages == 2
    assert run(transport=gated(kind, f"News. {BIRDS}"), refresh=True, **options)[1].changed == 2


@pytest.mark.parametrize(("onward", "requests"), [("/", 2), ("/gate", 4)])
def test_a_gate_that_never_opens_is_tried_twice(run, db, onward, requests):
    web, numbers = site({}), count()
    web.stage(f"{A}/", lambda _: moved(onward, f"n={next(numbers)}"))
    web.stage(f"{A}/gate", lambda _: moved("/", f"m={next(numbers)}"))
    with pytest.raises(CrawlError, match="circle"):
        run(transport=web, encoder=False)
    assert query(db, "SELECT count(*) FROM requests") == [(len(web.requests),)] == [(requests,)]
