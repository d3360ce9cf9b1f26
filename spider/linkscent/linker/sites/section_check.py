"""Tells whether a link's fragment leads anywhere in a file. Where that can't be known, it is taken to."""

import re
from pathlib import Path

from linkscent.linker.sites.files import MARKDOWN_SUFFIXES
from linkscent.linker.sites.plain import WHOLE_PAGE, PlainSite
from linkscent.linker.sites.sections import find_section
from linkscent.parse.markdown import markdown_headings
from linkscent.text.tokens import words

_ID = re.compile(r"""\s(?:id|name)=["']?([^\s"'<>]+)|\{:?[ ]?#([^\s{}]+)|\^([\w-]++)[ \t\r]*+$""", re.MULTILINE)
# The top, a route, a search for text, lines of source, a footnote, or what a theme marks with a sign.
_NO_SECTION = re.compile(r"$|top$|[/!+_]|.*:~:|L\d+|fn(?:ref)?[:-]?\w+$|\w+=")
# What brings in text from elsewhere, which may have headings: snippets, API references, includes and MDX partials.
_INCLUSION = re.compile(
    r"""^[ \t]*(?:-+8<-+|:::[ ]\w+\.|\{\{[<%]\s*/?(?!(?:rel)?ref\b)\w|\{%-?\s*include|\{\{\s*\w+\()
    | ^import\s.*\.mdx?['"]""",
    re.MULTILINE | re.VERBOSE,
)
_TAB = re.compile(r'^[ \t]*+===[!+]*+ "(.*)', re.MULTILINE)
_FENCED = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+).*?(?:^[ \t]*+\1|\Z)", re.MULTILINE | re.DOTALL)


class SectionCheck:
    def __init__(self, site: PlainSite, path: Path, text: str) -> None:
        self._site, self._path = site, path
        is_markdown = path.suffix.lower() in MARKDOWN_SUFFIXES
        headings = markdown_headings(text, mdx=path.suffix.lower() == ".mdx") if is_markdown else []
        ids = list(site.section_ids(headings))
        self._ids = {*ids, *map("".join, _ID.findall(text)), *(it.fragment for it in headings if it.level == 1)}
        self._is_open = site.is_generated and bool(_INCLUSION.search(_FENCED.sub("", text)))
        # A plugin or a template makes the ids of these, probably from their words.
        unsure = [it.source for it, made in zip(headings, ids, strict=True) if not made or "<!--" in it.source]
        self._unsure_words = set(words(" ".join(unsure + _TAB.findall(text))))

    def has(self, fragment: str, is_wiki: bool) -> bool:
        """A generator's ids have to match exactly. Note apps and unknown renderers differ, so there the letters do."""
        if self._is_open or fragment.removeprefix("^") in self._ids or _NO_SECTION.match(fragment):
            return True
        parts = words(fragment)
        if self._unsure_words.intersection(parts[:1] + parts[-1:]):
            return True
        is_loose = is_wiki or not self._site.is_generated
        return is_loose and find_section(self._site, self._path, fragment) != WHOLE_PAGE
