"""The SQLite connection: opening, migrating, locking, and translating its errors."""

import asyncio
import json
import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiosqlite
from filelock import FileLock, Timeout

from linkscent.core.errors import StoreError
from linkscent.store import schema

Row = Sequence[Any]
ANY_OF = "(SELECT value FROM json_each(?))"  # for `IN`, with a parameter made by `listed`


def listed(values: Iterable[object]) -> str:
    return json.dumps(list(values))


class Database:
    _connection: aiosqlite.Connection

    def __init__(self, path: Path, write: bool) -> None:
        self.path = path
        self._write = write
        self._writer = FileLock(f"{path.resolve()}.lock", thread_local=False)
        self._turn = asyncio.Lock()

    async def open(self) -> None:
        if self.path.is_dir():
            raise StoreError(f"{self.path} is a folder. --db names a file, such as crawl.db.")
        if not self._write and not self.path.exists():
            raise StoreError(f"There is no database at {self.path}. `crawl` or `index` makes one.")
        if not self.path.parent.is_dir():
            raise StoreError(f"Can't create {self.path}: there is no folder {self.path.parent}.")
        with self._translated():
            self._connection = aiosqlite.connect(self.path.absolute(), isolation_level=None, timeout=30)
            opening = asyncio.ensure_future(self._connection)
            try:
                await asyncio.shield(opening)
            except asyncio.CancelledError:
                await (await opening).close()  # or its thread would outlive the event loop
                raise
        try:
            await self._prepare()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        try:
            await self._connection.close()
        finally:
            self._writer.release()

    async def _prepare(self) -> None:
        # Nothing is written until the file is known to be ours, or empty.
        ours = await self.value("PRAGMA application_id") == schema.APPLICATION_ID
        if not ours and (not self._write or await self.value("SELECT count(*) FROM sqlite_master")):
            raise self._foreign()
        version = await self.value("PRAGMA user_version") if ours else 0
        if version > len(schema.MIGRATIONS):
            raise StoreError(f"{self.path} has format {version}, from a newer linkscent. Upgrade to open it.")
        if self._write or version < len(schema.MIGRATIONS):
            await self._become_writer()
            await self.rows("PRAGMA journal_mode = WAL")
        await self.rows("PRAGMA synchronous = NORMAL")
        await self.rows("PRAGMA foreign_keys = ON")
        for number, statements in enumerate(schema.MIGRATIONS[version:], version + 1):
            async with self.transaction():
                for statement in statements:
                    await self.rows(statement)
                await self.rows(f"PRAGMA application_id = {schema.APPLICATION_ID}")
                await self.rows(f"PRAGMA user_version = {number}")

    async def _become_writer(self) -> None:
        try:
            # A short wait lets a crawl that was just abandoned finish closing.
            await asyncio.to_thread(self._writer.acquire, timeout=1)
        except Timeout:
            raise StoreError(
                f"Another linkscent is writing to {self.path}. Wait for it, or use another --db."
            ) from None
        except OSError as error:
            raise StoreError(f"Can't write beside {self.path}: {error.strerror}.") from None

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        async with self._turn:
            try:
                await self.rows("BEGIN IMMEDIATE" if self._writer.is_locked else "BEGIN")
                yield
                await self.rows("COMMIT")
            except BaseException:
                await self._connection.rollback()
                raise

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._translated():
            return list(await self._connection.execute_fetchall(sql, parameters))

    async def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = await self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._translated():
            await self._connection.executemany(sql, rows)

    def _foreign(self) -> StoreError:
        return StoreError(f"{self.path} is not a linkscent database, so it was left as it is. Name another with --db.")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from None
            raise StoreError(f"Can't use {self.path}: {error}.") from error
