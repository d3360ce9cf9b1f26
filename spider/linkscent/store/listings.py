"""Sitemaps and noindex pages, of which only the links are kept."""

import json
import zlib
from collections.abc import Iterable

from linkscent.core.records import Document, Link, Marks
from linkscent.store.database import ANY_OF, Database, listed


def listing(url: str, links: Iterable[tuple[str, str]]) -> Document:
    """From pairs of URL and anchor."""
    return Document(url, "", "", tuple(Link(to, "", anchor, None) for to, anchor in links), marks=Marks(noindex=True))


class Listings:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def put(self, document: Document) -> None:
        links = zlib.compress(json.dumps([(link.url, link.anchor) for link in document.links]).encode(), 1)
        sql = "INSERT INTO listings VALUES (?, ?) ON CONFLICT (url) DO UPDATE SET links = excluded.links"
        await self._database.rows(sql, document.url, links)

    async def remove(self, url: str) -> None:
        await self._database.rows("DELETE FROM listings WHERE url = ?", url)

    async def documents(self, urls: Iterable[str]) -> list[Document]:
        rows = await self._database.rows(f"SELECT url, links FROM listings WHERE url IN {ANY_OF}", listed(urls))
        return [listing(url, json.loads(zlib.decompress(links))) for url, links in rows]
