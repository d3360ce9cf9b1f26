"""The shape of a page: whether it only lists other pages, and what chapters a long one has."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Flags
from linkscent.core.records import Document, Heading

LONG_PAGE, SHORTEST_CHAPTER = 30_000, 600  # characters
LISTING_SHARE, LEAST_ENTRIES = 0.6, 3
TITLE_WORDS, TITLE_CHARACTERS = 3, 12  # a link has to be this long to be the title of a teaser
MAX_TEASER_CHARACTERS = 700
_start = attrgetter("start")


def link_share(document: Document) -> float:
    """The share of the text that is links to other pages, or the teasers that such links head."""
    text, headings = document.text, {heading.start for heading in document.headings}
    links = [it for it in document.links if it.start is not None and it.url != document.url]
    if len({link.url for link in links}) < LEAST_ENTRIES:
        return 0
    starts = [link.start or 0 for link in links]
    titles = [
        start
        for start, link in zip(starts, links, strict=True)
        if start in headings or _is_title(text, start, link.anchor)
    ]
    teasers = []
    if len(titles) >= LEAST_ENTRIES:
        # Under a heading, a blog's front page may show the whole post.
        spans = pairwise([*titles, min(len(text), titles[-1] + MAX_TEASER_CHARACTERS)])
        teasers = [(start, end) for start, end in spans if start in headings or end - start <= MAX_TEASER_CHARACTERS]
    covered = reached = 0
    for start, end in sorted([*teasers, *((at, at + len(it.anchor)) for at, it in zip(starts, links, strict=True))]):
        covered, reached = covered + max(end - max(start, reached), 0), max(end, reached)
    return covered / max(len(text), 1)


def _is_title(text: str, start: int, anchor: str) -> bool:
    end = start + len(anchor)
    is_whole_block = text[max(start - 1, 0) : start] in ("", "\n") and text[end : end + 1] in ("", "\n")
    return is_whole_block and len(anchor) >= TITLE_CHARACTERS and anchor.count(" ") + 1 >= TITLE_WORDS


def is_listing(share: NDArray[np.floating]) -> Flags:
    """From pages' shares of links. A tag page has dates beside its links, and an index has numbers."""
    return share >= LISTING_SHARE


def chapters(document: Document) -> list[Document]:
    """Those of a long page, without their links. A short one has none."""
    text = document.text
    if len(text) < LONG_PAGE:
        return []
    titles = {heading.start: heading.text for heading in document.headings}
    spans = _cut(0, len(text), document.headings)
    return [Document(document.url, titles.get(start, ""), text[start:end]) for start, end in spans]


def _cut(start: int, end: int, headings: Sequence[Heading]) -> Iterator[tuple[int, int]]:
    """At the highest headings, and a part that is still long at the next ones. Without any, into equal parts."""
    if end - start < LONG_PAGE:
        if end - start >= SHORTEST_CHAPTER:
            yield start, end
        return
    inner = headings[bisect_right(headings, start, key=_start) : bisect_left(headings, end, key=_start)]
    level = min((heading.level for heading in inner), default=0)
    cuts = [heading.start for heading in inner if heading.level == level] or range(start, end, LONG_PAGE // 4)[1:]
    for first, last in pairwise([start, *cuts, end]):
        yield from _cut(first, last, inner)
