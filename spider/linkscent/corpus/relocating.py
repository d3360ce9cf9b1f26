"""Recognises files that were indexed before: in a folder that has been renamed, or under a published URL."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from linkscent.core.records import MAX_PAGE_BYTES, RawPage
from linkscent.core.urls import is_web
from linkscent.store import Store
from linkscent.store.pages import Provenance
from linkscent.text.sources import path_of
from linkscent.text.tokens import words

COMPARED_FILES = 50
KEPT_WORDS = 0.8  # the share of a file's words that it must still have


async def renamed_folders(store: Store, stored: Mapping[str, Provenance], folders: Sequence[str]) -> dict[str, str]:
    """For each source that has vanished, the one of these folders that has most of its files, much as they were."""
    places, renamed = defaultdict(list), {}
    for url, page in stored.items():
        if page.source and page.file not in ("", page.source):
            places[page.source].append((url, page.file.removeprefix(page.source)))
    for source in (source for source in places if not os.path.exists(path_of(source))):  # noqa: ASYNC240, PTH110
        sample = places[source][:: 1 + len(places[source]) // COMPARED_FILES]
        for folder in folders:
            if 2 * sum([await _is_much_the_same(store, url, folder + place) for url, place in sample]) > len(sample):
                renamed[source] = folder
    return renamed


async def _is_much_the_same(store: Store, url: str, file: str) -> bool:
    with suppress(OSError), path_of(file).open("rb") as new:
        if received := await store.pages.received(url):
            before, now = ({*words(it.decode(errors="replace"))} for it in (received[0].body, new.read(MAX_PAGE_BYTES)))
            return len(before & now) >= KEPT_WORDS * len(before)
    return False


class Publisher:
    """Gives a file the URL that it had; or if it is new, one under that of the nearest published folder."""

    def __init__(self, stored: Mapping[str, Provenance]) -> None:
        self._url_of = {page.file: url for url, page in stored.items() if page.file}
        self._base_of: dict[str, str] = {}
        for url, page in stored.items():
            if is_web(url) and page.source and page.file not in ("", page.source):
                for folder in _folders_of(page.file):
                    if folder.startswith(page.source) and url.endswith(place := page.file[len(folder) - 1 :]):
                        self._base_of[folder] = url.removesuffix(place) + "/"

    def published(self, page: RawPage) -> RawPage:
        folders = [folder for folder in _folders_of(page.file) if folder in self._base_of]
        under_a_folder = self._base_of[folders[0]] + page.file.removeprefix(folders[0]) if folders else ""
        if not is_web(url := self._url_of.get(page.file, under_a_folder)):
            return page
        return replace(page, url=url, root=self._base_of[folders[-1]] if folders else url[: url.rindex("/") + 1])


def _folders_of(file: str) -> Iterator[str]:
    """The nearest first, each with its last slash."""
    return (file[: at + 1] for at in reversed(range(len(file))) if file[at] == "/")
