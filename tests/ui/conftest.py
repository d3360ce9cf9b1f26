import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import sync_playwright

from linkscent.ui.server import Server

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]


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
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, errors = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text) if "Policy" in message.text else None)
        yield page
        browser.close()
    assert errors == []
