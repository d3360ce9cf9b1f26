"""The log of how the lists of results have changed. Each entry has only the differences from the one before."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from linkscent.store.database import Table

Lists = dict[str, dict[str, str]]  # by each list's name, a value for each URL. In a difference, "" removes the URL.


class LoggedLists(NamedTuple):
    lists: Lists
    number: int  # of the last entry that went into them
    time: datetime | None  # of that entry. None if the database is older than its log, so the lists are unknown.


class ResultLog(Table):
    async def at(self, time: datetime | None = None) -> LoggedLists:
        """The lists as they stood at a time, or by default after the latest entry."""
        lists: Lists = defaultdict(dict)
        number, last = 0, utc_text(datetime.fromtimestamp(0, UTC))
        sql = "SELECT number, logged_at, differences FROM result_log WHERE logged_at <= ? ORDER BY number"
        for entry in await self._database.rows(sql, utc_text(time or datetime.max.replace(tzinfo=UTC))):
            number, last, differences = entry
            for name, values in json.loads(differences).items():
                lists[name] |= values
        for name, values in lists.items():
            lists[name] = {url: value for url, value in values.items() if value}
        return LoggedLists(lists, number, datetime.fromisoformat(last) if last else None)

    async def beginning(self) -> str | None:
        sql = "SELECT min(logged_at) FROM result_log WHERE logged_at != ''"
        return str(await self._database.value(sql) or "") or None

    async def add(self, differences: Lists, after: LoggedLists) -> bool:
        """False if another entry has come since `after`. Times increase even if a clock is behind."""
        now = datetime.now(UTC)
        time = max(now, after.time + timedelta(milliseconds=1)) if after.time else now
        sql = "INSERT INTO result_log VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
        return bool(
            await self._database.write_as_reader(sql, after.number + 1, utc_text(time), json.dumps(differences))
        )


def utc_text(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
