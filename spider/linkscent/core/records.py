"""The plain records that pass between layers: pages, requests, feedback and reports of progress."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

MAX_PAGE_BYTES, MAX_SITEMAP_BYTES = 10 * 2**20, 50 * 2**20
TOO_LARGE = f"it is over the limit of {MAX_PAGE_BYTES >> 20} MB a page"

HTML, MARKDOWN, PLAIN = "text/html", "text/markdown", "text/plain"
XHTML, PDF = "application/xhtml+xml", "application/pdf"
_KINDS = {"": HTML, HTML: HTML, XHTML: HTML, MARKDOWN: MARKDOWN, PLAIN: PLAIN, PDF: PDF, "application/x-pdf": PDF}

SITEMAP_ANCHOR = "\tsitemap"  # marks a link to a sitemap. No parsed anchor starts with a tab.
AGENT = "linkscent"
NO_PROXY = "none"  # as the proxy, it turns off the environment's proxy variables
# The response headers that are stored. The rest, cookies among them, never reach the database.
KEPT_HEADERS = ("etag", "last-modified", "content-language", "link", "refresh", "x-robots-tag")
GIVEN_FIELDS = ("date", "author", "language", "description", "fetched")  # which a source may give with a body
RENDERED_BY = "x-rendered-by"  # a header of our own, on a page whose body is what its scripts made
Headers = tuple[tuple[str, str], ...]  # with names in lower case

# How a long job reports progress: the stage's name, the steps done, and the steps there will be if that is known.
OnProgress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """An `OnProgress` that shows nothing."""


def media_kind(content_type: str) -> str | None:
    """HTML, MARKDOWN, PLAIN or PDF for a Content-Type header, or None for a type that isn't read."""
    return _KINDS.get(content_type.partition(";")[0].partition(",")[0].strip().lower())


@dataclass(frozen=True, slots=True)
class RawPage:
    """A page as it was read or received."""

    url: str
    body: bytes
    content_type: str = HTML
    title: str = ""  # a JSONL row's own, or a file's name, which stands in when the body names none
    root: str = ""  # for a page from a folder, the URL that links beginning with "/" start from
    file: str = ""  # and the file's own URL, which differs from `url` if the folder is published
    headers: Headers = ()
    given: Headers = ()  # those of GIVEN_FIELDS that its JSONL row or WARC record has


class Link(NamedTuple):
    url: str  # absolute, without its fragment unless that is a route
    fragment: str
    anchor: str
    start: int | None  # the anchor's offset in the document's text; None for a link in boilerplate
    href: str = ""  # as written, in a file that a site generator may read, since the site decides where it leads


class Heading(NamedTuple):
    level: int
    text: str
    fragment: str  # empty when the page gives the section no id
    start: int


class Directives(NamedTuple):
    """What a page tells crawlers, in its markup or its headers."""

    noindex: bool = False
    nofollow: bool = False
    canonical: str = ""
    moved_to: str = ""  # if it is nothing but a refresh to another URL
    needs_script: bool = False
    wall: str = ""  # "a bot check" or "a consent wall", if that was sent in place of the page


@dataclass(frozen=True, slots=True)
class Document:
    """A parsed page. `text` is its main content, with a blank line between blocks."""

    url: str
    title: str
    text: str
    links: tuple[Link, ...] = ()
    headings: tuple[Heading, ...] = ()
    aliases: tuple[str, ...] = ()
    code: tuple[tuple[int, int], ...] = ()  # where preformatted blocks start and end in the text
    directives: Directives = Directives()  # noqa: RUF009 - a tuple


ON_TOPIC = 0.5  # the score from which a page counts as on topic, unless its crawl has a trained threshold
MAX_REDIRECTS = 8
MAX_REPR_CHARACTERS = 120


class RunState(StrEnum):
    """What became of a crawl's latest run."""

    RUNNING = "running"
    STOPPED = "stopped"  # by one of its rules
    INTERRUPTED = "interrupted"
    KILLED = "killed"
    FAILED = "failed"
    UNKNOWN = "unknown"  # database format 3 kept no record


class Result(StrEnum):
    """What came of one request."""

    PAGE = "page"
    LISTING = "listing"  # a sitemap, a feed, or a page marked noindex: only its links are kept
    UNCHANGED = "unchanged"  # in a refresh
    REDIRECT = "redirect"
    REJECTED = "rejected"  # a status such as 403 or 404
    WALL = "wall"  # a bot check or a consent wall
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


class RequestKind(IntEnum):
    """The scheduler serves the highest kind first, and within a kind the highest priority."""

    DEFERRED_SITEMAP = 0  # waits for its turn, or until no link is left
    LINK = 1
    SITEMAP = 2
    REFRESH = 3
    SEED = 4
    EXAMPLE = 5


@dataclass(slots=True)
class Request:
    """A URL in the frontier, and how the crawl came to it."""

    url: str
    kind: RequestKind = RequestKind.LINK
    priority: float = 0
    link_features: bytes = b""  # pooled over the links to it; empty for a seed
    parts: tuple[float, ...] = ()  # of its priority, which is their sum
    parent: str | None = None  # None for a seed
    anchor: str = ""
    depth: int = 0
    redirects: int = 0  # how many in a row led here
    attempts: int = 0
    is_sitemap: bool = False
    spelling: str = ""  # what to request, if a user or a redirect spelt it otherwise than `url`
    is_revisit: bool = False  # it has been answered before


class ScoreExplanation(NamedTuple):
    parts: dict[str, float]  # of the log odds
    remarks: list[str]  # on whatever else has set the score


@dataclass(frozen=True, slots=True)
class Relevance:
    """How well a page fits the phrase."""

    score: float  # the probability that it is on topic
    topic: float  # closeness to the target point
    words: float  # match with the phrase's words
    meaning: float | None  # cosine of its opening with the phrase, if a sentence encoder was used


class Reading(NamedTuple):
    """The fields of a `Page` that come from reading its body."""

    text: str
    markdown: str | None = None
    date: str | None = None
    author: str | None = None
    language: str | None = None
    description: str | None = None
    fetched: str | None = None
    content_hash: str | None = None  # by default, that of `text`


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def short_repr(record: object, *names: str) -> str:
    """A repr with only these fields, in which long texts are cut and numbers are rounded."""

    def shown(value: object) -> object:
        if isinstance(value, str) and len(value) > MAX_REPR_CHARACTERS:
            return value[:MAX_REPR_CHARACTERS] + "…"
        return round(value, 4) if isinstance(value, float) else value

    return f"{type(record).__name__}({', '.join(f'{name}={shown(getattr(record, name))!r}' for name in names)})"


class _Deferred:
    """What a `Page` fills its fields from. They are kept in a base class so that they aren't fields themselves."""

    __slots__ = ("_find_passage", "_read", "_threshold")
    _find_passage: Callable[[str], str]
    _read: Callable[[], Reading]
    _threshold: float


@dataclass(frozen=True, slots=True, repr=False)
class Page(_Deferred):
    """A stored page: its `url`, its `title`, and its main content as `text` and as `markdown`.

    `score` is the probability that it is on topic. It is None for a page that was indexed and not crawled. `passage`
    has the few sentences that best match the phrase.

    `date` is the day on which it was published, as in "2024-05-31", and `language` is a code such as "en". These,
    `author` and `description` are None if unknown. `fetched` is when this copy was fetched or indexed, as in
    "2024-06-01T09:30:00Z". `content_hash` changes when the page's own content does. It is the SHA-256 of `text` as it
    is before the blocks that the site repeats are left out.
    """

    url: str
    title: str
    text: str
    score: float | None
    passage: str = field(compare=False)
    date: str | None
    author: str | None
    language: str | None
    description: str | None
    fetched: str | None = field(compare=False)
    content_hash: str
    markdown: str | None

    def __repr__(self) -> str:
        return short_repr(self, "url", "title", "score")

    def _set(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    if not TYPE_CHECKING:  # a type checker would take any name for valid

        def __getattr__(self, name: str) -> object:
            """Fill in a field of a `deferred_page` when it is first used."""
            if name == "passage":
                self._set(passage=self._find_passage(self.text))
            elif name in Reading._fields:
                reading = self._read()
                fields = reading._asdict() | {"content_hash": reading.content_hash or text_hash(reading.text)}
                self._set(**fields, _read=lambda: reading)  # this frees the body
            return object.__getattribute__(self, name)

    @property
    def on_topic(self) -> bool:
        """Whether the score reaches the crawl's threshold, from which `export` lists a page."""
        return self.score is not None and self.score >= getattr(self, "_threshold", ON_TOPIC)


def deferred_page(
    url: str,
    title: str,
    score: float | None,
    read: Callable[[], Reading],
    find_passage: Callable[[str], str],
    threshold: float,
) -> Page:
    """A page that calls `read` and `find_passage` only if a field needs them."""
    page = object.__new__(Page)
    page._set(url=url, title=title, score=score, _read=read, _find_passage=find_passage, _threshold=threshold)
    return page


def quick_page(
    url: str,
    title: str,
    text: str,
    score: float | None,
    find_passage: Callable[[str], str],
    threshold: float = ON_TOPIC,
) -> Page:
    """A page with the text that steers a crawl, and no Markdown or details."""
    return deferred_page(url, title, score, partial(Reading, text), find_passage, threshold)


def with_reading(page: Page, read: Callable[[], Reading]) -> Page:
    return deferred_page(page.url, page.title, page.score, read, page._find_passage, page._threshold)


class FeedbackKind(StrEnum):
    GOOD = "good"
    BAD = "bad"
    TOGETHER = "together"
    APART = "apart"
    LIFT = "lift"
    ANSWERS = "answers"


VERDICTS, PAIRED = (FeedbackKind.GOOD, FeedbackKind.BAD), (FeedbackKind.TOGETHER, FeedbackKind.APART)


class Remark(NamedTuple):
    """One piece of feedback: its `kind`, the `url` that it is about, and the `number` by which it can be undone.

    `other` is the second page of a pair. `about` is the phrase or query that a page is good or bad for.
    """

    kind: FeedbackKind
    url: str  # for question-answer pairs, the name of their file
    other: str = ""  # the second page of two
    about: str = ""  # the phrase or query that the page is good or bad for; empty for any
    number: int = 0  # given when it is stored
