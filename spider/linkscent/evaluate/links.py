"""Back-tests the linker: holds pages out, reduces them to plain prose, and compares with their authors' links."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from random import Random

from linkscent.core.database_url import Db
from linkscent.core.errors import SourceError
from linkscent.core.records import Document, OnProgress, RawPage, silent
from linkscent.evaluate.corpora import open_corpus, scratch_store
from linkscent.evaluate.metrics import Estimate, ratio
from linkscent.linker.anchor_index import prose_mask
from linkscent.linker.draft import Draft
from linkscent.linker.linker import Linker, current_linker
from linkscent.linker.mentions import phrase_key
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.parse.sources import Sources
from linkscent.store import Store

MAX_HELD_OUT, HELD_OUT_SHARE = 150, 8
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)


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
async def split(
    corpus: Store, seed: int, progress: OnProgress, hide_links: bool = False
) -> AsyncIterator[tuple[Store, list[HeldOutPage]]]:
    """A copy of the corpus without an eighth of its pages, and those as cases."""
    urls = await corpus.pages.urls()
    Random(seed).shuffle(urls)
    count = min(MAX_HELD_OUT, max(1, len(urls) // HELD_OUT_SHARE))
    held: list[Document] = []
    async for page in corpus.pages.documents(urls):
        # One with no link at all, such as a plain-text copy, doesn't show where its author would put one.
        if page.links:
            held.append(page)
        if len(held) == count:
            break
    kept = sorted(set(urls) - {page.url for page in held})
    lookup = PageLookup(kept, await corpus.pages.other_urls())
    cases = [case for page in held if (case := _case(page, kept, lookup))]
    if not any(case.targets for case in cases):
        raise SourceError(
            f"No page that was held out ({len(held)} of {len(urls)}) links to the others in its running text,"
            " so there is nothing to compare with. Another --random-seed holds out other pages."
        )
    async with scratch_store() as rest:
        done = 0
        async for page in corpus.pages.documents(kept):
            # A link may name its page by a redirect or a file, which the copy doesn't know.
            found = ((link, lookup.page_at(link.url)) for link in page.links if not hide_links)
            links = tuple(link if at is None else link._replace(url=kept[at]) for link, at in found)
            await rest.pages.put(RawPage(page.url, b""), replace(page, links=links))
            progress("Setting pages aside", done := done + 1, len(kept))
        yield rest, cases


def _case(page: Document, urls: Sequence[str], lookup: PageLookup) -> HeldOutPage | None:
    prose = prose_mask(page)
    if not (text := "\n\n".join(line[0] for line in re.finditer(r"[^\n]+", page.text) if prose[line.start()])).strip():
        return None
    resolved = ((link, lookup.page_at(link.url)) for link in page.links)
    links = [(link, urls[at]) for link, at in resolved if at is not None and link.start is not None]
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
