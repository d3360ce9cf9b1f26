"""Options that several commands share."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from linkscent.core.database_url import Location, locate_database
from linkscent.core.errors import SettingsError

DEFAULT_DB = Path("linkscent.db")


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"


def db_option(help: str) -> Any:
    """Its value is a `Location`, which typer can't be told."""
    return Option(metavar="FILE|URL", parser=locate_database, help=help)


def format_option(row: str) -> Any:
    return Option(metavar="text|jsonl", case_sensitive=False, help=f"For reading, or a row of JSON for {row}.")


Db = Annotated[Any, db_option("The database: a file, or postgresql://...")]
DbOrSources = Annotated[Any, db_option("The database, if no source is given.  [default: linkscent.db]")]
KeyphrasesDb = Annotated[Any, db_option("Whose keyphrases to use.  [default: linkscent.db, or general ones]")]
Sources = Annotated[
    list[Path] | None,
    Argument(metavar="[SOURCE...]", help="Folders or files of HTML, Markdown, text or PDF; JSONL; WARC."),
]
Config = Annotated[str | None, Option(metavar="FILE|PRESET", help="TOML settings, which options override.")]
RandomSeed = Annotated[int | None, Option(metavar="N", help="Changes what is drawn at random.  [default: 0]")]
Mock = Annotated[str | None, Option(metavar="WEB", help="Crawl offline: demo, a specification, or a source to replay.")]
ModelPlace = Annotated[
    Any,
    Option(
        metavar="FOLDER|DB",
        parser=locate_database,
        help="From `train`, or a database from `index`.  [default: bundled]",
    ),
]
EncoderFolder = Annotated[
    Path | None, Option(metavar="FOLDER", help="A sentence encoder.  [default: one that is downloaded once]")
]
NoEncoder = Annotated[bool, Option("--no-encoder", help="Leave the encoder out: faster, but it finds fewer pages.")]


def db_unless_sources(db: Location | None, sources: Sequence[Path] | None) -> Location | None:
    return db or (None if sources else DEFAULT_DB)


def db_if_any(db: Location | None) -> Location | None:
    """For a command that can do without one."""
    return db or (DEFAULT_DB if DEFAULT_DB.exists() else None)


def encoder_setting(folder: Path | None, no_encoder: bool) -> Path | bool | None:
    if folder and no_encoder:
        raise SettingsError("Give --encoder or --no-encoder, not both.")
    return False if no_encoder else folder


def check_picture(path: Path, option: str, suffixes: Sequence[str], mark: str) -> None:
    """Before the work, and so that a slip replaces nothing but an earlier one, which has `mark` near its start."""
    if path.suffix.lower() not in suffixes or path.is_dir() or not path.parent.is_dir():
        raise SettingsError(f"{option} needs a name that ends in {suffixes[0]}, in a folder that exists.")
    if path.exists() and mark.encode() not in path.read_bytes()[:1000]:
        raise SettingsError(f"{path} exists, and {option} didn't write it. Name a new file.")
