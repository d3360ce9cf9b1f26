"""Responses that have arrived and wait to be parsed. Storing one is all that its request must wait for."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from linkscent.core.records import Outcome, RawPage, Result
from linkscent.store.database import ANY_OF, Database, listed
from linkscent.store.pages import stored_headers


class PendingResponse(NamedTuple):
    number: int  # of its request, in the request log
    outcome: Outcome
    page: RawPage  # without a body unless the outcome is a page. A redirect's has a location header.


class StoredResponses:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def put(self, response: PendingResponse) -> None:
        number, outcome, page = response
        await self._database.rows(
            "INSERT INTO parse_queue VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(number, outcome.status, page.url, page.content_type, json.dumps(page.headers), page.body),
            *(outcome.result, outcome.detail),
        )

    async def sizes(self) -> dict[int, int]:
        """The length of each body, by the number of its request."""
        return {row[0]: row[1] for row in await self._database.rows("SELECT request, length(body) FROM parse_queue")}

    async def read(self, numbers: Iterable[int]) -> list[PendingResponse]:
        sql = f"SELECT * FROM parse_queue WHERE request IN {ANY_OF} ORDER BY request"
        responses = []
        for number, status, url, kind, headers, body, result, detail in await self._database.rows(sql, listed(numbers)):
            page = RawPage(url, body, kind, headers=stored_headers(headers))
            responses.append(PendingResponse(number, Outcome(Result(result), status, detail), page))
        return responses

    async def remove(self, numbers: Iterable[int]) -> set[int]:
        """Returns those that were still there."""
        sql = f"DELETE FROM parse_queue WHERE request IN {ANY_OF} RETURNING request"
        return {number for (number,) in await self._database.rows(sql, listed(numbers))}
