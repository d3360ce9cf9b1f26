"""A folder of notes that link as [[Note#Heading|anchor]]. A link that can't be written that way is a plain one."""

import posixpath
import re
from urllib.parse import unquote

from mdit_py_plugins.anchors.index import slugify

from linkscent.linker.draft import Draft, Suggestion
from linkscent.linker.formats.markdown import MarkdownFormat
from linkscent.linker.sites.plain import PlainSite

_UNSAFE = re.compile(r"[\[\]|#^\r\n\\`<>$%]")


class WikiSite(PlainSite):
    def link_markup(self, draft: Draft, link: Suggestion) -> tuple[str, str]:
        name = _wiki_name(draft, link)
        if not name or _UNSAFE.search(link.anchor):
            return super().link_markup(draft, link)
        bar = "\\|" if draft.prose.is_in_table(link.start) else "|"
        return "[[" if link.anchor == name else f"[[{name}{bar}", "]]"

    def titled_link(self, draft: Draft, link: Suggestion) -> str:
        name = _wiki_name(draft, link)
        return f"[[{name}]]" if name else super().titled_link(draft, link)


def _wiki_name(draft: Draft, link: Suggestion) -> str:
    """The note's name if no other note has it, else its path. Empty if a wiki link can't name the target."""
    path, _, fragment = link.href.partition("#")
    if not isinstance(draft.format, MarkdownFormat) or "://" in path or not path.endswith(".md"):
        return ""
    if fragment and slugify(link.heading) != unquote(fragment):
        return ""
    note = unquote(posixpath.basename(path) if link.has_unique_name else path).removesuffix(".md")
    name = f"{note}#{link.heading}" if fragment else note
    is_safe = not _UNSAFE.search(note + link.heading) and note == note.strip() and draft.can_encode(name)
    return name if is_safe else ""
