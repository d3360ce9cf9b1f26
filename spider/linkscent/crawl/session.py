"""`crawl`: checks the options, and offers a run as an async iterator of pages."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import httpx2

from linkscent.core.config import crawl_settings
from linkscent.core.crawling import Page
from linkscent.core.errors import SettingsError
from linkscent.core.places import Db, Place, place_of
from linkscent.core.progress import OnProgress, silent
from linkscent.core.settings import CrawlSettings
from linkscent.crawl.aiming import Aim
from linkscent.crawl.policies import Rule
from linkscent.crawl.running import Parts, Run
from linkscent.crawl.status import Status
from linkscent.learn.model import Model
from linkscent.mockweb.transport import MockWeb
from linkscent.text.seeds import read_seeds


def crawl(
    phrase: str | None = None,
    seeds: str | list[str] | tuple[str, ...] | None = None,
    *,
    db: Db,
    policy: str | Rule | None = None,
    model: Model | Db | None = None,
    config: str | Path | None = None,
    transport: httpx2.AsyncBaseTransport | None = None,
    progress: OnProgress = silent,
    **options: object,
) -> "Crawl":
    """Crawl for pages about `phrase`, resuming what `db` holds. `options` are the fields of `CrawlSettings`.

    `policy` is a name, or a function from a `Sighting` to its priority.
    `transport` replaces the network, as a `MockWeb` does; for that, the delay defaults to 0, and a generated web
    supplies its start page.
    """
    loaded, path = (model, None) if isinstance(model, Model) else (None, model)
    rule, name = (policy, None) if callable(policy) else (None, policy)
    settings = crawl_settings(config, options | {"phrase": phrase, "seeds": seeds, "model": path, "policy": name})
    if isinstance(transport, MockWeb):
        defaults: dict[str, object] = {} if "delay" in settings.model_fields_set else {"delay": 0}
        if transport.start_url and not (settings.starts or settings.seeds_file):
            defaults["seeds"] = (transport.start_url,)
        settings = settings.model_copy(update=defaults)
    return assemble(settings, place_of(db), Parts(model=loaded, transport=transport, rule=rule), progress)


def assemble(settings: CrawlSettings, db: Place, parts: Parts, progress: OnProgress = silent) -> "Crawl":
    aim = Aim.read(settings)
    if settings.seeds_file:
        seeds = [*settings.seeds, *read_seeds(settings.seeds_file)]
        settings = CrawlSettings.check(dict(settings) | {"seeds": seeds})
    if not settings.starts:
        raise SettingsError("There is no page to start from. Give one with --seed URL, even to resume.")
    settings.request_headers()  # a bad one is refused before anything is made
    status = Status(settings.max_pages)
    return Crawl(settings, status, Run(replace(aim, settings=settings), db, parts, status, progress).pages())


@dataclass(frozen=True)
class Crawl:
    """Yields each page once it is stored. To leave early, use it in `async with`, which closes it at once."""

    settings: CrawlSettings
    status: Status
    _pages: AsyncGenerator[Page]

    def stop(self) -> None:
        """Send no more requests, and end once those in flight are stored. Any thread may call it."""
        self.status.asked_to_stop = True

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Page:
        return await anext(self._pages)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pages.aclose()
