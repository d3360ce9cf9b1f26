"""Keeps other sites out. Any page that the user visits can make the browser send requests to this machine."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 2**20
SAFETY_HEADERS = {
    # With trusted types required and none defined, no script can turn a string into markup.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "object-src 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_OWN_NAMES = ("127.0.0.1", "localhost")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        refusal = _refusal(scope["method"], Headers(scope=scope))
        await (PlainTextResponse(*refusal) if refusal else self._app)(scope, receive, send_safely)


def _refusal(method: str, headers: Headers) -> tuple[str, int] | None:
    # Another name may have been pointed at this address. The port may differ, through a tunnel.
    host = headers.get("host", "")
    name, _, port = host.partition(":")
    if name not in _OWN_NAMES or (port and not port.isdecimal()):
        return "linkscent answers only to 127.0.0.1 and localhost.", 403
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "linkscent refuses requests from other sites.", 403
    if method in ("GET", "HEAD"):  # these reach only the page's own files
        return None
    # No form can send JSON, and no other site's script may without asking first.
    if headers.get("content-type", "").partition(";")[0] != "application/json":
        return "Send JSON.", 415
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return f"That is over the limit of {MAX_REQUEST_BYTES >> 20} MB.", 413
    return None
