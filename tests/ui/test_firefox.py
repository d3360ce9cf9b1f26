"""A quick visit to every view in Firefox, through Marionette, which an ordinary Firefox speaks."""

import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

# It can look up no name, so it reaches only the test's own address.
OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}
# So that it starts no process that one page doesn't need.
LEAN = {
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "browser.translations.enable": False,
    "extensions.webextensions.remote": False,
    "network.process.enabled": False,
}


@pytest.fixture
def firefox(needs_program, tmp_path):
    needs_program("Firefox", program := shutil.which("firefox-esr") or shutil.which("firefox"))
    files = {"workspace": str(tmp_path), "gecko_log": str(tmp_path / "firefox.log")}
    browser = Marionette(port=0, app="fxdesktop", bin=program, headless=True, prefs=OFFLINE | LEAN, **files)
    try:
        browser.start_session({"timeouts": {"implicit": 30_000}})
        yield browser
    finally:
        browser.cleanup()


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the client leaves its failed connections unclosed
def test_every_view_works(corpus_url, firefox):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def wait_for(selector, text):
        script = "return document.querySelector(arguments[0])?.innerText.includes(arguments[1])"
        Wait(firefox, 30).until(lambda _: firefox.execute_script(script, [selector, text]), message=text)

    def visit(view):
        firefox.find_element(By.LINK_TEXT, view).click()

    firefox.navigate(corpus_url)
    wait_for("#stored", "38")
    visit("Search")
    find("#search-form input").send_keys("jorvik", Keys.ENTER)
    find("#hits h3 button").click()
    wait_for("#reader-text", "locomotive")
    find("dialog .good").click()
    find("dialog .good[aria-pressed=true]").send_keys(Keys.ESCAPE)
    wait_for("dialog:not([open])", "")
    visit("Map")
    wait_for("#map-state", "38 pages")
    painted = "return canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"
    Wait(firefox, 30).until(lambda _: firefox.execute_script(painted, sandbox=None))
    visit("Clusters")
    find("#find-page").send_keys("rye")
    wait_for("#cluster-list li", "Rye loaf")
    visit("Link")
    find("#link-form textarea").send_keys("We baked a rye loaf from flour and yeast.")
    find("#link-form input").clear()
    find("#link-form input").send_keys("0.2", Keys.ENTER)
    wait_for("#segments mark", "rye loaf")
    visit("Feedback")
    wait_for("#remarks li", "Good")
