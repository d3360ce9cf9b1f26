"""Writes links into a document by insertion only, so that every byte of it is still there; or as a diff."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from operator import attrgetter

from linkscent.linker.draft import Draft, Suggestion
from linkscent.linker.formats.prose import FURTHER_READING
from linkscent.linker.markup import link_markup, titled_link

CONTEXT_LINES = 3
_NEWLINE = re.compile(r"\r\n?|\n")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

Insertion = tuple[int, str]  # an offset, and the markup to insert there


def add_links(draft: Draft, suggestions: Iterable[Suggestion], *, wiki_links: bool = False) -> str:
    """Return the draft's text with the suggested links in it, in the draft's own format. No file is changed.

    With `wiki_links`, a link from Markdown to a note is written as `[[Note|anchor]]` where that is possible,
    even if the draft's site doesn't link that way.
    """
    return insert(draft.text, insertions(draft, suggestions, wiki_links))


def diff(draft: Draft, suggestions: Iterable[Suggestion], *, wiki_links: bool = False) -> bytes:
    """Return the change that `add_links` makes with the same arguments, as a unified diff.

    The diff is in the draft's own encoding, so that `patch -p0` applies it. For a UTF-16 draft it is in UTF-8.
    """
    bom = "\ufeff" if draft.bom else ""
    lines = _LINE.findall(bom + draft.text)
    starts = list(accumulate(map(len, lines[:-1]), initial=-len(bom)))
    by_line = defaultdict(list)
    for offset, markup in insertions(draft, suggestions, wiki_links):
        number = bisect_right(starts, offset) - 1
        by_line[number].append((offset - starts[number], markup))
    if not by_line:
        return b""
    changed = {number: insert(lines[number], added) for number, added in by_line.items()}
    header = f"--- {draft.name}\t\n+++ {draft.name}\t\n".encode(errors="surrogateescape")
    encoding = "utf-8" if draft.encoding.startswith("utf") else draft.encoding
    return header + "".join(_hunks(lines, changed)).encode(encoding)


def insertions(draft: Draft, suggestions: Iterable[Suggestion], wiki_links: bool) -> Iterator[Insertion]:
    """The markup of the links, in the order of the text."""
    newline = match[0] if (match := _NEWLINE.search(draft.text)) else "\n"
    span = attrgetter("start", "end")
    for (start, end), links in groupby(sorted(suggestions, key=span), span):
        if start < end:
            before, after = link_markup(draft, next(links), wiki_links)
            yield from ((start, before), (end, after))
        else:
            titles = ", ".join(titled_link(draft, link, wiki_links) for link in links)
            yield start, draft.format.paragraph(f"{FURTHER_READING} {titles}", draft.text, start, newline)


def insert(text: str, added: Iterable[Insertion]) -> str:
    pieces, at = [], 0
    for offset, markup in added:
        pieces += [text[at:offset], markup]
        at = offset
    return "".join([*pieces, text[at:]])


def _hunks(lines: list[str], changed: dict[int, str]) -> Iterator[str]:
    """Written by hand because the changed lines are known, while difflib can take quadratic time to find them."""
    hunks: list[range] = []
    for number in changed:
        first = max(0, number - CONTEXT_LINES)
        if hunks and first <= hunks[-1].stop:
            first = hunks.pop().start
        hunks.append(range(first, min(len(lines), number + CONTEXT_LINES + 1)))
    lines_added = 0
    for hunk in hunks:
        rows = []
        for number in hunk:
            new = [f"+{line}" for line in _LINE.findall(changed.get(number, ""))]
            rows += [f"-{lines[number]}", *new] if new else [f" {lines[number]}"]
        new_length = sum(row[0] != "-" for row in rows)
        yield f"@@ -{hunk.start + 1},{len(hunk)} +{hunk.start + 1 + lines_added},{new_length} @@\n"
        yield from (row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)
        lines_added += new_length - len(hunk)
