"""The plain calls, which the package `linkscent` gives out under these names."""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from linkscent import api
from linkscent.blocking.bridge import blocking
from linkscent.blocking.progress_line import ProgressLine
from linkscent.blocking.results import CrawlResults
from linkscent.core.database_url import Db
from linkscent.core.records import OnProgress, silent

P = ParamSpec("P")
Document = str | Path | api.Draft

_CRAWL_SUMMARY = """\
Fetch the pages about `phrase`, starting from `seeds`, store them in `db`, and return those on topic, best first.

The list has the pages of earlier runs too, so the same call gives it again, and goes on if it was interrupted. Its
`status` is the crawl's `Status`. `progress` is also called with the requests made and the budget."""


def _to_the_end(start: Callable[P, api.Crawl]) -> Callable[P, Coroutine[Any, Any, CrawlResults]]:
    """Keeps the parameters of `api.crawl`, so that they are written once."""

    @wraps(start)
    async def crawl(*arguments: P.args, **options: P.kwargs) -> CrawlResults:
        named: dict[str, Any] = options
        run, progress = start(*arguments, **options), named["progress"]
        if isinstance(progress, ProgressLine):
            progress.status = run.status
        async with run:
            async for _ in run:
                progress("Crawling", run.status.requests, run.status.max_pages)
        return CrawlResults(await api.read_pages(named["db"], phrase=(await run.check()).subject), run.status)

    _, _, keywords = (inspect.getdoc(start) or "").partition("\n")
    crawl.__doc__ = f"{_CRAWL_SUMMARY}\n{keywords}"
    vars(crawl).update(__signature__=inspect.signature(start).replace(return_annotation=CrawlResults))
    return crawl


crawl = blocking(_to_the_end(api.crawl))
export = blocking(api.export)
index = blocking(api.index)
list_crawls = blocking(api.list_crawls)
read_chunks = blocking(api.read_chunks)
read_pages = blocking(api.read_pages)
why = blocking(api.why)


@blocking
async def search(
    db: Db,
    query: str = "",
    *,
    like: str | Sequence[str] = (),
    unlike: str | Sequence[str] = (),
    method: str | None = None,
    limit: int | None = None,
    progress: OnProgress = silent,
) -> list[api.Hit]:
    """Return the best `limit` pages of `db` (10 by default) for a query, or like some pages, or both.

    `query` has words, and may have "phrases", AND, OR, NOT and brackets. `like` and `unlike` name pages by URL, file
    or title. `method` is "blend" (the default), "joint", "lsi", "bm25" or "tfidf".
    """
    return await api.Collection(db, progress).search(query, like=like, unlike=unlike, method=method, limit=limit)


@blocking
async def suggest_links(
    db: Db,
    document: Document,
    *,
    threshold: float = 0.5,
    density: float | None = None,
    further_reading: bool = False,
    progress: OnProgress = silent,
) -> list[api.Suggestion]:
    """Return the links from a document to the pages of `db`, in the order of its text.

    A string is the text itself, in Markdown or HTML, and a `Path` is a file. `threshold` is the least probability of
    a link, and `density` the most links in 100 words. With `further_reading`, related pages are listed too.
    """
    draft, linker = _draft(document), await api.load_linker(db, progress)
    return linker.suggest(draft, threshold=threshold, density=density, further_reading=further_reading)


@blocking
async def link(
    db: Db,
    document: Document,
    *,
    threshold: float = 0.5,
    density: float | None = None,
    further_reading: bool = False,
    progress: OnProgress = silent,
) -> str:
    """Return the document's text with the links of `suggest_links`, whose arguments it takes. No file changes."""
    draft, linker = _draft(document), await api.load_linker(db, progress)
    links = linker.suggest(draft, threshold=threshold, density=density, further_reading=further_reading)
    return api.add_links(draft, links)


def _draft(document: Document) -> api.Draft:
    if isinstance(document, str):
        return api.Draft.from_text(document) if document.strip() else api.Draft(document)
    return document if isinstance(document, api.Draft) else api.Draft.read(document)
