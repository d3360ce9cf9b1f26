"""Answers that have arrived and wait to be read. Storing one is all that a request must wait for."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from linkscent.core.records import Outcome, RawPage, Result
from linkscent.store.database import ANY_OF, Database, listed
from linkscent.store.pages import stored_headers


class Received(NamedTuple):
    request: int
    outcome: Outcome
    page: RawPage  # empty unless the answer is a page. A redirect's has a location header.


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def put(self, received: Received) -> None:
        request, outcome, page = received
        row = request, outcome.status, page.url, page.content_type, json.dumps(page.headers), page.body
        sql = "INSERT INTO inbox VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        await self._database.rows(sql, *row, outcome.result, outcome.detail)

    async def sizes(self) -> list[tuple[int, int]]:
        """Each request, and the length of its body."""
        return [(row[0], row[1]) for row in await self._database.rows("SELECT request, length(body) FROM inbox")]

    async def read(self, requests: Iterable[int]) -> list[Received]:
        rows = await self._database.rows(
            f"SELECT * FROM inbox WHERE request IN {ANY_OF} ORDER BY request", listed(requests)
        )
        return [
            Received(
                request,
                Outcome(Result(result), status, detail),
                RawPage(url, body, kind, headers=stored_headers(headers)),
            )
            for request, status, url, kind, headers, body, result, detail in rows
        ]

    async def remove(self, requests: Iterable[int]) -> set[int]:
        """Returns those that were still there."""
        sql = f"DELETE FROM inbox WHERE request IN {ANY_OF} RETURNING request"
        return {request for (request,) in await self._database.rows(sql, listed(requests))}
