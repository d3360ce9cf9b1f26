"""`refreshed`: brings a database up to date with the folders that are about to be linked."""

import os
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path

from linkscent.core.database_url import Db
from linkscent.core.errors import MissingStoreError, SourceError, StoreError
from linkscent.core.outputs import scratch_folder
from linkscent.core.records import OnProgress, silent
from linkscent.corpus.checkouts import checkouts_at, files_by_source, moved_with_database, save_location, with_parents
from linkscent.corpus.importer import IndexReport, has_changes, load_sources
from linkscent.model.storage import MANIFEST
from linkscent.parse.sources import Sources, as_paths
from linkscent.store import Store


@dataclass
class Refresh:
    """What `refreshed` found and did.

    Attributes:
        db: The database to read. It is a temporary copy if the changes weren't saved.
        sources: The indexed folders and files that hold the given paths, or lie inside them.
        report: The pages that were added, changed and removed.
        is_new: Whether there was no database before.
        moved: The new place of each source that was moved, or checked out somewhere else.
        is_copy: Whether such a checkout was left out of the database, because the original is still there.
        dropped: The folders that an earlier call stored, and that the given ones have replaced.
        outside: The given folders that aren't in the database, because it holds another corpus.
        problem: Why the changes couldn't be read or saved, if they couldn't.
    """

    db: Db
    sources: list[Path] = field(default_factory=list)
    report: IndexReport = field(default_factory=IndexReport)
    is_new: bool = False
    moved: dict[Path, Path] = field(default_factory=dict)
    is_copy: bool = False
    dropped: list[Path] = field(default_factory=list)
    outside: list[Path] = field(default_factory=list)
    problem: str = ""


@asynccontextmanager
async def refreshed(
    paths: Sources, db: Db, *, add: bool = True, read: bool = True, save: bool = True, progress: OnProgress = silent
) -> AsyncIterator[Refresh]:
    """Bring `db` up to date with the folders that hold these documents or folders. Use it with `async with`.

    It gives a `Refresh`, whose `db` is the database to pass to `load_linker` inside the block.
    An indexed folder is followed if it has moved, and with `read`, it is stored again if its files have changed.
    With `add`, folders that aren't indexed are stored too, unless `crawl` or `index` has filled `db`. Without `save`,
    or if `db` is busy or read-only, the changes go into a temporary copy. `progress` is called as in `index`.
    """
    real = [path.resolve() if path.is_dir() else path.parent.resolve() / path.name for path in as_paths(paths)]
    folders = _outermost(filter(Path.is_dir, real)) if add else []
    refresh = Refresh(db)
    with ExitStack() as scratch:
        try:
            if await _plan(refresh, real, folders, read):
                await _apply(refresh, save and not refresh.is_copy, scratch, progress)
        except SourceError as error:
            if refresh.is_new or refresh.moved or refresh.dropped:  # the stored pages are not these folders'
                raise
            refresh.db, refresh.problem = db, f"The stored pages can't be brought up to date. {error}"
        yield refresh


async def _plan(refresh: Refresh, paths: list[Path], folders: list[Path], read: bool) -> bool:
    """Fill in what to read, follow and drop. Return whether the database needs any change."""
    try:
        async with Store(refresh.db) as store, store.transaction():
            return await _compare(refresh, store, paths, folders, read)
    except MissingStoreError:
        if not folders:
            raise
        refresh.sources, refresh.is_new = folders, True
        return True


async def _compare(refresh: Refresh, store: Store, paths: list[Path], folders: list[Path], read: bool) -> bool:
    stored = await store.pages.provenance()
    files = files_by_source(stored)
    moved = await moved_with_database(store, files)
    known = {moved.get(source, source) for source in files}
    named = _overlapping(known, paths)
    elsewhere = {source: pages for source, pages in files.items() if source not in moved and source not in named}
    checkouts = await checkouts_at(store, elsewhere, [path for path in paths if not _is_within(path, known)])
    checkouts = {old: new for old, new in checkouts.items() if new not in known}
    refresh.moved = moved | checkouts
    known = {refresh.moved.get(source, source) for source in files}
    missing = [folder for folder in folders if not _is_within(folder, known)]
    # `index` always fits the factors. Without them, no one has chosen these pages as a corpus.
    if await store.models.file("factors", MANIFEST) or not files or not all(page.source for page in stored.values()):
        refresh.is_copy = any(starmap(_are_both_there, checkouts.items()))
        refresh.outside, missing = missing, []
    elif missing:
        known = {source for source in _overlapping(known, paths) if not _is_within(source, missing)}
        refresh.moved = {old: new for old, new in refresh.moved.items() if new in known}
        refresh.dropped = [source for source in files if refresh.moved.get(source, source) not in known]
    # A source inside another is read after it, and so keeps its pages.
    wanted = {*_overlapping(known, _overlapping(known, paths)), *missing}
    refresh.sources = sorted(filter(os.path.exists, wanted))
    return bool(missing or refresh.moved) or (read and has_changes(stored, refresh.sources))


async def _apply(refresh: Refresh, save: bool, scratch: ExitStack, progress: OnProgress) -> None:
    if save:
        try:
            return await _load(refresh, progress)
        except StoreError as error:
            if refresh.is_new:  # its path may be mistyped
                raise
            refresh.problem = f"The changed pages are used, but not stored. {error}"
    original, refresh.db = refresh.db, scratch.enter_context(scratch_folder()) / "pages.db"
    if not refresh.is_new:
        from linkscent.export.exporter import copy_database  # it loads every writer, and is rarely needed

        await copy_database(original, refresh.db)
    return await _load(refresh, progress)


async def _load(refresh: Refresh, progress: OnProgress) -> None:
    async with Store(refresh.db, write=True) as store, store.transaction():
        sources = sorted({*refresh.sources, *refresh.moved.values()})
        refresh.report = await load_sources(store, sources, None, progress, refresh.dropped, refresh.moved)
        await save_location(store)


def _are_both_there(old: Path, new: Path) -> bool:
    return os.path.exists(old) and old.resolve() != new  # noqa: PTH110 - Path.exists may raise


def _is_within(path: Path, folders: Collection[Path]) -> bool:
    return any(it in folders for it in (path, *path.parents))


def _overlapping(sources: Iterable[Path], paths: Iterable[Path]) -> set[Path]:
    """The sources that hold one of the paths, or lie inside one."""
    paths = set(paths)
    above = with_parents(paths)
    return {source for source in sources if source in above or _is_within(source, paths)}


def _outermost(folders: Iterable[Path]) -> list[Path]:
    folders = set(folders)
    return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))
