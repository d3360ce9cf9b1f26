"""Finds the sentences at which a text changes its topic."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from linkscent.core.arrays import Floats, Ints
from linkscent.model.changepoints import best_cuts
from linkscent.model.em import fold_in
from linkscent.model.factor_model import SHORT_TEXT_ITERATIONS, Model
from linkscent.text.passages import whole_sentences
from linkscent.text.tokens import terms

SENTENCE_ITERATIONS = 2
FULL_LENGTH = 4000  # characters; a cut between the paragraphs of a shorter text gains less, so it costs less


@dataclass(frozen=True)
class CutCosts:
    """What `best_cuts` trades off, in nats."""

    cut: float = 9
    inside_paragraph: float = 10  # extra, for a cut there in a text that has paragraphs
    heading: float = -5  # extra, for a cut before a heading
    path: float = 0.3  # the weight of the factor path
    words: bool = True  # whether lexical cohesion counts
    ignored: frozenset[str] = frozenset()  # terms that don't count, such as "yeah" and "think" in speech


@dataclass(frozen=True)
class Segmentation:
    sentences: Ints  # the offset of each sentence
    path: Floats  # (sentences, factors), each one's point
    firsts: Ints  # the first sentence of each segment
    terms: list[list[str]]  # of each segment
    points: Floats  # (segments, factors)

    @property
    def starts(self) -> Ints:
        return self.sentences[self.firsts]


def segment_text(
    text: str,
    model: Model,
    headings: Collection[int] = (),
    costs: CutCosts = CutCosts(),
    sentences: Sequence[int] | None = None,
) -> Segmentation:
    """`headings` and `sentences` are offsets. Sentences are found if they aren't given."""
    starts = list(sentences or whole_sentences(text, headings=headings))
    by_sentence = [terms(text[start:end]) for start, end in pairwise([*starts, len(text)])]
    if costs.ignored:
        by_sentence = [[term for term in sentence if term not in costs.ignored] for sentence in by_sentence]
    content = model.vocabulary.matrix(by_sentence)
    path = fold_in(content, model.terms, SENTENCE_ITERATIONS)
    numbers: dict[str, int] = {}
    counted = by_sentence if costs.words else [[] for _ in by_sentence]
    words = np.array([numbers.setdefault(term, len(numbers)) for sentence in counted for term in sentence], np.int32)
    ends = np.cumsum([0, *map(len, counted)], dtype=np.int32)
    weights = (costs.path * content.sum(axis=1)).astype(np.float32)
    # Between square roots, distance follows similarity: |a - b|^2 = 2 - 2 sum(sqrt(u v)).
    firsts = best_cuts(np.sqrt(path), weights, ends, words, _cut_costs(text, starts, set(headings), costs))
    spans = pairwise([*firsts, len(starts)])
    by_segment = [[term for sentence in by_sentence[first:end] for term in sentence] for first, end in spans]
    points = model.fold_in(by_segment, 2 * SHORT_TEXT_ITERATIONS)
    return Segmentation(np.array(starts, np.int32), path, firsts, by_segment, points)


def _cut_costs(text: str, starts: list[int], headings: set[int], costs: CutCosts) -> Floats:
    opens_paragraph = np.array([text[max(0, start - 8) : start].rstrip(" ").endswith("\n\n") for start in starts])
    is_heading = np.array([start in headings for start in starts])
    between = min(1, len(text) / FULL_LENGTH) ** 0.5 * (costs.cut + costs.heading * is_heading)
    inside = costs.cut + (costs.inside_paragraph if opens_paragraph.any() else 0)
    cut_costs = np.where(opens_paragraph, between, inside)
    cut_costs[1:][is_heading[:-1]] = 1e6  # a heading stays with what it heads
    return np.asarray(cut_costs, np.float32)
