"""Writes links, as insertions only, so that every byte of the document is still there; or as a diff."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from itertools import accumulate, groupby
from urllib.parse import quote, unquote

from mdit_py_plugins.anchors.index import slugify

from linkscent.linker.draft import Draft
from linkscent.linker.formats.prose import FURTHER_READING

_NEWLINE = re.compile(r"\r\n?|\n")
# A file's network share or drive, if it has one, and its path there.
_FILE_URL = re.compile(r"file://([^/]+/[^/]+|/[a-z](?::|%3A)(?=/)|)(/.*)", re.IGNORECASE)
_IPV6_HOST = re.compile(r"(?<=://)%5B([\da-fA-F:.]+)%5D")
_UNSAFE_IN_WIKI_LINK = re.compile(r"[\[\]|#^\r\n\\`<>$%]")


@dataclass(frozen=True)
class Suggestion:
    """A link for draft.text[start:end]. For further reading, that is the empty place after a segment."""

    start: int
    end: int
    anchor: str
    url: str  # with the section, if there is one
    score: float
    title: str  # the target's
    href: str  # the URL as this document should write it
    wiki_name: str = ""  # what a wiki link calls the target; empty if it can't name it

    @property
    def is_further_reading(self) -> bool:
        return self.start == self.end


def href_between(base: str, url: str, fragment: str) -> str:
    """A relative path between files on one drive or share, else the URL; ASCII, and safe in Markdown and HTML."""
    source, target = _FILE_URL.match(base), _FILE_URL.match(url)
    if source and target and unquote(source[1]).casefold() == unquote(target[1]).casefold():
        url = posixpath.relpath(target[2], posixpath.dirname(source[2])).replace(":", "%3A")
    return _IPV6_HOST.sub(r"[\1]", quote(f"{url}#{fragment}" if fragment else url, safe="%/:?#&=+,;@!~"), count=1)


def wiki_name(href: str, heading: str, unique: bool) -> str:
    """The note's name alone if no other has it, else its path."""
    path, _, fragment = href.partition("#")
    if "://" in path or not path.endswith(".md") or (fragment and slugify(heading) != unquote(fragment)):
        return ""
    name = unquote(posixpath.basename(path) if unique else path).removesuffix(".md")
    if _UNSAFE_IN_WIKI_LINK.search(name + heading) or name != name.strip():
        return ""
    return f"{name}#{heading}" if fragment else name


def add_links(draft: Draft, suggestions: Iterable[Suggestion], *, wiki_links: bool = False) -> str:
    """The draft's text with the links in it: Markdown, wiki-style where asked for and possible, or HTML."""
    pieces, at = [], 0
    for offset, markup in insertions(draft, suggestions, wiki_links):
        pieces += [draft.text[at:offset], markup]
        at = offset
    return "".join([*pieces, draft.text[at:]])


def insertions(draft: Draft, suggestions: Iterable[Suggestion], wiki_links: bool) -> Iterator[tuple[int, str]]:
    """Offsets, in order, and what goes in at each."""
    newline = match[0] if (match := _NEWLINE.search(draft.text)) else "\n"
    for (start, end), group in groupby(sorted(suggestions, key=_span), _span):
        if start < end:
            before, after = _brackets(draft, next(group), wiki_links)
            yield from ((start, before), (end, after))
            continue
        links = ", ".join(_titled_link(draft, link, wiki_links) for link in group)
        if draft.html:
            yield start, f"{newline}<p>{FURTHER_READING} {links}</p>"
        else:
            blank_follows = re.compile(r"[ \t]*(?:\r\n?|\n)?+[ \t]*(?:[\r\n]|\Z)").match(draft.text, start)
            yield start, f"{newline * 2}{FURTHER_READING} {links}{'' if blank_follows else newline}"


def _span(link: Suggestion) -> tuple[int, int]:
    return link.start, link.end


def _brackets(draft: Draft, link: Suggestion, wiki_links: bool) -> tuple[str, str]:
    if draft.html:
        return f'<a href="{escape(link.href)}">', "</a>"
    if (
        wiki_links
        and link.wiki_name
        and draft.can_hold(link.wiki_name)
        and not _UNSAFE_IN_WIKI_LINK.search(link.anchor)
    ):
        table = bisect_right(draft.prose.tables, (link.start, len(draft.text))) - 1
        bar = "\\|" if table >= 0 and link.start < draft.prose.tables[table][1] else "|"
        return "[[" if link.anchor in ("", link.wiki_name) else f"[[{link.wiki_name}{bar}", "]]"
    return "[", f"]({re.sub(r'&(?=#?[A-Za-z0-9]+;)', '&amp;', link.href)})"


def _titled_link(draft: Draft, link: Suggestion, wiki_links: bool) -> str:
    before, after = _brackets(draft, link, wiki_links)
    title = link.title or link.href
    if before == "[[":
        return f"[[{link.wiki_name}]]"
    title = escape(title) if draft.html else re.sub(r"[\\`*_\[\]<>&$|~!%]", r"\\\g<0>", title)
    # Braces too, since a site generator would run {{ ... }} from a crawled title.
    title = title.replace("{", "&#123;").encode(draft.encoding, "xmlcharrefreplace").decode(draft.encoding)
    return before + title + after


CONTEXT_LINES = 3
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def diff(draft: Draft, suggestions: Iterable[Suggestion], *, wiki_links: bool = False) -> bytes:
    """In the draft's own encoding, so that `patch -p0` applies it; a UTF-16 draft's is UTF-8."""
    lines = _LINE.findall(draft.text)
    starts = [0, *accumulate(map(len, lines))][:-1]
    by_line = defaultdict(list)
    for offset, markup in insertions(draft, suggestions, wiki_links):
        number = bisect_right(starts, offset) - 1
        by_line[number].append((offset - starts[number], markup))
    changed = {number: _with(lines[number], added) for number, added in by_line.items()}
    if not changed:
        return b""
    encoding = "utf-8" if draft.encoding.startswith("utf") else draft.encoding
    if draft.bom:
        lines[0] = f"\ufeff{lines[0]}"
        changed |= {0: f"\ufeff{changed[0]}"} if 0 in changed else {}
    header = f"--- {draft.name}\t\n+++ {draft.name}\t\n".encode(errors="surrogateescape")
    return header + "".join(_hunks(lines, changed)).encode(encoding)


def _with(line: str, added: list[tuple[int, str]]) -> str:
    ends = [offset for offset, _ in added[1:]] + [len(line)]
    return line[: added[0][0]] + "".join(markup + line[at:end] for (at, markup), end in zip(added, ends, strict=True))


def _hunks(lines: list[str], changed: dict[int, str]) -> Iterator[str]:
    spans: list[list[int]] = []
    for number in changed:
        first, end = max(0, number - CONTEXT_LINES), min(len(lines), number + CONTEXT_LINES + 1)
        if spans and first <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([first, end])
    grown = 0
    for first, end in spans:
        rows = []
        for number in range(first, end):
            new = [f"+{line}" for line in _LINE.findall(changed.get(number, ""))]
            rows += [f"-{lines[number]}", *new] if new else [f" {lines[number]}"]
        length = sum(row[0] != "-" for row in rows)
        yield f"@@ -{first + 1},{end - first} +{first + 1 + grown},{length} @@\n"
        yield from (row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)
        grown += length - (end - first)
