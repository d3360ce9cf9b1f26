"""Readies a store for a run: new, resumed, or rescored because the phrase, policy, models or seeds changed."""

import zlib
from importlib.metadata import version

from linkscent.core.crawling import ON_TOPIC
from linkscent.core.progress import OnProgress
from linkscent.core.settings import CrawlSettings
from linkscent.crawl.scoring import Scorer
from linkscent.crawl.status import Status
from linkscent.steer.judging import WASTED
from linkscent.store import Store


async def prepare(store: Store, settings: CrawlSettings, scorer: Scorer, status: Status, progress: OnProgress) -> int:
    """Returns the number of the crawl that requests count against."""
    learner, topic, rule = scorer.learner, scorer.learner.topic, scorer.policy.rule
    basis = {
        "phrase": settings.phrase,
        "policy": getattr(rule, "__name__", type(rule).__name__) if rule else settings.policy,
        "seeds": sorted(settings.seeds),
        "same_site": settings.same_site,
        "model": topic.model.fingerprint,
        "encoder": topic.encoder and topic.encoder.fingerprint,
        "version": [version("linkscent"), zlib.crc32(f"{learner.lessons.dtype} {learner.prior.tolist()}".encode())],
    }
    async with store.transaction():
        crawl = await store.crawls.find_or_add(settings.phrase)
        earlier = await store.crawls.scoring()
        await store.frontier.reopen()
        # If earlier runs got nowhere, the user is asking for the seeds to be tried again.
        start_over = not await store.frontier.count_pages() and not await store.frontier.best()
        if start_over or not earlier or earlier["basis"] != basis:
            await store.frontier.clear(keep_done=not start_over)
            await store.lessons.clear()
            await scorer.add_seeds(settings.seeds)
            await _replay(store, scorer, progress)
            legend = {"parts": scorer.policy.part_names, "factors": topic.model.factor_words()}
            await store.crawls.set_scoring(crawl, {"basis": basis, **legend})
        else:
            await scorer.recall()
        status.requests = status.last_find = await store.crawls.spent(crawl)
        status.pages = await store.frontier.count_pages()
        status.on_topic = await store.frontier.count_pages(ON_TOPIC, WASTED)
    return crawl


async def _replay(store: Store, scorer: Scorer, progress: OnProgress) -> None:
    """Learn the crawl so far again from the stored pages, with no request."""
    urls = await store.frontier.finished()
    for done, url in enumerate(urls, 1):
        entry = (await store.frontier.entries([url]))[url]
        if entry.redirect:
            await scorer.add_redirect(entry.lead, entry.redirect)
        elif entry.relevance:
            async for document in store.pages.documents([url]):
                await scorer.add_page(entry.lead, document, scorer.read(document), rescore=False)
        else:
            await scorer.add_waste(entry.lead)
        progress("Rescoring stored pages", done, len(urls))
    await scorer.revise(rescore=False)
    await scorer.rescore_all()
