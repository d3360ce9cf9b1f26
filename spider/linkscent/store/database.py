"""The SQLite connection: opening, migrating, locking, and translating its errors.

Statements run on the event loop, since handing one to a thread costs more than running it.
"""

import asyncio
import json
import os
import sqlite3
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from time import monotonic
from typing import Any

from filelock import FileLock, Timeout

from linkscent.core.errors import StoreError
from linkscent.store import schema

MAX_BUSY_SECONDS = 0.02  # before other tasks, and Ctrl-C, get a turn
CACHE_MEGABYTES, CHECKPOINT_PAGES = 64, 8000

Row = Sequence[Any]
ANY_OF = "(SELECT value FROM json_each(?))"  # for `IN`, with a parameter made by `listed`


def listed(values: Iterable[object]) -> str:
    return json.dumps(list(values))


class Database:
    _connection: sqlite3.Connection

    def __init__(self, path: Path, write: bool) -> None:
        self.path = path
        self._write = write
        self._writer = FileLock(f"{path.resolve()}.lock", thread_local=False)
        self._turn = asyncio.Lock()
        self._turn_of: asyncio.Task[Any] | None = None
        self._busy_until = 0.0

    async def open(self) -> None:
        if self.path.is_dir():
            raise StoreError(f"{self.path} is a folder. --db names a file, such as crawl.db.")
        if not self._write and not self.path.exists():
            raise StoreError(f"There is no database at {self.path}. `crawl` or `index` makes one.")
        if not self.path.parent.is_dir():
            raise StoreError(f"Can't create {self.path}: there is no folder {self.path.parent}.")
        try:
            self._connection = sqlite3.connect(self.path.absolute(), 30, isolation_level=None, check_same_thread=False)
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error
        try:
            await self._prepare()
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        try:
            self._connection.close()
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
        await self.rows("PRAGMA temp_store = MEMORY")
        await self.rows(f"PRAGMA cache_size = -{CACHE_MEGABYTES * 1024}")
        await self.rows(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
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

    def could_write(self) -> bool:
        try:
            with self._writer.acquire(timeout=0):
                return os.access(self.path, os.W_OK)
        except OSError:
            return False

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        if self._turn_of is asyncio.current_task():
            yield
            return
        async with self._turn:
            self._turn_of = asyncio.current_task()
            try:
                await self.rows("BEGIN IMMEDIATE" if self._writer.is_locked else "BEGIN")
                yield
                await self.rows("COMMIT")
            except BaseException:
                self._connection.rollback()
                raise
            finally:
                self._turn_of = None

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        if monotonic() > self._busy_until:
            await asyncio.sleep(0)
            self._busy_until = monotonic() + MAX_BUSY_SECONDS
        return self._execute(sql, parameters)

    async def slip_in(self, sql: str, *parameters: object) -> list[Row]:
        """One small write between the writer's transactions. It waits in a thread, as they may share this loop."""
        return await asyncio.to_thread(self._execute, sql, parameters)

    def _execute(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    async def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = await self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error

    def _foreign(self) -> StoreError:
        return StoreError(f"{self.path} is not a linkscent database, so it was left as it is. Name another with --db.")

    def _translated(self, error: sqlite3.DatabaseError) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return self._foreign()
        if code == sqlite3.SQLITE_BUSY:
            return StoreError(f"Another program is writing to {self.path}. Try again when it has finished.")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            advice = "What was stored is safe. If the disk is full, make room and run the command again"
            return StoreError(f"Can't write to {self.path}: {error}. {advice}.")
        return StoreError(f"Can't use {self.path}: {error}.")
