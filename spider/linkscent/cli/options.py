"""The options that several commands share, and how `--help` lists them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
from typer.core import TyperCommand, TyperGroup

from linkscent.cli.startup import import_numpy
from linkscent.core.database_url import Location, locate_database
from linkscent.core.errors import SettingsError

DEFAULT_DB = Path("linkscent.db")


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"


def db_option(help: str) -> Any:
    """The value is a `Location`. Parameters are annotated with `Any`, since typer doesn't support unions."""
    return Option(metavar="FILE|URL", parser=locate_database, help=help)


def format_option(row: str) -> Any:
    return Option(metavar="text|jsonl", case_sensitive=False, help=f"Print text, or a line of JSON for {row}.")


Db = Annotated[Any, db_option("The database, as a file or a postgresql:// URL.")]
DbOrSources = Annotated[Any, db_option("The database to use if no source is given.  [default: linkscent.db]")]
KeyphrasesDb = Annotated[Any, db_option("Use this database's keyphrases.  [default: linkscent.db, or general ones]")]
Sources = Annotated[
    list[Path] | None,
    Argument(metavar="[SOURCE...]", help="Folders, or files of HTML, Markdown, text, PDF, JSONL or WARC."),
]
Phrase = Annotated[
    str | None, Option(metavar="TEXT", help="The crawl to use, by its phrase or part of it.  [default: the latest]")
]
Config = Annotated[str | None, Option(metavar="FILE|PRESET", help="Read TOML settings, which options override.")]
RandomSeed = Annotated[int | None, Option(metavar="N", help="The seed for every random choice.  [default: 0]")]
Mock = Annotated[
    str | None, Option(metavar="WEB", help="Crawl a mock web offline: demo, a TOML specification, or saved pages.")
]
ModelLocation = Annotated[
    Any,
    Option(
        metavar="FOLDER|DB",
        parser=locate_database,
        help="Use a model from `train`, or an indexed database's.  [default: the bundled model]",
    ),
]
EncoderFolder = Annotated[
    Path | None, Option(metavar="FOLDER", help="Use this sentence encoder.  [default: one downloaded once]")
]
NoEncoder = Annotated[
    bool, Option("--no-encoder", help="Don't use the sentence encoder. This is faster, but finds fewer pages.")
]


def db_unless_sources(db: Location | None, sources: Sequence[Path] | None) -> Location | None:
    return db or (None if sources else DEFAULT_DB)


def db_if_any(db: Location | None) -> Location | None:
    """For a command that works without a database: the default one is used only if it exists."""
    return db or (DEFAULT_DB if DEFAULT_DB.exists() else None)


def encoder_setting(folder: Path | None, no_encoder: bool) -> Path | bool | None:
    if folder and no_encoder:
        raise SettingsError("Give --encoder or --no-encoder, not both.")
    return False if no_encoder else folder


def check_output_file(path: Path, option: str, suffixes: Sequence[str], signature: str) -> None:
    """Refuse an output path, unless it is new or an earlier output, which has `signature` near its start."""
    if path.suffix.lower() not in suffixes or path.is_dir() or not path.parent.is_dir():
        raise SettingsError(f"{option} needs a name that ends in {suffixes[0]}, in a folder that exists.")
    if path.exists() and signature.encode() not in path.read_bytes()[:1000]:
        raise SettingsError(f"{path} exists, and {option} didn't write it. Name a new file.")


class Command(TyperCommand):
    """Prints its help as plain text in sections.

    Typer makes sections only through rich. That takes 1.8 times the CPU time for `linkscent --help`, and it reads the
    "[default: ...]" in an option's help as markup and drops it.
    """

    def invoke(self, ctx: Any) -> Any:
        import_numpy()  # only now, so that --help doesn't wait for it
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(it.metavar or "" for it in self.params if it.param_type_name == "argument"), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        entries = []
        for parameter in self.params:
            name, help = parameter.get_help_record(ctx) or ("", "")
            if parameter.param_type_name == "argument":
                entries.append(("Arguments", parameter.metavar or name, help.removesuffix("  [required]")))
            else:
                entries.append((getattr(parameter, "rich_help_panel", None) or "Options", name, help))
        _write_sections(entries, formatter)


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        entries = [
            (getattr(command, "rich_help_panel", None) or "Commands", name, command.get_short_help_str(200))
            for name, command in self.commands.items()
        ]
        _write_sections(entries, formatter)


def group(help: str) -> Typer:
    """Make a group of commands. Register each of them with `cls=Command`."""
    plain: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None, "pretty_exceptions_enable": False}
    return Typer(cls=Group, help=help, no_args_is_help=True, **plain)


def _write_sections(entries: Iterable[tuple[str, str, str]], formatter: Any) -> None:
    """Each entry is a section, a name and its help."""
    sections = defaultdict(list)
    for section, name, help in entries:
        sections[section].append((name, help))
    for section, rows in sections.items():
        with formatter.section(section):
            formatter.write_dl(rows)
