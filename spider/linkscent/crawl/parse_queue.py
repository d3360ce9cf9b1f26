"""Responses wait here, safe in the database, to be processed in batches. That costs far less than one at a time."""

from collections import deque
from time import monotonic

from linkscent.core.records import RawPage
from linkscent.fetch.fetcher import Response
from linkscent.store.parse_queue import PendingResponse, StoredResponses

MAX_BATCH = 64
MAX_BATCH_BYTES = 2_000_000
MAX_WAIT_SECONDS = 0.5


def batch_size(pages: int, concurrency: int) -> int:
    """Small while each page changes the ranker much, and in a crawl that is to choose each link after the last page."""
    return max(1, min(pages // 4, concurrency - 2, MAX_BATCH))


class ParseQueue:
    """A response goes by the number of its request."""

    def __init__(self, stored: StoredResponses) -> None:
        self._stored = stored
        self._waiting: deque[tuple[int, int]] = deque()  # numbers, with their bodies' lengths
        self._bytes, self._since = 0, 0.0

    def __len__(self) -> int:
        return len(self._waiting)

    async def put(self, number: int, url: str, response: Response) -> None:
        headers = (("location", response.location),) if response.location else response.headers
        page = RawPage(url, response.read(), response.content_type, headers=headers)
        await self._stored.put(PendingResponse(number, response.outcome, page))
        self.add_stored(number, len(page.body))

    def add_stored(self, number: int, size: int = 0) -> None:
        """For a response that is in the database already."""
        self._since = self._since if self._waiting else monotonic()
        self._waiting.append((number, size))
        self._bytes += size

    def is_full(self, size: int) -> bool:
        return len(self._waiting) >= size or self._bytes >= MAX_BATCH_BYTES

    def is_due(self, size: int) -> bool:
        return self.is_full(size) or (bool(self._waiting) and monotonic() - self._since >= MAX_WAIT_SECONDS)

    def take(self) -> list[int]:
        """The oldest, up to a bounded number and size."""
        numbers: list[int] = []
        least_left = self._bytes - MAX_BATCH_BYTES
        while self._waiting and len(numbers) < 2 * MAX_BATCH and self._bytes > least_left:
            number, size = self._waiting.popleft()
            numbers.append(number)
            self._bytes -= size
        return numbers
