"""A site whose pages are plain files, which link to each other by relative paths."""

import posixpath
import re
from urllib.parse import quote, unquote

from linkscent.linker.draft import Draft, Suggestion

# A file's network share or drive, if it has one, and its path there.
_FILE_URL = re.compile(r"file://(?P<drive>[^/]+/[^/]+|/[a-z](?::|%3A)(?=/)|)(?P<path>/.*)", re.IGNORECASE)
_IPV6_HOST = re.compile(r"(?<=://)%5B([\da-fA-F:.]+)%5D")


class PlainSite:
    def contains(self, draft: Draft) -> bool:
        return True

    def href(self, base: str, url: str, fragment: str, heading: str) -> str:
        """A relative path between files on one drive or share, else the URL; ASCII, and safe in Markdown and HTML."""
        source, target = _FILE_URL.match(base), _FILE_URL.match(url)
        if source and target and unquote(source["drive"]).casefold() == unquote(target["drive"]).casefold():
            url = posixpath.relpath(target["path"], posixpath.dirname(source["path"])).replace(":", "%3A")
        quoted = quote(f"{url}#{fragment}" if fragment else url, safe="%/:?#&=+,;@!~")
        return _IPV6_HOST.sub(r"[\1]", quoted, count=1)

    def link_markup(self, draft: Draft, link: Suggestion) -> tuple[str, str]:
        return draft.format.link_markup(link.href)

    def titled_link(self, draft: Draft, link: Suggestion) -> str:
        before, after = self.link_markup(draft, link)
        # Braces are escaped too, since a site generator would run {{ ... }} from a crawled title.
        title = draft.format.escape(link.title or link.href).replace("{", "&#123;")
        return before + title.encode(draft.encoding, "xmlcharrefreplace").decode(draft.encoding) + after
