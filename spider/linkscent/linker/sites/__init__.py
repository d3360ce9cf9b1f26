"""Sites: how pages and sections are named, how a link to one is written, and which pages are published.

To support a site generator, implement `Site` in a new module beside `plain` and `wiki`, and list it in `SITES`.
"""

from typing import Protocol

from linkscent.linker.draft import Draft, Suggestion
from linkscent.linker.sites.plain import PlainSite
from linkscent.linker.sites.wiki import WikiSite


class Site(Protocol):
    def contains(self, draft: Draft) -> bool:
        """Whether the draft is a page of a site of this kind."""

    def href(self, base: str, url: str, fragment: str, heading: str) -> str:
        """A page's address as the document at `base` writes it. `fragment` and `heading` name a section, if any."""

    def link_markup(self, draft: Draft, link: Suggestion) -> tuple[str, str]:
        """What to insert before and after the link's anchor."""

    def titled_link(self, draft: Draft, link: Suggestion) -> str:
        """A whole link that shows the target's name, for further reading."""


SITES: list[Site] = [PlainSite()]  # the first that contains a draft is its site


def site_of(draft: Draft, wiki_links: bool = False) -> Site:
    return WikiSite() if wiki_links else next(site for site in SITES if site.contains(draft))
