"""The `mcp` command."""

from typing import Annotated, Any

from typer import Option

from linkscent.cli.options import EncoderFolder, Mock, NoEncoder, db_option, encoder_setting
from linkscent.core.errors import SettingsError


def mcp(
    db: Annotated[Any, db_option("A database that the agent may search, read and link to.  [default: none]")] = None,
    max_pages: Annotated[int, Option(metavar="N", help="The most requests that one crawl may make.")] = 100,
    max_minutes: Annotated[float, Option(metavar="N", help="The longest that one crawl may run.")] = 5,
    allow_private: Annotated[
        bool, Option("--allow-private", help="Let the agent crawl private addresses, such as localhost.")
    ] = False,
    allow_files: Annotated[
        bool, Option("--allow-files", help="Show the agent the pages of --db that came from files, and their paths.")
    ] = False,
    delay: Annotated[
        float | None, Option(metavar="SECONDS", help="The least gap between two requests to one host.  [default: 1]")
    ] = None,
    contact: Annotated[str | None, Option(metavar="TEXT", help="Your address, for the User-Agent.")] = None,
    encoder: EncoderFolder = None,
    no_encoder: NoEncoder = False,
    mock: Mock = None,
) -> None:
    """Give an AI agent tools to crawl, search, read and link.

    The agent's program starts this command, and speaks the Model Context Protocol to it on stdin and stdout.

    \b
    Example: linkscent mcp --db birds.db --max-pages 50
    """
    import logging
    import signal
    from importlib.util import find_spec

    if not find_spec("mcp"):
        raise SettingsError("To serve agents, install linkscent with its extra. In a clone: pip install '.[mcp]'")

    from linkscent.agent.server import agent_server
    from linkscent.core.settings import CrawlSettings
    from linkscent.mockweb.generator import mock_web

    limits = {"max_pages": max_pages, "max_minutes": max_minutes, "allow_private": allow_private, "delay": delay}
    settings = CrawlSettings.given(limits | {"contact": contact, "encoder": encoder_setting(encoder, no_encoder)})
    logging.basicConfig(format="%(message)s")
    logging.getLogger("linkscent").setLevel(logging.INFO)
    with agent_server(settings, db, allow_files, mock_web(mock) if mock else None) as server:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for the next line of input
        server.run("stdio")
