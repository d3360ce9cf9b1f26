"""Crawls with real Chromium. The tests are few and long, since each render takes a fifth of a second or more."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import pairwise

import httpx2
import psutil
import pytest

from helpers import BIRDS, BREAD, TRAINS, command, html, query, rows, site, stored
from linkscent import api
from linkscent.api import CrawlError, SettingsError
from linkscent.core.records import RawPage
from linkscent.crawl import scheduler, script_requests
from linkscent.fetch import browser, browser_tab
from linkscent.fetch.resources import CACHE_BYTES, Resource, ResourceCache, ResourceRequest
from linkscent.parse.document import parse

A = "https://a.example"
KEPT = {"Cache-Control": "max-age=60"}
LONG = f"{BIRDS} {BIRDS}"


def shell(script, text=LONG):
    """A page that shows the text once its script has run."""
    show = f"app.innerHTML = {json.dumps(f'<p>{text}</p>')};"
    return f'<!doctype html><div id="app"></div><script type="module">{script};{show}</script>'


def answer(body, kind, status=200, **headers):
    return status, {"Content-Type": kind} | headers, body if isinstance(body, bytes) else body.encode()


def home(*paths):
    return html("Home", LONG, paths)


def is_alive(process):
    with suppress(psutil.Error):
        return "chrom" in process.name() and process.status() != psutil.STATUS_ZOMBIE


@pytest.fixture(scope="module")
def shared(chromium):
    """An event loop, and a browser on it."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        started = runner.run(browser.Browser.start(None))
        yield runner, started
        runner.run(browser.Browser.close(started))


@pytest.fixture
def crawl(shared, db, model, monkeypatch):
    runner, started = shared
    monkeypatch.setattr(browser.Browser, "start", lambda _: asyncio.sleep(0, started))
    monkeypatch.setattr(started, "close", lambda: asyncio.sleep(0))

    async def finish(seeds, **options):
        usual = {"db": db, "model": model, "encoder": False, "delay": 0, "concurrency": 1}  # so one tab is enough
        crawling = api.crawl("birds", seeds, **usual | options)
        async for _ in crawling:
            pass
        return crawling.status

    return lambda seeds, **options: runner.run(finish(seeds, **options))


def test_a_docsify_site_is_crawled_by_its_routes_from_one_request_for_its_shell(crawl, serve, packages, db):
    page = '<link rel="canonical" href="/docs/"><link rel="stylesheet" href="theme.css"><div id="app"></div>'
    page += '<script>$docsify = {loadSidebar: true, subMaxLevel: 2}</script><script src="docsify.js"></script>'
    files = {
        "docsify.js": answer((packages / "docsify/dist/docsify.min.js").read_bytes(), "text/javascript"),
        "_sidebar.md": answer("- [Home](/)\n- [Owls](owls.md)\n- [Trains](trains.md)", "text/markdown", **KEPT),
        "README.md": f"# Field notes\n\n{BREAD} {BREAD}",
        "owls.md": f"# Owls\n\n{LONG}\n\n## Diet\n\nMice, and see the [tunnels](trains.md#tunnels).",
        "trains.md": f"# Trains\n\n{TRAINS}\n\n## Tunnels\n\n{TRAINS}",
    }
    server = serve(
        {"/docs": (301, {"Location": "/docs/"}, b""), "/docs/": page} | {f"/docs/{it}": files[it] for it in files}
    )
    crawl(f"{server.url}/docs#/owls?id=diet")
    found = {row["url"].removeprefix(server.url): row["text"] for row in rows("export", "--db", db, "--min-score", 0)}
    assert found.keys() == {"/docs/", "/docs/#/owls", "/docs/#/trains"}
    assert (BIRDS in found["/docs/#/owls"], TRAINS in found["/docs/#/trains"], BREAD in found["/docs/"]) == (True,) * 3
    assert sorted(server.paths) == sorted([*server.routes, "/docs/owls.md"])  # also for the seed, which names a section


def test_a_react_site_is_rendered_and_refreshed_by_its_data(crawl, serve, packages, server_db, tmp_path, monkeypatch):
    build = [
        packages / ".bin/esbuild",
        packages.parent / "react/main.jsx",
        "--bundle",
        "--splitting",
        "--format=esm",
        "--minify",
    ]
    subprocess.run([*build, "--jsx=automatic", f"--outdir={tmp_path / 'dist'}"], check=True, capture_output=True)
    routes = {f"/{file.name}": answer(file.read_bytes(), "text/javascript") for file in (tmp_path / "dist").iterdir()}
    page = '<meta charset="windows-1252"><script type="module" src="/main.js"></script><div id="root"></div>'
    page += "<noscript>You need to enable JavaScript to run this app.</noscript>"

    def publish(path, text, links=()):
        routes[path] = answer(page, "text/html", ETag='"same"')
        routes[f"/api{path}"] = answer(
            json.dumps({"title": "Häuser", "text": text, "links": links}), "application/json"
        )

    publish("/", f"{BREAD} {BREAD}", ["/owls"])
    publish("/owls", LONG)
    server = serve(routes)
    crawl(server.url, db=server_db)
    assert sorted(server.paths) == sorted(routes)
    assert stored(server_db)[f"{server.url}/owls"].text == f"Häuser\n\n{LONG}"
    publish("/owls", f"{LONG} They also fly.")
    routes["/api/"] = answer("Down", "text/plain", 503)
    monkeypatch.setattr(scheduler, "MAX_ATTEMPTS", 1)
    status = crawl(server.url, db=server_db, refresh=True)
    assert not any("If-None-Match" in headers for _, _, headers in server.log)
    assert status.changed == 1
    assert "/api/: HTTP 503" in status.problems[f"{server.url}/"]
    pages = stored(server_db)
    assert (BREAD in pages[f"{server.url}/"].text, "also fly" in pages[f"{server.url}/owls"].text) == (True, True)


def test_scripts_ask_only_through_the_crawls_rules(crawl, serve, db, tmp_path, monkeypatch):
    monkeypatch.setattr(script_requests, "MAX_REQUESTS", 20)
    (secret := tmp_path / "secret.txt").write_text("Zebulon")
    private, other = serve({}, "127.0.0.2"), serve({})
    other.routes |= {
        "/open": answer("opened", "text/plain", **{"Access-Control-Allow-Origin": "*"}),
        "/shut": "Zebulon",
    }
    with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.create_server(("127.0.0.1", 0)) as tcp:
        udp.bind(("127.0.0.1", 0))
        stun, direct = (f"127.0.0.1:{it.getsockname()[1]}" for it in (udp, tcp))
        script = f"""
        const get = (url, options) => fetch(url, options).then(reply => reply.text(), () => "refused");
        const post = query => get("/graphql", {{method: "POST", body: JSON.stringify({{query}})}});
        new WebSocket("ws://{direct}/"); new EventSource("http://{direct}/"); open("http://{direct}/");
        navigator.sendBeacon("http://{direct}/");
        navigator.serviceWorker.register("/sw.js");
        new WebTransport("https://{stun}/").ready.catch(() => 0);
        const turn = {{urls: "turn:{direct}?transport=tcp", username: "a", credential: "b"}};
        const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{stun}"}}, turn]}});
        peer.createDataChannel(""); await peer.setLocalDescription();
        document.head.insertAdjacentHTML("beforeend", `<link rel="preconnect" href="http://{direct}">
          <link rel="prefetch" href="/unwanted"><link rel="stylesheet" href="/unwanted"><img src="/unwanted">
          <video src="/unwanted"></video><iframe src="http://{direct}/"></iframe><a download href="/unwanted"></a>`);
        document.querySelector("a").click();
        new FontFace("a", "url(/unwanted)").load().catch(() => 0);
        document.title = [
          await get("/hop"), await get("{other.url}/open", {{headers: {{"X-Key": "1"}}}}), await post("{{ owls }}"),
          await new Promise(resolve => (new Worker("/worker.js").onmessage = event => resolve(event.data))),
          await get("{other.url}/shut"), await get("/hidden"), await get("/to-hidden"), await get("/to-private"),
          await get("{private.url}/"), await get("{secret.as_uri()}"), await post("mutation {{ drop }}"),
        ].join(" ");
        document.querySelectorAll("a, iframe").forEach(it => it.remove());  // or the crawl would follow them
        for (let number = 0; number < 30; number++) await get("/many/" + number)"""
        moved = {"/hop": f"{other.url}/open", "/to-hidden": "/hidden", "/to-private": private.url}
        server = serve({path: (302, {"Location": target}, b"") for path, target in moved.items()})
        server.routes |= {
            "/": shell(script, f'{LONG} <a href="{other.url}/stranger">birds</a>'),
            "/robots.txt": "User-agent: *\nDisallow: /hidden",
            "/graphql": lambda it: it.wfile.write(
                b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"
                + it.rfile.read(int(it.headers["Content-Length"]))[12:16]
            ),
            "/worker.js": answer("fetch('/data').then(reply => reply.text()).then(postMessage)", "text/javascript"),
            "/data": "worked",
        }
        other.routes["/stranger"] = shell(f"await fetch('{server.url}/for-stranger').catch(() => 0)")
        crawl(server.url, headers="Authorization: Bearer 7")
        for listener, take in ((udp, lambda: udp.recv(1)), (tcp, tcp.accept)):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()
    assert stored(db)[f"{server.url}/"].title == "opened opened owls worked" + " refused" * 7
    assert not private.log
    assert not {"/hidden", "/unwanted", "/sw.js", "/favicon.ico"} & set(server.paths)
    assert server.paths.count("/graphql") == 1
    assert 0 < sum(path.startswith("/many/") for path in server.paths) < 20
    assert [path for _, path, headers in server.log if "Authorization" not in headers] == ["/for-stranger"]
    assert not any("Authorization" in headers for _, _, headers in other.log)
    assert all(headers["User-Agent"].startswith("linkscent/") for _, _, headers in server.log + other.log)


def test_scripts_keep_the_delay_and_forcing_renders_a_full_page_but_no_wall(crawl, serve, db):
    check = "<title>Just a moment...</title><p>Checking your browser. Verify that you are human and not a bot.</p>"
    adds = "<script>Promise.all(['/1', '/2'].map(it => fetch(it))).then(() => document.body.append('Added'))</script>"
    solves = "location = '/solved'"
    late_check = "<div id=app></div><script src=/check.js></script>"
    pages = {"/": home("/wall", "/late", "/moves") + adds, "/wall": f"{check}<script>fetch('/solved')</script>"}
    pages |= {
        "/late": late_check,
        "/check.js": answer(f"app.innerHTML = {json.dumps(check)}; {solves}", "text/javascript"),
    }
    server = serve(pages | {"/moves": shell("location.replace('/new')"), "/new": html("New", TRAINS)})
    crawl(server.url, javascript="always", delay=0.05)
    assert {url.removeprefix(server.url) for url in stored(db)} == {"/", "/new"}
    assert "Added" in stored(db)[f"{server.url}/"].text
    assert "/solved" not in server.paths
    assert query(db, "SELECT result FROM requests WHERE url LIKE '%/wall' OR url LIKE '%/late'") == [("wall",)] * 2
    assert min(later[0] - earlier[0] for earlier, later in pairwise(server.log)) >= 0.05


def test_a_page_or_a_browser_that_hangs_or_crashes_costs_at_most_one_page(crawl, shared, db, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(browser_tab, "HUNG_SECONDS", 0.5)
        with pytest.raises(CrawlError, match="hang or crash"):
            crawl(A, transport=site({"/": shell("while (true);")}), db=db.with_name("hung.db"))
    monkeypatch.setattr(browser, "MAX_MEMORY", 500 * 2**20)
    eats = "self.kept = new Uint8Array(5e8).fill(1); for (const end = Date.now() + 5000; Date.now() < end; );"
    late = f"setTimeout(() => (app.attachShadow({{mode: 'open'}}).innerHTML = '{TRAINS}'), 100)"
    pages = {"/eats": shell(eats), "/throws": "<div id=app>Loading...</div><script>start()</script>"}
    web = site(pages | {"/": shell(f"await fetch('/data'); {late}", "")})

    def kill_once(_):
        if web.requests.count(f"{A}/data") == 1:
            shared[1]._process.kill()
        return httpx2.Response(200)

    web.stage(f"{A}/data", kill_once)
    crawl([f"{A}/eats", A, f"{A}/throws"], transport=web)
    assert {url: page.text for url, page in stored(db).items()} == {f"{A}/": TRAINS}
    details = dict(query(db, "SELECT url, detail FROM requests"))
    assert "too much memory" in details[f"{A}/eats"]
    assert "start is not defined" in details[f"{A}/throws"]


def test_shells_fail_without_the_extra_and_are_rendered_from_the_store_once_it_is_there(crawl, db, monkeypatch):
    web = site({"/": shell("")})
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "linkscent.fetch.browser", None)
        for _ in range(2):
            with pytest.raises(CrawlError, match=r"without JavaScript.*pip install '.\[browser\]'"):
                crawl(A, transport=web, max_pages=1)
        with pytest.raises(SettingsError, match="pip install"):
            crawl(A, transport=web, javascript="always")
    with pytest.raises(SettingsError, match="no program"):
        crawl(A, transport=web, browser=db.with_name("missing"))
    with pytest.raises(CrawlError, match="--javascript auto"):
        crawl(A, transport=web, javascript="never", max_pages=1)
    with pytest.raises(CrawlError, match="--javascript auto"):  # it was saved
        crawl(A, transport=web, max_pages=1)
    status = crawl(A, transport=web, clear="javascript", max_pages=1)
    assert (stored(db)[f"{A}/"].text, web.requests, status.requests, status.problems) == (LONG, [f"{A}/"], 1, {})


def test_a_plain_site_starts_no_browser_and_its_fragments_are_no_pages(run, db, monkeypatch):
    monkeypatch.setattr(browser.Browser, "start", None)
    talk = html("Talk", TRAINS, ["#/2", "#/3"]) + "<script>slides()</script>"
    web = site({"/": home("#top", *(f"/talk#/{number}" for number in range(9))), "/talk": talk})
    _, status = run(transport=web, encoder=False, concurrency=1)
    assert (list(web.requests), stored(db).keys()) == ([f"{A}/", f"{A}/talk"], {f"{A}/", f"{A}/talk"})
    assert status.requests <= 4


def test_no_chromium_outlives_ctrl_c(chromium, serve, db):
    asked, ended = threading.Event(), threading.Event()
    server = serve({"/": shell("fetch('/data'); while (true);"), "/data": lambda _: (asked.set(), ended.wait(60))})
    arguments = command(
        "crawl", "birds", "--seed", server.url, "--db", db, "--no-encoder", "--delay", 0, "--browser", chromium
    )
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL, start_new_session=True) as crawler:
        assert asked.wait(60)
        started = list(filter(is_alive, psutil.Process(crawler.pid).children(recursive=True)))
        os.killpg(crawler.pid, signal.SIGINT)
    ended.set()
    assert started
    assert crawler.returncode == 130
    for _ in range(600):
        if not (started := list(filter(is_alive, started))):
            break
        time.sleep(0.05)
    assert not started


@pytest.mark.parametrize(
    ("body", "is_shell"),
    [
        ('<div id="app">Loading...</div>', True),
        (
            '<nav><a href="/">Home</a> <a href="/about">About</a></nav><div id="root"></div><footer>© Owls</footer>',
            True,
        ),
        ('<a href="/">Home</a><app-root><p>Please wait while we load the catalogue.</p></app-root>', True),
        ('<h1>The field notes of the valley owl society</h1><div id="content"></div><a href="/">Home</a>', True),
        (f"<noscript>{BIRDS * 2} It doesn't work without JavaScript.</noscript><div id=app></div>", True),
        ('<div id="app"><a href="/owls">Owls</a> <a href="/hawks">Hawks</a></div>', False),
        (f'<div id="root">{BIRDS}</div><div id="comments"></div>', False),
        (f'<div id="app"></div><footer>{LONG}</footer>', True),
        (f'<p>{LONG}</p><div id="app"></div><footer>{LONG}</footer>', False),
    ],
)
def test_which_pages_are_shells(body, is_shell):
    assert (
        parse(RawPage(A + "/", f'<body>{body}<script src="/app.js"></script>'.encode())).directives.needs_script
        is is_shell
    )


@pytest.mark.parametrize(
    ("method", "body", "is_sent"),
    [
        ("GET", "", True),
        ("POST", '[{"query": "query Owls { owls }"}, {"query": " { hawks }"}]', True),
        ("POST", '{"query": "query A { a } mutation B { b }"}', False),
        *(("POST", body, False) for body in ("", "[]", "a=1", '{"query": 7}', '{"query": "owls"}', "[" * 9999)),
        ("DELETE", '{"query": "{ owls }"}', False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_requests_that_read_are_sent(method, body, is_sent):
    assert ResourceRequest(A, method, (), body.encode()).only_reads is is_sent


def test_the_cache_drops_what_was_used_least_lately():
    cache, third = ResourceCache(), Resource(200, (), bytes(CACHE_BYTES // 3))
    for key in "aba":
        cache.put(key, third)
    cache.put("c", third)
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]
