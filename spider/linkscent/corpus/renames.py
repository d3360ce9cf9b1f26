"""Recognises files that were indexed before: in a renamed folder, after going missing, or under a published URL."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Self

from linkscent.core.records import MAX_PAGE_BYTES, RawPage
from linkscent.core.urls import is_web, path_of
from linkscent.parse.document import decode_text
from linkscent.store import Store
from linkscent.store.pages import Provenance
from linkscent.text.tokens import words

COMPARED_FILES = 50
KEPT_WORDS = 0.8  # the share of a file's words that it must still have


class IndexedFile(NamedTuple):
    """A page that was read from a document file. `file` and `source` are `file:` URLs."""

    url: str
    source: str
    file: str

    @property
    def from_folder(self) -> bool:
        """Whether its source was a folder, and not the file itself."""
        return self.file != self.source


def indexed_files(stored: Mapping[str, Provenance]) -> list[IndexedFile]:
    """The pages that came from document files, and not from a crawl, a WARC or JSONL."""
    return [IndexedFile(url, page.source, page.file) for url, page in stored.items() if page.source and page.file]


async def renamed_folders(
    store: Store, stored: Mapping[str, Provenance], folders: Sequence[str], forgotten: Collection[str]
) -> dict[str, str]:
    """For each source that has vanished, the one of these folders that has most of its files, much as they were.

    A source that the user asks to forget counts as vanished. Only then can a folder that was indexed beside it be
    its new name, and not just a copy.
    """
    files = defaultdict(list)
    for page in indexed_files(stored):
        if page.from_folder:
            files[page.source].append(page)
    renamed = {}
    for source in (source for source in files if source in forgotten or not _exists(source)):
        for folder in (it for it in folders if it != source and (it not in files or source in forgotten)):
            if await mostly_match(store, [(page.url, moved_path(page.file, source, folder)) for page in files[source]]):
                renamed[source] = folder
    return renamed


def moved_path(file: str, old_folder: str, new_folder: str) -> str:
    return new_folder.rstrip("/") + file.removeprefix(old_folder.rstrip("/"))  # a drive's root ends in a slash


class MissingFile(NamedTuple):
    """What a missing file had."""

    source: str
    url: str  # that the file had; empty if its folder has had another base URL since
    # Where the user's feedback and rejections are now. Unless it was taken for renamed, that is the file itself.
    successor_file: str
    successor_url: str


class MissingFiles:
    """Files that have left the index, so that they get their URLs and feedback back if they return.

    A drive that is offline looks the same as a rename or a deletion.
    """

    def __init__(self, store: Store, by_file: dict[str, MissingFile]) -> None:
        self._store, self._by_file = store, by_file

    @classmethod
    async def load(cls, store: Store) -> Self:
        rows = await store.feedback.absences()
        return cls(store, {file: MissingFile(*row) for file, row in rows.items()})

    async def save(self) -> None:
        await self._store.feedback.save_absences(self._by_file)

    async def returning(self, stored: Mapping[str, Provenance], sources: Collection[str]) -> dict[str, MissingFile]:
        """The files in these sources that are back. Another folder under a renamed one's name doesn't count."""
        back = {}
        by_renamed_source = defaultdict(list)
        for file, missing in self._by_file.items():
            if missing.successor_file != file:
                by_renamed_source[missing.source].append((file, missing))
            elif _is_within(file, sources) and _exists(file):
                back[file] = missing
        for files in by_renamed_source.values():
            if present := {file: missing for file, missing in files if _is_within(file, sources) and _exists(file)}:
                pairs = [(missing.successor_url, file) for file, missing in files if missing.successor_url in stored]
                if not pairs or await mostly_match(self._store, pairs):
                    back |= present
        return back

    async def note_missing(self, pages: Mapping[str, Provenance]) -> None:
        """Only a file that has something to lose is noted: a published URL, feedback or a rejected link."""
        named = {url for remark in await self._store.feedback.all() for url in (remark.url, remark.other)}
        named |= {url for it in await self._store.rejections.all() for url in (it.file, it.url.partition("#")[0])}
        for page in indexed_files(pages):
            if is_web(page.url) or page.url in named:
                self._by_file[page.file] = MissingFile(page.source, page.url, page.file, page.url)

    def note_renames(self, stored: Mapping[str, Provenance], renamed: Mapping[str, str]) -> None:
        for file, missing in list(self._by_file.items()):
            if folder := renamed.get(missing.source):  # it may turn up under either name
                self._by_file[moved_path(file, missing.source, folder)] = missing._replace(source=folder)
        for page in indexed_files(stored):
            if page.source in renamed:
                self._by_file[page.file] = MissingFile(page.source, page.url, page.file, page.url)

    def note_replacement(self, url: str, old: Provenance, file: str) -> None:
        """Another file has been published at this URL."""
        for page in indexed_files({url: old}):
            if page.file != file and not _exists(page.file):
                self._by_file[page.file] = MissingFile(page.source, url, file, url)

    def follow(self, files: Mapping[str, str] = {}, urls: Mapping[str, str] = {}) -> None:
        """Feedback and rejections have been moved to these new files and URLs."""
        for file, (source, had, successor, url) in self._by_file.items():
            self._by_file[file] = MissingFile(source, had, files.get(successor, successor), urls.get(url, url))

    def forget_urls(self, sources: Collection[str]) -> None:
        for file, missing in self._by_file.items():
            if _is_within(file, sources):
                self._by_file[file] = missing._replace(url="")

    async def restore(
        self, back: Mapping[str, MissingFile], url_of: Mapping[str, str], stored: Mapping[str, Provenance]
    ) -> None:
        """Give returned files their feedback and rejections. A successor that is still indexed keeps them too."""
        back = {file: self._by_file.pop(file) for file in back if file in url_of}
        for keep in (True, False):
            chosen = {file: it for file, it in back.items() if (it.successor_url in stored) is keep}
            files = {it.successor_file: file for file, it in chosen.items() if it.successor_file != file}
            urls = {it.successor_url: url_of[file] for file, it in chosen.items() if it.successor_url != url_of[file]}
            await self._store.feedback.move(urls, keep=keep)
            await self._store.rejections.move(files, urls, keep=keep)
            if not keep:
                self.follow(files, urls)


class PublishedUrls:
    """Gives a file the URL that it had; or if it is new, one under that of the nearest published folder."""

    def __init__(self, stored: Mapping[str, Provenance], back: Mapping[str, MissingFile]) -> None:
        self._file_at = {url: page.file for url, page in stored.items()}
        returned = [IndexedFile(it.url, it.source, file) for file, it in back.items() if is_web(it.url)]
        for page in returned:
            if self._file_at.get(page.url) == back[page.file].successor_file:
                self._file_at[page.url] = page.file
        pages = returned + indexed_files(stored)
        published = [page for page in pages if is_web(page.url)]
        self._url_of = {page.file: page.url for page in pages + published}  # a published URL wins
        self._base_of: dict[str, str] = {}
        for page in published:
            for folder in _folders_of(page.file) if page.from_folder else ():
                if folder.startswith(page.source) and page.url.endswith(path := page.file[len(folder) - 1 :]):
                    self._base_of[folder] = page.url.removesuffix(path) + "/"

    def apply(self, page: RawPage) -> RawPage:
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


def _is_within(file: str, sources: Collection[str]) -> bool:
    return file in sources or any(folder in sources or folder[:-1] in sources for folder in _folders_of(file))


def _exists(file: str) -> bool:
    return os.path.exists(path_of(file))  # noqa: PTH110 - Path.exists may raise


async def mostly_match(store: Store, pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether, in a sample of these (stored URL, file) pairs, most files still have their page's words."""
    matches = [await _matches(store, url, file) for url, file in pairs[:: 1 + len(pairs) // COMPARED_FILES]]
    return 2 * sum(matches) > len(matches)


async def _matches(store: Store, url: str, file: str) -> bool:
    with suppress(OSError), path_of(file).open("rb") as new:
        if received := await store.pages.received(url):
            before, now = ({*words(decode_text(body).text)} for body in (received[0].body, new.read(MAX_PAGE_BYTES)))
            return len(before & now) >= KEPT_WORDS * len(before) if before else not now
    return False
