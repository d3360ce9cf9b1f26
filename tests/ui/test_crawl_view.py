"""The Crawl and Feedback views and the page's dialog, in Chromium, over a crawl whose server is killed."""

import json
import re
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect

from helpers import BIRDS, BREAD, command, html, query, varied
from linkscent.export.formats import FORMATS
from linkscent.ui.wording import LABELS

expect.set_options(timeout=30_000)
LAST = 8
LONG_TEXT = " ".join(varied(BIRDS, seed) for seed in range(60_000 // len(BIRDS)))


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True).first


@contextmanager
def server_process(db):
    arguments = command("serve", "--db", db, "--port", 0, "--no-browser")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.kill()


def test_a_crawl_that_outlives_its_server(serve, served, db, tab):
    pages = {f"/{n}": html(f"Owl {n}", varied(BIRDS, n), [(f"/{n + 1}", f"owls {n + 1}")]) for n in range(LAST)}
    pages |= {f"/{LAST}": html(f"Owl {LAST}", f"{LONG_TEXT} The very end."), "/rye": html("Rye", BREAD)}
    asked, killed = threading.Event(), threading.Event()
    site = serve(pages | {"/1": lambda _: (asked.set(), killed.wait(60))})

    with server_process(db) as address:
        tab.goto(address)
        form_is_kept_and_checked(tab, site)
        button(tab, "Start").dblclick()
        assert asked.wait(60)
        expect(tab.locator("#crawl-state")).to_have_text("Crawling…")
    killed.set()
    site.routes |= pages
    expect(tab.locator("#crawl-problems")).to_contain_text("linkscent doesn't answer")
    expect(button(tab, "Stop")).to_be_hidden()
    server = served(port=urlsplit(address).port)
    expect(tab.locator("#crawl-problems")).to_contain_text("has been restarted")
    tab.context.new_page().goto(server.launch_url)
    expect(tab.locator("#crawl-state")).to_contain_text(re.compile("Cut off.*Resume goes on"))
    tab.context.pages[1].close()

    tab.get_by_label("Start pages, one").fill(f"{site.url}/0\n{site.url}/dead\n{site.url}/rye")
    button(tab, "Resume").dblclick(delay=50)
    expect(tab.locator("#crawl-state")).to_contain_text("no link is left")
    expect(tab.locator("#crawl-problems")).to_contain_text(re.compile(f"{site.url}/dead: .*404"))
    expect(tab.locator("#message")).to_be_hidden()

    path_and_dialog(tab)
    downloads(tab)
    marks(tab, db)
    second_phrase(tab, db)


def form_is_kept_and_checked(tab, site):
    expect(tab.get_by_label("Requests, earlier")).to_have_value("100")
    labels = [label.strip().partition(",")[0] for label in tab.locator("label").all_text_contents()]
    assert set(LABELS.values()) <= set(labels)
    tab.get_by_text("More options").click()
    typed = {"Phrase": "owls and hawks", "Start pages, one": f"{site.url}/0", "Requests, earlier": "77"}
    for label, value in (typed := typed | {"Seconds between": "-1"}).items():
        tab.get_by_label(label).fill(value)
    tab.get_by_label("private addresses").check()
    tab.get_by_label("sentence encoder").uncheck()
    tab.reload()
    for label, value in typed.items():
        expect(tab.get_by_label(label)).to_have_value(value)
    expect(tab.get_by_label("private addresses")).to_be_checked()
    expect(tab.get_by_label("Seconds between")).to_be_hidden()
    button(tab, "Start").click()
    expect(tab.get_by_role("alert")).to_contain_text("“Seconds between requests to a host”: ")
    expect(tab.get_by_label("Seconds between")).to_be_focused()
    tab.keyboard.press("Control+a")
    tab.keyboard.type("0")


def path_and_dialog(tab):
    tab.get_by_label("Off-topic ones too").check()
    expect(button(tab, "Rye")).to_be_visible()
    card = tab.locator("#found > li", has=button(tab, f"Owl {LAST}"))
    card.get_by_role("button", name="3 more").click()
    expect(card.locator(".path span")).to_contain_text([f"owls {n}" for n in range(1, LAST + 1)])
    button(tab, f"Owl {LAST}").click()
    expect(tab.locator("#reader-path li")).to_contain_text([f"Owl {n}" for n in range(LAST + 1)])
    expect(tab.locator("#reader-actions")).to_contain_text("For “owls and hawks”")
    text = tab.locator("#reader-text").text_content()
    assert len(text) > 50_000
    assert text.endswith("The very end.")
    tab.locator("#reader-path button").first.click()
    expect(tab.locator("#reader-title")).to_have_text("Owl 0")

    tab.route("**/api/feedback", lambda route: route.abort(), times=1)
    button(tab, "Lift as an authority").click()
    expect(tab.get_by_role("alert")).to_contain_text("doesn't answer")
    tab.get_by_role("alert").click(trial=True)  # which fails if anything covers it
    button(tab, "Close").click()
    expect(tab).to_have_url(re.compile(r"#crawl\?all=1$"))


def download(tab, format, chunks=False):
    tab.get_by_role("combobox", name="Format").select_option(format)
    if chunks:
        tab.get_by_label("A row a passage").check()
    with tab.expect_download() as saved:
        button(tab, "Download").click()
    return saved.value.suggested_filename, saved.value.path()


def downloads(tab):
    assert [it.get_attribute("value") for it in tab.locator("#download-form option").all()] == list(FORMATS)
    name, path = download(tab, "jsonl", chunks=True)
    rows = list(map(json.loads, path.read_text().splitlines()))
    assert name == "owls-and-hawks-chunks.jsonl"
    assert len(rows) > len({row["url"] for row in rows}) == LAST + 2
    name, path = download(tab, "markdown")
    with zipfile.ZipFile(path) as archive:
        assert (name, sum(it.endswith(".md") for it in archive.namelist())) == ("owls-and-hawks.zip", LAST + 2)


def marks(tab, db):
    for name in ("Good: Owl 1", "Bad: Owl 2", "Good: Owl 3"):
        button(tab, name).dblclick(delay=50)
        expect(button(tab, name)).to_have_attribute("aria-pressed", "true")
    tab.get_by_role("link", name="Feedback").click()
    expect(tab.locator("#remarks .plain")).to_have_text(["Owl 3", "Owl 2", "Owl 1"])
    undo = button(tab, "Undo good: Owl 3").bounding_box()
    tab.mouse.move(undo["x"] + undo["width"] / 2, undo["y"] + undo["height"] / 2)
    for count in (1, 2):  # a double click that is slower than the server
        tab.mouse.down(click_count=count)
        tab.mouse.up(click_count=count)
        expect(tab.locator("#remarks .plain")).to_have_text(["Owl 2", "Owl 1"])
    button(tab, "Owl 2").click()
    expect(tab.get_by_role("dialog").get_by_label("Bad: Owl 2")).to_have_attribute("aria-pressed", "true")
    assert query(db, "SELECT kind FROM feedback") == [("good",), ("bad",)]
    button(tab, "Close").click()


def second_phrase(tab, db):
    tab.get_by_role("link", name="Crawl").click()
    tab.get_by_label("Off-topic ones too").uncheck()
    tab.get_by_label("Phrase").fill("baking bread")
    button(tab, "Start").click()
    expect(tab.get_by_label("Results for")).to_have_value("baking bread")
    expect(button(tab, "Resume")).to_be_visible()
    expect(tab.locator("#found h3")).to_have_text(["Rye"])
    tab.get_by_label("Results for").select_option("owls and hawks")
    expect(tab.locator("#found h3").first).to_contain_text("Owl")
    expect(tab.get_by_label("Phrase")).to_have_value("owls and hawks")
    tab.locator("#found .bad").last.click()
    expect(tab.locator("#found .bad").last).to_have_attribute("aria-pressed", "true")
    assert query(db, "SELECT about FROM feedback")[-1] == ("owls and hawks",)
    name, path = download(tab, "csv")
    assert (name, "Owl 1" in path.read_text(), "Rye" in path.read_text()) == ("owls-and-hawks.csv", True, False)
    tab.go_back()
    expect(tab.locator("#found h3")).to_have_text(["Rye"])
