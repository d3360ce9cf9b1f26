"""Readies a store for a run: new, resumed, or rescored because what its scores depend on has changed."""

import json
import zlib
from importlib.metadata import version

from linkscent.core.errors import SettingsError
from linkscent.core.progress import OnProgress
from linkscent.core.records import EXAMPLE_PRIORITY, MAX_REDIRECTS, ON_TOPIC, SEED_PRIORITY, Request
from linkscent.core.settings import CrawlSettings
from linkscent.core.urls import origin_of, url_key, without_trackers
from linkscent.crawl.backlog import MAX_BATCH, MAX_BULK, Arrival, Unread, batch_size
from linkscent.crawl.engine import Crew
from linkscent.crawl.ledger import MAX_ATTEMPTS
from linkscent.crawl.outages import MAX_NOTICE_CHARACTERS
from linkscent.crawl.scope import names_a_sitemap
from linkscent.crawl.scoring import Scorer
from linkscent.crawl.sharing import SharedScorer
from linkscent.crawl.status import Status
from linkscent.fetch.client import NOT_A_PAGE
from linkscent.ranking.reward import WASTED
from linkscent.store import Store


async def take_up(store: Store, crawl: int, refresh: bool, crew: Crew, status: Status, others: bool) -> None:
    """What an earlier run left unfinished, what it spent, and the waits that it was asked for."""
    async with store.transaction(alone=True):
        await crew.manners.recall(crawl)
        if others:  # what is unfinished is theirs
            status.requests = await store.hosts.spent()
            return
        for request, size in await store.inbox.sizes():
            await crew.intake.read([Unread(request, size)])
        await crew.intake.detector.discard_held()
        await store.outages.undo()
        await store.frontier.reopen()
        await store.frontier.withdraw(EXAMPLE_PRIORITY / 100)  # those examples may not be wanted now
        if refresh:
            await store.crawls.begin_refresh(crawl)
        status.requests = await store.crawls.spent(crawl)
        await _open_count(store, crawl, crew, status)


async def _open_count(store: Store, crawl: int, crew: Crew, status: Status) -> None:
    if store.is_shared:
        await store.hosts.open_count(crawl, status.requests, crew.manners.counts)


async def join(store: Store, settings: CrawlSettings, scorer: SharedScorer, examples: int, status: Status) -> None:
    """Take up what the workers of a running crawl have learned."""
    async with store.transaction(alone=True):
        theirs, ours = (await store.crawls.scoring() or {}).get("basis", {}), _basis(settings, scorer, examples)
        other = [name for name in ours if name != "feedback" and ours[name] != theirs.get(name)]
        if other := other + ["refresh"] * (settings.refresh and not await store.crawls.is_refreshing()):
            differs = ", ".join(other).replace("_", "-")
            raise SettingsError(
                f"Other workers are crawling in {store.location}, and differ in: {differs}. Run their command."
            )
        await scorer.recall()
        await scorer.join(settings.lease)
        await scorer.count(at_once=True)
        status.last_find = status.requests


async def prepare(
    store: Store,
    settings: CrawlSettings,
    crawl: int,
    crew: Crew,
    scorer: Scorer,
    examples: int,
    status: Status,
    progress: OnProgress,
) -> None:
    """`examples` is their fingerprint."""
    frontier, basis = store.frontier, _basis(settings, scorer, examples)
    async with store.transaction(alone=True):
        earlier = await store.crawls.scoring()
        # If earlier runs got nowhere, the user is asking for the seeds to be tried again.
        start_over = not (await frontier.count_pages() or await frontier.best() or await frontier.fetched())
        # Nothing shows whether a policy function, or what it calls or reads, is as it was.
        if start_over or not earlier or earlier["basis"] != basis or scorer.policy.rule:
            await frontier.clear(keep_answered=not start_over)
            await store.lessons.clear()
            await store.models.save("crawl", {})
            await _add_seeds(store, settings)
            await _catch_up(store, scorer, progress)
            await scorer.requeuer.rescore_all()
            legend = {"parts": scorer.policy.part_names, "factors": scorer.learner.topic.model.factor_words()}
            await store.crawls.set_scoring(crawl, {"basis": basis, "cues": scorer.cues, **legend})
        else:
            await scorer.recall()
            await _catch_up(store, scorer, progress)
        if settings.refresh:
            await crew.ledger.ask_again(await frontier.worth_refreshing())
        elif earlier:
            await store.outages.expedite(await _fruitless_seeds(store, settings))
        status.requests = status.last_find = await store.crawls.spent(crawl)
        await count_pages(store, scorer, status)
        await _open_count(store, crawl, crew, status)
        if isinstance(scorer, SharedScorer):
            await scorer.join(settings.lease)


async def count_pages(store: Store, scorer: Scorer, status: Status) -> None:
    status.pages = await store.frontier.count_pages()
    status.on_topic = await store.frontier.count_on_topic(WASTED, scorer.learner.verdicts)


async def _fruitless_seeds(store: Store, settings: CrawlSettings) -> list[str]:
    """Those that gave an error or a short notice, and no way into their site. One answer can't show an outage."""
    entered, fruitless = await store.frontier.origins_past_seeds(), []
    for seed in (
        await store.frontier.entries(url for url in settings.starts if origin_of(url) not in entered)
    ).values():
        end = seed
        for _ in range(MAX_REDIRECTS):
            if not end.redirect:
                break
            end = (await store.frontier.entries([end.redirect])).get(end.redirect, end)
        if end.state != "done" or origin_of(end.lead.url) in entered or (end.lead.sitemap and end.reward == 0):
            continue
        is_notice = len(await store.pages.text(end.lead.url)) <= MAX_NOTICE_CHARACTERS
        is_final = end.relevance and (end.relevance.score >= ON_TOPIC or end.note)  # as when it needs JavaScript
        if is_notice and not is_final and len(await store.crawls.outcomes(seed.lead.url)) < MAX_ATTEMPTS:
            fruitless.append(seed.lead.url)
    return fruitless


def _basis(settings: CrawlSettings, scorer: Scorer, examples: int) -> dict[str, object]:
    """All that the frontier and its scores depend on."""
    learner, topic, rule = scorer.learner, scorer.learner.topic, scorer.policy.rule
    return {
        "phrase": settings.subject,
        "policy": getattr(rule, "__name__", type(rule).__name__) if rule else settings.policy,
        **{name: sorted(getattr(settings, name)) for name in ("seeds", "sitemaps", "include", "exclude")},
        "same_site": settings.same_site,
        "max_depth": settings.max_depth,
        "examples": examples,
        "feedback": zlib.crc32(json.dumps(sorted(learner.verdicts.items())).encode()),
        "model": topic.model.fingerprint,
        "encoder": topic.encoder and topic.encoder.fingerprint,
        "version": [version("linkscent"), zlib.crc32(f"{learner.lessons.dtype} {learner.prior.tolist()}".encode())],
    }


async def _add_seeds(store: Store, settings: CrawlSettings) -> None:
    typed = {url_key(url): url for url in reversed(settings.starts)}.values()
    known, sitemaps, leads = await store.frontier.entries(typed), set(settings.sitemaps), []
    for url in reversed(typed):
        name = known[url].lead.url if url in known else without_trackers(url)
        is_sitemap = url in sitemaps or names_a_sitemap(url)
        if is_sitemap and url in known and known[url].note.endswith(NOT_A_PAGE):  # it was met as a link
            await store.frontier.forget(name)
        leads.append(Request(name, SEED_PRIORITY, sitemap=is_sitemap, spelling="" if name == url else url))
    await store.frontier.offer(leads)


async def _catch_up(store: Store, scorer: Scorer, progress: OnProgress) -> None:
    """Learn from the answers that are stored, with no request."""
    waiting, batch, bulk = await store.frontier.fetched(), dict[str, Arrival](), 0
    for done, (url, parent) in enumerate(waiting, 1):
        # A URL's clue comes from its parent, so the two can't share a batch.
        if parent in batch or len(batch) >= batch_size(scorer.learner.pages, MAX_BATCH) or bulk > MAX_BULK:
            await scorer.digest(list(batch.values()), rescore=False)
            batch, bulk = {}, 0
        batch[url] = await scorer.stored_arrival(url)
        bulk += batch[url].bulk
        progress("Rescoring stored pages", done, len(waiting))
    if batch:
        await scorer.digest(list(batch.values()), rescore=False)
