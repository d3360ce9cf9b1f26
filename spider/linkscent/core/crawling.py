"""Plain records of a crawl: what is queued, what came of a request, and what was found."""

from dataclasses import dataclass
from enum import StrEnum

ON_TOPIC = 0.5  # the score from which a page counts as on topic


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
class Evidence:
    """What the links to a URL say of it, averaged over the pages that they are on."""

    pages: int = 0
    point: bytes = b""  # its few largest factors, packed
    words: float = 0
    parts: tuple[float, ...] = ()  # what the policy made of them; the priority is their sum


@dataclass(frozen=True, slots=True)
class Lead:
    """A URL in the frontier, and how the crawl came to it."""

    url: str
    priority: float
    evidence: Evidence = Evidence()
    parent: str | None = None  # None for a seed
    anchor: str = ""
    depth: int = 0
    redirects: int = 0  # how many in a row led here
    attempts: int = 0


@dataclass(frozen=True, slots=True)
class Relevance:
    """How well a page fits the phrase."""

    score: float  # 0 to 1, from the other two
    topic: float  # closeness to the target point
    words: float  # cosine with the phrase's words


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
