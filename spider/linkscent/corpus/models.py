"""Finds a model: the bundled one, a folder, or the one inside a database."""

from functools import cache
from pathlib import Path

from linkscent.core.database_url import Db, locate_database
from linkscent.core.errors import ModelError, StoreError
from linkscent.core.folders import bundled
from linkscent.model import storage
from linkscent.model.factor_model import Model
from linkscent.store import Store


async def load_model(path: Db | None = None) -> Model:
    """Return the `Model` at `path`: a folder that `train` wrote, or a database that `index` filled.

    With no path, it is the bundled English model. Raises `ModelError` if the model is missing or damaged.
    """
    if not path:
        return _bundled_model()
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
def _bundled_model() -> Model:
    return _from_folder(bundled("models") / "english")


def _from_folder(folder: Path) -> Model:
    return storage.from_files(storage.read_folder(folder), str(folder))
