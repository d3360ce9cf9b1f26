"""Finds the page of a corpus that a link leads to. A page is known by its number in the corpus's list of URLs."""

import hashlib
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from linkscent.core.records import Document, Link
from linkscent.core.urls import UrlLookup, is_web, origin_of, page_key, path_of, quote_path, resolve
from linkscent.linker.sites.files import MARKDOWN_SUFFIXES
from linkscent.linker.sites.plain import PlainSite
from linkscent.linker.sites.recognition import SiteFinder
from linkscent.store import Store

MAX_REDIRECTS = 10
_SOURCE_SUFFIX = re.compile(r"\.(?:mdx?|markdown)$", re.IGNORECASE)
_FOLDER_PAGE = re.compile(r"/(?:_?index|readme)$")


class PageLookup:
    def __init__(
        self, urls: list[str], other_urls: Mapping[str, str], folders: Sequence[str] = (), site: str | None = None
    ) -> None:
        """`other_urls` maps files and redirecting URLs to the URLs that they stand for.

        `folders` has the URLs of those that were indexed, and `site` names their kind if it isn't to be recognised.
        """
        self.urls = urls
        self.pages = pages = {url: page for page, url in enumerate(urls)}  # by exact URL
        files = {url: other for other, url in other_urls.items() if other.startswith("file:")}
        self.files = [url if url.startswith("file:") else files.get(url, "") for url in urls]  # "" for a web page
        self.locations = [file or url for file, url in zip(self.files, urls, strict=True)]
        self.paths = {page: path_of(file) for page, file in enumerate(self.files) if file}
        for other, url in other_urls.items():
            for _ in range(MAX_REDIRECTS):
                url = url if url in pages else other_urls.get(url, url)
            if url in pages:
                pages.setdefault(other, pages[url])
        self._by_url = UrlLookup(pages)
        uses = Counter(map(_note_name, urls))
        self._by_name = {_note_name(url): page for page, url in enumerate(urls) if uses[_note_name(url)] == 1}
        self.page_at = lru_cache(maxsize=2**18)(self._page_at)
        self.page_named = lru_cache(maxsize=2**16)(self._page_named)
        self.site_of = cache(SiteFinder(list(self.paths.values()), list(map(path_of, folders)), site).site_of)
        self._pages_of = cache(lambda site: _SitePages(site, self.members.get(site, {})))

    @classmethod
    async def load(cls, store: Store, urls: list[str] | None = None, site: str | None = None) -> Self:
        """For the store's pages, or those of them with these URLs."""
        urls = await store.pages.urls() if urls is None else urls
        return cls(urls, await store.pages.other_urls(), await store.pages.folders(), site)

    @cached_property
    def sites(self) -> dict[int, PlainSite]:
        """Of each page that is a file."""
        return {page: self.site_of(path) for page, path in self.paths.items()}

    @cached_property
    def members(self) -> dict[PlainSite, dict[int, Path]]:
        members = defaultdict[PlainSite, dict[int, Path]](dict)
        for page, site in self.sites.items():
            members[site][page] = self.paths[page]
        return dict(members)

    @property
    def fingerprint(self) -> str:
        """Changes with the kinds of site and their settings, which decide where links lead."""
        described = repr([(site.name, site.url, site.settings) for site in self.members])
        return hashlib.sha256(described.encode(errors="replace")).hexdigest()[:16]

    def has_unique_name(self, url: str) -> bool:
        return _note_name(url) in self._by_name

    def _page_at(self, url: str) -> int | None:
        """None if the URL is outside the corpus."""
        page = self._by_url.get(url)
        if page is None and url.startswith("file:") and url.endswith(".md"):
            return self._by_name.get(_note_name(url))  # a wiki link names a note wherever it is in the folder
        if page is None and is_web(url):
            return self._by_public_url.get(_web_key(url))
        return page

    def public_url(self, page: int) -> str | None:
        """Where a generator publishes a page, which is not at its file's path. None if that can't be told."""
        site = self.sites.get(page)
        if site and site.is_generated and is_web(start := self._site_url(page)):
            return (address := site.address(self.paths[page])) and start + address
        return None

    def _site_url(self, page: int) -> str:
        """From its settings, unless its folder was indexed with the URL of another host."""
        url, own = self.urls[page], self.sites[page].url.rstrip("/")
        if not is_web(url) or (is_web(own) and origin_of(f"{own}/") == origin_of(url)):
            return own
        parts = self.paths[page].parts
        endings = (quote_path("/".join(["", *parts[first:]])) for first in range(1, len(parts)))
        return url.removesuffix(next(filter(url.endswith, endings), ""))

    @cached_property
    def _by_public_url(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for site in (site for site in self.members if site.is_generated):
            for key, pages in self._pages_of(site).by_address.items():
                found |= {_web_key(start + key): pages[0] for start in (site.url.rstrip("/"), self._site_url(pages[0]))}
        return found

    def is_source(self, path: Path) -> bool:
        """Whether a tool makes a page of this file, and so decides where its links lead and what its ids are."""
        return path.suffix.lower() in MARKDOWN_SUFFIXES or self.site_of(path).is_generated

    def _page_named(self, href: str, source: Path) -> int | None:
        """The page that a file means by this address, where only its site can tell. Else ask `page_at`."""
        path = unquote(re.split("[#?]", href, maxsplit=1)[0])
        if not path or re.match(r"[a-zA-Z][\w+.-]*:|//", href):
            return None
        return self._pages_of(self.site_of(source)).find(path, source)

    def target_of(self, href: str, base: str, source: Path) -> tuple[int, str] | None:
        """The page and the fragment that a link in a file leads to. `base` is the URL that it would start from."""
        url, fragment = resolve(href, base) or ("", "")
        page = self.page_named(href, source) if self.is_source(source) else None
        page = self.page_at(url) if page is None and url else page
        return None if page is None else (page, fragment)

    def resolved(self, document: Document, file: Path | None) -> Document:
        """The document of this file, with each link that its site resolves leading to its page's URL."""
        if not file:
            return document
        pages = {href: self.page_named(href, file) for href in {link.href for link in document.links}}

        def led(link: Link) -> Link:
            page = pages[link.href]
            page = self.page_at(link.url) if page is None and link.href else page
            return link if page is None else link._replace(url=self.urls[page])

        return replace(document, links=tuple(map(led, document.links)))

    async def documents(self, store: Store, urls: Sequence[str] | None = None) -> AsyncIterator[Document]:
        """The pages, or those at these URLs, in order and with their links resolved."""
        async for document in store.pages.documents(self.urls if urls is None else urls):
            yield self.resolved(document, self.paths.get(self.pages[document.url]))


class _SitePages:
    """The pages of one site, by their addresses and by the ends of their files' paths."""

    def __init__(self, site: PlainSite, paths: Mapping[int, Path]) -> None:
        self._site, self._paths = site, paths
        self._base = urlsplit(site.url).path.rstrip("/")
        self._by_path = {path: page for page, path in paths.items()}
        self._by_ending = defaultdict[str, list[int]](list)
        for page, path in paths.items():
            for ending in set(self._endings(path)):
                self._by_ending[ending].append(page)

    def _endings(self, path: Path) -> Iterator[str]:
        """A page also goes by its name without its language, and an index by its folder's name."""
        key = _key(path.as_posix())
        plain = key.removesuffix(f".{self._site.edition(path)}")
        for parts in (it.split("/") for it in (key, plain, _FOLDER_PAGE.sub("", plain))):
            yield from ("/".join(parts[first:]) for first in range(len(parts)))

    @cached_property
    def _by_alias(self) -> dict[str, int]:
        return {_key(name): page for page, path in self._paths.items() for name in self._site.names(path)}

    @cached_property
    def by_address(self) -> dict[str, list[int]]:
        """A page's own address comes before a redirect from it."""
        own = [(self._site.address(path), page) for page, path in self._paths.items()]
        redirects = [(it, page) for page, path in self._paths.items() for it in self._site.redirects(path)]
        found = defaultdict(list)
        for address, page in own + redirects:
            if address:
                found[_address_key(address)].append(page)
        return dict(found)

    def find(self, path: str, source: Path) -> int | None:
        """`path` is a link's, without its query and fragment. Of several pages that fit, the nearest is meant."""
        path, edition = re.sub("^@(?:site)?/", "/", path), self._site.edition(source)
        beside = posixpath.normpath(posixpath.join(source.parent.as_posix(), path))
        if not edition and (page := self._by_path.get(Path(beside))) is not None:
            return page
        is_file, name = bool(_SOURCE_SUFFIX.search(path)), _key(path.strip("/"))
        if not is_file and (found := self._at_address(path, source)):
            return max(found, key=lambda page: self._site.edition(self._paths[page]) == edition)
        found = self._by_ending.get(_key(beside), [])
        if not found and not path.startswith(".") and (is_file or self._site.finds_by_name):
            found = self._by_ending.get(name, [])
            if not found:
                return self._by_alias.get(name)
        if len(found) == 1:
            return found[0]
        folders = set() if path.startswith("/") else set(source.parents)

        def nearness(page: int) -> tuple[bool, int, int]:
            other = self._paths[page]
            return self._site.edition(other) == edition, len(folders.intersection(other.parents)), -len(other.parts)

        return max(found, key=nearness, default=None)

    def _at_address(self, path: str, source: Path) -> list[int]:
        """A template may have put the site's base path before it."""
        if not path.startswith("/"):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(self._site.address(source) or "/"), path))
        keys = _address_key(path.removeprefix(self._base)), _address_key(path)
        return next((self.by_address[key] for key in keys if key in self.by_address), [])


def _address_key(address: str) -> str:
    return page_key(f"/{address.lstrip('/')}")


def _web_key(url: str) -> str:
    return page_key(url.partition("?")[0]).removeprefix("www.")


def _key(path: str) -> str:
    """macOS may store a name's accents apart from its letters, while people type them joined."""
    return unicodedata.normalize("NFC", _SOURCE_SUFFIX.sub("", path)).casefold()


def _note_name(url: str) -> str:
    return unicodedata.normalize("NFC", unquote(url.rpartition("/")[2])).casefold()
