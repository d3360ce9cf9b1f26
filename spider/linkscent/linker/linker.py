"""`Linker`, which chooses the links for a draft, and the functions that load one from a database."""

import math
import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from linkscent.core.arrays import Flags, Floats, Ints
from linkscent.core.database_url import Db
from linkscent.core.errors import SettingsError
from linkscent.core.records import OnProgress, silent
from linkscent.core.settings import LinkSettings
from linkscent.core.urls import file_url, path_of, resolve
from linkscent.corpus.models import bundled_model, save_if_free
from linkscent.linker.added_links import added_keys, remember_added
from linkscent.linker.anchor_index import ANY_FORM, usage_column
from linkscent.linker.anchors import edge_odds, find_spans
from linkscent.linker.candidates import argmax_by_group
from linkscent.linker.draft import Draft, Suggestion
from linkscent.linker.edits import add_links
from linkscent.linker.mentions import phrase_key
from linkscent.linker.model import Candidates, LinkModel, as_matrix, find_candidates
from linkscent.linker.passages import AnalysedText, part_at
from linkscent.linker.sites.addresses import AddressWriter
from linkscent.linker.sites.page_lookup import PageLookup
from linkscent.linker.sites.publication import Publication, PublicationFilter
from linkscent.linker.source import Corpus, Source
from linkscent.linker.updates import learn
from linkscent.model.factor_model import Model
from linkscent.model.segmenter import segment_text
from linkscent.store import Store
from linkscent.store.feedback import Rejection

FURTHER_THRESHOLD = 0.25  # of the threshold for links, since few pages are linked without being named
FURTHER_PER_SEGMENT = 2
# The probability from which a name of several words, or of one, may carry its page's link.
WEAKEST_PHRASE, WEAKEST_WORD = 0.15, 0.35
SPANS_TRIED = 3
_INNER_DOT = re.compile(r"(?<=\w)\.[a-z\d]")  # as in 1.42.0 and os.path, of which a part names nothing

Target = tuple[int, str]  # a page and its section


@dataclass
class _DraftState:
    draft: Draft
    base: str  # the URL that its relative links start from; for standard input, the current folder's
    source: Source
    linked: set[Target]
    status: Publication
    wanted: set[int] | None  # the only pages to link to
    taken: bytearray  # 1 for each character of its prose that has been given a link


class _Place(NamedTuple):
    """Some words of the draft's prose, and what they could link to."""

    start: int
    end: int
    target: Target


class Linker:
    """Suggests links from documents to the pages of one database. Get one from `load_linker`.

    Attributes:
        missing: The URLs of files that would have been linked to, but were moved or deleted after indexing.
        unpublished: The URLs of files that got no link because they aren't published.
    """

    def __init__(self, corpus: Corpus, link_model: LinkModel, lookup: PageLookup, rejections: set[Rejection]) -> None:
        self.index, self.link_model, self.rejections = corpus.index, link_model, rejections
        self.missing: set[str] = set()
        self.unpublished: set[str] = set()
        self._lookup = lookup
        self._publication = PublicationFilter(lookup, corpus.index.usage.links)
        self._addresses = AddressWriter(lookup)
        self._corpus = corpus

    @property
    def model(self) -> Model:
        """The bundled English model, which cuts a draft into segments."""
        return bundled_model()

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
        may_link = partial(self._may_link, state)
        if not (found := find_candidates(state.source, partial(may_link, report=True), may_link)):
            return []
        by_name, by_target = self.link_model.probabilities(found)
        limit = None
        if settings.density is not None:
            limit = max(math.ceil(settings.density * len(prose.text.split()) / 100) - prose.links_in_text, 0)
        links = list(islice(self._inline_links(state, found, by_name, by_target, settings.threshold), limit))
        if settings.further_reading and prose.block_ends and not prose.has_further_reading:
            links += self._further_reading(state, found, by_target, FURTHER_THRESHOLD * settings.threshold)
        return sorted(links, key=lambda link: (link.start, -link.score))

    def _analyse(self, draft: Draft, to: Collection[str] | None) -> _DraftState:
        prose, pages = draft.prose, self.index.pages
        is_body = np.ones(len(prose.text) + 1, bool)
        for start, end in prose.headings:
            is_body[start:end] = False
        text = AnalysedText(prose.text, is_body, self.index.finder, self.index.space)

        file = file_url(draft.location)
        base = _base_url(file, prose.base)
        bases = {base}
        own_pages = set(self._corpus.copies_of(text).tolist())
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
        odds = edge_odds(self.link_model.edges[text.buckets])
        source = Source(self._corpus, text, own, own_pages, file, odds)
        return _DraftState(draft, base, source, linked, status, wanted, bytearray(len(prose.text)))

    def _page_at(self, url: str) -> int:
        if (page := self._lookup.page_at(url)) is None:
            raise SettingsError(f"{url} isn't a page of the database, so nothing can be linked to it.")
        return page

    def _inline_links(
        self, state: _DraftState, found: Candidates, by_name: Floats, by_target: Floats, threshold: float
    ) -> Iterator[Suggestion]:
        """The best first. A page's first link has the page's probability, and one to another section has its name's."""
        winners = argmax_by_group(by_name, found.groups)
        winners = winners[np.argsort(-by_name[winners], kind="stable")]
        names_of: dict[int, list[int]] = {}  # for each target, likeliest first
        weakest = np.where(found.name_table.column("several words"), WEAKEST_PHRASE, WEAKEST_WORD)
        for name in winners[by_name[winners] >= np.minimum(weakest[winners], threshold)].tolist():
            names_of.setdefault(int(found.rows[name]), []).append(name)
        linked = {page for page, _ in state.linked}
        proposals: list[tuple[float, Iterator[_Place]]] = []
        for row in np.flatnonzero(by_target >= threshold).tolist():
            names = names_of.get(row, [])
            if found.targets.pages[row] not in linked:
                named = (place for name in names for place in self._mentions(state, found, name))
                proposals.append((by_target[row], chain(named, self._descriptions(state, found, row))))
            strong = [name for name in names if by_name[name] >= threshold]
            proposals += [(min(by_name[it], by_target[row]), self._mentions(state, found, it)) for it in strong]
        for score, places in sorted(proposals, key=lambda proposal: -proposal[0]):
            if link := self._first_free(state, places, float(score)):
                yield link

    def _mentions(self, state: _DraftState, found: Candidates, name: int) -> Iterator[_Place]:
        assert found.names
        senses, sense, stats = self.index.senses, found.names.senses[name], found.names.stats
        target = int(senses.pages[sense]), senses.sections[sense]
        text, mentions = state.source.text.text, stats.mentions
        # Words that the author has linked elsewhere in this text mean something else.
        column = usage_column(mentions.phrases[found.names.first[[name]]], ANY_FORM)
        if state.draft.prose.links_in_text and state.source.own(self.index.usage.linked, column).any():
            return
        for at in stats.suitable_of(found.groups[name]):
            start, end = int(mentions.starts[at]), int(mentions.ends[at])
            if not (_INNER_DOT.match(text, end) or _INNER_DOT.match(text, start - 1)):
                is_open = text.count("(", start, end) > text.count(")", start, end) and text.startswith(")", end)
                yield _Place(start, end + is_open, target)

    def _descriptions(self, state: _DraftState, found: Candidates, row: int) -> Iterator[_Place]:
        """The likeliest words to carry a link to a page that the text doesn't name."""
        if spans := find_spans(state.source, found.targets, row):
            scores = self.link_model.spans.probabilities(as_matrix(spans.features), np.zeros_like(spans.starts))
            order = np.argsort(-scores, kind="stable")
            for at in order[spans.is_whole[order]][:SPANS_TRIED]:
                yield _Place(int(spans.starts[at]), int(spans.ends[at]), (int(found.targets.pages[row]), ""))

    def _first_free(self, state: _DraftState, places: Iterable[_Place], score: float) -> Suggestion | None:
        for start, end, target in places:
            if self._section_key(target) in state.linked or self._overlaps_rejection(state, target, start, end):
                return None
            if 1 not in state.taken[start:end] and (span := state.draft.prose.linkable_span(start, end)):
                if link := self._accept(state, span, target, score):
                    state.taken[start:end] = b"\1" * (end - start)
                return link
        return None

    def _further_reading(
        self, state: _DraftState, found: Candidates, scores: Floats, threshold: float
    ) -> Iterator[Suggestion]:
        """List each page that the text doesn't name after the segment that fits it best."""
        prose, targets = state.draft.prose, found.targets
        starts = segment_text(prose.text, self.model, [start for start, _ in prose.headings]).starts
        segments = part_at(starts, state.source.text.sentences[targets.places[:, 0]])
        segment_ends = [*starts[1:].tolist(), len(prose.text)]
        is_open = ~np.isin(targets.pages, [*targets.pages[found.rows], *(page for page, _ in state.linked)])
        rows = np.flatnonzero(is_open & (scores >= threshold))
        offered = Counter[int]()
        for row in rows[np.argsort(-scores[rows], kind="stable")]:
            segment, target = segments[row], (int(targets.pages[row]), "")
            block = min(bisect_right(prose.block_ends, (segment_ends[segment], -1)), len(prose.block_ends) - 1)
            _, offset = prose.block_ends[block]
            wanted = offered[segment] < FURTHER_PER_SEGMENT
            if wanted and (link := self._accept(state, (offset, offset), target, float(scores[row]))):
                offered[segment] += 1
                yield link

    def _accept(self, state: _DraftState, span: tuple[int, int], target: Target, score: float) -> Suggestion | None:
        """Make the link and mark its target as linked, unless that is gone, or the user rejected it."""
        (page, fragment), (start, end) = target, span
        url, title = self.index.pages.urls[page], self.index.pages.titles[page]
        if state.wanted is not None and page not in state.wanted:
            return None
        if url.startswith("file:") and not os.path.exists(path_of(url)):  # noqa: PTH110 - Path.exists may raise
            self.missing.add(url)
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

    def _may_link(self, state: _DraftState, pages: Ints, report: bool = False) -> Flags:
        others = set(pages.tolist()).difference(state.source.copies)
        others = {page for page in others if self._publication.can_reach(state.status, page)}
        withheld = {page for page in others if not self._publication.is_published_for(state.status, page)}
        if report:
            self.unpublished.update(self._lookup.files[page] for page in withheld)
        return np.isin(pages, list(others - withheld))

    def _overlaps_rejection(self, state: _DraftState, target: Target, start: int, end: int) -> bool:
        """A link that was rejected on "field vole" must not come back there on "vole"."""
        url, mentions = self._url(target), state.source.text.mentions
        rejected = {self.index.finder.number(it.anchor) for it in self.rejections if it.url == url and it.anchor}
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

    If the pages have changed, it is first brought up to date, as by `index`, which is reported to `progress`.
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
    """The linker, and if it had to be brought up to date, the files to save."""
    lookup, index, link_model, files = await learn(store, progress, site)
    return Linker(Corpus(index, lookup.locations), link_model, lookup, await store.rejections.all()), files


async def save_links(db: Db, draft: Draft, links: Iterable[Suggestion], *, wiki_links: bool = False) -> None:
    """Write the links into the draft's file, as `link --in-place` does, and note them in `db`.

    The linker then doesn't learn from them, so linking again adds nothing. `wiki_links` is as in `add_links`.
    """
    if links := list(links):
        draft.save(add_links(draft, links, wiki_links=wiki_links))
        await remember_added(db, added_keys(draft, links))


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
