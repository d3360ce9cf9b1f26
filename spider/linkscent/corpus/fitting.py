"""Fits the joint model to the pages of a store."""

import asyncio
import math
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from linkscent.core.arrays import Floats, Sparse
from linkscent.core.errors import ModelError
from linkscent.core.progress import OnProgress, silent
from linkscent.core.settings import FitSettings
from linkscent.corpus.citations import Citations
from linkscent.corpus.placing import link_terms, page_text, place_links
from linkscent.learn.em import Factors, Iterating, JointEM
from linkscent.learn.flow import Sample, reference_flow
from linkscent.learn.kernels import FLOOR
from linkscent.learn.model import Model
from linkscent.learn.points import truncate
from linkscent.learn.sharded import ShardedEM
from linkscent.learn.start import starting_factors
from linkscent.store import Store
from linkscent.text.vocabulary import TermCounter, Vocabulary

MAX_DEFAULT_FACTORS = 256
SAMPLE_PAGES = 3000
SAMPLE_LINKS_PER_PAGE = 50
TOLERANCE = 1e-4
NEGLIGIBLE_SHARE = 0.004


def default_factors(pages: int) -> int:
    return max(1, min(round(2.5 * math.sqrt(pages)), (pages + 1) // 2, MAX_DEFAULT_FACTORS))


async def fit_model(store: Store, settings: FitSettings, progress: OnProgress, client: Any = None) -> Model:
    """`client` is a Dask cluster's."""
    urls = await store.pages.urls()
    if not urls:
        raise ModelError("There are no pages to learn from. Name a folder or file of pages.")
    vocabulary, content, citations = await count_corpus(store, urls, progress)
    target_urls, links = citations.finish(settings.inlinks)
    fitted = await fit_factors(content, links, settings, progress, client)
    factors = fitted.pages.shape[1]
    sizes = {"pages": len(urls), "links": links.nnz, "terms": len(vocabulary), "factors": factors}
    facts = sizes | settings.model_dump(exclude={"factors", "threads"})
    no_flow = np.zeros((factors, factors), np.float32)
    no_links = Sample(no_flow[:0], csr_array(no_flow[:0]), np.zeros(0, np.int32))
    model = Model(vocabulary, _pruned(fitted.terms), target_urls, _pruned(fitted.targets), no_flow, no_links, facts)
    return await _with_flow(model, store, citations, fitted.pages, settings.random_seed, progress)


async def count_corpus(store: Store, urls: list[str], progress: OnProgress) -> tuple[Vocabulary, Sparse, Citations]:
    counter, citations, done = TermCounter(), Citations(urls), count(1)
    async for document in store.pages.documents(urls):
        counter.add(page_text(document))
        citations.add(document)
        progress("Counting words", next(done), len(urls))
    vocabulary, content = counter.finish()
    if not len(vocabulary):
        raise ModelError("The pages have no words to learn from.")
    return vocabulary, content, citations


async def fit_factors(
    content: Sparse, links: Sparse, settings: FitSettings, progress: OnProgress = silent, client: Any = None
) -> Factors:
    progress("Fitting", 0, settings.iterations)
    factors = settings.factors or default_factors(content.shape[0])
    start = starting_factors(content, links, factors, settings.random_seed)
    em: Iterating
    if client:
        em = ShardedEM(client, content, links, start, settings.alpha, settings.temper)
    else:
        em = JointEM(content, links, start, alpha=settings.alpha, temper=settings.temper, threads=settings.threads)
    for iteration, _ in enumerate(em.steps(settings.iterations, TOLERANCE), 1):
        progress("Fitting", iteration, settings.iterations)
        await asyncio.sleep(0)  # lets Ctrl-C in
    progress("Fitting", settings.iterations, settings.iterations)
    return em.factors


def _pruned(features: Floats) -> Floats:
    """Drop each feature's negligible factors, which leaves a model that compresses well."""
    return np.where(features < NEGLIGIBLE_SHARE * features.sum(axis=1, keepdims=True), FLOOR, features)


async def _with_flow(
    model: Model, store: Store, citations: Citations, points: Floats, seed: int, progress: OnProgress
) -> Model:
    """Place a sample of the links, and note where each one lands."""
    rng = np.random.default_rng(seed)
    chosen = np.sort(rng.permutation(len(points))[:SAMPLE_PAGES])
    flow = model.flow.copy()
    placed: list[Sparse] = []
    async for document in store.pages.documents([citations.urls[page] for page in chosen]):
        page = chosen[len(placed)]
        landings = ((link, citations.pages.get(link.url)) for link in document.links if link.start is not None)
        inside = [(link, landing) for link, landing in landings if landing is not None and landing != page]
        inside = [inside[at] for at in rng.permutation(len(inside))[:SAMPLE_LINKS_PER_PAGE]]
        sources = truncate(place_links(model, [link_terms(document, link) for link, _ in inside], points[page]))
        placed.append(csr_array(sources))
        flow += reference_flow(placed[-1], points[[landing for _, landing in inside]])
        progress("Following links", len(placed), len(chosen))
    owners = np.repeat(np.arange(len(placed), dtype=np.int32), [links.shape[0] for links in placed])
    return replace(model, flow=flow, sample=Sample(truncate(points[chosen]), vstack(placed, "csr"), owners))
