"""Goes beyond `linkscent eval link`: leaves features out, hides the corpus's links,
checks calibration and times documents of growing size.

python benchmarks/link_quality.py wiki-web.jsonl.xz
"""

import argparse
import asyncio
import re
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import numpy as np

from linkscent.api import Draft, Linker, add_links
from linkscent.core.records import RawPage, silent
from linkscent.evaluate.backtests import HeldOutPage, open_corpus, quality, split
from linkscent.linker import model
from linkscent.linker.index_builder import build_index
from linkscent.linker.linker import current_linker
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.source import Corpus
from linkscent.store import Store

LEFT_OUT = {"the prior": "$^", "the prior and the factor model": "similarity|point|when common"}


def report(name: str, linker: Linker, cases: list[HeldOutPage]) -> None:
    print(f"{name}:", *(f"{measure} {estimate.value:.3f}" for measure, estimate in quality(linker, cases).items()))


def calibration(linker: Linker, cases: list[HeldOutPage]) -> None:
    rows = [
        (link.score, link.is_further_reading, link.url.partition("#")[0] in case.targets)
        for case in cases
        for link in linker.suggest(case.draft, threshold=0.2, further_reading=True)
    ]
    scores, further, right = np.array(rows).T
    bands = {
        f"scores {low:.1f} to {low + 0.2:.1f}": (scores // 0.2 == round(low / 0.2)) & (further == 0)
        for low in (0.2, 0.4, 0.6, 0.8)
    }
    for name, rows in (bands | {"further reading from 0.05": further == 1}).items():
        if rows.any():
            print(f"{name}: {rows.sum()} links, mean score {scores[rows].mean():.2f}, right {right[rows].mean():.2f}")


async def leave_out(linker: Linker, store: Store, cases: list[HeldOutPage]) -> None:
    """A feature that is always 0 gets no weight. Each model is fitted without the prior, which knows every feature."""
    lookup = await PageLookup.load(store)
    index, training = await build_index(lambda urls: lookup.documents(store, urls), lookup, silent)
    corpus, full, table_of = Corpus(index, lookup.urls), linker.link_model, model.FeatureMatrix.of
    for name, pattern in LEFT_OUT.items():

        def without(features, pattern=pattern):
            table = table_of(features)
            table.values[:, [bool(re.search(pattern, it)) for it in table.names]] = 0
            return table

        with patch.object(model.FeatureMatrix, "of", without):
            examples = list(filter(None, map(model.example_of, model.sources_of(corpus, training, full.edges))))
            cited, new = (model.fit_stages(examples, as_new, 1.0) for as_new in (False, True))
            linker.link_model = replace(full, cited=cited, new=new)
            report(f"without {name}", linker, cases)
    linker.link_model = full


async def hide_links(store: Store) -> None:
    async for page in store.pages.documents(await store.pages.urls()):
        await store.pages.put(RawPage(page.url, b""), replace(page, links=()))


def speed(linker: Linker, cases: list[HeldOutPage]) -> None:
    """In CPU time, beside the time to render the same Markdown, in the same run."""
    from markdown_it import MarkdownIt

    for size in (10**5, 10**6, 4 * 10**6):
        texts, text = cycle(case.draft.text for case in cases), ""
        while len(text) < size:
            text += f"{next(texts)}\n\n"
        # Without what would open a block of HTML or code, and so spare the linker the rest.
        draft, began = Draft(re.sub(r"[<`~$%]", " ", text[:size])), time.process_time()
        add_links(draft, linker.suggest(draft))
        ours, began = time.process_time() - began, time.process_time()
        MarkdownIt().render(draft.text)
        ratio = ours / (time.process_time() - began)
        rate = len(draft.prose.text.split()) / ours
        print(f"{size / 1e6:g} MB: {ours:.2f} s, {rate:,.0f} words a second, {ratio:.1f} x the time to render it")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="anything that `index` reads")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    async with open_corpus(args.source, None, silent) as corpus, split(corpus, args.seed, silent) as (rest, cases):
        linker, _ = await current_linker(rest, silent)
        report("default", linker, cases)
        calibration(linker, cases)
        speed(linker, cases)
        await leave_out(linker, rest, cases)
        await hide_links(rest)
        report("links hidden", (await current_linker(rest, silent))[0], cases)


if __name__ == "__main__":
    asyncio.run(main())
