"""The shape of a page: whether it only lists other pages, and what chapters a long one has."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Flags
from linkscent.core.records import Document, Heading

# In characters. A long page without headings is cut into parts of one length.
LONG_PAGE, LONG_CHAPTER, SHORTEST_CHAPTER, PART = 10_000, 30_000, 600, 4000
LISTING_SHARE, ENTRY_SHARE, LEAST_ENTRIES = 0.6, 0.5, 3
TITLE_WORDS, TITLE_CHARACTERS = 3, 12  # a link has to be this long to be the title of a teaser
MAX_TEASER_CHARACTERS, MAX_INTRODUCTION = 700, 1000
Span = tuple[int, int]
_LINE = re.compile(r".+")
_start = attrgetter("start")


def link_share(document: Document) -> float:
    """The share of the text that is links to other pages, or the teasers that such links head."""
    text, headings = document.text, {heading.start for heading in document.headings}
    links = [it for it in document.links if it.start is not None and it.url != document.url]
    anchors = [(link.start or 0, (link.start or 0) + len(link.anchor)) for link in links]
    linked = np.zeros(len(text), bool)
    for start, end in anchors:
        linked[start:end] = True
    if not linked.any():
        return 0
    # A tag page may have only one or two entries, each with a date beside it.
    lines = (line.span() for line in _LINE.finditer(text) if line.start() not in headings)
    if all(linked[start:end].mean() >= ENTRY_SHARE for start, end in lines):
        return 1
    if len({link.url for link in links}) < LEAST_ENTRIES:
        return 0
    for start, end in _teasers(text, headings, anchors):
        linked[start:end] = True
    return float(linked.mean())


def _teasers(text: str, headings: Container[int], anchors: Sequence[Span]) -> list[Span]:
    """Each runs from a link that is a title to the next one. After an article, they are only related posts."""
    titles = [
        (start, end)
        for start, end in anchors
        if start in headings or (_is_whole_block(text, start, end) and _is_long(text[start:end]))
    ]
    if len(titles) < LEAST_ENTRIES or titles[0][0] > MAX_INTRODUCTION:
        return []
    ends = [*(start for start, _ in titles[1:]), min(len(text), titles[-1][0] + MAX_TEASER_CHARACTERS)]
    # Under a heading, a blog's front page may show the whole post. A manual's linked heading is a mere name.
    return [
        (start, end)
        for (start, title_end), end in zip(titles, ends, strict=True)
        if end - start <= MAX_TEASER_CHARACTERS or (start in headings and _is_long(text[start:title_end]))
    ]


def _is_long(anchor: str) -> bool:
    return len(anchor) >= TITLE_CHARACTERS and anchor.count(" ") + 1 >= TITLE_WORDS


def _is_whole_block(text: str, start: int, end: int) -> bool:
    return text[max(start - 1, 0) : start] in ("", "\n") and text[end : end + 1] in ("", "\n")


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


def _cut(start: int, end: int, headings: Sequence[Heading]) -> Iterator[Span]:
    """At the highest headings, and at the next ones in a part that is long or is most of the whole."""
    inner = headings[bisect_right(headings, start, key=_start) : bisect_left(headings, end, key=_start)]
    level = min((heading.level for heading in inner), default=0)
    cuts = [heading.start for heading in inner if heading.level == level] or range(start, end, PART)[1:]
    for first, last in pairwise([start, *cuts, end]):
        if last - first >= min(LONG_CHAPTER, max(LONG_PAGE, (end - start) / 2)):
            yield from _cut(first, last, inner)
        elif last - first >= SHORTEST_CHAPTER:
            yield first, last
