"""Fit the linker's bundled prior to the links of several corpora, and write it to models/linker/ with its topics.

python benchmarks/linker_prior.py wiki-train.jsonl.xz blog.jsonl.xz django/html postgresql/html ...
"""

import argparse
import asyncio
import random
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from linkscent.core.records import silent
from linkscent.corpus.models import load_model
from linkscent.linker import model
from linkscent.linker.anchor_index import TrainingPage
from linkscent.linker.anchors import edge_counts, find_spans
from linkscent.linker.index_builder import build_index
from linkscent.linker.retrieval import Targets
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.source import Corpus, Source
from linkscent.linker.topics import TOPICS_FILE, dump_topics
from linkscent.model.storage import dump_arrays
from linkscent.parse.document import decode_text
from linkscent.parse.html import parse_html
from linkscent.parse.sources import read_source

# So that no corpus outweighs the others, and a corpus's own anchors soon outweigh the prior's.
PAGES, TRAINING_PAGES, ANCHORS, ANCHORS_PER_PAGE = 1200, 250, 1500, 8
PENALTY = 1.0
NOT_PROSE = re.compile(r"/(?:_modules/|_sources/|generated/|auto_examples/|release|genindex)")


async def read_corpus(path: Path, seed: int) -> tuple[Corpus, list[TrainingPage]]:
    start = path.resolve().as_uri()
    bodies = {page.url.replace(start, "https://site.example"): page.body for page in read_source(path)}
    urls = sorted(url for url in bodies if not NOT_PROSE.search(url) and not url.endswith((".txt", ".pdf")))
    urls = sorted(random.Random(seed).sample(urls, min(PAGES, len(urls))))
    pages = {url: parse_html(decode_text(bodies[url]).text, url) for url in urls}

    async def documents(wanted):
        for url in wanted:
            yield pages[url]

    index, training = await build_index(documents, PageLookup(urls, {}), silent)
    return Corpus(index, urls), random.Random(seed).sample(training, min(TRAINING_PAGES, len(training)))


def span_rows(source: Source, targets: Targets, page: TrainingPage) -> Iterator[model.Rows]:
    """For each link whose anchor is among the runs of words that the linker would consider."""
    for anchor in islice((it for it in page.anchors if it.in_prose and it.page in targets.pages), ANCHORS_PER_PAGE):
        if spans := find_spans(source, targets, int(np.searchsorted(targets.pages, anchor.page))):
            chosen = (spans.starts == anchor.start) & (spans.ends == anchor.start + len(anchor.text))
            if chosen.any():
                yield model.as_matrix(spans.features), np.zeros(len(chosen), np.int32), chosen


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+", help="folders of HTML, or JSONL files")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "models/linker" / model.PRIOR_FILE)
    args = parser.parse_args()
    corpora = [await read_corpus(path, args.seed) for path in args.sources]
    counts = [sum(edge_counts(page.passages, page.anchors) for page in training) for _, training in corpora]
    shares = [own * min(1, ANCHORS / own[:, 0].sum()) for own in counts]
    examples, spans = [], []
    for path, (corpus, training), own, share in zip(args.sources, corpora, counts, shares, strict=True):
        links = 0
        for source, page in zip(model.sources_of(corpus, training, sum(shares) - share + own), training, strict=True):
            if example := model.example_of(source):
                spans += span_rows(source, example.found.targets, page)
                examples.append(example)
                links += example.linked_targets.sum()
        print(f"{path}: {len(corpus.locations)} pages, {len(training)} learned from, {links} links")
    print(f"{len(spans)} anchors")
    cited, new = (model.fit_stages(examples, as_new, PENALTY) for as_new in (False, True))
    prior = model.LinkModel(cited, new, model.fit_rows(spans, PENALTY / 10), sum(shares).astype(np.float32))
    args.out.write_bytes(dump_arrays(model.flatten(prior)))
    args.out.with_name(TOPICS_FILE).write_bytes(dump_topics(await load_model()))


if __name__ == "__main__":
    asyncio.run(main())
