"""The pages that a back-test runs on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError
from linkscent.core.outputs import scratch_folder
from linkscent.core.records import OnProgress
from linkscent.corpus.importer import load_sources
from linkscent.parse.sources import Sources, source_paths
from linkscent.store import Store


@asynccontextmanager
async def scratch_store() -> AsyncIterator[Store]:
    with scratch_folder() as scratch:
        async with Store(scratch / "corpus.db", write=True) as store, store.transaction():
            yield store


@asynccontextmanager
async def open_corpus(sources: Sources, db: Db | None, progress: OnProgress) -> AsyncIterator[Store]:
    """The sources, or else the pages of `db`, which is only read."""
    paths = source_paths(sources)
    if bool(paths) == bool(db):
        raise SettingsError("Give either sources to test on, or a database with --db.")
    if db:
        async with Store(db) as store, store.transaction():
            yield store
    else:
        async with scratch_store() as store:
            await load_sources(store, paths, None, progress)
            yield store
