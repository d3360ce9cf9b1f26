"""Refuses other sites, whose pages can make the browser send requests here, and requests that lack the token."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from linkscent.ui.tokens import Tokens

LOGIN_PATH = "/api/login"
NO_TOKEN = "To use this page, open the whole address that `linkscent serve` printed in the terminal, with its token."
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
_FILE_METHODS = ("GET", "HEAD")  # these reach only the page's own files, which hold no data


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens) -> None:
        self._app, self._tokens = app, tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        refusal = _refusal(scope["method"], headers)
        if not refusal and scope["method"] not in _FILE_METHODS and not self._has_token(scope, headers):
            refusal = NO_TOKEN, 403
        await (PlainTextResponse(*refusal) if refusal else self._app)(scope, receive, send_safely)

    def _has_token(self, scope: Scope, headers: Headers) -> bool:
        # Not in a cookie, which the browser would also send to another account's server on another port.
        token = headers.get("authorization", "").removeprefix("Bearer ")
        if self._tokens.gives_access(token):
            return True
        return scope["path"] == LOGIN_PATH and self._tokens.redeem(token, scope["client"], scope["server"])


def _refusal(method: str, headers: Headers) -> tuple[str, int] | None:
    # Another name may have been pointed at this address. The port may differ, through a tunnel.
    host = headers.get("host", "")
    name, _, port = host.partition(":")
    if name not in _OWN_NAMES or (port and not port.isdecimal()):
        return "linkscent answers only to 127.0.0.1 and localhost.", 403
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "linkscent refuses requests from other sites.", 403
    if method in _FILE_METHODS:
        return None
    # No form can send JSON, and no other site's script may without asking first.
    if headers.get("content-type", "").partition(";")[0] != "application/json":
        return "Send JSON.", 415
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return f"That is over the limit of {MAX_REQUEST_BYTES >> 20} MB.", 413
    return None
