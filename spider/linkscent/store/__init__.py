"""One database that holds a corpus, its crawl state and its model. All SQL is in this package."""

from pathlib import Path
from typing import Self

from linkscent.core.database_url import Db, locate_database
from linkscent.core.errors import MissingStoreError, StoreError
from linkscent.core.records import OnProgress
from linkscent.store.copy import copy_rows
from linkscent.store.crawls import Crawls, Origins, Requests, StoredResponses
from linkscent.store.database import Access, Database
from linkscent.store.feedback import Rejections, Remarks
from linkscent.store.frontier import Frontier, Revisits
from linkscent.store.full_text import WordIndex
from linkscent.store.leases import Leases
from linkscent.store.models import Models
from linkscent.store.outages import Outages
from linkscent.store.pages import CrawledPages, GonePages, Pages
from linkscent.store.ranker_state import RankerState
from linkscent.store.result_log import ResultLog
from linkscent.store.scores import CrawlScores
from linkscent.store.sqlite import Sqlite


class Store:
    """Use with `async with`. One process at a time may `write` or `crawl`, but on a server many may crawl together.

    Either creates a missing database.
    """

    def __init__(self, db: Db, *, write: bool = False, crawl: bool = False) -> None:
        self._database = database = _database(db, "crawl" if crawl else "write" if write else "read")
        self.location, self.is_shared = database.location, database.is_shared
        self.transaction = database.transaction
        self.could_write, self.is_read_only = database.could_write, database.is_read_only
        self.has_crawler, self._write = database.has_crawler, write and not crawl
        # The corpus
        self.pages = Pages(database)
        self.gone = GonePages(database)
        self.words = WordIndex(database)
        self.models = Models(database)
        self.feedback = Remarks(database)
        self.rejections = Rejections(database)
        self.result_log = ResultLog(database)
        # The crawl
        self.crawls = Crawls(database)
        self.frontier = Frontier(database)
        self.origins = Origins(database)
        self.requests = Requests(database)
        self.parse_queue = StoredResponses(database)
        self.crawled = CrawledPages(database, self.pages, self.gone)
        self.ranker_state = RankerState(database)
        self.scores = CrawlScores(database)
        self.revisits = Revisits(database)
        self.outages = Outages(database)
        # Several workers, on a server
        self.leases = Leases(database)
        self.join, self.joined = database.join, database.joined

    async def __aenter__(self) -> Self:
        await self._database.open()
        if self._write:
            try:
                await self.crawls.note_killed()
            except BaseException:
                await self._database.close()
                raise
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error:
                await self._database.discard_if_new()
        finally:
            await self._database.close()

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
        raise StoreError("PostgreSQL needs linkscent's extra for it. In a clone: pip install '.[postgres]'.") from None
    return Postgres(place, access)
