"""Back-test the linker on a snapshot: hold pages out, reduce them to their prose, and compare with their own links.

Also leaves evidence out, hides the corpus's links, checks calibration and times documents of growing size.

    python benchmarks/linking.py wiki-web.jsonl.xz
"""

import argparse
import asyncio
import json
import random
import re
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from unittest.mock import patch

import numpy as np

from linkscent.api import Draft, Linker, add_links, index, load_linker
from linkscent.core.progress import silent
from linkscent.core.records import Document, RawPage
from linkscent.core.urls import page_key
from linkscent.linker import evidence, learning, suggesting
from linkscent.linker.addresses import Addresses
from linkscent.linker.phrases import phrase_key
from linkscent.linker.survey import prose_of
from linkscent.store import Store
from linkscent.text.parsing import decode, parse
from linkscent.text.sources import read_source

LEFT_OUT = {
    "the segment's point": ("segment closeness", "segment citing"),
    "every point": ("segment closeness", "segment citing", "text closeness", "text citing"),
}
Case = tuple[Draft, set[str], set[tuple[str, str]]]  # the prose, the pages it linked to, and those with their anchors


def as_case(page: Document, corpus: set[str]) -> Case:
    prose = prose_of(page)
    text = "\n\n".join(line[0] for line in re.finditer(r"[^\n]+", page.text) if prose[line.start()])
    links = [link for link in page.links if link.start is not None and page_key(link.url) in corpus]
    anchors = {(page_key(link.url), phrase_key(link.anchor)) for link in links}
    return Draft(text), {page_key(link.url) for link in links if prose[link.start]}, anchors


async def build(pages: list[RawPage], folder: Path, edit: Callable[[str], str] = str) -> Linker:
    folder.mkdir()
    rows = (json.dumps({"url": page.url, "html": edit(decode(page))}) for page in pages)
    (folder / "pages.jsonl").write_text("\n".join(rows))
    await index(folder / "pages.jsonl", folder / "corpus.db")
    return await load_linker(folder / "corpus.db")


def report(name: str, linker: Linker, cases: list[Case]) -> None:
    found = [{page_key(link.url) for link in linker.suggest(draft)} for draft, _, _ in cases]
    right = sum(len(pages & truth) for pages, (_, truth, _) in zip(found, cases, strict=True))
    offered, wanted = max(1, sum(map(len, found))), sum(len(truth) for _, truth, _ in cases)
    print(
        f"{name}: precision {right / offered:.3f}, recall {right / wanted:.3f}, F1 {2 * right / (offered + wanted):.3f}"
    )


def calibration(linker: Linker, cases: list[Case]) -> None:
    rows = [
        (
            link.score,
            link.is_further_reading,
            any(page == page_key(link.url) and phrase_key(link.anchor) in ("", key) for page, key in anchors),
        )
        for draft, _, anchors in cases
        for link in linker.suggest(draft, threshold=0.2, further_reading=True)
    ]
    scores, further, right = np.array(rows).T
    bands = {
        f"scores {low:.1f} to {low + 0.2:.1f}": (scores // 0.2 == round(low / 0.2)) & (further == 0)
        for low in (0.2, 0.4, 0.6, 0.8)
    }
    for name, rows in (bands | {"further reading from 0.05": further == 1}).items():
        if rows.any():
            print(f"{name}: {rows.sum()} links, mean score {scores[rows].mean():.2f}, right {right[rows].mean():.2f}")


async def leave_out(linker: Linker, db: Path, cases: list[Case]) -> None:
    async with Store(db) as store:
        urls = await store.pages.urls()
        knowledge, witnesses = await learning.survey(store, urls, Addresses(urls, {}).page_at, linker.model, silent)
    judges = linker.judges
    for name, prefixes in LEFT_OUT.items():

        def without(*arguments, prefixes=prefixes):
            return {
                key: values
                for key, values in evidence.link_evidence(*arguments).items()
                if not key.startswith(prefixes)
            }

        with patch.object(learning, "link_evidence", without), patch.object(suggesting, "link_evidence", without):
            linker.judges = replace(
                judges, link=learning.fit_examples(learning.link_examples(knowledge, witnesses, silent))
            )
            report(f"without {name}", linker, cases)
    linker.judges = judges


def speed(linker: Linker, cases: list[Case]) -> None:
    """In CPU time, beside the time to render the same Markdown, in the same run."""
    from markdown_it import MarkdownIt

    for size in (10**5, 10**6, 10**7):
        texts, text = cycle(draft.text for draft, _, _ in cases), ""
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
    parser.add_argument("source", type=Path, help="anything that `index` reads, with HTML pages")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    pages = [page for page in read_source(args.source, "https://site.example/") if "html" in page.content_type]
    random.Random(args.seed).shuffle(pages)
    count = min(150, len(pages) // 8)
    corpus, known = pages[count:], {page_key(page.url) for page in pages[count:]}
    cases = [as_case(parse(page), known) for page in pages[:count]]
    with tempfile.TemporaryDirectory() as scratch:
        linker = await build(corpus, Path(scratch, "linked"))
        report("default", linker, cases)
        calibration(linker, cases)
        speed(linker, cases)
        await leave_out(linker, Path(scratch, "linked", "corpus.db"), cases)
        hidden = await build(corpus, Path(scratch, "hidden"), lambda html: re.sub(r"\bhref=", "data-href=", html))
        report("links hidden", hidden, cases)


if __name__ == "__main__":
    asyncio.run(main())
