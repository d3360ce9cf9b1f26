"""Keeps out other sites, which can make the browser send requests here, and the machine's other accounts."""

import os
import secrets
import socket
import sys
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Address = tuple[str, int]


class Tokens:
    """`access` is printed for the user, and every request for data needs it.

    `launch` is for the browser that `serve` opens. A browser's command line can be read by other accounts,
    so that token is only good for getting the other, once.
    """

    def __init__(self) -> None:
        self.access, self.launch = secrets.token_hex(24), secrets.token_hex(24)
        self._launched = False

    def gives_access(self, token: str) -> bool:
        return _same(token, self.access)

    def redeem(self, token: str, client: Address, server: Address) -> bool:
        # Linux shows everyone the command line, and another account could be quicker than the browser.
        if self._launched or not _same(token, self.launch) or (sys.platform == "linux" and not _is_own(client, server)):
            return False
        self._launched = True
        return True


def _same(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(), wanted.encode())


def _is_own(client: Address, server: Address) -> bool:
    """Whether Linux lists the client's end of this connection under the account that runs the server."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}" for host, port in (client, server)
    ]
    try:
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    except OSError:
        return False
    return any(row[1:3] == ends and row[7] == str(os.geteuid()) for row in rows)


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
