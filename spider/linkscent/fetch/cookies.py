"""The cookies that sites set. They are kept in memory only, and each goes back only to the origin that set it."""

import math
import re
import time
from collections.abc import Iterable
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from linkscent.core.urls import origin_of

MAX_ORIGINS = 1000  # those that have set one most lately
MAX_COOKIES, MAX_BYTES = 50, 7000  # for an origin. Servers refuse a header of 8 KB.
MAX_COOKIE_BYTES = 4096
_NAME_AND_VALUE = re.compile(r"[^=\x00-\x1f\x7f]+=[^\x00-\x1f\x7f]*")


class _Cookie(NamedTuple):
    pair: str  # name=value
    path: str
    expires: float

    @property
    def name(self) -> str:
        return self.pair.partition("=")[0]


class CookieJar:
    """Header values are decoded as Latin-1, so that any bytes go back as they came."""

    def __init__(self) -> None:
        self._origins: dict[str, dict[tuple[str, str], _Cookie]] = {}

    def add(self, url: str, set_cookies: Iterable[str]) -> None:
        origin, now = origin_of(url), time.time()
        cookies = self._origins.pop(origin, {})
        for cookie in filter(None, (_parse(line, _path(url), now) for line in set_cookies)):
            cookies.pop((cookie.name, cookie.path), None)
            if cookie.expires > now:
                cookies[cookie.name, cookie.path] = cookie
            while len(cookies) > MAX_COOKIES or sum(len(it.pair) + len(it.path) for it in cookies.values()) > MAX_BYTES:
                del cookies[next(iter(cookies))]
        self._origins[origin] = cookies
        if len(self._origins) > MAX_ORIGINS:
            del self._origins[next(iter(self._origins))]

    def header(self, url: str, own: str) -> str:
        """The Cookie header for a request. `own` is the user's, whose cookies no site can replace."""
        if not (cookies := self._origins.get(origin_of(url))):
            return own
        path, now, taken = f"{_path(url)}/", time.time(), {it.partition("=")[0].strip() for it in own.split(";")}
        due = [it for it in cookies.values() if it.expires > now and path.startswith(it.path) and it.name not in taken]
        due.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(filter(None, [own.rstrip("; "), *(cookie.pair for cookie in due)]))


def _parse(line: str, request_path: str, now: float) -> _Cookie | None:
    (name, value), *rest = [(name.strip(" \t"), value.strip(" \t")) for name, _, value in _parts(line)]
    if not _NAME_AND_VALUE.fullmatch(pair := f"{name}={value}") or len(line) > MAX_COOKIE_BYTES:
        return None
    attributes = {name.lower(): value for name, value in rest}
    path = attributes.get("path", "")
    path = path if path.startswith("/") else request_path.rpartition("/")[0]
    return _Cookie(pair, f"{path.removesuffix('/')}/", _expiry(attributes, now))


def _parts(line: str) -> Iterable[tuple[str, str, str]]:
    return (part.partition("=") for part in line.split(";"))


def _expiry(attributes: dict[str, str], now: float) -> float:
    if re.fullmatch(r"-?[0-9]{1,15}", age := attributes.get("max-age", "")):
        return now + int(age)
    try:
        return mktime_tz(date) if (date := parsedate_tz(attributes.get("expires", ""))) else math.inf
    except (ValueError, OverflowError):
        return math.inf


def _path(url: str) -> str:
    return url.removeprefix(origin_of(url)).partition("?")[0]
