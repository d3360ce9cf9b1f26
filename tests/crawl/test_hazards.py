"""Traps, hostile pages and content of other kinds."""

import asyncio
import time

import pytest

from helpers import BIRDS, BREAD, fan, html, pdf, query, site, stored, varied
from linkscent import api
from linkscent.api import hazards

A = "https://a.example"


@pytest.mark.parametrize(
    ("trap", "text"),
    [(hazards.calendar, BIRDS), (hazards.calendar, ""), (hazards.growing_paths, ""), (hazards.soft_404, BIRDS)],
    ids=["calendar", "bare calendar", "bare growing paths", "soft 404"],
)
def test_a_trap_gets_little_of_the_budget(run, trap, text):
    pages = {
        f"/p/{at}": varied(BREAD if at % 3 else BIRDS, at) + html("", "", [f"/p/{2 * at + step}" for step in (1, 2)])
        for at in range(255)
    }
    web = site(pages | {"/": html("Home", BIRDS, [("/birds/", "birds"), "/p/0"])})
    web.stage(f"{A}/birds/*", trap(text))
    run(transport=web, max_pages=80)
    assert 1 <= sum("/birds/" in url for url in web.requests) <= 8


def test_a_path_that_grows_for_ever_is_left(run):
    web = site({})
    web.stage(f"{A}/*", hazards.answer(html("Loop", BIRDS, ["again/"])))
    assert run(transport=web)[1].requests == 4


def test_each_hostile_page_costs_one_recorded_failure(run, db, monkeypatch):
    monkeypatch.setattr("linkscent.fetch.fetcher.TOTAL_SECONDS", 1)
    monkeypatch.setattr("linkscent.parse.sandbox.SECONDS_PER_MEGABYTE", 0)
    monkeypatch.setattr("linkscent.parse.sandbox.BASE_SECONDS", 1.5)
    web = site(fan(40))
    hostile = [hazards.compression_bomb(), hazards.drip(0.05), hazards.nested_tags(), hazards.unclosed_tags()]
    for number, handler in enumerate(hostile, 30):
        web.stage(f"{A}/{number}", handler)
    assert len(run(transport=web, policy="breadth", concurrency=16)[0]) == 37
    failures = query(db, "SELECT url, result FROM requests WHERE result != 'page' ORDER BY url")
    assert failures == [(f"{A}/{number}", "unreadable") for number in range(30, 34)]


def test_pdf_and_text_are_read_and_other_types_are_not_downloaded(run, db, serve):
    sent = []

    def endless(kind, length=""):
        def send(handler):
            handler.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n{length}\r\n".encode())
            time.sleep(0.3)
            for _ in range(20):
                handler.wfile.write(bytes(2**16))
                sent.append(kind)
                time.sleep(0.01)

        return send

    routes = {
        "/a.pdf": (200, {"Content-Type": "application/octet-stream"}, pdf(["More owls", BIRDS[:60]], "Owls", "/cited")),
        "/bad.pdf": (200, {"Content-Type": "application/pdf"}, b"%PDF-1.4 nothing"),
        "/scan.pdf": (200, {"Content-Type": "text/html"}, pdf([])),
        "/a.txt": (200, {"Content-Type": "text/plain; charset=koi8-r"}, "Совы <b>".encode("koi8-r")),
        "/film": endless("video/mp4"),
        "/huge": endless("text/html", "Content-Length: 99999999\r\n"),
    }
    server = serve(routes | {"/": html("Home", BIRDS, routes), "/cited": html("Cited")})
    run(seeds=server.url)
    pages = {url.removeprefix(server.url): page for url, page in stored(db).items()}
    assert pages.keys() == {"/", "/a.pdf", "/a.txt", "/cited"}
    assert (pages["/a.pdf"].title, pages["/a.pdf"].text) == ("Owls", f"More owls\n\n{BIRDS[:60].strip()}")
    assert pages["/a.txt"].text == "Совы <b>"
    assert asyncio.run(api.why(f"{server.url}/cited", db)).path[-1].anchor == "More owls"
    notes = {path: asyncio.run(api.why(server.url + path, db)).note for path in ("/bad.pdf", "/scan.pdf", "/huge")}
    assert ("damaged" in notes["/bad.pdf"], "without text" in notes["/scan.pdf"], "10 MB" in notes["/huge"]) == (
        True,
    ) * 3
    time.sleep(0.6)
    assert len(sent) <= 4


def test_a_site_that_needs_javascript_is_named_and_one_that_only_uses_it_is_not(run):
    uses = "<script>count()</script><noscript>Please enable JavaScript</noscript>" + html("Owls", BIRDS * 2)
    web = site({"https://b.example/": uses})
    web.stage(f"{A}/", hazards.script_shell())
    for _ in range(2):
        ((where, problem),) = run(seeds=[A, "b.example"], transport=web, javascript="never")[1].problems.items()
        assert (where.rstrip("/"), "JavaScript" in problem) == (A, True)


@pytest.mark.parametrize(
    ("phrase", "wanted", "other"),
    [
        ("猛禽類", "鷲や鷹などの猛禽類について", "蒸気機関車と鉄道の歴史について"),
        ("นกล่าเหยื่อ", "เหยี่ยวเป็นนกล่าเหยื่อ", "รถไฟวิ่งบนรางเหล็ก"),
        ("맹금류", "독수리는 맹금류입니다", "기차는 철도를 달립니다"),
        ("хищные птицы", "Книга про хищных птиц", "Книга про паровозы и вагоны"),
        ("Greifvögel", "Von den Greifvögeln", "Von den Lokomotiven"),
    ],
    ids=["ja", "th", "ko", "ru", "de"],
)
def test_other_languages_crawl_on_word_evidence(run, phrase, wanted, other):
    texts = {f"/{at}": wanted if at % 5 == 4 else other for at in range(30)}
    home = "".join(f'<p><a href="{url}">{text}</a>{" ." * 100}' for url, text in texts.items())
    web = site({"/": home} | {url: varied(f"{text}. " * 4, url) for url, text in texts.items()})
    pages, _ = run(phrase, transport=web, max_pages=9, concurrency=1)
    assert sum(wanted in page.text and page.on_topic for page in pages[1:]) == 6
