"""The ways in which a response may be wrong, so that those of one outage can be matched with each other."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from linkscent.core.records import Document, Result
from linkscent.core.urls import origin_of
from linkscent.crawl.response_parser import ParsedResponse
from linkscent.crawl.scope import Scope
from linkscent.text import minhash
from linkscent.text.cleanup import one_line
from linkscent.text.tokens import words

MAX_NOTICE_CHARACTERS = 2000  # a new page with more text is no maintenance notice
COMPARED_CHARACTERS, COMPARED_LINKS = 20_000, 100
SAME_WORDS = 0.75
_NUMBER_OR_ID = re.compile(r"[0-9a-f]{4,}|\d+[a-z]{0,3}|.*\d[a-z]+\d.*")
_WALL = re.compile("log-?[io]n|sign-?in|auth|sso|maintenance|unavailable|suspended|offline|error", re.IGNORECASE)


class Layout(NamedTuple):
    """New pages may just be much alike, so they match only if their titles and links do too."""

    url: str
    title: str
    links: frozenset[str]

    def matches(self, other: "Layout") -> bool:
        # A notice may link to its own address, and a menu may leave that out.
        return self.title == other.title and self.links ^ other.links <= {self.url, other.url}


class Symptom(NamedTuple):
    description: str  # completes "its pages all ..."
    text: minhash.Signature | None = None  # if the response is a page
    layout: Layout | None = None  # if no page was stored for its URL

    def matches(self, other: "Symptom") -> bool:
        if self.text is None or other.text is None:
            return self.description == other.description
        same_layout = not (self.layout and other.layout) or self.layout.matches(other.layout)
        return same_layout and minhash.similarity(self.text, other.text) >= SAME_WORDS


def symptom_of(response: ParsedResponse, copies: Sequence[str], scope: Scope) -> Symptom | None:
    """None if the response is plainly in order. `copies` has the texts that are stored for its URL."""
    url, document = response.request.url, response.document
    if response.outcome.result is Result.UNCHANGED:
        return None
    if location := response.location:
        # A site that moves keeps its pages' paths, but so may a login page or a parked domain.
        path = url.partition("?")[0].removeprefix(origin_of(url))
        start = location.partition("?")[0].removesuffix(path)
        is_wall = scope.objection_to(response.request, location) or _WALL.search(start.removeprefix(origin_of(url)))
        return redirect_symptom(f"{start}/" if is_wall and start != location.partition("?")[0] else location)
    if not document:
        return Symptom(f"give no page ({response.outcome.detail})")
    if copies:
        text = _signature(document.text, url)
        is_familiar = any(minhash.similarity(_signature(copy, url), text) >= SAME_WORDS for copy in copies)
        return None if is_familiar else Symptom(_describe(document), text)
    if len(document.text) > MAX_NOTICE_CHARACTERS or document.directives.needs_script:
        return None
    links = frozenset(link.url.partition("?")[0] for link in document.links[:COMPARED_LINKS])
    layout = Layout(url.partition("?")[0], document.title, links)
    return Symptom(_describe(document), _signature(document.text, url), layout)


def redirect_symptom(location: str) -> Symptom:
    """Without the query, in which a login page is told where to return."""
    return Symptom(f"redirect to {location.partition('?')[0]}")


def _signature(text: str, url: str) -> minhash.Signature:
    """A notice may give the time, a request's id, and the address that was asked for."""
    found = set(words(text[:COMPARED_CHARACTERS])) - minhash.DATE_WORDS - set(words(unquote(url)))
    return minhash.signature_of(word for word in found if not _NUMBER_OR_ID.fullmatch(word))


def _describe(document: Document) -> str:
    if not (opening := one_line(document.text[:200])):
        return "are empty"
    return f'show the same text, "{opening[:60]}{"..." if len(opening) > 60 else ""}"'
