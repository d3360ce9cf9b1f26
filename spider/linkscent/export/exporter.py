"""Takes data out of a database: `export` writes its results in a format, and `copy_database` copies all of it."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, aclosing, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from linkscent.core.database_url import Db
from linkscent.core.errors import EmptyStoreError, SettingsError
from linkscent.core.outputs import is_vacant, whole_file, whole_folder
from linkscent.core.records import OnProgress, silent
from linkscent.corpus.results import results, select
from linkscent.export.chunks import check_size, chunk_pages
from linkscent.export.formats import DEFAULT_FORMAT, FORMATS, ExportFormat, ExportJob, check_has_rows, writer_of
from linkscent.export.rows import CHUNK_COLUMNS, CHUNK_SIZE, PAGE_COLUMNS, row_of
from linkscent.parse.sources import OPENERS, inner_suffix
from linkscent.store import Store


async def export(
    db: Db,
    out: IO[Any] | str | Path,
    *,
    format: str | None = None,
    phrase: str | None = None,
    all_pages: bool = False,
    min_score: float | None = None,
    gone: bool = False,
    links: bool = True,
    chunks: bool = False,
    chunk_size: int | None = None,
    progress: OnProgress = silent,
) -> int:
    """Write the pages that `read_pages` lists, one at a time, and return how many there were.

    `out` is the name of a new file, or an open stream: binary for Parquet and WARC, otherwise text. For Markdown it
    is a new or empty folder. `format` is "jsonl", "csv", "parquet", "markdown" or "warc". By default a file's suffix
    decides, and a stream gets JSONL. `phrase`, `all_pages`, `min_score` and `gone` choose the pages, and `links` their
    Markdown, as in `read_pages`. `progress` is called as in `index`.

    With `chunks`, or a `chunk_size` in characters, it writes and counts the passages that `read_chunks` lists.
    """
    chosen = FORMATS[format_for(out, format)]
    write = writer_of(chosen)
    size = CHUNK_SIZE if chunks and chunk_size is None else chunk_size
    if size is not None:
        check_size(size)
        check_has_rows(chosen, "--chunks")
    gzip = chosen.gzips_itself and isinstance(out, str | Path) and Path(out).suffix.lower() == ".gz"
    async with Store(db) as store, store.transaction():
        if not gone and not (await store.pages.edition())[0]:
            raise EmptyStoreError(store.location)

        async def redirects() -> list[tuple[str, str]]:
            return [] if gone else await store.frontier.redirects()

        selection = await select(store, all_pages, min_score, gone, phrase=phrase)
        pages = results(store, selection, links=links, quick=not chosen.needs_text, progress=progress)
        columns, records = (CHUNK_COLUMNS, chunk_pages(pages, size, selection.cues)) if size else (PAGE_COLUMNS, pages)
        rows = (row_of(record, columns) async for record in records)
        job = ExportJob(pages, columns, rows, (store.gone if gone else store.pages).received, redirects, gzip)
        with _open_output(out, chosen, gzip) as output:
            async with aclosing(pages):
                return await write(job, output)


async def copy_database(source: Db, target: Db, progress: OnProgress = silent) -> dict[str, int]:
    """Copy a snapshot of the database `source` into `target`, and return the number of rows in each table.

    Each is a file or a PostgreSQL URL. The target must be new or empty. `progress` is called as in `index`.
    """
    async with Store(source) as old, Store(target, write=True) as new:
        return await old.copy_to(new, progress)


def format_for(out: object, given: str | None) -> str:
    """The name of the format to write: the given one, or else the file's suffix. The two must not disagree."""
    *others, last = FORMATS
    choices = f"{', '.join(others)} or {last}"
    if given and given.lower() not in FORMATS:
        raise SettingsError(f"There is no format '{given}'. Choose {choices}.")
    if not isinstance(out, str | Path):
        return (given or DEFAULT_FORMAT).lower()
    suffix = inner_suffix(Path(out)).removeprefix(".")
    if not given and suffix not in FORMATS:
        raise SettingsError(f"The name {out} doesn't tell the format. Add --format {choices}.")
    if given and suffix in FORMATS and suffix != given.lower():
        raise SettingsError(f"The name {out} says {suffix}, and --format says {given}. Change one of them.")
    return (given or suffix).lower()


def _open_output(out: IO[Any] | str | Path, format: ExportFormat, gzip: bool) -> AbstractContextManager[object]:
    """A file or a folder appears only once it is whole."""
    if isinstance(out, str | Path):
        return _new_folder(Path(out)) if format.output == "folder" else _new_file(Path(out), format, gzip)
    if format.output == "folder":
        raise SettingsError(f"{format.title} is written as a file a page, so it needs a folder.")
    if format.output == "binary" and isinstance(out, io.TextIOBase):
        raise SettingsError(f"{format.title} is binary. Give a file's name, or a stream that was opened with 'wb'.")
    return nullcontext(out)


@contextmanager
def _new_file(path: Path, format: ExportFormat, writer_compresses: bool) -> Iterator[IO[Any]]:
    if path.exists():
        raise SettingsError(f"{path} exists. Name a new file.")
    opener = open if writer_compresses else OPENERS.get(path.suffix.lower(), open)
    mode: Any = {"mode": "wb"} if format.output == "binary" else {"mode": "wt", "encoding": "utf-8", "newline": ""}
    try:
        with whole_file(path) as draft, opener(draft, **mode) as stream:
            yield stream
    except OSError as error:
        raise SettingsError(f"Can't write {path}: {error.strerror}.") from None


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    try:
        with whole_folder(folder, _check_vacant) as draft:
            yield draft
    except OSError as error:
        raise SettingsError(f"Can't write to {folder}: {error.strerror}.") from None


def _check_vacant(folder: Path) -> None:
    if not is_vacant(folder):
        raise SettingsError(f"{folder} exists. Name a new or empty folder with --out.")
