"""One file that holds a corpus, its crawl state and its model. All SQL is in this package."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Self

from linkscent.store.crawls import Crawls
from linkscent.store.database import Database
from linkscent.store.feedback import Remarks
from linkscent.store.frontier import Frontier
from linkscent.store.inbox import Inbox
from linkscent.store.lessons import Lessons
from linkscent.store.listings import Listings
from linkscent.store.models import Models
from linkscent.store.pages import Pages
from linkscent.store.rejections import Rejections
from linkscent.store.robots import RobotsFiles
from linkscent.store.words import WordIndex


class Store:
    """Use with `async with`. Only one process at a time may `write`; that also creates a missing file."""

    def __init__(self, path: str | Path, *, write: bool = False) -> None:
        self._database = Database(Path(path), write)
        self.pages = Pages(self._database)
        self.inbox = Inbox(self._database)
        self.robots = RobotsFiles(self._database)
        self.listings = Listings(self._database)
        self.frontier = Frontier(self._database)
        self.lessons = Lessons(self._database)
        self.crawls = Crawls(self._database)
        self.rejections = Rejections(self._database)
        self.models = Models(self._database)
        self.feedback = Remarks(self._database)
        self.words = WordIndex(self._database)

    async def __aenter__(self) -> Self:
        await self._database.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._database.close()

    def transaction(self) -> AbstractAsyncContextManager[None]:
        """All the writes inside happen, or none. Tasks take turns, and one within another joins it."""
        return self._database.transaction()

    def could_write(self) -> bool:
        """False while a crawl or an index holds the database, and if it is read-only."""
        return self._database.could_write()
