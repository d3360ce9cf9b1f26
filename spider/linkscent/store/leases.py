"""What the workers of one crawl share on a server: leases on hosts, the budget, and the turn to refit.

Times are by the server's clock. While a host is leased, `ready_at` is when the lease ends plus the host's delay.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from linkscent.store.database import Table
from linkscent.store.frontier import rank_origins

_NOW = "date_part('epoch', clock_timestamp())"


class BusyHost(NamedTuple):
    host: str
    seconds: float  # until it is ready
    leased_for: float | None  # seconds so far
    gap: float


class Leases(Table):
    async def busy_hosts(self) -> list[BusyHost]:
        """The hosts that are leased, or must be left alone for now."""
        rows = await self._database.rows(
            f"""SELECT host, ready_at - now, now - leased_at, gap FROM hosts, (SELECT {_NOW} AS now) AS clock
            WHERE token IS NOT NULL OR ready_at > (SELECT {_NOW})"""
        )
        return list(map(BusyHost._make, rows))

    async def lock(self, host: str) -> int | None:
        """Hold a ready host until the transaction ends. Returns how many requests it has had; None if it is taken."""
        # The advisory lock is to an insert what SKIP LOCKED is to a row.
        sql = f"""WITH new AS (
            INSERT INTO hosts (host) SELECT ?1::text WHERE NOT EXISTS (SELECT FROM hosts WHERE host = ?1)
            AND pg_try_advisory_xact_lock(hashtextextended(?1, 0)) ON CONFLICT DO NOTHING RETURNING requests
        ), old AS (
            SELECT requests FROM hosts WHERE host = ?1 AND token IS NULL AND ready_at <= {_NOW} FOR UPDATE SKIP LOCKED
        ) SELECT * FROM new UNION ALL SELECT * FROM old"""
        requests: int | None = await self._database.value(sql, host)
        return requests

    async def lease(self, host: str, token: str, url: str | None, seconds: float) -> None:
        """For a locked host. `url` is the page to be requested; None for robots.txt."""
        sql = f"""UPDATE hosts SET token = ?, url = ?, leased_at = {_NOW}, ready_at = {_NOW} + gap + ?,
        requests = requests + ? WHERE host = ?"""
        await self._database.rows(sql, token, url, seconds, int(bool(url)), host)

    async def renew(self, leases: Iterable[tuple[float, str, str]]) -> None:
        """Each one's seconds from now, host and token."""
        sql = f"UPDATE hosts SET ready_at = {_NOW} + gap + ? WHERE host = ? AND token = ?"
        await self._database.many(sql, leases)

    async def release(self, host: str, token: str, wait: float, crawl_delay: float = 0) -> bool:
        """False if the lease has been taken away."""
        sql = f"""UPDATE hosts SET token = NULL, url = NULL, leased_at = NULL, gap = greatest(gap, ?1),
        ready_at = {_NOW} + greatest(gap, ?1, ?2) WHERE host = ?3 AND token = ?4 RETURNING 1"""
        return bool(await self._database.value(sql, float(crawl_delay), float(wait), host, token))

    async def take_back_expired(self) -> list[str]:
        """Returns the URLs that were being requested."""
        urls = await self._database.column(
            f"""UPDATE hosts SET token = NULL, leased_at = NULL WHERE host IN (
                SELECT host FROM hosts WHERE token IS NOT NULL AND ready_at <= {_NOW} FOR UPDATE SKIP LOCKED)
            RETURNING url"""
        )
        return [url for url in urls if url]

    async def is_queued(self, url: str) -> bool:
        return bool(await self._database.value("SELECT state = 'queued' FROM frontier WHERE url = ?", url))

    async def requeue(self, url: str) -> None:
        """Unless its response has been stored."""
        sql = """UPDATE frontier SET state = 'queued', attempts = attempts - 1
        WHERE url = ?1 AND state = 'leased' AND NOT EXISTS (SELECT 1 FROM parse_queue WHERE url = ?1)"""
        await self._database.rows(sql, url)
        await rank_origins(self._database, [url])

    async def has_work_in_progress(self) -> bool:
        """Whether any URL is being requested, parsed or ranked."""
        return bool(await self._database.rows("SELECT 1 FROM frontier WHERE state IN ('leased', 'fetched') LIMIT 1"))

    async def open_count(self, crawl: int, spent: int, by_host: Mapping[str, int]) -> None:
        """By the first worker, from the record of requests."""
        await self._database.rows("DELETE FROM budgets")
        await self._database.rows("INSERT INTO budgets (crawl, spent) VALUES (?, ?)", crawl, spent)
        await self._database.rows("UPDATE hosts SET requests = 0, gap = 0 WHERE requests > 0 OR gap > 0")
        sql = """INSERT INTO hosts (host, requests) VALUES (?, ?)
        ON CONFLICT (host) DO UPDATE SET requests = excluded.requests"""
        await self._database.many(sql, by_host.items())

    async def spent(self) -> int:
        return int(await self._database.value("SELECT spent FROM budgets"))

    async def spend(self, budget: int) -> int | None:
        """Take one request of the budget. Returns how many are then spent, or None if none was left."""
        sql = "UPDATE budgets SET spent = spent + 1 WHERE spent < ? RETURNING spent"
        spent: int | None = await self._database.value(sql, budget)
        return spent

    async def claim_refit(self, version: int) -> bool:
        """True for one worker only."""
        return bool(await self._database.value("UPDATE budgets SET refit = ?1 WHERE refit < ?1 RETURNING 1", version))
