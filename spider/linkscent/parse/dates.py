"""Finds a whole date in a short text. Dates in words are left to dateparser, which knows some 200 languages."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

MIN_YEAR = 1500

_YEAR, _MONTH_NAME = r"[12]\d{3}", r"[^\W\d_]{3,12}\.?"
_DATE = re.compile(
    rf"""(?<![\d.])(?<!\w[-/])(?:
      (?P<ymd>{_YEAR}(?:[-/.]|\ ?[年년]\ ?)\d\d?(?:[-/.]|\ ?[月월]\ ?)\d\d?)
    | (?P<dmy>\d\d?\.\ ?\d\d?\.\ ?{_YEAR}|\d\d\.\d\d\.\d\d)
    | (?P<either>\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?/\d\d?/\d\d)
    | \d\d?(?:st|nd|rd|th|er|º|\.)?[ -]?(?:of\ |de\ )?{_MONTH_NAME},?[ -](?:del?\ )?{_YEAR}
    | (?<![^\W\d_]){_MONTH_NAME}\ \d\d?(?:st|nd|rd|th)?\ ?(?:,\ ?|\ de\ |\ ){_YEAR}
    )(?!\d|\.\d)""",
    re.VERBOSE | re.IGNORECASE,
)


class FoundDate(NamedTuple):
    day: date
    start: int
    end: int


def find_date(text: str, locales: Sequence[str]) -> FoundDate | None:
    """The first date that has a day, a month and a year. `locales` has tags such as "en-GB", the likeliest first."""
    for match in _DATE.finditer(text):
        with suppress(ValueError, OverflowError):
            day = _numeric(match, [*locales, ""][0]) if match.lastgroup else _in_words(match[0], *locales)
            if day and day.year >= MIN_YEAR:
                return FoundDate(day, *match.span())
    return None


def _numeric(match: re.Match[str], locale: str) -> date | None:
    first, second, third = map(int, re.findall(r"\d+", match[0]))
    if match["ymd"]:
        return date(first, second, third)
    year = third if third > 99 else third + (1900 if third >= 70 else 2000)
    is_ambiguous = match["either"] and first <= 12 and first != second
    if (second > 12 and (match["either"] or third > 99)) or (is_ambiguous and locale == "en-us"):
        return date(year, first, second)
    if is_ambiguous and locale in ("", "en"):  # 01/02/2024 may be in January or in February
        return None
    return date(year, second, first)


@lru_cache(maxsize=1024)
def _in_words(text: str, *locales: str) -> date | None:
    from dateparser import parse  # it loads slowly
    from dateparser.data.languages_info import language_order

    languages = {"en", *(locale.partition("-")[0] for locale in locales)}.intersection(language_order)
    found = parse(text, languages=sorted(languages), settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})
    return found.date() if found else None
