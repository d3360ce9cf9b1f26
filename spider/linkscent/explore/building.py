"""Works out a store's spaces and its full-text index, and saves the two together."""

import json
import re
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linkscent.core.progress import OnProgress
from linkscent.core.settings import FitSettings
from linkscent.corpus.fitting import count_corpus, default_factors
from linkscent.explore.spaces import Spaces
from linkscent.learn.files import MANIFEST
from linkscent.store import Store
from linkscent.text.tokens import UNSPACED, stems

VERSION = 1  # of what is saved. Any other is worked out again.
BASIS = "basis.json"
PAGES_AT_ONCE = 500
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")


class Basis(NamedTuple):
    """All that the spaces depend on."""

    version: int
    pages: int
    latest: float
    settings: str


async def current_basis(store: Store) -> Basis:
    """The settings are those of the last `index`."""
    facts = json.loads(await store.models.file("factors", MANIFEST) or "{}").get("facts", {})
    settings = {name: facts[name] for name in FitSettings.model_fields.keys() & facts.keys() - {"inlinks"}}
    if facts and facts["factors"] == default_factors(facts["pages"]):
        del settings["factors"]
    return Basis(VERSION, *await store.pages.edition(), json.dumps(settings, sort_keys=True))


async def saved_basis(store: Store) -> Basis | None:
    saved = json.loads(await store.models.file("collection", BASIS) or "[null]")
    return Basis(*saved) if saved[0] == VERSION else None


async def build(source: Store, index: Store, progress: OnProgress) -> None:
    """Read the pages of `source` and write to `index`, which may be the same store."""
    basis, urls = await current_basis(source), await source.pages.urls()
    vocabulary, content, citations = await count_corpus(source, urls, progress)
    cited, links = citations.finish(inlinks=False)
    number_of, titles = {url: number for number, url in enumerate(urls)}, await source.pages.titles()
    outside = [url for url in cited if url not in number_of]
    columns = np.array([*(number_of[url] for url in cited if url in number_of), *len(urls) + np.arange(len(outside))])
    parts = links.data, columns.astype(np.int32)[links.indices], links.indptr
    links = csr_array(parts, shape=(len(urls), len(urls) + len(outside)))
    names, settings = (urls, [titles[url] for url in urls], outside), FitSettings.check(json.loads(basis.settings))
    spaces = await Spaces.fit(names, vocabulary, content, links, settings, progress)
    # In short transactions, so that feedback can be given meanwhile. Until the last, nothing counts as saved.
    async with index.transaction():
        await index.models.save("collection", {})
        await index.words.clear()
    for first in range(0, len(urls), PAGES_AT_ONCE):
        documents = [document async for document in source.pages.documents(urls[first : first + PAGES_AT_ONCE])]
        rows = [(number_of[it.url], _searchable(it.title), _searchable(it.text)) for it in documents]
        async with index.transaction():
            await index.words.add(rows)
        progress("Indexing words", first + len(rows), len(urls))
    async with index.transaction():
        await index.models.save("collection", spaces.to_files() | {BASIS: json.dumps(basis).encode()})


def _searchable(text: str) -> list[str]:
    """Where words are pairs of characters, a query of one character must be found too."""
    return stems(text) + ([] if text.isascii() else sorted(set(_UNSPACED_CHARACTER.findall(text))))
