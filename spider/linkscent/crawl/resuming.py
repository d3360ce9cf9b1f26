"""Readies a store for a run: new, resumed, or rescored because the phrase, policy, model or seeds changed."""

from importlib.metadata import version

from linkscent.core.crawling import ON_TOPIC
from linkscent.core.progress import OnProgress
from linkscent.core.settings import CrawlSettings
from linkscent.crawl.scoring import Scorer
from linkscent.crawl.status import Status
from linkscent.learn.model import Model
from linkscent.store import Store


async def prepare(
    store: Store, settings: CrawlSettings, model: Model, scorer: Scorer, status: Status, progress: OnProgress
) -> int:
    """Returns the number of the crawl that requests count against."""
    basis = {
        "phrase": settings.phrase,
        "policy": settings.policy,
        "seeds": sorted(settings.seeds),
        "same_site": settings.same_site,
        "model": model.fingerprint,
        "version": version("linkscent"),
    }
    async with store.transaction():
        crawl = await store.crawls.find_or_add(settings.phrase)
        earlier = await store.crawls.scoring()
        await store.frontier.reopen()
        # If earlier runs got nowhere, the user is asking for the seeds to be tried again.
        start_over = not await store.frontier.count_pages() and not await store.frontier.best()
        if start_over or not earlier or earlier["basis"] != basis:
            await store.frontier.clear(keep_done=not start_over)
            await scorer.add_seeds(settings.seeds)
            await _rescore(store, scorer, progress)
            legend = {"parts": scorer.part_names(), "factors": model.factor_words()}
            await store.crawls.set_scoring(crawl, {"basis": basis, **legend})
        status.requests = await store.crawls.spent(crawl)
        status.pages = await store.frontier.count_pages()
        status.on_topic = await store.frontier.count_pages(ON_TOPIC)
    return crawl


async def _rescore(store: Store, scorer: Scorer, progress: OnProgress) -> None:
    """Replay the crawl so far from the stored pages, with no request."""
    urls = await store.frontier.fruitful()
    for done, url in enumerate(urls, 1):
        entry = (await store.frontier.entries([url]))[url]
        if entry.redirect:
            await scorer.add_redirect(entry.lead, entry.redirect)
        else:
            async for document in store.pages.documents([url]):
                await scorer.add_page(entry.lead, document)
        progress("Rescoring stored pages", done, len(urls))
