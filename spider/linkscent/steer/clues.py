"""What the links to a URL say of it. A clue has a fixed size, and can be scored again without its pages."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats
from linkscent.core.records import Document, Link
from linkscent.core.urls import url_words
from linkscent.corpus.placing import LinkTerms, link_terms, place_links
from linkscent.learn.points import KEPT_FACTORS, PACKED, closeness, pack, unpack
from linkscent.steer import slots
from linkscent.steer.topic import Topic

Clues: TypeAlias = NDArray[Any]  # of `clue_type`

ANCHOR_TERMS, CONTEXT_TERMS = 10, 30
MAX_ENCODED_LINKS = 400  # a page; the likeliest by their words are chosen
TYPICAL_MEANING = 0.1  # the cosine of unrelated texts, which stands in for an anchor that wasn't encoded
VECTOR_SCALE = 400  # a unit vector's parts stay under 0.32, so a byte holds them
# Every layout starts with these, which `why` reads: how many pages link to the URL, and those links' mean point.
HEAD: list[tuple[Any, ...]] = [("pages", "<f4"), ("point", PACKED, KEPT_FACTORS)]
_URL_FILLER = frozenset({"index", "wiki"})


@cache
def clue_type(vector_size: int) -> np.dtype[Any]:
    return np.dtype(
        [
            *HEAD,
            ("rule", "<f4"),  # the best priority that a policy function gave those links
            # Of the URL:
            ("slot", "<u4"),
            ("prefixes", "<u4", slots.PREFIXES),
            ("shape", "<u4"),
            ("levels", "<f2"),
            ("folder", "<f2"),
            ("promise", "<f2"),  # of its first link, as counted toward its prefixes
            # The mean over its links:
            ("meaning", "<f2"),
            # The best of its links:
            ("anchor_words", "<f2"),
            ("context_words", "<f2"),
            ("heading_meaning", "<f2"),
            ("source_reward", "<f2"),
            ("lineage", "<f2"),  # the rewards of the pages before its source
            ("in_content", "<f2"),
            ("nearness", "<f2"),  # to a seed
            # From its one best link:
            ("strength", "<f2"),
            ("source", "<u4"),
            ("block", "<u4"),
            ("position", "<f2"),
            ("terms", "<u4", ANCHOR_TERMS + CONTEXT_TERMS),
            ("rarities", "<f2", ANCHOR_TERMS + CONTEXT_TERMS),
            ("vector", "i1", (vector_size,)),
        ]
    )


_BEST_OF = [
    "rule",
    "anchor_words",
    "context_words",
    "heading_meaning",
    "source_reward",
    "lineage",
    "in_content",
    "nearness",
]
_FROM_BEST_LINK = ["strength", "source", "block", "position", "terms", "rarities", "vector"]


def best_links(document: Document) -> dict[str, Link]:
    """For each other URL that the page links to, the link that says most of it."""
    links: dict[str, Link] = {}
    for link in document.links:
        if link.url not in links or _vagueness(link) < _vagueness(links[link.url]):
            links[link.url] = link
    links.pop(document.url, None)
    return links


def _vagueness(link: Link) -> tuple[bool, ...]:
    return link.start is None, bool(link.fragment), len(link.anchor) < 3


def read_links(topic: Topic, document: Document, page_point: Floats, links: Sequence[Link], encode: bool) -> Clues:
    """A clue for each link. `from_source` completes them."""
    clues = np.zeros(len(links), clue_type(len(topic.vector)))
    if not links:
        return clues
    texts = [link_terms(document, link) for link in links]
    points = place_links(topic.model, texts, page_point)
    clues["pages"], clues["point"] = 1, pack(points)
    clues["in_content"] = [text.in_content for text in texts]
    clues["anchor_words"] = [topic.word_match(text.anchor) for text in texts]
    clues["context_words"] = [topic.word_match(text.context) for text in texts]
    clues["terms"], clues["rarities"] = np.array([_terms(topic, text) for text in texts]).swapaxes(0, 1)
    _describe_urls(clues, [link.url for link in links])

    starts = [heading.start for heading in document.headings]
    sections = [-1 if link.start is None else bisect_right(starts, link.start) for link in links]
    clues["source"] = source_slot(document.url)
    clues["block"] = [slots.slot(f"block {section} {document.url}") for section in sections]
    order = {url: number for number, url in enumerate(dict.fromkeys(link.url for link in document.links))}
    clues["position"] = np.log1p([order[link.url] for link in links])

    by_words = (clues["anchor_words"] + topic.known_share * closeness(points, topic.point)) / 3
    if topic.encoder and encode:
        titles = [document.title, *(heading.text for heading in document.headings), ""]
        likeliest = np.argsort(-by_words - clues["in_content"] / 30, kind="stable")[:MAX_ENCODED_LINKS]
        clues["meaning"] = TYPICAL_MEANING
        for at in likeliest:
            vector = topic.encode(_anchor_text(links[at]))
            clues["vector"][at] = np.clip(np.round(vector * VECTOR_SCALE), -127, 127)
            clues["meaning"][at] = vector @ topic.vector
            if title := titles[sections[at]]:
                clues["heading_meaning"][at] = topic.encode(title[:80]) @ topic.vector
    clues["promise"] = clues["meaning"] if topic.encoder and encode else by_words
    return clues


def from_source(clues: Clues, reward: float, source: Clues, depth: int) -> Clues:
    """Add, in place, how the links' own page turned out, what had led to it, and how far it is from a seed."""
    share = (1 + clues["in_content"]) / 2
    clues["source_reward"] = share * reward
    clues["lineage"] = share * np.maximum(source["source_reward"], 0.7 * source["lineage"])
    clues["nearness"] = -np.log(depth + 2)
    clues["strength"] = clues["promise"] + (clues["source_reward"] + clues["in_content"]) / 4
    return clues


def pool(earlier: Clues, news: Clues, factors: int) -> Clues:
    """Each URL's clue after one more page has linked to it. An empty earlier clue is replaced."""
    pooled, share = earlier.copy(), 1 / (earlier["pages"] + 1)
    before = unpack(earlier["point"], factors)
    pooled["point"] = pack(before + share[:, None] * (unpack(news["point"], factors) - before))
    pooled["meaning"] += share * (news["meaning"] - earlier["meaning"])
    pooled["pages"] += 1
    for name in _BEST_OF:
        pooled[name] = np.maximum(earlier[name], news[name])
    stronger = news["strength"] > earlier["strength"]
    for name in _FROM_BEST_LINK:
        pooled[name][stronger] = news[name][stronger]
    first = earlier["pages"] == 0
    pooled[first] = news[first]
    return pooled


def source_slot(url: str) -> int:
    return slots.slot(f"links on {url}")


def _describe_urls(clues: Clues, urls: Sequence[str]) -> None:
    clues["slot"] = [slots.slot(url) for url in urls]
    clues["prefixes"] = [slots.prefix_slots(url) for url in urls]
    clues["shape"] = [slots.shape_slot(url) for url in urls]
    clues["levels"] = [min(slots.levels(url), 8) for url in urls]
    clues["folder"] = [slots.is_folder(url) for url in urls]


def _terms(topic: Topic, text: LinkTerms) -> tuple[list[float], list[float]]:
    places: list[float] = []
    rarities: list[float] = []
    for found, room in ((text.anchor, ANCHOR_TERMS), (text.context, CONTEXT_TERMS)):
        kept = list(dict.fromkeys(found))[:room]
        places += slots.padded(map(slots.term_slot, kept), room)
        rarities += slots.padded(map(topic.rarity, kept), room)
    return places, rarities


def _anchor_text(link: Link) -> str:
    """The anchor and the end of the URL. It doesn't depend on the page, so that its vector can be cached."""
    anchor, parts = link.anchor[:100].lower(), link.url.split("/")
    ending = url_words(link.url, "/".join([*parts[: max(3, len(parts) - 3)], ""])).lower()
    extra = [word for word in re.findall(r"[^\W_]+", ending) if word not in anchor and word not in _URL_FILLER]
    return " ".join([anchor, *extra]).strip()
