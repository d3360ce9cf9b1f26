"""What the store needs of a database. Statements are written once, in the SQL that SQLite and PostgreSQL share."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Literal, Protocol

from linkscent.core.database_url import Location
from linkscent.core.errors import MissingStoreError, StoreError, TakenStoreError
from linkscent.store import schema

Row = tuple[Any, ...]
Access = Literal["read", "write", "crawl"]  # on a server, several may crawl at once

ANY_OF = "(SELECT value FROM json_each(?))"  # for `IN`, with a `Listed` parameter


class Transactions(Protocol):
    """`Store.transaction`, for code that is given only some of the tables."""

    def __call__(self, *, alone: bool = False) -> AbstractAsyncContextManager[None]: ...


class Listed(list[object]):
    """Many values as one parameter."""


class Database(ABC):
    """Parameters are written `?`, or `?1` to use one again."""

    is_shared = False  # whether crawls on several machines can work in it

    def __init__(self, place: Location, access: Access) -> None:
        self.location, self._access = place, access
        self._transaction_lock = asyncio.Lock()
        self._transaction_task: asyncio.Task[Any] | None = None

    async def open(self) -> None:
        await self._connect()
        try:
            await self._prepare()
        except BaseException:
            await self.close()
            raise

    @abstractmethod
    async def _connect(self) -> None: ...

    @abstractmethod
    async def _prepare(self) -> None:
        """Migrate and lock it. Nothing is written until it is known to be ours, or empty."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def rows(self, sql: str, *parameters: object) -> list[Row]: ...

    @abstractmethod
    async def many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def stream(self, sql: str, size: int) -> AsyncIterator[list[Row]]:
        """A large result, `size` rows at a time. Call it in a transaction."""

    @abstractmethod
    async def could_write(self) -> bool:
        """False while a crawl or an index holds the database, and if it is read-only."""

    @abstractmethod
    async def has_crawler(self) -> bool | None:
        """Whether the lock that a crawl takes is held, or None if that can't be seen from here."""

    @abstractmethod
    async def is_read_only(self) -> bool:
        """For this user, whether or not anyone is writing to it."""

    @abstractmethod
    async def _begin(self, alone: bool) -> None: ...

    @abstractmethod
    async def _roll_back(self) -> None: ...

    async def join(self, patience: float) -> bool:
        """Wait until no other crawl is starting, and say whether any is at work. Call `joined` when set up.

        Among other workers, a transaction that stalls for `patience` seconds is ended, which frees its locks.
        """
        return False

    async def joined(self) -> None:  # noqa: B027 - SQLite needs nothing
        """Others may now join."""

    async def discard_if_new(self) -> None:  # noqa: B027 - a server's database is not ours to drop
        """The write that it was opened for has failed. A crawl keeps even a failure, as its record of requests."""

    async def after_copy(self, numbered: Iterable[tuple[str, str]]) -> None:  # noqa: B027 - SQLite needs nothing
        """Rows have been inserted with their own numbers, in these tables and columns."""

    async def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = await self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    async def column(self, sql: str, *parameters: object) -> list[Any]:
        return [value for (value,) in await self.rows(sql, *parameters)]

    async def write_as_reader(self, sql: str, *parameters: object) -> list[Row]:
        """One small write by a reader, between the writer's transactions."""
        return await self.rows(sql, *parameters)

    @asynccontextmanager
    async def transaction(self, *, alone: bool = False) -> AsyncIterator[None]:
        """All the writes inside happen, or none. Tasks take turns, and one within another joins it.

        A crawl's worker may touch only its own hosts' rows, unless it has the frontier `alone`.
        """
        if self._transaction_task is asyncio.current_task():
            yield
            return
        async with self._transaction_lock:
            self._transaction_task = asyncio.current_task()
            try:
                await self._begin(alone)
                yield
                await self.rows("COMMIT")
            except BaseException:
                await self._roll_back()
                raise
            finally:
                self._transaction_task = None

    def _check_version(self, version: int) -> None:
        if 0 < version < min(schema.MIGRATIONS):
            raise StoreError(f"{self.location} has format {version}, which no release of linkscent wrote or can open.")
        if version > max(schema.MIGRATIONS):
            raise StoreError(f"{self.location} has format {version}, from a newer linkscent. Upgrade to open it.")

    def _foreign(self) -> StoreError:
        return StoreError(
            f"{self.location} is not a linkscent database, so it was left as it is. Name another with --db."
        )

    def _missing(self) -> StoreError:
        return MissingStoreError(f"There is no database at {self.location}. `crawl` or `index` makes one.")

    def _taken(self) -> StoreError:
        return TakenStoreError(f"Another linkscent is writing to {self.location}. Wait for it, or use another --db.")


class Table:
    """The base of the classes that hold the statements for one table, or a few that belong together."""

    def __init__(self, database: Database) -> None:
        self._database = database
