"""The anchor index: which phrases name which pages of a corpus, how often they are linked, and what pages are about.

A phrase is a title, heading or anchor. Its senses are the pages that it may name. What each page adds to the counts is
kept apart, so that it can be left out when that page is the one being linked.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from linkscent.core.arrays import Flags, Floats, Ints, Sparse
from linkscent.linker.mentions import FORMS, PhraseFinder
from linkscent.linker.passages import AnalysedText, WordSpace
from linkscent.text.tokens import terms

MAX_SENSES = 8
ANY_FORM = FORMS  # the column that counts all surface forms together
LISTED, IN_PROSE = 1, 2  # how a page links to something
KEPT_TERMS = 200  # of a page


@dataclass(frozen=True)
class PhraseTable:
    keys: list[str]
    idf: Floats  # (phrases,): in general English, of its rarest word
    first_sense: Ints  # (phrases + 1,): the senses of phrase i run from first_sense[i] to first_sense[i + 1]


@dataclass(frozen=True)
class SenseTable:
    pages: Ints
    sections: list[str]  # the fragment, where a section is the real target
    headings: list[str]  # that section's heading, if it has one
    roles: Ints  # of Role
    name_forms: Ints  # a bit for each form in which the page itself spells the phrase


@dataclass(frozen=True)
class UsageTable:
    """Each matrix has a row for each page."""

    mentioned: Sparse  # (pages, phrases x (FORMS + 1)): whether it mentions the phrase, in each form and in any
    linked: Sparse  # the same, for whether its prose uses the phrase as an anchor
    senses: Sparse  # (pages, senses): LISTED or IN_PROSE, where it links the phrase to the page
    links: Sparse  # (pages, pages): 1 where it links to the other


@dataclass(frozen=True)
class PageTable:
    urls: list[str]
    titles: list[str]
    points: Floats  # (pages, factors)
    terms: list[str]
    idf: Floats
    # Each is (pages, terms + 1), in the WordSpace of those terms.
    words: Sparse
    title_words: Sparse
    lead_words: Sparse  # of its opening and its headings


@dataclass(frozen=True)
class CitationTable:
    """Links in prose from one page to another, in the order of their targets."""

    sources: Ints
    targets: Ints
    anchor_words: Sparse  # (citations, terms + 1)
    context_words: Sparse


@dataclass(frozen=True)
class AnchorIndex:
    phrases: PhraseTable
    senses: SenseTable
    usage: UsageTable
    pages: PageTable
    citations: CitationTable

    @cached_property
    def finder(self) -> PhraseFinder:
        return PhraseFinder(self.phrases.keys)

    @cached_property
    def space(self) -> WordSpace:
        return WordSpace(self.pages.terms, self.pages.idf)

    @cached_property
    def columns_of_phrase(self) -> Callable[[int], list[int]]:
        """The different terms of a phrase, in the `space`."""
        keys, space = self.phrases.keys, self.space
        return cache(lambda phrase: sorted(set(map(space.column, terms(keys[phrase])))))

    @cached_property
    def has_links(self) -> Flags:
        """For each page. One without any may just not have been linked yet, so it shows nothing of what is linked."""
        return np.diff(self.usage.links.indptr) > 0


class Anchor(NamedTuple):
    key: str
    text: str
    page: int | None
    fragment: str
    start: int
    in_prose: bool


class TrainingPage(NamedTuple):
    page: int
    passages: AnalysedText
    anchors: list[Anchor]


def usage_column(phrases: Ints, forms: Ints | int) -> Ints:
    return np.asarray(phrases * (FORMS + 1) + forms, np.int32)
