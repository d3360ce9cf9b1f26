"""What the plain call `crawl` returns."""

from collections.abc import Iterable

from linkscent.core.records import Page
from linkscent.core.short_list import ShortList
from linkscent.crawl.status import Status


class CrawlResults(ShortList[Page]):
    """A list of a crawl's on-topic pages, best first. Its `status` has the counts, and says why the crawl stopped."""

    def __init__(self, pages: Iterable[Page], status: Status) -> None:
        super().__init__(pages)
        self.status = status
