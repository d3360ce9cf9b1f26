"""Keeps a database's spaces in memory, and in step with its pages."""

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from linkscent.core.caches import cache_folder
from linkscent.core.errors import EmptyStoreError, StoreError, TakenStoreError
from linkscent.core.places import Place
from linkscent.core.progress import OnProgress
from linkscent.explore.building import Basis, build, current_basis, saved_basis
from linkscent.explore.spaces import Spaces
from linkscent.store import Store
from linkscent.store.words import WordIndex

TOLERATED_GROWTH = 0.25  # while a crawl runs, so that following it costs a few builds and not one a page


class View(NamedTuple):
    store: Store
    words: WordIndex
    spaces: Spaces


class Keeper:
    """They are saved in the database. While that can't be written, they are kept in a temporary one.

    A server has no FTS5, so for one they are kept in a file in the user's cache, if there is one.
    """

    def __init__(self, db: Place, progress: OnProgress) -> None:
        self.pages_left_out = 0
        self._db, self._progress = db, progress
        self._loaded: tuple[Basis, Spaces] | None = None
        self._is_apart = False  # once it has built its own, the older ones in the database won't do again

    @asynccontextmanager
    async def view(self) -> AsyncIterator[View]:
        home = await self._up_to_date()
        async with AsyncExitStack() as stack:
            store = await stack.enter_async_context(Store(self._db))
            index = store if home == self._db else await stack.enter_async_context(Store(home))
            # One snapshot, since another process may build again, and the index has only the pages' numbers.
            await stack.enter_async_context(index.transaction())
            if not (basis := await saved_basis(index)):
                raise StoreError(f"Another linkscent has just begun to index {self._db}. Try again.")
            if not self._loaded or self._loaded[0] != basis:
                self._loaded = basis, Spaces.from_files(await index.models.load("collection"))
            self.pages_left_out = max((await store.pages.edition())[0] - basis.pages, 0)
            yield View(store, index.words, self._loaded[1])

    async def _up_to_date(self) -> Place:
        """The database that has spaces fit for use."""
        async with Store(self._db) as store:
            wanted, saved = await current_basis(store), await saved_basis(store)
            if saved == wanted:
                return self._db
            if not wanted.pages:
                raise EmptyStoreError(self._db)
            is_free = await store.could_write()
            # In a read-only database they may be behind for good, so the first answer at least covers every page.
            is_stuck = not self._loaded and await store.is_read_only()
            tolerated = 0 if is_free or is_stuck else TOLERATED_GROWTH
            if _will_do(saved, wanted, tolerated) and not self._is_apart:
                return self._db
            if store.is_shared or not is_free:
                home = (store.is_shared and _cache_for(store.place)) or self._temporary
                await self._build_apart(store, home, wanted, tolerated)
                self._is_apart = True
                return home
        async with Store(self._db, write=True) as store:
            await build(store, store, self._progress)
        return self._db

    async def _build_apart(self, store: Store, home: Path, wanted: Basis, tolerated: float) -> None:
        while True:
            with suppress(TakenStoreError):  # another search has it, and each try waits a second
                async with Store(home, write=True) as index, store.transaction():
                    if not _will_do(await saved_basis(index), wanted, tolerated):
                        await build(store, index, self._progress)
                    return

    @cached_property
    def _temporary(self) -> Path:
        folder = tempfile.mkdtemp(prefix="linkscent-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder, "collection.db")


def _will_do(basis: Basis | None, wanted: Basis, tolerated: float) -> bool:
    return bool(basis and (basis == wanted or 0 < wanted.pages - basis.pages <= tolerated * basis.pages))


def _cache_for(place: Place) -> Path | None:
    folder = cache_folder()
    return folder / f"{hashlib.sha256(str(place).encode()).hexdigest()[:16]}.db" if folder else None
