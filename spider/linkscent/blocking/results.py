"""The lists that plain calls return."""

from collections.abc import Iterable
from typing import TypeVar

from linkscent.core.records import Page
from linkscent.crawl.status import Status

T = TypeVar("T")

MAX_SHOWN = 10


class Results(list[T]):
    """A list that shows only its first few items, so that it doesn't flood a notebook."""

    def __repr__(self) -> str:
        rest = [f"...and {len(self) - MAX_SHOWN:,} more"] if len(self) > MAX_SHOWN else []
        return "[" + ",\n ".join([*map(repr, self[:MAX_SHOWN]), *rest]) + "]"


class CrawlResults(Results[Page]):
    """A list of a crawl's on-topic pages, best first. Its `status` has the counts, and says why the crawl stopped."""

    def __init__(self, pages: Iterable[Page], status: Status) -> None:
        super().__init__(pages)
        self.status = status
