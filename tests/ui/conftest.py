import asyncio
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import sync_playwright

from helpers import BREAD, html, library, store_pages
from linkscent.api import Collection, load_linker
from linkscent.ui.server import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
# Each window would load its address bar's menus as web pages, which costs more than all the rest of its start.
LEAN = "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,PaintHolding"


@pytest.fixture
def served(db):
    """Starts the real server on a free port."""
    running = []

    def start(transport=None, db=db, port=0):
        with ThreadPoolExecutor() as pool:  # Playwright may have this thread's event loop
            server = pool.submit(Server, db, port, None, transport, {"encoder": False}).result()
        running.append((server, thread := threading.Thread(target=server.run)))
        thread.start()
        return server

    yield start
    for server, thread in running:
        server.stop()
        thread.join()


@pytest.fixture
def tab(chromium):
    """A page in Chromium. Any error of a script, or breach of the content policy, fails the test."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*QUIET, LEAN])
        page, errors = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text) if "Policy" in message.text else None)
        yield page
        browser.close()
    assert errors == []


@pytest.fixture(scope="session")
def fitted_corpus(tmp_path_factory):
    pages = library() | {"/r": html("Rye loaf", BREAD), "/york": html("Jórvík", "A locomotive of the railway.")}
    db = store_pages(tmp_path_factory.mktemp("served") / "corpus.db", pages)
    asyncio.run(Collection(db).topics())
    asyncio.run(load_linker(db))
    return db


@pytest.fixture
def corpus_url(fitted_corpus, served, db):
    """The address of a server whose database has 38 pages, with their models."""
    shutil.copy(fitted_corpus, db)
    return served().url
