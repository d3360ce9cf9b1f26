"""The corpus's own models, each as a set of files."""

from collections.abc import Mapping
from typing import Literal

from linkscent.store.database import Database

ModelName = Literal["factors", "linker", "collection", "keyphrases", "crawl"]


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, model: ModelName, files: Mapping[str, bytes]) -> None:
        await self._database.rows("DELETE FROM model_files WHERE model = ?", model)
        await self._database.many(
            "INSERT INTO model_files VALUES (?, ?, ?)", [(model, *file) for file in files.items()]
        )

    async def clear(self) -> None:
        await self._database.rows("DELETE FROM model_files")

    async def load(self, model: ModelName) -> dict[str, bytes]:
        """Empty if no model was fitted."""
        rows = await self._database.rows("SELECT name, content FROM model_files WHERE model = ?", model)
        return {row[0]: row[1] for row in rows}

    async def file(self, model: ModelName, name: str) -> bytes:
        """Empty if there is none."""
        sql = "SELECT content FROM model_files WHERE model = ? AND name = ?"
        return bytes(await self._database.value(sql, model, name) or b"")
