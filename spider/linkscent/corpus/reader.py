"""Gives stored pages their thorough reading, in the sandbox: many in batches on several cores, or one on demand."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence, Set
from contextlib import ExitStack
from functools import partial
from itertools import cycle

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import Reading
from linkscent.corpus.site_boilerplate import SiteBoilerplate
from linkscent.parse.reading import read_plainly, read_thoroughly
from linkscent.parse.sandbox import SandboxedParser
from linkscent.store import Store
from linkscent.store.pages import StoredPage

MAX_SANDBOXES = 4
MAX_BATCH, MAX_BATCH_BYTES = 64, 500_000  # as stored, which is compressed

Batch = list[tuple[StoredPage, Set[int]]]  # each page with the blocks that its site repeats


async def read_all(store: Store, pages: AsyncIterator[StoredPage], *, links: bool = True) -> AsyncGenerator[Reading]:
    """The reading of each page, in order. Only a few batches are in memory at once."""
    running: deque[asyncio.Future[list[Reading]]] = deque()
    with ExitStack() as stack:
        parsers = [stack.enter_context(SandboxedParser()) for _ in range(min(os.cpu_count() or 1, MAX_SANDBOXES))]
        next_parser, loop = cycle(parsers), asyncio.get_running_loop()
        async for batch in _batches(store, pages):
            running.append(loop.run_in_executor(None, _read_batch, next(next_parser), batch, links))
            if len(running) > len(parsers):
                for reading in await running.popleft():
                    yield reading
        while running:
            for reading in await running.popleft():
                yield reading


def read_alone(page: StoredPage) -> Reading:
    """It blocks, and it needs no database. So it can't tell what the page's site repeats."""
    with SandboxedParser() as parser:
        return _read_batch(parser, [(page, frozenset())], links=True)[0]


async def _batches(store: Store, pages: AsyncIterator[StoredPage]) -> AsyncIterator[Batch]:
    boilerplate, batch, size = SiteBoilerplate(store), Batch(), 0
    async for page in pages:
        batch.append((page, await boilerplate.repeated(page.url, page.text)))
        size += len(page.body) + len(page.text)
        if len(batch) == MAX_BATCH or size >= MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _read_batch(parser: SandboxedParser, batch: Sequence[tuple[StoredPage, Set[int]]], links: bool) -> list[Reading]:
    jobs = [
        (partial(read_thoroughly, stored_at=page.stored_at, repeated=repeated, links=links), page.raw())
        for page, repeated in batch
    ]
    return [_or_plain(page, result) for (page, _), result in zip(batch, parser.run_all(jobs), strict=True)]


def _or_plain(page: StoredPage, result: Reading | UnreadablePageError) -> Reading:
    if isinstance(result, UnreadablePageError) or (page.text and not result.text):
        return read_plainly(page.raw(), stored_at=page.stored_at, text=page.text)
    return result
