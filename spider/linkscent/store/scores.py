"""Each crawl's scores. The latest crawl's are in the frontier, and are copied here when another takes that over."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from linkscent.core.records import Relevance, ScoreExplanation
from linkscent.store.crawls import StoredCrawl
from linkscent.store.database import ANY_OF, Listed, Table
from linkscent.store.frontier import FrontierEntry, unpack_parts
from linkscent.store.pages import PageScore
from linkscent.store.schema import LATEST_CRAWL

_COLUMNS = "score, page_topic, page_words, page_meaning, score_explanation, parts, link_features"


class Coverage(NamedTuple):
    """How a crawl's scores fit the pages that are stored now."""

    scored: int
    changed: int  # of those, since they were scored
    unscored: int  # crawled pages that have no score


class CrawlScores(Table):
    async def keep_latest(self, unless: int) -> None:
        """Copy the latest crawl's, unless it is that one. Those of pages that have gone stay with their last copies."""
        if (crawl := await self._database.value(LATEST_CRAWL)) in (None, unless):
            return
        await self._database.rows(
            """DELETE FROM kept_scores WHERE crawl = ?
            AND (url IN (SELECT url FROM pages) OR url NOT IN (SELECT url FROM gone_pages))""",
            crawl,
        )
        await self._database.rows(
            f"""INSERT INTO kept_scores (crawl, url, digest, {_COLUMNS})
            SELECT ?, url, CASE state WHEN 'fetched' THEN '' ELSE digest END, {_COLUMNS}
            FROM pages JOIN frontier USING (url) WHERE score IS NOT NULL""",
            crawl,
        )

    async def ranking(
        self, crawl: StoredCrawl | None, min_score: float | None, verdicts: Mapping[str, bool]
    ) -> list[PageScore]:
        """Best first. A verdict makes a page's score 1 or 0. Without `min_score`, unscored pages come last."""
        good, bad = (Listed(url for url, verdict in verdicts.items() if verdict is wanted) for wanted in (True, False))
        rows = await self._database.rows(
            f"""SELECT * FROM (
                SELECT pages.url,
                CASE WHEN pages.url IN {ANY_OF} THEN 1.0 WHEN pages.url IN {ANY_OF} THEN 0.0 ELSE score END AS standing,
                title, canonical, pages.digest FROM pages LEFT JOIN {_scores(crawl)}
            ) AS scored WHERE coalesce(standing, -1) >= ? ORDER BY standing DESC NULLS LAST, url""",
            *(good, bad, -1.0 if min_score is None else min_score),
        )
        return list(map(PageScore._make, rows))

    async def gone_ranking(self, crawl: StoredCrawl | None) -> list[PageScore]:
        """Best first, by the scores that they had in this crawl."""
        rows = await self._database.rows(
            """SELECT gone.url, CASE gone.crawl WHEN ?1 THEN gone.score ELSE kept.score END AS standing, title, '', ''
            FROM gone_pages AS gone LEFT JOIN kept_scores AS kept ON kept.crawl = ?1 AND kept.url = gone.url
            ORDER BY standing DESC NULLS LAST, gone.url""",
            crawl.id if crawl else 0,
        )
        return list(map(PageScore._make, rows))

    async def coverage(self, crawl: StoredCrawl) -> Coverage:
        [counts] = await self._database.rows(
            f"""SELECT count(score), count(score) FILTER (WHERE {_has_changed(crawl)}),
            count(*) FILTER (WHERE score IS NULL AND source IS NULL) FROM pages LEFT JOIN {_scores(crawl)}"""
        )
        return Coverage(*counts)

    async def explanation(self, crawl: StoredCrawl, url: str) -> ScoreExplanation:
        """Empty unless the page's score is from when all pages were scored together."""
        sql = f"SELECT score_explanation FROM pages JOIN {_scores(crawl)} WHERE pages.url = ?"
        stored = await self._database.value(sql, url)
        return ScoreExplanation(*json.loads(stored)) if stored else ScoreExplanation({}, [])

    async def has_changed(self, crawl: StoredCrawl, url: str) -> bool:
        """Whether the page was replaced after it was scored."""
        sql = f"SELECT score IS NOT NULL AND {_has_changed(crawl)} FROM pages JOIN {_scores(crawl)} WHERE pages.url = ?"
        return bool(await self._database.value(sql, url))

    async def as_seen_by(self, crawl: StoredCrawl, entry: FrontierEntry) -> FrontierEntry:
        """With the score and the priority that it has in this crawl."""
        if crawl.is_latest:
            return entry
        sql = f"SELECT {_COLUMNS} FROM pages JOIN {_scores(crawl)} WHERE pages.url = ?"
        relevance, parts, features = None, b"", b""
        if rows := await self._database.rows(sql, entry.request.url):
            relevance, (parts, features) = Relevance(*rows[0][:4]), rows[0][5:]
        request = replace(entry.request, parts=unpack_parts(parts), link_features=features)
        return replace(entry, request=request, relevance=relevance)


def _scores(crawl: StoredCrawl | None) -> str:
    """What to join `pages` with."""
    if not crawl or crawl.is_latest:
        return "frontier ON frontier.url = pages.url"
    return f"kept_scores AS kept ON kept.crawl = {crawl.id:d} AND kept.url = pages.url"


def _has_changed(crawl: StoredCrawl) -> str:
    return "state = 'fetched'" if crawl.is_latest else "kept.digest != pages.digest"
