"""Cuts a text into segments that each keep to one topic, names them, and plots where it was cut."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from linkscent.core.arrays import Floats, Ints, unit_rows
from linkscent.core.errors import DraftError
from linkscent.keyphrases.labels import EMPTY_TERMS, PartLabels
from linkscent.keyphrases.network import Keyphrases
from linkscent.linker.draft import Draft
from linkscent.linker.formats.transcript import TranscriptProse
from linkscent.model.factor_model import Model
from linkscent.model.segmenter import FULL_LENGTH, CutCosts, Segmentation, segment_text
from linkscent.text.control_characters import one_line
from linkscent.text.passages import whole_sentences

TOPIC_WORDS, KEYPHRASES, INFERRED = 5, 3, 20
UNKNOWN_FIT = 0.2  # a word that the model lacks is often jargon or a name
KEYPHRASE_CHARACTERS = 3000  # how much of a segment its keyphrases are inferred from

# For the plot.
WINDOW_SENTENCES = 3
MAX_STEPS = 400
MAX_LISTED = 14
COLOURS = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#ee7733", "#009988")
GREY = "#dddddd"
PLOT_SIGNATURE = "<desc>linkscent segments</desc>"  # shows that a file is an earlier plot, which may be replaced
LEFT, WIDTH, LEGEND = 50, 620, 690
BANDS_TOP, BANDS_HEIGHT, MAP_TOP, MAP_HEIGHT = 90, 200, 380, 280


@dataclass(frozen=True)
class Segment:
    """A part of a document that keeps to one topic.

    Attributes:
        start: Where it starts in the draft's text, in characters.
        end: Where it ends.
        text: Its text without markup.
        words: Those of its words that best show its topic.
        keyphrases: Phrases that name its topic, if `segment` was given `keyphrases`.
        start_time: In a transcript, the second at which it starts.
        end_time: The second at which it ends.
    """

    start: int
    end: int
    text: str
    words: list[str]
    keyphrases: list[str]
    start_time: float | None = None
    end_time: float | None = None


def segment(draft: Draft, model: Model, keyphrases: Keyphrases | None = None) -> list[Segment]:
    """Cut a draft where its topic changes, and return its segments in order.

    `model` comes from `load_model`. With `keyphrases`, from `load_keyphrases`, each segment also gets keyphrases.
    """
    return _describe(draft, _segment_draft(draft, model), model, keyphrases)


def _segment_draft(draft: Draft, model: Model) -> Segmentation:
    prose = draft.prose
    if not prose.text.strip():
        raise DraftError(f"{draft.display_name} has no prose to segment, only code or markup.")
    if isinstance(prose, TranscriptProse):
        # Speech has no paragraphs, so it gets a milder form of their discount in a short text.
        costs = CutCosts(cut=CutCosts.cut * min(1, len(prose.text) / FULL_LENGTH) ** 0.25, ignored=EMPTY_TERMS)
        return segment_text(prose.text, model, costs=costs, sentences=whole_sentences(prose.text, prose.pauses()))
    return segment_text(prose.text, model, [start for start, _ in prose.headings])


def _describe(draft: Draft, cuts: Segmentation, model: Model, keyphrases: Keyphrases | None = None) -> list[Segment]:
    prose, segments = draft.prose, []
    texts = [prose.text[start:end].rstrip() for start, end in pairwise([*cuts.starts.tolist(), len(prose.text)])]
    labels = PartLabels(texts)
    for number, (start, text, point) in enumerate(zip(cuts.starts.tolist(), texts, cuts.points, strict=True)):
        end = start + len(text)
        inferred = keyphrases.infer(text[:KEYPHRASE_CHARACTERS], INFERRED) if keyphrases else []
        words, phrases = labels.labels(
            number, partial(_fit, model, point), [it.phrase for it in inferred if it.mentioned]
        )
        span = prose.source_offset(start), prose.source_offset(end - 1) + 1
        names = words[:TOPIC_WORDS], phrases[:KEYPHRASES] if keyphrases else []
        if isinstance(prose, TranscriptProse):
            times = prose.time_at(start), prose.time_at(end, is_end=True)
            segments.append(Segment(*span, prose.with_speakers(start, end), *names, *times))
        else:
            segments.append(Segment(*span, "\n\n".join(" ".join(it.split()) for it in text.split("\n\n")), *names))
    return segments


def _fit(model: Model, point: Floats, term: str) -> float:
    """How well a term shows the topic at this point."""
    number = model.vocabulary.index.get(term)
    closeness = UNKNOWN_FIT if number is None else float(np.sqrt(unit_rows(model.terms[number]) * point).sum())
    return math.sqrt(model.vocabulary.idf_of(term)) * (0.3 + closeness)


def plot_path(draft: Draft, model: Model) -> str:
    """Return an SVG picture of how a draft's topics change from sentence to sentence, and where `segment` cuts it.

    `model` comes from `load_model`.
    """
    cuts = _segment_draft(draft, model)
    sentences = len(cuts.path)
    steps = np.unique(np.linspace(0, sentences - 1, MAX_STEPS).astype(np.int32))
    window = max(WINDOW_SENTENCES, sentences // MAX_STEPS)
    path = unit_rows(np.maximum(uniform_filter1d(cuts.path, window, axis=0)[steps], 0))
    bands_caption = f"Share of each factor in a sliding window of {window} sentences. Vertical lines are the cuts."
    map_caption = "The same path, along the two directions in which it moves most. Dashes are the cuts."
    parts = [
        _text(LEFT, 32, f"{draft.name}: sentences {sentences:,}, segments {len(cuts.firsts):,}", size=17),
        _text(LEFT, 60, bands_caption),
        *_bands(path, steps, model),
        *_cuts(cuts.firsts, sentences),
        _text(LEFT, MAP_TOP - 16, map_caption),
        *_map(path, np.searchsorted(cuts.firsts, steps, "right").astype(np.int32) - 1, _describe(draft, cuts, model)),
    ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="1040" height="690" viewBox="0 0 1040 690"'
        f' font-family="sans-serif">{PLOT_SIGNATURE}'
        f'<rect width="1040" height="690" fill="white"/>{"".join(parts)}</svg>\n'
    )


def _bands(path: Floats, steps: Ints, model: Model) -> Iterator[str]:
    xs = LEFT + WIDTH * np.concatenate([[0], (steps + 0.5) / (steps[-1] + 1), [1]])
    padded, labels = np.pad(path, ((1, 1), (0, 0)), "edge"), model.factor_words(3)
    # Squares favour the factors that lead somewhere over those that are faint throughout.
    leading = [z for z in np.argsort(-(path**2).sum(axis=0))[: len(COLOURS)] if path[:, z].max() > 0.05]
    leading.sort(key=lambda z: path[:, z].argmax())
    yield f'<rect x="{LEFT}" y="{BANDS_TOP}" width="{WIDTH}" height="{BANDS_HEIGHT}" fill="{GREY}"/>'
    upper = np.full(len(xs), float(BANDS_TOP))
    for row, (factor, colour) in enumerate(zip(leading, COLOURS, strict=False)):
        lower = upper + BANDS_HEIGHT * padded[:, factor]
        outline = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip([*xs, *xs[::-1]], [*upper, *lower[::-1]], strict=True))
        yield f'<polygon points="{outline}" fill="{colour}"/>'
        yield _legend_entry(BANDS_TOP, row, colour, ", ".join(labels[factor]))
        upper = lower
    yield _legend_entry(BANDS_TOP, len(leading), GREY, "other factors")


def _cuts(firsts: Ints, sentences: int) -> Iterator[str]:
    bottom = BANDS_TOP + BANDS_HEIGHT
    edges = LEFT + WIDTH * np.append(firsts, sentences) / sentences
    width = min(2, 60 / len(edges))
    for number, (left, right) in enumerate(pairwise(edges), 1):
        if number > 1:
            yield f'<path d="M{left:.1f} {BANDS_TOP - 14}V{bottom}" stroke="black" stroke-width="{width:.2f}"/>'
        if right - left > 7 * len(str(number)):
            yield _text((left + right) / 2, BANDS_TOP - 5, str(number), "middle")
    for sentence in np.unique(np.linspace(1, sentences, 6).round()):
        yield _text(LEFT + WIDTH * (sentence - 0.5) / sentences, bottom + 16, f"{sentence:,.0f}", "middle")
    yield _text(LEFT + WIDTH / 2, bottom + 34, "sentence", "middle")


def _map(path: Floats, owners: Ints, segments: list[Segment]) -> Iterator[str]:
    centred = np.sqrt(path) - np.sqrt(path).mean(axis=0)
    plane = np.pad(centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T, ((0, 0), (0, 2)))[:, :2]
    plane = (plane - plane.min(axis=0)) / np.maximum(np.ptp(plane, axis=0), 1e-6)
    places = np.array([LEFT + 20, MAP_TOP + 20]) + plane * [WIDTH - 40, MAP_HEIGHT - 40]
    yield f'<rect x="{LEFT}" y="{MAP_TOP}" width="{WIDTH}" height="{MAP_HEIGHT}" fill="none" stroke="{GREY}"/>'
    for ((x1, y1), one), ((x2, y2), other) in pairwise(zip(places, owners, strict=True)):
        style = 'stroke="#555"' if one == other else 'stroke="#999" stroke-dasharray="4 4"'
        yield f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" {style}/>'
    for (x, y), owner in zip(places, owners, strict=True):
        yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{COLOURS[owner % len(COLOURS)]}"/>'
    for number, segment in enumerate(segments[:MAX_LISTED]):
        label = f"Segment {number + 1}: {', '.join(segment.words[:3])}"
        yield _legend_entry(MAP_TOP, number, COLOURS[number % len(COLOURS)], label)
    if len(segments) > MAX_LISTED:
        yield _text(LEGEND, MAP_TOP + 20 * MAX_LISTED + 11, f"and {len(segments) - MAX_LISTED:,} more")


def _legend_entry(top: int, row: int, colour: str, label: str) -> str:
    y = top + 20 * row
    swatch = f'<rect x="{LEGEND}" y="{y}" width="12" height="12" fill="{colour}"/>'
    return swatch + _text(LEGEND + 18, y + 11, label[:48])


def _text(x: float, y: float, text: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y}" font-size="{size}" text-anchor="{anchor}">{escape(one_line(text))}</text>'
