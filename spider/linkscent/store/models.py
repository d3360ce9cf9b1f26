"""The corpus's own model, as the same files that a model folder holds."""

from collections.abc import Mapping

from linkscent.store.database import Database


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, files: Mapping[str, bytes]) -> None:
        await self._database.rows("DELETE FROM model_files")
        await self._database.many("INSERT INTO model_files VALUES (?, ?)", files.items())

    async def load(self) -> dict[str, bytes]:
        """Empty if no model was fitted."""
        return {row[0]: row[1] for row in await self._database.rows("SELECT name, content FROM model_files")}
