"""Finds the stored page that a user names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from linkscent.core.database_url import Db
from linkscent.core.errors import EmptyStoreError, SettingsError
from linkscent.core.urls import MAX_URL_LENGTH, UrlLookup, file_url, path_of, typed_url
from linkscent.store import Store


class PageNames:
    """Looks a page up by its URL, with or without the scheme, its file, or a title that no other page has."""

    def __init__(self, titles: Mapping[str, str], other_urls: Mapping[str, str], folders: Sequence[Path] = ()) -> None:
        """A file's path may start from the current folder, or from any one of `folders` that has it."""
        self._titles, self._folders = titles, folders
        elsewhere = {other: url for other, url in other_urls.items() if url in titles}
        self._by_url = UrlLookup(elsewhere | {url: url for url in titles})
        self._uses = Counter(title.casefold() for title in titles.values() if title)
        self._by_title = {title.casefold(): url for url, title in titles.items() if self._uses[title.casefold()] == 1}

    @classmethod
    async def of(cls, store: Store) -> Self:
        folders = [path_of(source) for source in await store.pages.folders()]
        return cls(await store.pages.titles(), await store.pages.other_urls(), folders)

    def find(self, name: str, beside: Path | None = None) -> str | None:
        """The URL of the page with this name, or None. A file's path may also start from the folder `beside`."""
        name = name.strip()
        if name in self._titles:
            return name
        if not name or len(name) > MAX_URL_LENGTH:
            return None
        found = self._by_title.get(name.casefold())
        with suppress(SettingsError, ValueError):
            found = found or self._by_url.get(typed_url(name))
        for folder in filter(None, (beside, Path())):
            found = found or self._file(folder, name)
        inside = set() if found or "://" in name else {self._file(folder, name) for folder in self._folders} - {None}
        return inside.pop() if len(inside) == 1 else found

    def url(self, name: str) -> str:
        """Like `find`, but an unknown name is an error."""
        if url := self.find(name):
            return url
        if uses := self._uses[name.strip().casefold()]:
            raise SettingsError(f"{uses:,} pages have the title '{name}'. Name one by its URL.")
        if "://" in name and not name.startswith("file:"):
            typed_url(name)  # refuses one with a password, which must not be repeated
        raise SettingsError(f"There is no stored page '{name[:200]}'. Name one by its URL, its file or its title.")

    def url_or_itself(self, name: str) -> str:
        """Like `url`, but a name that could be the URL of a page that isn't stored is returned as it is."""
        if "://" in name:
            return name
        can_only_be_a_title = " " in name.strip() or name.isalnum()
        return self.url(name) if can_only_be_a_title else self.find(name) or name

    def _file(self, folder: Path, name: str) -> str | None:
        with suppress(OSError, ValueError):
            return self._by_url.get(file_url((folder / name.replace("\\", "/")).resolve()))
        return None


async def check_has_pages(db: Db) -> None:
    async with Store(db) as store:
        if not (await store.pages.edition())[0]:
            raise EmptyStoreError(store.location)
