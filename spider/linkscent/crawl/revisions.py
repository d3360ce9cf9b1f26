"""Tells whether a page that was fetched again has the same content, so that `export --since` can pass over it."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from linkscent.core.records import Document, RawPage, Reading
from linkscent.parse.reading import read_thoroughly
from linkscent.parse.sandbox import SandboxedParser
from linkscent.store.database import Transactions
from linkscent.store.pages import CrawledPages

DAY_SECONDS = 24 * 3600

_Copy = tuple[RawPage, float]  # and when it was fetched


@dataclass
class Revisions:
    transaction: Transactions
    pages: CrawledPages
    sandbox: SandboxedParser

    async def is_same(self, page: RawPage, document: Document) -> bool:
        """Whether the page would be exported as its stored copy is. A new menu or script makes no difference."""
        async with self.transaction():
            old, old_document = await self.pages.received(page.url), await self.pages.document(page.url)
        if not old or not old_document or (old_document.title, old_document.text) != (document.title, document.text):
            return False
        new = page, time.time()
        # The day counts, since a page that shows the day of its fetching isn't dated by that.
        if (old[0], old[1] // DAY_SECONDS) == (new[0], new[1] // DAY_SECONDS):
            return True
        return await asyncio.to_thread(self._read_alike, old, new)

    def _read_alike(self, *copies: _Copy) -> bool:
        read = partial(read_thoroughly, repeated=frozenset(), links=True)
        old, new = self.sandbox.run_all([(partial(read, stored_at=when), page) for page, when in copies])
        return isinstance(old, Reading) and isinstance(new, Reading) and old._replace(fetched=new.fetched) == new
