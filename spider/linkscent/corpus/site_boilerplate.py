"""Finds the blocks of text that a site repeats on page after page, which no single page reveals as boilerplate."""

from collections import Counter, defaultdict

from linkscent.core.urls import origin_of
from linkscent.parse.article import block_hash
from linkscent.store import Store

MAX_SAMPLE = 100  # pages of a site
MIN_PAGES = 5
MIN_SHARE = 0.5


class SiteBoilerplate:
    """Reads a sample of a site's stored pages when it is first asked about one of them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._pages: dict[str, list[str]] = defaultdict(list)
        self._repeated: dict[str, frozenset[int]] = {}

    async def repeated(self, url: str, text: str) -> frozenset[int]:
        """For `read_article`: the hashes of the blocks in a page's stored text that its site repeats."""
        if not self._pages:
            for stored in await self._store.pages.urls():
                self._pages[origin_of(stored)].append(stored)
        if (site := origin_of(url)) not in self._repeated:
            urls = self._pages[site]
            sample = urls[:: len(urls) // MAX_SAMPLE + 1]
            counts: Counter[int] = Counter()
            for other in sample:
                counts.update(_hashes(await self._store.pages.text(other)))
            least = max(MIN_PAGES, MIN_SHARE * len(sample))
            self._repeated[site] = frozenset(block for block, count in counts.items() if count >= least)
        return self._repeated[site] & _hashes(text)


def _hashes(text: str) -> set[int]:
    return set(map(block_hash, text.split("\n\n")))
