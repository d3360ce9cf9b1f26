"""Gives what `export` would write as a list: `read_pages` and `read_chunks`."""

from typing import Any, TypeVar

from linkscent.core.database_url import Db
from linkscent.core.records import Page
from linkscent.core.short_list import ShortList
from linkscent.export.changes import Removed
from linkscent.export.chunks import Chunk, check_size
from linkscent.export.filters import Day, PageFilter, Texts
from linkscent.export.query import ResultQuery, Since
from linkscent.export.rows import CHUNK_SIZE
from linkscent.store import Store

T = TypeVar("T")


class Results(ShortList[T]):
    """A list of pages or chunks.

    Attributes:
        removed: With `since`, each page or chunk to delete, as a `Removed`. Delete these before you add the list's own.
        unknown: How many pages a filter left out because their language or date is unknown.
        next_since: If `since` was a time, the time to give in the next call. Otherwise None.
    """

    removed: list[Removed]
    unknown: int
    next_since: str | None


async def read_pages(
    db: Db,
    *,
    phrase: str | None = None,
    all_pages: bool = False,
    min_score: float | None = None,
    gone: bool = False,
    include: Texts = None,
    exclude: Texts = None,
    language: Texts = None,
    from_date: Day = None,
    to_date: Day = None,
    links: bool = True,
    since: Since = None,
) -> Results[Page]:
    """Return the pages in `db` that are on topic, best first and without duplicates.

    `phrase` chooses one of the database's crawls, in any case or in part. By default it is the one that ran last. An
    earlier one has the scores that it ended with, and `list_crawls` says whether pages have come or changed since.

    `min_score` replaces the crawl's own threshold. With `all_pages`, return every stored page. With `gone`, return the
    last good copies of the pages that a refresh found gone. Without `links`, each page's `markdown` has the text of
    its links but not their addresses.

    `include` and `exclude` are regular expressions for URLs, as in `crawl`, and `language` is a code such as "en". Each
    may be a list. `from_date` and `to_date` are the first and last day of publication, or a year or month: "2024-05".

    With `since`, return only the pages that were added or changed, and the others that differ as the list's `removed`.
    It is the file of an export's `checkpoint`, or a time: a datetime, a date, or text such as "2024-05-31T09:30:00Z".
    A time without a zone is local.
    """
    wanted = PageFilter(include, exclude, language, from_date, to_date)
    query = ResultQuery(
        wanted, phrase=phrase, all_pages=all_pages, min_score=min_score, gone=gone, links=links, since=since
    )
    return await _read(db, query)


async def read_chunks(
    db: Db,
    *,
    size: int = CHUNK_SIZE,
    phrase: str | None = None,
    all_pages: bool = False,
    min_score: float | None = None,
    gone: bool = False,
    include: Texts = None,
    exclude: Texts = None,
    language: Texts = None,
    from_date: Day = None,
    to_date: Day = None,
    links: bool = True,
    since: Since = None,
) -> Results[Chunk]:
    """Return the chunks of the pages that `read_pages` lists for the same options, page by page.

    No chunk's `text` or `markdown` has more than `size` characters. If `since` is a checkpoint, chunks are compared
    one by one. If it is a time, a changed page's chunks are all removed, and added again.
    """
    check_size(size)
    wanted = PageFilter(include, exclude, language, from_date, to_date)
    query = ResultQuery(
        wanted, phrase=phrase, all_pages=all_pages, min_score=min_score, gone=gone, links=links, since=since, size=size
    )
    return await _read(db, query)


async def _read(db: Db, query: ResultQuery) -> Results[Any]:
    async with Store(db) as store, store.transaction(), query.pages(store) as pages:
        records = [record async for _, record in query.changes(pages)]
    found = Results(record for record in records if not isinstance(record, Removed))
    found.removed = [record for record in records if isinstance(record, Removed)]
    found.unknown, found.next_since = query.wanted.unknown, query.next_since
    return found
