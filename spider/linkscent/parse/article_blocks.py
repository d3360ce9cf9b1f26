"""Chooses which blocks of a page are its article.

trafilatura's extract is a vote, not the text: it finds the article well, but loses tables, code and oddly marked
paragraphs. The votes choose a container, and a block in it is dropped only for a reason that the markup gives.
"""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence, Set

from linkscent.parse.blocks import Block, Element, Layout, block_hash
from linkscent.parse.html import HEADING_TAGS

MIN_ARTICLE = 300  # characters of prose. A page with fewer is a listing, a table or a short note.
MAX_LINK_SHARE = 0.3  # of an article. With more, as on a home page, the links are part of what it says.
MAX_ELEMENTS, MAX_DEPTH = 20_000, 100  # past these, trafilatura's time and memory grow faster than the page
SHINGLE = 20  # characters
LEAD_BLOCKS = 5  # how far after the headline a summary may come

# Words in a class or an id. The first kind outweighs trafilatura's vote, and the second only confirms it.
_BOILERPLATE = """ad ads advert advertisement advertising bio breadcrumb breadcrumbs comment commentlist comments disqus
modal newsletter outbrain pager pagination popular popup promo recommendations recommended related relatedposts respond
share sharedaddy sharing signup sponsor sponsored subscribe subscription taboola trending"""
_SUSPECT = """aside author banner button byline caption categories category consent contact cookie cookies copyright
credit credits cta date figcaption footer form gallery gdpr login menu meta more nav navigation next prev previous print
rating reply search sidebar social tag tags teaser teasers toolbar tools widget"""
_BOILERPLATE_WORDS, _SUSPECT_WORDS = frozenset(_BOILERPLATE.split()), frozenset(_SUSPECT.split())
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+")
_DESCRIPTIVE_CLASS = re.compile("(?:tag|category|has|with|no|is|type|format)-")  # as "tag-advertising" on a post


def find_article(layout: Layout, title: str) -> tuple[list[bool], Element]:
    """Whether each block belongs to the main content, and the element that holds the bulk of it."""
    blocks = layout.blocks
    prose = layout.lengths(block.is_prose for block in blocks)
    votes = _votes(layout) if prose(layout.root) >= MIN_ARTICLE else [False] * len(blocks)
    body_text = _body_text(layout)
    votes = [
        vote or (in_body and not block.is_links) for block, vote, in_body in zip(blocks, votes, body_text, strict=True)
    ]
    structured = _structured(layout)
    protected = [one or other for one, other in zip(structured, body_text, strict=True)]
    named = _named_boilerplate(layout, votes, protected)
    values = list(map(_value, blocks, votes, named, protected))
    container = max(layout.elements, key=layout.sums(values))
    core = [at for at in range(container.start, container.end) if values[at] > 0]
    if sum(len(blocks[at].text) for at in core if blocks[at].is_prose) < MIN_ARTICLE:
        return [not it for it in _named_boilerplate(layout, [True] * len(blocks), protected)], layout.root

    size = layout.sums(len(block.text) for block in blocks)
    is_technical = any(block.has_code for block in blocks[container.start : container.end])
    is_plain = is_technical or layout.sums(block.linked for block in blocks)(container) > MAX_LINK_SHARE * size(
        container
    )
    span = range(container.start, container.end) if is_technical else range(core[0], core[-1] + 1)
    kept = [
        (is_plain or protected[at] or _fits_article(block, votes[at]))
        if at in span
        else votes[at] and not block.is_links
        for at, block in enumerate(blocks)
    ]
    headline = next((at for at in range(core[0], -1, -1) if blocks[at].tag == "h1" and not blocks[at].is_links), None)
    for at in range(headline + 1, min(core[0], headline + 1 + LEAD_BLOCKS)) if headline is not None else ():
        kept[at] |= blocks[at].is_prose
    kept = [is_kept and not is_named for is_kept, is_named in zip(kept, named, strict=True)]
    if not is_technical:
        _drop_empty_sections(blocks, kept)
    if headline is not None:  # one that stands apart from the article is needed only if the title lacks it
        kept[headline] = headline >= container.start or blocks[headline].text not in "".join(title.split())
    return kept, container


def drop_repeated(layout: Layout, kept: list[bool], repeated: Set[int]) -> None:
    """Drop the blocks that the site repeats, but only before and after the page's own prose, and never all.

    Code, tables and definitions stay, since manuals repeat those. So does prose under the page's heading, which
    other pages may quote as a teaser.
    """
    blocks, structured = layout.blocks, _structured(layout)
    present = [at for at, is_kept in enumerate(kept) if is_kept]
    common = {at for at in present if block_hash(blocks[at].text) in repeated}
    own = [at for at in present if at not in common and blocks[at].tag not in HEADING_TAGS]
    if not own:
        return
    prose = [at for at in own if blocks[at].is_prose]
    first, last = (prose or own)[0], (prose or own)[-1]
    heading = max((at for at in present if at < first and blocks[at].tag in HEADING_TAGS), default=first)
    is_followed = False  # by something that is kept
    for at in reversed(present):
        block = blocks[at]
        if at in common and not (first < at < last or structured[at] or block.has_code):
            kept[at] = (
                is_followed if block.tag in HEADING_TAGS else block.is_prose and (heading < at < first or not prose)
            )
        is_followed = kept[at]


def _votes(layout: Layout) -> list[bool]:
    """Whether each block is in trafilatura's extract. All are, if the page is too much for it."""
    if len(layout.elements) > MAX_ELEMENTS or max(element.depth for element in layout.elements) > MAX_DEPTH:
        return [True] * len(layout.blocks)
    with warnings.catch_warnings(action="ignore"):  # about a proxy library for its downloader, which isn't used
        from trafilatura import extract  # it loads slowly, and short pages don't need it

    html = f"<html>{layout.root.node.html}</html>"
    extracted = (extract(html, fast=True, include_comments=False) or "").replace("|", "")  # which it puts between cells
    lines = ["".join(line.removeprefix("- ").split()) for line in extracted.splitlines()]
    known, text = set(lines), "".join(lines)
    texts = [block.text.replace("|", "") for block in layout.blocks]
    # It splits and joins blocks in its own way, so a long one is looked for in pieces.
    pieces = [[it[at : at + SHINGLE] for at in range(0, len(it) - SHINGLE + 1, SHINGLE)] for it in texts]
    found = {piece for it in pieces for piece in it}.intersection(text[at : at + SHINGLE] for at in range(len(text)))
    return [
        it in known or 2 * sum(piece in found for piece in own) > len(own)
        for it, own in zip(texts, pieces, strict=True)
    ]


def _body_text(layout: Layout) -> list[bool]:
    """Whether each block is in a paragraph of the class that most of the page's prose has, as DocBook's `div.para`."""
    paragraphs = defaultdict(list)
    totals: Counter[str] = Counter()
    for element in layout.elements:
        if element.tag in ("p", "div") and element.start < element.end:
            paragraphs[name := element.node.attributes.get("class") or ""].append(element)
            block = layout.blocks[element.start]
            if block.is_prose and block.owner is element:
                totals[name] += len(block.text)
    half = layout.lengths(block.is_prose for block in layout.blocks)(layout.root) / 2
    names = [name for name, total in totals.items() if name and total > half and len(paragraphs[name]) > 1]
    return layout.inside(it for name in names for it in paragraphs[name] if not _words(it) & _BOILERPLATE_WORDS)


def _structured(layout: Layout) -> list[bool]:
    """Whether each block is in code, a list of definitions, or a table of data."""
    return layout.inside(
        it for it in layout.elements if it.tag in ("pre", "dl") or (it.tag == "table" and it.node.css_first("th"))
    )


def _named_boilerplate(layout: Layout, votes: Sequence[bool], protected: Sequence[bool]) -> list[bool]:
    """Whether each block is in an element whose name marks it as boilerplate.

    A word that marks most of the content is ignored, as "comment" in a forum or "teaser" in a listing.
    """
    voted, size = layout.lengths(votes), layout.lengths([True] * len(votes))
    quoted = layout.inside(it for it in layout.elements if it.tag == "blockquote" or "footnote" in _words(it))
    vouched = layout.lengths(map(any, zip(votes, protected, quoted, strict=True)))
    half = voted(layout.root) / 2
    marked = defaultdict(list)
    for element in layout.elements[1:]:
        if element.start < element.end and not element.in_code and voted(element) <= half:
            words = _words(element)
            for word in words & _BOILERPLATE_WORDS | (
                words & _SUSPECT_WORDS if 2 * vouched(element) < size(element) else set()
            ):
                marked[word].append(element)
    chosen = []
    for elements in marked.values():
        if layout.lengths(map(all, zip(votes, layout.inside(elements), strict=True)))(layout.root) <= half:
            chosen += elements
    return layout.inside(chosen)


def _words(element: Element) -> set[str]:
    if element.tag in ("span", "a", "caption"):  # "comment" is also a token of highlighted code
        return set()
    attributes = element.node.attributes
    names = [name for name in (attributes.get("class") or "").split() if not _DESCRIPTIVE_CLASS.match(name)]
    if element.tag not in HEADING_TAGS | {"section", "dt"} and "section" not in names:  # their ids say their subjects
        names.append(attributes.get("id") or "")
    return {element.tag, *map(str.lower, _WORD.findall(" ".join(names)))}


def _value(block: Block, is_voted: bool, is_named: bool, is_protected: bool) -> float:
    """What a container gains by holding the block."""
    if is_named:
        weight = -0.2  # small, since it is dropped in any case
    elif is_voted:
        weight = 0 if block.is_links else 1
    elif is_protected or block.is_prose:
        weight = 0.1
    else:
        weight = -1 if block.is_links else -0.3
    return weight * len(block.text)


def _fits_article(block: Block, is_voted: bool) -> bool:
    """Not a bare link to another story, nor a stray label."""
    if block.tag in ("p", "div") and block.linked > 0.8 * len(block.text):
        return False
    return is_voted or block.tag == "tr" or not (block.is_links or (block.tag == "div" and not block.is_prose))


def _drop_empty_sections(blocks: Sequence[Block], kept: list[bool]) -> None:
    """Drop the heading of what was dropped, such as "Related stories"."""
    for at in reversed(range(len(blocks))):
        if blocks[at].tag in HEADING_TAGS and not any(kept[at + 1 : at + 3]):
            kept[at] = False
