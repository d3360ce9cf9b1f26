"""The models that are built from a database's pages, each as a set of files."""

from collections.abc import Mapping
from typing import Literal

from linkscent.store.database import Table

ModelName = Literal["factors", "linker", "collection", "keyphrases", "crawl", "absences", "added links", "location"]


class Models(Table):
    async def save(self, model: ModelName, files: Mapping[str, bytes]) -> None:
        await self._database.rows("DELETE FROM model_files WHERE model = ?", model)
        rows = [(model, name, content) for name, content in files.items()]
        await self._database.many("INSERT INTO model_files VALUES (?, ?, ?)", rows)

    async def clear(self) -> None:
        await self._database.rows("DELETE FROM model_files")

    async def load(self, model: ModelName) -> dict[str, bytes]:
        """Empty if no model was fitted."""
        return dict(await self._database.rows("SELECT name, content FROM model_files WHERE model = ?", model))

    async def file(self, model: ModelName, name: str) -> bytes:
        """Empty if there is none."""
        sql = "SELECT content FROM model_files WHERE model = ? AND name = ?"
        return bytes(await self._database.value(sql, model, name) or b"")
