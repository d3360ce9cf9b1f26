"""Runs the real crawler on a mock web and counts the on-topic pages that it fetched."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from linkscent.core.crawling import Page
from linkscent.crawl.session import crawl
from linkscent.learn.model import Model
from linkscent.mockweb.transport import MockWeb


@dataclass(frozen=True)
class Harvest:
    pages: list[Page]  # in the order fetched
    hits: list[bool]  # whether each one truly is on topic

    @property
    def found(self) -> int:
        return sum(self.hits)


async def harvest(
    web: MockWeb,
    phrase: str,
    seeds: list[str],
    is_on_topic: Callable[[str], bool],
    *,
    model: Model,
    policy: str = "default",
    max_pages: int = 100,
    db: Path | None = None,
) -> Harvest:
    """One request at a time, so that a run can be repeated exactly."""
    with tempfile.TemporaryDirectory() as scratch:
        options: dict[str, Any] = {"policy": policy, "max_pages": max_pages, "delay": 0, "concurrency": 1}
        run = crawl(phrase, seeds, db=db or Path(scratch, "crawl.db"), model=model, transport=web, **options)
        pages = [page async for page in run]
    return Harvest(pages, [is_on_topic(page.url) for page in pages])
