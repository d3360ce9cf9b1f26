"""The export formats. To add one, write a `Writer` and give it a line in `FORMATS`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from linkscent.core.errors import SettingsError
from linkscent.core.records import Page, RawPage
from linkscent.export.rows import Columns, Row


@dataclass(frozen=True)
class ExportJob:
    """What there is to write. A writer reads either `pages` or `rows`, since the rows are made from the pages."""

    pages: AsyncIterator[Page]  # best first
    columns: Columns
    rows: AsyncIterator[Row]  # each has every column, in order
    received: Callable[[str], Awaitable[tuple[RawPage, float] | None]]  # a URL's stored response, and its time
    redirects: Callable[[], Awaitable[list[tuple[str, str]]]]  # each redirect's URL and target
    gzip: bool  # whether the file's name ends in .gz, for a format that `gzips_itself`


# Writes the pages or rows to an open stream or an `ExportFolder`, and returns how many there were.
Writer = Callable[[ExportJob, Any], Awaitable[int]]


class ExportFormat(NamedTuple):
    title: str  # for messages
    output: Literal["text", "binary", "folder"]  # what the writer is given
    writer_name: str  # as module:function, since it is imported only when it is used
    gzips_itself: bool = False
    needs_text: bool = True  # or only the stored responses
    has_rows: bool = False  # whether it writes `rows`, and so rows of any kind
    is_compressed: bool = False  # inside the file, whose readers would not expect more
    extra: str = ""  # the optional dependencies that it needs


# A key is the value of --format, and the suffix of a file in that format.
FORMATS = {
    "jsonl": ExportFormat("JSONL", "text", "linkscent.export.writers:write_jsonl", has_rows=True),
    "csv": ExportFormat("CSV", "text", "linkscent.export.writers:write_csv", has_rows=True),
    "parquet": ExportFormat(
        "Parquet",
        "binary",
        "linkscent.export.parquet:write_parquet",
        has_rows=True,
        is_compressed=True,
        extra="parquet",
    ),
    "markdown": ExportFormat("Markdown", "folder", "linkscent.export.writers:write_markdown"),
    "warc": ExportFormat("WARC", "binary", "linkscent.export.writers:write_warc", gzips_itself=True, needs_text=False),
}
DEFAULT_FORMAT = "jsonl"


def check_has_rows(format: ExportFormat, option: str) -> None:
    """`option` is one that makes another kind of row than a page's."""
    if not format.has_rows:
        *others, last = (name for name, other in FORMATS.items() if other.has_rows)
        raise SettingsError(
            f"{format.title} holds only whole pages. With {option}, choose {', '.join(others)} or {last}."
        )


def writer_of(format: ExportFormat) -> Writer:
    try:
        writer: Writer = resolve_name(format.writer_name)
    except ImportError:
        if not format.extra:
            raise
        raise SettingsError(
            f"{format.title} needs linkscent's extra for it. In a clone: pip install '.[{format.extra}]'."
        ) from None
    return writer
