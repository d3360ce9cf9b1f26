"""Follows the links of a file within its site, and tells those that surely lead nowhere."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from linkscent.core.urls import file_url, is_web, page_key, path_of, resolve
from linkscent.linker.draft import Draft
from linkscent.linker.sites.files import MARKDOWN_SUFFIXES, exists, read_text
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sites.plain import PlainSite
from linkscent.linker.sites.section_check import SectionCheck
from linkscent.text.lines import line_numbers

_PAGE_SUFFIXES = ("", ".html", ".htm", ".xhtml", *MARKDOWN_SUFFIXES)
_SUFFIX = re.compile(r"\.[a-z][a-z\d]{0,9}$", re.IGNORECASE)
_TEMPLATE = re.compile(r"[{}<>$]")
# The lists that generators and their themes make.
_LISTING = re.compile(r"tags?|categor(?:y|ies)|archives?|authors?|series|page|search|feed|rss|\d+")
_STATIC_FOLDERS = ("static", "website/static")
_REDIRECT_FILES = ("_redirects", "static/_redirects", "netlify.toml", "vercel.json")  # of the host
_WITH_SEARCH_PATH = ("docusaurus", "jekyll")  # these also look for a file in other folders than the link's own


class PageLink(NamedTuple):
    """A link at a `line` of a `file`: its `href`, the file of its `target`, and its `problem` if it is broken.

    The problem is "no such page", and the target then None, or it is "no such section".
    """

    file: Path
    line: int
    href: str
    target: Path | None
    problem: str = ""


class _Reference(NamedTuple):
    """A link as it is written in a file."""

    file: Path
    site: PlainSite
    href: str
    path: str  # the href without its query, fragment and escapes
    url: str  # where a browser would go from the file
    by_name: bool  # whether it names a page, as a wiki link and Hugo's `ref` do, and gives no address

    @property
    def names_file(self) -> bool:
        return self.path.lower().endswith(MARKDOWN_SUFFIXES) and not is_web(self.url)

    @property
    def address(self) -> str:
        """Where a browser would go on the published site, from the top of that."""
        if is_web(self.url) or self.path.startswith("/"):
            return _key(urlsplit(self.href).path.removeprefix(urlsplit(self.site.url).path.rstrip("/")))
        return _key(posixpath.join(posixpath.dirname(self.site.address(self.file) or "/"), self.path))


class LinkChecker:
    def __init__(self, lookup: PageLookup, folders: list[Path], base_url: str) -> None:
        """In a site that isn't generated, a link that starts with a slash starts from one of `folders`."""
        self._lookup, self._folders, self._base_url = lookup, folders, base_url
        self._sections = cache(lambda path: SectionCheck(lookup.site_of(path), path, read_text(path)))
        self._address_folders = cache(self._folders_of_addresses)

    def links_of(self, draft: Draft) -> Iterator[PageLink]:
        """A file's links within its site, without those to images and other attachments."""
        file, prose = draft.location, draft.prose
        site, base = self._lookup.site_of(file), file_url(file)
        base = (resolve(prose.base, base) or (base,))[0] if prose.base[:1] not in ("", "/") else base
        lines = line_numbers(draft.text, (link.start for link in prose.links))
        for line, (start, href, is_template) in zip(lines, prose.links, strict=True):
            if not href or _TEMPLATE.search(unquote(href)) or not (resolved := resolve(href, base)):
                continue
            (url, fragment), is_wiki = resolved, draft.text.startswith(("[[", "![["), start)
            path = unquote(re.split("[#?]", href)[0])
            link = _Reference(file, site, href, path, url, is_wiki or (is_template and site.finds_by_name))
            if target := self._target(link, base) if path else file:
                has_section = self._sections(target).has(unquote(fragment), is_wiki)
                yield PageLink(file, line, unquote(href), target, "" if has_section else "no such section")
            elif self._means_a_page(link):
                yield PageLink(file, line, unquote(href), None, "no such page" if self._is_missing(link) else "")

    def _target(self, link: _Reference, base: str) -> Path | None:
        found = self._lookup.target_of(link.href, base, link.file)
        if not found and link.path.startswith("/") and not link.site.is_generated:
            tops = (file_url(folder / "x") for folder in self._folders if link.file.is_relative_to(folder))
            found = next(filter(None, (self._lookup.target_of(f".{link.href}", it, link.file) for it in tops)), None)
        target = self._lookup.paths[found[0]] if found else None
        return target if target and (link.by_name or _reaches(link, target)) else None

    def _means_a_page(self, link: _Reference) -> bool:
        """It doesn't if it leads to another site, an attachment, a folder, or a file that is outside the site."""
        suffix = _SUFFIX.search(link.path.removesuffix(".md") if link.by_name else link.path)
        if (suffix[0].lower() if suffix else "") not in _PAGE_SUFFIXES or link.href.startswith("//"):
            return False
        if is_web(link.url):
            starts = (url.partition("://")[2].rstrip("/") for url in (self._base_url, link.site.url) if is_web(url))
            return any(link.url.partition("://")[2].startswith(f"{start}/") for start in starts)
        return not exists(path_of(link.url.partition("?")[0]))

    def _is_missing(self, link: _Reference) -> bool:
        """Whether a link that leads to none of the files can't lead to a generated page either."""
        site = link.site
        if link.names_file:
            return site.name != "logseq"  # there, linking to a page is what makes it
        if not site.is_generated:
            is_address = is_web(link.url) or link.path.startswith(("/", "../..")) or link.path.endswith(("/", ".html"))
            return not is_address or link.file.suffix.lower() not in MARKDOWN_SUFFIXES
        complete, with_pages = self._address_folders(site)
        address = _key(f"/{link.path}") if link.by_name else link.address
        is_static = any(exists(site.root / folder / address.lstrip("/")) for folder in _STATIC_FOLDERS)
        is_redirected = any(address in read_text(site.root / name) for name in _REDIRECT_FILES)
        if address in with_pages or is_static or is_redirected or _LISTING.fullmatch(posixpath.basename(address)):
            return False
        if link.by_name:
            return not _LISTING.fullmatch(address.split("/")[1])
        return _shape(posixpath.dirname(address)) in complete

    def _folders_of_addresses(self, site: PlainSite) -> tuple[set[str], set[str]]:
        """The shapes of those below the top whose pages are all known, and those that have any page below them."""
        addresses = [site.address(path) for path in self._lookup.members[site].values()]
        keys = [Path(_key(address)) for address in addresses if address]
        complete = set() if None in addresses else {_shape(key.parent.as_posix()) for key in keys} - {"/"}
        return complete, {folder.as_posix() for key in keys for folder in key.parents}


def _reaches(link: _Reference, target: Path) -> bool:
    """The lookup also finds a page by its name, after it has moved or got another address. A browser doesn't."""
    site, beside = link.site, link.file.parent / link.path
    if link.names_file:
        is_searched = not link.path.startswith(".") and (site.finds_by_name or site.name in _WITH_SEARCH_PATH)
        return is_searched or link.path.startswith(("/", "@")) or exists(beside.parent / target.name)
    address = site.address(target) if site.is_generated and site.contains(target) else None
    is_looked_up = site.finds_by_name and "languages" in site.settings  # as Hugo does for a site of several
    if not address or is_looked_up or not (is_web(link.url) or link.path.startswith("/")):
        return True
    return link.address.casefold() in {_key(it).casefold() for it in (address, *site.redirects(target))}


def _shape(folder: str) -> str:
    """The same for all the folders of a blog's dates."""
    return re.sub(r"(?<=/)\d+(?=/|$)", "0", folder)


def _key(address: str) -> str:
    """One spelling of an address, without a final slash."""
    return page_key(posixpath.normpath(f"/{address.lstrip('/')}")).removesuffix("?") or "/"
