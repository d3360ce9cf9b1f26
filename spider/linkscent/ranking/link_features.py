"""What the links to a URL say of it. A clue has a fixed size, and can be scored again without its pages."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Floats, Ints
from linkscent.core.records import Document, Link
from linkscent.core.urls import url_words, without_trackers
from linkscent.model.fold_in import fold_in_links, link_terms
from linkscent.model.points import KEPT_FACTORS, PACKED, closeness, pack
from linkscent.ranking import hashes
from linkscent.ranking.query import Query
from linkscent.text.tokens import terms

Clues: TypeAlias = NDArray[Any]  # of `clue_type`

ANCHOR_TERMS, CONTEXT_TERMS = 10, 30
LINKS_AT_ONCE = 2000
MAX_REPEATS = 8
NEAREST_TITLES = 3
_DIGIT = re.compile(r"\d")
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
            ("prefixes", "<u4", hashes.PREFIXES),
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
            ("after_repeats", "<f2"),  # minus the number of repeats in a row that end with its source
            ("in_content", "<f2"),
            ("nearness", "<f2"),  # to a seed
            ("like_titles", "<f2"),
            # From its one best link:
            ("block_like_titles", "<f2"),
            ("block_size", "<f2"),
            ("inside_source", "<f2"),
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
    "after_repeats",
    "in_content",
    "nearness",
    "like_titles",
]
_FROM_BEST_LINK = [
    "block_like_titles",
    "block_size",
    "inside_source",
    "strength",
    "source",
    "block",
    "position",
    "terms",
    "rarities",
    "vector",
]


class Source(NamedTuple):
    """A page, its point, and those of its links that are to be read."""

    document: Document
    point: Floats
    links: Sequence[Link]


def best_links(document: Document) -> dict[str, Link]:
    """For each other URL that the page links to, less its tracking parameters, the link that says most of it."""
    links: dict[str, Link] = {}
    for link in document.links:
        url = without_trackers(link.url)
        if url not in links or _vagueness(link) < _vagueness(links[url]):
            links[url] = link if url == link.url else link._replace(url=url)
    links.pop(document.url, None)
    return links


def _vagueness(link: Link) -> tuple[bool, ...]:
    return link.start is None, bool(link.fragment), len(link.anchor) < 3


def read_links(topic: Query, sources: Sequence[Source], encode: bool) -> Clues:
    """A clue for each link, in order. `from_source` completes them."""
    pairs = [(source, link) for source in sources for link in source.links]
    clues = np.zeros(len(pairs), clue_type(len(topic.vector)))
    for first in range(0, len(pairs), LINKS_AT_ONCE):
        _read_words(clues[first : first + LINKS_AT_ONCE], topic, pairs[first : first + LINKS_AT_ONCE])
    first, to_encode = 0, []
    for source in filter(lambda source: source.links, sources):
        own = clues[first : first + len(source.links)]
        sections = _read_places(own, source)
        if topic.encoder and encode:
            to_encode += [(first + at, *texts) for at, *texts in _texts_to_encode(own, source, sections)]
        first += len(own)
    if to_encode:
        _read_meanings(clues, topic, *zip(*to_encode, strict=True))
    if topic.titles and pairs:
        _read_against_titles(clues, topic, pairs)
    return clues


def _read_words(clues: Clues, topic: Query, pairs: Sequence[tuple[Source, Link]]) -> None:
    texts = [link_terms(source.document, link) for source, link in pairs]
    points = fold_in_links(topic.model, texts, np.array([source.point for source, _ in pairs]))
    clues["pages"], clues["point"] = 1, pack(points)
    clues["in_content"] = [text.in_content for text in texts]
    clues["anchor_words"] = [topic.word_match(text.anchor) for text in texts]
    clues["context_words"] = [topic.word_match(text.context) for text in texts]
    _keep_terms(clues, topic, [text.anchor for text in texts], 0, ANCHOR_TERMS)
    _keep_terms(clues, topic, [text.context for text in texts], ANCHOR_TERMS, CONTEXT_TERMS)
    _describe_urls(clues, [link.url for _, link in pairs])
    clues["promise"] = (clues["anchor_words"] + topic.known_share * closeness(points, topic.point)) / 3


def _read_places(clues: Clues, source: Source) -> list[int]:
    """Returns the section that each link is in: 0 before the first heading, -1 in boilerplate."""
    document, starts = source.document, [heading.start for heading in source.document.headings]
    sections = [-1 if link.start is None else bisect_right(starts, link.start) for link in source.links]
    clues["source"] = source_slot(document.url)
    clues["block"] = [hashes.slot(f"block {section} {document.url}") for section in sections]
    order = {url: at for at, url in enumerate(dict.fromkeys([without_trackers(it.url) for it in document.links]))}
    clues["position"] = np.log1p([order[link.url] for link in source.links])
    return sections


def _texts_to_encode(clues: Clues, source: Source, sections: Sequence[int]) -> list[tuple[int, str, str]]:
    """For the likeliest links of a page: each one's place, its anchor, and the heading above it."""
    titles = [source.document.title, *(heading.text for heading in source.document.headings), ""]
    likeliest = np.argsort(-clues["promise"] - clues["in_content"] / 30, kind="stable")[:MAX_ENCODED_LINKS]
    return [(at, _anchor_text(source.links[at]), titles[sections[at]][:80]) for at in likeliest.tolist()]


def _read_meanings(
    clues: Clues, topic: Query, places: Sequence[int], anchors: Sequence[str], headings: Sequence[str]
) -> None:
    rows, (vectors, of_headings) = list(places), np.split(topic.encode([*anchors, *headings]), 2)
    clues["vector"][rows] = np.clip(np.round(vectors * VECTOR_SCALE), -127, 127)
    clues["meaning"] = TYPICAL_MEANING
    clues["meaning"][rows] = vectors @ topic.vector
    clues["heading_meaning"][rows] = of_headings @ topic.vector * list(map(bool, headings))
    clues["promise"] = clues["meaning"]


def _read_against_titles(clues: Clues, topic: Query, pairs: Sequence[tuple[Source, Link]]) -> None:
    """Pages of one kind are listed together, under anchors like their titles. Those in one's folder are its parts."""
    if topic.encoder:
        cosines = clues["vector"].astype(np.float32) @ topic.title_vectors.T / VECTOR_SCALE
    else:
        titles = [{*terms(_DIGIT.sub("0", title))} for title in topic.titles]
        anchors = [{*terms(_DIGIT.sub("0", link.anchor))} for _, link in pairs]
        cosines = np.array(
            [[len(it & title) / max(len(it) * len(title), 1) ** 0.5 for title in titles] for it in anchors]
        )
    clues["like_titles"] = likeness = np.sort(cosines, axis=1)[:, -NEAREST_TITLES:].mean(axis=1)
    _, blocks, sizes = np.unique(clues["block"], return_inverse=True, return_counts=True)
    clues["block_like_titles"] = ((np.bincount(blocks, likeness) + 3 * 2 * TYPICAL_MEANING) / (sizes + 3))[blocks]
    clues["block_size"] = np.log1p(sizes)[blocks] * clues["in_content"]
    clues["inside_source"] = [
        link.url.startswith(source.document.url.rpartition("/")[0] + "/") for source, link in pairs
    ]


def from_source(clues: Clues, reward: Floats | float, source: Clues, depth: Ints | int) -> Clues:
    """Add, in place, how each link's own page turned out, what had led to it, and how far it is from a seed."""
    share = (1 + clues["in_content"]) / 2
    clues["source_reward"] = share * reward
    clues["lineage"] = share * np.maximum(source["source_reward"], 0.7 * source["lineage"])
    clues["after_repeats"] = np.where(np.less(reward, 0), np.maximum(source["after_repeats"] - 1, -MAX_REPEATS), 0)
    clues["nearness"] = -np.log(depth + 2)
    clues["strength"] = clues["promise"] + (clues["source_reward"] + clues["in_content"]) / 4
    return clues


def pool(earlier: Clues, news: Clues, targets: Ints, factors: int) -> Clues:
    """Each URL's clue after more pages have linked to it. An empty earlier clue counts for nothing.

    `targets` has the place in `earlier` that each of `news` belongs to. Every place has some.
    """
    known = np.flatnonzero(earlier["pages"])
    groups = np.concatenate([known, targets])
    order = np.argsort(groups, kind="stable")
    rows, groups = np.concatenate([earlier[known], news])[order], groups[order]
    firsts = np.searchsorted(groups, np.arange(len(earlier)))
    pooled = rows[firsts]
    if len(rows) == len(pooled):
        return pooled
    pooled["pages"] = np.add.reduceat(rows["pages"], firsts)
    shares = rows["pages"] / pooled["pages"][groups]
    several = np.flatnonzero(np.bincount(groups) > 1)
    among = np.isin(groups, several)
    points = np.zeros((len(several), factors), np.float32)
    places = np.searchsorted(several, groups[among])[:, None], rows["point"]["factor"][among]
    np.add.at(points, places, shares[among, None] * rows["point"]["share"][among])
    pooled["point"][several] = pack(points)
    pooled["meaning"] = np.add.reduceat(shares * rows["meaning"], firsts)
    for name in _BEST_OF:
        pooled[name] = np.maximum.reduceat(rows[name], firsts)
    strongest = np.lexsort((-rows["strength"], groups))[firsts]
    for name in _FROM_BEST_LINK:
        pooled[name] = rows[name][strongest]
    return pooled


def source_slot(url: str) -> int:
    return hashes.slot(f"links on {url}")


def _describe_urls(clues: Clues, urls: Sequence[str]) -> None:
    clues["slot"] = [hashes.slot(url) for url in urls]
    clues["prefixes"] = [hashes.prefix_slots(url) for url in urls]
    clues["shape"] = [hashes.shape_slot(url) for url in urls]
    clues["levels"] = [min(hashes.levels(url), 8) for url in urls]
    clues["folder"] = [hashes.is_folder(url) for url in urls]


def _keep_terms(clues: Clues, topic: Query, texts: Sequence[list[str]], first: int, room: int) -> None:
    kept = [list(dict.fromkeys(text))[:room] for text in texts]
    found = [term for text in kept for term in text]
    used = np.arange(room) < np.array([len(text) for text in kept])[:, None]
    columns, clues["terms"][:, first : first + room][used] = topic.columns_and_slots(found)
    clues["rarities"][:, first : first + room][used] = topic.model.vocabulary.idf_at(columns)


def _anchor_text(link: Link) -> str:
    """The anchor and the end of the URL. It doesn't depend on the page, so that its vector can be cached."""
    anchor, parts = link.anchor[:100].lower(), link.url.split("/")
    ending = url_words(link.url, "/".join([*parts[: max(3, len(parts) - 3)], ""])).lower()
    extra = [word for word in re.findall(r"[^\W_]+", ending) if word not in anchor and word not in _URL_FILLER]
    return " ".join([anchor, *extra]).strip()
