"""Back-tests against what a corpus's authors wrote.

The linker must restore the links of held-out pages, and the segmenter must find where the headings were.
"""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random

import numpy as np

from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError, SourceError
from linkscent.core.outputs import scratch_folder
from linkscent.core.records import Document, OnProgress, RawPage, silent
from linkscent.corpus.importer import load_sources
from linkscent.corpus.models import load_model
from linkscent.evaluate.metrics import Estimate, ratio
from linkscent.linker.draft import Draft
from linkscent.linker.index_builder import prose_mask
from linkscent.linker.linker import Linker, current_linker
from linkscent.linker.mentions import phrase_key
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.model.segmenter import segment_text
from linkscent.parse.sources import Sources, source_paths
from linkscent.store import Store
from linkscent.text.passages import sentence_starts

MAX_HELD_OUT, HELD_OUT_SHARE = 150, 8
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
MIN_SECTIONS, MAX_DOCUMENTS = 3, 1000


@dataclass(frozen=True)
class HeldOutPage:
    draft: Draft
    targets: set[str]  # the pages that its author linked to in running text
    anchors: set[tuple[str, str]]  # every page linked to, with the words of the link


@dataclass(frozen=True)
class LinkEvaluation:
    """The result of `evaluate_links`.

    Attributes:
        pages: How many pages the linker was trained on.
        held_out: How many pages it was tested on.
        links: How many links the authors of those pages made.
        thresholds: For each threshold, the `precision`, `recall`, `f1` and `same_words`.
    """

    pages: int
    held_out: int
    links: int
    thresholds: dict[float, dict[str, Estimate]]


async def evaluate_links(
    sources: Sources = (), *, db: Db | None = None, random_seed: int = 0, progress: OnProgress = silent
) -> LinkEvaluation:
    """Measure how well the linker restores the links of pages that are held out of a corpus.

    The corpus is either `sources`, as `index` takes them, or the pages of `db`, which is not changed.
    `random_seed` chooses the pages to hold out.
    """
    async with open_corpus(sources, db, progress) as corpus, split(corpus, random_seed, progress) as (rest, cases):
        linker, _ = await current_linker(rest, progress)
        thresholds = {}
        for done, threshold in enumerate(THRESHOLDS, 1):
            thresholds[threshold] = quality(linker, cases, threshold)
            progress("Linking", done, len(THRESHOLDS))
        links = sum(len(case.targets) for case in cases)
        return LinkEvaluation(len(await rest.pages.urls()), len(cases), links, thresholds)


@asynccontextmanager
async def split(corpus: Store, seed: int, progress: OnProgress) -> AsyncIterator[tuple[Store, list[HeldOutPage]]]:
    """A copy of the corpus without an eighth of its pages, and those as cases."""
    urls = await corpus.pages.urls()
    Random(seed).shuffle(urls)
    count = min(MAX_HELD_OUT, max(1, len(urls) // HELD_OUT_SHARE))
    held: list[Document] = []
    whole = await PageLookup.load(corpus)
    async for page in whole.documents(corpus, urls):
        # One with no link at all, such as a plain-text copy, doesn't show where its author would put one.
        if page.links:
            held.append(page)
        if len(held) == count:
            break
    kept = sorted(set(urls) - {page.url for page in held})
    lookup = await PageLookup.load(corpus, kept)
    cases = [case for page in held if (case := _case(page, lookup))]
    if not any(case.targets for case in cases):
        raise SourceError(
            f"No page that was held out ({len(held)} of {len(urls)}) links to the others in its running text,"
            " so there is nothing to compare with. Another --random-seed holds out other pages."
        )
    async with _scratch_store() as rest:
        done = 0
        async for page in whole.documents(corpus, kept):
            # A link may name its page by a redirect or a file, which the copy doesn't know.
            found = ((link, lookup.page_at(link.url)) for link in page.links)
            links = tuple(link if at is None else link._replace(url=kept[at]) for link, at in found)
            await rest.pages.put(RawPage(page.url, b""), replace(page, links=links))
            progress("Setting pages aside", done := done + 1, len(kept))
        yield rest, cases


def _case(page: Document, lookup: PageLookup) -> HeldOutPage | None:
    prose = prose_mask(page)
    if not (text := "\n\n".join(line[0] for line in re.finditer(r"[^\n]+", page.text) if prose[line.start()])).strip():
        return None
    resolved = ((link, lookup.page_at(link.url)) for link in page.links)
    links = [(link, lookup.urls[at]) for link, at in resolved if at is not None and link.start is not None]
    anchors = {(url, phrase_key(link.anchor)) for link, url in links}
    return HeldOutPage(Draft(text), {url for link, url in links if prose[link.start]}, anchors)


def quality(linker: Linker, cases: Sequence[HeldOutPage], threshold: float = 0.5) -> dict[str, Estimate]:
    """A link is right if the author linked to the same page. `same_words` is the share of those on the same words."""
    counts = []
    for case in cases:
        suggestions = linker.suggest(case.draft, threshold=threshold)
        links = {(link.url.partition("#")[0], phrase_key(link.anchor)) for link in suggestions}
        offered = {url for url, _ in links}
        correct = offered & case.targets
        same_words = correct & {url for url, _ in links & case.anchors}
        counts.append((len(correct), len(offered), len(case.targets), len(same_words)))
    return {
        "precision": ratio([(correct, offered) for correct, offered, _, _ in counts], 1),
        "recall": ratio([(correct, wanted) for correct, _, wanted, _ in counts], 1),
        "f1": ratio([(2 * correct, offered + wanted) for correct, offered, wanted, _ in counts], 1),
        "same_words": ratio([(same_words, correct) for correct, _, _, same_words in counts], 1),
    }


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


@asynccontextmanager
async def _scratch_store() -> AsyncIterator[Store]:
    with scratch_folder() as scratch:
        async with Store(scratch / "corpus.db", write=True) as store, store.transaction():
            yield store


@asynccontextmanager
async def open_corpus(sources: Sources, db: Db | None, progress: OnProgress) -> AsyncIterator[Store]:
    """The sources, or else the pages of `db`, which is only read."""
    paths = source_paths(sources)
    if bool(paths) == bool(db):
        raise SettingsError("Give either sources to test on, or a database with --db.")
    if db:
        async with Store(db) as store, store.transaction():
            yield store
    else:
        async with _scratch_store() as store:
            await load_sources(store, paths, None, progress)
            yield store
