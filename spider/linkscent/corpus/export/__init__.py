"""`export`: the results as JSONL, CSV, Markdown or WARC."""

import gzip
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from linkscent.core.crawling import ON_TOPIC
from linkscent.core.errors import SettingsError
from linkscent.core.places import Db
from linkscent.corpus.export.rows import write_csv, write_jsonl
from linkscent.corpus.results import results
from linkscent.store import Store

FORMATS = ("jsonl", "csv", "markdown", "warc")


async def export(
    db: Db,
    out: IO[Any] | str | Path,
    *,
    format: str = "jsonl",
    all_pages: bool = False,
    min_score: float = ON_TOPIC,
) -> int:
    """Write what `read_pages` lists, a page at a time. Returns how many there were.

    `out` is a new file, or a stream: binary for WARC, otherwise text. For Markdown it is a new or empty folder.
    """
    if (format := format.lower()) not in FORMATS:
        raise SettingsError(f"There is no format '{format}'. Choose {', '.join(FORMATS[:-1])} or {FORMATS[-1]}.")
    async with Store(db) as store, store.transaction():
        pages = await results(store, all_pages, min_score)
        if format == "markdown":
            from linkscent.corpus.export.markdown import write_markdown

            if not isinstance(out, str | Path):
                raise SettingsError("Markdown is written as a file a page, so it needs a folder.")
            return await write_markdown(store, pages, Path(out))
        with _stream(out, format == "warc") as stream:
            if format == "warc":
                from linkscent.corpus.export.warc import write_warc

                return await write_warc(store, pages, stream, isinstance(out, str | Path) and _is_gzip(Path(out)))
            return await (write_csv if format == "csv" else write_jsonl)(pages, stream)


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
        with tempfile.TemporaryDirectory(prefix=".linkscent-", dir=path.parent) as scratch:
            draft, open_text = Path(scratch, path.name), gzip.open if _is_gzip(path) else open
            with draft.open("wb") if binary else open_text(draft, "wt", encoding="utf-8", newline="") as stream:
                yield stream
            draft.replace(path)
    except OSError as error:
        raise SettingsError(f"Can't write {path}: {error.strerror}.") from None
