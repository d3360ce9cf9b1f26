"""Fits the joint model to the words and links of a store's pages, and `train`, which writes it to a folder."""

import asyncio
from array import array
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from linkscent.core.arrays import Floats, Sparse
from linkscent.core.database_url import Db
from linkscent.core.errors import ModelError, SettingsError
from linkscent.core.outputs import scratch_folder
from linkscent.core.records import Document, OnProgress, silent
from linkscent.core.settings import FitSettings, fit_settings
from linkscent.core.urls import UrlLookup
from linkscent.corpus.importer import IndexReport, load_sources
from linkscent.model import storage
from linkscent.model.dask_em import ShardedEM, cluster
from linkscent.model.em import BaseEM, Factors, JointEM, default_factors, fold_in, starting_factors
from linkscent.model.factor_model import SHORT_TEXT_ITERATIONS, LinkTexts, Model, link_texts, mixed_points, page_text
from linkscent.model.factor_space import Sample, reference_flow, truncate
from linkscent.model.kernels import FLOOR
from linkscent.parse.sources import Sources, source_paths
from linkscent.store import Store
from linkscent.text.lexicon import TermLexicon
from linkscent.text.tfidf import TermCounter, Vocabulary

MAX_TARGETS = 100_000
SAMPLE_PAGES = 3000
SAMPLE_LINKS_PER_PAGE = 50
LINKS_AT_ONCE = 2000  # folded in together, since a call takes longer than a page's few links
TOLERANCE = 1e-4
NEGLIGIBLE_SHARE = 0.004


class Citations:
    """Collects the link matrix a page at a time. Links in boilerplate and to the page itself don't count."""

    def __init__(self, urls: Sequence[str]) -> None:
        self.urls = urls
        self._pages = UrlLookup({url: number for number, url in enumerate(urls)})
        self._columns_by_url: dict[str, int] = {}
        self._outside: list[str] = []
        self._columns = array("i")
        self._ends = [0]

    def add(self, document: Document) -> None:
        cited = {self._column(link.url) for link in document.links if link.start is not None}
        self._columns.extend(sorted(cited - {len(self._ends) - 1}))
        self._ends.append(len(self._columns))

    def page_at(self, url: str) -> int | None:
        return column if (column := self._column(url)) < len(self.urls) else None

    def _column(self, url: str) -> int:
        if url not in self._columns_by_url:
            page = self._pages.get(url)
            self._columns_by_url[url] = len(self.urls) + len(self._outside) if page is None else page
            if page is None:
                self._outside.append(url)
        return self._columns_by_url[url]

    def finish(self, inlinks: bool) -> tuple[list[str], Sparse]:
        """The URLs that the columns stand for, and the (pages, those URLs) matrix."""
        pages = len(self.urls)
        names = [*self.urls, *self._outside]
        parts = np.ones(len(self._columns), np.float32), np.frombuffer(self._columns, np.int32), self._ends
        links = csr_array(parts, shape=(pages, len(names)))
        if inlinks:
            links = csr_array(links[:, :pages].T)
        uses = np.bincount(links.indices, minlength=links.shape[1])
        # An outside URL is informative only once two pages share it.
        usable = np.flatnonzero(uses >= np.where(np.arange(len(uses)) < pages, 1, 2))
        kept = np.sort(usable[np.argsort(-uses[usable], kind="stable")][:MAX_TARGETS])
        return [names[column] for column in kept], links[:, kept]


async def train(
    sources: Sources = (),
    *,
    out: str | Path,
    db: Db | None = None,
    base_url: str | None = None,
    config: str | Path | None = None,
    scheduler: str | None = None,
    progress: OnProgress = silent,
    factors: int | None = None,
    alpha: float | None = None,
    temper: float | None = None,
    iterations: int | None = None,
    inlinks: bool | None = None,
    random_seed: int | None = None,
    threads: int | None = None,
) -> IndexReport:
    """Fit a model to `sources`, or else to the pages of `db`, write it to the folder `out`, and return a report.

    `scheduler` is the address of a Dask scheduler whose workers do the fit. The other keywords are those of `index`.
    """
    options = {name: value for name, value in locals().items() if name in FitSettings.model_fields}
    settings = fit_settings(config, options)
    paths = source_paths(sources)
    if bool(paths) == bool(db):
        raise SettingsError("Give either sources to train on, or a database with --db.")
    storage.check_destination(Path(out))
    with scratch_folder() as scratch, cluster(scheduler) if scheduler else nullcontext() as client:
        async with Store(db or scratch / "corpus.db", write=not db) as store, store.transaction():
            report = await load_sources(store, paths, base_url, progress)
            model = await fit_model(store, settings, progress, client)
    storage.write_folder(storage.to_files(model), Path(out))
    report.model = model.facts
    return report


async def fit_model(
    store: Store, settings: FitSettings, progress: OnProgress, client: Any = None, counter: TermCounter | None = None
) -> Model:
    """Fit the joint model to all the stored pages. With a Dask `client`, its workers run EM.

    An empty `counter` is left with the counts of each page's terms.
    """
    urls = await store.pages.urls()
    if not urls:
        raise ModelError("There are no pages to learn from. Name a folder or file of pages.")
    counter = counter or TermCounter()
    vocabulary, content, citations = await count_corpus(store, urls, progress, counter)
    target_urls, links = citations.finish(settings.inlinks)
    fitted = await fit_factors(content, links, settings, progress, client)
    factors = fitted.pages.shape[1]
    sizes = {"pages": len(urls), "links": links.nnz, "terms": len(vocabulary), "factors": factors}
    facts = sizes | settings.model_dump(exclude={"factors", "threads"})
    no_flow = np.zeros((factors, factors), np.float32)
    no_links = Sample(no_flow[:0], csr_array(no_flow[:0]), np.zeros(0, np.int32))
    model = Model(vocabulary, _pruned(fitted.terms), target_urls, _pruned(fitted.targets), no_flow, no_links, facts)
    return await _with_flow(model, store, citations, counter.lexicon, fitted.pages, settings.random_seed, progress)


async def count_corpus(
    store: Store, urls: list[str], progress: OnProgress, counter: TermCounter | None = None
) -> tuple[Vocabulary, Sparse, Citations]:
    """The vocabulary, the (pages, terms) matrix and the links of these pages."""
    counter, citations = counter or TermCounter(), Citations(urls)
    done = count(1)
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
    """Run EM on a (pages, terms) and a (pages, targets) matrix."""
    progress("Fitting", 0, settings.iterations)
    factors = settings.factors or default_factors(content.shape[0])
    start = starting_factors(content, links, factors, settings.random_seed)
    em: BaseEM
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
    model: Model,
    store: Store,
    citations: Citations,
    lexicon: TermLexicon,
    points: Floats,
    seed: int,
    progress: OnProgress,
) -> Model:
    """Add the reference flow, estimated by folding in a sample of the links. `points` is (pages, factors)."""
    rng = np.random.default_rng(seed)
    chosen = np.sort(rng.permutation(len(points))[:SAMPLE_PAGES])
    flow, link_points = model.flow.copy(), list[Sparse]()
    owners: list[int] = []  # for each link, its page's place in `chosen`
    batch: list[tuple[LinkTexts, int]] = []  # with their targets
    done = count(1)
    async for document in store.pages.documents([citations.urls[page] for page in chosen]):
        at = next(done)
        targets = ((link, citations.page_at(link.url)) for link in document.links if link.start is not None)
        inside = [(link, target) for link, target in targets if target is not None and target != chosen[at - 1]]
        inside = [inside[it] for it in rng.permutation(len(inside))[:SAMPLE_LINKS_PER_PAGE]]
        batch += [(link_texts(document, link), target) for link, target in inside]
        owners += [at - 1] * len(inside)
        if len(batch) >= LINKS_AT_ONCE or at == len(chosen):
            pages = points[chosen[owners[len(owners) - len(batch) :]]]
            link_points.append(csr_array(truncate(_link_points(model, lexicon, [link for link, _ in batch], pages))))
            flow += reference_flow(link_points[-1], points[[target for _, target in batch]])
            batch = []
        progress("Following links", at, len(chosen))
    sample = Sample(truncate(points[chosen]), vstack(link_points, "csr"), np.array(owners, np.int32))
    return replace(model, flow=flow, sample=sample)


def _link_points(model: Model, lexicon: TermLexicon, links: list[LinkTexts], pages: Floats) -> Floats:
    """As `fold_in_links`, for links in content whose words the lexicon has mostly met."""
    numbers, edges = lexicon.read_all([*(link.anchor for link in links), *(link.around for link in links)])
    columns, starts, ends = (
        lexicon.values(model.vocabulary.column, numbers),
        edges[len(links) : -1],
        edges[len(links) + 1 :],
    )
    cuts = np.array([(link.cuts_first, link.cuts_last) for link in links], bool).reshape(-1, 2).T & (starts < ends)
    columns[starts[cuts[0]]] = columns[ends[cuts[1]] - 1] = -1
    points = fold_in(model.vocabulary.matrix_of(columns, edges), model.terms, SHORT_TEXT_ITERATIONS)
    return mixed_points(points[: len(links)], points[len(links) :], pages)
