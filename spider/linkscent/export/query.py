"""Which pages or chunks to take from a database. `export`, `read_pages` and `read_chunks` all ask in this way."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from datetime import date
from pathlib import Path

from linkscent.core.errors import SettingsError
from linkscent.core.records import OnProgress, Page, silent
from linkscent.corpus.results import Signatures, results, select
from linkscent.export.changes import Change, Comparison, Removed, read_checkpoint
from linkscent.export.chunks import Chunk, chunk_pages
from linkscent.export.filters import PageFilter
from linkscent.export.rows import CHUNK_COLUMNS, PAGE_COLUMNS
from linkscent.export.since import pages_since, time_of
from linkscent.store import Store

Since = str | Path | date | None


class ResultQuery:
    """It has the options of `export`, and runs once. With a `size`, its records are chunks."""

    def __init__(
        self,
        wanted: PageFilter,
        *,
        phrase: str | None,
        all_pages: bool,
        min_score: float | None,
        gone: bool,
        links: bool,
        since: Since,
        size: int | None = None,
        rescored: bool = False,
        saves_checkpoint: bool = False,
    ) -> None:
        self._time = time_of(since)
        if self._time and (gone or rescored or min_score is not None or saves_checkpoint):
            raise SettingsError(
                "With --gone, --min-score, --rescored or --checkpoint, --since takes a file, not a time."
            )
        self._phrase, self._all_pages, self._min_score, self._gone = phrase, all_pages, min_score, gone
        self._links, self._size = links, size
        self._outdated: list[str] = []
        self._cues: Mapping[str, float] = {}
        self.wanted, self.columns = wanted, CHUNK_COLUMNS if size else PAGE_COLUMNS
        earlier = None if since is None else {} if self._time else read_checkpoint(Path(str(since)), self.columns)
        self.comparison = Comparison(earlier, self.columns, rescored, saves_checkpoint)
        self.next_since: str | None = None

    @asynccontextmanager
    async def pages(
        self, store: Store, needs_text: bool = True, progress: OnProgress = silent
    ) -> AsyncIterator[AsyncIterator[Page]]:
        """Best first. Use it in a transaction."""
        signatures, allows_url = Signatures(), self.wanted.allows_url
        selection = await select(
            store, self._all_pages, self._min_score, self._gone, signatures, self._phrase, allows_url
        )
        if self._time:
            selection, self._outdated, self.next_since = await pages_since(
                store, self._time, selection, signatures, self._phrase, self._all_pages, allows_url
            )
        del signatures  # they are large
        self._cues, quick = selection.cues, not (needs_text or self.wanted.needs_details)
        async with aclosing(results(store, selection, links=self._links, quick=quick, progress=progress)) as read:
            yield self.wanted.by_details(read)

    def changes(self, pages: AsyncIterator[Page]) -> AsyncGenerator[tuple[Change, Page | Chunk | Removed]]:
        """Without `since`, every record counts as added."""
        records: AsyncIterator[Page | Chunk] = chunk_pages(pages, self._size, self._cues) if self._size else pages
        return self.comparison.changes(records, self._outdated)
