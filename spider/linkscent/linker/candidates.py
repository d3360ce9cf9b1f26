"""Every link that a text could have: a phrase in it, with one of the pages that the phrase may name."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Flags, Floats, Ints
from linkscent.linker.anchor_index import AnchorIndex, Reading, Testimony
from linkscent.linker.phrases import FORMS, Mentions

# How much less fit a mention is to carry its phrase's link.
NESTED, GLUED, BESIDE_NAME = 0.4, 0.1, 0.7
FIT_ENOUGH = 0.5  # of the fittest mention's fitness


@dataclass(frozen=True)
class Spots:
    """The mentions that have a candidate, and for each one, how the corpus treats its phrase."""

    mentions: Mentions
    segments: Ints
    nested: Flags  # inside a longer known phrase
    pages_with: Floats  # that mention its phrase
    pages_linking: Floats  # that use its phrase as an anchor
    rate: Floats
    form_pages_linking: Floats  # these two count its form alone
    form_rate: Floats
    fit: Flags  # a fair place for the link
    groups: Ints  # its phrase, and its segment if the phrase is ambiguous, numbered from 0


@dataclass(frozen=True)
class Candidates:
    """The candidates of one group are rivals for the same words."""

    excluded: list[int]  # the pages that are the text itself
    spots: Spots
    groups: Ints
    senses: Ints
    pages: Ints
    linked: Floats  # as in `Senses`
    listed: Floats
    first: Ints  # the group's first fit mention
    fittest: Ints


def find_candidates(
    knowledge: AnchorIndex,
    reading: Reading,
    excluded: Collection[int] = (),
    own: Testimony | None = None,
    allowed: Callable[[int], bool] | None = None,
) -> Candidates | None:
    """With `own`, the text is a page of the corpus, and what it added to the counts is left out.

    A page that isn't `allowed` is no candidate, and so no rival to the others.
    """
    table, first_sense = knowledge.senses, knowledge.phrases.first_sense
    present = np.unique(reading.mentions.keys)
    owners, senses = _ranges(first_sense[present], first_sense[present + 1])
    keys, pages = present[owners], table.pages[senses]
    linked = table.linked[senses] - among(keys, pages, own.senses_linked if own else ())
    listed = table.listed[senses] - among(keys, pages, own.senses_listed if own else ())
    known = np.flatnonzero(((listed > 0) | (table.roles[senses] > 0)) & ~np.isin(pages, list(excluded)))
    if allowed:
        known = known[np.isin(pages[known], list(filter(allowed, np.unique(pages[known]).tolist())))]
    if not len(known):
        return None
    keys = keys[known]
    mentions = reading.mentions.where(np.isin(reading.mentions.keys, keys))
    lows, highs = (np.searchsorted(keys, mentions.keys, side).astype(np.int32) for side in ("left", "right"))
    # A name can change its sense from segment to segment. A page's own links don't show where, so it trains as one.
    spots, fitness = _spots(knowledge, reading, mentions, (highs - lows > 1) & (own is None), own)
    first = _best_of_groups(spots.fit.astype(np.float32), spots.groups)
    groups, rows = _ranges(lows[first], highs[first])
    rows, fittest = known[rows].astype(np.int32), _best_of_groups(fitness, spots.groups)
    return Candidates(
        list(excluded),
        spots,
        groups,
        senses[rows],
        pages[rows],
        linked[rows],
        listed[rows],
        first[groups],
        fittest[groups],
    )


def _spots(
    knowledge: AnchorIndex, reading: Reading, mentions: Mentions, by_segment: Flags, own: Testimony | None
) -> tuple[Spots, Floats]:
    keys, phrases = mentions.keys, knowledge.phrases

    def counts(forms: Ints) -> tuple[Floats, Floats]:
        linking = phrases.linked[keys, forms] - among(keys, forms, own.linked if own else ())
        return phrases.mentioned[keys, forms] - among(keys, forms, own.mentioned if own else ()), linking

    pages_with, linking = counts(np.full_like(keys, FORMS))
    form_pages_with, form_linking = counts(mentions.forms)
    rate = ((linking + 0.1) / (pages_with + 1)).astype(np.float32)
    form_rate = ((form_linking + rate) / (form_pages_with + 1)).astype(np.float32)
    outer = _enclosing(mentions)
    nested = outer != np.arange(len(keys))
    fitness = form_rate * np.where(nested, NESTED * (1 - form_rate[outer]), 1)
    fitness = (fitness * GLUED**mentions.glued * BESIDE_NAME**mentions.beside_name).astype(np.float32)
    segments = reading.segment_at(mentions.starts)
    groups = np.unique(_paired(keys, segments * by_segment), return_inverse=True)[1].astype(np.int32)
    fit = fitness >= FIT_ENOUGH * fitness[_best_of_groups(fitness, groups)][groups]
    return Spots(mentions, segments, nested, pages_with, linking, rate, form_linking, form_rate, fit, groups), fitness


def _enclosing(mentions: Mentions) -> Ints:
    """For each mention, a longer one that contains it, or else itself."""
    order = np.lexsort((-mentions.ends, mentions.starts))
    ends = mentions.ends[order]
    reaches_further = ends > np.maximum.accumulate(np.append(-1, ends[:-1]))
    outer = np.empty(len(order), np.int32)
    outer[order] = order[np.maximum.accumulate(np.where(reaches_further, np.arange(len(order)), 0))]
    return outer


def _best_of_groups(values: Floats, groups: Ints) -> Ints:
    """For each group, the index of its largest value; the earliest, in a tie."""
    order = np.lexsort((-values, groups))
    return order[np.unique(groups[order], return_index=True)[1]].astype(np.int32)


def _ranges(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """All the numbers in some ranges, after the range that each is from."""
    sizes = ends - starts
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return owners, (np.arange(len(owners)) + (starts + sizes - np.cumsum(sizes))[owners]).astype(np.int32)


def _paired(firsts: Ints, seconds: Ints) -> NDArray[np.int64]:
    return firsts.astype(np.int64) << 32 | seconds


def among(firsts: Ints, seconds: Ints, pairs: Collection[tuple[int, int]]) -> Flags:
    return np.isin(_paired(firsts, seconds), [first << 32 | second for first, second in pairs])
