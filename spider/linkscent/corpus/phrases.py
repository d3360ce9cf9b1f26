"""Chooses one of a database's crawls by its phrase, and says how far its results can be trusted."""

import re
from collections.abc import Sequence

from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError, StoreError
from linkscent.store import Store
from linkscent.store.crawls import StoredCrawl
from linkscent.store.scores import Coverage

MAX_NAMED, MAX_CHARACTERS = 10, 200


async def find_crawl(store: Store, phrase: str | None) -> StoredCrawl | None:
    """The crawl that a phrase names, in any case or in part. Without one, the crawl that ran last, if there is any."""
    if not phrase or not (typed := " ".join(phrase.casefold().split())):
        return await store.crawls.latest()
    if not (crawls := await store.crawls.all()):
        raise StoreError(f"{store.location} holds no crawl, so there is no phrase to choose.")
    found = [crawl for crawl in crawls if crawl.phrase.casefold() == typed]
    found = found or [crawl for crawl in crawls if _has_words(crawl.phrase.casefold(), typed.split())]
    if not found:
        raise SettingsError(f"{store.location} has no crawl for {_quoted(phrase)}. It has {_named(crawls)}.")
    if len(found) > 1:
        raise SettingsError(f"{_quoted(phrase)} fits {_named(found)}. Give more of the phrase.")
    if not found[0].scoring:
        raise StoreError(f"{store.location} has no scores for {_named(found)}. `linkscent status` says what to do.")
    return found[0]


async def notes_on_results(db: Db, phrase: str | None) -> list[str]:
    """Whose results these are, if that isn't plain, and whether they are out of date."""
    async with Store(db) as store, store.transaction():
        if not (crawl := await find_crawl(store, phrase)):
            return []
        others, notes = [other for other in await store.crawls.all() if other.id != crawl.id], []
        if others and not phrase:
            notes.append(f"Results for {_named([crawl])}, which ran last. --phrase can choose {_named(others, 'or')}.")
        elif phrase and phrase.casefold() != crawl.phrase.casefold():
            notes.append(f"Results for {_named([crawl])}.")
        if gaps := await lasting_gaps(store, crawl):
            notes.append(f"{gaps} Crawl with that phrase again to bring its results up to date.")
        return notes


async def lasting_gaps(store: Store, crawl: StoredCrawl) -> str:
    """Those of a crawl that is running are about to be filled."""
    is_running = crawl.is_latest and await store.has_crawler()
    return "" if is_running else describe_gaps(await store.scores.coverage(crawl))


def describe_gaps(coverage: Coverage) -> str:
    """Empty if every crawled page has a score for its present content."""
    gaps = []
    if count := coverage.unscored:
        gaps.append(f"{count:,} stored {'page has' if count == 1 else 'pages have'} not been scored for this phrase")
    if count := coverage.changed:
        gaps.append(f"{count:,} {'page has' if count == 1 else 'pages have'} changed since being scored")
    return f"{', and '.join(gaps)}." if gaps else ""


def _has_words(phrase: str, words: Sequence[str]) -> bool:
    """Each must begin a word, so that "art" doesn't name "earth". In a script without spaces it may be anywhere."""
    return all(re.search(rf"(?<![a-z\d\u00c0-\u052f]){re.escape(word)}", phrase) for word in words)


def _named(crawls: Sequence[StoredCrawl], joined_by: str = "and") -> str:
    names = [_quoted(crawl.phrase) for crawl in crawls[:MAX_NAMED]]
    *others, last = names + [f"{len(crawls) - MAX_NAMED:,} more"] * (len(crawls) > MAX_NAMED)
    return f"{', '.join(others)} {joined_by} {last}" if others else last


def _quoted(phrase: str) -> str:
    return f'"{phrase[:MAX_CHARACTERS]}{"..." * (len(phrase) > MAX_CHARACTERS)}"'
