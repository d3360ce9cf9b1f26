"""A corpus as matrices and a full-text index, kept in step with its pages."""

import asyncio
import hashlib
import json
import math
import re
import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from linkscent.core.arrays import Floats, Indices, Sparse, scaled_rows, sparse_unit_length, unit_length, unit_rows
from linkscent.core.data_paths import cache_folder
from linkscent.core.database_url import Location
from linkscent.core.errors import EmptyStoreError, StoreError, TakenStoreError
from linkscent.core.records import OnProgress
from linkscent.core.settings import FitSettings
from linkscent.corpus.models import CacheKey, current_key, saved_key, with_key
from linkscent.explore.query_syntax import SearchQuery
from linkscent.explore.saved_axes import SavedAxes, axes_files
from linkscent.model.em import default_factors, fold_in_with_numpy
from linkscent.model.factor_model import SHORT_TEXT_ITERATIONS
from linkscent.model.kernels import FLOOR
from linkscent.model.lsi import latent_axes
from linkscent.model.storage import MANIFEST, dump_arrays, load_arrays
from linkscent.store import Store
from linkscent.store.full_text import WordIndex
from linkscent.text.lexicon import WordLexicon
from linkscent.text.tfidf import Vocabulary, document_frequencies, inverse_document_frequency, tfidf
from linkscent.text.tokens import UNSPACED, stems, term_of, unaccented

MAX_LATENT_AXES, LATENT_SAMPLE = 128, 20_000
NEGLIGIBLE_SHARE = 0.002
PRIOR_NEIGHBOURS = 5
VERSION = 4  # of what is saved; any other is built again
PAGES_AT_ONCE = 500
ACCENTED_SHARE = 0.04  # of the pages' terms; above it, their language tells words apart by accents
TOLERATED_GROWTH = 0.25  # while a crawl runs, so that following it costs a few builds and not one a page
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")


class RankedPage(NamedTuple):
    url: str
    title: str  # empty for a page that is cited but not stored
    score: float


class Decomposition(NamedTuple):
    """Some pages divided into topics."""

    shares: Floats  # (rows, topics); a row sums to 1, or to 0 if nothing is known of its page
    terms: Floats  # (terms, topics)
    authority: Floats | None = None  # (targets, topics), if the method has its own

    @classmethod
    def from_shares(cls, shares: Floats, content: Sparse) -> Self:
        return cls(shares, unit_rows((content.T @ shares).T).T)


@dataclass(frozen=True)
class CorpusMatrices:
    """The pages in three spaces: their terms, the joint model's factors, and LSI's latent axes."""

    urls: list[str]
    titles: list[str]
    outside: list[str]  # URLs that are not stored, but that several pages link to
    vocabulary: Vocabulary
    accented: list[list[str]]  # pairs: the term that a word has without its accents, and the one that it has with them
    content: Sparse  # (pages, terms), tf-idf at unit length
    links: Sparse  # (pages, pages and then outside URLs)
    pruned_terms: Sparse  # P(t|z), (terms, factors), without each term's negligible factors
    points: Floats  # P(z|d), (pages, factors); zeros for a page with no known word and no link
    latent: Floats  # (pages, latent axes), at unit length

    @classmethod
    async def fit(cls, store: Store, settings: FitSettings, progress: OnProgress) -> tuple[Self, Floats]:
        """Return the matrices, and the (terms, latent axes) that `latent` is measured along."""
        from linkscent.corpus.trainer import (  # it loads the parsers, which a search doesn't need
            count_corpus,
            fit_factors,
        )

        urls, title_of = await store.pages.urls(), await store.pages.titles()
        vocabulary, content, citations = await count_corpus(store, urls, progress)
        cited, links = citations.finish(inlinks=False)
        # Give every stored page a column, cited or not, in the order of the rows.
        outside = [url for url in cited if url not in title_of]
        column_of = {url: column for column, url in enumerate([*urls, *outside])}
        columns = np.array([column_of[url] for url in cited], np.int32)
        links = csr_array((links.data, columns[links.indices], links.indptr), shape=(len(urls), len(column_of)))
        content, pages = sparse_unit_length(content), content.shape[0]
        # Fewer than `index` fits by default, since people read these.
        factors = settings.factors or min(round(1.6 * math.sqrt(pages)), default_factors(pages))
        evidence = link_evidence(links)
        fitted = await fit_factors(content, evidence, settings.model_copy(update={"factors": factors}), progress)
        placed = (np.diff(content.indptr) + np.diff(evidence.indptr) > 0)[:, None]
        points = np.where(placed & (fitted.pages >= NEGLIGIBLE_SHARE), fitted.pages, np.float32(0))
        progress("Finding latent axes", 0, 1)
        sample = content[np.sort(np.random.default_rng(settings.random_seed).permutation(pages)[:LATENT_SAMPLE])]
        count = min(default_factors(pages), MAX_LATENT_AXES)
        axes = await asyncio.to_thread(latent_axes, sample, count, settings.random_seed)
        progress("Finding latent axes", 1, 1)
        titles, latent = [title_of[url] for url in urls], unit_length(content @ axes)
        is_negligible = fitted.terms < NEGLIGIBLE_SHARE * fitted.terms.sum(axis=1, keepdims=True)
        terms, accented = csr_array(np.where(is_negligible, np.float32(0), fitted.terms)), _accented(vocabulary)
        return cls(urls, titles, outside, vocabulary, accented, content, links, terms, points, latent), axes

    async def refit(self, rows: Indices, factors: int, seed: int) -> Decomposition:
        """Fit the joint model again, to these pages alone."""
        from linkscent.corpus.trainer import fit_factors

        settings = FitSettings(factors=factors, random_seed=seed)
        fitted = await fit_factors(self.content[rows], link_evidence(self.links)[rows], settings)
        return Decomposition(fitted.pages, fitted.terms)

    def ranked_page(self, column: int, score: float) -> RankedPage:
        """Return the stored page or outside URL of a column of `links`."""
        if column >= len(self):
            return RankedPage(self.outside[column - len(self)], "", float(score))
        return RankedPage(self.urls[column], self.titles[column], float(score))

    def __len__(self) -> int:
        return len(self.urls)

    @cached_property
    def number_of(self) -> dict[str, int]:
        return {url: number for number, url in enumerate(self.urls)}

    @cached_property
    def terms(self) -> Floats:
        """P(t|z), (terms, factors)."""
        return _floored(self.pruned_terms)

    def point_of(self, words: Sparse) -> Floats:
        """Return P(z|query) for its (1, terms) weights. Only its own terms' rows are made dense."""
        rows = _floored(self.pruned_terms[words.indices])
        return np.asarray(fold_in_with_numpy(words[:, words.indices], rows, SHORT_TEXT_ITERATIONS)[0], np.float32)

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
        return scaled_rows(both, 1 / (both.sum(axis=1) + PRIOR_NEIGHBOURS))

    def query_weights(self, query: SearchQuery) -> Sparse:
        """Return the (1, terms) tf-idf of the query's words, in each spelling that the pages have.

        A word weighs as its commonest spelling does, and the others count as far as they are used. By its own idf, one
        page's "général" would outweigh "general".
        """
        weights = np.zeros(len(self.vocabulary), np.float32)
        for term, count in Counter(query.terms).items():
            if columns := [self.vocabulary.index[it] for it in self._spellings(term, query)]:
                idf = self.vocabulary.idf[columns]
                weights[columns] += tfidf(np.array(count), idf.min()) * np.exp(idf.min() - idf)
        return csr_array(weights[None])

    def _spellings(self, term: str, query: SearchQuery) -> list[str]:
        """In a language that is full of accents they tell words apart, so there a known word stands for itself."""
        known = [it for it in (term, *self._accented_terms.get(term, ())) if it in self.vocabulary.index]
        typed = [it for it in known if it in query.typed_terms]
        return typed if 0 < len(typed) < len(known) and self._is_full_of_accents else known

    @cached_property
    def _accented_terms(self) -> dict[str, list[str]]:
        """By the term that their word has without its accents."""
        accented: dict[str, list[str]] = {}
        for plain, term in self.accented:
            accented.setdefault(plain, []).append(term)
        return accented

    @cached_property
    def _is_full_of_accents(self) -> bool:
        columns = [self.vocabulary.index[term] for _, term in self.accented]
        return bool(document_frequencies(self.content)[columns].sum() > ACCENTED_SHARE * self.content.nnz)

    def numbered(self, by_url: Mapping[str, bool]) -> dict[int, bool]:
        """Key a mapping by the pages' numbers, leaving out any page that is no longer stored."""
        return {self.number_of[url]: value for url, value in by_url.items() if url in self.number_of}

    def to_files(self) -> dict[str, bytes]:
        """Each field has a file of its own, since SQLite limits the size of a value."""
        values = {field.name: getattr(self, field.name) for field in fields(self)} | {
            "vocabulary": [self.vocabulary.terms, self.vocabulary.spellings],
            "idf": self.vocabulary.idf,
            "points": csr_array(self.points),
        }
        return {f"{name}.npz": dump_arrays({name: value}, compress=False) for name, value in values.items()}

    @classmethod
    async def load(cls, store: Store) -> Self:
        """One file at a time, so that the files and their arrays are not all in memory together."""
        values: dict[str, Any] = {}
        for name in ("idf", *(field.name for field in fields(cls))):
            values |= load_arrays(await store.models.file("collection", f"{name}.npz"))
        terms, spellings = values["vocabulary"]
        values["vocabulary"] = Vocabulary(terms, spellings, values.pop("idf"))
        values["points"] = values["points"].toarray()
        return cls(**values)


def _floored(probabilities: Sparse) -> Floats:
    dense: Floats = probabilities.toarray()
    return np.maximum(dense, FLOOR, out=dense)


def _accented(vocabulary: Vocabulary) -> list[list[str]]:
    pairs = zip(vocabulary.terms, vocabulary.spellings, strict=True)
    return [[term_of(plain), term] for term, word in pairs if (plain := unaccented(word)) != word]


def link_evidence(links: Sparse) -> Sparse:
    """Return the links as evidence of topic: undirected, and weighted by idf, so that no one target is a topic.

    A linked page is tied to itself, which is what it has in common with a page that cites it.
    """
    pages = links.shape[0]
    both = links[:, :pages] + links[:, :pages].T
    own = diags_array(np.minimum(both.sum(axis=1), 1))
    evidence: Sparse = hstack([(both + own) > 0, links[:, pages:]], "csr").astype(np.float32)
    evidence.data *= inverse_document_frequency(document_frequencies(evidence), pages)[evidence.indices]
    return evidence


class IndexSnapshot(NamedTuple):
    store: Store
    words: WordIndex
    matrices: CorpusMatrices
    axes: SavedAxes


class SearchIndex:
    """Keeps the matrices and the full-text index up to date. They are saved in the database.

    While that can't be written, they go to a side index: a temporary database. PostgreSQL has no FTS5, so it always
    has a side index, in the user's cache folder if there is one.
    """

    def __init__(self, db: Location, progress: OnProgress) -> None:
        self.pages_left_out = 0
        self._db, self._progress = db, progress
        self._loaded: tuple[CacheKey, CorpusMatrices] | None = None
        self._uses_side_index = False  # once there is one, the older index in the database is not used again

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[IndexSnapshot]:
        location = await self._up_to_date()
        async with AsyncExitStack() as stack:
            store = await stack.enter_async_context(Store(self._db))
            index = store if location == self._db else await stack.enter_async_context(Store(location))
            # One snapshot, since another process may build again, and the index has only the pages' numbers.
            await stack.enter_async_context(index.transaction())
            if not (key := await _saved_key(index)):
                raise StoreError(f"Another linkscent has just begun to index {self._db}. Try again.")
            if not self._loaded or self._loaded[0] != key:
                self._loaded = key, await CorpusMatrices.load(index)
            self.pages_left_out = max((await store.pages.edition())[0] - key.pages, 0)
            matrices = self._loaded[1]
            axes = SavedAxes(index, (len(matrices.vocabulary), matrices.latent.shape[1]))
            yield IndexSnapshot(store, index.words, matrices, axes)

    async def _up_to_date(self) -> Location:
        """Build the index if need be, and return the database that holds it."""
        async with Store(self._db) as store:
            wanted, saved = await _current_key(store), await _saved_key(store)
            if saved == wanted:
                return self._db
            if not wanted.pages:
                raise EmptyStoreError(self._db)
            is_free = await store.could_write()
            # In a read-only database the index may be behind for good, so the first answer at least covers every page.
            is_stuck = not self._loaded and await store.is_read_only()
            tolerated = 0 if is_free or is_stuck else TOLERATED_GROWTH
            if _is_usable(saved, wanted, tolerated) and not self._uses_side_index:
                return self._db
            if store.is_shared or not is_free:
                location = (store.is_shared and _cache_file(store.location)) or self._temporary
                await self._build_side_index(store, location, wanted, tolerated)
                self._uses_side_index = True
                return location
        async with Store(self._db, write=True) as store:
            await _build(store, store, self._progress)
        return self._db

    async def _build_side_index(self, store: Store, location: Path, wanted: CacheKey, tolerated: float) -> None:
        while True:
            with suppress(TakenStoreError):  # another search has it, and each try waits a second
                async with Store(location, write=True) as index, store.transaction():
                    if not _is_usable(await _saved_key(index), wanted, tolerated):
                        await _build(store, index, self._progress)
                    return

    @cached_property
    def _temporary(self) -> Path:
        folder = tempfile.mkdtemp(prefix="linkscent-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder, "collection.db")


async def _current_key(store: Store) -> CacheKey:
    """The matrices depend on the pages, and on the settings of the last `index`."""
    facts = json.loads(await store.models.file("factors", MANIFEST) or "{}").get("facts", {})
    settings = {name: facts[name] for name in FitSettings.model_fields.keys() & facts.keys() - {"inlinks"}}
    if facts and facts["factors"] == default_factors(facts["pages"]):
        del settings["factors"]
    return await current_key(store, VERSION, json.dumps(settings, sort_keys=True))


async def _saved_key(store: Store) -> CacheKey | None:
    return await saved_key(store, "collection", VERSION)


async def _build(source: Store, index: Store, progress: OnProgress) -> None:
    """Read the pages of `source` and write to `index`, which may be the same store."""
    key = await _current_key(source)
    matrices, axes = await CorpusMatrices.fit(source, FitSettings.check(json.loads(key.inputs)), progress)
    # In short transactions, so that feedback can be given meanwhile. Until the last, nothing counts as saved.
    async with index.transaction():
        await index.models.save("collection", {})
        await index.words.clear()
    lexicon = WordLexicon(lambda text: stems(unaccented(text)))
    for first in range(0, len(matrices), PAGES_AT_ONCE):
        rows = [
            (
                matrices.number_of[document.url],
                _searchable(document.title, lexicon),
                _searchable(document.text, lexicon),
            )
            async for document in source.pages.documents(matrices.urls[first : first + PAGES_AT_ONCE])
        ]
        async with index.transaction():
            await index.words.add(rows)
        progress("Indexing words", first + len(rows), len(matrices))
    async with index.transaction():
        await index.models.save("collection", with_key(matrices.to_files() | axes_files(axes), key))


def _searchable(text: str, lexicon: WordLexicon) -> list[str]:
    """Where words are pairs of characters, a query of one character must be found too."""
    found = list(map(lexicon.names.__getitem__, lexicon.read(text).tolist()))
    return found + ([] if text.isascii() else sorted(set(_UNSPACED_CHARACTER.findall(text))))


def _is_usable(key: CacheKey | None, wanted: CacheKey, tolerated: float) -> bool:
    """Whether an index is fresh, or lacks no more than the `tolerated` share of pages."""
    return bool(key and (key == wanted or 0 < wanted.pages - key.pages <= tolerated * key.pages))


def _cache_file(place: Location) -> Path | None:
    folder = cache_folder()
    return folder / f"{hashlib.sha256(str(place).encode()).hexdigest()[:16]}.db" if folder else None
