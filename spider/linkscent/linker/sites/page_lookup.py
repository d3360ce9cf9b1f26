"""Finds the page of a corpus that a link leads to. A page is known by its number in the corpus's list of URLs."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from linkscent.core.urls import UrlLookup

MAX_REDIRECTS = 10


class PageLookup:
    def __init__(self, urls: list[str], other_urls: Mapping[str, str]) -> None:
        """`other_urls` maps files and redirecting URLs to the URLs that they stand for."""
        self.urls = urls
        self.pages = pages = {url: page for page, url in enumerate(urls)}  # by exact URL
        files = {url: other for other, url in other_urls.items() if other.startswith("file:")}
        self.files = [url if url.startswith("file:") else files.get(url, "") for url in urls]  # "" for a web page
        for other, url in other_urls.items():
            for _ in range(MAX_REDIRECTS):
                url = url if url in pages else other_urls.get(url, url)
            if url in pages:
                pages.setdefault(other, pages[url])
        self._by_url = UrlLookup(pages)
        uses = Counter(map(_note_name, urls))
        self._by_name = {_note_name(url): page for page, url in enumerate(urls) if uses[_note_name(url)] == 1}
        self.page_at = lru_cache(maxsize=2**18)(self._page_at)

    def has_unique_name(self, url: str) -> bool:
        return _note_name(url) in self._by_name

    def _page_at(self, url: str) -> int | None:
        """None if the URL is outside the corpus."""
        page = self._by_url.get(url)
        if page is None and url.startswith("file:") and url.endswith(".md"):
            return self._by_name.get(_note_name(url))  # a wiki link names a note wherever it is in the folder
        return page


def _note_name(url: str) -> str:
    """macOS may store a name's accents apart from its letters, while people type them joined."""
    return unicodedata.normalize("NFC", unquote(url.rpartition("/")[2])).casefold()
