"""Saved pages as a closed web, for many crawls."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Self

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import Document, Marks, RawPage
from linkscent.core.urls import UrlLookup, resolve
from linkscent.corpus.naming import PageNames
from linkscent.mockweb.transport import FOLDER_URL, MockWeb
from linkscent.text.sandbox import Parser

CACHED_PAGES = 10_000


class Snapshot:
    """Links that leave it are cut, and the others take their page's own URL, so no request is wasted on a gap.

    The pages are the user's own copies, so `noindex` and the like don't count. Use it with `with`.
    """

    def __init__(self, pages: Iterable[RawPage]) -> None:
        self.pages = {page.url: page for page in pages}
        self.find = lru_cache(2**18)(UrlLookup({url: url for url in self.pages}).get)
        self.document = lru_cache(CACHED_PAGES)(self._document)
        self.web = MockWeb.of(self.pages.values())
        files = {page.file: page.url for page in self.pages.values() if page.file}
        self._names, self._parser = PageNames(dict.fromkeys(self.pages, ""), files), Parser()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._parser.__exit__()

    def named(self, name: str) -> str | None:
        """The URL of the page that a person names: by its URL, its path in the folder, or its file."""
        in_folder = name and resolve(name.replace("\\", "/"), FOLDER_URL)
        return (in_folder and self.find(in_folder[0])) or self._names.find(name)

    def parse(self, page: RawPage) -> Document:
        return self.document(page.url)

    def targets(self, url: str) -> set[str]:
        """The other pages that a page links to."""
        try:
            return {link.url for link in self.document(url).links} - {url}
        except UnreadablePageError:
            return set()

    def _document(self, url: str) -> Document:
        document = self._parser.parse(self.pages[url])
        links = (link._replace(url=target) for link in document.links if (target := self.find(link.url)))
        return replace(document, links=tuple(links), marks=Marks(canonical=document.marks.canonical))
