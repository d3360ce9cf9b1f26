"""Tiny sites, loopback servers and the command line, for the tests."""

import asyncio
import json
import os
import re
import select
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

import httpx2
import psycopg
from typer.testing import CliRunner

from linkscent.api import MockWeb, crawl, index, load_linker, read_pages
from linkscent.cli import make_app
from linkscent.core.data_paths import bundled
from linkscent.core.records import RawPage
from linkscent.parse.document import parse
from linkscent.store import Store

# All else is the default, the encoder included. Where that can't be downloaded, conftest.py adds encoder=False.
CRAWL_OPTIONS = {"delay": 0, "max_pages": 100}

BIRDS = "Owls, hawks and eagles are birds of prey. They hunt with talons, nest in trees, and moult their plumage."
TRAINS = "Steam locomotives pull freight trains along the railway, from the station through tunnels to the sidings."
BREAD = "Bread is baked from flour, water and yeast. The dough is kneaded, and eaten with butter or cheese."


def html(title, text="", links=()):
    """`links` are hrefs, or pairs of href and anchor."""
    pairs = [(link, "more") if isinstance(link, str) else link for link in links]
    anchors = "".join(f'<p><a href="{href}">{anchor}</a></p>' for href, anchor in pairs)
    return f"<!doctype html><title>{title}</title><p>{text}</p>{anchors}"


def varied(text, seed):
    """A page on the text's topic that is no near-duplicate of another."""
    rng = Random(seed)
    return html("Page", " ".join([text, *(f"q{rng.randrange(10**6)}" for _ in range(8))]))


def site(pages, origin="https://a.example"):
    """A mock web from a mapping of path or URL to HTML."""
    return MockWeb.of([RawPage(url if "://" in url else origin + url, body.encode()) for url, body in pages.items()])


def small_web(name, pages, path):
    """A bundled specification, with at most so many pages on each topic."""
    spec = (bundled("mock_web") / f"{name}.toml").read_text()
    path.write_text(re.sub(r"(?m)^pages = (\d+)", lambda line: f"pages = {min(int(line[1]), pages)}", spec))
    return path


def fan(count, text=BIRDS):
    """A home page that links to `count` others."""
    leaves = {f"/{number}": html(f"Page {number}", text, ["/"]) for number in range(count)}
    return {"/": html("Home", text, leaves), **leaves}


def finish(phrase="birds", seeds="https://a.example/", **options):
    """Run a crawl to its end, without delay unless one is given. Returns its pages and status."""

    async def run():
        crawling = crawl(phrase, seeds, **CRAWL_OPTIONS | options)
        return [page async for page in crawling], crawling.status

    return asyncio.run(run())


def query(db, sql):
    if str(db).startswith("postgresql:"):
        with psycopg.connect(db) as connection:
            return cursor.fetchall() if (cursor := connection.execute(sql)).description else []
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(sql).fetchall()


def write_jsonl(path, pages):
    path.write_text("".join(json.dumps({"url": page.url, "html": page.body.decode()}) + "\n" for page in pages))
    return path


def command(*arguments):
    return [sys.executable, "-P", "-m", "linkscent", *map(str, arguments)]


def linkscent(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", timeout=120, **options)


def suspend_in_a_write(process):
    """Ctrl-Z and `fg`, while the process is writing more than its pipe can hold."""
    assert select.select([process.stdout], [], [], 60)[0]
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    process.send_signal(signal.SIGCONT)


def invoke(*arguments, **options):
    """A command in this process, which spares its start-up. Errors are raised."""
    words = list(map(str, arguments))
    return CliRunner().invoke(make_app(*words[:1]), words, catch_exceptions=False, **options)


def rows(*arguments):
    return [json.loads(line) for line in invoke(*arguments, "--format", "jsonl").stdout.splitlines()]


class Server:
    """A real HTTP server on loopback. A route is HTML, (status, headers, body), or a function of the handler."""

    def __init__(self, routes, host="127.0.0.1", latency=0, tls=None):
        self.routes, self.log, self.most_in_flight = routes, [], 0
        in_flight, server = set(), self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                server.log.append((time.monotonic(), self.path, self.headers))
                in_flight.add(self)
                server.most_in_flight = max(server.most_in_flight, len(in_flight))
                time.sleep(latency)
                in_flight.discard(self)
                route = routes.get(self.path, (404, {}, b""))
                if callable(route):
                    return route(self)
                status, headers, body = (200, {}, route.encode()) if isinstance(route, str) else route
                self.send_response(status)
                for name, value in ({"Content-Type": "text/html", "Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                return self.wfile.write(body)

            do_CONNECT = do_POST = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((host, 0), Handler)
        self._server.handle_error = lambda *_: None  # the crawler hangs up on purpose in several tests
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://{host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    @property
    def paths(self):
        return [path for _, path, _ in self.log if path != "/robots.txt"]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


NOTES = {
    "sci/Mercury (planet).md": "Mercury is the planet nearest the Sun. Spacecraft in orbit have mapped its craters.",
    "sci/Mercury (element).md": "Mercury is a toxic metal, liquid when warm. Chemists use it in thermometers.",
    "Barn owl.md": "---\naliases: [Tyto alba]\n---\nA bird that hunts mice.\n\n## Facial disc\n\nIt gathers sound.",
    "bread.md": f"# Bread\n\n{BREAD}",
    "Steam engines.md": TRAINS,
    "Project Falcon.md": "Our plan for the spring launch: budget, owners and deadlines.",
    "odd/Q&A [old] | 50% (v2).md": "---\ntitle: Café Zebulon\n---\nQuestions that the waiters ask.",
}


def write_notes(folder, notes=NOTES):
    for name, text in notes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def indexed(source, db, **options):
    asyncio.run(index(source, db, **options))
    return asyncio.run(load_linker(db))


def pdf(lines, title="", link=None):
    """A one-page PDF. `link` covers the first line."""
    content = "BT /F1 12 Tf 14 TL 72 720 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    action = f"/A << /S /URI /URI ({link}) >>"
    annotation = f"/Annots [<< /Subtype /Link /Rect [70 718 500 732] {action} >>]" if link else ""
    font = "/Resources << /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R {font} {annotation} >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        f"<< /Title ({title}) >>",
    ]
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R /Info 5 0 R >>\n%%EOF\n".encode()


def stored(db):
    """Every stored page, by its URL."""
    return {page.url: page for page in asyncio.run(read_pages(db, all_pages=True))}


SUBJECTS = {
    "birds": "owl hawk eagle talons plumage nest feathers beak wings moult prey raptor",
    "trains": "locomotive railway freight station tunnel sidings steam carriage track signal platform gauge",
    "bread": "flour yeast dough oven crust loaf knead bakery rye wheat butter sourdough",
}


def library(each=12):
    """Three subjects. Each page uses half of its subject's words, and links to the subject's page 0.

    The word "crane" has a sense in two of them. Two pages on bread cite trains/5.
    """
    rng, pages = Random(0), {}
    for subject, words in SUBJECTS.items():
        for number in range(each):
            text = " ".join(rng.sample(words.split(), 6) * 2 + ["crane"] * (subject != "bread" and number < 6))
            links = [
                f"/{subject}/0",
                f"/{subject}/{1 + number % 3}",
                *["/trains/5"] * (subject == "bread" and number > 9),
            ]
            pages[f"/{subject}/{number}"] = html(f"Item {len(pages)}", f"{text}.", [(link, "see") for link in links])
    return pages


def client_of(address):
    """For the address that `serve` prints."""
    page, _, token = address.partition("?token=")
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=page, headers=headers, trust_env=False, timeout=60)


def store_pages(db, pages):
    """Store a mapping of path to HTML, without the cost of `index`."""

    async def run():
        async with Store(db, write=True) as store, store.transaction():
            for path, body in pages.items():
                raw = RawPage(f"https://a.example{path}", body.encode())
                await store.pages.put(raw, parse(raw), "test")

    asyncio.run(run())
    return db
