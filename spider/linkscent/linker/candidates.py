"""Candidate generation: every pair of a phrase in a text and a page that the phrase may name."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Flags, Floats, Ints
from linkscent.linker.anchor_index import ANY_FORM, AnchorIndex, PhraseTable, TrainingPage
from linkscent.linker.mentions import Mentions, SegmentedText

# A mention's suitability as the anchor of its phrase's link is multiplied by each of these that applies.
NESTED, IN_COMPOUND, BESIDE_NAME = 0.4, 0.1, 0.7
MIN_SUITABILITY = 0.5  # relative to the best mention of its group


class MentionStats:
    """The corpus's statistics for each of some mentions. A group of mentions gets one link at most."""

    def __init__(
        self, phrases: PhraseTable, mentions: Mentions, segments: Ints, groups: Ints, left_out: TrainingPage | None
    ) -> None:
        def counts(forms: Ints) -> tuple[Floats, Floats]:
            ids = mentions.phrases
            mentioning = phrases.mentioned[ids, forms] - in_pairs(ids, forms, left_out.mentioned if left_out else ())
            return mentioning, phrases.linked[ids, forms] - in_pairs(ids, forms, left_out.linked if left_out else ())

        self.mentions, self.segments, self.groups = mentions, segments, groups
        self.pages_mentioning, self.pages_linking = counts(np.full_like(groups, ANY_FORM))
        self.link_probability = ((self.pages_linking + 0.1) / (self.pages_mentioning + 1)).astype(np.float32)
        # The same for the mention's own surface form, smoothed toward that of its phrase.
        form_mentioning, self.form_linking = counts(mentions.forms)
        self.form_probability = ((self.form_linking + self.link_probability) / (form_mentioning + 1)).astype(np.float32)
        outer = _enclosing(mentions)
        self.nested = outer != np.arange(len(groups))
        suitability = (
            self.form_probability
            * np.where(self.nested, NESTED * (1 - self.form_probability[outer]), 1)
            * np.where(mentions.in_compound, IN_COMPOUND, 1)
            * np.where(mentions.beside_name, BESIDE_NAME, 1)
        ).astype(np.float32)
        self.best_of_group = argmax_by_group(suitability, groups)
        self.suitable = suitability >= MIN_SUITABILITY * suitability[self.best_of_group][groups]


@dataclass(frozen=True)
class LinkCandidates:
    """Each array has a row for each candidate. The candidates of one group compete for the same mentions."""

    excluded: list[int]  # the pages that are the text itself
    stats: MentionStats
    groups: Ints
    senses: Ints
    pages: Ints
    prose_links: Floats  # as in `SenseTable`
    all_links: Floats
    first: Ints  # the group's first suitable mention
    best: Ints  # and its most suitable one


def find_candidates(
    index: AnchorIndex,
    text: SegmentedText,
    excluded: Collection[int] = (),
    left_out: TrainingPage | None = None,
    allowed: Callable[[int], bool] | None = None,
) -> LinkCandidates | None:
    """With `left_out`, the text is that page of the corpus, and what it added to the counts is subtracted.

    A page that isn't `allowed` is no candidate, and so takes no probability from the others.
    """
    first_sense = index.phrases.first_sense
    present = np.unique(text.mentions.phrases)
    owners, senses = _ranges(first_sense[present], first_sense[present + 1])
    phrases, pages = present[owners], index.senses.pages[senses]
    prose_links = index.senses.prose_links[senses] - in_pairs(phrases, pages, left_out.prose_links if left_out else ())
    all_links = index.senses.all_links[senses] - in_pairs(phrases, pages, left_out.all_links if left_out else ())
    kept = np.flatnonzero(((all_links > 0) | (index.senses.roles[senses] > 0)) & ~np.isin(pages, list(excluded)))
    if allowed:
        kept = kept[np.isin(pages[kept], list(filter(allowed, np.unique(pages[kept]).tolist())))]
    if not len(kept):
        return None
    mentions = text.mentions.where(np.isin(text.mentions.phrases, phrases[kept]))
    lows = np.searchsorted(phrases[kept], mentions.phrases, "left").astype(np.int32)
    highs = np.searchsorted(phrases[kept], mentions.phrases, "right").astype(np.int32)
    # An ambiguous phrase is a group in each segment, since its sense can change. In training it is one group,
    # because a page links it only once.
    segments = text.segment_at(mentions.starts)
    by_segment = np.where((highs - lows > 1) & (left_out is None), segments, 0)
    mention_groups = np.unique(_pair_keys(mentions.phrases, by_segment), return_inverse=True)[1].astype(np.int32)
    stats = MentionStats(index.phrases, mentions, segments, mention_groups, left_out)
    first = argmax_by_group(stats.suitable.astype(np.float32), mention_groups)
    groups, rows = _ranges(lows[first], highs[first])
    rows, first, best = kept[rows].astype(np.int32), first[groups], stats.best_of_group[groups]
    return LinkCandidates(
        list(excluded), stats, groups, senses[rows], pages[rows], prose_links[rows], all_links[rows], first, best
    )


def in_pairs(firsts: Ints, seconds: Ints, pairs: Collection[tuple[int, int]]) -> Flags:
    """For each i, whether (firsts[i], seconds[i]) is one of the pairs."""
    return np.isin(_pair_keys(firsts, seconds), [first << 32 | second for first, second in pairs])


def argmax_by_group(values: Floats, groups: Ints) -> Ints:
    """For each group, the index of its largest value; the earliest, in a tie."""
    order = np.lexsort((-values, groups))
    return order[np.unique(groups[order], return_index=True)[1]].astype(np.int32)


def _enclosing(mentions: Mentions) -> Ints:
    """For each mention, a longer one that contains it, or else itself."""
    order = np.lexsort((-mentions.ends, mentions.starts))
    ends = mentions.ends[order]
    reaches_further = ends > np.maximum.accumulate(np.append(-1, ends[:-1]))
    outer = np.empty(len(order), np.int32)
    outer[order] = order[np.maximum.accumulate(np.where(reaches_further, np.arange(len(order)), 0))]
    return outer


def _ranges(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Concatenate some ranges. Returns the range that each number is from, and the numbers."""
    sizes = ends - starts
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return owners, (np.arange(len(owners)) + (starts + sizes - np.cumsum(sizes))[owners]).astype(np.int32)


def _pair_keys(firsts: Ints, seconds: Ints) -> NDArray[np.int64]:
    return firsts.astype(np.int64) << 32 | seconds
