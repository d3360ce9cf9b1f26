"""Runs one page at a time in a Chromium tab, hands its requests to the caller, and tells when it has settled.

It speaks the DevTools protocol itself, since Playwright's routing skips a redirect's later hops and overrides CORS.
"""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any, NamedTuple, Self

from playwright import async_api as playwright

from linkscent.core.records import MAX_PAGE_BYTES, RawPage
from linkscent.fetch.resources import Resource, ResourceRequest
from linkscent.text.control_characters import one_line

Load = Callable[[ResourceRequest], Awaitable[Resource | None]]  # None refuses the request
Event = dict[str, Any]

HUNG_SECONDS = 10.0
PAGES_A_TAB = 50  # after which it is closed, with whatever they have leaked
MAX_EVENTS = 2000  # requests of one page, refused and cached ones included
MAX_UNCHANGED_ROUNDS = 5  # of requests that add no text, as when a page polls
_SCRIPTS = files("linkscent.fetch")
_SETTLE, _SNAPSHOT = (_SCRIPTS.joinpath(f"browser_{name}.js").read_text("utf-8") for name in ("settle", "snapshot"))
_SETTLED = "(async () => { try { return +await linkscentSettled() || 0 } catch { return 0 } })()"
# The sandbox forbids popups, dialogs, downloads and forms.
_POLICY = "sandbox allow-scripts allow-same-origin; " + "; ".join(
    f"{kind}-src 'none'" for kind in ("img", "media", "font", "frame", "object", "manifest")
)
_LOADED = ("Script", "XHR", "Fetch", "Other")  # a worker's script is "Other"
# Styles hide no text from the parser, but an app may wait for them.
_EMPTY_STYLES = Resource(200, (("content-type", "text/css"), ("access-control-allow-origin", "*")))


class Rendering(NamedTuple):
    html: str  # cut short just past the limit of a page's size
    moved_to: str  # where a script tried to navigate, if it did
    error: str  # the first that a script threw, if any


class Tab:
    """It has a browser context of its own, so no other origin's pages share its storage or its process."""

    def __init__(self, page: playwright.Page, session: playwright.CDPSession, origin: str) -> None:
        self.origin, self._page, self._session = origin, page, session
        self._pages = 0
        self._crashed = asyncio.get_running_loop().create_future()
        page.once("crash", self._on_crash)
        page.once("close", self._on_crash)

    def _on_crash(self, _: playwright.Page) -> None:
        self._crashed.cancel()

    @classmethod
    async def open(cls, chromium: playwright.Browser, origin: str) -> Self:
        context = await chromium.new_context(accept_downloads=False, service_workers="block")
        await context.add_init_script(_SETTLE)
        page = await context.new_page()
        tab = cls(page, await context.new_cdp_session(page), origin)
        await tab.send("Fetch.enable")
        await tab.send("Runtime.enable")
        await tab.send("Network.enable", maxTotalBufferSize=0)
        return tab

    async def close(self) -> None:
        await self._page.context.close()

    async def send(self, method: str, **parameters: object) -> Event:
        """Raises `TimeoutError` if the page is hung or has crashed, since neither answers."""
        reply = asyncio.ensure_future(self._session.send(method, parameters))
        try:
            await asyncio.wait([reply, self._crashed], timeout=HUNG_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not reply.done():
                raise TimeoutError
            return reply.result()
        finally:
            reply.cancel()

    async def render(self, page: RawPage, load: Load, seconds: float) -> Rendering:
        visit = _Visit(self, page, load)
        listeners = {
            "Fetch.requestPaused": visit.intercept,
            "Network.requestWillBeSent": visit.began,
            "Network.loadingFinished": visit.ended,
            "Network.loadingFailed": visit.ended,
            "Runtime.exceptionThrown": visit.threw,
        }
        for name, listener in listeners.items():
            self._session.on(name, listener)
        self._pages += 1
        try:
            frame = await self._navigate(page.url)
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds) as limit:
                    await self._settle(visit)
            if not visit.is_settled and not limit.expired():
                raise TimeoutError
            # In a world of its own, the page's scripts can't tamper with it.
            world = (await self.send("Page.createIsolatedWorld", frameId=frame))["executionContextId"]
            html = await self._evaluate(f"({_SNAPSHOT})({MAX_PAGE_BYTES + 1})", contextId=world)
            return Rendering(html or "", visit.moved_to, visit.script_error)
        finally:
            for name, listener in listeners.items():
                self._session.remove_listener(name, listener)
            await visit.cancel()

    async def clear(self) -> bool:
        """Stop the page's scripts. Returns whether the tab can take another page."""
        with suppress(playwright.Error, TimeoutError):
            if self._pages < PAGES_A_TAB and not self._page.workers:
                await self.send("Emulation.setScriptExecutionDisabled", value=True)  # half the cost of leaving it
                return True
        return False

    async def _navigate(self, url: str) -> str:
        """Returns the frame's id."""
        if "loaderId" not in (reply := await self.send("Page.navigate", url=url)):  # only the route has changed
            await self.send("Page.navigate", url="about:blank")
            reply = await self.send("Page.navigate", url=url)
        return str(reply["frameId"])

    async def _settle(self, visit: "_Visit") -> None:
        """Until the page has had its answers, has gone quiet, and has asked for nothing more."""
        lengths: list[float] = []
        while not visit.is_settled:
            if visit.answers:
                await asyncio.wait(visit.answers)
            events = visit.events
            lengths.append(0 if visit.moved_to else await self._evaluate(_SETTLED, awaitPromise=True))
            is_idle = events == visit.events and not visit.answers and not visit.loading
            only_polls = lengths[-1] and lengths[-MAX_UNCHANGED_ROUNDS:] == lengths[-1:] * MAX_UNCHANGED_ROUNDS
            visit.is_settled = bool(is_idle or only_polls or visit.moved_to or visit.events > MAX_EVENTS)

    async def _evaluate(self, expression: str, **options: object) -> Any:
        return (await self.send("Runtime.evaluate", expression=expression, **options))["result"].get("value")


class _Visit:
    """One page's requests."""

    def __init__(self, tab: Tab, page: RawPage, load: Load) -> None:
        self.answers: set[asyncio.Task[None]] = set()  # those that we still owe
        self.loading: set[str] = set()  # the ids of requests, until the page has read their answers
        self.events, self.moved_to, self.script_error, self.is_settled = 0, "", "", False
        self._tab, self._page, self._load = tab, page, load
        self._has_document = False
        self._error: BaseException | None = None

    def began(self, event: Event) -> None:
        # A worker's script has no loader, and its end is reported elsewhere.
        if event.get("type") in _LOADED and event["loaderId"] and self.events <= MAX_EVENTS:
            self.loading.add(event["requestId"])

    def ended(self, event: Event) -> None:
        self.loading.discard(event["requestId"])

    def threw(self, event: Event) -> None:
        description = event["exceptionDetails"].get("exception", {}).get("description", "an error")
        self.script_error = self.script_error or one_line(description[:100].partition("\n")[0])

    def intercept(self, event: Event) -> None:
        self.events += 1
        if self.events <= MAX_EVENTS:
            self.answers.add(task := asyncio.create_task(self._answer(event)))
            task.add_done_callback(self._answered)

    async def cancel(self) -> None:
        """Also raises what went wrong on our side, such as a full disk."""
        for task in self.answers:
            task.cancel()
        await asyncio.gather(*self.answers, return_exceptions=True)
        if self._error:
            raise self._error

    def _answered(self, task: asyncio.Task[None]) -> None:
        self.answers.remove(task)
        if not task.cancelled() and (error := task.exception()):
            self._error, self.is_settled = error, True

    async def _answer(self, event: Event) -> None:
        with suppress(playwright.Error, TimeoutError):  # the page may have withdrawn it
            resource, which = await self._resource(event["resourceType"], event["request"]), event["requestId"]
            if not resource:  # any other reason would replace a page that navigates with an error page
                await self._tab.send("Fetch.failRequest", requestId=which, errorReason="Aborted")
                return
            headers = [{"name": name, "value": value} for name, value in resource.headers]
            answer = {"responseCode": resource.status, "responsePhrase": "-", "responseHeaders": headers}
            await self._tab.send(
                "Fetch.fulfillRequest", requestId=which, body=b64encode(resource.body).decode(), **answer
            )

    async def _resource(self, kind: str, request: Event) -> Resource | None:
        headers = {name.lower(): value for name, value in request["headers"].items()}
        if kind == "Document" and not self._has_document:
            self._has_document = True
            await self._tab.send("Emulation.setScriptExecutionDisabled", value=False)
            own = ("content-type", self._page.content_type or "text/html"), ("content-security-policy", _POLICY)
            return Resource(200, own, self._page.body)
        if kind == "Document":
            self.moved_to = self.moved_to or request["url"] + request.get("urlFragment", "")
        elif kind == "Stylesheet":
            return _EMPTY_STYLES
        elif request["method"] == "OPTIONS":
            return _preflight(headers)
        elif kind in _LOADED and not _is_prefetch_or_stream(headers):
            body = b"".join(b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
            return await self._load(ResourceRequest(request["url"], request["method"], tuple(headers.items()), body))
        return None


def _is_prefetch_or_stream(headers: dict[str, str]) -> bool:
    return "purpose" in headers or "sec-purpose" in headers or headers.get("accept") == "text/event-stream"


def _preflight(asked: dict[str, str]) -> Resource:
    """Nothing that changes a site is ever sent, so it needn't be asked first. Its answer still has to pass CORS."""
    allowed = {
        "origin": asked.get("origin", "*"),
        "headers": asked.get("access-control-request-headers", "*"),
        "credentials": "true",
    }
    return Resource(204, tuple((f"access-control-allow-{name}", value) for name, value in allowed.items()))
