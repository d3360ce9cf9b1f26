"""Finds where the indexed folders are now, after they were moved or checked out somewhere else."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from linkscent.core.urls import file_url, path_of
from linkscent.corpus.renames import IndexedFile, indexed_files, mostly_match, moved_path
from linkscent.store import Store
from linkscent.store.pages import Provenance

LOCATION_FILE = "folder.url"
MAX_DEPTH = 3  # how far below a named folder a checkout is looked for

FilesBySource = Mapping[Path, list[IndexedFile]]


def files_by_source(stored: Mapping[str, Provenance]) -> FilesBySource:
    """The folders and single documents that were indexed, each with its pages."""
    files = defaultdict(list)
    for page in indexed_files(stored):
        files[page.source].append(page)
    return {path_of(source): pages for source, pages in files.items()}


async def save_location(store: Store) -> None:
    """Note the database file's folder, so that a later run can tell that the file has moved."""
    if isinstance(store.location, Path):
        await store.models.save("location", {LOCATION_FILE: file_url(store.location.resolve().parent).encode()})


async def moved_with_database(store: Store, sources: FilesBySource) -> dict[Path, Path]:
    """The new place of each source that was moved or copied together with the database file."""
    saved = await store.models.file("location", LOCATION_FILE)
    if not saved or not isinstance(store.location, Path):
        return {}
    before, now = path_of(saved.decode()), store.location.resolve().parent
    places = {old: _place_from(now, before, old) for old in sources if before != now and old.anchor == before.anchor}
    return {old: new for old, new in places.items() if new not in sources and _has_most(sources[old], new)}


async def checkouts_at(store: Store, sources: FilesBySource, paths: Collection[Path]) -> dict[Path, Path]:
    """For each indexed folder, a folder at, above or just below one of these paths that has most of its pages."""
    named = sorted(filter(Path.is_dir, paths))
    above = sorted(with_parents(paths), key=lambda path: (-len(path.parts), path))
    found: dict[Path, Path] = {}
    for source, files in sources.items():
        below = [path.joinpath(*source.parts[-depth:]) for path in named for depth in range(1, MAX_DEPTH + 1)]
        for folder in filter(os.path.isdir, (*above, *below)) if files[0].from_folder else ():
            is_free = folder not in sources and folder not in found.values()
            if is_free and await mostly_match(store, _as_moved(files, folder)):
                found[source] = folder
                break
    return found


def with_parents(paths: Iterable[Path]) -> set[Path]:
    return {it for path in paths for it in (path, *path.parents)}


def _place_from(now: Path, before: Path, source: Path) -> Path:
    return (now / os.path.relpath(source, before)).resolve()


def _has_most(files: list[IndexedFile], source: Path) -> bool:
    return 2 * sum(map(os.path.exists, (path_of(file) for _, file in _as_moved(files, source)))) >= len(files)


def _as_moved(files: list[IndexedFile], source: Path) -> list[tuple[str, str]]:
    """Each page's URL, with the file that it would have if its source were there."""
    new = file_url(source)
    return [(page.url, moved_path(page.file, page.source, new)) for page in files]
