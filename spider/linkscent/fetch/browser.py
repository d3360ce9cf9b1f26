"""Finds and starts Chromium, lends out its tabs, and kills what hangs or eats memory."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from playwright import async_api as playwright

from linkscent.core.errors import BrowserError, UnreadablePageError
from linkscent.core.records import RawPage
from linkscent.core.urls import origin_of
from linkscent.fetch import browser_tab
from linkscent.fetch.browser_tab import Load, Rendering, Tab
from linkscent.text.control_characters import one_line

MAX_TABS = 4  # in use, and as many idle
MAX_MEMORY = 2**30  # of one process
WATCH_SECONDS = 0.25
START_SECONDS = 30
_ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_ON_MACOS = ("Chromium.app/Contents/MacOS/Chromium", "Google Chrome.app/Contents/MacOS/Google Chrome")
_ON_WINDOWS = ("Chromium/Application/chrome.exe", "Google/Chrome/Application/chrome.exe")
# Whatever a tab doesn't hand to us has nowhere to go: no name or address resolves, and WebRTC sends no UDP.
_ARGUMENTS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu",
)


def installed_program() -> str | None:
    """Chromium or Chrome, on PATH or where macOS and Windows keep them."""
    own_apps = os.path.expanduser("~/Applications")  # noqa: PTH111 - that one raises
    on_macos = [Path(folder, name) for folder in ("/Applications", own_apps) for name in _ON_MACOS]
    folders = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")))
    on_windows = [Path(folder, name) for folder in folders for name in _ON_WINDOWS]
    found = (shutil.which(str(place)) for place in (*_ON_PATH, *on_macos, *on_windows))
    return next(filter(None, found), None)


class Browser:
    """Renders pages, a few at a time. Chromium is started again if it has died."""

    def __init__(self, driver: playwright.Playwright, program: str) -> None:
        self._driver, self._program = driver, program
        self._chromium: playwright.Browser | None = None
        self._process: psutil.Process | None = None
        self._idle: list[Tab] = []
        self._starting, self._retrying, self._free_tabs = asyncio.Lock(), asyncio.Lock(), asyncio.Semaphore(MAX_TABS)

    @classmethod
    async def start(cls, program: str | None) -> Self:
        driver = await playwright.async_playwright().start()
        try:
            program = shutil.which(program or installed_program() or driver.chromium.executable_path)
            if not program:
                raise BrowserError(
                    "To run it, install Chromium or Chrome, name one with --browser,"
                    " or run: playwright install chromium"
                )
            browser = cls(driver, program)
            await browser._running()
        except BaseException:
            await driver.stop()
            raise
        return browser

    async def close(self) -> None:
        await self._kill()
        await self._driver.stop()

    async def render(self, page: RawPage, load: Load, seconds: float) -> Rendering:
        """`load` answers what the page asks for. After `seconds`, the page is taken as it stands."""
        async with self._free_tabs:
            watch = asyncio.create_task(self._watch_memory())
            try:
                chromium, used = await self._running(), self._take_idle(origin_of(page.url))
                with suppress(playwright.Error, TimeoutError):
                    return await self._render_in(chromium, used, page, load, seconds)
                if used or not chromium.is_connected():  # another page may be to blame
                    async with self._retrying:
                        with suppress(playwright.Error, TimeoutError):
                            return await self._render_in(await self._running(), None, page, load, seconds)
            finally:
                watch.cancel()
        raise UnreadablePageError("its scripts hang or crash the browser, or take too much memory")

    def _take_idle(self, origin: str) -> Tab | None:
        """A new tab costs several renders, so one is used again, but only for the same origin."""
        if tab := next((tab for tab in self._idle if tab.origin == origin), None):
            self._idle.remove(tab)
        return tab

    async def _render_in(
        self, chromium: playwright.Browser, tab: Tab | None, page: RawPage, load: Load, seconds: float
    ) -> Rendering:
        try:
            tab = tab or await asyncio.wait_for(Tab.open(chromium, origin_of(page.url)), START_SECONDS)
            rendering = await tab.render(page, load, seconds)
        except (playwright.Error, TimeoutError):
            await self._discard(chromium, tab)
            raise
        if not await tab.clear():
            await self._discard(chromium, tab)
            return rendering
        self._idle.append(tab)
        if len(self._idle) > MAX_TABS:
            await self._discard(chromium, self._idle.pop(0))
        return rendering

    async def _discard(self, chromium: playwright.Browser, tab: Tab | None) -> None:
        """A browser that can't open or close a tab is hung itself."""
        with suppress(playwright.Error, TimeoutError):
            if tab:
                await asyncio.wait_for(tab.close(), browser_tab.HUNG_SECONDS)
                return
        if chromium is self._chromium:
            await self._kill()

    async def _running(self) -> playwright.Browser:
        async with self._starting:
            if not self._chromium or not self._chromium.is_connected():
                self._idle.clear()
                try:
                    self._chromium, self._process = await self._launch()
                except playwright.Error as error:
                    raise BrowserError(f"{self._program} can't be started ({_cause(error)})") from None
            return self._chromium

    async def _launch(self) -> tuple[playwright.Browser, psutil.Process | None]:
        chromium = await self._driver.chromium.launch(
            executable_path=self._program,
            args=_ARGUMENTS,
            chromium_sandbox=not is_root(),
            handle_sigint=False,  # Ctrl-C is the crawl's to handle
            timeout=1000 * START_SECONDS,
        )
        listed = await (await chromium.new_browser_cdp_session()).send("SystemInfo.getProcessInfo")
        ids = {process["id"] for process in listed["processInfo"] if process["type"] == "browser"}
        # In a container of its own, its id would be some other process's here.
        return chromium, next((it for it in psutil.Process().children(recursive=True) if it.pid in ids), None)

    async def _kill(self) -> None:
        if self._chromium and self._chromium.is_connected():
            with suppress(psutil.Error):
                if self._process:
                    self._process.kill()
            with suppress(playwright.Error):
                await self._chromium.close()

    async def _watch_memory(self) -> None:
        """Chromium's own limit leaves out typed arrays, and much else."""
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(psutil.Error):
                for process in [*self._process.children(recursive=True), self._process] if self._process else ():
                    if process.memory_info().rss > MAX_MEMORY:
                        process.kill()


def is_root() -> bool:
    """Chromium refuses to run its sandbox as root."""
    return hasattr(os, "geteuid") and os.geteuid() == 0


def _cause(error: playwright.Error) -> str:
    if "sandboxing failed" in error.message or "No usable sandbox" in error.message:
        return "its sandbox doesn't work here; use your system's own Chromium or Chrome, outside a container"
    return one_line(error.message.partition("\n")[0].partition(": ")[2])[:200]
