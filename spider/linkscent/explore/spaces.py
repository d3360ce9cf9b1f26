"""A corpus as matrices: its words, its links, its factors and its latent semantic space."""

import asyncio
import io
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from linkscent.core.arrays import Floats, Sparse, scaled_rows, sparse_unit_length, unit_length
from linkscent.core.progress import OnProgress, silent
from linkscent.core.settings import FitSettings
from linkscent.corpus.fitting import default_factors, fit_factors
from linkscent.learn.kernels import FLOOR
from linkscent.learn.lsi import latent_axes
from linkscent.text.vocabulary import Vocabulary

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
