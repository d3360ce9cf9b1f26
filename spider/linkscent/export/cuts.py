"""Chooses where a section is cut: where its topic changes, and at the best places that keep to a size."""

import re
import zlib
from collections import deque
from collections.abc import Sequence
from itertools import accumulate, pairwise

from linkscent.corpus.models import bundled_model
from linkscent.export.markdown_pieces import Boundary, Piece
from linkscent.model.segmenter import segment_text

SHORT_SHARE, SHORT_CHARACTERS = 0.2, 300  # a chunk is short if its text is under this share of the size, and this long

COSTS = {
    Boundary.BLOCK: 1,
    Boundary.ITEM: 2,
    Boundary.LINE: 3,
    Boundary.SENTENCE: 4,
    Boundary.WORD: 10,
    Boundary.CHARACTER: 20,
}
TOPIC_CHANGE = -1.5  # in place of those, so that such a cut is made even where all would fit
AFTER_LEAD_IN, SHORT_CHUNK, BESIDE_HEADING = 4, 8, 1000
LABEL_CHARACTERS = 80

_ENDED = re.compile(r"(?:[.!?\u3002\uff01\uff1f]\W{0,4}|```|\|)$")  # a sentence, a block of code or a table


def cut_section(pieces: Sequence[Piece], size: int) -> list[Sequence[Piece]]:
    """The runs of pieces that cost least in all, by dynamic programming. The cuts depend on nothing but the pieces."""
    least = min(SHORT_SHARE * size, SHORT_CHARACTERS)
    offsets = [0, *accumulate(max(len(it.markdown), len(it.text)) for it in pieces)]
    text_offsets = [0, *accumulate(len(it.text) for it in pieces)]
    costs = _cut_costs(pieces, _topic_changes(pieces, text_offsets) if text_offsets[-1] >= 2 * least else set())
    best, came_from = [0.0], [0]  # best[i] is the cost of all before piece i, and of the cut there
    # The pieces at which a chunk may start, and those at which it would not be short, cheapest first.
    any_start, early_start, early = deque[int](), deque[int](), 0
    for last, piece in enumerate(pieces):
        end = offsets[last] + max(len(piece.markdown.rstrip()), len(piece.text.rstrip())) + len(piece.closing)
        _push(any_start, last, best)
        while text_offsets[last + 1] - text_offsets[early] >= least:
            _push(early_start, early, best)
            early += 1
        for starts in (any_start, early_start):
            while starts and len(pieces[starts[0]].opening) + end - offsets[starts[0]] > size:
                starts.popleft()
        first, cost = any_start[0], best[any_start[0]] + SHORT_CHUNK
        if early_start and best[early_start[0]] <= cost:
            first, cost = early_start[0], best[early_start[0]]
        best.append(cost + costs[last + 1])
        came_from.append(first)
    bounds = [len(pieces)]
    while bounds[-1]:
        bounds.append(came_from[bounds[-1]])
    return [pieces[first:end] for first, end in pairwise(reversed(bounds))]


def _push(starts: deque[int], start: int, best: Sequence[float]) -> None:
    """A start that is earlier and dearer than another will never be chosen."""
    while starts and best[starts[-1]] >= best[start]:
        starts.pop()
    starts.append(start)


def _topic_changes(pieces: Sequence[Piece], offsets: Sequence[int]) -> set[int]:
    """By the bundled model, since one that is fitted to the pages would move the cuts whenever it was fitted again."""
    firsts = [at for at, it in enumerate(pieces) if it.boundary <= Boundary.SENTENCE and (it.text.strip() or not at)]
    text = "".join(piece.text for piece in pieces)
    segments = segment_text(text, bundled_model(), sentences=[offsets[at] for at in firsts])
    return {firsts[at] for at in segments.firsts[1:]}


def _cut_costs(pieces: Sequence[Piece], topic_changes: set[int]) -> list[float]:
    """Of a cut before each piece, and after the last."""
    costs, before = [0.0], pieces[0]
    for at, piece in enumerate(pieces[1:], 1):
        cost = TOPIC_CHANGE if at in topic_changes else COSTS[piece.boundary]
        # Among places that are alike, the text decides. So an edit moves only the cuts that are near it.
        cost += zlib.crc32(piece.text.encode(errors="replace")) / 2**32
        cost += AFTER_LEAD_IN * _leads_in(before, piece)
        costs.append(cost + BESIDE_HEADING * bool(before.level or piece.level))
        before = piece if piece.text.strip() else before
    return [*costs, 0]


def _leads_in(before: Piece, piece: Piece) -> bool:
    """With a colon, as a label such as "Note" or a defined term, or as a sentence that a PDF's page broke in two."""
    text = before.text.rstrip()
    if text.endswith((":", "\uff1a")):
        return True
    if piece.boundary > Boundary.ITEM or _ENDED.search(before.markdown.rstrip()[-5:]):
        return False
    return len(text) <= LABEL_CHARACTERS or piece.markdown[:1].islower()
