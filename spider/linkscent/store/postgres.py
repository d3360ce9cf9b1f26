"""A database on a PostgreSQL server: connecting, migrating, locking, and translating its errors."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from functools import cache
from time import monotonic
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from linkscent.core.errors import LostStoreError, StoreError, TakenStoreError
from linkscent.core.places import FORM, Server
from linkscent.store import dialect, schema
from linkscent.store.database import Access, Database, Listed, Row

# So that a server which has vanished is noticed within a minute, at either end.
_CONNECTION = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5, "keepalives_count": 4}
_SESSION = "SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4; SET jit = off"
LOCK_TRIES, LOCK_PAUSE_SECONDS = 10, 0.1
POOL_TRIES, POOL_WAIT_SECONDS = 5, 1.0
_BACKEND = b"SELECT pg_backend_pid()"

T = TypeVar("T")

_STARTING_LOOP = threading.Lock()
_shares_sessions: dict[Server, bool] = {}  # what each pooler was found to do


class Lock(IntEnum):
    """Advisory locks. Each schema of a database has its own."""

    WRITING = 1  # held for a session: by one writer, or by any number of crawls
    STARTING = 2  # while one migrates, or joins a crawl
    WORKING = 3  # shared by the workers that have joined a crawl
    FRONTIER = 4  # held for a crawl's transaction: with others, or alone

    def __str__(self) -> str:
        return f"hashtext('linkscent ' || current_schema()), {self.value}"


class Postgres(Database):
    is_shared = True
    _connection: psycopg.AsyncConnection[Row]

    def __init__(self, server: Server, access: Access) -> None:
        super().__init__(server, access)
        self._server, self._patience, self._is_starting = server, 0.0, False
        self._is_pooled = False  # by transaction, so that nothing outlasts one

    async def _connect(self) -> None:
        try:
            given = conninfo_to_dict(self._server.url)
        except (psycopg.Error, ValueError):  # the message would quote the address
            raise StoreError(
                f"That is not a valid PostgreSQL address. Write it as {FORM}, with any % as %25."
            ) from None
        options = {name: str(value) for name, value in (_CONNECTION | given).items()} | {"client_encoding": "utf8"}
        with self._translating("connect to"):
            self._address = psycopg.conninfo.make_conninfo("", **options)
            self._connection = await _on_selector(self._new_connection())

    async def _new_connection(self) -> psycopg.AsyncConnection[Row]:
        return await psycopg.AsyncConnection.connect(
            self._address, autocommit=True, cursor_factory=psycopg.AsyncRawCursor
        )

    async def close(self) -> None:
        if not _can_watch_sockets():
            await _on_selector(self._idle())
        await _on_selector(self._connection.close())

    async def _idle(self) -> None:
        """A statement that was cancelled from another thread may still be ending."""
        async with self._connection.lock:
            pass

    async def _prepare(self) -> None:
        with self._translating():
            self._is_pooled = await _on_selector(self._pools_transactions())
        if not self._is_pooled:
            await self.rows(_SESSION)
        elif self._access == "read":
            self._connection.prepare_threshold = None
        else:
            raise StoreError(
                f"{self.place} is behind a pooler in transaction mode, where the locks that writing needs don't hold. "
                "Connect to the server itself, or set PgBouncer's pool_mode to session."
            )
        if (encoding := await self.value("SHOW server_encoding")) != "UTF8":
            raise StoreError(f"{self.place} has the encoding {encoding}. Use a database that was created with UTF8.")
        if await self._version() < len(schema.MIGRATIONS):
            await self._migrate()
        if self._access == "read":
            return
        if refusal := await self._refusal():
            raise refusal
        if not await self._lock_writing("pg_try_advisory_lock" + "_shared" * (self._access == "crawl")):
            raise self._taken()

    async def _pools_transactions(self) -> bool:
        """Whether a pooler lends this client's session to others. No pooler says so, so two clients compare theirs."""
        [(ours,)] = await self._fetch(_BACKEND, prepare=False)
        if ours == self._connection.info.backend_pid:  # a pooler greets its clients with a number of its own
            return False
        if self._server not in _shares_sessions:
            other, shared = await self._new_connection(), False
            try:
                for _ in range(POOL_TRIES):
                    theirs = await _backend_of(other)
                    shared = theirs == ours or await self._fetch(_BACKEND, prepare=False) != [(ours,)]
                    if shared or not theirs:
                        break
            finally:
                await other.close()
            _shares_sessions[self._server] = shared
        return _shares_sessions[self._server]

    async def _refusal(self) -> StoreError | None:
        """Why nothing can be written, if that is so."""
        sql = "SELECT has_table_privilege('model_files', 'INSERT'), current_setting('transaction_read_only') = 'on'"
        [(is_allowed, is_read_only)] = await self.rows(sql)
        if not is_allowed:
            return StoreError(f"Can't write to {self.place}: this role may only read.")
        if is_read_only:  # after a failover, that passes
            return LostStoreError(f"Can't write to {self.place}: the server, or this session, is read-only.")
        return None

    async def _lock_writing(self, function: str) -> bool:
        # A short wait lets a crawl that was just abandoned finish closing.
        for _ in range(LOCK_TRIES):
            if await self.value(f"SELECT {function}({Lock.WRITING})"):
                return True
            await asyncio.sleep(LOCK_PAUSE_SECONDS)
        return False

    async def _version(self) -> int:
        tables = {
            name for (name,) in await self.rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        }
        if "linkscent" in tables:
            self._check_version(version := await self.value("SELECT format FROM linkscent"))
            return int(version)
        if tables or self._access == "read":
            raise self._foreign() if tables else self._missing()
        return 0

    async def _migrate(self) -> None:
        """If it fails, closing the connection undoes it."""
        await self.rows(f"BEGIN; SELECT pg_advisory_xact_lock({Lock.STARTING})")
        if not (version := await self._version()):
            await self.rows("CREATE TABLE linkscent (format INTEGER NOT NULL); INSERT INTO linkscent VALUES (0)")
        elif version < len(schema.MIGRATIONS):
            await self._check_migratable(version)
        for statement in (it for step in schema.MIGRATIONS[version:] for it in step):
            if not isinstance(statement, schema.InFiles):
                with self._translating():
                    await _on_selector(self._fetch(dialect.definition(statement).encode()))
        await self.rows(f"UPDATE linkscent SET format = {len(schema.MIGRATIONS)}; COMMIT")

    async def _check_migratable(self, version: int) -> None:
        older = f"{self.place} has format {version}, from an older linkscent, and must be upgraded"
        sql = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'linkscent'::regclass"
        if not await self.value(sql) or await self._refusal():
            advice = "Run any command on it once, on the primary server, as the role that owns its tables"
            raise StoreError(f"{older}, which this connection may not do. {advice}.")
        if not await self._lock_writing("pg_try_advisory_xact_lock"):
            raise TakenStoreError(f"{older}, but that linkscent is writing to it. Wait for it, or stop it.")

    async def join(self, patience: float) -> bool:
        await self.rows(f"SELECT pg_advisory_lock({Lock.STARTING})")
        # Workers that wait here already share WRITING, so it is a lock of their own that shows those at work.
        alone = await self.value(f"SELECT pg_try_advisory_lock({Lock.WORKING}) AND pg_advisory_unlock({Lock.WORKING})")
        self._patience, self._is_starting = patience, True
        if not alone:  # it has nothing to set up, so it need hold up no one
            await self.joined()
        return not alone

    async def joined(self) -> None:
        if self._is_starting:
            self._is_starting = False
            await self.rows(f"SET idle_in_transaction_session_timeout = {int(1000 * self._patience)}")
            await self.rows(f"SELECT pg_advisory_lock_shared({Lock.WORKING}), pg_advisory_unlock({Lock.STARTING})")

    async def is_read_only(self) -> bool:
        return self._is_pooled or bool(await self._refusal())

    async def could_write(self) -> bool:
        sql = f"SELECT pg_try_advisory_lock({Lock.WRITING}) AND pg_advisory_unlock({Lock.WRITING})"
        return not await self.is_read_only() and bool(await self.value(sql))

    async def _begin(self, alone: bool) -> None:
        if self._access == "crawl":
            await self.rows(f"BEGIN; SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({Lock.FRONTIER})")
        else:
            await self.rows("BEGIN ISOLATION LEVEL REPEATABLE READ" if self._access == "read" else "BEGIN")

    async def _roll_back(self) -> None:
        with suppress(psycopg.Error):  # the connection may be what failed
            await _on_selector(self._connection.rollback())

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._translating():
            return await _on_selector(self._fetch(dialect.statement(sql).encode(), _storable(parameters)))

    async def _fetch(self, sql: bytes, parameters: Sequence[object] = (), prepare: bool | None = None) -> list[Row]:
        cursor = await self._connection.execute(sql, parameters or None, prepare=prepare)
        return await cursor.fetchall() if cursor.rownumber is not None else []

    async def slip_in(self, sql: str, *parameters: object) -> list[Row]:
        return await self.rows(sql, *parameters)

    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if len(given := list(map(_storable, rows))) == 1:
            await self.rows(sql, *given[0])
        elif given:
            with self._translating():
                await _on_selector(self._connection.cursor().executemany(dialect.statement(sql).encode(), given))

    async def stream(self, sql: str, size: int) -> AsyncIterator[list[Row]]:
        await self.rows(f"DECLARE streamed CURSOR FOR {sql}")
        with self._translating():
            # Not prepared, since each cursor has other columns.
            while rows := await _on_selector(self._fetch(f"FETCH {size} FROM streamed".encode(), prepare=False)):
                yield rows
        await self.rows("CLOSE streamed")

    async def after_copy(self, numbered: Iterable[tuple[str, str]]) -> None:
        for table, column in numbered:
            await self.rows(f"SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table}")
        await self.rows("ANALYZE")

    @contextmanager
    def _translating(self, doing: str = "use") -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = self._server.scrubbed(str(error).partition("\n")[0]).rstrip(".")
            # No state at all means that the connection failed. The classes are those of restarts and of deadlocks.
            passing = (error.sqlstate or "08")[:2] in ("08", "25", "40", "57") and not isinstance(
                error, psycopg.DataError | psycopg.ProgrammingError
            )
            raise (LostStoreError if passing else StoreError)(f"Can't {doing} {self.place}: {cause}.") from None


async def _backend_of(connection: psycopg.AsyncConnection[Row]) -> int | None:
    """None if it is kept waiting, as in a full pool of sessions. Polled, since such a wait is slow to cancel."""
    link, deadline = connection.pgconn, monotonic() + POOL_WAIT_SECONDS
    link.send_query(_BACKEND)
    while link.is_busy():
        if monotonic() > deadline:
            return None
        await asyncio.sleep(0.002)
        link.consume_input()
    results = await asyncio.to_thread(lambda: list(iter(link.get_result, None)))
    return int(results[0].get_value(0, 0) or 0) if results[0].ntuples else None


def _can_watch_sockets() -> bool:
    """psycopg needs that of an event loop, and the default loop on Windows can't."""
    return type(asyncio.get_running_loop()).add_reader is not asyncio.AbstractEventLoop.add_reader


async def _on_selector(work: Coroutine[Any, Any, T]) -> T:
    if _can_watch_sockets():
        return await work
    with _STARTING_LOOP:
        loop = _selector_loop()
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))


@cache
def _selector_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.SelectorEventLoop()
    threading.Thread(target=loop.run_forever, name="linkscent-postgres", daemon=True).start()
    return loop


def _storable(parameters: Sequence[object]) -> list[object]:
    """PostgreSQL's text can't hold a NUL."""
    return [
        it.replace("\0", "\ufffd") if isinstance(it, str) else _storable(it) if isinstance(it, Listed) else it
        for it in parameters
    ]
