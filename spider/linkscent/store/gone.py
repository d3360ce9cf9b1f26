"""The last good copy of each page that has gone from its site, or has lost most of its text."""

import time

from isal import isal_zlib

from linkscent.core.records import RawPage
from linkscent.store.database import Database
from linkscent.store.pages import Ranked, stored_headers


class GonePages:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def keep(self, url: str) -> None:
        """Copy the crawled page at this URL, unless a better copy is kept already."""
        await self._database.rows(
            """INSERT INTO gone_pages (url, gone_at, score, stored_at, content_type, headers, title, text, body)
            SELECT url, ?, score, stored_at, content_type, headers, title, text, body
            FROM pages LEFT JOIN frontier USING (url) WHERE url = ? AND source IS NULL ON CONFLICT DO NOTHING""",
            *(time.time(), url),
        )

    async def before_replacing(self, url: str, text: str) -> None:
        """Keep the stored page if the new text is under half as long, and drop its copy if the page is back."""
        await self._database.rows("DELETE FROM gone_pages WHERE url = ? AND length(text) <= ?", url, 2 * len(text))
        if await self._database.rows("SELECT 1 FROM pages WHERE url = ? AND length(text) > ?", url, 2 * len(text)):
            await self.keep(url)

    async def ranking(self) -> list[Ranked]:
        """Best first, by the scores that they had."""
        sql = "SELECT url, score, title, '' FROM gone_pages ORDER BY score DESC NULLS LAST, url"
        return list(map(Ranked._make, await self._database.rows(sql)))

    async def text(self, url: str) -> str:
        return str(await self._database.value("SELECT text FROM gone_pages WHERE url = ?", url) or "")

    async def received(self, url: str) -> tuple[RawPage, float] | None:
        """A page as it came, and when."""
        sql = "SELECT body, content_type, headers, stored_at FROM gone_pages WHERE url = ?"
        for body, content_type, headers, when in await self._database.rows(sql, url):
            return RawPage(url, isal_zlib.decompress(body), content_type, headers=stored_headers(headers)), when
        return None

    async def clear(self) -> int:
        """Returns how many there were."""
        return len(await self._database.rows("DELETE FROM gone_pages RETURNING 1"))
