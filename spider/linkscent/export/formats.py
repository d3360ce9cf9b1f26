"""The export formats. To add one, write a `Writer` in a module of its own and give it a line in `FORMATS`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple, Protocol, cast

from linkscent.core.records import Page, RawPage


@dataclass(frozen=True)
class ExportJob:
    """What there is to write."""

    pages: AsyncIterator[Page]  # best first
    received: Callable[[str], Awaitable[tuple[RawPage, float] | None]]  # a URL's stored response, and its time
    redirects: Callable[[], Awaitable[list[tuple[str, str]]]]  # each redirect's URL and target
    gzip: bool  # whether the file's name ends in .gz, for a format that `gzips_itself`


class Writer(Protocol):
    async def __call__(self, job: ExportJob, out: Any, /) -> int:
        """Write the pages to `out`, an open stream or an empty folder's `Path`, and return how many there were."""


class ExportFormat(NamedTuple):
    title: str  # for messages
    output: Literal["text", "binary", "folder"]  # what the writer is given
    writer_name: str  # as module:function, since it is imported only when it is used
    gzips_itself: bool = False

    def writer(self) -> Writer:
        return cast(Writer, resolve_name(self.writer_name))


# A key is the value of --format, and the suffix of a file in that format.
FORMATS = {
    "jsonl": ExportFormat("JSONL", "text", "linkscent.export.rows:write_jsonl"),
    "csv": ExportFormat("CSV", "text", "linkscent.export.rows:write_csv"),
    "markdown": ExportFormat("Markdown", "folder", "linkscent.export.markdown:write_markdown"),
    "warc": ExportFormat("WARC", "binary", "linkscent.export.warc:write_warc", gzips_itself=True),
}
DEFAULT_FORMAT = "jsonl"
