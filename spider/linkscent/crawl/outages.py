"""Tells a site's outage from pages that are really gone.

Responses from one origin that are wrong in the same way form a streak. One that would replace what is stored is held
in the parse queue while its streak lasts. A response that is in order ends the streak, whose responses are accepted.
A long streak is tested on pages from elsewhere on the site, and if they join it, the origin has an outage.
"""

import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from linkscent.core.records import Document, Result
from linkscent.core.urls import origin_of, url_key
from linkscent.crawl.parse_queue import ParsedResponse
from linkscent.crawl.politeness import Backoff
from linkscent.crawl.scope import Scope
from linkscent.store.outages import Outages
from linkscent.text import minhash
from linkscent.text.control_characters import one_line
from linkscent.text.tokens import words

SUSPECT_STREAK, MAX_SUSPECT_STREAK = 5, 80
SUSPECT_FIRST_STREAK = 2  # for an origin that gave pages before, and none in this run
SUSPECT_LOOKALIKES = 12  # for new pages, since sites have many that are alike
QUEUED_PROBES, STORED_PROBES = 3, 2
MAX_OUTAGE_DAYS = 7  # a site that stays so for longer has changed for good
STREAKS_AN_ORIGIN = 2  # its servers may fail in different ways
MAX_ORIGINS = 10_000  # with streaks; in a wider crawl, the oldest are accepted
MAX_NOTICE_CHARACTERS = 2000  # a new page with more text is no maintenance notice
COMPARED_CHARACTERS, COMPARED_LINKS = 20_000, 100
SAME_WORDS = 0.75
_NUMBER_OR_ID = re.compile(r"[0-9a-f]{4,}|\d+[a-z]{0,3}|.*\d[a-z]+\d.*")
_ERROR_URL = re.compile("log-?[io]n|sign-?in|auth|sso|maintenance|unavailable|suspended|offline|error", re.IGNORECASE)


class Appearance(NamedTuple):
    """New pages may just be much alike, so they match only if their titles and links do too."""

    url: str
    title: str
    links: frozenset[str]

    def matches(self, other: "Appearance") -> bool:
        # A notice may link to its own address, and a menu may leave that out.
        return self.title == other.title and self.links ^ other.links <= {self.url, other.url}


@dataclass
class Wording:
    """A page's words, to compare with another's. Most pages differ in appearance, and never need theirs."""

    text: str  # no more than is compared
    url: str

    @classmethod
    def of(cls, text: str, url: str) -> "Wording":
        return cls(text[:COMPARED_CHARACTERS], url)

    @cached_property
    def _signature(self) -> minhash.Signature:
        """A notice may give the time, a request's id, and the address that was asked for."""
        found = set(words(self.text)) - minhash.DATE_WORDS - set(words(unquote(self.url)))
        return minhash.signature_of(word for word in found if not _NUMBER_OR_ID.fullmatch(word))

    def matches(self, other: "Wording") -> bool:
        return minhash.similarity(self._signature, other._signature) >= SAME_WORDS


class Symptom(NamedTuple):
    description: str  # completes "its pages all ..."
    text: Wording | None = None  # if the response is a page
    appearance: Appearance | None = None  # if no page was stored for its URL
    wall: str = ""  # the outcome's detail, if it is a wall

    def matches(self, other: "Symptom") -> bool:
        if self.text is None or other.text is None:
            return self.description == other.description
        same_appearance = not (self.appearance and other.appearance) or self.appearance.matches(other.appearance)
        return same_appearance and self.text.matches(other.text)


def symptom_of(response: ParsedResponse, copies: Sequence[str], scope: Scope) -> Symptom | None:
    """None if the response is plainly in order. `copies` has the texts that are stored for its URL."""
    url, document = response.request.url, response.document
    if response.outcome.result is Result.UNCHANGED:
        return None
    if location := response.location:
        # A site that moves keeps its pages' paths, but so may a login page or a parked domain.
        path = url.partition("?")[0].removeprefix(origin_of(url))
        start = location.partition("?")[0].removesuffix(path)
        names_an_error = _ERROR_URL.search(start.removeprefix(origin_of(url)))
        is_detour = names_an_error or scope.objection_to(response.request, location)
        return redirect_symptom(f"{start}/" if is_detour and start != location.partition("?")[0] else location)
    if not document:
        detail = response.outcome.detail
        return Symptom(f"give no page ({detail})", wall=detail if response.outcome.result is Result.WALL else "")
    text = Wording.of(document.text, url)
    if copies:
        is_familiar = any(copy == document.text or text.matches(Wording.of(copy, url)) for copy in copies)
        return None if is_familiar else Symptom(_describe(document), text)
    if len(document.text) > MAX_NOTICE_CHARACTERS or document.directives.needs_script:
        return None
    links = frozenset(link.url.partition("?")[0] for link in document.links[:COMPARED_LINKS])
    appearance = Appearance(url.partition("?")[0], document.title, links)
    return Symptom(_describe(document), text, appearance)


def redirect_symptom(location: str) -> Symptom:
    """Without the query, in which a login page is told where to return."""
    return Symptom(f"redirect to {location.partition('?')[0]}")


def _describe(document: Document) -> str:
    if not (opening := one_line(document.text[:200])):
        return "are empty"
    return f'show the same text, "{opening[:60]}{"..." if len(opening) > 60 else ""}"'


@dataclass(eq=False)
class _Streak:
    symptom: Symptom
    held: dict[int, str] = field(default_factory=dict)  # URLs, by the numbers of their requests
    recorded: dict[int, str] = field(default_factory=dict)  # first responses, which replace nothing
    urls: set[str] = field(default_factory=set)  # all of those, and where their redirects have led
    probes: list[str] | None = None  # None until it is suspect
    probed_after: int = 0  # the latest request when those were queued
    probed_stored: bool = False

    @property
    def length(self) -> int:
        return len(self.held) + len(self.recorded)

    @property
    def is_lone(self) -> bool:
        """One new response, which is most likely a short page or a redirect that is in order."""
        return len(self.recorded) == 1 and not self.held


class OutageDetector:
    """Call it in a transaction. `release` is given each held response that is accepted, to be processed again."""

    def __init__(self, store: Outages, scope: Scope, backoff: Backoff, release: Callable[[int], None]) -> None:
        self.outages: dict[str, str] = {}  # a message for each origin that is down
        self._store, self._scope, self._backoff, self._release = store, scope, backoff, release
        self._streaks: dict[str, list[_Streak]] = {}  # the one that grew last is last
        self._limits: dict[str, float] = {}  # the length that is suspect, for origins that have shown to be up
        self._grown: set[str] = set()  # the origins whose streaks have grown since the last review
        self._accepted: set[int] = set()
        self._down_before: set[str] | None = None  # in an earlier run

    async def screen(self, responses: Sequence[ParsedResponse]) -> list[ParsedResponse]:
        """Those that are to be recorded now, which leave the parse queue. The others are held there."""
        passed = []
        for response in responses:
            if await self._holds(response):
                await self._store.note_held(response.number, response.outcome)
            else:
                passed.append(response)
        ours = await self._store.queue.remove(it.number for it in passed)  # another worker may have been quicker
        return [response for response in passed if response.number in ours]

    async def review(self) -> None:
        """After a batch has been recorded: test the streaks that have grown suspect, and act on outages."""
        for origin in list(islice(self._streaks, max(len(self._streaks) - MAX_ORIGINS, 0))):
            self._accept(origin)
        grown, self._grown = self._grown, set()
        for origin in sorted(grown):
            for streak in list(self._streaks.get(origin, ())):
                if origin in self.outages:
                    await self._set_aside(origin, streak)
                elif origin in self._streaks and (streak.probes is not None or await self._is_suspect(origin, streak)):
                    await self._probe(origin, streak)

    async def finish(self) -> None:
        """No more responses will come. A streak that was still being tested counts as an outage."""
        for origin, streaks in list(self._streaks.items()):
            if origin not in self.outages:
                tested = next((streak for streak in streaks if streak.probes is not None), None)
                await self._declare(origin, tested) if tested else self._accept(origin)
        await self._store.end(it for it, limit in self._limits.items() if limit < math.inf and it not in self.outages)

    async def discard_held(self) -> None:
        """For responses that an earlier run left, whose URLs are queued again."""
        await self._store.queue.remove(number for own in self._streaks.values() for it in own for number in it.held)
        self._streaks.clear()
        self._limits.clear()

    async def _holds(self, response: ParsedResponse) -> bool:
        request, origin = response.request, origin_of(response.request.url)
        streaks = self._streaks.get(origin, [])
        if response.number in self._accepted:
            self._accepted.remove(response.number)
            return False
        if any(response.number in streak.held for streak in streaks):
            return True
        if self._limits.get(origin) == math.inf or await self._is_neutral(response, streaks):
            return False
        copies = await self._store.texts(request.url) if request.is_revisit and response.document else []
        if not (symptom := symptom_of(response, copies, self._scope)):
            await self._note_healthy(origin, streaks, is_seed=not request.depth)
            return False
        if streak := next((streak for streak in streaks if symptom.matches(streak.symptom)), None):
            streaks.remove(streak)
        elif len(streaks) == STREAKS_AN_ORIGIN:
            await self._note_healthy(origin, streaks[:1], is_seed=not request.depth)
        streak = streak or _Streak(symptom)
        self._streaks.setdefault(origin, []).append(streak)
        self._grown.add(origin)
        # A site's only URL has no other to be compared with.
        is_held = origin in self.outages or (request.is_revisit and await self._store.has_others(origin, request.url))
        (streak.held if is_held else streak.recorded)[response.number] = request.url
        streak.urls.add(request.url)
        return bool(is_held)

    async def _is_neutral(self, response: ParsedResponse, streaks: Sequence[_Streak]) -> bool:
        """Whether it shows neither that the site is up nor that it is down."""
        request, result = response.request, response.outcome.result
        for streak in streaks:
            is_target = request.redirects and request.parent in streak.urls
            if is_target or streak.symptom.description == redirect_symptom(request.url).description:
                streak.urls.add(request.url)  # such as the login page that they all lead to
                if result is Result.WALL:
                    streak.symptom = streak.symptom._replace(wall=response.outcome.detail)
                return True
        if request.is_sitemap and result in (Result.PAGE, Result.UNCHANGED, Result.UNREADABLE):  # often a static file
            return True
        if result is Result.REDIRECT and url_key(response.location) == url_key(request.url):
            return True
        if not request.is_revisit or result in (Result.PAGE, Result.UNCHANGED):
            return False
        before = await self._store.frontier.get(request.url)  # it may have given no page last time either
        return not before or (not before.relevance and (not response.location or before.redirect == response.location))

    async def _note_healthy(self, origin: str, ended: Sequence[_Streak], is_seed: bool) -> None:
        was_down = self.outages.pop(origin, None) is not None
        limit = self._limits.get(origin, SUSPECT_STREAK)
        if not was_down and any(streak.probes is not None for streak in ended):
            limit = min(2 * limit, MAX_SUSPECT_STREAK)  # a site with many dead links isn't tested over and over
        self._limits[origin] = limit
        self._accept(origin, ended)
        if was_down:
            self._backoff.resume(origin)
        if self._down_before is None:
            self._down_before = await self._store.origins()
        # A home page is often served from a cache while the rest is down.
        if not is_seed and (was_down or origin in self._down_before):
            self._down_before.discard(origin)
            await self._store.end([origin])

    def _accept(self, origin: str, ended: Sequence[_Streak] | None = None) -> None:
        """By default, all of the origin's streaks."""
        streaks = self._streaks.pop(origin, [])
        for streak in streaks:
            if ended is None or streak in ended:
                self._accepted.update(streak.held)
                for number in streak.held:
                    self._release(number)
            else:
                self._streaks.setdefault(origin, []).append(streak)

    async def _is_suspect(self, origin: str, streak: _Streak) -> bool:
        if origin in self._limits or any(other.is_lone for other in self._streaks[origin]):
            lookalikes = SUSPECT_LOOKALIKES if streak.symptom.appearance and not streak.held else 0
            return streak.length >= max(self._limits.get(origin, SUSPECT_STREAK), lookalikes)
        if not SUSPECT_FIRST_STREAK <= streak.length < SUSPECT_STREAK:
            return streak.length >= SUSPECT_STREAK
        return bool(streak.held) or await self._store.has_pages(origin, but=self._urls(origin))

    async def _probe(self, origin: str, streak: _Streak) -> None:
        """First with URLs that were to be requested anyway, then with pages that are known to have been good."""
        store = self._store
        if streak.probes is None:
            streak.probes = await store.queued_probes(origin, QUEUED_PROBES, but=self._urls(origin))
            streak.probes += await store.unvisited_target(streak.recorded.values())  # which may be a wall
            streak.probed_after = await store.expedite(streak.probes)
        if await store.any_unanswered(streak.probes, streak.probed_after):
            return
        if not streak.probed_stored:
            streak.probed_stored = True
            streak.probes = await store.stored_probes(origin, STORED_PROBES, but=self._urls(origin))
            streak.probed_after = await store.expedite(streak.probes)
            if streak.probes:
                return
        await self._declare(origin, streak)

    def _urls(self, origin: str) -> set[str]:
        """Those of the streaks that are more than one response."""
        return {url for streak in self._streaks[origin] if streak.length > 1 for url in streak.urls}

    async def _declare(self, origin: str, streak: _Streak) -> None:
        if time.time() - await self._store.begin(origin) > MAX_OUTAGE_DAYS * 24 * 3600:
            self._limits[origin] = math.inf
            self._accept(origin)
            return
        self._accept(origin, [other for other in self._streaks[origin] if other.is_lone])
        cause = streak.symptom.wall or f"it seems to be down, since its pages all {streak.symptom.description}"
        self.outages[origin] = f"{cause}. Nothing was lost, and a later run asks again"
        for one in self._streaks[origin]:
            await self._set_aside(origin, one)

    async def _set_aside(self, origin: str, streak: _Streak) -> None:
        if streak.length:
            note = (
                streak.symptom.wall or f"its site seemed to be down, since its pages all {streak.symptom.description}"
            )
            await self._store.set_aside(streak.held, streak.recorded, note)
            streak.held, streak.recorded = {}, {}
            self._backoff.give_up(origin, self.outages[origin])
