"""Recognises files that were indexed before: in a renamed folder, after an absence, or under a published URL."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self, TypeVar

from linkscent.core.records import MAX_PAGE_BYTES, RawPage
from linkscent.core.urls import is_web
from linkscent.parse.sources import path_of
from linkscent.store import Store
from linkscent.store.pages import Provenance
from linkscent.text.tokens import words

COMPARED_FILES = 50
KEPT_WORDS = 0.8  # the share of a file's words that it must still have
T = TypeVar("T")


async def renamed_folders(
    store: Store, stored: Mapping[str, Provenance], folders: Sequence[str], forgotten: Collection[str]
) -> dict[str, str]:
    """For each source that has vanished, the one of these folders that has most of its files, much as they were.

    A folder that was indexed beside it is a copy and no new name, unless the user says to forget the source.
    """
    files, renamed = defaultdict(list), {}
    for url, page in stored.items():
        if page.source and page.file not in ("", page.source):
            files[page.source].append((url, page.file))
    for source in (source for source in files if not _exists(source)):
        sample = _sample(files[source])
        for folder in (folder for folder in folders if folder not in files or source in forgotten):
            same = [await _is_much_the_same(store, url, moved(file, source, folder)) for url, file in sample]
            if 2 * sum(same) > len(same):
                renamed[source] = folder
    return renamed


def moved(file: str, old_folder: str, new_folder: str) -> str:
    return new_folder.rstrip("/") + file.removeprefix(old_folder.rstrip("/"))  # a drive's root ends in a slash


def is_within(file: str, sources: Collection[str]) -> bool:
    return file in sources or any(folder in sources or folder[:-1] in sources for folder in _folders_of(file))


def _sample(items: Sequence[T]) -> Sequence[T]:
    return items[:: 1 + len(items) // COMPARED_FILES]


def _exists(file: str) -> bool:
    return os.path.exists(path_of(file))  # noqa: PTH110 - Path.exists may raise


async def _is_much_the_same(store: Store, url: str, file: str) -> bool:
    with suppress(OSError), path_of(file).open("rb") as new:
        if received := await store.pages.received(url):
            before, now = ({*words(it.decode(errors="replace"))} for it in (received[0].body, new.read(MAX_PAGE_BYTES)))
            return len(before & now) >= KEPT_WORDS * len(before) if before else not now
    return False


class Absence(NamedTuple):
    source: str
    url: str  # that the file had; empty if its folder has had another base URL since
    # Where the user's feedback and rejections are now. Unless it was taken for renamed, that is the file itself.
    successor_file: str
    successor_url: str


class Absences:
    """Files that have left the index. Nothing tells a rename or a deletion from a drive that is offline, so what each
    file had is noted, and given back if it returns.
    """

    def __init__(self, store: Store, by_file: dict[str, Absence]) -> None:
        self._store, self._by_file = store, by_file

    @classmethod
    async def load(cls, store: Store) -> Self:
        rows = await store.feedback.absences()
        return cls(store, {file: Absence(*row) for file, row in rows.items()})

    async def save(self) -> None:
        await self._store.feedback.save_absences(self._by_file)

    async def returning(self, stored: Mapping[str, Provenance], sources: Collection[str]) -> dict[str, Absence]:
        """Those in these sources that are back. Another folder that has taken a renamed one's name doesn't count."""
        back, succeeded = {}, defaultdict(list)
        for file, absence in self._by_file.items():
            if absence.successor_file != file:
                succeeded[absence.source].append((file, absence))
            elif is_within(file, sources) and _exists(file):
                back[file] = absence
        for files in succeeded.values():
            if wanted := {file: absence for file, absence in files if is_within(file, sources) and _exists(file)}:
                sample = _sample([(it.successor_url, file) for file, it in files if it.successor_url in stored])
                same = [await _is_much_the_same(self._store, url, file) for url, file in sample]
                back |= wanted if not same or 2 * sum(same) > len(same) else {}
        return back

    async def note_missing(self, pages: Mapping[str, Provenance]) -> None:
        """Only a file that has something to lose is noted: a published URL, or what was said of it."""
        said = {url for remark in await self._store.feedback.all() for url in (remark.url, remark.other)}
        said |= {url for it in await self._store.rejections.all() for url in (it.file, it.url.partition("#")[0])}
        for url, page in pages.items():
            if page.source and page.file and (is_web(url) or url in said):
                self._by_file[page.file] = Absence(page.source, url, page.file, url)

    def note_renames(self, stored: Mapping[str, Provenance], renamed: Mapping[str, str]) -> None:
        for file, absence in list(self._by_file.items()):
            if folder := renamed.get(absence.source):  # it may turn up under either name
                self._by_file[moved(file, absence.source, folder)] = absence._replace(source=folder)
        for url, page in stored.items():
            if page.source and page.source in renamed:
                self._by_file[page.file] = Absence(page.source, url, page.file, url)

    def note_replacement(self, url: str, old: Provenance, file: str) -> None:
        """Another file has been published at this URL."""
        if old.source and old.file not in ("", file) and not _exists(old.file):
            self._by_file[old.file] = Absence(old.source, url, file, url)

    def follow(self, files: Mapping[str, str] = {}, urls: Mapping[str, str] = {}) -> None:
        """Feedback and rejections have been moved to these new files and URLs."""
        for file, (source, had, successor, url) in self._by_file.items():
            self._by_file[file] = Absence(source, had, files.get(successor, successor), urls.get(url, url))

    def forget_urls(self, sources: Collection[str]) -> None:
        for file, absence in self._by_file.items():
            if is_within(file, sources):
                self._by_file[file] = absence._replace(url="")

    async def restore(
        self, back: Mapping[str, Absence], url_of: Mapping[str, str], stored: Mapping[str, Provenance]
    ) -> None:
        """Give files that have been read what was said of them. A successor that is still indexed keeps it too."""
        back = {file: self._by_file.pop(file) for file in back if file in url_of}
        for keep in (True, False):
            chosen = {file: it for file, it in back.items() if (it.successor_url in stored) is keep}
            files = {it.successor_file: file for file, it in chosen.items() if it.successor_file != file}
            urls = {it.successor_url: url_of[file] for file, it in chosen.items() if it.successor_url != url_of[file]}
            await self._store.feedback.move(urls, keep=keep)
            await self._store.rejections.move(files, urls, keep=keep)
            if not keep:
                self.follow(files, urls)


class Publisher:
    """Gives a file the URL that it had; or if it is new, one under that of the nearest published folder."""

    def __init__(self, stored: Mapping[str, Provenance], back: Mapping[str, Absence]) -> None:
        self._file_at = {url: page.file for url, page in stored.items()}
        pages = [(it.url, it.source, file) for file, it in back.items() if is_web(it.url)]
        for url, _, file in pages:
            if self._file_at.get(url) == back[file].successor_file:
                self._file_at[url] = file
        pages += [(url, page.source, page.file) for url, page in stored.items() if page.source and page.file]
        self._url_of = {file: url for url, _, file in sorted(pages, key=lambda page: is_web(page[0]))}
        self._base_of: dict[str, str] = {}
        for url, source, file in pages:
            if is_web(url) and file != source:
                for folder in _folders_of(file):
                    if folder.startswith(source) and url.endswith(place := file[len(folder) - 1 :]):
                        self._base_of[folder] = url.removesuffix(place) + "/"

    def published(self, page: RawPage) -> RawPage:
        folders = [folder for folder in _folders_of(page.file) if folder in self._base_of]
        under_a_folder = self._base_of[folders[0]] + page.file.removeprefix(folders[0]) if folders else ""
        if not is_web(url := self._url_of.get(page.file, under_a_folder)):
            return page
        if (holder := self._file_at.get(url)) and holder != page.file and _exists(holder):
            return page  # a copy doesn't take the URL of its original
        return replace(page, url=url, root=self._base_of[folders[-1]] if folders else url[: url.rindex("/") + 1])


def _folders_of(file: str) -> Iterator[str]:
    """The nearest first, each with its last slash."""
    return (file[: at + 1] for at in reversed(range(len(file))) if file[at] == "/")
