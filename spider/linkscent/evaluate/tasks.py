"""What an evaluation crawls for: a closed web, a phrase, start pages, and the pages that are truly on topic."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from random import Random

from linkscent.core.errors import SettingsError, SourceError, UnreadablePageError
from linkscent.core.records import HTML, Directives, Document, RawPage, media_kind
from linkscent.core.settings import read_toml
from linkscent.core.urls import UrlLookup, is_web, origin_of, resolve
from linkscent.corpus.page_names import PageNames
from linkscent.mockweb.generator import GeneratedWeb
from linkscent.mockweb.transport import FOLDER_URL, MockWeb
from linkscent.parse.sandbox import SandboxedParser
from linkscent.parse.sources import read_source, source_paths
from linkscent.parse.tables import read_labels
from linkscent.ranking.phrase import read_phrase
from linkscent.text.tokens import terms

CACHED_PAGES = 10_000
MAX_GENERATED_PAGES = 100_000
DEFAULT_TOPICS = 10  # the commonest labels, when no topic is named
DRAWN_SEEDS = 3
ENOUGH_LINKS = 8  # a drawn seed should have this many


class WebSnapshot(AbstractContextManager["WebSnapshot"]):
    """Saved pages as a closed web. It is a context manager, since it owns a parser process.

    Links that leave it are dropped, and the others take their target's own URL, so that no request finds a gap.
    The pages are the user's own copies, so `noindex` and the like are ignored.
    """

    def __init__(self, pages: Iterable[RawPage]) -> None:
        self.pages = {page.url: page for page in pages}
        self.find = lru_cache(2**18)(UrlLookup({url: url for url in self.pages}).get)
        self.document = lru_cache(CACHED_PAGES)(self._document)
        self.web = MockWeb.of(self.pages.values())
        files = {page.file: page.url for page in self.pages.values() if page.file}
        self._names = PageNames(dict.fromkeys(self.pages, ""), files)
        self._parser = SandboxedParser()

    def __exit__(self, *_: object) -> None:
        self._parser.__exit__()

    def url_of(self, name: str) -> str | None:
        """Find a page by its URL, its path in the folder, or its file."""
        in_folder = name and resolve(name.replace("\\", "/"), FOLDER_URL)
        return (in_folder and self.find(in_folder[0])) or self._names.find(name)

    def parse(self, page: RawPage) -> Document:
        return self.document(page.url)

    def targets(self, url: str) -> set[str]:
        """The other pages that a page links to."""
        try:
            return {link.url for link in self.document(url).links} - {url}
        except UnreadablePageError:
            return set()

    def _document(self, url: str) -> Document:
        document = self._parser.parse(self.pages[url])
        links = (link._replace(url=target) for link in document.links if (target := self.find(link.url)))
        return replace(document, links=tuple(links), directives=Directives(canonical=document.directives.canonical))


@dataclass(frozen=True)
class Task:
    """One crawl for each policy to make. `wanted` has the URLs of the on-topic pages."""

    snapshot: WebSnapshot
    phrase: str
    seeds: tuple[str, ...]
    wanted: frozenset[str]
    random_seed: int  # seeds whatever is random in a policy


def generated_tasks(spec: str | Path, runs: int, random_seed: int, stack: ExitStack) -> list[Task]:
    """Each run has a web of its own, of the same kind."""
    tasks = []
    for draw in range(random_seed * runs + 1, (random_seed + 1) * runs + 1):
        web = GeneratedWeb(spec, draw)
        if len(web) > MAX_GENERATED_PAGES:
            raise SettingsError(f"{spec} has {len(web):,} pages. An evaluation takes up to {MAX_GENERATED_PAGES:,}.")
        snapshot = stack.enter_context(WebSnapshot(web))
        wanted = frozenset(filter(web.is_on_topic, snapshot.pages))
        tasks.append(Task(snapshot, web.spec.phrase, (web.start_url,), wanted, draw))
    return tasks


def read_snapshot(source: str | Path) -> WebSnapshot:
    """Load a source without its robots.txt files, which were written for the real site and would hide pages."""
    saved = read_source(source_paths(source)[0], FOLDER_URL)
    pages = [page for page in saved if is_web(page.url) and page.url != f"{origin_of(page.url)}/robots.txt"]
    if not pages:
        raise SourceError(f"There are no web pages to replay in {source}.")
    return WebSnapshot(pages)


def replayed_tasks(
    snapshot: WebSnapshot,
    labels: Path | None,
    topics: Mapping[str, str],
    seeds: Sequence[str],
    runs: int,
    random_seed: int,
) -> list[Task]:
    """`topics` maps a phrase to a pattern for its pages' labels. Without `labels`, a page's label is its URL."""
    page_labels = read_labels(labels, snapshot.url_of) if labels else {url: [url] for url in snapshot.pages}
    if not (topics or labels):
        raise SettingsError("Say which pages are on topic, with --labels FILE, or --topic 'PHRASE=URL PATTERN'.")
    starts = tuple(_find_seed(snapshot, name) for name in seeds)
    tasks = []
    for phrase, pattern in (topics or _commonest_labels(page_labels)).items():
        read_phrase(phrase)  # refuses a phrase of stop words before any crawl has run
        wanted = _matching_pages(page_labels, pattern)
        for run in range(1 if starts else runs):
            draw = random_seed * runs + run
            drawn = starts or draw_seeds(snapshot, wanted, Random(f"{phrase} {draw}"))
            tasks.append(Task(snapshot, phrase, drawn, wanted, draw))
    return tasks


def read_topics(file: Path | None, texts: Sequence[str]) -> dict[str, str]:
    """Map phrases to patterns, from a TOML file and from texts of the form PHRASE or PHRASE=PATTERN."""
    topics = read_toml(file) if file else {}
    if file and not (topics and all(isinstance(pattern, str) for pattern in topics.values())):
        raise SettingsError(f'{file}: each line must have the form "phrase" = "pattern".')
    for text in texts:
        phrase, _, pattern = map(str.strip, text.partition("="))
        pattern = pattern or re.escape(phrase)
        if topics.setdefault(phrase, pattern) != pattern:
            raise SettingsError(f"The topic '{phrase}' has two patterns. Join them with |, or use two phrases.")
    return topics


def draw_seeds(snapshot: WebSnapshot, wanted: frozenset[str], rng: Random, count: int = DRAWN_SEEDS) -> tuple[str, ...]:
    """Draw off-topic pages at random, preferring HTML pages with enough links to follow."""
    others = sorted(snapshot.pages.keys() - wanted)
    rng.shuffle(others)
    others.sort(key=lambda url: media_kind(snapshot.pages[url].content_type) != HTML)
    seeds = list(islice((url for url in others if len(snapshot.targets(url)) >= ENOUGH_LINKS), count))
    if len(seeds) < count:
        link_counts = Counter({url: len(snapshot.targets(url)) for url in others if url not in seeds})
        seeds += [url for url, links in link_counts.most_common(count - len(seeds)) if links]
    if not seeds:
        raise SettingsError("No off-topic page has links to start from. Name a start page with --seed.")
    return tuple(seeds)


def _find_seed(snapshot: WebSnapshot, name: str) -> str:
    if not (url := snapshot.url_of(name)):
        raise SettingsError(f"The snapshot has no page {name}. Its first is {next(iter(snapshot.pages))}.")
    return url


def _commonest_labels(page_labels: Mapping[str, list[str]]) -> dict[str, str]:
    counts = Counter(label.lower() for labels in page_labels.values() for label in labels if terms(label))
    if not counts:
        raise SettingsError("No label can serve as a phrase. Name a topic with --topic 'PHRASE=LABEL'.")
    return {
        re.sub(r"[\W_]+", " ", label).strip(): f"^{re.escape(label)}$"
        for label, _ in counts.most_common(DEFAULT_TOPICS)
    }


def _matching_pages(page_labels: Mapping[str, list[str]], pattern: str) -> frozenset[str]:
    try:
        matches = re.compile(pattern, re.IGNORECASE).search
    except (re.error, OverflowError, RecursionError) as error:
        raise SettingsError(f"'{pattern}' is not a regular expression: {error}.") from None
    if not (wanted := frozenset(url for url, labels in page_labels.items() if any(map(matches, labels)))):
        example = next(label for labels in page_labels.values() for label in labels)
        raise SettingsError(f"No page's label matches '{pattern}'. Labels look like '{example}'; use PHRASE=PATTERN.")
    return wanted
