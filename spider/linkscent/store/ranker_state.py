"""What the ranker has worked out: scores, rewards, priorities, and the features that they came from."""

import json
import math
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import NamedTuple

from isal import isal_zlib

from linkscent.core.records import Relevance, RequestKind, ScoreExplanation
from linkscent.store.database import ANY_OF, Listed, Table
from linkscent.store.frontier import ANSWERED, pack_parts, rank_origins

SCAN_BATCH = 5000
# Retries and other kinds of request keep the place that they were given.
_QUEUED_LINKS = f"""SELECT id, priority, link_features FROM frontier
WHERE state = 'queued' AND attempts = 0 AND length(link_features) > 0 AND kind = {RequestKind.LINK}"""


class RankedUrl(NamedTuple):
    url: str
    note: str
    reward: float | None = None  # None for a redirect
    relevance: Relevance | None = None  # None unless it gave a page


class QueuedLink(NamedTuple):
    id: int
    priority: float
    features: bytes


class HistoryRow(NamedTuple):
    number: int
    url: str
    score: float | None  # None once a refresh has dropped the page
    reward: float | None
    features: bytes


class RankerState(Table):
    async def unranked(self) -> list[tuple[str, str | None]]:
        """The URLs that are recorded and not yet ranked, with their parents, in the order they were first requested."""
        return await self._database.rows(
            """SELECT url, parent FROM frontier WHERE state = 'fetched'
            ORDER BY (SELECT min(id) FROM requests WHERE requests.url = frontier.url)"""
        )

    async def save_results(self, results: Iterable[RankedUrl], revised: Mapping[str, tuple[float, float]]) -> None:
        """`revised` has the new scores and rewards of earlier pages."""
        await self._database.many(
            """UPDATE frontier SET state = 'done', score = ?, page_topic = ?, page_words = ?, page_meaning = ?,
            reward = ?, note = ?, score_explanation = NULL WHERE url = ?""",
            [
                (*((it.score, it.topic, it.words, it.meaning) if it else [None] * 4), reward, note, url)
                for url, note, reward, it in results
            ],
        )
        sql = "UPDATE frontier SET score = ?, reward = ?, score_explanation = NULL WHERE url = ?"
        await self._database.many(sql, [(*values, url) for url, values in revised.items()])

    async def save_scores(self, scores: Iterable[tuple[str, float, ScoreExplanation]]) -> None:
        sql = "UPDATE frontier SET score = ?, score_explanation = ? WHERE url = ?"
        await self._database.many(sql, [(score, json.dumps(why), url) for url, score, why in scores])

    async def count_pages(self, threshold: float, verdicts: Mapping[str, bool]) -> tuple[int, int, int]:
        """The fields of `HarvestCounts`: the scored pages, the candidates and the finds."""
        [(pages, candidates, finds)] = await self._database.rows(
            f"""SELECT count(score),
            count(score) FILTER (WHERE CASE WHEN url IN {ANY_OF} THEN url IN {ANY_OF} ELSE score >= ? END),
            count(score) FILTER (WHERE score >= ? AND reward > 0) FROM frontier""",
            *(Listed(verdicts), Listed(url for url in verdicts if verdicts[url]), threshold, threshold),
        )
        return pages, candidates, finds

    async def final_scores(self) -> dict[str, float]:
        """Those that have stood since all pages were last scored together."""
        return dict(await self._database.rows("SELECT url, score FROM frontier WHERE score_explanation IS NOT NULL"))

    async def add_history(self, last_number: int, pages: Sequence[tuple[str, bytes]]) -> None:
        """Pairs of URL and features, numbered up to `last_number`."""
        numbered = enumerate(pages, last_number - len(pages) + 1)
        rows = [(number, url, isal_zlib.compress(features, 1)) for number, (url, features) in numbered]
        await self._database.many("INSERT INTO page_features VALUES (?, ?, ?)", rows)

    async def history(self, limit: int, after: int = 0) -> list[HistoryRow]:
        """The latest pages, oldest first."""
        sql = """SELECT number, url, score, reward, content FROM page_features LEFT JOIN frontier USING (url)
        WHERE number > ? ORDER BY number DESC LIMIT ?"""
        rows = await self._database.rows(sql, after, limit)
        return [HistoryRow._make([*row, isal_zlib.decompress(content)]) for *row, content in reversed(rows)]

    async def scored_pages(self) -> dict[str, int]:
        """The number of each one's features. Those of copies that a refresh has replaced are deleted."""
        rows = await self._database.rows(
            "SELECT url, number FROM page_features JOIN frontier USING (url) WHERE score IS NOT NULL ORDER BY number"
        )
        latest: dict[str, int] = dict(rows)
        replaced = Listed(number for url, number in rows if number != latest[url])
        await self._database.rows(f"DELETE FROM page_features WHERE number IN {ANY_OF}", replaced)
        return latest

    async def page_features(self, numbers: Sequence[int]) -> list[bytes]:
        sql = f"SELECT number, content FROM page_features WHERE number IN {ANY_OF}"
        found: dict[int, bytes] = dict(await self._database.rows(sql, Listed(numbers)))
        return [isal_zlib.decompress(found[number]) for number in numbers]

    async def link_features(self, after_id: int = 0) -> AsyncIterator[list[tuple[bytes, float | None]]]:
        """The features and the reward of every URL that was found after that one, in batches."""
        sql = "SELECT id, link_features, reward FROM frontier WHERE id > ? ORDER BY id LIMIT ?"
        while rows := await self._database.rows(sql, after_id, SCAN_BATCH):
            yield [(features, reward) for _, features, reward in rows]
            after_id = rows[-1][0]

    async def last_url_id(self) -> int:
        return int(await self._database.value("SELECT coalesce(max(id), 0) FROM frontier"))

    async def best_links(self, limit: int) -> list[QueuedLink]:
        rows = await self._database.rows(f"{_QUEUED_LINKS} ORDER BY priority DESC LIMIT ?", limit)
        return list(map(QueuedLink._make, rows))

    async def best_priorities(self, limit: int) -> list[float]:
        sql = f"SELECT priority FROM ({_QUEUED_LINKS} ORDER BY priority DESC LIMIT ?) AS best ORDER BY priority DESC"
        return await self._database.column(sql, limit)

    async def chosen_priorities(self) -> dict[str, float]:
        """Those that the links had when they were requested."""
        sql = f"""SELECT url, priority FROM frontier
        WHERE state = 'done' AND length(link_features) > 0 AND kind = {RequestKind.LINK}"""
        return dict(await self._database.rows(sql))

    async def new_link_counts(self) -> dict[str, float]:
        """How many URLs each one added to the frontier. The parent of a sitemap that waits has no known limit."""
        rows = await self._database.rows(
            """SELECT parent, count(*), count(*) FILTER (WHERE sitemap AND state = 'queued') FROM frontier
            WHERE parent IS NOT NULL GROUP BY parent"""
        )
        return {parent: math.inf if sitemaps else count for parent, count, sitemaps in rows}

    async def links_after(self, after_id: int, limit: int) -> list[QueuedLink]:
        """In the order found."""
        rows = await self._database.rows(f"{_QUEUED_LINKS} AND id > ? ORDER BY id LIMIT ?", after_id, limit)
        return list(map(QueuedLink._make, rows))

    async def set_priorities(self, parts_by_id: Mapping[int, Sequence[float]]) -> None:
        await self._database.many(
            "UPDATE frontier SET priority = ?, parts = ? WHERE id = ?",
            [(sum(parts), pack_parts(parts), number) for number, parts in parts_by_id.items()],
        )
        sql = f"SELECT DISTINCT origin FROM frontier WHERE id IN {ANY_OF}"
        origins = await self._database.column(sql, Listed(parts_by_id))
        await rank_origins(self._database, (f"{origin}/" for origin in origins))

    async def reset(self, keep_answered: bool) -> None:
        """Forget the queue and all that was learned, so that both can be worked out afresh from the stored pages."""
        answered = f"state IN ('done', 'fetched') OR {ANSWERED}"
        await self._database.rows("DELETE FROM origins")
        await self._database.rows("DELETE FROM page_features")
        await self._database.rows("DELETE FROM model_files WHERE model = 'crawl'")
        await self._database.rows(f"DELETE FROM frontier WHERE NOT (? AND ({answered}))", keep_answered)
        await self._database.rows(
            f"""UPDATE frontier SET state = 'fetched', kind = {RequestKind.LINK}, priority = 0,
            link_features = ?1, parts = ?1, reward = NULL, score = NULL, score_explanation = NULL""",
            b"",
        )
