"""Finds a model: the bundled one, a folder, or the one inside a database."""

from pathlib import Path

from linkscent.core.bundled import bundled
from linkscent.core.errors import ModelError, StoreError
from linkscent.core.places import Db, place_of
from linkscent.learn import files
from linkscent.learn.model import Model
from linkscent.store import Store


async def load_model(path: Db | None = None) -> Model:
    """The model in a folder that `train` wrote or a database that `index` filled; by default, the bundled one."""
    path = place_of(path) if path else bundled("models") / "english"
    if isinstance(path, Path) and not path.is_file():
        return files.from_files(files.read_folder(path), str(path))
    try:
        async with Store(path) as store:
            stored = await store.models.load("factors")
    except StoreError as error:
        raise ModelError(f"{path} is neither a model's folder nor a readable linkscent database.") from error
    if not stored:
        raise ModelError(f"{path} holds no model. `linkscent index --db {path}` fits one to its pages.")
    return files.from_files(stored, str(path))
