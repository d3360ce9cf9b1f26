"""Cuts a text into segments that each keep to one topic, and names them."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from linkscent.core.arrays import Floats, Ints, unit_rows
from linkscent.core.errors import DraftError
from linkscent.keyphrases.network import Keyphrases
from linkscent.linker.draft import Draft
from linkscent.model.changepoints import best_cuts
from linkscent.model.em import fold_in
from linkscent.model.factor_model import SHORT_TEXT_ITERATIONS, Model
from linkscent.text.sentences import sentence_starts
from linkscent.text.tokens import term_of, terms, words

SENTENCE_ITERATIONS = 2
FULL_LENGTH = 4000  # characters; a shorter text gathers less evidence, so a cut between its paragraphs costs less


@dataclass(frozen=True)
class Costs:
    """What `best_cuts` trades off, in nats."""

    cut: float = 9
    inside_paragraph: float = 10  # further, for a cut there in a text that has paragraphs
    heading: float = -5  # further, for a cut before a heading
    path: float = 0.3  # the weight of the factor path
    words: bool = True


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
    costs: Costs = Costs(),
    sentences: Sequence[int] | None = None,
) -> Segmentation:
    """`headings` and `sentences` are offsets. Sentences are found if they aren't given."""
    starts = list(sentences or sentence_starts(text) or [0])
    by_sentence = [terms(text[start:end]) for start, end in pairwise([*starts, len(text)])]
    content = model.vocabulary.matrix(by_sentence)
    path = fold_in(content, model.terms, SENTENCE_ITERATIONS)
    numbers: dict[str, int] = {}
    words = [numbers.setdefault(term, len(numbers)) for sentence in by_sentence for term in sentence]
    ends = np.cumsum([0, *map(len, by_sentence)], dtype=np.int32) * np.int32(costs.words)
    weights = (costs.path * content.sum(axis=1)).astype(np.float32)
    # Between square roots, distance is closeness: |a - b|^2 = 2 - 2 sum(sqrt(u v)).
    firsts = best_cuts(
        np.sqrt(path), weights, ends, np.array(words, np.int32), _cut_costs(text, starts, set(headings), costs)
    )
    spans = pairwise([*firsts, len(starts)])
    by_segment = [[term for sentence in by_sentence[first:end] for term in sentence] for first, end in spans]
    return Segmentation(
        np.array(starts, np.int32), path, firsts, by_segment, model.fold_in(by_segment, 2 * SHORT_TEXT_ITERATIONS)
    )


def _cut_costs(text: str, starts: list[int], headings: set[int], costs: Costs) -> Floats:
    opens_paragraph = np.array([text[max(0, start - 8) : start].rstrip(" ").endswith("\n\n") for start in starts])
    is_heading = np.array([start in headings for start in starts])
    between = min(1, len(text) / FULL_LENGTH) ** 0.5 * (costs.cut + costs.heading * is_heading)
    cut_costs = np.where(opens_paragraph, between, costs.cut + costs.inside_paragraph * opens_paragraph.any())
    cut_costs[1:][is_heading[:-1]] = 1e6  # a heading stays with what it heads
    return np.asarray(cut_costs, np.float32)


TOPIC_WORDS, KEYPHRASES = 5, 3
NAMED_BY = 3000  # characters


@dataclass(frozen=True)
class Segment:
    start: int  # offsets in the draft's text
    end: int
    text: str  # without markup
    words: list[str]  # its own words that best fit its point
    keyphrases: list[str]  # empty unless a network is given


def segment(draft: Draft, model: Model, keyphrases: Keyphrases | None = None) -> list[Segment]:
    return describe(draft, cut(draft, model), model, keyphrases)


def cut(draft: Draft, model: Model) -> Segmentation:
    prose = draft.prose
    if not prose.text.strip():
        raise DraftError(f"{draft.shown_name} has no prose to segment, only code or markup.")
    return segment_text(prose.text, model, [start for start, _ in prose.headings])


def describe(draft: Draft, found: Segmentation, model: Model, keyphrases: Keyphrases | None = None) -> list[Segment]:
    prose, starts, segments = draft.prose, found.starts.tolist(), []
    for start, end, point in zip(starts, [*starts[1:], len(prose.text)], found.points, strict=True):
        text = prose.text[start:end].rstrip()
        span = prose.source_offset(start), prose.source_offset(start + len(text) - 1) + 1
        plain = "\n\n".join(" ".join(block.split()) for block in text.split("\n\n"))
        names = [it.phrase for it in keyphrases.infer(text[:NAMED_BY], KEYPHRASES)] if keyphrases else []
        segments.append(Segment(*span, plain, _topic_words(text, point, model), names))
    return segments


def _topic_words(text: str, point: Floats, model: Model) -> list[str]:
    found = [word for word in words(text) if term_of(word) and not word.isdigit()]
    spelling = {term_of(word): word for word, _ in reversed(Counter(found).most_common())}

    def weight(term: str, count: int) -> float:
        number = model.vocabulary.index.get(term)
        fit = 0 if number is None else float(np.sqrt(unit_rows(model.terms[number]) * point).sum())
        return math.log1p(count) * math.sqrt(model.vocabulary.idf_of(term)) * (0.3 + fit)

    best = sorted(Counter(map(term_of, found)).items(), key=lambda item: -weight(*item))
    return [spelling[term] for term, _ in best[:TOPIC_WORDS]]
