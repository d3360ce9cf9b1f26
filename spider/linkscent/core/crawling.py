"""Plain records of a crawl: what is queued, what came of a request, and what was found."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

ON_TOPIC = 0.5  # the score from which a page counts as on topic
MAX_PRIORITY, SEED_PRIORITY, EXAMPLE_PRIORITY = 1e9, 1e12, 1e15
LAST_PRIORITY = -1e12  # for sitemaps that await their turn
MAX_REDIRECTS = 8


class Result(StrEnum):
    """What came of one request."""

    PAGE = "page"
    LISTING = "listing"  # a sitemap, or a page marked noindex: only its links are kept
    UNCHANGED = "unchanged"  # in a refresh
    REDIRECT = "redirect"
    REJECTED = "rejected"  # a status such as 403 or 404
    SKIPPED = "skipped"  # a type of content that isn't read
    UNREADABLE = "unreadable"  # too large, too slow, binary, or too costly to parse
    FAILED = "failed"  # no answer, 429 or 5xx: worth another try
    REFUSED = "refused"  # stopped by the address guard
    OUTAGE = "outage"  # answered as the whole site was at the time, and so not believed
    INTERRUPTED = "interrupted"  # sent, and the crawl stopped before the answer was stored


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Result
    status: int | None = None
    detail: str = ""


class Lead(NamedTuple):
    """A URL in the frontier, and how the crawl came to it."""

    url: str
    priority: float
    clue: bytes = b""  # what the links to it say; empty for a seed
    parts: tuple[float, ...] = ()  # what the policy made of that; the priority is their sum
    parent: str | None = None  # None for a seed
    anchor: str = ""
    depth: int = 0
    redirects: int = 0  # how many in a row led here
    attempts: int = 0
    sitemap: bool = False
    spelling: str = ""  # what to request, if a user or a redirect spelt it otherwise than `url`
    again: bool = False  # it was read before, and a refresh has queued it


@dataclass(frozen=True, slots=True)
class Relevance:
    """How well a page fits the phrase."""

    score: float  # the chance that it is on topic
    topic: float  # closeness to the target point
    words: float  # match with the phrase's words
    meaning: float | None  # cosine of its opening with the phrase, if a sentence encoder was used


@dataclass(frozen=True, slots=True)
class Page:
    """A stored page. `score` is None for one that was indexed, not crawled."""

    url: str
    title: str
    text: str
    score: float | None
    _find_passage: Callable[[str], str] = field(repr=False, compare=False)

    @property
    def passage(self) -> str:
        """The few sentences that say most about the phrase."""
        return self._find_passage(self.text)

    @property
    def on_topic(self) -> bool:
        return self.score is not None and self.score >= ON_TOPIC
