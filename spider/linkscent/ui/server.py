"""The HTTP server: it listens on loopback, serves the static files, and passes each action to its handler."""

import asyncio
import hashlib
import json
import mimetypes
import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import httpx2
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from linkscent.api import LinkscentError, SettingsError
from linkscent.core.database_url import Location
from linkscent.ui.guard import LOGIN_PATH, AccessGuard
from linkscent.ui.handlers import ACTIONS
from linkscent.ui.wording import for_the_page
from linkscent.ui.workspace import Workspace

DEFAULT_PORT = 8765
# Windows takes these from its registry, where other programs leave types that a browser refuses.
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class Server:
    """`form_defaults` fills in the crawl's form while the database has no crawl of its own.

    `url` is the address to show the user, and `launch_url` the one to pass to a browser that is being started.
    """

    def __init__(
        self,
        db: Location,
        port: int | None = None,
        config: str | None = None,
        transport: httpx2.AsyncBaseTransport | None = None,
        form_defaults: Mapping[str, object] | None = None,
    ) -> None:
        self._workspace = Workspace(db, config, transport, form_defaults or {})
        asyncio.run(self._workspace.check_database())
        self._socket = _listen(port)
        # asyncio doesn't set this for a socket from `create_server`, and each response would wait for a delayed ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for suffix, media_type in MEDIA_TYPES.items():
            mimetypes.add_type(media_type, suffix)
        routes = [
            Route(LOGIN_PATH, self._log_in, methods=["POST"]),
            Route("/api/{action}", self._run_action, methods=["POST"]),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ]
        self._guard = AccessGuard(Starlette(routes=routes))
        page = f"http://127.0.0.1:{self._socket.getsockname()[1]}/"
        self.url = f"{page}?token={self._guard.access_token}"
        self.launch_url = f"{page}?token={self._guard.launch_token}"
        options = uvicorn.Config(
            self._guard,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,  # or a client could claim another address
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(options)

    def run(self) -> None:
        """Serve until Ctrl-C or `stop`."""
        with self._socket, suppress(KeyboardInterrupt):
            try:
                self._server.run([self._socket])
            finally:
                self._workspace.close()

    def stop(self) -> None:
        self._server.should_exit = True

    async def _log_in(self, _: Request) -> Response:
        """The guard has accepted one of the two tokens. The page keeps its forms for each database apart."""
        db = self._workspace.db
        database = hashlib.sha256(os.fsencode(db.resolve() if isinstance(db, Path) else str(db))).hexdigest()
        return _json({"token": self._guard.access_token, "database": database})

    async def _run_action(self, request: Request) -> Response:
        if (name := request.path_params["action"]) not in ACTIONS:
            return _json({"error": "There is no such action."}, 404)
        try:
            body = json.loads(await request.body())
        except (ValueError, RecursionError):
            return _json({"error": "The request is not valid JSON."}, 400)
        try:
            # In a thread with a loop of its own, so that the page can poll for progress meanwhile.
            answer = await run_in_threadpool(lambda: asyncio.run(ACTIONS[name].run(self._workspace, body)))
        except LinkscentError as error:
            return _json({"error": for_the_page(str(error))}, 400)
        return answer if isinstance(answer, Response) else _json(answer)


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")


def _listen(port: int | None) -> socket.socket:
    if not 0 <= (port or 0) <= 65535:
        raise SettingsError("--port must be from 0 to 65535.")
    try:
        return socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise SettingsError(f"Can't listen on port {port}: {error.strerror}. Choose another --port.") from None
