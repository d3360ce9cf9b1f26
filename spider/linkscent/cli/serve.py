"""`serve`."""

from typing import Annotated

from typer import Option

from linkscent.cli.options import DEFAULT_DB, Config, Db, Mock
from linkscent.cli.terminal import say


def serve(
    db: Db = DEFAULT_DB,
    port: Annotated[int | None, Option(metavar="N", help="On 127.0.0.1.  [default: 8765, or any free one]")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Print the address without opening it.")] = False,
    config: Config = None,
    mock: Mock = None,
) -> None:
    """Crawl, search, see the map and link text, in a browser.

    \b
    Example: linkscent serve --db birds.db
    """
    import threading
    import webbrowser

    from linkscent.mockweb.generator import GeneratedWeb, mock_web, names_a_spec
    from linkscent.ui.server import Server

    web = GeneratedWeb(mock) if mock and names_a_spec(mock) else None
    example = {"phrase": web.spec.phrase, "seeds": [web.start_url]} if web else {}
    server = Server(db, port, config, mock_web(mock) if mock else None, example)
    say(f"Serving {db} at {server.url}\nKeep the token in that address to yourself. Ctrl-C stops the server.")
    if not no_browser:
        threading.Thread(target=webbrowser.open, args=[server.launch_url], daemon=True).start()
    server.run()
