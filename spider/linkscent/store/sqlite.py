"""A database in a file: opening, migrating, locking, and translating its errors.

Statements run on the event loop, since handing one to a thread costs more than running it.
"""

import asyncio
import json
import os
import sqlite3
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

from filelock import FileLock, Timeout

from linkscent.core.errors import StoreError
from linkscent.store import schema
from linkscent.store.database import Access, Database, Listed, Row

MAX_BUSY_SECONDS = 0.02  # before other tasks, and Ctrl-C, get a turn
CACHE_MEGABYTES, CHECKPOINT_PAGES = 64, 8000

sqlite3.register_adapter(Listed, json.dumps)


class Sqlite(Database):
    _connection: sqlite3.Connection

    def __init__(self, path: Path, access: Access) -> None:
        super().__init__(path, access)
        self._path, self._write = path, access != "read"
        self._writer = FileLock(f"{path.resolve()}.lock", thread_local=False)
        self._busy_until, self._is_new = 0.0, False

    async def _connect(self) -> None:
        if self._path.is_dir():
            raise StoreError(f"{self._path} is a folder. --db names a file, such as crawl.db.")
        if not self._path.parent.is_dir() and self._write:
            raise StoreError(f"Can't create {self._path}: there is no folder {self._path.parent}.")
        if not self._write and not self._path.exists():
            raise self._missing()
        try:
            self._connection = sqlite3.connect(self._path.absolute(), 30, isolation_level=None, check_same_thread=False)
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    async def close(self) -> None:
        try:
            self._connection.close()
        finally:
            self._writer.release()

    async def _prepare(self) -> None:
        ours = await self._is_ours()
        if not ours and (not self._write or await self.value("SELECT count(*) FROM sqlite_master")):
            raise self._foreign()
        version = await self._version()
        if self._write or version < len(schema.MIGRATIONS):
            await self._become_writer()
            version = await self._version()  # another writer may have made or migrated it during that wait
            self._is_new = not version and self._access == "write"
            await self.rows("PRAGMA journal_mode = WAL")
        await self.rows("PRAGMA synchronous = NORMAL")
        await self.rows("PRAGMA foreign_keys = ON")
        await self.rows("PRAGMA temp_store = MEMORY")
        await self.rows(f"PRAGMA cache_size = -{CACHE_MEGABYTES * 1024}")
        await self.rows(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
        for number, statements in enumerate(schema.MIGRATIONS[version:], version + 1):
            async with self.transaction():
                for statement in statements:
                    if not isinstance(statement, schema.OnServers):
                        await self.rows(statement)
                await self.rows(f"PRAGMA application_id = {schema.APPLICATION_ID}")
                await self.rows(f"PRAGMA user_version = {number}")

    async def _is_ours(self) -> bool:
        return bool(await self.value("PRAGMA application_id") == schema.APPLICATION_ID)

    async def _version(self) -> int:
        self._check_version(version := await self.value("PRAGMA user_version") if await self._is_ours() else 0)
        return int(version)

    async def discard_if_new(self) -> None:
        if self._is_new and not await self.rows("SELECT 1 FROM pages LIMIT 1"):
            self._connection.close()
            for path in (self._path.resolve(), Path(self._writer.lock_file)):
                with suppress(OSError):
                    path.unlink()

    async def _become_writer(self) -> None:
        try:
            # A short wait lets a crawl that was just abandoned finish closing.
            await asyncio.to_thread(self._writer.acquire, timeout=1)
        except Timeout:
            raise self._taken() from None
        except OSError as error:
            raise StoreError(f"Can't write beside {self._path}: {error.strerror}.") from None
        if not self._path.exists():  # the writer that had it has discarded it
            raise self._taken()

    async def could_write(self) -> bool:
        try:
            with self._writer.acquire(timeout=0):
                return os.access(self._path, os.W_OK)
        except OSError:
            return False

    async def _begin(self, alone: bool) -> None:
        await self.rows("BEGIN IMMEDIATE" if self._writer.is_locked else "BEGIN")

    async def _roll_back(self) -> None:
        self._connection.rollback()

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        if monotonic() > self._busy_until:
            await asyncio.sleep(0)
            self._busy_until = monotonic() + MAX_BUSY_SECONDS
        return self._execute(sql, parameters)

    async def slip_in(self, sql: str, *parameters: object) -> list[Row]:
        # It waits in a thread, since the writer may share this loop.
        return await asyncio.to_thread(self._execute, sql, parameters)

    def _execute(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    async def stream(self, sql: str, size: int) -> AsyncIterator[list[Row]]:
        try:
            cursor = self._connection.execute(sql)
            while rows := cursor.fetchmany(size):
                yield rows
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    def _translated(self, error: sqlite3.DatabaseError) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return self._foreign()
        if code == sqlite3.SQLITE_BUSY:
            return StoreError(f"Another program is writing to {self._path}. Try again when it has finished.")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            advice = "What was stored is safe. If the disk is full, make room and run the command again"
            return StoreError(f"Can't write to {self._path}: {error}. {advice}.")
        return StoreError(f"Can't use {self._path}: {error}.")
