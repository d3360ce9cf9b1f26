"""Remembers the links that the linker added, so that it never learns from them as if an author had made them.

Adding a link changes no word, so without these links a corpus teaches just what it did before, and a second run adds
nothing. A link is known by its words and by the names of its two files, which stay the same when a folder moves.
"""

import hashlib
import json
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from linkscent.core.database_url import Db
from linkscent.core.errors import StoreError
from linkscent.core.records import Document
from linkscent.core.urls import file_url
from linkscent.corpus.models import save_if_free
from linkscent.linker.names import FOLDER_PAGES
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.store import Store
from linkscent.text.tokens import words

if TYPE_CHECKING:  # `index` needs none of the file formats
    from linkscent.linker.draft import Draft, Suggestion

_FILE = "keys.txt"


def added_keys(draft: "Draft", links: Iterable["Suggestion"]) -> set[str]:
    return {_key(file_url(draft.location), link.anchor or link.title, link.url.partition("#")[0]) for link in links}


async def remember_added(db: Db, keys: set[str]) -> None:
    """A database that is busy or read-only is left as it is."""
    with suppress(StoreError):
        async with Store(db) as store:
            known = await _stored_keys(store)
        await save_if_free(db, "added links", {_FILE: "\n".join(sorted(known | keys)).encode()})


async def authored_documents(
    store: Store, lookup: PageLookup, urls: Sequence[str] | None = None
) -> AsyncIterator[Document]:
    """The pages, or those at these URLs, with only the links that their authors made."""
    added = await _stored_keys(store)
    async for document in lookup.documents(store, urls):
        if added and (file := lookup.files[lookup.pages[document.url]]):
            found = ((link, lookup.page_at(link.url)) for link in document.links)
            own = (it for it, page in found if page is None or _key(file, it.anchor, lookup.urls[page]) not in added)
            yield replace(document, links=tuple(own))
        else:
            yield document


async def authored_digests(store: Store, lookup: PageLookup) -> dict[str, str]:
    """A digest for each of `lookup.urls`, which stays the same when the linker adds links to the page."""
    stored = await store.pages.provenance()
    digests = {url: stored[url].digest for url in lookup.urls}
    async for document in authored_documents(store, lookup, [lookup.urls[page] for page in lookup.paths]):
        links = [(link.href or link.url, link.fragment, link.anchor, link.start) for link in document.links]
        content = json.dumps([document.title, document.aliases, document.headings, document.code, links])
        digests[document.url] = hashlib.sha256((content + document.text).encode(errors="replace")).hexdigest()
    return digests


async def _stored_keys(store: Store) -> set[str]:
    return set((await store.models.file("added links", _FILE)).decode(errors="replace").split())


def _key(source: str, anchor: str, target: str) -> str:
    described = repr((_name(source), words(anchor), _name(target)))
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def _name(url: str) -> list[str]:
    parts = url.rstrip("/").split("/")
    return parts[-2:] if parts[-1].lower().partition(".")[0] in FOLDER_PAGES else parts[-1:]
