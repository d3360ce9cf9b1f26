"""The tools that work on stored pages. None makes a request."""

from functools import partial
from typing import Annotated

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from linkscent.agent.answers import MAX_TEXT_CHARACTERS, answer
from linkscent.agent.databases import AgentDatabases, NamedDatabase
from linkscent.agent.jobs import checking_arguments, run_job
from linkscent.core.records import Reading
from linkscent.core.urls import MAX_URL_LENGTH, typed_url
from linkscent.corpus.page_names import PageNames
from linkscent.corpus.reader import read_all
from linkscent.explore.query_syntax import MAX_CHARACTERS, parse_query
from linkscent.explore.search import Hit
from linkscent.linker.draft import Draft, Suggestion
from linkscent.linker.linker import load_linker
from linkscent.store import Store

MAX_DRAFT_CHARACTERS = 100_000

CollectionName = Annotated[
    str | None,
    Field(description="One that a crawl named. By default the user's library if there is one, else the latest crawl."),
]


class PageTools:
    def __init__(self, databases: AgentDatabases) -> None:
        self._databases = databases

    async def search(
        self,
        context: Context,
        query: Annotated[
            str, Field(max_length=MAX_CHARACTERS, description='Words, and perhaps "phrases", AND, OR and NOT.')
        ],
        collection: CollectionName = None,
        limit: Annotated[int, Field(ge=1, le=30, description="The most pages to return.")] = 10,
    ) -> str:
        """Search the stored pages of a collection, and return the best with a snippet of each."""
        with checking_arguments():
            database, parsed = self._databases.named(collection), parse_query(query)
        if not (parsed.phrases or parsed.condition):
            raise ToolError("The query has no words.")

        async def find() -> list[Hit]:
            await database.check()
            return await database.collection.search(query, limit=limit)

        async with database.lock:
            hits = await run_job(find, context)
        rows = ({"url": hit.url, "title": hit.title, "score": hit.score, "text": hit.snippet} for hit in hits)
        return answer(f"Pages found in {database.name}: {len(hits)}.", rows)

    async def read_page(
        self,
        context: Context,
        url: Annotated[str, Field(max_length=MAX_URL_LENGTH, description="As another tool gave it.")],
        offset: Annotated[int, Field(ge=0, description="The character to start from.")] = 0,
    ) -> str:
        """Return the main content of a stored page as Markdown. A long page comes in parts, and each answer gives the
        offset of the next.
        """
        with checking_arguments():
            url = url if self._databases.allow_files and url.startswith("file:") else typed_url(url)
        url, title, reading = await run_job(partial(_read, self._databases.with_pages(), url), context)
        text = reading.markdown or reading.text
        if offset and offset >= len(text):
            raise ToolError(f"The page has only {len(text)} characters.")
        end = _end_of_part(text, offset)
        rest = f"The next part is at offset {end}." if end < len(text) else "That is the end of the page."
        details = {"date": reading.date, "author": reading.author, "fetched": reading.fetched}
        row = {"url": url, "title": title, **details, "text": text[offset:end]}
        return answer(f"Characters {offset} to {end} of {len(text)}. {rest}", [row])

    async def suggest_links(
        self,
        context: Context,
        text: Annotated[str, Field(max_length=MAX_DRAFT_CHARACTERS, description="Markdown or plain text.")],
        collection: CollectionName = None,
        threshold: Annotated[float, Field(ge=0, le=1, description="The least probability of a link.")] = 0.5,
    ) -> str:
        """Suggest the links that an editor would add to a text, to the pages of a collection. Each has its anchor
        words, their start and end in characters, and the page's URL.
        """
        with checking_arguments():
            database = self._databases.named(collection)

        async def suggest() -> list[Suggestion]:
            # Without a path, it would count as a file of whatever site is in the current folder.
            draft = Draft(text, name="The text", path=self._databases.folder / "draft.md")
            with checking_arguments():
                _ = draft.prose
            await database.check()
            return (await load_linker(database.db)).suggest(draft, threshold=threshold)

        async with database.lock:
            links = await run_job(suggest, context)
        fields = "anchor", "start", "end", "url", "title", "score"
        rows = ({name: getattr(link, name) for name in fields} for link in links)
        return answer(f"Links to {database.name}: {len(links)}.", rows)


async def _read(databases: list[NamedDatabase], name: str) -> tuple[str, str, Reading]:
    """The page's URL, title and content, from the first database that has it."""
    for database in databases:
        await database.check()
        async with Store(database.db) as store, store.transaction():
            titles = await store.pages.titles()
            if url := PageNames(titles, await store.pages.other_urls()).find(name):
                [reading] = [it async for it in read_all(store, store.pages.stored([url]))]
                return url, titles[url], reading
    raise ToolError("That page isn't stored. To fetch it, crawl with it as the seed.")


def _end_of_part(text: str, start: int) -> int:
    """After a line, if one ends near the limit."""
    if (end := start + MAX_TEXT_CHARACTERS) >= len(text):
        return len(text)
    return text.rfind("\n", end - MAX_TEXT_CHARACTERS // 4, end) + 1 or end
