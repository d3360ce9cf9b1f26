"""Finds the blocks of text that a site repeats on page after page, which no single page reveals as boilerplate."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from linkscent.core.urls import origin_of
from linkscent.parse.blocks import block_hash
from linkscent.store import Store

MAX_SAMPLE = 100  # pages of a site
MAX_BLOCKS = 5000  # of a page
MIN_PAGES, MIN_SHARE = 5, 0.3  # of the sample's distinct pages, for a block to count as repeated
MIN_OWN_SHARE = 0.25  # of a distinct page's text, which no other page of the sample has

# By site: the URLs and digests of its sample, and the blocks that those repeat
SiteSamples = dict[str, tuple[list[tuple[str, str]], frozenset[int]]]


class SiteBoilerplate:
    """Reads a sample of a site's stored pages when it is first asked about one. A site is an origin or a folder."""

    def __init__(self, store: Store, samples: SiteSamples | None = None) -> None:
        """`samples` is a cache, which may outlast changes to the pages."""
        self._store, self._samples = store, {} if samples is None else samples
        self._folders: dict[str, str] = {}  # by the URLs of their files
        self._pages: dict[str, list[tuple[str, str]]] = defaultdict(list)  # URLs and digests
        self._repeated: dict[str, frozenset[int]] = {}

    async def repeated(self, url: str, text: str) -> frozenset[int]:
        """For `read_article`: the hashes of the blocks in a page's stored text that its site repeats."""
        on_site = await self.of_site(url)
        return on_site and on_site.intersection(_blocks(text))

    async def of_site(self, url: str) -> frozenset[int]:
        """The hashes of all the blocks that a page's site repeats."""
        if not self._pages:
            for stored, (source, _, digest) in (await self._store.pages.provenance()).items():
                if source and stored.startswith("file:"):
                    self._folders[stored] = source
                self._pages[self._site(stored)].append((stored, digest))
        site = self._site(url)
        if len(pages := self._pages.get(site, [])) < MIN_PAGES:
            return frozenset()
        if site not in self._repeated:
            sample = sorted(pages)[:: -(-len(pages) // MAX_SAMPLE)]
            if site not in self._samples or self._samples[site][0] != sample:
                blocks = [_blocks(await self._store.pages.text(it)) for it, _ in sample]
                self._samples[site] = sample, _repeated_blocks(blocks)
            self._repeated[site] = self._samples[site][1]
        return self._repeated[site]

    def _site(self, url: str) -> str:
        return self._folders.get(url) or origin_of(url)


def _repeated_blocks(pages: Iterable[dict[int, int]]) -> frozenset[int]:
    """Only pages with text of their own count, so copies of an article and lists of teasers repeat nothing."""
    unequal = {frozenset(page): page for page in pages}.values()
    everywhere = Counter(block for page in unequal for block in page)
    distinct = [
        page
        for page in unequal
        if sum(length for block, length in page.items() if everywhere[block] == 1) > MIN_OWN_SHARE * sum(page.values())
    ]
    least = max(MIN_PAGES, MIN_SHARE * len(distinct))
    return frozenset(
        block for block, count in Counter(it for page in distinct for it in page).items() if count >= least
    )


def _blocks(text: str) -> dict[int, int]:
    """The length of each, by its hash."""
    return {block_hash(block): len(block) for block in text.split("\n\n", MAX_BLOCKS)}
