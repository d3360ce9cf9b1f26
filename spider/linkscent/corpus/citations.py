"""The link matrix of a corpus."""

from array import array
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.arrays import Sparse
from linkscent.core.records import Document
from linkscent.core.urls import UrlLookup

MAX_TARGETS = 100_000


class Citations:
    """Collects the link matrix a page at a time. Links in boilerplate and to the page itself don't count."""

    def __init__(self, urls: Sequence[str]) -> None:
        self.urls = urls
        self.pages = UrlLookup({url: number for number, url in enumerate(urls)})
        self._columns_by_url: dict[str, int] = {}
        self._outside: list[str] = []
        self._columns, self._ends = array("i"), [0]

    def add(self, document: Document) -> None:
        cited = {self._column(link.url) for link in document.links if link.start is not None}
        self._columns.extend(sorted(cited - {len(self._ends) - 1}))
        self._ends.append(len(self._columns))

    def _column(self, url: str) -> int:
        if url not in self._columns_by_url:
            page = self.pages.get(url)
            self._columns_by_url[url] = len(self.urls) + len(self._outside) if page is None else page
            if page is None:
                self._outside.append(url)
        return self._columns_by_url[url]

    def finish(self, inlinks: bool) -> tuple[list[str], Sparse]:
        """The URLs that the columns stand for, and the (pages, those URLs) matrix."""
        pages, names = len(self.urls), [*self.urls, *self._outside]
        parts = np.ones(len(self._columns), np.float32), np.frombuffer(self._columns, np.int32), self._ends
        links = csr_array(parts, shape=(pages, len(names)))
        if inlinks:
            links = csr_array(links[:, :pages].T)
        uses = np.bincount(links.indices, minlength=links.shape[1])
        # An outside URL says something only once two pages share it.
        usable = np.flatnonzero(uses >= np.where(np.arange(len(uses)) < pages, 1, 2))
        kept = np.sort(usable[np.argsort(-uses[usable], kind="stable")][:MAX_TARGETS])
        return [names[column] for column in kept], links[:, kept]
