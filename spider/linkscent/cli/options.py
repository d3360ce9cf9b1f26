"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from linkscent.core.places import place_of

DEFAULT_DB = Path("linkscent.db")


def db_option(help: str) -> Any:
    """Its value is a `Place`, which typer can't be told."""
    return Option(metavar="FILE|URL", parser=place_of, help=help)


Db = Annotated[Any, db_option("The database: a file, or postgresql://...")]
Config = Annotated[str | None, Option(metavar="FILE|PRESET", help="TOML settings, which options override.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="The address that a folder's files are published under.")]
Sources = Annotated[
    list[Path] | None,
    Argument(metavar="SOURCE...", help="Folders or files of HTML, Markdown, text or PDF; JSONL; WARC."),
]
RandomSeed = Annotated[int | None, Option(metavar="N", help="Changes where the fit starts.  [default: 0]")]
Mock = Annotated[str | None, Option(metavar="WEB", help="Crawl offline: a web specification, or a source to replay.")]
ModelPath = Annotated[Path | None, Option(metavar="PATH", help="A folder from `train` or a file from `index`.")]
EncoderFolder = Annotated[
    Path | None, Option(metavar="FOLDER", help="A sentence encoder.  [default: all-MiniLM-L6-v2, downloaded once]")
]
NoEncoder = Annotated[
    bool, Option("--no-encoder", help="Leave the sentence encoder out: faster, but finds fewer pages.")
]


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"


def encoder_setting(folder: Path | None, no_encoder: bool) -> Path | bool | None:
    if folder and no_encoder:
        raise BadParameter("give --encoder or --no-encoder, not both.")
    return False if no_encoder else folder
