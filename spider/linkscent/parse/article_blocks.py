"""Chooses which blocks of a page are its article.

trafilatura's extract is a vote, not the text: it finds the article well, but loses tables, code and oddly marked
paragraphs. The votes choose a container, and a block in it is dropped only for a reason that the markup gives.
"""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from operator import and_, or_

from linkscent.parse.blocks import MIN_PROSE, Block, Element, Layout, block_hash
from linkscent.parse.html import HEADING_TAGS

MIN_ARTICLE = 120  # characters of prose. A page with fewer is a listing, a table or a short note.
MAX_INTRODUCTION = 300  # and so is a page with this few, if it has twice as many in links
MAX_LINK_SHARE = 0.3  # of an article. With more, as on a home page, the links are part of what it says.
MAX_ELEMENTS, MAX_DEPTH = 10_000, 100  # past these, trafilatura's time and memory grow faster than the page
MAX_BOX = 2000  # characters. A suspect word on more than this names a part of the page's layout.
SHINGLE = 20  # characters
LEAD_BLOCKS = 5  # how far after the headline a summary may come

# Words in a class or an id. The first kind outweighs trafilatura's vote. The second is too often innocent for that.
_BOILERPLATE = """ad ads advert advertisement advertising bio breadcrumb breadcrumbs comment commentlist comments disqus
modal newsletter outbrain pager pagination popular popup promo recommendations recommended related relatedposts respond
share sharedaddy sharing signup sponsor sponsored subscribe subscription taboola trending"""
_SUSPECT = """aside author banner button byline caption categories category consent contact cookie cookies copyright
credit credits cta date figcaption footer form gallery gdpr legend likes login menu meta more nav navigation next
prev previous print rating reply search sidebar social tag tags teasers toolbar tools widget"""
_BOILERPLATE_WORDS, _SUSPECT_WORDS = frozenset(_BOILERPLATE.split()), frozenset(_SUSPECT.split())
_CELL_SPAN = re.compile(' (?:col|row)span="[^"]*"')  # trafilatura would fill each with empty cells
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+")
_DESCRIPTIVE_CLASS = re.compile("(?:tag|category|has|with|no|is|type|format)-")  # as "tag-advertising" on a post

Flags = Sequence[bool]  # one for each block


def find_article(layout: Layout, title: str) -> tuple[list[bool], Element]:
    """Whether each block belongs to the main content, and the element that holds the bulk of it."""
    blocks = layout.blocks
    in_body = _body_text(layout)
    protected = list(map(or_, in_body, _structured(layout)))
    if _prose_length(blocks) >= MIN_ARTICLE:
        votes = [vote or (in_body[at] and not blocks[at].is_links) for at, vote in enumerate(_votes(layout))]
        suspect = frozenset() if any(it.tag == "pre" for it in blocks) else _SUSPECT_WORDS
        named = _named_boilerplate(layout, votes, protected, _BOILERPLATE_WORDS | suspect)
        values = list(map(_value, blocks, votes, named, protected))
        container = max(layout.elements, key=layout.sums(values))
        core = [at for at in range(container.start, container.end) if values[at] > 0]
        links = sum(block.linked for block, is_named in zip(blocks, named, strict=True) if not is_named)
        least = min(max(MIN_ARTICLE, links / 2), MAX_INTRODUCTION)
        if _prose_length(blocks[at] for at in core) >= least:
            kept = _article_blocks(blocks, container, core, votes, named, protected)
            _add_headline(blocks, kept, named, container, core[0], title)
            return kept, container
    named = _named_boilerplate(layout, [True] * len(blocks), protected, _BOILERPLATE_WORDS)
    return [not it for it in named], layout.root


def without_repeated(layout: Layout, chosen: Flags, repeated: Set[int]) -> list[bool]:
    """Drop the blocks that the site repeats, but only before and after the page's own prose, and never all.

    Manuals repeat code, tables, definitions and short entries such as "None" under "Parameters", so those stay.
    So does prose under the page's heading, which other pages may quote as a teaser, and prose that outweighs the
    page's own, as the description that a product's variants share does.
    """
    blocks, structured, kept = layout.blocks, _structured(layout), list(chosen)
    present = [at for at, is_kept in enumerate(kept) if is_kept]
    common = {at for at in present if block_hash(blocks[at].text) in repeated}
    own = [at for at in present if at not in common and blocks[at].tag not in HEADING_TAGS]
    if not own:
        return kept
    prose = [at for at in own if blocks[at].is_prose]
    first, last = (prose or own)[0], (prose or own)[-1]
    heading = max((at for at in present if at < first and blocks[at].tag in HEADING_TAGS), default=first)
    is_mostly_shared = _prose_length(blocks[at] for at in common) > _prose_length(blocks[at] for at in prose)
    has_section = False  # whether anything is kept from here to the next heading
    for at in reversed(present):
        block, is_heading = blocks[at], blocks[at].tag in HEADING_TAGS
        if at in common and not (first < at < last or structured[at] or block.has_code):
            if is_heading:
                kept[at] = has_section
            elif block.is_prose:
                kept[at] = heading < at < first or is_mostly_shared
            else:
                kept[at] = at > own[0] and blocks[at - 1].tag in HEADING_TAGS and not block.is_links
        has_section = kept[at] or (has_section and not is_heading)
    return kept


def _votes(layout: Layout) -> list[bool]:
    """Whether each block is in trafilatura's extract. All are, if the page is too much for it."""
    if layout.size > MAX_ELEMENTS or layout.depth > MAX_DEPTH:
        return [True] * len(layout.blocks)
    with warnings.catch_warnings(action="ignore"):  # about a proxy library for its downloader, which isn't used
        from trafilatura import extract  # it loads slowly, and short pages don't need it

    html = _CELL_SPAN.sub("", f"<html>{layout.root.node.html}</html>")
    extracted = extract(html, fast=True, include_comments=False) or ""
    if 4 * len(extracted) < _prose_length(layout.blocks):  # its slower methods may find more
        extracted = extract(html, include_comments=False) or ""
    lines = ["".join(line.removeprefix("- ").split()) for line in extracted.replace("|", "").splitlines()]
    known, text = set(lines), "".join(lines)
    texts = [block.text.replace("|", "") for block in layout.blocks]  # it puts that sign between cells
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
    half = _prose_length(layout.blocks) / 2
    names = [name for name, total in totals.items() if name and total > half and len(paragraphs[name]) > 1]
    return layout.inside(it for name in names for it in paragraphs[name] if not _words(it) & _BOILERPLATE_WORDS)


def _structured(layout: Layout) -> list[bool]:
    """Whether each block is in code, a list of definitions, or a table of data."""
    plain_rows = layout.sums(block.tag == "tr" and not block.is_links for block in layout.blocks)
    return layout.inside(
        it
        for it in layout.elements
        if it.tag in ("pre", "dl")
        or (it.tag == "table" and (1 < plain_rows(it) == it.end - it.start or it.node.css_first("th")))
    )


def _named_boilerplate(layout: Layout, votes: Flags, protected: Flags, words: Set[str]) -> list[bool]:
    """Whether each block is in an element that one of these words marks as boilerplate.

    A word that marks most of the content is ignored, as "comment" in a forum or "teaser" in a listing.
    """
    voted, size = layout.lengths(votes), layout.sums(len(block.text) for block in layout.blocks)
    names = [(it, _words(it)) for it in layout.elements[1:] if it.start < it.end and not it.in_code]
    quoted = layout.inside(it for it, own in names if it.tag == "blockquote" or "footnote" in own)
    vouched = layout.lengths(map(or_, protected, quoted))
    code = layout.sums(block.tag == "pre" for block in layout.blocks)
    half = voted(layout.root) / 2
    marked = defaultdict(list)
    for element, own in names:
        if (found := own & words) and voted(element) <= half:
            is_label = size(element) < MIN_PROSE
            is_box = size(element) < MAX_BOX and 2 * voted(element) < size(element)
            if not (is_label or is_box) or 2 * vouched(element) > size(element):
                found &= _BOILERPLATE_WORDS
            if code(element):  # a manual's section on "subscribe" or "modal"
                found &= {"comment", "comments", "commentlist"}
            for word in found:
                marked[word].append(element)
    rare = [it for it in marked.values() if layout.lengths(map(and_, votes, layout.inside(it)))(layout.root) <= half]
    return layout.inside(element for elements in rare for element in elements)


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
    elif is_voted and not block.is_links:
        weight = 1
    elif is_protected or block.is_prose:
        weight = 0.05
    elif is_voted:
        weight = 0
    else:
        weight = -1 if block.is_links else -0.3
    return weight * len(block.text)


def _article_blocks(
    blocks: Sequence[Block], container: Element, core: Sequence[int], votes: Flags, named: Flags, protected: Flags
) -> list[bool]:
    """`core` has the numbers of the blocks that the container was chosen for."""
    within = blocks[container.start : container.end]
    is_technical = any(block.has_code for block in within)
    has_many_links = sum(it.linked for it in within) > MAX_LINK_SHARE * sum(len(it.text) for it in within)
    last = max(at for at in core if not _may_trail(blocks[at]))
    span = range(container.start, container.end) if is_technical else range(core[0], last + 1)
    kept = [False] * len(blocks)
    for at, block in reversed(list(enumerate(blocks))):
        if named[at]:
            continue
        if at not in span:
            kept[at] = votes[at] and (block.is_prose or (protected[at] and not block.is_links))
        elif is_technical or has_many_links or protected[at] or block.tag == "tr":
            kept[at] = True
        elif block.tag in HEADING_TAGS and not votes[at]:  # it may head a box, such as "Related stories"
            kept[at] = at < last and kept[at + 1] and (votes[at + 1] or protected[at + 1])
        elif block.tag in ("p", "div") and block.linked > 0.8 * len(block.text):
            continue  # a bare link to another story
        else:
            kept[at] = votes[at] or block.is_prose or not (block.is_links or block.tag == "div")
    return kept


def _add_headline(
    blocks: Sequence[Block], kept: list[bool], named: Flags, container: Element, first: int, title: str
) -> None:
    """Keep the summary under the headline, and the headline, unless it stands apart and the title already says it."""
    for headline in range(first, -1, -1):
        if blocks[headline].tag == "h1" and not blocks[headline].is_links:
            kept[headline] = headline >= container.start or blocks[headline].text not in "".join(title.split())
            for at in range(headline + 1, first)[:LEAD_BLOCKS]:
                kept[at] |= blocks[at].is_prose and not named[at]
            return


def _may_trail(block: Block) -> bool:
    """Whether it is what follows an article, if nothing else comes after it: a heading, or a line like "Follow us"."""
    return not block.is_prose and (block.tag in HEADING_TAGS or (block.tag == "p" and block.linked > 0))


def _prose_length(blocks: Iterable[Block]) -> int:
    return sum(len(block.text) for block in blocks if block.is_prose)
