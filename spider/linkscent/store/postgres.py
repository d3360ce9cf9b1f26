"""A database on a PostgreSQL server: connecting, migrating, locking, and translating its errors."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum

import psycopg
from psycopg.conninfo import conninfo_to_dict

from linkscent.core.errors import LostStoreError, StoreError
from linkscent.core.places import FORM, Server
from linkscent.store import dialect, schema
from linkscent.store.database import Access, Database, Listed, Row

# So that a server which has vanished is noticed within a minute, at either end.
_CONNECTION = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5, "keepalives_count": 4}
_SESSION = "SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4; SET jit = off"
LOCK_TRIES, LOCK_PAUSE_SECONDS = 10, 0.1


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

    async def _connect(self) -> None:
        try:
            given = conninfo_to_dict(self._server.url)
        except (psycopg.Error, ValueError):  # the message would quote the address
            raise StoreError(
                f"That is not a valid PostgreSQL address. Write it as {FORM}, with any % as %25."
            ) from None
        options = {name: str(value) for name, value in (_CONNECTION | given).items()} | {"client_encoding": "utf8"}
        with self._translating("connect to"):
            address = psycopg.conninfo.make_conninfo("", **options)
            self._connection = await psycopg.AsyncConnection.connect(
                address, autocommit=True, cursor_factory=psycopg.AsyncRawCursor
            )

    async def close(self) -> None:
        await self._connection.close()

    async def _prepare(self) -> None:
        await self.rows(_SESSION)
        if (encoding := await self.value("SHOW server_encoding")) != "UTF8":
            raise StoreError(f"{self.place} has the encoding {encoding}. Use a database that was created with UTF8.")
        if await self._version() < len(schema.MIGRATIONS):
            await self._migrate()
        if self._access == "read":
            return
        kind = "_shared" * (self._access == "crawl")
        # A short wait lets a crawl that was just abandoned finish closing.
        for _ in range(LOCK_TRIES):
            if await self.value(f"SELECT pg_try_advisory_lock{kind}({Lock.WRITING})"):
                return
            await asyncio.sleep(LOCK_PAUSE_SECONDS)
        raise self._taken()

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
        for statement in (it for step in schema.MIGRATIONS[version:] for it in step):
            if not isinstance(statement, schema.InFiles):
                with self._translating():
                    await self._connection.execute(dialect.definition(statement).encode())
        await self.rows(f"UPDATE linkscent SET format = {len(schema.MIGRATIONS)}; COMMIT")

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

    async def could_write(self) -> bool:
        sql = f"""SELECT has_table_privilege('model_files', 'INSERT') AND NOT pg_is_in_recovery()
        AND pg_try_advisory_lock({Lock.WRITING}) AND pg_advisory_unlock({Lock.WRITING})"""
        return bool(await self.value(sql))

    async def _begin(self, alone: bool) -> None:
        if self._access == "crawl":
            await self.rows(f"BEGIN; SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({Lock.FRONTIER})")
        else:
            await self.rows("BEGIN ISOLATION LEVEL REPEATABLE READ" if self._access == "read" else "BEGIN")

    async def _roll_back(self) -> None:
        with suppress(psycopg.Error):  # the connection may be what failed
            await self._connection.rollback()

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._translating():
            cursor = await self._connection.execute(dialect.statement(sql).encode(), _storable(parameters) or None)
            return await cursor.fetchall() if cursor.rownumber is not None else []

    async def slip_in(self, sql: str, *parameters: object) -> list[Row]:
        return await self.rows(sql, *parameters)

    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if len(given := list(map(_storable, rows))) == 1:
            await self.rows(sql, *given[0])
        elif given:
            with self._translating():
                await self._connection.cursor().executemany(dialect.statement(sql).encode(), given)

    async def stream(self, sql: str, size: int) -> AsyncIterator[list[Row]]:
        await self.rows(f"DECLARE streamed CURSOR FOR {sql}")
        with self._translating():
            # Not prepared, since each cursor has other columns.
            while rows := await (
                await self._connection.execute(f"FETCH {size} FROM streamed".encode(), prepare=False)
            ).fetchall():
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


def _storable(parameters: Sequence[object]) -> list[object]:
    """PostgreSQL's text can't hold a NUL."""
    return [
        it.replace("\0", "\ufffd") if isinstance(it, str) else _storable(it) if isinstance(it, Listed) else it
        for it in parameters
    ]
