"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_DB = Path("linkscent.db")

Db = Annotated[Path, Option(metavar="FILE", help="The database.")]
Config = Annotated[str | None, Option(metavar="FILE|PRESET", help="TOML settings, which options override.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="The address that a folder's files are published under.")]
