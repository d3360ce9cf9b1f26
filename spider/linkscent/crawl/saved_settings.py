"""The settings that a database keeps with each crawl, and how a later run's options override them.

Secrets and Python objects can't be kept. That they were used is, so that a run which lacks one can say so.
"""

import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self, get_args

from linkscent.core.database_url import Location, PostgresUrl
from linkscent.core.errors import SettingsError
from linkscent.core.settings import HARMLESS_HEADERS, CrawlSettings, PolicyName
from linkscent.core.urls import origin_of, typed_url_with_login
from linkscent.store import Store
from linkscent.store.crawls import StoredCrawl

_NOT_KEPT = {"refresh", "seeds_file"}
_EXAMPLES = ("like", "unlike", "classifier", "label")
_CLEARED_WITH = {"seeds_file": "seeds", "classifier": "label"}
_OPTION_NAMES = {"seeds": "seed", "sitemaps": "sitemap", "headers": "header"}
_FIELD_NAMES = {option: name for name, option in _OPTION_NAMES.items()} | {"no_encoder": "encoder", "transport": "mock"}
CLEARABLE = CrawlSettings.model_fields.keys() - {"refresh"} | {"mock", "relevance"}
_HOW_TO_GIVE = {
    "headers": "with --header, as the login in a --seed, or in the settings file of `crawl` or `serve`",
    "proxy": "with --proxy, or in the settings file of `crawl` or `serve`",
    "relevance": "with --relevance",
    "mock": "as `transport` in Python, or with --mock",
}
MAX_SHOWN = 3  # of the values of an option that repeats


@dataclass(frozen=True)
class SavedSettings:
    options: dict[str, Any] = field(default_factory=dict)  # those that differ from the defaults, as JSON
    needs: dict[str, str] = field(default_factory=dict)  # for each option that can't be kept, what it was
    secret_headers: list[list[str]] = field(default_factory=list)  # pairs of origin and name
    mock: str = ""  # the name of the mock web that it ran on
    is_whole: bool = True  # False for a crawl in database format 3, which kept only what its scores depend on

    @classmethod
    def of(cls, settings: CrawlSettings, objects: Mapping[str, str], mock: str) -> Self:
        """`objects` describes what was given as a Python object, by its option."""
        usual, needs = CrawlSettings(), dict(objects)
        options = {
            name: _as_json(value) for name, value in settings if name not in _NOT_KEPT and value != getattr(usual, name)
        }
        headers = settings.request_headers()
        if mock or "mock" in objects:
            options |= {"delay": settings.delay}
            if not settings.delay:  # a mock web's default, which must not be kept for the real one
                del options["delay"]
        options["headers"] = [header.as_line().strip() for header in headers if header.name in HARMLESS_HEADERS]
        if settings.proxy and typed_url_with_login(settings.proxy)[1]:
            needs["proxy"] = f"the proxy {origin_of(typed_url_with_login(options.pop('proxy'))[0])} with a login"
        secrets = [[header.origin or "", header.name] for header in headers if header.name not in HARMLESS_HEADERS]
        return cls({name: value for name, value in options.items() if value != []}, needs, secrets, mock)

    @property
    def starts(self) -> list[str]:
        return [*self.options.get("seeds", ()), *self.options.get("sitemaps", ())]

    @property
    def max_pages(self) -> int | None:
        return self.options.get("max_pages", CrawlSettings().max_pages) if self.is_whole else None

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def without(self, names: Collection[str]) -> Self:
        return type(self)(
            {name: value for name, value in self.options.items() if name not in names},
            {name: need for name, need in self.needs.items() if name not in names},
            [] if "headers" in names else self.secret_headers,
            "" if "mock" in names else self.mock,
            self.is_whole,
        )

    def overridden_by(self, given: CrawlSettings, objects: Collection[str], cleared: Collection[str]) -> Self:
        """What is left to take from here. `objects` names the options that are given as Python objects."""
        names = {*given.model_fields_set - {"headers"}, *objects, *cleared}
        if given.like or given.classifier or "relevance" in objects:  # one takes the others' place
            names |= {"like", "classifier", "relevance"}
        return self.without(names | {_CLEARED_WITH[name] for name in names & _CLEARED_WITH.keys()})

    def applied_to(self, given: CrawlSettings) -> CrawlSettings:
        """Headers add up, and a given one wins over a kept one of its name."""
        values = {name: getattr(given, name) for name in given.model_fields_set}
        if "phrase" not in self.options:
            subject = CrawlSettings(label=self.options.get("label", "")).subject
            if given.phrase.casefold() == subject.casefold():  # it names a crawl that has no phrase
                del values["phrase"]
        headers = [*self.options.get("headers", ()), *given.headers]
        for name in self.options.keys() & {"like", "unlike"}:
            for example in self.options[name]:
                if "://" not in example and not os.path.exists(example):  # noqa: PTH110 - Path.exists may raise
                    raise SettingsError(
                        f"This crawl's example {example} is no longer there. Give --{name} again, or --clear {name}."
                    )
        settings = CrawlSettings.check(self.options | values | {"headers": headers})
        return settings.model_copy(update={"headers": _latest_of_each(settings)})

    def check_needs(self, settings: CrawlSettings, earlier_starts: Collection[str]) -> None:
        """To go on without a proxy would give the user away, and without a login would fetch other pages."""
        given = {(header.origin, header.name) for header in settings.request_headers()}
        left = set(map(origin_of, earlier_starts)) - set(map(origin_of, settings.starts))
        lacking = [(origin, name) for origin, name in self.secret_headers if (origin, name) not in given]
        needs = dict(self.needs)
        if lacking := [(origin, name) for origin, name in lacking if origin not in left]:
            needs["headers"] = " and ".join(f"the header {name.title()} for {origin}" for origin, name in lacking)
        for name, need in needs.items():
            raise SettingsError(
                f"This crawl was run with {need}, which can't be stored. Give that again, {_how_to_give(name)}."
                f" To go on without it, add `--clear {_option(name)}` to the `crawl` command."
            )

    def to_give_again(self) -> list[str]:
        headers = [("headers", f"the header {name.title()} for {origin}") for origin, name in self.secret_headers]
        return [f"{need}, {_how_to_give(name)}" for name, need in (*self.needs.items(), *headers)]

    def describe(self) -> str:
        """As they would be typed."""
        words = [self.options["phrase"]] if "phrase" in self.options else []
        for name, value in self.options.items():
            if isinstance(value, bool):
                words.append(f"--{_option(name)}" if value else f"--no-{_option(name)}")
            elif name != "phrase":
                values = value if isinstance(value, list) else [f"{value:g}" if isinstance(value, float) else value]
                words += [word for one in values[:MAX_SHOWN] for word in (f"--{_option(name)}", str(one))]
                words += ["..."] if len(values) > MAX_SHOWN else []
        return shlex.join([*words, *(["--mock", self.mock] if self.mock else [])])


def cleared_fields(options: Collection[str]) -> set[str]:
    """The settings that `--clear` names."""
    names = {option.lower().lstrip("-").replace("-", "_") for option in options}
    names = {_FIELD_NAMES.get(name, name) for name in names}
    if unknown := names - CLEARABLE - {"all"}:
        known = ", ".join(sorted(map(_option, CLEARABLE)))
        raise SettingsError(f"--clear takes all, or one of {known}; not '{min(unknown)}'.")
    return CLEARABLE - {"phrase"} | names if "all" in names else names


async def settings_to_resume(db: Location, given: CrawlSettings) -> SavedSettings | None:
    """Those of the crawl that `given` names, or of the latest if it names none.

    A new phrase takes over the latest crawl's, less its examples, unless it starts from other pages.
    """
    if isinstance(db, Path) and not os.path.exists(db):  # noqa: ASYNC240, PTH110 - Path.exists may raise
        return None
    async with Store(db, crawl=True) as store:
        latest = await read_saved_settings(store)
        if not (given.phrase or given.like or given.classifier):
            return latest
        if own := await read_saved_settings(store, given.subject):
            return own
    if not latest or given.seeds_file or (given.starts and set(given.starts) != set(latest.starts)):
        return None
    return latest.without(("phrase", "relevance", *_EXAMPLES))


async def read_saved_settings(store: Store, subject: str | None = None) -> SavedSettings | None:
    """By default, those of the crawl that ran last."""
    crawl = await (store.crawls.named(subject) if subject else store.crawls.latest())
    return saved_settings_of(crawl) if crawl else None


def saved_settings_of(crawl: StoredCrawl) -> SavedSettings | None:
    if crawl.settings:
        return SavedSettings(**crawl.settings)
    if not (scoring := crawl.scoring):
        return None
    basis = scoring["basis"]
    options = {name: basis[name] for name in ("seeds", "sitemaps", "include", "exclude", "same_site")}
    options |= scoring.get("aim", {"phrase": basis["phrase"]})
    options = {name: value for name, value in options.items() if value}
    options |= {"max_depth": basis["max_depth"]} if basis["max_depth"] is not None else {}
    options |= {} if basis["encoder"] else {"encoder": False}
    if basis["policy"] not in get_args(PolicyName):
        return SavedSettings(options, {"policy": f"the policy function {basis['policy']}"}, is_whole=False)
    return SavedSettings(
        options | ({} if basis["policy"] == "default" else {"policy": basis["policy"]}), is_whole=False
    )


def _as_json(value: object) -> Any:
    """A server's address loses its password."""
    if isinstance(value, Path | PostgresUrl):
        return str(value.absolute() if isinstance(value, Path) else value)
    return list(value) if isinstance(value, tuple) else value


def _latest_of_each(settings: CrawlSettings) -> tuple[str, ...]:
    return tuple({header[:2]: header.as_line() for header in settings.request_headers()}.values())


def _how_to_give(name: str) -> str:
    return _HOW_TO_GIVE.get(name, f"as `{name}` in Python")


def _option(name: str) -> str:
    return _OPTION_NAMES.get(name, name).replace("_", "-")
