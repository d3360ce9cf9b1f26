"""The state that the actions on one database share."""

import threading
from collections.abc import Mapping
from pathlib import Path

import httpx2

from linkscent import api
from linkscent.core.database_url import Location
from linkscent.core.settings import crawl_settings
from linkscent.corpus.results import Signatures
from linkscent.store import Store, database_exists
from linkscent.ui.crawl_thread import CrawlThread


class Workspace:
    """A database, its running crawl and what has been loaded from it. Each request uses it from a thread of its own."""

    def __init__(
        self,
        db: Location,
        config: str | None,
        transport: httpx2.AsyncBaseTransport | None,
        form_defaults: Mapping[str, object],
    ) -> None:
        self.db = db
        self.config = config
        self.transport = transport
        self.settings = crawl_settings(config, {})
        self.form_defaults = form_defaults
        self.stage: tuple[str, int, int | None] | None = None
        self.write_lock = threading.Lock()
        self.crawl_thread = CrawlThread(self.write_lock)
        self.collection = api.Collection(db, self.set_stage)
        self.linker: tuple[object, api.Linker] | None = None  # with the version of the pages that it was loaded for
        self.signatures = Signatures()
        self._closing = self._creating_database = self._found_database = False

    async def check_database(self) -> None:
        """Raise unless the database can be opened, or a crawl could create it."""
        if not await self.has_database() and isinstance(self.db, Path) and not self.db.parent.is_dir():
            raise api.StoreError(f"Can't create {self.db}: there is no folder {self.db.parent}.")

    async def has_database(self) -> bool:
        if not self._found_database and not self._creating_database and await database_exists(self.db):
            self._found_database = True
        return self._found_database

    async def require_database(self) -> None:
        if not await self.has_database():
            raise api.StoreError("There are no pages yet. Start a crawl first.")

    async def create_database(self) -> None:
        """Other requests don't open it meanwhile, since they might find it half made."""
        self._creating_database = True
        try:
            async with Store(self.db, write=True):
                pass
        finally:
            self._creating_database = False

    def set_stage(self, stage: str, done: int, total: int | None) -> None:
        if self._closing:  # or Ctrl-C would wait for the end of a long fit
            raise api.LinkscentError("The server has stopped.")
        self.stage = None if done == total else (stage, done, total)

    def close(self) -> None:
        self._closing = True
        self.crawl_thread.close()
