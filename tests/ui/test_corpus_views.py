"""The Map, Clusters and Link views in Chromium."""

import pytest
from playwright.sync_api import expect

from helpers import query

# Notes where each text is drawn on the map.
WATCH_LABELS = """
const { fillText } = CanvasRenderingContext2D.prototype;
window.labels = [];
CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
  const half = this.measureText(text).width / 2;
  labels.push({ text, isWhole: x >= half && x + half <= canvas.clientWidth && y >= 6 && y + 6 <= canvas.clientHeight });
  fillText.call(this, text, x, y);
};
"""
expect.set_options(timeout=30_000)


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def test_the_map_clusters_and_link_views_on_a_phone(corpus_url, tab, db):
    tab.set_viewport_size({"width": 375, "height": 700})
    tab.add_init_script(WATCH_LABELS)
    tab.goto(f"{corpus_url}#map?count=4")
    move_the_map(tab)
    mark_a_page_on_the_map(tab)
    pair_two_pages(tab, db)
    edit_and_copy(tab)
    paste_other_formats(tab)


def plot(tab, expression):
    """Its value once the map has been painted."""
    return tab.evaluate(f"""async () => {{
        const {{ plot, colourOf }} = {{ ...await import("./map.js"), ...await import("./plot.js") }};
        await new Promise(requestAnimationFrame);
        return {expression};
    }}""")


def move_the_map(tab):
    expect(tab.locator("#map-state")).to_contain_text("38 pages in 4 topics")
    box, touch = tab.locator("canvas").bounding_box(), tab.context.new_cdp_session(tab)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, reach in [("touchStart", 40), ("touchMove", 80), ("touchMove", 120), ("touchEnd", 0)]:
        points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert plot(tab, "[plot.zoom, plot.selected]") == [pytest.approx(3, rel=0.01), None]
    for key in ["ArrowLeft", "ArrowUp"] * 2 + ["0"]:
        tab.locator("canvas").press(key)
        labels = plot(tab, "labels")
    assert labels
    assert [label["text"] for label in labels if not label["isWhole"]] == []


def mark_a_page_on_the_map(tab):
    layout = "plot.map.topics.map((topic) => [topic.circle, colourOf(topic)])"
    before = plot(tab, layout)
    tab.locator("#topics button").first.click()
    heading = tab.locator("#topics h2").inner_text()
    tab.locator("#topics button").last.click()
    tab.locator("dialog .bad").click()
    expect(tab.locator("dialog .bad")).to_have_attribute("aria-pressed", "true")
    for leave in (tab.go_back, tab.reload):
        leave()
        expect(tab.locator("#map-state")).to_contain_text("37 pages in 4 topics")
        expect(tab.locator("#topics h2")).to_have_text(heading)
        assert plot(tab, layout) == before
    tab.go_back()
    expect(tab.locator("#topics li")).to_have_count(4)


def pair_two_pages(tab, db):
    def pick(typed, title):
        tab.get_by_label("Find a page").fill(typed)
        expect(tab.locator("#cluster-list li")).to_have_text([title])
        tab.get_by_label(f"Pick {title}", exact=True).check()

    def cluster(text, count):
        tab.locator("#clusters-form [name=query]").fill(text)
        tab.get_by_label("Number of clusters").fill(count)
        with tab.expect_response("**/api/clusters"):
            button(tab, "Cluster").click()

    tab.get_by_role("link", name="Clusters").click()
    outcome = tab.locator("#pair-outcome")
    pick("jorvik", "Jórvík")
    cluster("yeast", "2")
    pick("LOAF rye", "Rye loaf")
    expect(tab.locator("#picked button")).to_have_text(["Jórvík ×", "Rye loaf ×"])  # noqa: RUF001
    button(tab, "These belong together").dblclick()
    expect(outcome).to_contain_text("Jórvík isn't in these clusters")
    for count, told, clusters in [("1", "still together, because there is only one cluster", 1), ("3", "now apart", 2)]:
        cluster("", count)
        pick("jórv", "Jórvík")
        pick("rye", "Rye loaf")
        tab.reload()
        expect(tab.get_by_label("Pick Rye loaf", exact=True)).to_be_checked()
        button(tab, "These belong apart").dblclick()
        expect(outcome).to_contain_text(told)
        homes = {line.partition(" is in ")[2] for line in outcome.locator("li").all_inner_texts()}
        assert len(homes - {""}) == clusters
    assert query(db, "SELECT number, kind FROM feedback") == [(1, "bad"), (4, "apart")]


def edit_and_copy(tab):
    tab.get_by_role("link", name="Link", exact=True).click()
    text, result = tab.get_by_label("Your text"), tab.locator("#linked")
    text.fill("We baked a rye loaf from flour and yeast.")
    tab.get_by_label("Least probability").fill("0.2")
    button(tab, "Find links").click()
    tab.locator("#segments input").uncheck()
    expect(tab.locator("#segments .rejected")).to_have_count(1)
    text.fill(edited := "Today we baked a rye loaf from flour and yeast.")
    button(tab, "Copy the result").click()
    expect(tab.get_by_role("alert")).to_have_text("Copied.")
    assert tab.evaluate("navigator.clipboard.readText()") == edited
    for again in (button(tab, "Find links").click, tab.reload):
        again()
        expect(result).to_have_value(edited)
        expect(tab.locator("#segments input")).not_to_be_checked()
    tab.locator("#segments input").check()
    expect(tab.locator("#segments mark:not(.rejected)")).to_have_count(1)

    tab.context.clear_permissions()
    tab.context.grant_permissions([])  # which refuses all others
    button(tab, "Copy the result").click()
    expect(tab.get_by_role("alert")).to_contain_text("refused the clipboard")
    assert result.evaluate("it => it.value.slice(it.selectionStart, it.selectionEnd)") == result.input_value() != ""


def paste_other_formats(tab):
    def paste(text):
        tab.get_by_label("Your text").fill(text)
        button(tab, "Find links").click()

    page = '<meta charset="iso-8859-1"><p>The café baked a {} from flour and yeast.</p>'
    paste(page.format("rye loaf"))
    expect(tab.locator("#linked")).to_have_value(page.format('<a href="https://a.example/r">rye loaf</a>'))
    # As with a text that is too long for the tab's storage, this one isn't remembered.
    tab.get_by_label("Your text").evaluate("it => it.value = 'Not remembered.'")
    button(tab, "Find links").click()
    expect(tab.locator("#linked")).to_have_value("Not remembered.")
    paste("    we baked a rye loaf from flour and yeast")
    expect(tab.locator("#link-state")).to_contain_text("nor are indented lines")
    tab.locator("#link-form select").select_option("Indented text")
    button(tab, "Find links").click()
    expect(tab.locator("#linked")).to_have_value("    we baked a [rye loaf](https://a.example/r) from flour and yeast")
