"""Brings what the linker has learned up to date with a database's pages, and redoes only what the changes call for.

The anchor index always equals one built from nothing. The weights, which take the longest, are kept for a while.
"""

from functools import partial
from typing import NamedTuple

from linkscent.core.errors import EmptyStoreError
from linkscent.core.records import OnProgress
from linkscent.corpus.models import (
    PAGES_FILE,
    CacheKey,
    current_key,
    few_changes,
    list_pages,
    load_if_fresh,
    saved_key,
    with_key,
)
from linkscent.linker.added_links import authored_digests, authored_documents
from linkscent.linker.anchor_index import AnchorIndex
from linkscent.linker.model import CACHE_VERSION, MANY_LINKS, LinkModel, from_files, to_files, train
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.source import Corpus
from linkscent.store import Store
from linkscent.text.tfidf import TermCounter

_ROWS_FILE = "rows.txt"  # the index's pages, in order, where PAGES_FILE has those that the weights were learned from


class Learned(NamedTuple):
    lookup: PageLookup
    anchor_index: AnchorIndex
    link_model: LinkModel
    files: dict[str, bytes]  # to save, if it had to be brought up to date


class _Reusable(NamedTuple):
    anchor_index: AnchorIndex
    rows: dict[int, int]  # where that has each page that hasn't changed
    link_model: LinkModel
    learned_from: bytes


async def learn(
    store: Store, progress: OnProgress, site: str | None = None, counter: TermCounter | None = None
) -> Learned:
    """`counter` is as in `build_index`."""
    urls = await store.pages.urls()
    if not urls:
        raise EmptyStoreError(store.location)
    lookup = await PageLookup.load(store, urls, site)
    key = await current_key(store, CACHE_VERSION, lookup.fingerprint)
    if saved := from_files(await load_if_fresh(store, "linker", key)):
        return Learned(lookup, *saved, {})
    return await _update(store, lookup, key, progress, counter)


async def _update(
    store: Store, lookup: PageLookup, key: CacheKey, progress: OnProgress, counter: TermCounter | None
) -> Learned:
    from linkscent.linker.index_builder import EarlierIndex, build_index  # most runs of `link` don't need it

    pages = list_pages(await authored_digests(store, lookup))
    kept = await _reusable(store, key, pages)
    documents, earlier = partial(authored_documents, store, lookup), kept and EarlierIndex(kept.anchor_index, kept.rows)
    index, training = await build_index(documents, lookup, progress, earlier, counter)
    link_model = kept.link_model if kept else train(Corpus(index, lookup.locations), training, progress)
    lists = {_ROWS_FILE: pages, PAGES_FILE: kept.learned_from if kept else pages}
    return Learned(lookup, index, link_model, with_key({**to_files(index, link_model), **lists}, key))


async def _reusable(store: Store, key: CacheKey, pages: bytes) -> _Reusable | None:
    """What is saved, if few of the pages have changed since its weights were learned."""
    saved, learned_from = await saved_key(store, "linker", key.version), await store.models.file("linker", PAGES_FILE)
    if not saved or saved.inputs != key.inputs or not few_changes(learned_from, pages):
        return None
    trained = from_files(files := await store.models.load("linker"))
    if not trained or trained[1].links < MANY_LINKS:  # with few links, each one counts, and learning is quick
        return None
    old_rows = {line: row for row, line in enumerate(files.get(_ROWS_FILE, b"").split())}
    rows = {page: old_rows[line] for page, line in enumerate(pages.split()) if line in old_rows}
    return _Reusable(trained[0], rows, trained[1], learned_from)
