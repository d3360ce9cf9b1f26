"""Candidates by name: every pair of a phrase in a text and a page that the phrase may name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linkscent.core.arrays import Flags, Floats, Ints
from linkscent.linker.anchor_index import ANY_FORM, IN_PROSE, MAX_SENSES, usage_column
from linkscent.linker.mentions import ACRONYM, CASES, Mentions
from linkscent.linker.names import Role
from linkscent.linker.source import Source
from linkscent.linker.sparse_rows import distinct_sorted, ranges

# A mention's suitability as the anchor of its phrase's link is multiplied by each of these that applies.
NESTED, IN_COMPOUND, BESIDE_NAME = 0.4, 0.1, 0.7
MIN_SUITABILITY = 0.5  # relative to the best mention of its group


class MentionStats:
    """The corpus's statistics for each of some mentions. A group of mentions gets one link at most."""

    def __init__(self, source: Source, mentions: Mentions, groups: Ints) -> None:
        self.mentions, self.groups = mentions, groups
        counts = source.phrase_counts(usage_column(mentions.phrases, ANY_FORM))
        self.pages_mentioning, self.could_link, self.pages_linking = counts
        self.link_probability = ((self.pages_linking + 0.1) / (self.could_link + 1)).astype(np.float32)
        # The same for the mention's own surface form, smoothed toward that of its phrase.
        _, form_mentioning, self.form_linking = source.phrase_counts(usage_column(mentions.phrases, mentions.forms))
        self.form_probability = ((self.form_linking + self.link_probability) / (form_mentioning + 1)).astype(np.float32)
        outer = _enclosing(mentions)
        self.nested = outer != np.arange(len(groups))
        self.outer_probability = self.nested * self.form_probability[outer]
        suitability = (
            self.form_probability
            * np.where(self.nested, NESTED * (1 - self.outer_probability), 1)
            * np.where(mentions.in_compound, IN_COMPOUND, 1)
            * np.where(mentions.beside_name, BESIDE_NAME, 1)
        ).astype(np.float32)
        self.best_of_group = argmax_by_group(suitability, groups)
        self.suitable = suitability >= MIN_SUITABILITY * suitability[self.best_of_group][groups]
        suitable = np.flatnonzero(self.suitable)
        self._by_group = suitable[np.argsort(groups[suitable], kind="stable")]
        self._group_starts = np.searchsorted(groups[self._by_group], np.arange(len(self.best_of_group) + 1))

    def suitable_of(self, group: int) -> list[int]:
        return list(self._by_group[self._group_starts[group] : self._group_starts[group + 1]])


@dataclass(frozen=True)
class NameCandidates:
    """Each array has a row for each candidate. The candidates of one group compete for the same mentions."""

    stats: MentionStats
    groups: Ints
    senses: Ints
    pages: Ints
    prose_links: Floats  # the other pages whose prose links the phrase to this page, which gives its commonness
    all_links: Floats  # those that do so anywhere, as in lists
    first: Ints  # the group's first suitable mention
    best: Ints  # and its most suitable one
    paragraphs: Ints  # that of the first


def find_names(source: Source, allowed: Callable[[Ints], Flags]) -> NameCandidates | None:
    """A page that isn't `allowed` is no candidate, and so takes no probability from the others."""
    index, mentions = source.index, source.text.mentions
    present = distinct_sorted(mentions.phrases)
    owners, senses = ranges(index.phrases.first_sense[present], index.phrases.first_sense[present + 1])
    phrases, pages, roles = present[owners], index.senses.pages[senses], index.senses.roles[senses]
    own = source.own(index.usage.senses, senses)
    prose_links = (source.corpus.prose_links[senses] - (own == IN_PROSE)).astype(np.float32)
    all_links = (source.corpus.all_links[senses] - (own > 0)).astype(np.float32)
    kept = np.flatnonzero((all_links > 0) | (roles > 0))
    kept = kept[_is_nearest(source, owners[kept], pages[kept], roles[kept] & Role.TITLE > 0)]
    kept = kept[allowed(pages[kept])]
    kept = kept[np.arange(len(kept)) - np.searchsorted(owners[kept], owners[kept]) < MAX_SENSES]

    # An acronym is only meant where it is written as one, unless an alias or a link has the other spelling.
    is_acronym = (index.senses.name_forms[senses] == 1 << ACRONYM) & (roles > 0)
    is_word = mentions.forms % CASES != ACRONYM
    is_word &= source.phrase_counts(usage_column(mentions.phrases, mentions.forms))[2] == 0
    has_sense, has_word_sense = np.zeros((2, len(index.phrases.keys)), bool)
    has_sense[phrases[kept]] = has_word_sense[phrases[kept[~is_acronym[kept]]]] = True
    usable = np.where(is_word, has_word_sense[mentions.phrases], has_sense[mentions.phrases])
    mentions, is_word = mentions.where(usable), is_word[usable]
    if not usable.any():
        return None

    lows, highs = (
        np.searchsorted(phrases[kept], mentions.phrases, side).astype(np.int32) for side in ("left", "right")
    )
    # A phrase that is the title of several pages is a group in each paragraph, since its sense can change.
    titles = np.append(0, np.cumsum(roles[kept] & (Role.TITLE | Role.SHORT_TITLE) > 0))
    parts = np.where(titles[highs] - titles[lows] > 1, source.text.paragraph_at(mentions.starts), 0)
    mention_groups = np.unique(pair_keys(mentions.phrases, parts), return_inverse=True)[1].astype(np.int32)
    stats = MentionStats(source, mentions, mention_groups)
    first = argmax_by_group(stats.suitable.astype(np.float32), mention_groups)
    groups, rows = ranges(lows[first], highs[first])
    is_spelt = ~(is_acronym[kept[rows]] & is_word[stats.best_of_group[groups]])
    groups, at = groups[is_spelt], kept[rows[is_spelt]]
    first, best = first[groups], stats.best_of_group[groups]
    links, paragraphs = (prose_links[at], all_links[at]), source.text.paragraph_at(mentions.starts[first])
    return NameCandidates(stats, groups, senses[at], pages[at], *links, first, best, paragraphs)


def _is_nearest(source: Source, phrases: Ints, pages: Ints, is_title: Flags) -> Flags:
    """Of several pages with one title, those in the text's own folder are meant, or else those fewest folders up."""
    up, down = source.corpus.steps(source.location, pages)
    distances = np.where(is_title & (pages != source.page), 2 * up + ((up == 0) & (down > 0)), np.inf)
    least = np.full(phrases.max(initial=0) + 1, np.inf)
    np.minimum.at(least, phrases, distances)
    return np.asarray(~is_title | (distances == least[phrases]))


def argmax_by_group(values: Floats, groups: Ints) -> Ints:
    """For each group, the index of its largest value; the earliest, in a tie."""
    count = groups.max(initial=-1) + 1
    largest, first = np.full(count, -np.inf, values.dtype), np.full(count, len(groups))
    np.maximum.at(largest, groups, values)
    best = np.flatnonzero(values == largest[groups])
    np.minimum.at(first, groups[best], best)
    return first[first < len(groups)].astype(np.int32)


def max_by_group(values: NDArray[Any], groups: Ints, count: int) -> Floats:
    """The largest value of each of `count` groups, and at least 0."""
    largest = np.zeros(count, np.float32)
    np.maximum.at(largest, groups, values.astype(np.float32))
    return largest


def _enclosing(mentions: Mentions) -> Ints:
    """For each mention, a longer one that contains it, or else itself."""
    order = np.lexsort((-mentions.ends, mentions.starts))
    ends = mentions.ends[order]
    reaches_further = ends > np.maximum.accumulate(np.append(-1, ends[:-1]))
    outer = np.empty(len(order), np.int32)
    outer[order] = order[np.maximum.accumulate(np.where(reaches_further, np.arange(len(order)), 0))]
    return outer


def pair_keys(firsts: Ints, seconds: Ints) -> NDArray[np.int64]:
    return firsts.astype(np.int64) << 32 | seconds
