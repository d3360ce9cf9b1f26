"""The databases that an agent can reach: the user's, and one for each set of seeds that it crawls.

An agent never crawls into the user's database. So no saved setting, header or queued URL of the user's applies to its
crawls, and none of its seeds is there for the user's next crawl to trust.
"""

import asyncio
from collections.abc import Hashable
from pathlib import Path

from linkscent.core.database_url import Location
from linkscent.core.errors import EmptyStoreError, SettingsError
from linkscent.core.urls import is_web
from linkscent.explore.collection import Collection
from linkscent.store import Store

LIBRARY = "library"


class NamedDatabase:
    """The agent knows it by its `name`, and never learns where it is."""

    def __init__(self, name: str, db: Location, *, has_pages: bool, allow_files: bool = False) -> None:
        self.name, self.db, self.has_pages, self._allow_files = name, db, has_pages, allow_files
        self.lock, self.collection = asyncio.Lock(), Collection(db)

    async def check(self) -> None:
        """Before each use, since the user may index more into it at any time."""
        async with Store(self.db) as store:
            if not (urls := await store.pages.urls()):
                raise EmptyStoreError(store.location)
        if not self._allow_files and not all(map(is_web, urls)):
            raise SettingsError(
                f"{self.db} holds pages from files. To show an agent their text and paths, add --allow-files."
            )


class AgentDatabases:
    def __init__(self, folder: Path, library: Location | None, allow_files: bool) -> None:
        self.folder, self.allow_files = folder, allow_files
        self.library = NamedDatabase(LIBRARY, library, has_pages=True, allow_files=allow_files) if library else None
        self._crawls: dict[Hashable, NamedDatabase] = {}  # the latest is last

    def for_crawl(self, scope: Hashable) -> NamedDatabase:
        """Crawls of one scope share a database, so a second question needn't fetch the same pages."""
        name = f"crawl-{len(self._crawls) + 1}"
        database = self._crawls.pop(scope, None) or NamedDatabase(name, self.folder / f"{name}.db", has_pages=False)
        self._crawls[scope] = database
        return database

    def with_pages(self) -> list[NamedDatabase]:
        """The crawls from the latest back, and then the library."""
        return [it for it in (*reversed(self._crawls.values()), self.library) if it and it.has_pages]

    def named(self, name: str | None) -> NamedDatabase:
        """By default the library, or without one, the latest crawl."""
        if not (databases := {it.name: it for it in self.with_pages()}):
            raise SettingsError("There are no pages yet. Crawl some first.")
        if not name:
            return self.library or next(iter(databases.values()))
        if name not in databases:
            raise SettingsError(f"There is no such collection. Choose one like {', '.join(list(databases)[:10])}.")
        return databases[name]
