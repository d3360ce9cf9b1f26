"""`segment`: a draft's segments, with their places in the source and their topic words."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from linkscent.core.arrays import Floats, unit_rows
from linkscent.core.errors import DraftError
from linkscent.keyphrases.network import Keyphrases
from linkscent.learn.model import Model
from linkscent.linker.drafts import Draft
from linkscent.linker.segmenting import Segmentation, segment_text
from linkscent.text.tokens import term_of, words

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
        return math.log1p(count) * math.sqrt(model.vocabulary.rarity(term)) * (0.3 + fit)

    best = sorted(Counter(map(term_of, found)).items(), key=lambda item: -weight(*item))
    return [spelling[term] for term, _ in best[:TOPIC_WORDS]]
