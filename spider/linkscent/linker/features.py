"""The features of each candidate link, and of each candidate for further reading.

In training, `citing` is the text's own share of `PageTable.cited_from`, which is subtracted. Otherwise it is empty.
"""

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Doubles, Floats, Indices, Ints, unit_rows
from linkscent.linker.anchor_index import AnchorIndex, PageTable, Role
from linkscent.linker.candidates import LinkCandidates, in_pairs
from linkscent.linker.mentions import CASES, LOWER_CASE, OTHER_CASE, SegmentedText, bucket_of
from linkscent.text.tokens import terms

NEIGHBOURS = 30
PAGES_RETRIEVED = 5  # for each segment, from each of two rankings
CANDIDATE_BATCH, SEGMENT_BATCH = 4096, 64  # these bound the memory in use

Columns = dict[str, NDArray[Any]]  # each feature's value for each candidate
Citing = Mapping[int, Floats]


def link_features(index: AnchorIndex, text: SegmentedText, candidates: LinkCandidates, citing: Citing) -> Columns:
    stats, groups = candidates.stats, candidates.groups
    topic = _topic_features(index.pages, text, candidates.pages, stats.segments[candidates.first], citing)
    # How far each sense is behind the best sense of its phrase.
    margins = {
        f"{name} margin": topic[name] - _max_by_group(topic[name], groups)[groups]
        for name in ("segment similarity", "segment words", "segment citing")
    }
    mention = _mention_features(index, candidates)
    # A common phrase, or a name that its own page has to qualify, depends the more on the topic.
    interactions = {
        "text citing when common": np.log1p(stats.pages_mentioning[candidates.first]) * topic["text citing"],
        "other words when qualified": _other_words(index, text, candidates, np.flatnonzero(mention["short title"])),
    }
    graph = _coherence_features(index, candidates) | _neighbour_features(index.pages, text, candidates)
    return _anchor_features(index, candidates) | mention | graph | topic | margins | interactions


def _anchor_features(index: AnchorIndex, candidates: LinkCandidates) -> Columns:
    """How often the corpus links the phrase at all (link probability), and to this page (commonness)."""
    stats, first, best = candidates.stats, candidates.first, candidates.best
    internal = np.bincount(candidates.groups, candidates.prose_links)[candidates.groups]
    return {
        "mentioned": np.log1p(stats.pages_mentioning[first]),
        "document frequency": stats.pages_mentioning[first] / (len(index.pages.urls) + 50),
        "linked": np.log1p(candidates.prose_links),
        "ever linked": candidates.prose_links > 0,
        "listed": np.log1p(candidates.all_links - candidates.prose_links),
        "log link probability": np.log(stats.link_probability[first]),
        "form linked": np.log1p(stats.form_linking[best]),
        "form probability": stats.form_probability[best],
        "log form probability": np.log(stats.form_probability[best]),
        "share internal": (internal + 0.5) / (np.maximum(stats.pages_linking[first], internal) + 0.5),
    }


def _mention_features(index: AnchorIndex, candidates: LinkCandidates) -> Columns:
    """What kind of name the phrase is, and how it is written in this text."""
    stats, mentions, best = candidates.stats, candidates.stats.mentions, candidates.best
    phrases, roles = mentions.phrases[best], index.senses.roles[candidates.senses]
    keys = [index.phrases.keys[phrase] for phrase in phrases]
    informative = mentions.where(~mentions.sentence_case)  # "Go home" doesn't show that Go is a name
    forms_used = set(zip(informative.phrases.tolist(), informative.forms.tolist(), strict=True))
    present, earliest, numbers = np.unique(mentions.phrases, return_index=True, return_inverse=True)
    number = np.searchsorted(present, phrases)
    several_words = np.array([" " in key for key in keys])
    return {
        "title": roles & Role.TITLE > 0,
        "short title": roles & (Role.TITLE | Role.SHORT_TITLE) == Role.SHORT_TITLE,
        "heading": roles == Role.HEADING,
        "one-word heading": (roles == Role.HEADING) & ~several_words,
        "only an anchor": roles == 0,
        "spelt as named": in_pairs(phrases, index.senses.name_forms[candidates.senses], forms_used),
        "idf": index.phrases.idf[phrases],
        "length": np.log([len(key) for key in keys]),
        "several words": several_words,
        "not alphabetic": np.array([not key.replace(" ", "").isalpha() for key in keys]),
        "lower case": mentions.forms[best] % CASES == LOWER_CASE,
        "sentence case": mentions.sentence_case[best] & ~in_pairs(phrases, mentions.forms[best], forms_used),
        "capitals": mentions.forms[best] % CASES == OTHER_CASE,
        "repeats": np.log1p(np.bincount(numbers, ~stats.nested & ~mentions.in_compound)[number]),
        "nested": stats.nested[best],
        "in compound": mentions.in_compound[best],
        "beside a name": mentions.beside_name[best],
        "first position": np.log1p(mentions.positions[earliest[number]]),
        "text length": np.full(len(keys), np.log1p(mentions.tokens)),
    }


def _coherence_features(index: AnchorIndex, candidates: LinkCandidates) -> Columns:
    """How the target is linked with the text's other likely targets."""
    is_name = index.senses.roles[candidates.senses] > 0
    priors = (candidates.prose_links + 0.1 * is_name) / (candidates.stats.pages_mentioning[candidates.first] + 1)
    pages, numbers = np.unique(candidates.pages, return_inverse=True)
    distinct = np.unique(candidates.senses, return_index=True)[1]
    weights = np.sqrt(_max_by_group(priors, numbers.astype(np.int32)))
    outlinks = index.pages.links[pages]
    between = outlinks[:, pages]
    return {
        "links to others": np.log1p(between @ weights)[numbers],
        "share to others": (between @ weights / (np.diff(outlinks.indptr) + 2))[numbers],
        "links from others": np.log1p(weights @ between)[numbers],
        "other names": np.log1p(np.maximum(np.bincount(numbers[distinct], priors[distinct])[numbers] - priors, 0)),
        "link density": np.full(len(priors), np.log((priors[distinct].sum() + 0.1) / candidates.stats.mentions.tokens)),
    }


def _neighbour_features(table: PageTable, text: SegmentedText, candidates: LinkCandidates) -> Columns:
    """Whether the pages most like this text link to the target."""
    similarity = (text.all_words @ table.by_word).toarray()[0] ** 2
    similarity[candidates.excluded] = 0
    nearest = np.argsort(-similarity)[:NEIGHBOURS]
    votes = (similarity[nearest] @ table.links[nearest])[candidates.pages]
    return {
        "neighbours linking": np.sqrt(votes),
        "share of neighbours": np.sqrt(votes / (similarity[nearest].sum() + 1e-3)),
    }


def _topic_features(table: PageTable, text: SegmentedText, pages: Ints, segments: Ints, citing: Citing) -> Columns:
    """How near each page is to a segment and to the whole text: by its point, by where it is cited from, by words."""
    all_words, text_roots = text.all_words.toarray()[0], np.sqrt(text.point)

    def batch(pages: Ints, segments: Ints) -> Columns:
        cited_from = table.cited_from[pages]
        for row in np.flatnonzero(np.isin(pages, list(citing))):
            cited_from[row] = np.maximum(cited_from[row] - citing[pages[row]], 0)
        page_roots, segment_roots = np.sqrt(table.points[pages]), np.sqrt(text.points[segments])
        citing_roots = np.sqrt(unit_rows(cited_from + table.points[pages]))
        words = table.words[pages]
        return {
            "cited": np.log1p(np.round(cited_from.sum(axis=1))),
            "segment similarity": (segment_roots * page_roots).sum(axis=1),
            "segment citing": (segment_roots * citing_roots).sum(axis=1),
            "segment words": np.sqrt(words.multiply(text.words[segments]).sum(axis=1)),
            "text similarity": page_roots @ text_roots,
            "text citing": citing_roots @ text_roots,
            "text words": np.sqrt(words @ all_words),
        }

    slices = (slice(first, first + CANDIDATE_BATCH) for first in range(0, len(pages), CANDIDATE_BATCH))
    batches = [batch(pages[rows], segments[rows]) for rows in slices]
    return {name: np.concatenate([it[name] for it in batches]) for name in batches[0]}


def _other_words(index: AnchorIndex, text: SegmentedText, candidates: LinkCandidates, rows: Indices) -> Floats:
    """For some candidates, the words that segment and target share besides the phrase, which every sense shares."""
    stats, first = candidates.stats, candidates.first[rows]
    shared = csr_array(index.pages.words[candidates.pages[rows]].multiply(text.words[stats.segments[first]]))
    values = np.zeros(len(candidates.pages), np.float32)
    for row, phrase, (start, end) in zip(rows, stats.mentions.phrases[first], pairwise(shared.indptr), strict=True):
        own = set(map(bucket_of, terms(index.phrases.keys[phrase])))
        values[row] = sum(shared.data[at] for at in range(start, end) if shared.indices[at] not in own)
    return np.sqrt(values)


def _max_by_group(values: NDArray[Any], groups: Ints) -> Doubles:
    largest = np.zeros(groups.max() + 1)
    np.maximum.at(largest, groups, values)
    return largest


class PassageRetriever:
    """Finds candidates for further reading: the pages that a segment would cite, and those that share its words."""

    def __init__(self, table: PageTable) -> None:
        self._table = table
        # P(c|z), by an M step over the citing segments. A page also cites itself, so that none is left out.
        self._cited = unit_rows((table.cited_from + table.points).T)

    def retrieve(self, text: SegmentedText, excluded: Collection[int], citing: Citing) -> tuple[Ints, Ints, Columns]:
        """Return the segment, the page and the features of each candidate."""
        table, pairs = self._table, []
        for first in range(0, len(text.starts), SEGMENT_BATCH):
            points = text.points[first : first + SEGMENT_BATCH]
            by_citation = points @ self._cited
            for page, point in citing.items():
                total = table.cited_from[page] + table.points[page]
                by_citation[:, page] = points @ (self._cited[:, page] * (1 - point / np.maximum(total, 1e-9)))
            by_words = (text.words[first : first + SEGMENT_BATCH] @ table.by_word).toarray()
            for scores in (by_citation, by_words):
                scores[:, list(excluded)] = 0
                best = np.argpartition(-scores, min(PAGES_RETRIEVED, scores.shape[1]) - 1, axis=1)[:, :PAGES_RETRIEVED]
                rows, ranks = np.nonzero(np.take_along_axis(scores, best, axis=1) > 0)
                pairs.append(np.column_stack([first + rows, best[rows, ranks]]))
        segments, pages = np.unique(np.concatenate(pairs), axis=0).astype(np.int32).T
        return segments, pages, _topic_features(table, text, pages, segments, citing) if len(pages) else {}
