"""Loads a model, and caches those derived from a database's pages under a key that shows when they are stale."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkscent.core.data_paths import bundled
from linkscent.core.database_url import Db, locate_database
from linkscent.core.errors import ModelError, StoreError
from linkscent.model import storage
from linkscent.model.factor_model import Model
from linkscent.store import Store
from linkscent.store.models import ModelName

KEY_FILE = "basis.json"
PAGES_FILE = "pages.txt"  # the pages that a model was fitted to, as from `list_pages`
REFIT_SHARE = 0.1  # a fit is kept until this share of those pages has been added, changed or removed


async def load_model(path: Db | None = None) -> Model:
    """Return the `Model` at `path`: a folder that `train` wrote, or a database that `index` filled.

    With no path, it is the bundled English model. Raises `ModelError` if the model is missing or damaged.
    """
    if not path:
        return bundled_model()
    if isinstance(path := locate_database(path), Path) and not path.is_file():
        return _from_folder(path)
    try:
        async with Store(path) as store:
            stored = await store.models.load("factors")
    except StoreError as error:
        if not isinstance(path, Path):
            raise
        raise ModelError(f"{path} is neither a model's folder nor a readable linkscent database. {error}") from error
    if not stored:
        raise ModelError(f"{path} holds no model. `linkscent index --db {path}` fits one to its pages.")
    return storage.from_files(stored, str(path))


@cache
def bundled_model() -> Model:
    return _from_folder(bundled("models") / "english")


def _from_folder(folder: Path) -> Model:
    return storage.from_files(storage.read_folder(folder), str(folder))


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


async def load_if_fresh(store: Store, name: ModelName, key: CacheKey) -> storage.Files:
    """Return the cached files, or none if they are missing or stale."""
    return await store.models.load(name) if await saved_key(store, name, key.version) == key else {}


def with_key(files: storage.Files, key: CacheKey) -> dict[str, bytes]:
    """Return the files to save, with their key among them."""
    return {**files, KEY_FILE: json.dumps(key).encode()}


def list_pages(digests: Mapping[str, str]) -> bytes:
    """Return a line for each page, in order, which changes with its URL and with its digest."""
    lines = (hashlib.sha256(ascii(page).encode()).hexdigest()[:16] for page in digests.items())
    return "\n".join(lines).encode()


def few_changes(fitted: bytes, current: bytes) -> bool:
    """Whether a fit to one list of pages will do for another. It always counts from the fit, so changes add up."""
    old, new = set(fitted.split()), set(current.split())
    return max(len(old - new), len(new - old)) < REFIT_SHARE * len(old)


async def save_if_free(db: Db, name: ModelName, files: storage.Files) -> None:
    """Save unless the database is busy or read-only. Saving only spares the next run the work, so it never waits."""
    with suppress(StoreError):
        async with Store(db) as store:
            is_free = await store.could_write()
        if is_free:
            async with Store(db, write=True) as store, store.transaction():
                await store.models.save(name, files)
