"""Finds what has changed since a time, from the database's log of its results."""

import os
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from linkscent.core.errors import SettingsError, StoreError
from linkscent.corpus.phrases import find_crawl
from linkscent.corpus.result_log import DUPLICATE, LATEST, PAGES, RESULT, unlogged
from linkscent.corpus.results import Selection, Signatures, select
from linkscent.store import Store
from linkscent.store.result_log import utc_text


class PagesSince(NamedTuple):
    selection: Selection  # only the pages that are new or may have changed
    outdated: list[str]  # the URLs whose earlier rows may no longer hold
    next_time: str


def time_of(since: str | Path | date | None) -> datetime | None:
    """None if `since` is no time, and so names a file. Without a zone, a time is local."""
    if since is None or isinstance(since, Path) or (isinstance(since, str) and os.path.lexists(since)):
        return None
    text = str(since).strip().upper()
    try:
        if ago := re.fullmatch(r"([0-9]+) (HOUR|DAY)S? AGO", text):
            return datetime.now(UTC) - timedelta(**{f"{ago[2].lower()}s": int(ago[1])})
        return datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        if isinstance(since, date):
            raise SettingsError(f"since: {since} is out of range.") from None
        return None


async def pages_since(
    store: Store,
    time: datetime,
    selection: Selection,
    signatures: Signatures,
    phrase: str | None,
    all_pages: bool,
    allows_url: Callable[[str], bool],
) -> PagesSince:
    """Call it in the transaction that made the selection."""
    then, now = await store.result_log.at(time), await store.result_log.at()
    if not then.time or not now.time:
        beginning = await store.result_log.beginning() or "its next crawl or index"
        raise StoreError(
            f"{store.location} is from an earlier release, and logs its changes only from {beginning}. "
            "Give --since an earlier JSONL export, or export everything once."
        )
    if time > max(datetime.now(UTC), now.time):
        raise SettingsError(f"since: {utc_text(time)} is in the future.")
    if await unlogged(store, now, signatures):  # no later --since could tell what this export had
        raise StoreError(
            f"The latest changes to {store.location} aren't logged yet, as when a crawl is running or was killed. "
            "Let a crawl or an index finish, or give --since a checkpoint."
        )
    if all_pages:
        listed = dict.fromkeys(then.lists[PAGES], RESULT)
    else:
        crawl = await find_crawl(store, phrase) if phrase else None
        listed = then.lists[str(crawl.id) if crawl else then.lists[LATEST].get(LATEST, "")]
    allowed = list(filter(allows_url, listed))
    unchanged = {url for url in allowed if then.lists[PAGES].get(url) == now.lists[PAGES].get(url)}
    same = {page.url for page in selection.ranking if page.url in unchanged and listed[page.url] == RESULT}
    duplicates = {url for url in allowed if listed[url] == DUPLICATE}
    if duplicates and len(allowed) < len(listed):
        # One may have stood in for a page that the filter leaves out, though not if it copies a page that is the same.
        rivals = same | (duplicates & unchanged)
        among = await select(store, signatures=signatures, phrase=phrase, allows_url=rivals.__contains__)
        duplicates &= set(among.candidates) if {page.url for page in among.ranking} == same else set()
    return PagesSince(
        selection._replace(ranking=[page for page in selection.ranking if page.url not in same]),
        [url for url in allowed if url not in same and url not in duplicates],
        utc_text(now.time),
    )
