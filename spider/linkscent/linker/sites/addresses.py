"""Writes the address of a page or a section as a draft's site wants it, in the style that its authors use most."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkscent.core.urls import is_web, url_of_absolute
from linkscent.linker.sites.files import MARKDOWN_SUFFIXES, exists
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sites.plain import PlainSite, Section, relative_href
from linkscent.linker.sites.recognition import written_addresses
from linkscent.linker.sites.sections import find_section
from linkscent.parse.markdown import WIKI_LINK, wiki_href
from linkscent.parse.template_links import plain_address


class HouseStyle(NamedTuple):
    styles: list[str]  # the most used first
    is_dotted: bool  # whether relative paths start with ./


class AddressWriter:
    def __init__(self, lookup: PageLookup) -> None:
        self._lookup = lookup
        self.house_style = cache(self._house_style)

    def section(self, page: int, fragment: str) -> Section:
        """A finished HTML page has its ids, while a source file gets them from its site."""
        path = self._lookup.paths.get(page)
        if fragment and path and self._lookup.is_source(path) and exists(path):
            return find_section(self._lookup.sites[page], path, fragment)
        return Section(fragment)

    def href(self, source: Path, base: str, page: int, section: Section) -> str | None:
        """`base` is the URL that the source's relative links start from. None if its site can't link to the page."""
        url, site, target = self._lookup.urls[page], self._lookup.site_of(source), self._lookup.paths.get(page)
        if not target or self._lookup.sites[page] is not site:
            is_public = is_web(url) or site.is_generated
            return relative_href(base, (is_public and self._lookup.public_url(page)) or url, section.id)
        if not site.is_generated and (
            is_web(url) or base != url_of_absolute(source) or source.suffix not in MARKDOWN_SUFFIXES
        ):
            return relative_href(base, url, section.id)
        styles, is_dotted = self.house_style(site)
        for style in styles:
            if href := site.href(style, source, target, section):
                return f"./{href}" if is_dotted and re.match(r"(?!\.\./|\w+:)[\w%]", href) else href
        return None

    def wiki_name(self, source: Path, page: int, section: Section, anchor: str) -> str:
        """What a wiki link calls the page. Empty unless its site links that way."""
        url, site = self._lookup.urls[page], self._lookup.site_of(source)
        if is_web(url) or self._lookup.sites.get(page) is not site or self.house_style(site).styles[0] != "wiki":
            return ""
        return site.wiki_name(self._lookup.paths[page], section, anchor, self._lookup.has_unique_name(url))

    def _house_style(self, site: PlainSite) -> HouseStyle:
        files = [path for path in self._lookup.members.get(site, {}).values() if path.suffix in MARKDOWN_SUFFIXES]
        written = [address for file, address in written_addresses(files) if self._is_internal(site, file, address)]
        votes = Counter(style for it in written for style, pattern in site.styles.items() if re.match(pattern, it))
        dotted, bare = (sum(bool(re.match(start, it)) for it in written) for start in (r"\./", r"(?!\w+:)[\w%]"))
        return HouseStyle(sorted(site.styles, key=lambda style: -votes[style]), dotted > bare)

    def _is_internal(self, site: PlainSite, file: Path, address: str) -> bool:
        wiki = WIKI_LINK.search(address)
        if wiki and site.is_vault:
            return True  # even if its note is yet to be written
        href = wiki_href(wiki) if wiki else plain_address(address) or ""
        page = self._lookup.page_at(href) if is_web(href) else self._lookup.page_named(href, file)
        return page is not None and self._lookup.sites.get(page) is site
