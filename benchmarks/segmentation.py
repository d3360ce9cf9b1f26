"""Pk of the segmenter with the bundled model, on Choi's 3-11 set and against the section headings of a snapshot.

python benchmarks/segmentation.py --choi choi.tar.xz --pages wiki-web.jsonl.xz
"""

import argparse
import asyncio
import tarfile
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np

from linkscent.api import load_model
from linkscent.evaluate.backtests import MIN_SECTIONS, errors, offsets, sections
from linkscent.model.segmenter import CutCosts, segment_text
from linkscent.parse.document import parse
from linkscent.parse.sources import read_source
from linkscent.text.passages import sentence_starts

VARIANTS = {
    "default": CutCosts(),
    "factor path alone": CutCosts(cut=5, words=False),
    "words alone": CutCosts(cut=3, path=0),
    "no cuts": CutCosts(cut=1e9),
}
Case = tuple[str, list[int], list[int]]  # the text, and the offsets of its sentences and of its true segments


def choi(archive: Path) -> Iterator[Case]:
    """A sentence a line, as the set gives them, with no paragraph breaks."""
    with tarfile.open(archive) as tar:
        for member in tar:
            if "/3-11/" in member.name and member.name.endswith(".ref"):
                parts = tar.extractfile(member).read().decode("latin-1").split("==========\n")
                segments = [part for part in parts if part.strip("=\n ")]
                text = "".join(segments)
                yield text, offsets(text.splitlines(keepends=True)), offsets(segments)


def articles(source: Path) -> Iterator[Case]:
    for parts in map(sections, map(parse, read_source(source))):
        if len(parts) >= MIN_SECTIONS:
            text = "".join(parts)
            yield text, sentence_starts(text), offsets(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--choi", type=Path)
    parser.add_argument("--pages", type=Path)
    args, model = parser.parse_args(), asyncio.run(load_model())
    for path, read in ((args.choi, choi), (args.pages, articles)):
        cases = list(read(path)) if path else []
        for name, costs in VARIANTS.items() if cases else ():
            rows = []
            for text, sentences, truth in cases:
                found = segment_text(text, model, costs=costs, sentences=sentences).firsts
                rows.append(
                    errors(len(sentences), np.searchsorted(sentences, truth), found if costs.cut < 1e9 else [0])
                )
            means = (f"{key} {mean(row[key] for row in rows):.3f}" for key in rows[0])
            print(f"{path.name}, {len(cases)} documents, {name}:", *means)


if __name__ == "__main__":
    main()
