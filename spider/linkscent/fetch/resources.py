"""What a page's scripts ask for: which requests may be sent, and a cache of the answers."""

import json
import re
from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic
from typing import NamedTuple

from linkscent.core.records import Headers

CACHE_BYTES, CACHE_SECONDS = 64 * 2**20, 3600
MAX_RESOURCE_BYTES, MAX_QUERY_BYTES = 20 * 2**20, 2**15
_ENTRY_BYTES = 2**15  # for its key and headers
_OUR_HEADERS = re.compile(r"user-agent|cookie|host|range|accept-encoding|content-length|(?:if|sec|proxy)-.*")
_GRAPHQL_QUERY = re.compile(r"\s*+(?:\{|query\b|fragment\b)")
_GRAPHQL_CHANGE = re.compile(r"\b(?:mutation|subscription)\b")


class ResourceRequest(NamedTuple):
    url: str
    method: str = "GET"
    headers: Headers = ()
    body: bytes = b""

    @property
    def identity(self) -> Hashable:
        """The same for any page that asks."""
        return self._replace(headers=tuple(header for header in self.headers if header[0] != "referer"))

    def passed_headers(self) -> dict[str, str]:
        """Those that are the script's to choose, such as its own key to an API."""
        return {name: value for name, value in self.headers if _is_plain(value) and not _OUR_HEADERS.fullmatch(name)}

    @property
    def only_reads(self) -> bool:
        """A GET, or a POST of GraphQL queries. Any other might change something on the site."""
        if self.method != "POST" or len(self.body) > MAX_QUERY_BYTES:
            return self.method == "GET"
        try:
            sent = json.loads(self.body)
            queries = [one["query"] for one in (sent if isinstance(sent, list) else [sent])]
            return bool(queries) and all(_GRAPHQL_QUERY.match(it) and not _GRAPHQL_CHANGE.search(it) for it in queries)
        except (ValueError, TypeError, KeyError, RecursionError):
            return False


class Resource(NamedTuple):
    status: int
    headers: Headers
    body: bytes = b""


def for_browser(headers: Headers) -> Headers:
    """The headers of an answer that say what it is, and who may read it."""
    kept = ("content-type", "access-control-", "cross-origin-", "x-content-type-options")
    return tuple((name, value) for name, value in headers if name.startswith(kept) and _is_plain(value))


def is_shared(status: int, headers: Headers) -> bool:
    """Whether an answer also serves other pages: a script does, and so does what a browser would keep."""
    fields = dict(headers)
    if status == 200 and "script" in fields.get("content-type", ""):
        return True
    if re.search("no-store|no-cache|max-age=0", control := fields.get("cache-control", "").lower()):
        return False
    return status in (301, 308, 404) or (status < 400 and ("max-age" in control or "last-modified" in fields))


def _is_plain(value: str) -> bool:
    return value.isascii() and value.isprintable()


class ResourceCache:
    """Keeps those that were used most lately."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Resource, float]] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable) -> Resource | None:
        if key not in self._entries or monotonic() - self._entries[key][1] > CACHE_SECONDS:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, resource: Resource) -> None:
        self._remove(key)
        self._entries[key] = resource, monotonic()
        self._bytes += len(resource.body) + _ENTRY_BYTES
        while self._bytes > CACHE_BYTES:
            self._remove(next(iter(self._entries)))

    def _remove(self, key: Hashable) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= len(entry[0].body) + _ENTRY_BYTES
