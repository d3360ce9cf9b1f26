"""The markup of one link: in the draft's own format, or as `[[Note#Heading|anchor]]` where that is wanted."""

import posixpath
import re
from urllib.parse import unquote

from linkscent.linker.draft import Draft, Suggestion
from linkscent.linker.formats.markdown import MarkdownFormat

_UNSAFE = re.compile(r"[\[\]|^\r\n\\`<>$%]")


def link_markup(draft: Draft, link: Suggestion, wiki_links: bool) -> tuple[str, str]:
    """What to insert before and after the link's anchor."""
    name = _wiki_name(draft, link, wiki_links)
    if not name or "#" in link.anchor or _UNSAFE.search(link.anchor):
        return draft.format.link_markup(link.href)
    bar = "\\|" if draft.prose.is_in_table(link.start) else "|"
    return "[[" if link.anchor == name else f"[[{name}{bar}", "]]"


def titled_link(draft: Draft, link: Suggestion, wiki_links: bool) -> str:
    """A whole link that shows the target's name, for further reading."""
    if name := _wiki_name(draft, link, wiki_links):
        return f"[[{name}]]"
    before, after = draft.format.link_markup(link.href)
    # Braces are escaped too, since a site generator would run {{ ... }} from a crawled title.
    title = draft.format.escape(link.title or link.href).replace("{", "&#123;")
    return before + title.encode(draft.encoding, "xmlcharrefreplace").decode(draft.encoding) + after


def _wiki_name(draft: Draft, link: Suggestion, is_asked_for: bool) -> str:
    """Empty if no wiki link is wanted, or if one can't name the target."""
    name = link.wiki_name or (_name_of_file(link) if is_asked_for else "")
    is_safe = not _UNSAFE.search(name) and all(part == part.strip() for part in name.split("#"))
    return name if is_safe and isinstance(draft.format, MarkdownFormat) and draft.can_encode(name) else ""


def _name_of_file(link: Suggestion) -> str:
    """The note's name if no other note has it, else its path."""
    path, _, fragment = link.href.partition("#")
    if link.has_unique_name and link.url.startswith("file:") and not path.startswith("[["):
        path = posixpath.basename(link.url.partition("#")[0])
    note = unquote(path).removesuffix(".md")
    if "://" in path or not path.endswith(".md") or "#" in note + link.heading or (fragment and not link.heading):
        return ""
    return f"{note}#{link.heading}" if link.heading else note
