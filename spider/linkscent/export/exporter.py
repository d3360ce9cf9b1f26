"""`export`: the results as JSONL, CSV, Markdown or WARC."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from linkscent.core.database_url import Db
from linkscent.core.errors import EmptyStoreError, SettingsError
from linkscent.core.outputs import whole_file
from linkscent.core.records import ON_TOPIC
from linkscent.corpus.results import results
from linkscent.export.rows import write_csv, write_jsonl
from linkscent.parse.sources import OPENERS, inner_suffix
from linkscent.store import Store

FORMATS = ("jsonl", "csv", "markdown", "warc")


async def export(
    db: Db,
    out: IO[Any] | str | Path,
    *,
    format: str | None = None,
    all_pages: bool = False,
    min_score: float = ON_TOPIC,
    gone: bool = False,
) -> int:
    """Write what `read_pages` lists, a page at a time. Returns how many there were.

    `out` is a new file, or a stream: binary for WARC, otherwise text. For Markdown it is a new or empty folder.
    The format is by default the one that a file's name says, or JSONL.
    """
    format = format_for(out, format)
    async with Store(db) as store, store.transaction():
        if not gone and not (await store.pages.edition())[0]:
            raise EmptyStoreError(store.location)
        pages, bodies = await results(store, all_pages, min_score, gone), store.gone if gone else store.pages
        if format == "markdown":
            from linkscent.export.markdown import write_markdown

            if not isinstance(out, str | Path):
                raise SettingsError("Markdown is written as a file a page, so it needs a folder.")
            return await write_markdown(bodies, pages, Path(out))
        with _stream(out, format == "warc") as stream:
            if format == "warc":
                from linkscent.export.warc import write_warc

                redirects = [] if gone else await store.frontier.redirects()
                compress = isinstance(out, str | Path) and _is_gzip(Path(out))
                return await write_warc(bodies, redirects, pages, stream, compress)
            return await (write_csv if format == "csv" else write_jsonl)(pages, stream)


def format_for(out: object, given: str | None) -> str:
    """The one that is given, which a file's name must not contradict."""
    if given and given.lower() not in FORMATS:
        raise SettingsError(f"There is no format '{given}'. Choose {', '.join(FORMATS[:-1])} or {FORMATS[-1]}.")
    if not isinstance(out, str | Path):
        return (given or "jsonl").lower()
    named = inner_suffix(Path(out)).removeprefix(".")
    if not given and named not in FORMATS:
        raise SettingsError(f"The name {out} doesn't tell the format. Add --format jsonl, csv, markdown or warc.")
    if given and named in FORMATS and named != given.lower():
        raise SettingsError(f"The name {out} says {named}, and --format says {given}. Change one of them.")
    return (given or named).lower()


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _stream(out: IO[Any] | str | Path, binary: bool) -> Iterator[IO[Any]]:
    """A file appears only once it is whole."""
    if not isinstance(out, str | Path):
        if binary and isinstance(out, io.TextIOBase):
            raise SettingsError("WARC is binary. Give a file's name, or a stream that was opened with 'wb'.")
        yield out
        return
    path = Path(out)
    if path.exists():
        raise SettingsError(f"{path} exists. Name a new file.")
    try:
        with whole_file(path) as draft:
            # A WARC is gzipped a record at a time, by its writer.
            opener = open if binary and _is_gzip(path) else OPENERS.get(path.suffix.lower(), open)
            with opener(draft, "wb") if binary else opener(draft, "wt", encoding="utf-8", newline="") as stream:
                yield stream
    except OSError as error:
        raise SettingsError(f"Can't write {path}: {error.strerror}.") from None
