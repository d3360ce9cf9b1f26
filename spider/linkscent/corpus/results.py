"""Lists a database's pages, best first and each once."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, NamedTuple

from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError, StoreError
from linkscent.core.records import ON_TOPIC, OnProgress, Page, Reading, deferred_page, silent
from linkscent.core.urls import host_of, origin_of, page_key, url_key
from linkscent.corpus.feedback import Judgements
from linkscent.corpus.phrases import find_crawl
from linkscent.corpus.reader import read_all
from linkscent.corpus.site_boilerplate import SiteBoilerplate, SiteSamples
from linkscent.parse.blocks import block_hash
from linkscent.store import Store
from linkscent.store.pages import PageScore
from linkscent.text.minhash import NearDuplicates, Signature, text_signature
from linkscent.text.passages import Passages

SIGNED_AT_ONCE = 200
MAX_TITLES = 3  # among the pages that name one canonical URL; with more, a template names it for every page


async def quick_pages(db: Db, *, all_pages: bool = False) -> list[Page]:
    """As `read_pages`, with the text that steered the crawl and no more, which costs no parsing."""
    async with Store(db) as store, store.transaction():
        return [page async for page in results(store, await select(store, all_pages), quick=True)]


async def prune(db: Db) -> int:
    """Delete the last good copies of the pages that a refresh found gone, and return how many there were."""
    async with Store(db):  # a mistyped name must not become a new database
        pass
    async with Store(db, write=True) as store, store.transaction():
        return await store.gone.clear()


class _Signed(NamedTuple):
    digest: str
    on_site: frozenset[int]  # the blocks that its site repeated
    left_out: int  # the hash of those of them that it has
    signature: Signature


class Signatures:
    """Of pages' texts, without what their sites repeat. Keep one between calls of `select` to read only what is new."""

    def __init__(self) -> None:
        self._samples: SiteSamples = {}
        self._signed: dict[str, _Signed] = {}

    async def of(self, store: Store, pages: Sequence[PageScore]) -> list[Signature]:
        boilerplate, signatures = SiteBoilerplate(store, self._samples), []
        for first in range(0, len(pages), SIGNED_AT_ONCE):
            async with store.transaction():
                signatures += [await self._of(store, it, boilerplate) for it in pages[first : first + SIGNED_AT_ONCE]]
        return signatures

    async def _of(self, store: Store, page: PageScore, boilerplate: SiteBoilerplate) -> Signature:
        on_site, known = await boilerplate.of_site(page.url), self._signed.get(page.url)
        if known and (known.digest, known.on_site) == (page.digest, on_site):
            return known.signature
        text = await store.pages.text(page.url)
        left_out = await boilerplate.repeated(page.url, text)
        if known and (known.digest, known.left_out) == (page.digest, hash(left_out)):
            signature = known.signature
        else:
            if left_out:
                text = " ".join(block for block in text.split("\n\n") if block_hash(block) not in left_out)
            signature = text_signature(text or page.title)
        self._signed[page.url] = _Signed(page.digest, on_site, hash(left_out), signature)
        return signature


class Selection(NamedTuple):
    """The pages that are results. Every count of on-topic pages that a crawl shows is the size of one."""

    ranking: list[PageScore]
    gone: bool
    find_passage: Callable[[str], str]
    threshold: float
    cues: Mapping[str, float]  # the weight of each of the topic's terms
    candidates: Sequence[str] = ()  # the URLs before duplicates were left out


async def select(
    store: Store,
    all_pages: bool = False,
    min_score: float | None = None,
    gone: bool = False,
    signatures: Signatures | None = None,
    phrase: str | None = None,
    allows_url: Callable[[str], bool] | None = None,
) -> Selection:
    """Choose the pages of `read_pages`, without parsing any. Outside a transaction, it takes several short ones."""
    if min_score is not None and not 0 <= min_score <= 1:
        raise SettingsError("min-score: scores run from 0 to 1.")
    async with store.transaction():
        crawl = await find_crawl(store, phrase)
        scoring = crawl.scoring if crawl else {}
        if not (all_pages or gone or scoring):
            raise StoreError(
                f"{store.location} holds no crawl, so there is no topic to choose pages by. --all lists every page."
            )
        verdicts = Judgements(await store.feedback.all()).verdicts(crawl.phrase if crawl else "")
        all_pages, threshold = all_pages or gone, threshold_of(scoring)
        least = None if all_pages else threshold if min_score is None else min_score
        ranking = await (store.scores.gone_ranking(crawl) if gone else store.scores.ranking(crawl, least, verdicts))
    if allows_url:  # first, so that no page is left out as the duplicate of one that isn't wanted
        ranking = [page for page in ranking if allows_url(page.url)]
    candidates = [page.url for page in ranking]
    if not all_pages:
        ranking = await _distinct(store, _one_for_each_canonical(ranking), signatures or Signatures())
    cues = scoring.get("cues", {})
    return Selection(ranking, gone, Passages(cues).best, threshold, cues, candidates)


def threshold_of(scoring: Mapping[str, Any] | None) -> float:
    """The score from which a crawl's pages are on topic."""
    return float((scoring or {}).get("threshold", ON_TOPIC))


async def results(
    store: Store, selection: Selection, *, links: bool = True, quick: bool = False, progress: OnProgress = silent
) -> AsyncGenerator[Page]:
    """Read the selected pages, in order. With `quick`, they have only their stored text."""
    ranking = selection.ranking
    stored = (store.gone if selection.gone else store.pages).stored([page.url for page in ranking])
    readings = (Reading(page.text) async for page in stored) if quick else read_all(store, stored, links=links)
    async with aclosing(readings):
        for done, (url, score, title, *_) in enumerate(ranking, 1):
            reading = await anext(readings)
            progress("Reading pages", done, len(ranking))
            yield deferred_page(
                url, title, score, partial(Reading, *reading), selection.find_passage, selection.threshold
            )


async def _distinct(store: Store, ranking: Sequence[PageScore], signatures: Signatures) -> list[PageScore]:
    """The best of each set of near-duplicates. What a site repeats on every page doesn't make two pages alike."""
    duplicates, signed = NearDuplicates(), await signatures.of(store, ranking)
    return [page for page, signature in zip(ranking, signed, strict=True) if duplicates.is_new(signature)]


def _one_for_each_canonical(ranking: Sequence[PageScore]) -> list[PageScore]:
    """The canonical page itself if it is there, or else the best of those that name it."""
    groups = defaultdict(list)
    for page in ranking:
        groups[url_key(page.canonical if _is_credible(page) else page.url)].append(page)
    kept = set()
    for key, group in groups.items():
        if len({page.title for page in group}) <= MAX_TITLES:
            group = [next((page for page in group if url_key(page.url) == key), group[0])]
        kept.update(group)
    return [page for page in ranking if page in kept]


def _is_credible(page: PageScore) -> bool:
    """Whether to trust its canonical URL: not if that is on another site, or a home page, as in careless templates."""
    if not page.canonical or page_key(page.canonical) == page_key(f"{origin_of(page.canonical)}/"):
        return False
    own, other = (f".{host_of(url).removeprefix('www.')}" for url in (page.url, page.canonical))
    return own.endswith(other) or other.endswith(own)
