"""Models that are derived from a database's pages and cached in it, under a key that shows when they are stale."""

import json
from contextlib import suppress
from typing import NamedTuple

from linkscent.core.database_url import Db
from linkscent.core.errors import StoreError
from linkscent.model.serialization import Files
from linkscent.store import Store
from linkscent.store.models import ModelName

KEY_FILE = "basis.json"


class CacheKey(NamedTuple):
    """Everything that a cached model depends on. The cache is stale if any part has changed."""

    version: int  # of the cached files' format
    pages: int
    latest: float  # when the newest page was stored
    inputs: str = ""  # anything else, such as settings or another model's fingerprint


async def current_key(store: Store, version: int, inputs: str = "") -> CacheKey:
    """Return the key of a model built from the store's pages as they are now."""
    return CacheKey(version, *await store.pages.edition(), inputs)


async def saved_key(store: Store, name: ModelName, version: int) -> CacheKey | None:
    """Return the key of the cached model, or None if there is none in this format."""
    saved = json.loads(await store.models.file(name, KEY_FILE) or "[null]")
    return CacheKey(*saved) if saved[0] == version else None


async def load_if_fresh(store: Store, name: ModelName, key: CacheKey) -> Files:
    """Return the cached files, or none if they are missing or stale."""
    return await store.models.load(name) if await saved_key(store, name, key.version) == key else {}


def with_key(files: Files, key: CacheKey) -> dict[str, bytes]:
    """Return the files to save, with their key among them."""
    return {**files, KEY_FILE: json.dumps(key).encode()}


async def save_if_free(db: Db, name: ModelName, files: Files) -> None:
    """Save unless the database is busy or read-only. Saving only spares the next run the work, so it never waits."""
    with suppress(StoreError):
        async with Store(db) as store:
            is_free = await store.could_write()
        if is_free:
            async with Store(db, write=True) as store, store.transaction():
                await store.models.save(name, files)
