"""`Linker`, which chooses the links for a draft, and how a database's is loaded."""

import math
import os
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from linkscent.core.arrays import Floats
from linkscent.core.database_url import Db
from linkscent.core.errors import EmptyStoreError
from linkscent.core.progress import OnProgress, silent
from linkscent.core.settings import LinkSettings
from linkscent.core.urls import resolve
from linkscent.corpus.cache import save_if_free
from linkscent.corpus.models import load_model
from linkscent.linker import storage
from linkscent.linker.anchor_index import AnchorIndex, Reading, read_text
from linkscent.linker.candidates import Candidates, find_candidates
from linkscent.linker.draft import Draft
from linkscent.linker.edits import Suggestion, href_between, wiki_name
from linkscent.linker.features import Shortlister, link_evidence
from linkscent.linker.model import LinkModel, learn_links
from linkscent.linker.phrases import PhraseFinder, phrase_key
from linkscent.linker.sites.addresses import Addresses
from linkscent.linker.sites.publication import Publication, Status
from linkscent.model.factor_model import Model
from linkscent.parse.sources import file_url, path_of
from linkscent.store import Store
from linkscent.store.feedback import Rejection

SAME_TEXT = 0.95  # the cosine from which a page is taken for a copy of the draft
FURTHER_THRESHOLD = 0.25  # of the threshold for links, since few pages are linked without being named
FURTHER_PER_SEGMENT = 2

Target = tuple[int, str]  # a page and its section


@dataclass
class _Job:
    """The state of linking one draft."""

    draft: Draft
    base: str  # the URL that its relative links start from; for standard input, the current folder's
    reading: Reading
    itself: set[int]  # the pages that are this draft
    linked: set[Target]
    status: Status


class Linker:
    def __init__(
        self, model: Model, knowledge: AnchorIndex, judges: LinkModel, addresses: Addresses, rejections: set[Rejection]
    ) -> None:
        self.model, self.knowledge, self.judges, self.rejections = model, knowledge, judges, rejections
        self.missing: set[str] = set()  # the URLs of files that would have been linked to, had they still been there
        self.unpublished: set[str] = set()  # the URLs of files that a document named, but may not link to
        self._addresses = addresses
        self._publication = Publication(addresses.files)
        self._finder = PhraseFinder(knowledge.phrases.keys)
        self._shortlist = Shortlister(knowledge.targets)

    def suggest(self, draft: Draft, **options: object) -> list[Suggestion]:
        """The links to add, in the order of the text. `options` are the fields of `LinkSettings`."""
        settings, prose = LinkSettings.check(options), draft.prose
        job = self._begin(draft)
        found = find_candidates(self.knowledge, job.reading, job.itself, allowed=partial(self._allows, job))
        room = math.inf
        if settings.density is not None:
            room = math.ceil(settings.density * len(prose.text.split()) / 100) - prose.links_in_text
        links = list(self._links(job, found, settings.threshold, room)) if found else []
        if settings.further_reading and prose.block_ends and not prose.has_further_reading:
            named = set(found.pages.tolist()) if found else set()
            links += self._further(job, named, FURTHER_THRESHOLD * settings.threshold)
        return sorted(links, key=lambda link: (link.start, -link.score))

    def rejection(self, draft: Draft, link: Suggestion, everywhere: bool = False) -> Rejection:
        """What to remember: this target in this file, or these words to this target in any file."""
        if everywhere or not draft.path:
            return Rejection("", phrase_key(link.anchor), link.url)
        return Rejection(file_url(draft.path), "", link.url)

    def _begin(self, draft: Draft) -> _Job:
        prose, targets = draft.prose, self.knowledge.targets
        in_heading = np.zeros(len(prose.text), bool)
        for start, end in prose.headings:
            in_heading[start:end] = True
        mentions = self._finder.find(prose.text)
        mentions = mentions.where(~in_heading[mentions.starts])
        reading = read_text(prose.text, mentions, [start for start, _ in prose.headings], self.model)
        file = file_url(draft.path or Path("-"))
        own = self._addresses.exactly(file)
        itself = set(np.flatnonzero(targets.words @ reading.all_words.toarray()[0] >= SAME_TEXT).tolist())
        if own is not None:
            itself.add(own)
        elif prose.headings and prose.headings[0][0] == 0:
            title = " ".join(prose.text[: prose.headings[0][1]].split())
            itself |= {page for page, other in enumerate(targets.titles) if other == title}
        base = _base(file, prose.base)
        bases = {base, base if own is None else _base(targets.urls[own], prose.base)}
        resolved = filter(None, (resolve(href, base) for href in set(prose.hrefs) for base in bases))
        pages = ((self._addresses.page_at(url), unquote(fragment)) for url, fragment in resolved)
        linked = {(page, section) for page, section in pages if page is not None}
        return _Job(draft, base, reading, itself, linked, self._publication.status_of(draft))

    def _allows(self, job: _Job, page: int) -> bool:
        if not (allowed := self._publication.allows(job.status, page)):
            self.unpublished.add(self._addresses.files[page])
        return allowed

    def _links(self, job: _Job, found: Candidates, threshold: float, room: float) -> Iterator[Suggestion]:
        senses, spots = self.knowledge.senses, found.spots
        chances = self.judges.link_chances(link_evidence(self.knowledge, job.reading, found, {}), found.groups)
        fit = np.flatnonzero(spots.fit)
        fit = fit[np.argsort(spots.groups[fit], kind="stable")]
        bounds = np.searchsorted(spots.groups[fit], np.arange(found.groups[-1] + 2))
        taken = bytearray(len(job.draft.prose.text))
        for row in _winners(found, chances, threshold):
            sense, group = found.senses[row], found.groups[row]
            target = int(found.pages[row]), senses.sections[sense]
            if room <= 0 or (target[0], unquote(target[1])) in job.linked:
                continue
            for mention in fit[bounds[group] : bounds[group + 1]]:
                start, end = int(spots.mentions.starts[mention]), int(spots.mentions.ends[mention])
                if 1 in taken[start:end] or not (span := job.draft.prose.linkable_span(start, end)):
                    continue
                if self.rejections and self._overlaps_a_rejection(job, target, start, end):
                    continue
                if link := self._suggestion(job, span, target, senses.headings[sense], float(chances[row])):
                    taken[start:end] = b"\1" * (end - start)
                    room -= 1
                    yield link
                break

    def _overlaps_a_rejection(self, job: _Job, target: Target, start: int, end: int) -> bool:
        """A link that was turned down on "field vole" must not come back there on "vole"."""
        url, mentions = self._url(target), job.reading.mentions
        keys = [self._finder.number(it.anchor) for it in self.rejections if it.url == url and it.anchor]
        return bool(keys and set(keys) & set(mentions.keys[(mentions.starts < end) & (start < mentions.ends)].tolist()))

    def _url(self, target: Target) -> str:
        page, section = target
        return self.knowledge.targets.urls[page] + (f"#{section}" if section else "")

    def _further(self, job: _Job, named: set[int], threshold: float) -> Iterator[Suggestion]:
        prose = job.draft.prose
        excluded = job.itself | named | {page for page, _ in job.linked} | self._publication.barred(job.status)
        segments, pages, evidence = self._shortlist(job.reading, excluded, {})
        if not evidence:
            return
        chances, ends = self.judges.further_chances(evidence), [*job.reading.starts[1:].tolist(), len(prose.text)]
        offered = np.zeros(len(ends), int)
        for row in np.argsort(-chances, kind="stable")[: np.count_nonzero(chances >= threshold)]:
            segment, target = segments[row], (int(pages[row]), "")
            block = min(bisect_right(prose.block_ends, (ends[segment], -1)), len(prose.block_ends) - 1)
            place = prose.block_ends[block][1]
            wanted = offered[segment] < FURTHER_PER_SEGMENT and target not in job.linked
            if wanted and (link := self._suggestion(job, (place, place), target, "", float(chances[row]))):
                offered[segment] += 1
                yield link

    def _suggestion(
        self, job: _Job, span: tuple[int, int], target: Target, heading: str, score: float
    ) -> Suggestion | None:
        """Marks the target as linked, unless it is gone or unpublished, or the user has turned this link down."""
        (page, section), targets = target, self.knowledge.targets
        url, anchor = targets.urls[page], job.draft.text[span[0] : span[1]]
        if url.startswith("file:") and not os.path.exists(path_of(url)):  # noqa: PTH110 - Path.exists may raise
            self.missing.add(url)
            return None
        if not self._allows(job, page):
            return None
        href = href_between(job.base, url, section)
        name = wiki_name(href, heading, self._addresses.has_unique_name(url))
        link = Suggestion(*span, anchor, self._url(target), score, targets.titles[page], href, name)
        if self.rejections and any(
            self.rejection(job.draft, link, everywhere) in self.rejections for everywhere in (False, True)
        ):
            return None
        job.linked.add((page, unquote(section)))
        return link


def _base(url: str, declared: str) -> str:
    """A <base href> from the site's root says nothing about where files are, so it is passed over."""
    found = resolve(declared, url) if declared and not (declared[0] == "/" and url.startswith("file:")) else None
    return found[0] if found else url


def _winners(found: Candidates, chances: Floats, threshold: float) -> list[int]:
    """The likeliest sense of each group that reaches the threshold, best first."""
    ranked = np.lexsort((found.first, -chances))
    ranked = ranked[chances[ranked] >= threshold]
    return list(ranked[np.sort(np.unique(found.groups[ranked], return_index=True)[1])])


async def load_linker(db: Db, progress: OnProgress = silent) -> Linker:
    """The linker for a database that `index` or `crawl` filled."""
    async with Store(db) as store, store.transaction():
        linker, learned = await current_linker(store, progress)
    if learned:
        await save_if_free(db, "linker", learned)
    return linker


async def current_linker(store: Store, progress: OnProgress) -> tuple[Linker, dict[str, bytes]]:
    """The linker, and if it had to be learned, the files to save."""
    urls = await store.pages.urls()
    if not urls:
        raise EmptyStoreError(store.location)
    # Not the corpus's own model: that fits its pages better than any new text, which makes the scores overconfident.
    model = await load_model()
    addresses = Addresses(urls, await store.pages.other_urls())
    basis, files = f"{await store.pages.fingerprint()} {model.fingerprint}", {}
    if not (learned := storage.from_files(await store.models.load("linker"), basis)):
        learned = await learn_links(store, urls, addresses.page_at, model, progress)
        files = storage.to_files(*learned, basis)
    return Linker(model, *learned, addresses, await store.rejections.all()), files


async def reject(db: Db, linker: Linker, draft: Draft, link: Suggestion, *, everywhere: bool = False) -> None:
    """Never again suggest this target for this file; or with `everywhere`, on these words in any file."""
    rejection = linker.rejection(draft, link, everywhere)
    async with Store(db) as store:
        await store.rejections.add(rejection)
    linker.rejections.add(rejection)


async def forget_rejections(db: Db) -> int:
    """Returns how many there were."""
    async with Store(db) as store:
        return await store.rejections.clear()
