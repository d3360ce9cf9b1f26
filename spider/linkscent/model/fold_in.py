"""Fold-in of a page and of each link on it: their points in factor space under a fitted model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import Floats, unit_rows
from linkscent.core.records import Document, Link
from linkscent.core.urls import url_words
from linkscent.model.factor_model import PAGE_ITERATIONS, Model
from linkscent.text.tokens import terms

CONTEXT_CHARACTERS = 150
ANCHOR_SHARE, CONTEXT_SHARE, PAGE_SHARE = 0.5, 0.25, 0.25
BOILERPLATE_PAGE_SHARE = 0.1


class LinkTerms(NamedTuple):
    anchor: list[str]  # with the words of its URL
    context: list[str]
    in_content: bool


def page_text(document: Document) -> str:
    return f"{document.title}\n{document.text}"


def link_terms(document: Document, link: Link) -> LinkTerms:
    anchor = terms(f"{link.anchor} {url_words(link.url, document.url)}")
    if link.start is None:
        return LinkTerms(anchor, [], in_content=False)
    start, end = link.start - CONTEXT_CHARACTERS, link.start + len(link.anchor) + CONTEXT_CHARACTERS
    around = terms(document.text[max(start, 0) : end])
    # The window's edges may have cut a word each.
    first = 1 if start > 0 else 0
    stop = -1 if end < len(document.text) else None
    return LinkTerms(anchor, around[first:stop], in_content=True)


def fold_in_page(model: Model, page_terms: list[str]) -> Floats:
    point: Floats = model.fold_in([page_terms], PAGE_ITERATIONS)[0]
    return point


def fold_in_links(model: Model, links: Sequence[LinkTerms], page: Floats) -> Floats:
    """(links, factors): a mixture of the points of each link's anchor, its surrounding text and its page.

    `page` is one point for all, or one for each. A link in boilerplate has little to do with its page,
    so its point sums to less than 1.
    """
    anchors = ANCHOR_SHARE * model.fold_in(link.anchor for link in links)
    contexts = CONTEXT_SHARE * model.fold_in(link.context for link in links)
    in_content = np.array([link.in_content for link in links], bool)[:, None]
    points = np.where(
        in_content, unit_rows(anchors + contexts + PAGE_SHARE * page), anchors + BOILERPLATE_PAGE_SHARE * page
    )
    return points.astype(np.float32)
