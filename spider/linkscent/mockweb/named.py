"""The mock web that `--mock` names."""

from pathlib import Path

from linkscent.mockweb.generator import GeneratedWeb
from linkscent.mockweb.spec import names_a_spec
from linkscent.mockweb.transport import MockWeb


def mock_web(name: str) -> MockWeb:
    """From a built-in name, a specification or a source to replay."""
    web = GeneratedWeb(name).transport() if names_a_spec(name) else MockWeb.replay(name)
    web.name = str(Path(name).absolute()) if Path(name).exists() else name
    return web
