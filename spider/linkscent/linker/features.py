"""The features of each candidate link, and of each candidate for further reading."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linkscent.core.arrays import Floats, Ints, unit_rows
from linkscent.linker.anchor_index import AnchorIndex, Reading, Role, Targets, bucket_of
from linkscent.linker.candidates import Candidates, among
from linkscent.text.tokens import terms

Evidence = dict[str, NDArray[Any]]
NEIGHBOURS = 30
BATCH = 4096  # candidates whose points are held at once


def link_evidence(
    knowledge: AnchorIndex, reading: Reading, found: Candidates, citing: Mapping[int, Floats]
) -> Evidence:
    """`citing` is a corpus page's own share of `Targets.cited_from`, to be left out."""
    spots = found.spots
    pages_with = spots.pages_with[found.first]
    topic = topic_evidence(knowledge.targets, reading, found.pages, spots.segments[found.first], citing)
    leads = {
        f"{name} lead": topic[name] - _largest(topic[name], found.groups)[found.groups]
        for name in ("segment closeness", "segment words", "segment citing")
    }
    wording, neighbours = _wording(knowledge, found), _neighbours(knowledge.targets, reading, found)
    # A common phrase, or a name that its own page has to qualify, depends the more on the topic.
    mixed = {
        "text citing when common": np.log1p(pages_with) * topic["text citing"],
        "other words when qualified": _other_words(knowledge, reading, found, np.flatnonzero(wording["short title"])),
    }
    return _habits(knowledge, found) | wording | _company(knowledge, found) | neighbours | topic | leads | mixed


def as_matrix(evidence: Evidence) -> Floats:
    return np.column_stack(list(evidence.values())).astype(np.float32)


def _habits(knowledge: AnchorIndex, found: Candidates) -> Evidence:
    """What the corpus's authors do with this phrase."""
    spots, first, fittest = found.spots, found.first, found.fittest
    linked_inside = np.bincount(found.groups, found.linked)[found.groups]
    return {
        "mentioned": np.log1p(spots.pages_with[first]),
        "widespread": spots.pages_with[first] / (len(knowledge.targets.urls) + 50),
        "linked": np.log1p(found.linked),
        "ever linked": found.linked > 0,
        "listed": np.log1p(found.listed - found.linked),
        "rate": np.log(spots.rate[first]),
        "form linked": np.log1p(spots.form_pages_linking[fittest]),
        "form rate": spots.form_rate[fittest],
        "log form rate": np.log(spots.form_rate[fittest]),
        "leads inside": (linked_inside + 0.5) / (np.maximum(spots.pages_linking[first], linked_inside) + 0.5),
    }


def _wording(knowledge: AnchorIndex, found: Candidates) -> Evidence:
    """What the phrase is, and how it stands in this text."""
    spots, mentions, fittest = found.spots, found.spots.mentions, found.fittest
    keys, roles = mentions.keys[fittest], knowledge.senses.roles[found.senses]
    phrases = [knowledge.phrases.keys[key] for key in keys]
    telling = mentions.where(~mentions.opening)  # "Go home" doesn't show that Go is a name
    forms_used = set(zip(telling.keys.tolist(), telling.forms.tolist(), strict=True))
    present, earliest, numbers = np.unique(mentions.keys, return_index=True, return_inverse=True)
    number = np.searchsorted(present, keys)
    several_words = np.array([" " in phrase for phrase in phrases])
    return {
        "title": roles & Role.TITLE > 0,
        "short title": roles & (Role.TITLE | Role.SHORT_TITLE) == Role.SHORT_TITLE,
        "heading": roles == Role.HEADING,
        "one-word heading": (roles == Role.HEADING) & ~several_words,
        "unnamed": roles == 0,
        "spelt as named": among(keys, knowledge.senses.name_forms[found.senses], forms_used),
        "rarity": knowledge.phrases.rarity[keys],
        "length": np.log([len(phrase) for phrase in phrases]),
        "several words": several_words,
        "marks": np.array([not phrase.replace(" ", "").isalpha() for phrase in phrases]),
        "lower case": mentions.forms[fittest] % 3 == 0,
        "opening capital": mentions.opening[fittest] & ~among(keys, mentions.forms[fittest], forms_used),
        "capitals": mentions.forms[fittest] % 3 == 2,
        "repeats": np.log1p(np.bincount(numbers, ~spots.nested & ~mentions.glued)[number]),
        "nested": spots.nested[fittest],
        "glued": mentions.glued[fittest],
        "beside a name": mentions.beside_name[fittest],
        "place": np.log1p(mentions.places[earliest[number]]),
        "text length": np.full(len(keys), np.log1p(mentions.tokens)),
    }


def _company(knowledge: AnchorIndex, found: Candidates) -> Evidence:
    """How the target is tied to the text's other likely targets."""
    likely = (found.linked + 0.1 * (knowledge.senses.roles[found.senses] > 0)) / (
        found.spots.pages_with[found.first] + 1
    )
    pages, numbers = np.unique(found.pages, return_inverse=True)
    once = np.unique(found.senses, return_index=True)[1]
    weights, rows = np.sqrt(_largest(likely, numbers.astype(np.int32))), knowledge.targets.links[pages]
    between = rows[:, pages]
    return {
        "links to others": np.log1p(between @ weights)[numbers],
        "share to others": (between @ weights / (np.diff(rows.indptr) + 2))[numbers],
        "links from others": np.log1p(weights @ between)[numbers],
        "other names": np.log1p(np.maximum(np.bincount(numbers[once], likely[once])[numbers] - likely, 0)),
        "crowding": np.full(len(likely), np.log((likely[once].sum() + 0.1) / found.spots.mentions.tokens)),
    }


def _neighbours(targets: Targets, reading: Reading, found: Candidates) -> Evidence:
    """Whether the pages most like this text link to the target."""
    likeness = (reading.all_words @ targets.by_word).toarray()[0] ** 2
    likeness[found.excluded] = 0
    nearest = np.argsort(-likeness)[:NEIGHBOURS]
    votes = (likeness[nearest] @ targets.links[nearest])[found.pages]
    return {
        "neighbours linking": np.sqrt(votes),
        "share of neighbours": np.sqrt(votes / (likeness[nearest].sum() + 1e-3)),
    }


def topic_evidence(
    targets: Targets, reading: Reading, pages: Ints, segments: Ints, citing: Mapping[int, Floats]
) -> Evidence:
    """How near each page is to a segment and to the whole text: by its point, by where it is cited from, by words."""
    batches, all_words = [], reading.all_words.toarray()[0]
    for first in range(0, len(pages), BATCH):
        some, within = pages[first : first + BATCH], segments[first : first + BATCH]
        cited_from = targets.cited_from[some]
        for row in np.flatnonzero(np.isin(some, list(citing))):
            cited_from[row] = np.maximum(cited_from[row] - citing[some[row]], 0)
        points, segment, text = np.sqrt(targets.points[some]), np.sqrt(reading.points[within]), np.sqrt(reading.point)
        sources, words = np.sqrt(unit_rows(cited_from + targets.points[some])), targets.words[some]
        batches.append(
            {
                "cited": np.log1p(np.round(cited_from.sum(axis=1))),
                "segment closeness": (segment * points).sum(axis=1),
                "segment citing": (segment * sources).sum(axis=1),
                "segment words": np.sqrt(words.multiply(reading.words[within]).sum(axis=1)),
                "text closeness": points @ text,
                "text citing": sources @ text,
                "text words": np.sqrt(words @ all_words),
            }
        )
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _other_words(knowledge: AnchorIndex, reading: Reading, found: Candidates, rows: NDArray[np.intp]) -> Floats:
    """For some candidates, the words that segment and target share besides the phrase, which every sense shares."""
    first, values = found.first[rows], np.zeros(len(found.first), np.float32)
    shared = csr_array(knowledge.targets.words[found.pages[rows]].multiply(reading.words[found.spots.segments[first]]))
    for row, key, (start, end) in zip(rows, found.spots.mentions.keys[first], pairwise(shared.indptr), strict=True):
        own = set(map(bucket_of, terms(knowledge.phrases.keys[key])))
        values[row] = sum(shared.data[at] for at in range(start, end) if shared.indices[at] not in own)
    return np.sqrt(values)


def _largest(values: NDArray[Any], groups: Ints) -> NDArray[np.float64]:
    largest = np.zeros(groups.max() + 1)
    np.maximum.at(largest, groups, values)
    return largest


SHORTLIST = 5  # from each of the two rankings
SEGMENTS_AT_ONCE = 64


class Shortlister:
    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        # P(c|z), by an M step over the citing segments. A page also cites itself, so that none is left out.
        self._cited = unit_rows((targets.cited_from + targets.points).T)

    def __call__(
        self, reading: Reading, excluded: Collection[int], citing: Mapping[int, Floats]
    ) -> tuple[Ints, Ints, Evidence]:
        """Segments, pages, and the evidence for each pair. `citing` is as for `link_evidence`."""
        pairs = []
        for first in range(0, len(reading.starts), SEGMENTS_AT_ONCE):
            points = reading.points[first : first + SEGMENTS_AT_ONCE]
            referenced = points @ self._cited
            for page, point in citing.items():
                total = self._targets.cited_from[page] + self._targets.points[page]
                referenced[:, page] = points @ (self._cited[:, page] * (1 - point / np.maximum(total, 1e-9)))
            for scores in (
                referenced,
                (reading.words[first : first + SEGMENTS_AT_ONCE] @ self._targets.by_word).toarray(),
            ):
                scores[:, list(excluded)] = 0
                best = np.argpartition(-scores, min(SHORTLIST, scores.shape[1]) - 1, axis=1)[:, :SHORTLIST]
                rows, ranks = np.nonzero(np.take_along_axis(scores, best, axis=1) > 0)
                pairs.append(np.column_stack([first + rows, best[rows, ranks]]))
        segments, pages = np.unique(np.concatenate(pairs), axis=0).astype(np.int32).T
        return segments, pages, topic_evidence(self._targets, reading, pages, segments, citing) if len(pages) else {}
