"""A database in a file: opening, migrating, locking, and translating its errors.

Statements run on the event loop, since handing one to a thread costs more than running it.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
import tempfile
import weakref
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

from linkscent.core.errors import StoreError
from linkscent.store import schema
from linkscent.store.database import Access, Database, Listed, Row

if TYPE_CHECKING:
    from filelock import BaseFileLock

MAX_BUSY_SECONDS = 0.02  # before other tasks, and Ctrl-C, get a turn
LOCK_TIMEOUT_SECONDS = 30
WAL_HEADER_BYTES = 32
CACHE_MEGABYTES, CHECKPOINT_PAGES = 64, 8000
OLDEST_SQLITE = 3, 35  # the first with RETURNING
READ_TRIES, READ_PAUSE_SECONDS = 5, 0.05  # a writer may come or go just as a read-only database is opened
_FEATURES = {
    "JSON functions": "SELECT value FROM json_each('[]')",
    "FTS5": "CREATE VIRTUAL TABLE a USING fts5(b, tokenize = \"unicode61 remove_diacritics 2 categories 'L*'\")",
}

T = TypeVar("T")
Stamp = tuple[int, int, int] | None

sqlite3.register_adapter(Listed, json.dumps)

# The latest, with the state of the files that it was made from, since one command opens its database several times.
_snapshots: dict[object, "Snapshot"] = {}


@cache
def check_library() -> None:
    has, advice = f"This Python has SQLite {sqlite3.sqlite_version}", "Use a Python from python.org, uv or conda-forge."
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreError(f"{has}, and linkscent needs {'.'.join(map(str, OLDEST_SQLITE))} or later. {advice}")
    with closing(sqlite3.connect(":memory:")) as connection:
        for feature, sql in _FEATURES.items():
            try:
                connection.execute(sql)
            except sqlite3.OperationalError:
                raise StoreError(f"{has}, built without the {feature} that linkscent needs. {advice}") from None


class Sqlite(Database):
    _connection: sqlite3.Connection

    def __init__(self, path: Path, access: Access) -> None:
        super().__init__(path, access)
        self._path, self._real, self._write = path, path.resolve(), access != "read"
        self._lock_file = Path(f"{self._real}.lock")
        self._writer: BaseFileLock | None = None  # the lock on that file, once it has been asked for
        self._busy_until, self._is_new = 0.0, False
        self._refusal: StoreError | None = None  # why not even a small write can be made
        self._unlocked: Stamp = None  # the file as it was, while it is read without SQLite's locks
        self._snapshot: Snapshot | None = None  # while that is read in its place

    async def _connect(self) -> None:
        check_library()
        try:
            if self._path.is_dir():
                raise StoreError(f"{self._path} is a folder. --db names a file, such as crawl.db.")
            if not self._path.parent.is_dir() and self._write:
                raise StoreError(f"Can't create {self._path}: there is no folder {self._path.parent}.")
            if not self._path.exists():
                if not self._write:
                    raise self._missing()
            elif not os.access(self._path, os.R_OK):
                raise StoreError(f"Can't read {self._path}: Permission denied.")
            if not (cause := _why_read_only(self._real)):
                self._connection = _open(self._real)
                return
            self._refusal = StoreError(f"Can't write to {self._path}: {cause}.")
            if self._write:
                raise self._refusal
            for _ in range(READ_TRIES - 1):
                with suppress(StoreError):
                    await self._connect_read_only()
                    return
                await asyncio.sleep(READ_PAUSE_SECONDS)
            await self._connect_read_only()
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error
        except OSError as error:
            raise StoreError(f"Can't use {self._path}: {error.strerror}.") from None

    async def _connect_read_only(self) -> None:
        """SQLite's own way of reading makes a -wal and a -shm file. In a read-only folder it can't, and beside a
        read-only database they would be read-only too, and stay, and stop the next writer.
        """
        self._unlocked = self._snapshot = None
        before = _stamp(self._real)
        if not _has_log(self._real):
            # No lock keeps a writer away, so every result is checked against the stamp.
            self._connection, self._unlocked = _open(self._real, "immutable=1"), before
        elif _side_file(self._real, "-shm").exists():
            self._connection = _open(self._real, "mode=ro&readonly_shm=1")
        else:
            await self._read_snapshot(None)
        try:
            await self.rows("PRAGMA schema_version")  # the side files are opened by the first read
        except BaseException:
            self._connection.close()
            raise

    async def _read_snapshot(self, source: sqlite3.Connection | None) -> None:
        """Go on with a temporary copy in the latest format, made from a connection or else from the files."""
        if not (snapshot := _snapshots.get(state := self._state())):
            _snapshots.clear()
            try:
                snapshot = Snapshot()
                if source:
                    await asyncio.to_thread(snapshot.copy_from, source)
                else:
                    await asyncio.to_thread(snapshot.copy_files, self._real)
            except (OSError, sqlite3.DatabaseError) as error:
                self._check_unchanged()
                need = f"{self._path} can only be read through a copy in the temporary folder (TMPDIR)"
                raise StoreError(f"{need}, and making one failed: {error}.") from None
            self._check_unchanged()
            if not source and self._state() != state:
                raise self._changed()
        if source:
            source.close()
        self._connection, self._snapshot, self._unlocked = _open(snapshot.path), snapshot, None
        try:
            if await self._is_ours():
                await self._migrate(await self._version())
            await self.rows("PRAGMA query_only = ON")
        except BaseException:
            self._connection.close()
            raise
        _snapshots[state] = snapshot

    def _state(self) -> object:
        log = _stamp(_side_file(self._real, "-wal")) if _has_log(self._real) else None
        return self._real, _stamp(self._real), log, max(schema.MIGRATIONS)

    async def close(self) -> None:
        try:
            self._connection.close()
        finally:
            self._stop_writing()

    async def _prepare(self) -> None:
        ours = await self._is_ours()
        if not ours and (not self._write or await self.value("SELECT count(*) FROM sqlite_master")):
            raise self._foreign()
        version = await self._version()
        await self.rows("PRAGMA synchronous = NORMAL")  # first, so that a new database's steps wait for no disk
        if self._write:
            await self._become_writer()
            self._is_new = not await self._version() and self._access == "write"
            await self._bring_up_to_date()
        elif schema.steps_after(version):
            await self._migrate_to_read()
        await self.rows("PRAGMA foreign_keys = ON")
        await self.rows("PRAGMA temp_store = MEMORY")
        await self.rows(f"PRAGMA cache_size = -{CACHE_MEGABYTES * 1024}")
        await self.rows(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")

    async def _migrate_to_read(self) -> None:
        if not self._refusal:
            try:
                await self._become_writer()
            except StoreError as error:
                self._refusal = error
        if self._refusal:
            await self._read_snapshot(self._connection)
        else:
            await self._bring_up_to_date()
            self._stop_writing()

    async def _bring_up_to_date(self) -> None:
        version = await self._version()  # another writer may have made or migrated it during the wait for the lock
        await self.rows("PRAGMA journal_mode = WAL")
        await self._migrate(version)

    async def _migrate(self, version: int) -> None:
        await self.rows("PRAGMA foreign_keys = ON")
        for number, statements in schema.steps_after(version).items():
            async with self.transaction():
                for statement in statements:
                    if not isinstance(statement, schema.PostgresOnly):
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
            for path in (self._real, self._lock_file):
                with suppress(OSError):
                    path.unlink()

    async def _become_writer(self) -> None:
        self._writer = self._writer or _file_lock(self._lock_file)
        try:
            # A short wait lets a crawl that was just abandoned finish closing.
            await asyncio.to_thread(self._writer.acquire, timeout=1)
        except TimeoutError:
            raise self._taken() from None
        except OSError as error:
            raise StoreError(f"Can't write to {self._lock_file}: {error.strerror}.") from None
        if not self._path.exists():  # the writer that had it has discarded it
            raise self._taken()

    def _stop_writing(self) -> None:
        if self._writer:
            self._writer.release()

    async def is_read_only(self) -> bool:
        return bool(_why_read_only(self._real))

    async def could_write(self) -> bool:
        if self._refusal:
            return False
        try:
            with (self._writer or _file_lock(self._lock_file)).acquire(timeout=0):
                return True
        except OSError:
            return False

    async def has_crawler(self) -> bool | None:
        if sys.platform == "win32":
            return None if self._refusal else not await self.could_write()
        return _is_locked(self._lock_file)

    async def _begin(self, alone: bool) -> None:
        await self.rows("BEGIN IMMEDIATE" if self._writer and self._writer.is_locked else "BEGIN")

    async def _roll_back(self) -> None:
        self._connection.rollback()

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        if monotonic() > self._busy_until:
            await asyncio.sleep(0)
            self._busy_until = monotonic() + MAX_BUSY_SECONDS
        return self._execute(sql, parameters)

    async def write_as_reader(self, sql: str, *parameters: object) -> list[Row]:
        if self._refusal:
            raise self._refusal
        # It waits in a thread, since the writer may share this loop.
        return await asyncio.to_thread(self._execute, sql, parameters)

    def _execute(self, sql: str, parameters: Sequence[object]) -> list[Row]:
        return self._checked(lambda: self._connection.execute(sql, parameters).fetchall())

    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._checked(lambda: self._connection.executemany(sql, rows))

    async def stream(self, sql: str, size: int) -> AsyncIterator[list[Row]]:
        cursor = self._checked(lambda: self._connection.execute(sql))
        while rows := self._checked(lambda: cursor.fetchmany(size)):
            yield rows

    def _checked(self, operation: Callable[[], T]) -> T:
        """Translates its errors, and refuses what was read from a file that has changed meanwhile."""
        try:
            return operation()
        except sqlite3.DatabaseError as error:
            raise self._translated(error) from error
        finally:
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        if self._unlocked and _stamp(self._real) != self._unlocked:
            raise self._changed()

    def _changed(self) -> StoreError:
        return StoreError(f"Another program changed {self._path} while it was being read. Try again.")

    def _translated(self, error: sqlite3.DatabaseError) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return self._foreign()
        if code == sqlite3.SQLITE_READONLY and self._refusal:
            return self._refusal
        if code == sqlite3.SQLITE_BUSY:
            return StoreError(f"Another program is writing to {self._path}. Try again when it has finished.")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            advice = "What was stored is safe. If the disk is full, make room and run the command again"
            return StoreError(f"Can't write to {self._path}: {error}. {advice}.")
        return StoreError(f"Can't use {self._path}: {error}.")


def _open(path: Path, options: str = "") -> sqlite3.Connection:
    # With every separator quoted, a drive or a \\server\share is never taken for the URI's host.
    uri = f"file:{quote(os.fsencode(path), safe='')}?{options}"
    return sqlite3.connect(uri, LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


def _file_lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock  # it loads slowly, and a reader needs none

    return FileLock(path, thread_local=False)


def _is_locked(path: Path) -> bool | None:
    """A FileLock would need to write to the file, and two that asked at once would see each other."""
    import fcntl

    try:
        with suppress(FileNotFoundError), path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError) or None
    return False


def _side_file(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _stamp(path: Path) -> Stamp:
    """It changes when the file is written, replaced or removed."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _why_read_only(path: Path) -> str | None:
    """None if this account can write to the database at this resolved path."""
    if _is_protected(path):
        return "the file is read-only"
    if not os.access(path.parent, os.W_OK):
        return f"the folder {path.parent} is read-only"
    for side in filter(_is_protected, (_side_file(path, "-wal"), _side_file(path, "-shm"))):
        with suppress(OSError):  # a program left it there while the database was read-only
            shutil.copymode(path, side)
        if _is_protected(side):
            return f"{side} is read-only, and belongs to another account"
    return None


def _is_protected(path: Path) -> bool:
    return path.exists() and not os.access(path, os.W_OK) and path.exists()  # side files come and go


def _has_log(path: Path) -> bool:
    """Whether the file alone may lack what was committed, or hold what was not."""
    log = _stamp(_side_file(path, "-wal"))
    return bool(log and log[1] > WAL_HEADER_BYTES) or _side_file(path, "-journal").exists()


class Snapshot:
    """A temporary copy of a database, which is removed when nothing refers to it any more."""

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="linkscent-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder, "snapshot.db")

    def copy_from(self, source: sqlite3.Connection) -> None:
        with closing(_open(self.path)) as target:
            source.backup(target)

    def copy_files(self, source: Path) -> None:
        """SQLite applies the log when it opens the copy."""
        for ending in ("", "-wal", "-journal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(_side_file(source, ending), _side_file(self.path, ending))
