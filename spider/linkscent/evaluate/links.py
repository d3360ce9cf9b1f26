"""Back-tests the linker: holds pages out, reduces them to plain prose, and compares with their authors' links."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from random import Random

from linkscent.core.database_url import Db
from linkscent.core.errors import SourceError
from linkscent.core.progress import OnProgress, silent
from linkscent.core.records import Document, RawPage
from linkscent.evaluate.corpora import open_corpus, scratch_store
from linkscent.evaluate.metrics import Estimate, ratio
from linkscent.linker.anchor_index import prose_of
from linkscent.linker.draft import Draft
from linkscent.linker.linker import Linker, current_linker
from linkscent.linker.phrases import phrase_key
from linkscent.linker.sites.addresses import Addresses
from linkscent.parse.sources import Sources
from linkscent.store import Store

MAX_HELD_OUT, HELD_OUT_SHARE = 150, 8
THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)


@dataclass(frozen=True)
class Case:
    draft: Draft
    targets: set[str]  # the pages that its author linked to in running text
    anchors: set[tuple[str, str]]  # every page linked to, with the words of the link


@dataclass(frozen=True)
class LinkEvaluation:
    pages: int  # in the corpus that the linker learned from
    held_out: int
    links: int  # that the held-out pages' authors made
    thresholds: dict[float, dict[str, Estimate]]


async def evaluate_links(
    sources: Sources = (), *, db: Db | None = None, random_seed: int = 0, progress: OnProgress = silent
) -> LinkEvaluation:
    async with open_corpus(sources, db, progress) as corpus, split(corpus, random_seed, progress) as (rest, cases):
        linker, _ = await current_linker(rest, progress)
        thresholds = {}
        for done, threshold in enumerate(THRESHOLDS, 1):
            thresholds[threshold] = quality(linker, cases, threshold)
            progress("Linking", done, len(THRESHOLDS))
        return LinkEvaluation(
            len(await rest.pages.urls()), len(cases), sum(len(case.targets) for case in cases), thresholds
        )


@asynccontextmanager
async def split(
    corpus: Store, seed: int, progress: OnProgress, hide_links: bool = False
) -> AsyncIterator[tuple[Store, list[Case]]]:
    """A copy of the corpus without an eighth of its pages, and those as cases."""
    urls = await corpus.pages.urls()
    Random(seed).shuffle(urls)
    count = min(MAX_HELD_OUT, max(1, len(urls) // HELD_OUT_SHARE))
    held: list[Document] = []
    async for page in corpus.pages.documents(urls):
        # One with no link at all, such as a plain-text copy, says nothing of where its author would put one.
        if page.links:
            held.append(page)
        if len(held) == count:
            break
    kept = sorted(set(urls) - {page.url for page in held})
    addresses = Addresses(kept, await corpus.pages.other_urls())
    cases = [case for page in held if (case := _case(page, kept, addresses))]
    if not any(case.targets for case in cases):
        raise SourceError(
            f"No page that was held out ({len(held)} of {len(urls)}) links to the others in its running text,"
            " so there is nothing to compare with. Another --random-seed holds out other pages."
        )
    async with scratch_store() as rest:
        done = 0
        async for page in corpus.pages.documents(kept):
            # A link may name its page by a redirect or a file, which the copy doesn't know.
            found = ((link, addresses.page_at(link.url)) for link in page.links if not hide_links)
            links = tuple(link if at is None else link._replace(url=kept[at]) for link, at in found)
            await rest.pages.put(RawPage(page.url, b""), replace(page, links=links))
            progress("Setting pages aside", done := done + 1, len(kept))
        yield rest, cases


def _case(page: Document, urls: Sequence[str], addresses: Addresses) -> Case | None:
    prose = prose_of(page)
    if not (text := "\n\n".join(line[0] for line in re.finditer(r"[^\n]+", page.text) if prose[line.start()])).strip():
        return None
    landings = ((link, addresses.page_at(link.url)) for link in page.links)
    links = [(link, urls[at]) for link, at in landings if at is not None and link.start is not None]
    anchors = {(url, phrase_key(link.anchor)) for link, url in links}
    return Case(Draft(text), {url for link, url in links if prose[link.start]}, anchors)


def quality(linker: Linker, cases: Sequence[Case], threshold: float = 0.5) -> dict[str, Estimate]:
    """A link is right if the author linked to the same page. `same_words` is the share of those on the same words."""
    counts = []
    for case in cases:
        links = {
            (link.url.partition("#")[0], phrase_key(link.anchor))
            for link in linker.suggest(case.draft, threshold=threshold)
        }
        offered = {url for url, _ in links}
        alike = {url for url, _ in links & case.anchors}
        counts.append((len(offered & case.targets), len(offered), len(case.targets), len(alike & case.targets)))
    return {
        "precision": ratio([(right, offered) for right, offered, _, _ in counts], 1),
        "recall": ratio([(right, wanted) for right, _, wanted, _ in counts], 1),
        "f1": ratio([(2 * right, offered + wanted) for right, offered, wanted, _ in counts], 1),
        "same_words": ratio([(alike, right) for right, _, _, alike in counts], 1),
    }
