"""`Linker`, which chooses the links for a draft, and the functions that load one from a database."""

import math
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote

import numpy as np

from linkscent.core.database_url import Db
from linkscent.core.errors import EmptyStoreError, SettingsError
from linkscent.core.records import OnProgress, silent
from linkscent.core.settings import LinkSettings
from linkscent.core.urls import file_url, path_of, resolve
from linkscent.corpus.models import current_key, load_if_fresh, load_model, save_if_free, with_key
from linkscent.linker.anchor_index import AnchorIndex, build_index
from linkscent.linker.candidates import LinkCandidates, argmax_by_group, find_candidates
from linkscent.linker.draft import Draft, Suggestion
from linkscent.linker.features import PassageRetriever, link_features
from linkscent.linker.mentions import PhraseFinder, SegmentedText, phrase_key
from linkscent.linker.model import CACHE_VERSION, LinkModel, from_files, to_files, train
from linkscent.linker.sites.addresses import AddressWriter
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sites.publication import Publication, PublicationFilter
from linkscent.model.factor_model import Model
from linkscent.store import Store
from linkscent.store.feedback import Rejection

SAME_TEXT = 0.95  # the cosine from which a page is taken for a copy of the draft
FURTHER_THRESHOLD = 0.25  # of the threshold for links, since few pages are linked without being named
FURTHER_PER_SEGMENT = 2

Target = tuple[int, str]  # a page and its section


@dataclass
class _DraftState:
    draft: Draft
    base: str  # the URL that its relative links start from; for standard input, the current folder's
    text: SegmentedText
    own_pages: set[int]  # the pages that are this draft
    linked: set[Target]
    status: Publication
    wanted: set[int] | None  # the only pages to link to


class Linker:
    """Suggests links from documents to the pages of one database. Get one from `load_linker`.

    Attributes:
        missing: The URLs of files that would have been linked to, but were moved or deleted after indexing.
        unpublished: The URLs of files that got no link because they aren't published.
    """

    def __init__(
        self, model: Model, index: AnchorIndex, link_model: LinkModel, lookup: PageLookup, rejections: set[Rejection]
    ) -> None:
        self.model, self.index, self.link_model, self.rejections = model, index, link_model, rejections
        self.missing: set[str] = set()
        self.unpublished: set[str] = set()
        self._lookup = lookup
        self._publication = PublicationFilter(lookup)
        self._addresses = AddressWriter(lookup)
        self._finder = PhraseFinder(index.phrases.keys)
        self._retriever = PassageRetriever(index.pages)

    def suggest(
        self,
        draft: Draft,
        *,
        threshold: float = 0.5,
        density: float | None = None,
        further_reading: bool = False,
        to: Collection[str] | None = None,
    ) -> list[Suggestion]:
        """Return the links to add to a draft, in the order of its text. Pass them to `add_links` or `diff`.

        Args:
            draft: The document to link. It is not changed.
            threshold: The least probability of a link, from 0 to 1.
            density: The most links in 100 words, existing ones included. By default there is no limit.
            further_reading: Whether to list, after each segment, related pages that the text doesn't name.
            to: The URLs of the only pages to link to. Raises `SettingsError` if one isn't in the database.
        """
        settings = LinkSettings.check({"threshold": threshold, "density": density, "further_reading": further_reading})
        prose, state = draft.prose, self._analyse(draft, to)
        candidates = find_candidates(self.index, state.text, state.own_pages, allowed=partial(self._may_link, state))
        limit = math.inf
        if settings.density is not None:
            limit = math.ceil(settings.density * len(prose.text.split()) / 100) - prose.links_in_text
        links = list(self._inline_links(state, candidates, settings.threshold, limit)) if candidates else []
        if settings.further_reading and prose.block_ends and not prose.has_further_reading:
            named = set(candidates.pages.tolist()) if candidates else set()
            links += self._further_reading(state, named, FURTHER_THRESHOLD * settings.threshold)
        return sorted(links, key=lambda link: (link.start, -link.score))

    def _analyse(self, draft: Draft, to: Collection[str] | None) -> _DraftState:
        prose, pages = draft.prose, self.index.pages
        in_heading = np.zeros(len(prose.text), bool)
        for start, end in prose.headings:
            in_heading[start:end] = True
        mentions = self._finder.find(prose.text)
        mentions = mentions.where(~in_heading[mentions.starts])
        text = SegmentedText(prose.text, mentions, [start for start, _ in prose.headings], self.model)

        file = file_url(draft.location)
        base = _base_url(file, prose.base)
        bases = {base}
        own_pages = set(np.flatnonzero(pages.words @ text.all_words.toarray()[0] >= SAME_TEXT).tolist())
        if (own := self._lookup.pages.get(file)) is not None:
            own_pages.add(own)
            bases.add(_base_url(pages.urls[own], prose.base))
        elif prose.headings and prose.headings[0][0] == 0:
            title = " ".join(prose.text[: prose.headings[0][1]].split())
            own_pages |= {page for page, other in enumerate(pages.titles) if other == title}

        found = (self._lookup.target_of(href, it, draft.location) for href in set(prose.hrefs) for it in bases)
        linked = {self._section_key(target) for target in found if target}
        wanted = None if to is None else set(map(self._page_at, to))
        status = self._publication.status_of(draft)
        prose.open_containers(status.site.holds_prose)
        return _DraftState(draft, base, text, own_pages, linked, status, wanted)

    def _page_at(self, url: str) -> int:
        if (page := self._lookup.page_at(url)) is None:
            raise SettingsError(f"{url} isn't a page of the database, so nothing can be linked to it.")
        return page

    def _inline_links(
        self, state: _DraftState, candidates: LinkCandidates, threshold: float, limit: float
    ) -> Iterator[Suggestion]:
        """Link each group's likeliest sense, the best first, on the first of its mentions that can take a link."""
        senses, stats = self.index.senses, candidates.stats
        features = link_features(self.index, state.text, candidates, {})
        scores = self.link_model.link_probabilities(features, candidates.groups)
        rows = argmax_by_group(scores, candidates.groups)
        rows = rows[scores[rows] >= threshold]
        suitable = np.flatnonzero(stats.suitable)
        suitable = suitable[np.argsort(stats.groups[suitable], kind="stable")]
        group_starts = np.searchsorted(stats.groups[suitable], np.arange(candidates.groups[-1] + 2))
        taken = bytearray(len(state.draft.prose.text))
        for row in rows[np.lexsort((candidates.first[rows], -scores[rows]))]:
            sense, group = candidates.senses[row], candidates.groups[row]
            target = int(candidates.pages[row]), senses.sections[sense]
            if limit <= 0 or self._section_key(target) in state.linked:
                continue
            for mention in suitable[group_starts[group] : group_starts[group + 1]]:
                start, end = int(stats.mentions.starts[mention]), int(stats.mentions.ends[mention])
                if 1 in taken[start:end] or not (span := state.draft.prose.linkable_span(start, end)):
                    continue
                if self.rejections and self._overlaps_rejection(state, target, start, end):
                    continue
                if link := self._accept(state, span, target, float(scores[row])):
                    taken[start:end] = b"\1" * (end - start)
                    limit -= 1
                    yield link
                break

    def _further_reading(self, state: _DraftState, named: set[int], threshold: float) -> Iterator[Suggestion]:
        prose = state.draft.prose
        linked = {page for page, _ in state.linked}
        excluded = state.own_pages | named | linked | self._publication.disallowed(state.status)
        segments, pages, features = self._retriever.retrieve(state.text, excluded, {})
        if not features:
            return
        scores = self.link_model.further_probabilities(features)
        segment_ends = [*state.text.starts[1:].tolist(), len(prose.text)]
        offered = Counter[int]()
        for row in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= threshold)]:
            segment, target = segments[row], (int(pages[row]), "")
            block = min(bisect_right(prose.block_ends, (segment_ends[segment], -1)), len(prose.block_ends) - 1)
            _, offset = prose.block_ends[block]
            wanted = offered[segment] < FURTHER_PER_SEGMENT and target not in state.linked
            if wanted and (link := self._accept(state, (offset, offset), target, float(scores[row]))):
                offered[segment] += 1
                yield link

    def _accept(self, state: _DraftState, span: tuple[int, int], target: Target, score: float) -> Suggestion | None:
        """Make the link and mark its target as linked, unless that is gone or unpublished, or the user rejected it."""
        (page, fragment), (start, end) = target, span
        url, title = self.index.pages.urls[page], self.index.pages.titles[page]
        if state.wanted is not None and page not in state.wanted:
            return None
        if url.startswith("file:") and not os.path.exists(path_of(url)):  # noqa: PTH110 - Path.exists may raise
            self.missing.add(url)
            return None
        if not self._may_link(state, page):
            return None
        section, source = self._addresses.section(page, fragment), state.draft.location
        if not (href := self._addresses.href(source, state.base, page, section)) or not state.draft.can_encode(href):
            return None
        anchor, is_unique = state.draft.text[start:end], self._lookup.has_unique_name(url)
        name = self._addresses.wiki_name(source, page, section, anchor)
        link = Suggestion(start, end, anchor, self._url(target), score, title, href, section.heading, is_unique, name)
        if self.rejections and self.rejections & {_rejection(state.draft, link, it) for it in (False, True)}:
            return None
        state.linked.add(self._section_key(target))
        return link

    def _may_link(self, state: _DraftState, page: int) -> bool:
        if not self._publication.can_reach(state.status, page):
            return False
        if not (allowed := self._publication.is_published_for(state.status, page)):
            self.unpublished.add(self._lookup.files[page])
        return allowed

    def _overlaps_rejection(self, state: _DraftState, target: Target, start: int, end: int) -> bool:
        """A link that was rejected on "field vole" must not come back there on "vole"."""
        url, mentions = self._url(target), state.text.mentions
        rejected = {self._finder.number(it.anchor) for it in self.rejections if it.url == url and it.anchor}
        return bool(rejected and rejected & set(mentions.phrases[(mentions.starts < end) & (start < mentions.ends)]))

    def _url(self, target: Target) -> str:
        section = self._addresses.section(*target).id
        return self.index.pages.urls[target[0]] + (f"#{section}" if section else "")

    def _section_key(self, target: Target) -> Target:
        """The same for all the fragments that mean one section."""
        return target[0], unquote(self._addresses.section(*target).id)


def _base_url(url: str, declared: str) -> str:
    """Apply a <base href>. One that starts from the site's root can't be applied to a file."""
    resolved = resolve(declared, url) if declared and not (declared[0] == "/" and url.startswith("file:")) else None
    return resolved[0] if resolved else url


def _rejection(draft: Draft, link: Suggestion, everywhere: bool) -> Rejection:
    if everywhere or not draft.path:
        return Rejection("", phrase_key(link.anchor), link.url)
    return Rejection(file_url(draft.path), "", link.url)


async def load_linker(db: Db, progress: OnProgress = silent, *, site: str | None = None) -> Linker:
    """Return the linker for a database that `index` or `crawl` filled.

    If the pages have changed, it is first trained on them again, which is reported to `progress`.
    `site` is the kind of site that the pages belong to, such as "hugo". By default it is recognised.
    """
    async with Store(db) as store, store.transaction():
        linker, files = await current_linker(store, progress, site)
    if files:
        await save_if_free(db, "linker", files)
    return linker


async def current_linker(
    store: Store, progress: OnProgress, site: str | None = None
) -> tuple[Linker, dict[str, bytes]]:
    """The linker, and if it had to be trained, the files to save."""
    urls = await store.pages.urls()
    if not urls:
        raise EmptyStoreError(store.location)
    # Not the corpus's own model: that fits its pages better than any new text, which makes the scores overconfident.
    model = await load_model()
    lookup = await PageLookup.load(store, urls, site)
    key = await current_key(store, CACHE_VERSION, model.fingerprint + lookup.fingerprint)
    files = {}
    if not (trained := from_files(await load_if_fresh(store, "linker", key))):
        index, training = await build_index(store, lookup, model, progress)
        trained = index, train(index, training, progress)
        files = with_key(to_files(*trained), key)
    return Linker(model, *trained, lookup, await store.rejections.all()), files


async def reject(db: Db, linker: Linker, draft: Draft, link: Suggestion, *, everywhere: bool = False) -> None:
    """Stop this linker, and any later one of `db`, from suggesting the link's target for the draft's file.

    With `everywhere`, or if the draft has no file, the target is instead rejected for the link's words in any file.
    """
    rejection = _rejection(draft, link, everywhere)
    async with Store(db) as store:
        await store.rejections.add(rejection)
    linker.rejections.add(rejection)


async def forget_rejections(db: Db) -> int:
    """Delete all of a database's rejections, and return how many there were."""
    async with Store(db) as store:
        return await store.rejections.clear()
