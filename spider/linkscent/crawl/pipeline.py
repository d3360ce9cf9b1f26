"""What happens to a batch of responses: they are parsed, checked for an outage, recorded, and ranked."""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from linkscent.core.records import Document, Page
from linkscent.crawl.outages import OutageDetector
from linkscent.crawl.request_log import RequestLog
from linkscent.crawl.response_parser import ResponseParser
from linkscent.store.database import Transactions

# The document of each URL: marked noindex if only its links are kept, and None after a redirect or an error.
Documents = Mapping[str, Document | None]


class Pipeline:
    """Each step commits before the next begins, so a run that is killed goes on from the last one."""

    def __init__(
        self,
        transaction: Transactions,
        parser: ResponseParser,
        outages: OutageDetector,
        log: RequestLog,
        rank: Callable[[Documents], Awaitable[list[Page]]],
    ) -> None:
        self._transaction, self._parser, self._outages, self._log, self._rank = transaction, parser, outages, log, rank

    async def process_batch(self, numbers: Sequence[int]) -> list[Page]:
        """`numbers` are those of requests whose responses are in the parse queue. Returns the new and changed pages."""
        responses = await self._parser.parse(numbers)
        async with self._transaction():
            documents = await self._log.record(await self._outages.screen(responses))
            await self._outages.review()
        return await self._rank(documents) if documents else []

    async def flush(self) -> None:
        """No more responses will come, so decide on those that are held back. Any that stand are queued again."""
        async with self._transaction():
            await self._outages.finish()
