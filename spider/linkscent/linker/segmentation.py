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
from linkscent.text.passages import sentence_starts
from linkscent.text.tokens import term_of, terms, words

SENTENCE_ITERATIONS = 2
FULL_LENGTH = 4000  # characters; a cut between the paragraphs of a shorter text gains less, so it costs less
TOPIC_WORDS, KEYPHRASES = 5, 3
KEYPHRASE_CHARACTERS = 3000  # how much of a segment its keyphrases are inferred from


@dataclass(frozen=True)
class Segment:
    """A part of a document that keeps to one topic.

    Attributes:
        start: Where it starts in the draft's text, in characters.
        end: Where it ends.
        text: Its text without markup.
        words: Those of its words that best show its topic.
        keyphrases: Phrases that name its topic, if `segment` was given `keyphrases`.
    """

    start: int
    end: int
    text: str
    words: list[str]
    keyphrases: list[str]


@dataclass(frozen=True)
class CutCosts:
    """What `best_cuts` trades off, in nats."""

    cut: float = 9
    inside_paragraph: float = 10  # extra, for a cut there in a text that has paragraphs
    heading: float = -5  # extra, for a cut before a heading
    path: float = 0.3  # the weight of the factor path
    words: bool = True  # whether lexical cohesion counts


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


def segment(draft: Draft, model: Model, keyphrases: Keyphrases | None = None) -> list[Segment]:
    """Cut a draft where its topic changes, and return its segments in order.

    `model` comes from `load_model`. With `keyphrases`, from `load_keyphrases`, each segment also gets keyphrases.
    """
    return describe(draft, segment_draft(draft, model), model, keyphrases)


def segment_draft(draft: Draft, model: Model) -> Segmentation:
    prose = draft.prose
    if not prose.text.strip():
        raise DraftError(f"{draft.display_name} has no prose to segment, only code or markup.")
    return segment_text(prose.text, model, [start for start, _ in prose.headings])


def segment_text(
    text: str,
    model: Model,
    headings: Collection[int] = (),
    costs: CutCosts = CutCosts(),
    sentences: Sequence[int] | None = None,
) -> Segmentation:
    """`headings` and `sentences` are offsets. Sentences are found if they aren't given."""
    starts = list(sentences or sentence_starts(text) or [0])
    by_sentence = [terms(text[start:end]) for start, end in pairwise([*starts, len(text)])]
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


def describe(draft: Draft, cuts: Segmentation, model: Model, keyphrases: Keyphrases | None = None) -> list[Segment]:
    prose, segments = draft.prose, []
    for (start, end), point in zip(pairwise([*cuts.starts.tolist(), len(prose.text)]), cuts.points, strict=True):
        text = prose.text[start:end].rstrip()
        span = prose.source_offset(start), prose.source_offset(start + len(text) - 1) + 1
        plain = "\n\n".join(" ".join(block.split()) for block in text.split("\n\n"))
        names = [it.phrase for it in keyphrases.infer(text[:KEYPHRASE_CHARACTERS], KEYPHRASES)] if keyphrases else []
        segments.append(Segment(*span, plain, _topic_words(text, point, model), names))
    return segments


def _topic_words(text: str, point: Floats, model: Model) -> list[str]:
    content_words = [word for word in words(text) if term_of(word) and not word.isdigit()]
    spelling = {term_of(word): word for word, _ in reversed(Counter(content_words).most_common())}

    def weight(term: str, count: int) -> float:
        number = model.vocabulary.index.get(term)
        fit = 0 if number is None else float(np.sqrt(unit_rows(model.terms[number]) * point).sum())
        return math.log1p(count) * math.sqrt(model.vocabulary.idf_of(term)) * (0.3 + fit)

    best = sorted(Counter(map(term_of, content_words)).items(), key=lambda item: -weight(*item))
    return [spelling[term] for term, _ in best[:TOPIC_WORDS]]
