"""Stored pages and their links, the last good copies of those that have gone, and pages that are only links."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import ClassVar, NamedTuple

from isal import isal_zlib  # the format of zlib, three times as fast

from linkscent.core.records import MARKDOWN, Directives, Document, Headers, Heading, Link, RawPage, Result
from linkscent.store.database import ANY_OF, Database, Listed, Table
from linkscent.store.schema import LATEST_CRAWL

BATCH, BODY_BATCH = 64, 16
MARKDOWN_READING = 2  # raise it when more is read from Markdown files, so that stored ones are read again
_SAME_SINCE = "coalesce(same_since, stored_at)"


class Provenance(NamedTuple):
    source: str | None  # None for a crawled page
    file: str
    digest: str


class PageScore(NamedTuple):
    url: str
    score: float | None
    title: str
    canonical: str
    digest: str


class StoredPage(NamedTuple):
    url: str
    text: str  # of the quick reading
    stored_at: float
    body: bytes  # compressed
    content_type: str
    headers: str  # JSON
    file: str
    outline: str  # JSON

    def raw(self) -> RawPage:
        """The page as it came."""
        body, given = isal_zlib.decompress(self.body), tuple(json.loads(self.outline).get("given", {}).items())
        headers = stored_headers(self.headers)
        return RawPage(self.url, body, self.content_type, file=self.file, headers=headers, given=given)


def digest(page: RawPage) -> str:
    """Changes when the page's content does."""
    given = (pair for pair in page.given if pair[0] != "fetched")
    reading = [MARKDOWN_READING] if page.file and page.content_type == MARKDOWN else []
    described = repr((page.content_type, page.title, page.root, page.file, *given, *reading)).encode()
    return hashlib.sha256(described + page.body).hexdigest()[:32]


def _content_digest(document: Document) -> str:
    """Unlike `digest`, it stays the same if only a menu, a script or the markup changes."""
    links = [link[:3] for link in document.links if link.start is not None]
    content = json.dumps([document.title, document.headings, links]) + document.text
    return hashlib.sha256(content.encode(errors="replace")).hexdigest()[:16]


def stored_headers(stored: str) -> Headers:
    return tuple(map(tuple, json.loads(stored)))


class _PageCopies(Table):
    """A table with pages' bodies."""

    _SELECT: ClassVar[str]  # the fields of a StoredPage

    async def stored(self, urls: Sequence[str]) -> AsyncIterator[StoredPage]:
        """The pages at these URLs, in that order."""
        for first in range(0, len(urls), BODY_BATCH):
            batch = urls[first : first + BODY_BATCH]
            rows = await self._database.rows(f"{self._SELECT} WHERE url IN {ANY_OF}", Listed(batch))
            found = {row[0]: StoredPage(*row) for row in rows}
            for url in filter(found.__contains__, batch):
                yield found[url]

    async def received(self, url: str) -> tuple[RawPage, float] | None:
        """A page as it came, and when."""
        for page in map(StoredPage._make, await self._database.rows(f"{self._SELECT} WHERE url = ?", url)):
            return page.raw(), page.stored_at
        return None


class Pages(_PageCopies):
    _SELECT = "SELECT url, text, stored_at, body, content_type, headers, file, outline FROM pages"

    async def put(self, raw: RawPage, document: Document, source: str | None = None, is_same: bool = False) -> None:
        """Store a page, in place of any other at its URL. `is_same` says that the two are exported alike."""
        since = await self._database.value(f"DELETE FROM pages WHERE url = ? RETURNING {_SAME_SINCE}", raw.url)
        outline = {name: getattr(document, name) for name in ("headings", "aliases", "code")}
        outline["marks"] = document.directives
        outline["given"] = dict(raw.given)
        if any(hrefs := [link.href for link in document.links]):
            outline["hrefs"] = hrefs
        page = await self._database.value(
            """INSERT INTO pages
            (url, source, file, digest, stored_at, content_type, title, outline, text, body, headers, canonical,
            content_digest, same_since) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
            *(raw.url, source, raw.file, digest(raw), time.time(), raw.content_type, document.title),
            *(json.dumps(outline), document.text, isal_zlib.compress(raw.body, 1)),
            *(json.dumps(raw.headers), document.directives.canonical, _content_digest(document)),
            since if is_same else None,
        )
        links = [(page, position, *link[:4]) for position, link in enumerate(document.links)]
        await self._database.many("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", links)

    async def remove(self, urls: Iterable[str]) -> None:
        await self._database.rows(f"DELETE FROM pages WHERE url IN {ANY_OF}", Listed(urls))

    async def headers(self, url: str) -> Headers:
        stored = await self._database.value("SELECT headers FROM pages WHERE url = ?", url)
        return stored_headers(stored or "[]")

    async def provenance(self) -> dict[str, Provenance]:
        rows = await self._database.rows("SELECT url, source, file, digest FROM pages")
        return {url: Provenance(*rest) for url, *rest in rows}

    async def content_digests(self) -> dict[str, str]:
        return dict(await self._database.rows("SELECT url, coalesce(content_digest, digest) FROM pages"))

    async def revisions(self) -> dict[str, str]:
        """Each differs whenever its page is exported otherwise: an indexed page's digest, or a crawled one's time."""
        rows = await self._database.rows(f"SELECT url, source, digest, {_SAME_SINCE} FROM pages")
        return {url: str(since) if source is None else digest for url, source, digest, since in rows}

    async def folders(self) -> list[str]:
        """Those that pages were indexed from."""
        sources = await self._database.column("SELECT DISTINCT source FROM pages WHERE file NOT IN ('', source)")
        return [source for source in sources if source]

    async def sources(self) -> list[tuple[str, int, float]]:
        """Each file or folder that was indexed, with its number of pages and when the latest was stored."""
        sql = "SELECT source, count(*), max(stored_at) FROM pages WHERE source IS NOT NULL GROUP BY 1 ORDER BY 1"
        return await self._database.rows(sql)

    async def edition(self) -> tuple[int, float]:
        """How many pages there are, and when the latest was stored. Every write changes one, and it is cheap to ask."""
        sql = "SELECT (SELECT count(*) FROM pages), (SELECT stored_at FROM pages ORDER BY id DESC LIMIT 1)"
        [(count, latest)] = await self._database.rows(sql)
        return count, latest or 0

    async def titles(self) -> dict[str, str]:
        return dict(await self._database.rows("SELECT url, title FROM pages"))

    async def other_urls(self) -> dict[str, str]:
        """Where else a page can be addressed: its file, and URLs that redirect."""
        sql = """SELECT file, url FROM pages WHERE file NOT IN ('', url)
        UNION ALL SELECT url, redirect FROM frontier WHERE redirect IS NOT NULL"""
        return dict(await self._database.rows(sql))

    async def urls(self) -> list[str]:
        """In alphabetical order, so that a fit doesn't depend on the order of storing."""
        return await self._database.column("SELECT url FROM pages ORDER BY url")

    async def documents(self, urls: Sequence[str]) -> AsyncIterator[Document]:
        """The pages at these URLs, in that order."""
        for first in range(0, len(urls), BATCH):
            for document in await self._documents(urls[first : first + BATCH]):
                yield document

    async def _documents(self, urls: Sequence[str]) -> list[Document]:
        sql = f"SELECT id, url, title, text, outline FROM pages WHERE url IN {ANY_OF}"
        pages = await self._database.rows(sql, Listed(urls))
        links = defaultdict(list)
        sql = f"SELECT page, url, fragment, anchor, start FROM links WHERE page IN {ANY_OF} ORDER BY page, position"
        for page, *link in await self._database.rows(sql, Listed(row[0] for row in pages)):
            links[page].append(Link(*link))
        found = {}
        for page, url, title, text, stored in pages:
            outline = json.loads(stored)
            headings, code = tuple(map(Heading._make, outline["headings"])), tuple(map(tuple, outline["code"]))
            aliases, directives = tuple(outline["aliases"]), Directives(*outline.get("marks", ()))
            if hrefs := outline.get("hrefs"):
                links[page] = [link._replace(href=href) for link, href in zip(links[page], hrefs, strict=True)]
            found[url] = Document(url, title, text, tuple(links[page]), headings, aliases, code, directives)
        return [found[url] for url in urls if url in found]

    async def text(self, url: str) -> str:
        return str(await self._database.value("SELECT text FROM pages WHERE url = ?", url) or "")

    async def links_to(self, url: str, limit: int) -> list[tuple[str, str]]:
        """Other pages that link to a URL, with their anchors. This reads every link."""
        return await self._database.rows(
            """SELECT pages.url, max(anchor) FROM links JOIN pages ON pages.id = page
            WHERE links.url = ?1 AND pages.url != ?1 GROUP BY page, pages.url ORDER BY page LIMIT ?2""",
            *(url, limit),
        )


class GonePages(_PageCopies):
    _SELECT = "SELECT url, text, stored_at, body, content_type, headers, '', '{}' FROM gone_pages"

    async def keep(self, url: str) -> None:
        """Copy the crawled page at this URL, unless a better copy is kept already."""
        await self._database.rows(
            f"""INSERT INTO gone_pages (url, gone_at, crawl, score, stored_at, content_type, headers, title, text, body)
            SELECT url, ?, ({LATEST_CRAWL}), score, stored_at, content_type, headers, title, text, body
            FROM pages LEFT JOIN frontier USING (url) WHERE url = ? AND source IS NULL ON CONFLICT DO NOTHING""",
            *(time.time(), url),
        )

    async def before_replacing(self, url: str, text: str) -> None:
        """Keep the stored page if the new text is under half as long, and drop its copy if the page is back."""
        await self._database.rows("DELETE FROM gone_pages WHERE url = ? AND length(text) <= ?", url, 2 * len(text))
        if await self._database.rows("SELECT 1 FROM pages WHERE url = ? AND length(text) > ?", url, 2 * len(text)):
            await self.keep(url)

    async def behind_walls(self) -> list[str]:
        """The URLs that went since they redirect, where the redirects end at a wall that hides no stored page."""
        return await self._database.column(
            f"""WITH RECURSIVE reached (start, url) AS (
                SELECT url, redirect FROM gone_pages JOIN frontier USING (url)
                WHERE redirect IS NOT NULL AND NOT EXISTS (SELECT 1 FROM pages WHERE url = gone_pages.url)
                UNION SELECT start, redirect FROM reached JOIN frontier USING (url) WHERE redirect IS NOT NULL
            ) SELECT start FROM reached WHERE NOT EXISTS (SELECT 1 FROM pages WHERE url = reached.url)
            AND (SELECT result FROM requests WHERE url = reached.url ORDER BY id DESC LIMIT 1) = '{Result.WALL}'"""
        )

    async def restore(self, raw: RawPage, document: Document) -> None:
        """Make the kept copy the stored page again, with its time. It waits to be ranked."""
        await Pages(self._database).put(raw, document)
        kept_at = await self._database.value("DELETE FROM gone_pages WHERE url = ? RETURNING stored_at", raw.url)
        await self._database.rows("UPDATE pages SET stored_at = ? WHERE url = ?", kept_at, raw.url)
        await self._database.rows("UPDATE frontier SET state = 'fetched', redirect = NULL WHERE url = ?", raw.url)

    async def clear(self) -> int:
        """Returns how many there were."""
        return len(await self._database.rows("DELETE FROM gone_pages RETURNING 1"))


class CrawledPages:
    """What a crawl stores for a URL: a page, or only the links of a sitemap or a noindex page."""

    def __init__(self, database: Database, pages: Pages, gone: GonePages) -> None:
        self._database, self._pages, self._gone = database, pages, gone
        self.received, self.headers, self.text = pages.received, pages.headers, pages.text
        self.stored = pages.stored

    async def put(self, raw: RawPage, document: Document, is_revisit: bool, is_same: bool = False) -> None:
        if is_revisit:
            await self._database.rows("DELETE FROM listings WHERE url = ?", raw.url)
            await self._gone.before_replacing(raw.url, document.text)
        await self._pages.put(raw, document, is_same=is_same)

    async def put_links(self, url: str, links: Iterable[Link]) -> Document:
        """Returns them as a document that is marked noindex."""
        pairs = [(link.url, link.anchor) for link in links]
        sql = "INSERT INTO listings VALUES (?, ?) ON CONFLICT (url) DO UPDATE SET links = excluded.links"
        await self._database.rows(sql, url, isal_zlib.compress(json.dumps(pairs).encode(), 1))
        return _listing(url, pairs)

    async def document(self, url: str) -> Document | None:
        if await self._has_page(url):
            [document] = [found async for found in self._pages.documents([url])]
            return document
        links = await self._database.value("SELECT links FROM listings WHERE url = ?", url)
        return _listing(url, json.loads(isal_zlib.decompress(links))) if links else None

    async def first_texts(self, count: int) -> list[str]:
        return await self._database.column("SELECT text FROM pages WHERE source IS NULL ORDER BY id LIMIT ?", count)

    async def shells(self) -> set[str]:
        """The pages that are empty since their scripts weren't run. Each has a note in the frontier."""
        sql = "SELECT url FROM frontier WHERE note != '' AND EXISTS (SELECT 1 FROM pages WHERE url = frontier.url)"
        noted = self._pages.documents(await self._database.column(sql))
        return {document.url async for document in noted if document.directives.needs_script}

    async def has(self, url: str) -> bool:
        return await self._has_page(url) or bool(await self._database.rows("SELECT 1 FROM listings WHERE url = ?", url))

    async def drop(self, url: str) -> bool:
        """Returns whether there was a page, of which a copy is then kept."""
        await self._database.rows("DELETE FROM listings WHERE url = ?", url)
        await self._gone.keep(url)
        return bool(await self._database.rows("DELETE FROM pages WHERE url = ? AND source IS NULL RETURNING 1", url))

    async def _has_page(self, url: str) -> bool:
        return bool(await self._database.rows("SELECT 1 FROM pages WHERE url = ? AND source IS NULL", url))


def _listing(url: str, pairs: Iterable[tuple[str, str]]) -> Document:
    links = tuple(Link(target, "", anchor, None) for target, anchor in pairs)
    return Document(url, "", "", links, directives=Directives(noindex=True))
