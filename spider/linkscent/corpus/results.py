"""Lists a database's pages, and writes them as JSONL or CSV."""

import csv
import json
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

from linkscent.core.crawling import ON_TOPIC, Page
from linkscent.core.errors import SettingsError, StoreError
from linkscent.store import Store
from linkscent.store.pages import BATCH
from linkscent.text.duplicates import NearDuplicates

COLUMNS = ("url", "title", "score", "text")


async def read_pages(db: str | Path, *, all_pages: bool = False, min_score: float = ON_TOPIC) -> list[Page]:
    """The on-topic pages, best first and without near-duplicates; or with `all_pages`, every stored page."""
    pages: list[Page] = []
    await _each_page(db, all_pages, min_score, lambda: pages.append)
    return pages


async def export(
    db: str | Path, out: TextIO, *, format: str = "jsonl", all_pages: bool = False, min_score: float = ON_TOPIC
) -> int:
    """Write what `read_pages` lists, a page at a time. Returns how many there were."""
    writers = {"jsonl": _jsonl_writer, "csv": _csv_writer}
    if format.lower() not in writers:
        raise SettingsError(f"There is no format '{format}'. Choose {' or '.join(writers)}.")
    return await _each_page(db, all_pages, min_score, lambda: writers[format.lower()](out))


async def _each_page(
    db: str | Path, all_pages: bool, min_score: float, start: Callable[[], Callable[[Page], object]]
) -> int:
    if not 0 <= min_score <= 1:
        raise SettingsError("min-score: scores run from 0 to 1.")
    async with Store(db) as store, store.transaction():
        if not all_pages and not await store.crawls.scoring():
            raise StoreError(f"{db} holds no crawl, so there is no topic to choose pages by. --all lists every page.")
        ranking = await store.pages.ranking(None if all_pages else min_score)
        take, duplicates, taken = start(), NearDuplicates(), 0
        for first in range(0, len(ranking), BATCH):
            for page in await store.pages.read(ranking[first : first + BATCH]):
                if all_pages or duplicates.is_new(page.text or page.title):
                    take(page)
                    taken += 1
    return taken


def _cells(page: Page) -> tuple[str, str, float | None, str]:
    return page.url, page.title, None if page.score is None else round(page.score, 4), page.text


def _jsonl_writer(out: TextIO) -> Callable[[Page], object]:
    return lambda page: out.write(json.dumps(dict(zip(COLUMNS, _cells(page), strict=True))) + "\n")


def _csv_writer(out: TextIO) -> Callable[[Page], object]:
    writer = csv.writer(out)
    writer.writerow(COLUMNS)
    return lambda page: writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in _cells(page))


def _inert(cell: str) -> str:
    """A cell that a spreadsheet won't run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
