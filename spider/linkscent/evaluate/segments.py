"""Back-tests the segmenter against a corpus's own section headings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from random import Random

import numpy as np

from linkscent.core.database_url import Db
from linkscent.core.errors import SourceError
from linkscent.core.records import Document, OnProgress, silent
from linkscent.corpus.models import load_model
from linkscent.evaluate.corpora import open_corpus
from linkscent.evaluate.metrics import Estimate, ratio
from linkscent.linker.segmentation import segment_text
from linkscent.parse.sources import Sources
from linkscent.text.passages import sentence_starts

MIN_SECTIONS, MAX_DOCUMENTS = 3, 1000


@dataclass(frozen=True)
class SegmentEvaluation:
    """The result of `evaluate_segments`: how many `documents` were cut, and each method's `pk` and `window_diff`."""

    documents: int
    methods: dict[str, dict[str, Estimate]]


async def evaluate_segments(
    sources: Sources = (),
    *,
    db: Db | None = None,
    model: Db | None = None,
    random_seed: int = 0,
    progress: OnProgress = silent,
) -> SegmentEvaluation:
    """Measure how well the segmenter finds the sections of pages whose headings are removed, beside two baselines.

    The corpus is either `sources`, as `index` takes them, or the pages of `db`, which is not changed.
    `model` is as for `load_model`, and `random_seed` chooses the pages if there are more than 1,000.
    """
    loaded = await load_model(model)
    rows = []
    async with open_corpus(sources, db, progress) as corpus:
        urls = await corpus.pages.urls()
        Random(random_seed).shuffle(urls)
        async for page in corpus.pages.documents(urls):
            if len(parts := sections(page)) < MIN_SECTIONS:
                continue
            sentences = sentence_starts(text := "".join(parts))
            truth = np.searchsorted(sentences, offsets(parts)).tolist()
            guesses = {
                "linkscent": segment_text(text, loaded, sentences=sentences).firsts.tolist(),
                "evenly, told how many": np.linspace(0, len(sentences), len(truth), False, dtype=int).tolist(),
                "no cuts": [0],
            }
            rows.append({name: errors(len(sentences), truth, firsts) for name, firsts in guesses.items()})
            progress("Segmenting", len(rows), None)
            if len(rows) == MAX_DOCUMENTS:
                break
    if not rows:
        raise SourceError(f"No page has {MIN_SECTIONS} sections under headings, so there is nothing to compare with.")
    methods = {
        name: {key: ratio([(row[name][key], 1) for row in rows], 1) for key in keys} for name, keys in rows[0].items()
    }
    return SegmentEvaluation(len(rows), methods)


def sections(page: Document) -> list[str]:
    """The text between the headings, with its paragraph breaks."""
    starts = [0, *(heading.start + len(heading.text) for heading in page.headings)]
    ends = [*(heading.start for heading in page.headings), len(page.text)]
    bodies = (page.text[start:end].strip(" \n¶#§") for start, end in zip(starts, ends, strict=True))
    return [f"{body}\n\n" for body in bodies if any(map(str.isalnum, body))]


def offsets(pieces: Sequence[str]) -> list[int]:
    return [0, *accumulate(map(len, pieces))][:-1]


def errors(sentences: int, reference: Sequence[int], found: Sequence[int]) -> dict[str, float]:
    """From the first sentence of each segment; 0 is perfect. Both look at windows of half a true segment.

    Beeferman's Pk counts those in which only one of the two has a cut. Pevzner and Hearst's WindowDiff counts
    those in which their numbers of cuts differ.
    """
    gap = max(1, round(sentences / len(reference) / 2))
    segments = (np.searchsorted(firsts, np.arange(max(sentences, gap + 1)), "right") for firsts in (reference, found))
    truth, guess = (numbers[gap:] - numbers[:-gap] for numbers in segments)
    return {"pk": float(np.mean((truth > 0) != (guess > 0))), "window_diff": float(np.mean(truth != guess))}
