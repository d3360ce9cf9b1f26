"""The web page in Chromium. The tests are few and long, since starting the browser or a crawl takes seconds."""

import re
from html import escape

from playwright.sync_api import expect

from helpers import BREAD, html, library, query, site, store_pages

MARKUP = '<img src=x onerror="document.title=1"><b>Zebulon</b>'
expect.set_options(timeout=30_000)


def press(tab, name, role="button", key="Enter"):
    tab.get_by_role(role, name=name, exact=True).first.press(key)


def test_a_visit_by_keyboard(served, db, request):
    pages = library() | {
        "/odd": html(escape(MARKUP), escape(f"Owls and hawks {MARKUP}")),
        "/r": html("Rye loaf", BREAD),
    }
    web = site(pages | {"/": html("Home", "", [(path, escape(MARKUP)) for path in pages])})
    url, requested = served(web).url, []
    tab = request.getfixturevalue("tab")  # only now, since it keeps this thread's event loop
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto(url)
    crawl(tab, web, db)
    search(tab)
    map_and_clusters(tab)
    link(tab)
    press(tab, "Feedback", "link")
    expect(tab.locator("#remarks h3")).to_have_text(["Apart", "Lifted", "Good for “crane”", "Bad for “owls and hawks”"])
    tab.get_by_role("button", name="Undo lift").press("Enter")
    expect(tab.locator("#remarks li")).to_have_count(3)
    assert query(db, "SELECT kind FROM feedback") == [("bad",), ("good",), ("apart",)]
    assert all(request.startswith(url.partition("?")[0]) for request in requested)
    assert tab.locator("main img, main b, dialog img").count() == 0


def test_the_token_is_needed_once_in_a_browser_and_goes_to_no_other_port(served, serve, db, request):
    store_pages(db, {"/": html("Owl", "An owl.")})
    server, neighbour = served(), serve({"/": html("Neighbour")})
    bare, _, token = server.url.partition("?token=")
    tab = request.getfixturevalue("tab")

    def expect_logged_in(page):
        expect(page.locator("#database")).to_contain_text("1 page")

    for address in (bare, f"{bare}?token=é%0A"):
        tab.goto(address)
        expect(tab.locator("main")).to_contain_text("open the whole address that `linkscent serve` printed")
    tab.goto(f"{server.launch_url}#search")
    expect_logged_in(tab)
    assert tab.url == f"{bare}#search"
    second = tab.context.new_page()
    for address in (bare, server.launch_url, f"{bare}?token=stale"):
        second.goto(address)
        expect_logged_in(second)
    tab.reload()
    expect_logged_in(tab)
    tab.goto(neighbour.url)
    assert (tab.evaluate("localStorage.length"), tab.context.cookies()) == (0, [])
    assert not any(token in str(headers) for *_, headers in neighbour.log)

    blocked = tab.context.browser.new_page()
    blocked.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('blocked') } })")
    blocked.goto(server.url)
    expect_logged_in(blocked)
    blocked.reload()
    expect_logged_in(blocked)


def crawl(tab, web, db):
    expect(tab.get_by_label("Requests, earlier")).to_have_value("100")
    tab.get_by_label("Phrase").fill("owls and hawks")
    press(tab, "Start")
    expect(tab.get_by_role("alert")).to_have_text("There is no page to start from. Give one with “Start pages”.")
    tab.get_by_label("Start pages, one").fill("a.example")
    web.latency = 0.3
    press(tab, "Start")
    expect(tab.locator("#stored")).not_to_have_text("0")
    tab.get_by_label("Phrase").fill("")
    press(tab, "Stop")
    expect(tab.locator("#crawl-state")).to_contain_text("Stopped because it was asked to.")
    assert 0 < len(web.requests) == query(db, "SELECT count(*) FROM pages")[0][0] < 39
    web.latency = 0
    tab.get_by_label("Phrase").fill("Owls and hawks ")
    expect(tab.locator("#start")).to_have_text("Resume")
    tab.get_by_label("Phrase").fill("owls and hawks")
    press(tab, "Resume")
    expect(tab.locator("#crawl-state")).to_contain_text("no link is left")
    expect(tab.locator("#requests")).to_have_text("39")
    assert len(tab.locator("#curve polyline").get_attribute("points").split()) == 40
    expect(tab.locator("#found .path").first).to_have_text(f"Reached by a.example{MARKUP}")
    tab.locator("#found summary").first.press("Enter")
    expect(tab.locator("#found pre").first).to_contain_text(re.compile("threshold.*Log odds.*Priority", re.DOTALL))
    found = int(tab.locator("#on-topic").inner_text())
    tab.locator("#found .bad").first.press("Space")
    expect(tab.locator("#found .bad").first).to_have_attribute("aria-pressed", "true")
    tab.reload()
    expect(tab.locator("#on-topic")).to_have_text(str(found - 1))
    expect(tab.get_by_label("Phrase")).to_have_value("owls and hawks")


def search(tab):
    tab.keyboard.type("/zebulon\n")
    expect(tab.locator("#hits h3").first).to_have_text(MARKUP)
    expect(tab.locator("#hits mark").first).to_have_text("Zebulon")
    press(tab, MARKUP)
    expect(tab.locator("#reader-text")).to_contain_text(MARKUP)
    tab.keyboard.press("Escape")
    tab.keyboard.type("/crane\n")
    expect(tab.locator("#search-state")).to_contain_text("for “crane”")
    for pressed in ("true", "false", "true"):
        press(tab, "Good: Item 16")
        expect(tab.get_by_role("button", name="Good: Item 16").last).to_have_attribute("aria-pressed", pressed)
    press(tab, "Search")
    expect(tab.locator("#hits h3").first).to_have_text("Item 16")
    press(tab, "More like this")
    expect(tab.locator("#search-state")).to_contain_text(
        "like “Item 16”. Marks here are for the crawl “owls and hawks”."
    )
    tab.get_by_role("searchbox").fill("rye")
    tab.get_by_role("combobox").select_option("bm25")
    expect(tab.locator("#search-state")).to_contain_text("for “rye”. Mark some for this query")
    press(tab, "Rye loaf")
    tab.reload()
    expect(tab.locator("#reader-actions")).to_contain_text("For “rye”")
    tab.go_back()
    expect(tab.get_by_role("dialog")).to_be_hidden()
    expect(tab.get_by_role("combobox")).to_have_value("bm25")
    expect(tab.get_by_role("searchbox")).to_have_value("rye")
    press(tab, "Rye loaf")
    press(tab, "Close")
    expect(tab).not_to_have_url(re.compile("page="))
    tab.go_back()
    expect(tab.locator("#search-state")).to_contain_text("like “Item 16”")
    tab.go_back()
    expect(tab.locator("#search-state")).to_contain_text("for “crane”")
    expect(tab.get_by_role("searchbox")).to_have_value("crane")


def map_and_clusters(tab):
    def picture():
        return tab.evaluate("new Promise(done => requestAnimationFrame(() => done(canvas.toDataURL())))")

    press(tab, "Map", "link")
    expect(tab.locator("#map-state")).to_contain_text("38 pages")
    whole = picture()
    tab.locator("canvas").press("+")
    assert picture() != whole
    tab.locator("canvas").press("0")
    assert picture() == whole
    tab.locator("#topics button").first.press("Enter")
    expect(tab.get_by_role("button", name="All topics")).to_be_focused()
    with tab.expect_response("**/api/authorities") as authorities:
        tab.get_by_label("As seen from").select_option(index=1)
    assert authorities.value.ok
    title = tab.locator("#topics button").last.inner_text()
    tab.locator("#topics button").last.press("Enter")
    press(tab, "Lift as an authority")
    expect(tab.locator("#topics ol button").first).to_have_text(title)

    press(tab, "Clusters", "link")
    first, second = (tab.locator("#cluster-list input").nth(index).get_attribute("aria-label") for index in (0, 1))
    for name in (first, second):
        press(tab, name, "checkbox", "Space")
    press(tab, "These belong apart")
    expect(tab.locator("#pair-outcome")).to_contain_text("now apart")
    cluster_of_first = tab.locator("#cluster-list .card", has=tab.get_by_label(first, exact=True))
    expect(cluster_of_first).to_have_count(1)
    expect(cluster_of_first.get_by_label(second, exact=True)).to_have_count(0)


def link(tab):
    press(tab, "Link", "link")
    tab.get_by_label("Your text").fill("🦉 We baked a rye loaf from flour and yeast.")
    tab.get_by_label("Least probability").fill("0.2")
    press(tab, "Find links")
    expect(tab.locator("#linked")).to_have_value("🦉 We baked a [rye loaf](https://a.example/r) from flour and yeast.")
    expect(tab.locator("#segments mark")).to_have_text("rye loaf")
    tab.locator("#segments input").press("Space")
    expect(tab.locator("#linked")).to_have_value("🦉 We baked a rye loaf from flour and yeast.")
    press(tab, "Copy the result")
    expect(tab.get_by_role("alert")).to_have_text("Copied.")
    assert tab.evaluate("navigator.clipboard.readText()") == "🦉 We baked a rye loaf from flour and yeast."
