"""A synthetic web and its specification. Each page is made on demand from its number, so size costs no memory."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from html import escape
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Self

from pydantic import Field, NonNegativeFloat, model_validator

from linkscent.core.data_paths import find_toml
from linkscent.core.records import RawPage
from linkscent.core.settings import Validated, as_fields, read_toml
from linkscent.mockweb.transport import MockWeb

_TITLE_PATTERNS = ("{}", "A guide to {}", "Notes on {}", "Questions about {}", "A closer look at {}", "{} explained")
_VAGUE_ANCHORS = ("this page", "another account", "the full story", "one example")
_SENTENCES = (
    "Anyone who looks into {subject} soon comes across {0} and {1}.",
    "Much depends on {0}, and almost as much on {1}.",
    "It helps to tell {0} from {1} before turning to {2}.",
    "Accounts of {subject} usually begin with {0}.",
    "Few would discuss {0} without {1} or {2}.",
    "What stands out about {subject} is mostly {0}.",
    "The usual question is how {0} bears on {1}.",
)
_LINK_SENTENCES = ("For {0} and {1}, see {link}.", "More on {0} is in {link}.", "{link} deals with {0} and {1}.")
_HUB_LINKS = 3  # times as many as other pages have
_PAGE_NUMBER = re.compile(r"https://[^/]+/(\d{1,10})/")


class TopicSpec(Validated):
    pages: int = Field(ge=1, le=10**7)
    hubs: int = Field(default=0, ge=0)
    subjects: tuple[str, ...] = Field(min_length=1)
    words: tuple[str, ...] = Field(min_length=1)
    links: dict[str, NonNegativeFloat] = Field(default_factory=dict)  # the share that goes to each other topic


class WebSpec(Validated):
    random_seed: int = 0
    hosts: int = Field(default=4, ge=1, le=10_000)
    links_per_page: int = Field(default=8, ge=1, le=1000)
    vague_anchors: float = Field(default=0.2, ge=0, le=1)
    phrase: str
    target: str
    start: str
    topics: dict[str, TopicSpec]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in [self.target, self.start, *(other for topic in self.topics.values() for other in topic.links)]:
            if name not in self.topics:
                raise ValueError(f"there is no topic '{name}'")
        for name, topic in self.topics.items():
            if not re.fullmatch("[a-z][a-z0-9-]*", name):
                raise ValueError(f"the topic name '{name}' must be lower-case letters, digits and hyphens")
            if sum(topic.links.values()) > 1 + 1e-9:
                raise ValueError(f"the link shares of '{name}' add up to more than 1")
        return self


def names_a_spec(name: str | Path) -> bool:
    """Whether a mock web's name is a specification's, rather than a source's to replay."""
    suffix = Path(name).suffix.lower()
    return not name or suffix == ".toml" or not (suffix or Path(name).exists())


def read_spec(name: str | Path) -> WebSpec:
    path = find_toml(name, "mock_web")
    return WebSpec.check(as_fields(read_toml(path)), str(path))


class GeneratedWeb:
    """A synthetic web whose pages have known topics, for crawling offline. Iterating over it gives every page.

    `spec` is a built-in web's name, such as "demo", or a TOML file. Another `random_seed` gives another web of the
    same kind.
    """

    def __init__(self, spec: WebSpec | str | Path, random_seed: int | None = None) -> None:
        self.spec = spec if isinstance(spec, WebSpec) else read_spec(spec)
        self._seed = self.spec.random_seed if random_seed is None else random_seed
        self._names = list(self.spec.topics)
        self._firsts = [0, *accumulate(topic.pages for topic in self.spec.topics.values())]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __iter__(self) -> Iterator[RawPage]:
        return map(self._page, range(len(self)))

    @property
    def start_url(self) -> str:
        """The page from which a crawl of this web starts."""
        return self._url(self._numbers(self.spec.start)[0])

    def topic_of(self, url: str) -> str | None:
        """Return the name of the page's topic, or None if this web has no such page."""
        number = self._number(url)
        return None if number is None else self._topic_and_position(number)[0]

    def is_on_topic(self, url: str) -> bool:
        """Return whether the page is on the topic that the specification names as its target."""
        return self.topic_of(url) == self.spec.target

    def transport(self, latency: float = 0) -> MockWeb:
        """Return a `transport` for `crawl` that serves this web. Each response takes `latency` seconds."""
        web = MockWeb(self._find, [self._host(number) for number in range(self.spec.hosts)], latency)
        web.start_url = self.start_url
        return web

    def _find(self, url: str) -> RawPage | None:
        number = self._number(url)
        return None if number is None else self._page(number)

    def _number(self, url: str) -> int | None:
        number = int(match[1]) if (match := _PAGE_NUMBER.match(url)) else len(self)
        return number if number < len(self) and self._url(number) == url else None

    def _numbers(self, topic: str) -> range:
        at = self._names.index(topic)
        return range(self._firsts[at], self._firsts[at + 1])

    def _topic_and_position(self, number: int) -> tuple[str, int]:
        """A page's topic, and its position in it. The hubs come first."""
        at = bisect_right(self._firsts, number) - 1
        return self._names[at], number - self._firsts[at]

    def _host(self, number: int) -> str:
        return f"site{number % self.spec.hosts + 1}.example"

    def _url(self, number: int) -> str:
        slug = "-".join(re.findall("[a-z0-9]+", self._title(number).lower()))
        return f"https://{self._host(number)}/{number}/{slug}"

    def _subject(self, number: int) -> str:
        name, position = self._topic_and_position(number)
        subjects = self.spec.topics[name].subjects
        return subjects[position % len(subjects)]

    def _title(self, number: int) -> str:
        name, position = self._topic_and_position(number)
        topic = self.spec.topics[name]
        if position < topic.hubs:
            return f"{name.replace('-', ' ').capitalize()} directory {position + 1}"
        part, pattern = divmod((position - topic.hubs) // len(topic.subjects), len(_TITLE_PATTERNS))
        title = _TITLE_PATTERNS[pattern].format(self._subject(number))
        return title[:1].upper() + title[1:] + (f", part {part + 1}" if part else "")

    def _page(self, number: int) -> RawPage:
        rng = Random(f"{self._seed} {number}")
        name, position = self._topic_and_position(number)
        is_hub = position < self.spec.topics[name].hubs
        count = self.spec.links_per_page * (_HUB_LINKS if is_hub else 1)
        drawn = dict.fromkeys(self._draw_target(name, rng) for _ in range(count))
        targets = [target for target in drawn if target != number]
        blocks = [f"<p>{self._opening(number)} {self._prose(number, 3, rng)}</p>"]
        if is_hub:
            items = "".join(f"<li>{self._link(target, self._title(target))}</li>" for target in targets)
            blocks.append(f"<ul>{items}</ul>")
        else:
            blocks += [f"<p>{self._prose(number, 2, rng)} {self._link_sentence(target, rng)}</p>" for target in targets]
        title = escape(self._title(number))
        home = self._link(self._numbers(self.spec.start)[0], "Home")
        html = f"<!doctype html><title>{title}</title><nav>{home}</nav><main><h1>{title}</h1>{''.join(blocks)}</main>"
        return RawPage(self._url(number), html.encode(), "text/html; charset=utf-8")

    def _draw_target(self, name: str, rng: Random) -> int:
        shares = self.spec.topics[name].links
        chosen = rng.choices([*shares, name], [*shares.values(), max(0, 1 - sum(shares.values()))])[0]
        numbers = self._numbers(chosen)
        return numbers[int(len(numbers) * rng.random() ** 1.5)]  # early pages are the popular ones

    def _words(self, number: int, rng: Random) -> list[str]:
        words = self.spec.topics[self._topic_and_position(number)[0]].words
        return rng.sample(words, 3) if len(words) >= 3 else rng.choices(words, k=3)

    def _opening(self, number: int) -> str:
        """Names the page's subject, with a link to the main page on it."""
        name, position = self._topic_and_position(number)
        topic = self.spec.topics[name]
        subject = self._subject(number)
        main = topic.hubs + (position - topic.hubs) % len(topic.subjects)
        if main != position and main < topic.pages:
            return f"This page is about {self._link(number - position + main, subject)}."
        return f"This page is about {escape(subject)}."

    def _prose(self, number: int, count: int, rng: Random) -> str:
        sentences = rng.sample(_SENTENCES, count)
        subject = self._subject(number)
        return escape(" ".join(text.format(*self._words(number, rng), subject=subject) for text in sentences))

    def _link_sentence(self, target: int, rng: Random) -> str:
        anchor = rng.choice(_VAGUE_ANCHORS) if rng.random() < self.spec.vague_anchors else self._title(target)
        sentence = rng.choice(_LINK_SENTENCES)
        return sentence.format(*map(escape, self._words(target, rng)), link=self._link(target, anchor))

    def _link(self, target: int, anchor: str) -> str:
        return f'<a href="{self._url(target)}">{escape(anchor)}</a>'


def mock_web(name: str) -> MockWeb:
    """The transport for a built-in name, a specification file or a source to replay."""
    web = GeneratedWeb(name).transport() if names_a_spec(name) else MockWeb.replay(name)
    web.name = str(Path(name).absolute()) if Path(name).exists() else name
    return web
