"""Logs what the results are whenever a writer has changed them, so that `export` can compare with an earlier time."""

from functools import lru_cache

from linkscent.corpus.results import Signatures, select
from linkscent.store import Store
from linkscent.store.result_log import Lists, LoggedLists

# A crawl's list is named by its id, and says which of these each on-topic page is.
RESULT, DUPLICATE = "result", "duplicate"
PAGES = "pages"  # the list of every page's revision
LATEST = "latest"  # under this name and key, the id of the crawl that ran last


async def log_results(store: Store, signatures: Signatures | None = None) -> None:
    """It parses nothing. If another process logs in the meantime, it looks again."""
    signatures = signatures or _signatures(str(store.location))
    while True:
        logged = await store.result_log.at()
        differences = await unlogged(store, logged, signatures)
        if not differences or await store.result_log.add(differences, logged):
            return


@lru_cache(1)
def _signatures(_location: str) -> Signatures:
    """So that of many marks in one process, only the first reads every result's text."""
    return Signatures()


async def unlogged(store: Store, logged: LoggedLists, signatures: Signatures) -> Lists:
    """How the lists now differ from the logged ones."""
    lists = {PAGES: await store.pages.revisions()}
    for crawl in (crawl for crawl in await store.crawls.all() if crawl.scoring):
        selection = await select(store, signatures=signatures, phrase=crawl.phrase)
        results = {page.url: RESULT for page in selection.ranking}
        lists[str(crawl.id)] = dict.fromkeys(selection.candidates, DUPLICATE) | results
        if crawl.is_latest:
            lists[LATEST] = {LATEST: str(crawl.id)}
    differences = {}
    for name, new in lists.items():
        old = logged.lists[name]
        if changed := {url: new.get(url, "") for url in old | new if old.get(url) != new.get(url)}:
            differences[name] = changed
    return differences
