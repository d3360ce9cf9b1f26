"""Takes data out of a database: `export` writes its results in a format, and `copy_database` copies all of it."""

import io
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from os.path import realpath
from pathlib import Path
from typing import IO, Any

from linkscent.core.database_url import Db
from linkscent.core.errors import EmptyStoreError, SettingsError
from linkscent.core.outputs import whole_file
from linkscent.core.records import OnProgress, silent
from linkscent.corpus.phrases import find_crawl
from linkscent.export.changes import saving_checkpoint
from linkscent.export.chunks import check_size
from linkscent.export.filters import Day, PageFilter, Texts
from linkscent.export.folder import ExportFolder, export_folder, origin_of_export
from linkscent.export.formats import DEFAULT_FORMAT, FORMATS, ExportFormat, ExportJob, check_has_rows, writer_of
from linkscent.export.query import ResultQuery, Since
from linkscent.export.rows import CHUNK_SIZE
from linkscent.parse.sources import OPENERS, inner_suffix
from linkscent.store import Store


class Exported(int):
    """The number of rows or pages that `export` wrote. For a folder, it is the number of pages that were listed.

    Attributes:
        changes: How many were "added", "changed", "rescored" and "removed", with `since` or in a folder.
        kept: The names of the files in a folder that are out of date, but were left because you edited or made them.
        unknown: How many pages a filter left out because their language or date is unknown.
        next_since: If `since` was a time, the time to give in the next export. Otherwise None.
    """

    changes: dict[str, int]
    kept: list[str]
    unknown: int
    next_since: str | None


async def export(
    db: Db,
    out: IO[Any] | str | Path,
    *,
    format: str | None = None,
    phrase: str | None = None,
    all_pages: bool = False,
    min_score: float | None = None,
    gone: bool = False,
    include: Texts = None,
    exclude: Texts = None,
    language: Texts = None,
    from_date: Day = None,
    to_date: Day = None,
    links: bool = True,
    chunks: bool = False,
    chunk_size: int | None = None,
    since: Since = None,
    checkpoint: str | Path | None = None,
    rescored: bool = False,
    progress: OnProgress = silent,
) -> Exported:
    """Write the pages that `read_pages` lists, one at a time, and return how many there were.

    `out` is the name of a new file, or an open stream: binary for Parquet and WARC, otherwise text. For Markdown it is
    a new or empty folder, or an earlier export's, which is brought up to date. `format` is "jsonl", "csv", "parquet",
    "markdown" or "warc". By default a file's suffix decides, and a stream gets JSONL. `progress` is called as in
    `index`. The options from `phrase` to `links` are those of `read_pages`.

    With `chunks`, or a `chunk_size` in characters, it writes and counts the passages that `read_chunks` lists.

    `checkpoint` names a file in which to save the state of this export. Given that file as `since`, a later export
    writes only the rows that were added, changed or removed, with a first field `change`. With `rescored`, a new score
    or passage counts as a change too, there and in a folder.

    `since` may also be a time, as in `read_pages`. A changed page's chunks are then all removed, by one row that has
    its `url` and no `id`, and added again.
    """
    chosen = FORMATS[format_for(out, format)]
    write = writer_of(chosen)
    size = CHUNK_SIZE if chunks and chunk_size is None else chunk_size
    if size is not None:
        check_size(size)
        check_has_rows(chosen, "--chunks")
    _check_output(out, chosen)
    _check_comparison(out, chosen, since, checkpoint, rescored)
    query = ResultQuery(
        PageFilter(include, exclude, language, from_date, to_date),
        phrase=phrase,
        all_pages=all_pages,
        min_score=min_score,
        gone=gone,
        links=links,
        since=since,
        size=size,
        rescored=rescored,
        saves_checkpoint=checkpoint is not None,
    )
    comparison = query.comparison
    gzip = chosen.gzips_itself and isinstance(out, str | Path) and Path(out).suffix.lower() == ".gz"
    async with Store(db) as store, store.transaction(), AsyncExitStack() as stack:
        if not gone and not (await store.pages.edition())[0]:
            raise EmptyStoreError(store.location)

        async def redirects() -> list[tuple[str, str]]:
            return [] if gone else await store.frontier.redirects()

        pages = await stack.enter_async_context(query.pages(store, chosen.needs_text, progress))
        rows = (comparison.row(*change) async for change in query.changes(pages))
        if checkpoint is not None:  # before the output is opened, so that it is saved only once that is whole
            stack.enter_context(saving_checkpoint(Path(checkpoint), query.columns, comparison.checkpoint))
        output: IO[Any] | ExportFolder
        if not isinstance(out, str | Path):
            output = stack.enter_context(_flushed(out) if checkpoint else nullcontext(out))
        elif chosen.output == "folder":
            crawl = None if all_pages or gone else await find_crawl(store, phrase)
            origin = origin_of_export(store.location, crawl.phrase if crawl else None, gone)
            output = stack.enter_context(export_folder(Path(out), origin, set(await store.pages.urls()), rescored))
        else:
            output = stack.enter_context(_new_file(Path(out), chosen, gzip))
        received = (store.gone if gone else store.pages).received
        exported = Exported(await write(ExportJob(pages, comparison.columns, rows, received, redirects, gzip), output))
    tally = output if isinstance(output, ExportFolder) else comparison
    exported.changes = {change.value: count for change, count in tally.counts.items()}
    exported.kept = output.kept if isinstance(output, ExportFolder) else []
    exported.unknown, exported.next_since = query.wanted.unknown, query.next_since
    return exported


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


def _check_output(out: IO[Any] | str | Path, format: ExportFormat) -> None:
    if isinstance(out, str | Path):
        if format.is_compressed and Path(out).suffix.lower() in OPENERS:
            raise SettingsError(f"{format.title} is compressed already. Name the file {Path(out).stem}.")
        return
    if format.output == "folder":
        raise SettingsError(f"{format.title} is written as a file a page, so it needs a folder.")
    if format.output == "binary" and isinstance(out, io.TextIOBase):
        raise SettingsError(f"{format.title} is binary. Give a file's name, or a stream that was opened with 'wb'.")


def _check_comparison(
    out: object, format: ExportFormat, since: object, checkpoint: str | Path | None, rescored: bool
) -> None:
    if since is not None or checkpoint is not None:
        if format.output == "folder":
            raise SettingsError("A folder needs no --since or --checkpoint. Export to it again to bring it up to date.")
        check_has_rows(format, "--checkpoint" if since is None else "--since")
    if rescored and since is None and format.output != "folder":
        raise SettingsError("--rescored needs --since, or a Markdown folder to bring up to date.")
    if checkpoint is None:
        return
    if isinstance(out, str | Path):
        if realpath(out) == realpath(checkpoint):
            raise SettingsError("--out and --checkpoint name the same file. Change one of them.")
    elif isinstance(since, str | Path) and realpath(since) == realpath(checkpoint):
        raise SettingsError(
            f"If the reader of these changes failed, they would be lost, since {since} would have moved on. "
            "Give --checkpoint another name, or keep the changes in a file with --out."
        )


@contextmanager
def _flushed(stream: IO[Any]) -> Iterator[IO[Any]]:
    yield stream
    stream.flush()


@contextmanager
def _new_file(path: Path, format: ExportFormat, writer_compresses: bool) -> Iterator[IO[Any]]:
    """It appears only once it is whole."""
    if path.exists():
        raise SettingsError(f"{path} exists. Name a new file.")
    opener = open if writer_compresses else OPENERS.get(path.suffix.lower(), open)
    mode: Any = {"mode": "wb"} if format.output == "binary" else {"mode": "wt", "encoding": "utf-8", "newline": ""}
    try:
        with whole_file(path) as draft, opener(draft, **mode) as stream:
            yield stream
    except OSError as error:
        raise SettingsError(f"Can't write {path}: {error.strerror}.") from None
