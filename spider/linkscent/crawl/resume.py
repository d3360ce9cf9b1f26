"""Readies the frontier for a run: new, resumed, or ranked afresh because what its scores depend on has changed."""

import zlib
from collections.abc import Mapping
from importlib.metadata import version

from linkscent.core.records import MAX_REDIRECTS, Document, OnProgress, Request, RequestKind
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import origin_of, url_key, without_trackers
from linkscent.corpus.feedback import marks_fingerprint
from linkscent.crawl.batch_ranker import BatchRanker
from linkscent.crawl.outages import MAX_NOTICE_CHARACTERS
from linkscent.crawl.parse_queue import MAX_BATCH, MAX_BATCH_BYTES, batch_size
from linkscent.crawl.scheduler import MAX_ATTEMPTS
from linkscent.crawl.scope import names_a_sitemap
from linkscent.fetch.fetcher import NOT_A_PAGE
from linkscent.ranking.relevance import FunctionRelevance
from linkscent.store import Store
from linkscent.store.frontier import Frontier, FrontierEntry, State

BYTES_A_LINK = 200


def scoring_basis(settings: CrawlSettings, batch_ranker: BatchRanker, examples: int) -> dict[str, object]:
    """All that the frontier and its scores depend on. `examples` is their fingerprint."""
    ranker, query = batch_ranker.ranker, batch_ranker.ranker.query
    return {
        "phrase": settings.subject,
        "policy": batch_ranker.policy.name,
        **{name: sorted(getattr(settings, name)) for name in ("seeds", "sitemaps", "include", "exclude")},
        "same_site": settings.same_site,
        "max_depth": settings.max_depth,
        "listings": query.wants_listings,
        "examples": examples,
        "relevance": isinstance(ranker.relevance, FunctionRelevance),
        "feedback": marks_fingerprint(ranker.verdicts),
        "model": query.model.fingerprint,
        "encoder": query.encoder and query.encoder.fingerprint,
        "version": [version("linkscent"), zlib.crc32(f"{ranker.dtype} {query.weights}".encode())],
    }


async def prepare_frontier(
    store: Store,
    crawl: int,
    settings: CrawlSettings,
    batch_ranker: BatchRanker,
    basis: Mapping[str, object],
    progress: OnProgress,
    is_new_run: bool = True,
) -> None:
    """Call it in a transaction that has the frontier alone."""
    earlier, threshold = await store.crawls.scoring(), batch_ranker.ranker.relevance.threshold
    await batch_ranker.recount()
    # If earlier runs got nowhere, the user is asking for the seeds to be tried again.
    got_somewhere = (
        batch_ranker.scores.harvest.pages or await store.frontier.best() or await store.ranker_state.unranked()
    )
    # Nothing shows whether a function of the user's, or what it calls or reads, is as it was.
    has_function = batch_ranker.policy.function or basis["relevance"]
    if got_somewhere and earlier and earlier["basis"] == basis and not has_function:
        await batch_ranker.restore()
        await _rank_stored(store, batch_ranker, progress)
    else:
        await store.scores.keep_latest(unless=crawl)
        await store.ranker_state.reset(keep_answered=bool(got_somewhere))
        await _add_seeds(store.frontier, settings)
        await _rank_stored(store, batch_ranker, progress)
        await batch_ranker.rerank_all()
        query = batch_ranker.ranker.query
        legend = {"parts": batch_ranker.policy.part_names, "factors": query.model.factor_words()}
        scoring = {"basis": basis, "cues": query.passage_terms, "threshold": threshold}
        await store.crawls.set_scoring(crawl, scoring | legend)
    if is_new_run and settings.refresh:
        await store.revisits.refresh(crawl, await store.revisits.worth_refreshing())
    elif is_new_run and earlier:
        await store.outages.expedite(await _fruitless_seeds(store, settings, threshold))
    await batch_ranker.recount()


async def follow_seed(frontier: Frontier, seed: str) -> list[FrontierEntry]:
    """The seed's entry and those of its known redirects. If they go round in a circle, the last one is a repeat."""
    chain: list[FrontierEntry] = []
    url: str | None = seed
    while url and len(chain) <= MAX_REDIRECTS + 1 and (entry := await frontier.get(url)):
        url = None if entry in chain else entry.redirect
        chain.append(entry)
    return chain


async def _add_seeds(frontier: Frontier, settings: CrawlSettings) -> None:
    typed = list({url_key(url): url for url in reversed(settings.starts)}.values())[::-1]
    known, sitemaps, requests = await frontier.lookup(typed), set(settings.sitemaps), []
    for url in typed:
        name = known[url].request.url if url in known else without_trackers(url)
        is_sitemap = url in sitemaps or names_a_sitemap(url)
        if is_sitemap and url in known and known[url].note.endswith(NOT_A_PAGE):  # it was met as a link
            await frontier.remove([name])
        requests.append(Request(name, RequestKind.SEED, is_sitemap=is_sitemap, spelling="" if name == url else url))
    await frontier.add(requests)


async def _rank_stored(store: Store, batch_ranker: BatchRanker, progress: OnProgress) -> None:
    """Rank the responses that are recorded, with no request."""
    waiting, size = await store.ranker_state.unranked(), 0
    batch: dict[str, Document | None] = {}
    for done, (url, parent) in enumerate(waiting, 1):
        # A URL's link features come from its parent, so the two can't share a batch.
        is_full = len(batch) >= batch_size(batch_ranker.ranker.page_count, MAX_BATCH) or size > MAX_BATCH_BYTES
        if is_full or parent in batch:
            await batch_ranker.rank(batch, rerank_queue=False)
            batch, size = {}, 0
        batch[url] = document = await store.crawled.document(url)
        size += len(document.text) + BYTES_A_LINK * len(document.links) if document else 0
        progress("Rescoring stored pages", done, len(waiting))
    if batch:
        await batch_ranker.rank(batch, rerank_queue=False)


async def _fruitless_seeds(store: Store, settings: CrawlSettings, threshold: float) -> list[str]:
    """Those that gave an error or a short notice, and no way into their site. One response can't show an outage."""
    entered, fruitless = await store.revisits.origins_past_seeds(), []
    for seed in (seed for seed in settings.starts if origin_of(seed) not in entered):
        if not (chain := await follow_seed(store.frontier, seed)):
            continue
        url, end = chain[0].request.url, chain[-1]
        if end.state is not State.DONE or origin_of(end.request.url) in entered or is_good_sitemap(end):
            continue
        is_notice = len(await store.crawled.text(end.request.url)) <= MAX_NOTICE_CHARACTERS
        is_final = end.relevance and (end.relevance.score >= threshold or end.note)  # as when it needs JavaScript
        if is_notice and not is_final and len(await store.requests.outcomes(url)) < MAX_ATTEMPTS:
            fruitless.append(url)
    return fruitless


def is_good_sitemap(entry: FrontierEntry) -> bool:
    return entry.request.is_sitemap and entry.reward == 0
