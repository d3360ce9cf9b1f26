"""Sites: how pages and sections are named, how a link to one is written, and which pages are published.

To support a site generator, implement `Site` in a new module beside `plain` and `wiki`.
"""

from typing import Protocol

from linkscent.linker.draft import Draft, Suggestion


class Site(Protocol):
    def href(self, base: str, url: str, fragment: str, heading: str) -> str:
        """A page's address as the document at `base` writes it. `fragment` and `heading` name a section, if any."""

    def link_markup(self, draft: Draft, link: Suggestion) -> tuple[str, str]:
        """What to insert before and after the link's anchor."""

    def titled_link(self, draft: Draft, link: Suggestion) -> str:
        """A whole link that shows the target's name, for further reading."""
