"""URLs, by the WHATWG standard that browsers follow."""

import re
from collections.abc import Mapping
from typing import Generic, TypeVar
from urllib.parse import unquote, urlsplit

from ada_url import URL, join_url

from linkscent.core.errors import SettingsError

T = TypeVar("T")

MAX_URL_LENGTH = 2048
_WEB = ("http://", "https://")
_CREDENTIALS = re.compile(r"(?<=://)[^/?#]*@")
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_DEFAULT_PAGE = re.compile(r"(?:/+index)?(?:\.html?|\.md)?/*$", re.IGNORECASE)


def is_web(url: str) -> bool:
    return url.startswith(_WEB)


def resolve(href: str, base: str) -> tuple[str, str] | None:
    """A link's absolute URL, without credentials, and its fragment. None if it can't name a page."""
    try:
        url, _, fragment = join_url(base, href).partition("#")
    except ValueError:
        return None
    # Only a page that is itself a local file may point to local files.
    if len(url) > MAX_URL_LENGTH or not (is_web(url) or (url.startswith("file:") and base.startswith("file:"))):
        return None
    return _without_credentials(url), fragment


def _without_credentials(url: str) -> str:
    match = _CREDENTIALS.match(url, url.index("://") + 3)
    return url[: match.start()] + url[match.end() :] if match else url


def typed_url(text: str) -> str:
    """The URL that a person means by `text`: `example.org` is https."""
    text = text.strip()
    shown = text.rpartition("@")[2]  # never repeat a password
    try:
        url = URL(text if _HAS_SCHEME.match(text) else f"https://{text}")
    except ValueError:
        raise SettingsError(f"'{shown}' is not a URL. Write it like https://example.org/page.") from None
    if url.username or url.password:
        raise SettingsError(f"The URL for {url.hostname} holds a user name or password. Logins aren't supported.")
    if not is_web(url.href) or text.startswith(("/", ".")):
        raise SettingsError(f"'{shown}' is not an http or https URL. Write it like https://example.org/page.")
    return url.href.partition("#")[0]


def origin_of(url: str) -> str:
    """Scheme, host and port of a URL that `resolve` or `typed_url` returned."""
    return url[: url.index("/", url.index("://") + 3)]


def host_of(url: str) -> str:
    """The host name, or the bare IP address, of a URL that `resolve` or `typed_url` returned."""
    authority = origin_of(url).partition("://")[2]
    return authority[1 : authority.index("]")] if authority.startswith("[") else authority.partition(":")[0]


def page_key(url: str) -> str:
    """One key for the spellings under which links name a stored page: `/a`, `/a/`, `/a.html`, `/a/index.html`."""
    parts = urlsplit(url)
    path = re.sub("//+", "/", unquote(parts.path))
    return f"{parts.netloc}{_DEFAULT_PAGE.sub('', path)}?{parts.query}"


def url_words(url: str, source: str) -> str:
    """The parts of a URL that say something new beside the URL of the page that links to it."""
    familiar = set(source.split("/")[2:-1])
    fresh = " ".join(part for part in url.split("/")[2:] if part not in familiar)
    return re.sub(r"\bwww\.|\.(?:s?html?|php|aspx?|jsp|md|txt|com|org|net)\b", " ", unquote(fresh))


class UrlLookup(Generic[T]):
    """Finds what belongs to a URL, by its exact spelling or else by `page_key`."""

    def __init__(self, by_url: Mapping[str, T]) -> None:
        self._by_url = by_url
        self._by_key = {page_key(url): value for url, value in by_url.items()}

    def get(self, url: str) -> T | None:
        return self._by_url[url] if url in self._by_url else self._by_key.get(page_key(url))
