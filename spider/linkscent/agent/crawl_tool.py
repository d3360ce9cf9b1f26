"""The tool that crawls for a question, and answers with the best passages."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated

import httpx2
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from linkscent.agent.answers import Row, answer
from linkscent.agent.databases import AgentDatabases, NamedDatabase
from linkscent.agent.jobs import Progress, checking_arguments, log, run_job
from linkscent.core.errors import CrawlError
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import MAX_URL_LENGTH, typed_url
from linkscent.crawl.parse_queue import WITHOUT_SCRIPT
from linkscent.crawl.plan import Components
from linkscent.crawl.runner import Crawl, crawl_with
from linkscent.crawl.status import Status, Stop
from linkscent.export.chunks import Chunk
from linkscent.export.lists import read_chunks
from linkscent.ranking.phrase import read_phrase

DEFAULT_PAGES = 30
PASSAGE_CHARACTERS, PASSAGES_PER_PAGE = 1200, 3
_PRIVATE = re.compile(r"[\da-f.:]+(?:%\w+)? is not a public address; --allow-private permits it")

Seed = Annotated[str, Field(max_length=MAX_URL_LENGTH)]


class CrawlTool:
    """`settings` are the user's, for every crawl. Their `max_pages` is the most that the agent may ask for."""

    def __init__(
        self, databases: AgentDatabases, settings: CrawlSettings, transport: httpx2.AsyncBaseTransport | None
    ) -> None:
        self._databases, self._settings = databases, settings
        self._components = Components(transport=transport, trusts_seeds=False)
        self._turn = asyncio.Lock()  # crawls side by side wouldn't keep to a site's delay

    async def crawl(
        self,
        context: Context,
        question: Annotated[str, Field(max_length=500, description="A question or a topic, in a few plain words.")],
        seeds: Annotated[list[Seed], Field(min_length=1, max_length=20, description="The URLs to start from.")],
        max_pages: Annotated[
            int, Field(ge=1, description="The most requests, with those made before for this question and seeds.")
        ] = DEFAULT_PAGES,
        same_site: Annotated[bool, Field(description="Whether to stay on the seeds' sites.")] = False,
        refresh: Annotated[bool, Field(description="Whether to fetch stored pages again.")] = False,
        limit: Annotated[int, Field(ge=1, le=20, description="The most passages to return.")] = 8,
    ) -> str:
        """Follow the links from the seeds that are likeliest to answer a question, and return the best passages with
        their sources. This is no web search: start from pages near the answer, such as a manual's contents. A request
        takes about a second. The pages are kept as a collection for the other tools, and calling again with a higher
        max_pages goes on where the crawl stopped.
        """
        with checking_arguments():
            urls, budget = sorted({*map(typed_url, seeds)}), min(max_pages, self._settings.max_pages)
            asked = {"phrase": question, "seeds": urls, "max_pages": budget, "same_site": same_site, "refresh": refresh}
            settings = CrawlSettings.check(self._settings.model_dump(exclude_unset=True) | asked)
            read_phrase(settings.phrase)
        database = self._databases.for_crawl((*urls, same_site))
        run = crawl_with(settings, database.db, self._components)
        async with self._turn, database.lock:
            chunks = await run_job(lambda: _crawl(run, database), context, lambda: _progress(run.status))
        summary = self._summary(run.status, database)
        return answer(summary, [*_problems(run.status), *map(_passage, _best(chunks)[:limit])])

    def _summary(self, status: Status, database: NamedDatabase) -> str:
        summary = f"The crawl stopped because {status.stop}. {_counts(status)} Collection: {database.name}."
        if status.stop is Stop.BUDGET and status.max_pages < self._settings.max_pages:
            summary += f" To go on, raise max_pages, up to {self._settings.max_pages}."
        elif status.stop is Stop.BUDGET:
            summary += " That is the largest budget that the user allows."
        return summary + ("" if status.on_topic else " No page is clearly on topic, so these are only the nearest.")


async def _crawl(run: Crawl, database: NamedDatabase) -> list[Chunk]:
    try:
        async with run:
            async for _ in run:
                database.has_pages = True
    except CrawlError as error:
        log.warning("%s", error)
        raise ToolError(answer(f"No page could be read. {_counts(run.status)}", _problems(run.status))) from None
    finally:
        database.has_pages = bool(run.status.pages) if run.status.under_way else database.has_pages
        for note in run.status.notes:
            log.info("%s", note)
    return await read_chunks(database.db, size=PASSAGE_CHARACTERS, min_score=None if run.status.on_topic else 0)


def _counts(status: Status) -> str:
    return f"Requests: {status.requests}. Pages: {status.pages}. On topic: {status.on_topic}."


def _progress(status: Status) -> Progress:
    return status.requests, max(status.max_pages, status.requests), _counts(status)


def _problems(status: Status) -> Iterator[Row]:
    """Without the address that a private name has, or the advice on JavaScript, which may hold the browser's path."""
    for where, problem in status.first_problems.items():
        cause = "".join(problem.partition(WITHOUT_SCRIPT)[:2])
        yield {"url": where, "problem": _PRIVATE.sub("the address is private, and the user hasn't allowed that", cause)}


def _best(chunks: Sequence[Chunk]) -> list[Chunk]:
    """Each text once, and only a few from one page, so that there are several sources."""
    best, taken = dict[str, Chunk](), Counter[str]()
    for chunk in sorted(chunks, key=lambda it: -(it.score or 0) * (it.page_score or 0)):
        if chunk.text not in best and taken[chunk.url] < PASSAGES_PER_PAGE:
            best[chunk.text] = chunk
            taken[chunk.url] += 1
    return list(best.values())


def _passage(chunk: Chunk) -> Row:
    source = {"url": chunk.url, "title": chunk.title, "section": " > ".join(chunk.headings), "date": chunk.date}
    return source | {"fetched": chunk.fetched, "score": chunk.score, "text": chunk.text}
