"""Narrows an export by URL, language and day of publication."""

import re
from calendar import monthrange
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from datetime import date

from linkscent.core.errors import SettingsError
from linkscent.core.records import Page
from linkscent.core.settings import url_pattern

Texts = str | Sequence[str] | None
Day = str | date | None

_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9]{2,8})*")
_PERIOD = re.compile(r"([0-9]{4})(?:-([0-9]{1,2})(?:-([0-9]{1,2}))?)?")


class PageFilter:
    def __init__(self, include: Texts, exclude: Texts, language: Texts, from_date: Day, to_date: Day) -> None:
        self._include, self._exclude = _patterns("include", include), _patterns("exclude", exclude)
        self._languages = {_language(code) for codes in _listed(language) for code in codes.split(",")}
        self._first = None if from_date is None else _period("from-date", from_date)[0]
        self._last = None if to_date is None else _period("to-date", to_date)[1]
        if self._first and self._last and self._first > self._last:
            raise SettingsError(f"--from-date {from_date} is after --to-date {to_date}.")
        self.needs_details = bool(self._languages or self._first or self._last)
        self.unknown = 0  # the pages that were left out only for lack of a language or a date

    def allows_url(self, url: str) -> bool:
        included = not self._include or any(pattern.search(url) for pattern in self._include)
        return included and not any(pattern.search(url) for pattern in self._exclude)

    async def by_details(self, pages: AsyncIterator[Page]) -> AsyncGenerator[Page]:
        """The pages whose language and date pass."""
        async for page in pages:
            verdicts: list[bool | None] = []
            if self._languages:
                verdicts.append(page.language in self._languages if page.language else None)
            if self._first or self._last:
                day = page.date
                verdicts.append((self._first or day) <= day <= (self._last or day) if day else None)
            if all(verdicts):
                yield page
            elif False not in verdicts:
                self.unknown += 1


def _listed(texts: Texts) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts or ()


def _patterns(option: str, patterns: Texts) -> list[re.Pattern[str]]:
    try:
        return [url_pattern(pattern) for pattern in _listed(patterns)]
    except ValueError as error:
        raise SettingsError(f"{option}: {error}.") from None


def _language(code: str) -> str:
    """Without its region, as a page's is."""
    if not (found := _LANGUAGE.fullmatch(code.strip().lower())):
        raise SettingsError(f"language: '{code}' is no language code. Write it like en or pt.")
    return found[1]


def _period(option: str, given: str | date) -> tuple[str, str]:
    """The first and the last day of a year, a month or a day."""
    text = given.isoformat()[:10] if isinstance(given, date) else str(given).strip()
    problem = SettingsError(f"{option}: '{text}' is no date. Write it like 2024-05-31, 2024-05 or 2024.")
    if not (found := _PERIOD.fullmatch(text)):
        raise problem
    year, month, day = (None if part is None else int(part) for part in found.groups())
    try:
        first = date(year or 0, 1 if month is None else month, 1 if day is None else day)
    except ValueError:
        raise problem from None
    last = date(first.year, month or 12, day or monthrange(first.year, month or 12)[1])
    return first.isoformat(), last.isoformat()
