"""The `serve` command."""

import threading
from typing import Annotated

from typer import Option

from linkscent.cli.options import DEFAULT_DB, Config, Db, Mock
from linkscent.cli.terminal import (
    echo,
)


def serve(
    db: Db = DEFAULT_DB,
    port: Annotated[
        int | None, Option(metavar="N", help="The port to listen on, at 127.0.0.1.  [default: 8765, or any free one]")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Print the address without opening a browser.")] = False,
    config: Config = None,
    mock: Mock = None,
) -> None:
    """Open a web page for crawling, searching, exploring and linking.

    The server runs until you press Ctrl-C. Only someone who has the address that it prints can use it.

    \b
    Example: linkscent serve --db birds.db
    """
    import webbrowser

    from linkscent.mockweb.generator import GeneratedWeb, mock_web, names_a_spec
    from linkscent.ui.server import Server

    web = GeneratedWeb(mock) if mock and names_a_spec(mock) else None
    form_defaults = {"phrase": web.spec.phrase, "seeds": [web.start_url]} if web else {}
    server = Server(db, port, config, mock_web(mock) if mock else None, form_defaults)
    echo(f"Serving {db} at {server.url}\nKeep the token in that address to yourself. Ctrl-C stops the server.")
    if not no_browser:
        threading.Thread(target=webbrowser.open, args=[server.launch_url], daemon=True).start()
    server.run()
