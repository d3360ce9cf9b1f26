"""Which URLs a crawl may queue."""

import re
from collections.abc import Iterable

from linkscent.core.urls import host_of, is_web

_NOT_A_PAGE = re.compile(
    r"\.(?:jpe?g|png|gif|svg|webp|avif|ico|bmp|tiff?|mp[34g]|mpeg|m4[av]|avi|mov|mkv|webm|ogg|wav|flac|css|woff2?|ttf"
    r"|zip|gz|tgz|bz2|xz|zst|7z|rar|tar|z|exe|msi|dmg|iso|deb|rpm|apk|jar|whl|pdf|e?ps|dvi|docx?|xlsx?|pptx?|epub)$|^robots\.txt$",
    re.IGNORECASE,
)


class Scope:
    def __init__(self, seeds: Iterable[str], same_site: bool) -> None:
        self._sites = {host_of(seed).removeprefix("www.") for seed in seeds} if same_site else None

    def contains(self, url: str) -> bool:
        """With `same_site`, only the seeds' hosts and their subdomains; `www.` makes no difference."""
        if not is_web(url):
            return False
        if self._sites is None:
            return True
        labels = host_of(url).split(".")
        return any(".".join(labels[first:]) in self._sites for first in range(len(labels)))

    def worth_following(self, url: str) -> bool:
        """In scope, and not plainly a picture, an archive or the like."""
        return self.contains(url) and not _NOT_A_PAGE.search(url.partition("?")[0].split("/", 3)[3])
