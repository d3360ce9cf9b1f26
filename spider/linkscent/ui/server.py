"""Listens on loopback, and hands each request to the `Desk` method of its name."""

import asyncio
import json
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
from linkscent.core.places import Place
from linkscent.ui.desk import ACTIONS, Desk
from linkscent.ui.guard import Guard

USUAL_PORT = 8765


class Server:
    """`example` fills in the crawl's form while the database has no crawl of its own."""

    def __init__(
        self,
        db: Place,
        port: int | None = None,
        config: str | None = None,
        transport: httpx2.AsyncBaseTransport | None = None,
        example: Mapping[str, object] | None = None,
    ) -> None:
        self._desk = Desk(db, config, transport, example or {})
        asyncio.run(self._desk.check())
        self._socket = _listen(port)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/"
        files = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
        app = Starlette(routes=[Route("/api/{action}", self._answer, methods=["POST"]), Mount("/", files)])
        quiet = uvicorn.Config(Guard(app), log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=2)
        self._server = uvicorn.Server(quiet)

    def run(self) -> None:
        """Until Ctrl-C or `stop`."""
        with self._socket, suppress(KeyboardInterrupt):
            try:
                self._server.run([self._socket])
            finally:
                self._desk.close()

    def stop(self) -> None:
        self._server.should_exit = True

    async def _answer(self, request: Request) -> Response:
        if (name := request.path_params["action"]) not in ACTIONS:
            return _json({"error": "There is no such action."}, 404)
        try:
            given = json.loads(await request.body())
        except (ValueError, RecursionError):
            return _json({"error": "The request is not valid JSON."}, 400)
        try:
            # In a thread with a loop of its own, so that progress can be asked for meanwhile.
            return _json(await run_in_threadpool(lambda: asyncio.run(self._desk.do(name, given))))
        except LinkscentError as error:
            return _json({"error": str(error)}, 400)


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")


def _listen(port: int | None) -> socket.socket:
    if not 0 <= (port or 0) <= 65535:
        raise SettingsError("--port must be from 0 to 65535.")
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise SettingsError(f"Can't listen on port {port}: {error.strerror}. Choose another --port.") from None
