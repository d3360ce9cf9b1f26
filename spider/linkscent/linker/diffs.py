"""A unified diff of the links to be added. Their places are known, so no comparison is needed."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from linkscent.linker.drafts import Draft
from linkscent.linker.markup import Suggestion, insertions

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
