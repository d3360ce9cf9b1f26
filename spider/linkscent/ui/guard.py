"""Access control: refuses other sites, which can make the browser send requests here, and other local accounts."""

import os
import secrets
import socket
import sys
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOGIN_PATH = "/api/login"
NO_TOKEN = "To use this page, open the whole address that `linkscent serve` printed in the terminal, with its token."
MAX_REQUEST_BYTES = 2**20
LOCAL_HOSTS = ("127.0.0.1", "localhost")
STATIC_METHODS = ("GET", "HEAD")  # these reach only the page's own files, which hold no data
SECURITY_HEADERS = {
    # With trusted types required and none defined, no script can turn a string into markup.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "object-src 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class AccessGuard:
    """ASGI middleware that checks each request, and adds the security headers to each response.

    `access_token` is printed for the user, and every request for data needs it. `launch_token` is for the browser that
    `serve` opens. Other accounts can read a browser's command line, so that token is only good for one login.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.access_token = secrets.token_hex(24)
        self.launch_token = secrets.token_hex(24)
        self._launch_token_used = False
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        responder = self._refusal(scope) or self._app
        await responder(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        # Another name may have been pointed at this address. The port may differ, through a tunnel.
        host = headers.get("host", "")
        name, _, port = host.partition(":")
        if name not in LOCAL_HOSTS or (port and not port.isdecimal()):
            return PlainTextResponse("linkscent answers only to 127.0.0.1 and localhost.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("linkscent refuses requests from other sites.", 403)
        if scope["method"] in STATIC_METHODS:
            return None
        # An HTML form can't send JSON, and another site's script can't without a preflight request.
        if headers.get("content-type", "").partition(";")[0] != "application/json":
            return PlainTextResponse("Send JSON.", 415)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return PlainTextResponse(f"That is over the limit of {MAX_REQUEST_BYTES >> 20} MB.", 413)
        # Not in a cookie, which the browser would also send to another account's server on another port.
        token = headers.get("authorization", "").removeprefix("Bearer ").encode()
        if secrets.compare_digest(token, self.access_token.encode()) or self._redeem_launch_token(token, scope):
            return None
        return PlainTextResponse(NO_TOKEN, 403)

    def _redeem_launch_token(self, token: bytes, scope: Scope) -> bool:
        matches = secrets.compare_digest(token, self.launch_token.encode())
        if not matches or self._launch_token_used or scope["path"] != LOGIN_PATH:
            return False
        # Linux shows everyone the command line, and another account could be quicker than the browser.
        if sys.platform == "linux" and not _is_same_account(scope["client"], scope["server"]):
            return False
        self._launch_token_used = True
        return True


def _is_same_account(client: tuple[str, int], server: tuple[str, int]) -> bool:
    """Whether Linux lists the client's end of this connection under the account that runs the server."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}" for host, port in (client, server)
    ]
    try:
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    except OSError:
        return False
    return any(row[1:3] == ends and row[7] == str(os.geteuid()) for row in rows)  # both addresses, then the user id
