"""A corpus as matrices and a full-text index, kept in step with its pages."""

import asyncio
import hashlib
import io
import json
import math
import re
import shutil
import tempfile
import weakref
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from linkscent.core.arrays import Floats, Sparse, scaled_rows, sparse_unit_length, unit_length
from linkscent.core.database_url import Location
from linkscent.core.errors import EmptyStoreError, StoreError, TakenStoreError
from linkscent.core.folders import cache_folder
from linkscent.core.progress import OnProgress, silent
from linkscent.core.settings import FitSettings
from linkscent.corpus.trainer import count_corpus, default_factors, fit_factors
from linkscent.model.kernels import FLOOR
from linkscent.model.lsi import latent_axes
from linkscent.model.storage import MANIFEST
from linkscent.store import Store
from linkscent.store.full_text import WordIndex
from linkscent.text.tfidf import Vocabulary
from linkscent.text.tokens import UNSPACED, stems

MAX_LATENT_AXES, LATENT_SAMPLE = 128, 20_000
NEGLIGIBLE_SHARE = 0.002
UNSEEN_NEIGHBOURS = 5
NAMES = "names.json"
_SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Spaces:
    urls: list[str]
    titles: list[str]
    outside: list[str]  # URLs that are not stored, but that several pages link to
    vocabulary: Vocabulary
    content: Sparse  # (pages, terms), tf-idf at unit length
    links: Sparse  # (pages, pages and then outside URLs)
    terms: Floats  # P(t|z), (terms, factors)
    points: Floats  # P(z|d), (pages, factors); zeros for a page with no known word and no link
    axes: Floats  # (terms, latent axes)
    latent: Floats  # (pages, latent axes), at unit length

    @classmethod
    async def fit(
        cls,
        names: tuple[list[str], list[str], list[str]],
        vocabulary: Vocabulary,
        content: Sparse,
        links: Sparse,
        settings: FitSettings,
        progress: OnProgress = silent,
    ) -> Self:
        """`names` are the URLs, the titles and the outside URLs."""
        content, pages = sparse_unit_length(content), content.shape[0]
        # Fewer than `index` fits by default, since people read these.
        factors = settings.factors or min(round(1.6 * math.sqrt(pages)), default_factors(pages))
        fitted = await fit_factors(
            content, tied := ties(links), settings.model_copy(update={"factors": factors}), progress
        )
        placed = (np.diff(content.indptr) + np.diff(tied.indptr) > 0)[:, None]
        points = np.where(placed & (fitted.pages >= NEGLIGIBLE_SHARE), fitted.pages, np.float32(0))
        progress("Finding latent axes", 0, 1)
        sample = content[np.sort(np.random.default_rng(settings.random_seed).permutation(pages)[:LATENT_SAMPLE])]
        count = min(default_factors(pages), MAX_LATENT_AXES)
        axes = await asyncio.to_thread(latent_axes, sample, count, settings.random_seed)
        progress("Finding latent axes", 1, 1)
        return cls(*names, vocabulary, content, links, fitted.terms, points, axes, unit_length(content @ axes))

    def __len__(self) -> int:
        return len(self.urls)

    @cached_property
    def number_of(self) -> dict[str, int]:
        return {url: number for number, url in enumerate(self.urls)}

    @cached_property
    def by_term(self) -> Sparse:
        """(terms, pages)."""
        return csr_array(self.content.T)

    @cached_property
    def roots(self) -> Floats:
        """The product of two rows is the closeness of those pages' points."""
        return np.sqrt(self.points)

    @cached_property
    def neighbours(self) -> Sparse:
        """(pages, pages): times a vector, it gives the shrunken mean over the pages that each links with."""
        inside = self.links[:, : len(self)]
        both = csr_array(inside + inside.T)
        return scaled_rows(both, 1 / (both.sum(axis=1) + UNSEEN_NEIGHBOURS))

    def numbered(self, by_url: Mapping[str, bool]) -> dict[int, bool]:
        """The same by the pages' numbers, less any page that is no longer stored."""
        return {self.number_of[url]: value for url, value in by_url.items() if url in self.number_of}

    def to_files(self) -> dict[str, bytes]:
        """A file an array, since SQLite limits the size of each."""
        vocabulary = self.vocabulary
        names = [self.urls, self.titles, self.outside, vocabulary.terms, vocabulary.spellings]
        arrays: dict[str, Any] = {"idf": vocabulary.idf, "axes": self.axes, "latent": self.latent}
        terms = np.where(self.terms < NEGLIGIBLE_SHARE * self.terms.sum(axis=1, keepdims=True), 0, self.terms)
        matrices = {"content": self.content, "links": self.links}
        for name, sparse in (matrices | {"terms": csr_array(terms), "points": csr_array(self.points)}).items():
            arrays |= {f"{name}.{part}": getattr(sparse, part) for part in (*_SPARSE_PARTS, "shape")}
        return {NAMES: json.dumps(names).encode()} | {name: _saved(array) for name, array in arrays.items()}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        def array(name: str) -> Any:
            return np.load(io.BytesIO(files[name]))

        def sparse(name: str) -> Sparse:
            data, indices, starts = (array(f"{name}.{part}") for part in _SPARSE_PARTS)
            return csr_array((data, indices, starts), shape=tuple(array(f"{name}.shape")))

        urls, titles, outside, terms, spellings = json.loads(files[NAMES])
        return cls(
            *(urls, titles, outside, Vocabulary(terms, spellings, array("idf"))),
            *(sparse("content"), sparse("links")),
            *(np.maximum(sparse("terms").toarray(), FLOOR), sparse("points").toarray()),
            *(array("axes"), array("latent")),
        )


def ties(links: Sparse) -> Sparse:
    """The links as evidence of topic: either way round, and weighted by rarity, so that no one target is a topic.

    A linked page is tied to itself, which is what it has in common with a page that cites it.
    """
    pages = links.shape[0]
    both = links[:, :pages] + links[:, :pages].T
    own = diags_array(np.minimum(both.sum(axis=1), 1))
    tied: Sparse = hstack([(both + own) > 0, links[:, pages:]], "csr").astype(np.float32)
    tied.data *= np.log((pages + 1) / np.bincount(tied.indices)[tied.indices])
    return tied


def _saved(array: Any) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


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


TOLERATED_GROWTH = 0.25  # while a crawl runs, so that following it costs a few builds and not one a page


class View(NamedTuple):
    store: Store
    words: WordIndex
    spaces: Spaces


class Keeper:
    """They are saved in the database. While that can't be written, they are kept in a temporary one.

    A server has no FTS5, so for one they are kept in a file in the user's cache, if there is one.
    """

    def __init__(self, db: Location, progress: OnProgress) -> None:
        self.pages_left_out = 0
        self._db, self._progress = db, progress
        self._loaded: tuple[Basis, Spaces] | None = None
        self._is_apart = False  # once it has built its own, the older ones in the database won't do again

    @asynccontextmanager
    async def view(self) -> AsyncIterator[View]:
        home = await self._up_to_date()
        async with AsyncExitStack() as stack:
            store = await stack.enter_async_context(Store(self._db))
            index = store if home == self._db else await stack.enter_async_context(Store(home))
            # One snapshot, since another process may build again, and the index has only the pages' numbers.
            await stack.enter_async_context(index.transaction())
            if not (basis := await saved_basis(index)):
                raise StoreError(f"Another linkscent has just begun to index {self._db}. Try again.")
            if not self._loaded or self._loaded[0] != basis:
                self._loaded = basis, Spaces.from_files(await index.models.load("collection"))
            self.pages_left_out = max((await store.pages.edition())[0] - basis.pages, 0)
            yield View(store, index.words, self._loaded[1])

    async def _up_to_date(self) -> Location:
        """The database that has spaces fit for use."""
        async with Store(self._db) as store:
            wanted, saved = await current_basis(store), await saved_basis(store)
            if saved == wanted:
                return self._db
            if not wanted.pages:
                raise EmptyStoreError(self._db)
            is_free = await store.could_write()
            # In a read-only database they may be behind for good, so the first answer at least covers every page.
            is_stuck = not self._loaded and await store.is_read_only()
            tolerated = 0 if is_free or is_stuck else TOLERATED_GROWTH
            if _will_do(saved, wanted, tolerated) and not self._is_apart:
                return self._db
            if store.is_shared or not is_free:
                home = (store.is_shared and _cache_for(store.location)) or self._temporary
                await self._build_apart(store, home, wanted, tolerated)
                self._is_apart = True
                return home
        async with Store(self._db, write=True) as store:
            await build(store, store, self._progress)
        return self._db

    async def _build_apart(self, store: Store, home: Path, wanted: Basis, tolerated: float) -> None:
        while True:
            with suppress(TakenStoreError):  # another search has it, and each try waits a second
                async with Store(home, write=True) as index, store.transaction():
                    if not _will_do(await saved_basis(index), wanted, tolerated):
                        await build(store, index, self._progress)
                    return

    @cached_property
    def _temporary(self) -> Path:
        folder = tempfile.mkdtemp(prefix="linkscent-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder, "collection.db")


def _will_do(basis: Basis | None, wanted: Basis, tolerated: float) -> bool:
    return bool(basis and (basis == wanted or 0 < wanted.pages - basis.pages <= tolerated * basis.pages))


def _cache_for(place: Location) -> Path | None:
    folder = cache_folder()
    return folder / f"{hashlib.sha256(str(place).encode()).hexdigest()[:16]}.db" if folder else None
