"""Which URLs a crawl may queue."""

import re
from collections import Counter
from functools import lru_cache

from linkscent.core.records import Request
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import host_of, is_web

CACHED_URLS = 2**13
MAX_REPEATS = 3  # of one part of a URL
_NOT_A_PAGE = re.compile(
    r"\.(?:jpe?g|png|gif|svg|webp|avif|ico|bmp|tiff?|mp[34g]|mpeg|m4[av]|avi|mov|mkv|webm|ogg|wav|flac|css|woff2?|ttf"
    r"|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|z|exe|msi|dmg|iso|deb|rpm|apk|jar|whl|e?ps|dvi|docx?|xlsx?|pptx?|epub)$|^robots\.txt$",
    re.IGNORECASE,
)
_SITEMAP = re.compile(r"sitemap[^/?]*\.xml(?:\.gz)?$", re.IGNORECASE)


def names_a_sitemap(url: str) -> bool:
    return ".xml" in url and bool(_SITEMAP.search(url))


class Scope:
    def __init__(self, settings: CrawlSettings) -> None:
        self._sites = {host_of(url).removeprefix("www.") for url in settings.starts} if settings.same_site else None
        self._include, self._exclude = ([*map(re.compile, it)] for it in (settings.include, settings.exclude))
        self.max_depth = settings.max_depth
        self.worth_following = lru_cache(CACHED_URLS)(self._worth_following)

    def objection(self, url: str, is_start: bool = False) -> str:
        """Why the URL is out of scope, or "". A start, such as a sitemap or a seed's redirect, needs no --include."""
        if not is_web(url):
            return "which is not on the web"
        if self._sites is not None and not self._on_site(host_of(url), self._sites):
            return "which --same-site leaves out"
        if any(pattern.search(url) for pattern in self._exclude):
            return "which --exclude leaves out"
        if self._include and not is_start and not any(pattern.search(url) for pattern in self._include):
            return "which --include leaves out"
        return "whose parts repeat as a trap's do" if _repeats_itself(url) else ""

    def objection_to(self, request: Request, url: str) -> str:
        """The same for a request's own URL, or the one that it redirects to."""
        return self.objection(url, is_start=request.is_sitemap or not request.depth)

    def _worth_following(self, url: str) -> bool:
        """In scope, and not plainly a picture, an archive or the like."""
        if self.objection(url) or names_a_sitemap(url):
            return False
        return not _NOT_A_PAGE.search(url.partition("?")[0].split("/", 3)[3])

    @staticmethod
    def _on_site(host: str, sites: set[str]) -> bool:
        while host and host not in sites:
            host = host.partition(".")[2]
        return bool(host)


def _repeats_itself(url: str) -> bool:
    """As when a page answers for any path, and its relative links add to that path for ever."""
    if url.count("/") + url.count("&") < MAX_REPEATS + 3:
        return False
    parts = Counter(part for part in re.split("[/?&]", url) if len(part) > 2 or part.isalpha())
    return max(parts.values()) > MAX_REPEATS
