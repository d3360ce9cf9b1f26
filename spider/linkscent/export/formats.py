"""The export formats. To add one, write a `Writer` and give it a line in `FORMATS`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from linkscent.core.records import Page, RawPage


@dataclass(frozen=True)
class ExportJob:
    """What there is to write."""

    pages: AsyncIterator[Page]  # best first
    received: Callable[[str], Awaitable[tuple[RawPage, float] | None]]  # a URL's stored response, and its time
    redirects: Callable[[], Awaitable[list[tuple[str, str]]]]  # each redirect's URL and target
    gzip: bool  # whether the file's name ends in .gz, for a format that `gzips_itself`


# Writes the pages to an open stream or an empty folder's `Path`, and returns how many there were.
Writer = Callable[[ExportJob, Any], Awaitable[int]]


class ExportFormat(NamedTuple):
    title: str  # for messages
    output: Literal["text", "binary", "folder"]  # what the writer is given
    writer_name: str  # as module:function, since it is imported only when it is used
    gzips_itself: bool = False
    needs_text: bool = True  # or only the stored responses


# A key is the value of --format, and the suffix of a file in that format.
FORMATS = {
    "jsonl": ExportFormat("JSONL", "text", "linkscent.export.writers:write_jsonl"),
    "csv": ExportFormat("CSV", "text", "linkscent.export.writers:write_csv"),
    "markdown": ExportFormat("Markdown", "folder", "linkscent.export.writers:write_markdown"),
    "warc": ExportFormat("WARC", "binary", "linkscent.export.writers:write_warc", gzips_itself=True, needs_text=False),
}
DEFAULT_FORMAT = "jsonl"
