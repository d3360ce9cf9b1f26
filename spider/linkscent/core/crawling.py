"""Plain records of a crawl: what is queued, what came of a request, and what was found."""

from dataclasses import dataclass
from enum import StrEnum

ON_TOPIC = 0.5  # the score from which a page counts as on topic
MAX_PRIORITY, SEED_PRIORITY = 1e9, 1e12


class Result(StrEnum):
    """What came of one request."""

    PAGE = "page"
    REDIRECT = "redirect"
    REJECTED = "rejected"  # a status such as 403 or 404
    SKIPPED = "skipped"  # a type of content that isn't read
    UNREADABLE = "unreadable"  # too large, too slow, binary, or too costly to parse
    FAILED = "failed"  # no answer, 429 or 5xx: worth another try
    REFUSED = "refused"  # stopped by the address guard
    INTERRUPTED = "interrupted"  # sent, and the crawl stopped before the answer was stored


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Result
    status: int | None = None
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Lead:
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

    @property
    def on_topic(self) -> bool:
        return self.score is not None and self.score >= ON_TOPIC
