"""One database that holds a corpus, its crawl state and its model. All SQL is in this package."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Self

from linkscent.core.database_url import Db, locate_database
from linkscent.core.errors import MissingStoreError, StoreError
from linkscent.core.progress import OnProgress
from linkscent.store.copy import copy_rows
from linkscent.store.crawls import Crawls
from linkscent.store.database import Access, Database
from linkscent.store.feedback import Rejections, Remarks
from linkscent.store.frontier import Frontier
from linkscent.store.full_text import WordIndex
from linkscent.store.leases import Hosts
from linkscent.store.models import Models
from linkscent.store.outages import Outages
from linkscent.store.page_features import Lessons
from linkscent.store.pages import GonePages, Listings, Pages
from linkscent.store.parse_queue import Inbox
from linkscent.store.robots import RobotsFiles
from linkscent.store.sqlite import Sqlite


class Store:
    """Use with `async with`. One process at a time may `write` or `crawl`, but on a server many may crawl together.

    Either creates a missing database.
    """

    def __init__(self, db: Db, *, write: bool = False, crawl: bool = False) -> None:
        self._database = _database(db, "crawl" if crawl else "write" if write else "read")
        self.location, self.is_shared = self._database.location, self._database.is_shared
        self.hosts = Hosts(self._database)
        self.join, self.joined = self._database.join, self._database.joined
        self.pages = Pages(self._database)
        self.inbox = Inbox(self._database)
        self.robots = RobotsFiles(self._database)
        self.listings = Listings(self._database)
        self.frontier = Frontier(self._database)
        self.outages = Outages(self._database, self.frontier)
        self.gone = GonePages(self._database)
        self.lessons = Lessons(self._database)
        self.crawls = Crawls(self._database)
        self.rejections = Rejections(self._database)
        self.models = Models(self._database)
        self.feedback = Remarks(self._database)
        self.words = WordIndex(self._database)

    async def __aenter__(self) -> Self:
        await self._database.open()
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error:
                await self._database.discard_if_new()
        finally:
            await self._database.close()

    def transaction(self, *, alone: bool = False) -> AbstractAsyncContextManager[None]:
        """All the writes inside happen, or none. Tasks take turns, and one within another joins it.

        A crawl's worker may touch only its own hosts' rows, unless it has the frontier `alone`.
        """
        return self._database.transaction(alone)

    async def could_write(self) -> bool:
        """False while a crawl or an index holds the database, and if it is read-only."""
        return await self._database.could_write()

    async def is_read_only(self) -> bool:
        """For this user, whether or not anyone is writing to it."""
        return await self._database.is_read_only()

    async def copy_to(self, target: "Store", progress: OnProgress) -> dict[str, int]:
        return await copy_rows(self._database, target._database, progress)


async def database_exists(db: Db) -> bool:
    """Raises if something is there that isn't a database which can be read."""
    try:
        async with Store(db):
            return True
    except MissingStoreError:
        return False


def _database(db: Db, access: Access) -> Database:
    if isinstance(place := locate_database(db), Path):
        return Sqlite(place, access)
    try:
        from linkscent.store.postgres import Postgres
    except ImportError:
        raise StoreError("PostgreSQL needs linkscent's extra for it: pip install '.[postgres]'.") from None
    return Postgres(place, access)
