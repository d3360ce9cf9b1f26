"""Works out what a run is to do, from its options and the crawl's saved settings, before anything is made."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import httpx2

from linkscent.core.database_url import Location
from linkscent.core.errors import SettingsError
from linkscent.core.records import Document, RawPage
from linkscent.core.settings import CrawlSettings
from linkscent.corpus.models import load_model
from linkscent.crawl.encoder_choice import EncoderChoice
from linkscent.crawl.saved_settings import SavedSettings, settings_to_resume
from linkscent.crawl.target import CrawlTarget
from linkscent.fetch.fetcher import Fetcher
from linkscent.mockweb.generator import mock_web
from linkscent.mockweb.transport import MockWeb
from linkscent.model.factor_model import Model
from linkscent.parse.tables import read_seeds
from linkscent.ranking.policies import PolicyFunction
from linkscent.ranking.relevance import RelevanceFunction


@dataclass(frozen=True)
class Components:
    """Objects that take the place of what a crawl would load or make for itself."""

    model: Model | None = None
    encoder: EncoderChoice | None = None
    transport: httpx2.AsyncBaseTransport | None = None
    policy: PolicyFunction | None = None
    relevance: RelevanceFunction | None = None
    wrap_fetcher: Callable[[Fetcher], Fetcher] | None = None  # is given the HTTP fetcher, and returns the one to use
    parse: Callable[[RawPage], Document] | None = None
    trusts_seeds: bool = True  # False if the user didn't choose them: their hosts then may not be private
    without: Collection[str] = ()  # the sources of features that an ablation leaves out


@dataclass(frozen=True)
class CrawlPlan:
    db: Location
    settings: CrawlSettings
    target: CrawlTarget
    components: Components
    to_save: SavedSettings
    notes: list[str]


async def make_plan(db: Location, given: CrawlSettings, cleared: Collection[str], components: Components) -> CrawlPlan:
    if given.seeds_file:
        values = {name: getattr(given, name) for name in given.model_fields_set}
        given = CrawlSettings.check(values | {"seeds": [*given.seeds, *read_seeds(given.seeds_file)]})
    saved = await settings_to_resume(db, given)
    if not saved and not components.relevance and not given.model_fields_set & {"phrase", "like", "classifier"}:
        raise SettingsError(f'{db} holds no crawl to go on with. Say what to look for, such as "birds of prey".')
    saved = saved or SavedSettings()
    objects = {
        "policy": components.policy,
        "relevance": components.relevance,
        "model": components.model,
        "mock": components.transport,
    }
    kept = saved.overridden_by(given, [name for name, value in objects.items() if value], cleared)
    settings = kept.applied_to(given)
    if kept.mock:
        components = replace(components, transport=mock_web(kept.mock))
    if isinstance(components.transport, MockWeb):
        settings = _on_mock_web(settings, components.transport)
    kept.check_needs(settings, saved.starts)
    target = CrawlTarget.read(settings, components.relevance)
    if not settings.starts:
        raise SettingsError("There is no page to start from. Give one with --seed URL.")
    notes = [f"As in the last run: {kept.describe()}"] if kept.describe() else []
    if not saved.is_whole and not given.starts:
        notes.append(
            "An earlier linkscent made this crawl, and kept no record of its budget, delay, headers or proxy."
            " They take their defaults unless you give them again."
        )
    return CrawlPlan(db, settings, target, components, await _to_save(settings, components), notes)


def _on_mock_web(settings: CrawlSettings, web: MockWeb) -> CrawlSettings:
    if outside := [url for url in settings.starts if not web.has_host(url)]:
        name, advice = f" {web.name}".rstrip(), " To leave that web, add --clear mock." if web.name else ""
        raise SettingsError(f"{outside[0]} is not in the mock web{name}.{advice}")
    defaults: dict[str, object] = {} if "delay" in settings.model_fields_set else {"delay": 0}
    if web.start_url and not settings.starts:
        defaults["seeds"] = (web.start_url,)
    return settings.model_copy(update=defaults)


async def _to_save(settings: CrawlSettings, components: Components) -> SavedSettings:
    mock = components.transport.name if isinstance(components.transport, MockWeb) else ""
    needs = {}
    if components.policy:
        needs["policy"] = "a policy function"
    if components.relevance:
        needs["relevance"] = "a relevance function"
    if components.model and components.model.fingerprint != (await load_model()).fingerprint:
        needs["model"] = "a model that was loaded in Python"
    if components.transport and not mock:
        needs["mock"] = "a transport in place of the network"
    return SavedSettings.of(settings, needs, mock)
