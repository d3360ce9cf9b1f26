"""What happens to a batch of responses: they are parsed, checked for an outage, recorded, and ranked."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from linkscent.core.records import Document, Page, with_reading
from linkscent.corpus.reader import read_alone
from linkscent.crawl.cookie_redirects import CookieRedirects
from linkscent.crawl.outages import OutageDetector
from linkscent.crawl.parse_queue import ResponseParser
from linkscent.crawl.request_log import RequestLog
from linkscent.store.database import Transactions

# The document of each URL: marked noindex if only its links are kept, and None after a redirect or an error.
Documents = Mapping[str, Document | None]


@dataclass
class Pipeline:
    """Each step commits before the next begins, so a run that is killed goes on from the last one."""

    transaction: Transactions
    parser: ResponseParser
    cookie_redirects: CookieRedirects
    outages: OutageDetector
    log: RequestLog
    rank: Callable[[Documents], Awaitable[list[Page]]]

    async def process_batch(self, numbers: Sequence[int]) -> list[Page]:
        """`numbers` are those of requests whose responses are in the parse queue. Returns the new and changed pages."""
        responses = await self.parser.parse(numbers)
        async with self.transaction():
            responses = await self.cookie_redirects.screen(responses)
            documents = await self.log.record(await self.outages.screen(responses))
            stored = {page.url: page async for page in self.parser.pages.stored(list(documents))}
            await self.outages.review()
        pages = await self._rank_to_the_end(documents) if documents else []
        return [with_reading(page, partial(read_alone, stored[page.url])) for page in pages]

    async def _rank_to_the_end(self, documents: Documents) -> list[Page]:
        """Even after Ctrl-C, so that every stored page has a part in the final scores."""
        ranking = asyncio.ensure_future(self.rank(documents))
        try:
            return await asyncio.shield(ranking)
        except asyncio.CancelledError:
            await ranking
            raise

    async def flush(self) -> None:
        """No more responses will come, so decide on those that are held back. Any that stand are queued again."""
        async with self.transaction():
            await self.outages.finish()
