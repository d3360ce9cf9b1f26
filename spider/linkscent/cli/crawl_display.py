"""The live view of a crawl: redrawn in place on a terminal, an occasional line in a log."""

import asyncio
from collections import deque
from functools import partial
from time import monotonic
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from linkscent.cli.terminal import console, count_of, echo, printable
from linkscent.core.records import Page
from linkscent.crawl.runner import Crawl
from linkscent.crawl.status import Status

BEST_SHOWN, BEST_KEPT = 8, 64
RECENT_PAGES = 50
LOG_EVERY_SECONDS = 10


class _ScoredPage(NamedTuple):
    score: float
    title: str
    url: str


class CrawlDisplay:
    def __init__(self) -> None:
        self._kept: list[_ScoredPage] = []
        self._titles: dict[str, str] = {}  # of this run's pages, by URL
        self._scores: dict[str, float] = {}
        self._recent: deque[bool] = deque(maxlen=RECENT_PAGES)
        self._stage = ""
        self._logged_at = monotonic()

    @property
    def best_url(self) -> str | None:
        return self._best[0].url if self._best else None

    def show_stage(self, stage: str, done: int, total: int | None) -> None:
        self._stage = "" if done == total else f"{stage}: {done:,} of {total:,}"
        self._log(self._stage)

    async def follow(self, crawl: Crawl) -> None:
        view = partial(self._view, crawl.status)
        live = Live(console=console(), get_renderable=view, transient=True, redirect_stdout=False)
        reporter = asyncio.create_task(self._report(crawl.status))
        try:
            if console().is_terminal:
                live.start()
            async with crawl:
                async for page in crawl:
                    self._recent.append(page.on_topic)
                    self._rank(page, crawl.status.recent_scores)
        finally:
            reporter.cancel()
            live.stop()
        for note in crawl.status.notes:
            echo(note)
        self._scores = scores = crawl.status.recent_scores
        self._kept = [_ScoredPage(scores[url], title, url) for url, title in self._titles.items() if url in scores]
        if self._kept:
            console().print(Text("Best of this run", "bold"), _table(self._best[:BEST_SHOWN], crawl.status.threshold))

    def _rank(self, latest: Page, scores: dict[str, float]) -> None:
        """Scores are revised as the crawl learns, so more pages are kept than are shown."""
        self._scores, self._titles[latest.url] = scores, latest.title
        self._kept.append(_ScoredPage(latest.score or 0, latest.title, latest.url))
        if len(self._kept) >= 2 * BEST_KEPT:
            self._kept = self._best[:BEST_KEPT]

    @property
    def _best(self) -> list[_ScoredPage]:
        revised = [_ScoredPage(self._scores.get(url, score), title, url) for score, title, url in self._kept]
        return sorted(revised, key=lambda page: -page.score)

    async def _report(self, status: Status) -> None:
        while True:
            while status.notes:
                echo(status.notes.pop(0))
            self._log(". ".join([_counts(status), *_waits(status)]))
            await asyncio.sleep(0.1)

    def _log(self, line: str) -> None:
        if line and not console().is_terminal and monotonic() - self._logged_at > LOG_EVERY_SECONDS:
            self._logged_at = monotonic()
            echo(line)

    def _view(self, status: Status) -> RenderableType:
        if self._stage:
            return Text(self._stage)
        head = Table.grid(padding=(0, 2))
        head.add_row(ProgressBar(status.max_pages, status.requests, width=16), _counts(status))
        recent = Text("".join("█" if hit else "·" for hit in list(self._recent)), "green")
        waits = [Text(printable(wait), "yellow") for wait in _waits(status)]
        best = _table(self._best[:BEST_SHOWN], status.threshold)
        return Group(head, Text.assemble("Latest pages      ", recent), best, *waits)


def _counts(status: Status) -> str:
    harvest = status.on_topic / max(status.requests, 1)
    requests = f"{status.requests:,}/{status.max_pages:,} requests"
    return f"{requests}, {count_of(status.pages, 'page')}, {status.on_topic:,} on topic ({harvest:.0%})"


def _waits(status: Status) -> list[str]:
    return [f"Resting {origin}: {cause}" for origin, cause in list(status.failing.items())[-2:]]


def _table(pages: list[_ScoredPage], threshold: float) -> Table:
    room = console().width - 10
    title_width = min(room * 2 // 5, max((len(page.title) for page in pages), default=1))
    columns = (
        Column(width=4),
        Column(width=title_width, no_wrap=True),
        Column(max_width=room - title_width, no_wrap=True),
    )
    table = Table(*columns, box=None, show_header=False)
    for page in pages:
        score = Text(f"{page.score:.2f}", "green" if page.score >= threshold else "dim")
        table.add_row(score, Text(printable(page.title)), Text(page.url, "dim"))
    return table
