"""Tells a site's bad hour from pages that are really gone.

Answers from one origin that are wrong in the same way form a streak. An answer that would replace what is stored
is held in the inbox while its streak lasts. Any other answer from the origin ends the streak, which is then believed.
A long streak is tested on pages from elsewhere on the site, and if they join it, the origin has an outage.
"""

import math
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from linkscent.core.records import Document, Result
from linkscent.core.urls import origin_of, url_key
from linkscent.crawl.ledger import Answer
from linkscent.crawl.politeness import Backoff
from linkscent.store import Store
from linkscent.text.cleanup import one_line
from linkscent.text.minhash import overlap, sketch
from linkscent.text.tokens import words

SUSPECT_STREAK, MAX_SUSPECT_STREAK = 5, 80
SUSPECT_FIRST_STREAK = 2  # for an origin that gave pages before, and none in this run
SUSPECT_LOOKALIKES = 12  # for new pages, since sites have many that are alike
QUEUED_PROBES, STORED_PROBES = 3, 2
MAX_OUTAGE_DAYS = 7  # a site that stays so for longer has changed for good
MAX_NOTICE_CHARACTERS = 2000  # a new page with more text is no maintenance notice
COMPARED_CHARACTERS = 20_000
SAME_WORDS = 0.75
MAX_STREAKS = 10_000  # in a crawl of more origins, the oldest are believed


class Symptom(NamedTuple):
    """The way in which an answer may be wrong."""

    description: str  # completes "its pages all ..."
    words: Sequence[int] | None = None  # a sketch of the text, if the answer is a page
    layout: int | None = None  # of a new page's title and links, since new pages may just be much alike

    def matches(self, other: "Symptom") -> bool:
        if self.words is None or other.words is None:
            return self.description == other.description
        same_layout = None in (self.layout, other.layout) or self.layout == other.layout
        return same_layout and overlap(self.words, other.words) >= SAME_WORDS


@dataclass
class _Streak:
    symptom: Symptom
    held: dict[int, str] = field(default_factory=dict)  # the URL of each request
    settled: dict[int, str] = field(default_factory=dict)  # first answers, which cost nothing that is stored
    redirects: set[str] = field(default_factory=set)  # the URLs that its redirects have led to
    probes: list[str] | None = None  # None until it is suspect
    probed_after: int = 0  # the latest request when those were queued
    probed_stored: bool = False
    is_outage: bool = False

    @property
    def urls(self) -> set[str]:
        return {*self.held.values(), *self.settled.values()}


class OutageDetector:
    """Call it in a transaction, with each origin's answers in the order they came."""

    def __init__(self, store: Store, backoff: Backoff) -> None:
        self.outages: dict[str, str] = {}  # a message for each origin that is down
        self._store, self._backoff = store, backoff
        self._streaks: dict[str, _Streak] = {}
        self._limits: dict[str, float] = {}  # the streak that is suspect, for origins that have shown to be up
        self._grown: set[str] = set()  # the origins whose streaks have grown since the last review
        self._believed: set[int] = set()
        self._released: list[int] = []
        self._earlier: set[str] | None = None  # origins that were down in an earlier run

    async def holds(self, answer: Answer) -> bool:
        """Whether the answer must stay in the inbox, unsettled."""
        lead, origin = answer.lead, origin_of(answer.lead.url)
        streak = self._streaks.get(origin)
        if answer.request in self._believed:
            self._believed.remove(answer.request)
            return False
        if streak and answer.request in streak.held:
            return True
        if await self._says_nothing(answer, streak):
            return False
        symptom = await self._symptom(answer)
        if not (streak and symptom and symptom.matches(streak.symptom)):
            if streak or not symptom:
                await self._note_healthy(origin, is_seed=not lead.depth)
            if not symptom or self._limits.get(origin) == math.inf:
                return False
            streak = self._streaks[origin] = _Streak(symptom)
        self._grown.add(origin)
        is_held = streak.is_outage or (bool(lead.again) and await self._can_be_tested(origin, lead.url))
        (streak.held if is_held else streak.settled)[answer.request] = lead.url
        return is_held

    async def review(self) -> None:
        """After a batch has been settled: test the streaks that have grown suspect, and act on outages."""
        grown, self._grown = self._grown, set()
        for origin in list(islice(self._streaks, max(len(self._streaks) - MAX_STREAKS, 0))):
            self._believe(origin)
        for origin in sorted(grown & self._streaks.keys()):
            if (streak := self._streaks[origin]).is_outage:
                await self._set_aside(origin, streak)
            elif streak.probes is not None or await self._is_suspect(origin, streak):
                await self._probe(origin, streak)

    async def finish(self) -> None:
        """No more answers will come. A streak that was still being tested counts as an outage."""
        for origin, streak in list(self._streaks.items()):
            if streak.probes is None:
                self._believe(origin)
            elif not streak.is_outage:
                await self._declare(origin, streak)
        await self._store.outages.end(self._limits.keys() - self.outages.keys() - self._lasting())

    async def discard_held(self) -> None:
        """For answers that an earlier run left, whose URLs are queued again."""
        await self._store.inbox.remove(request for streak in self._streaks.values() for request in streak.held)
        self._streaks.clear()
        self._limits.clear()

    def released(self) -> list[int]:
        """The requests whose held answers are now believed, and are to be read again."""
        released, self._released = self._released, []
        return released

    async def _can_be_tested(self, origin: str, url: str) -> bool:
        """A site's only URL has no other to be compared with."""
        store = self._store
        return bool(await store.frontier.queued_origins([origin])) or await store.outages.has_pages(origin, but=[url])

    def _lasting(self) -> set[str]:
        return {origin for origin, limit in self._limits.items() if limit == math.inf}

    async def _says_nothing(self, answer: Answer, streak: _Streak | None) -> bool:
        """Neither that the site is up nor that it is down."""
        lead, result = answer.lead, answer.outcome.result
        if streak and lead.redirects and (lead.parent in streak.urls or lead.parent in streak.redirects):
            streak.redirects.add(lead.url)
            return True
        if streak and streak.symptom.description == _redirect_symptom(lead.url).description:  # the login page itself
            return True
        if lead.sitemap and result in (Result.PAGE, Result.UNCHANGED, Result.UNREADABLE):  # often a static file
            return True
        if result is Result.REDIRECT and url_key(answer.location) == url_key(lead.url):
            return True
        if not lead.again or result in (Result.PAGE, Result.UNCHANGED):
            return False
        # A URL that gave no page last time either.
        entry = (await self._store.frontier.entries([lead.url]))[lead.url]
        return not entry.relevance and (result is not Result.REDIRECT or entry.redirect == answer.location)

    async def _symptom(self, answer: Answer) -> Symptom | None:
        lead, document = answer.lead, answer.document
        if answer.outcome.result is Result.UNCHANGED:
            return None
        if answer.outcome.result is Result.REDIRECT:
            return _redirect_symptom(answer.location)
        if not document:
            return Symptom(f"give no page ({answer.outcome.detail})")
        if lead.again and (old := await self._store.pages.text(lead.url)):
            new = _words(document.text, lead.url)
            return None if overlap(_words(old, lead.url), new) >= SAME_WORDS else Symptom(_shown(document), new)
        if len(document.text) > MAX_NOTICE_CHARACTERS or document.directives.needs_script:
            return None
        links = sorted({link.url.partition("?")[0] for link in document.links} - {lead.url.partition("?")[0]})
        layout = zlib.crc32(repr([document.title, links]).encode())
        return Symptom(_shown(document), _words(document.text, lead.url), layout)

    async def _note_healthy(self, origin: str, is_seed: bool) -> None:
        streak = self._streaks.get(origin)
        limit = self._limits.get(origin, SUSPECT_STREAK)
        if streak and streak.probes is not None and not streak.is_outage:
            limit = min(2 * limit, MAX_SUSPECT_STREAK)  # a site with many dead links isn't tested over and over
        self._limits[origin] = limit
        if streak:
            self._believe(origin)
            self.outages.pop(origin, None)
        if self._earlier is None:
            self._earlier = await self._store.outages.origins()
        # A home page is often served from a cache while the rest is down.
        if not is_seed and (origin in self._earlier or (streak and streak.is_outage)):
            self._earlier.discard(origin)
            await self._store.outages.end([origin])

    def _believe(self, origin: str) -> None:
        held = self._streaks.pop(origin).held
        self._believed.update(held)
        self._released += held

    async def _is_suspect(self, origin: str, streak: _Streak) -> bool:
        length = len(streak.held) + len(streak.settled)
        if origin in self._limits:
            are_new_pages = streak.symptom.layout is not None and not streak.held
            return length >= max(self._limits[origin], SUSPECT_LOOKALIKES * are_new_pages)
        if not SUSPECT_FIRST_STREAK <= length < SUSPECT_STREAK:
            return length >= SUSPECT_STREAK
        return bool(streak.held) or await self._store.outages.has_pages(origin, but=streak.urls | streak.redirects)

    async def _probe(self, origin: str, streak: _Streak) -> None:
        """First with URLs that were to be requested anyway, then with pages that are known to have been good."""
        outages = self._store.outages
        if streak.probes is None:
            streak.probes = await outages.queued_probes(origin, QUEUED_PROBES, but=streak.redirects)
            streak.probed_after = await outages.expedite(streak.probes)
        if await outages.any_unanswered(streak.probes, streak.probed_after):
            return
        if not streak.probed_stored:
            streak.probed_stored = True
            streak.probes = await outages.stored_probes(origin, STORED_PROBES, but=streak.urls | streak.redirects)
            streak.probed_after = await outages.expedite(streak.probes)
            if streak.probes:
                return
        await self._declare(origin, streak)

    async def _declare(self, origin: str, streak: _Streak) -> None:
        if time.time() - await self._store.outages.begin(origin) > MAX_OUTAGE_DAYS * 24 * 3600:
            self._limits[origin] = math.inf
            self._believe(origin)
            return
        streak.is_outage = True
        self.outages[origin] = (
            f"it seems to be down, since its pages all {streak.symptom.description}."
            " What is stored was kept, and a later run asks again"
        )
        await self._set_aside(origin, streak)

    async def _set_aside(self, origin: str, streak: _Streak) -> None:
        if not streak.held and not streak.settled:
            return
        note = f"its site seemed to be down, since its pages all {streak.symptom.description}"
        await self._store.outages.disbelieve([*streak.held, *streak.settled], note)
        for request in await self._store.inbox.remove(streak.held):
            await self._store.frontier.defer(streak.held[request], request, note)
        await self._store.outages.mark_for_undoing(streak.settled.values(), note)
        streak.redirects |= streak.urls
        streak.held, streak.settled = {}, {}
        self._backoff.give_up(origin, self.outages[origin])


def _redirect_symptom(location: str) -> Symptom:
    """Without the query, in which a login page is told where to return."""
    return Symptom(f"redirect to {location.partition('?')[0]}")


def _words(text: str, url: str) -> list[int]:
    """A notice may give the time, and the address that was asked for."""
    echoed = set(words(unquote(url)))
    return sketch(word for word in words(text[:COMPARED_CHARACTERS]) if not word.isdigit() and word not in echoed)


def _shown(document: Document) -> str:
    opening = one_line(document.text[:200])
    return f'show the same text, "{opening[:60]}{"..." * (len(opening) > 60)}"' if opening else "are empty"
