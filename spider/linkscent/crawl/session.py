"""`crawl`: checks the options, and offers a run as an async iterator of pages."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

import httpx2

from linkscent.core.config import crawl_settings
from linkscent.core.crawling import Page
from linkscent.core.errors import SettingsError
from linkscent.core.places import Db, Place, place_of
from linkscent.core.progress import OnProgress, silent
from linkscent.core.settings import CrawlSettings
from linkscent.corpus.models import load_model
from linkscent.crawl.aiming import Aim
from linkscent.crawl.policies import Rule
from linkscent.crawl.running import Parts, Run
from linkscent.crawl.saved_settings import SavedSettings, cleared_fields, settings_to_resume, starts_of
from linkscent.crawl.status import Status
from linkscent.learn.model import Model
from linkscent.mockweb.named import mock_web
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
    clear: str | Collection[str] | None = None,
    transport: httpx2.AsyncBaseTransport | None = None,
    progress: OnProgress = silent,
    **options: object,
) -> "Crawl":
    """Crawl for pages about `phrase`, resuming what `db` holds. `options` are the fields of `CrawlSettings`.

    An option that isn't given stays as it was in the crawl's last run, unless `clear` names it.
    `policy` is a name, or a function from a `Sighting` to its priority.
    `transport` replaces the network, as a `MockWeb` does; for that, the delay defaults to 0, and a generated web
    supplies its start page.
    """
    loaded, path = (model, None) if isinstance(model, Model) else (None, model)
    rule, name = (policy, None) if callable(policy) else (None, policy)
    given = crawl_settings(config, options | {"phrase": phrase, "seeds": seeds, "model": path, "policy": name})
    cleared = cleared_fields([clear] if isinstance(clear, str) else clear or ())
    return assemble(given, place_of(db), Parts(model=loaded, transport=transport, rule=rule), progress, cleared)


def assemble(
    given: CrawlSettings, db: Place, parts: Parts, progress: OnProgress = silent, cleared: Collection[str] = ()
) -> "Crawl":
    status = Status(given.max_pages)
    return Crawl(status, _Plan(partial(_plan, given, cleared, db, parts, status, progress)))


async def _plan(
    given: CrawlSettings, cleared: Collection[str], db: Place, parts: Parts, status: Status, progress: OnProgress
) -> Run:
    """A mistake in the settings is found here, before anything is made."""
    if given.seeds_file:
        values = {name: getattr(given, name) for name in given.model_fields_set}
        given = CrawlSettings.check(values | {"seeds": [*given.seeds, *read_seeds(given.seeds_file)]})
    saved = await settings_to_resume(db, given)
    if not saved and not given.model_fields_set & {"phrase", "like", "classifier"}:
        raise SettingsError(f'{db} holds no crawl to go on with. Say what to look for, such as "birds of prey".')
    saved = saved or SavedSettings()
    objects = {"policy": parts.rule, "model": parts.model, "mock": parts.transport}
    kept = saved.overridden_by(given, [*cleared, *(name for name, it in objects.items() if it)])
    settings = kept.applied_to(given)
    parts = replace(parts, transport=mock_web(kept.mock)) if kept.mock else parts
    if isinstance(parts.transport, MockWeb):
        settings = _on_mock_web(settings, parts.transport)
    aim = Aim.read(settings)
    if not settings.starts:
        raise SettingsError("There is no page to start from. Give one with --seed URL.")
    kept.check_needs(settings, starts_of(saved))
    if described := kept.describe():
        status.notes.append(f"As in the last run: {described}")
    if not saved.is_whole and not given.starts:
        status.notes.append("The database has no record of this crawl's budget, delay, headers or proxy.")
    status.max_pages = settings.max_pages
    return Run(aim, await _to_save(settings, parts), db, parts, status, progress)


def _on_mock_web(settings: CrawlSettings, web: MockWeb) -> CrawlSettings:
    if web.name and (outside := [url for url in settings.starts if not web.has_host(url)]):
        raise SettingsError(f"{outside[0]} is not in the mock web {web.name}. To leave that web, add --clear mock.")
    defaults: dict[str, object] = {} if "delay" in settings.model_fields_set else {"delay": 0}
    if web.start_url and not settings.starts:
        defaults["seeds"] = (web.start_url,)
    return settings.model_copy(update=defaults)


async def _to_save(settings: CrawlSettings, parts: Parts) -> SavedSettings:
    mock, objects = parts.transport.name if isinstance(parts.transport, MockWeb) else "", {}
    if parts.rule:
        objects["policy"] = "a policy function"
    if parts.model and parts.model.fingerprint != (await load_model()).fingerprint:
        objects["model"] = "a model that was loaded in Python"
    if parts.transport and not mock:
        objects["mock"] = "a transport in place of the network"
    return SavedSettings.of(settings, objects, mock)


class _Plan:
    """Made once, when it is first needed, since that reads the database."""

    def __init__(self, make: Callable[[], Awaitable[Run]]) -> None:
        self._make = make
        self._run: Run | None = None

    async def run(self) -> Run:
        self._run = self._run or await self._make()
        return self._run

    async def pages(self) -> AsyncGenerator[Page]:
        async with aclosing((await self.run()).pages()) as pages:
            async for page in pages:
                yield page


class Crawl:
    """Yields each page once it is stored. To leave early, use it in `async with`, which closes it at once."""

    def __init__(self, status: Status, plan: _Plan) -> None:
        self.status, self._plan, self._pages = status, plan, plan.pages()

    async def check(self) -> CrawlSettings:
        """Raise any error in the settings now, and not with the first page. Returns those that will be used."""
        return (await self._plan.run()).settings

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
