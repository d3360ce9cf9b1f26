"""The settings of each job, with their defaults and limits, and the files that they can be read from."""

import os
import re
import tomllib
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from linkscent.core.data_paths import find_toml
from linkscent.core.database_url import Location, locate_database
from linkscent.core.errors import SettingsError
from linkscent.core.records import NO_PROXY
from linkscent.core.urls import is_web, origin_of, typed_url, typed_url_with_login

BY_EXAMPLE = "pages like the examples"
PolicyName = Literal["default", "greedy", "mdp", "breadth"]
_HOST = re.compile(r"[\w-]+(?:\.[\w-]+)+(?::\d+)?")
_FILE_ENDING = re.compile(
    r"\.(?:x?html?|md|markdown|txt|pdf|jsonl|ndjson|warc|gz|xz|bz2|zip|csv|docx?)$", re.IGNORECASE
)
_ANY_CASE = BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name)
HARMLESS_HEADERS = ("accept", "accept-language", "from", "user-agent")
_OURS = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding", "range", "upgrade", "expect")
_HEADER_LINE = re.compile(r"\s*(?:(https?://\S+)\s+)?([\w!#$%&'*+.^`|~-]+):(?!//)([\t -~]*)", re.ASCII)


class Validated(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def check(cls, values: Mapping[str, object], where: str = "", folder: Path | None = None) -> Self:
        """`folder` is where relative paths start."""
        try:
            return cls.model_validate(values, context=folder)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"])).replace("_", "-")
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                problem = "there is no such setting"
            parts = [where, name, problem[0].lower() + problem[1:]]
            raise SettingsError(": ".join(filter(None, parts)) + ".") from None

    @classmethod
    def given(cls, options: Mapping[str, object]) -> Self:
        """From the options that aren't None."""
        return cls.check(those_given(options))


def those_given(options: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None


def as_fields(table: Mapping[str, object]) -> dict[str, object]:
    """A file may write `max-pages`, as the option is, for the field `max_pages`."""
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def url_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"'{pattern}' is no regular expression ({error}). Write it like '\\.pdf$'") from None


class Header(NamedTuple):
    """One of the user's request headers. Any may be a secret, so it has one origin, and no message shows its value."""

    origin: str | None  # None for every origin
    name: str
    value: str

    def as_line(self) -> str:
        return f"{self.origin or ''} {self.name}: {self.value}"


def _parse_header(line: str, origins: Sequence[str]) -> Header:
    """From `Name: value` or `ORIGIN Name: value`. `origins` are those that the crawl starts from."""
    if not (parts := _HEADER_LINE.fullmatch(line)):
        raise SettingsError("A header must be one line of ASCII, like 'Accept-Language: de'.")
    address, name, value = parts[1], parts[2].lower(), parts[3].strip()
    if name in _OURS:
        raise SettingsError(f"The header {parts[2]} can't be set.")
    if name == "proxy-authorization":
        raise SettingsError("Put the proxy's login in its URL, like http://user:password@proxy.example:3128.")
    if address or name in HARMLESS_HEADERS:
        return Header(origin_of(typed_url(address)) if address else None, name, value)
    if len(origins) != 1:
        example = f"{next(iter(origins), 'https://example.org')} {parts[2]}: ..."
        raise SettingsError(
            f"{parts[2]} may be a secret, and there may be several sites. Say whose it is: '{example}'."
        )
    return Header(origins[0], name, value)


def _login_header(origin: str, login: str) -> str:
    return f"{origin} Authorization: Basic {b64encode(login.encode()).decode()}"


class CrawlSettings(Validated):
    phrase: str = Field(default="", max_length=10_000)
    seeds: tuple[str, ...] = ()
    like: tuple[str, ...] = ()  # each a URL, or the absolute path of a file or folder
    unlike: tuple[str, ...] = ()
    classifier: Path | None = None
    label: str = ""
    listings: bool = False
    seeds_file: Path | None = None
    sitemaps: tuple[str, ...] = ()
    max_pages: int = Field(default=100, ge=1, le=10**9)
    policy: Annotated[PolicyName, _ANY_CASE] = "default"
    delay: float = Field(default=1, ge=0, le=3600)
    same_site: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_depth: int | None = Field(default=None, ge=0)
    max_per_host: int | None = Field(default=None, ge=1)
    allow_private: bool = False
    refresh: bool = False
    headers: tuple[str, ...] = Field(default=(), repr=False)
    proxy: str | None = Field(default=None, repr=False)
    javascript: Annotated[Literal["auto", "always", "never"], _ANY_CASE] = "auto"
    browser: str | None = None  # a program's name or absolute path
    concurrency: int | None = Field(default=None, ge=1, le=256)
    lease: float = Field(default=30, ge=1, le=3600)
    model: Location | None = None
    encoder: StrictBool | Path = True
    enough: int | None = Field(default=None, ge=1)
    max_minutes: float | None = Field(default=None, gt=0)
    patience: int | None = Field(default=None, ge=1)
    contact: str = Field(default="", max_length=200)

    @field_validator("phrase")
    @classmethod
    def _one_line(cls, phrase: str) -> str:
        return " ".join("".join(char if char.isprintable() else " " for char in phrase).split())

    @model_validator(mode="before")
    @classmethod
    def _logins_to_headers(cls, given: Any) -> Any:
        """So that no URL which is stored or shown holds a password."""
        if not isinstance(given, Mapping):
            return given
        lists = ("seeds", "sitemaps", "include", "exclude", "headers", "like", "unlike")
        values = {name: [it] if name in lists and isinstance(it, str | Path) else it for name, it in given.items()}
        for name in ("seeds", "sitemaps"):
            if isinstance(urls := values.get(name), list | tuple) and all(isinstance(url, str) for url in urls):
                pairs = [typed_url_with_login(str(url)) for url in urls]
                values[name] = list(dict.fromkeys(url for url, _ in pairs))
                if logins := [_login_header(origin_of(url), login) for url, login in pairs if login]:
                    values["headers"] = [*values.get("headers", ()), *logins]
        return values

    @field_validator("like", "unlike", mode="before")
    @classmethod
    def _files_or_urls(cls, names: object, info: ValidationInfo) -> object:
        if not isinstance(names, list | tuple) or not all(isinstance(name, str | Path) for name in names):
            return names
        return list(dict.fromkeys(_example(name, info.context or Path()) for name in names))

    @field_validator("include", "exclude")
    @classmethod
    def _patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            url_pattern(pattern)
        return patterns

    @field_validator("proxy")
    @classmethod
    def _proxy_url(cls, proxy: str | None) -> str | None:
        if proxy and proxy != NO_PROXY:
            proxy = proxy if "://" in proxy else f"http://{proxy}"
            typed_url_with_login(proxy)
        return proxy or None

    @field_validator("browser", mode="before")
    @classmethod
    def _name_or_path(cls, program: object, info: ValidationInfo) -> object:
        if isinstance(program, Path) or (isinstance(program, str) and Path(program).name != program):
            return str(Path(info.context or "", os.path.expanduser(program)).absolute())  # noqa: PTH111 - that one raises
        return program

    @field_validator("encoder", mode="before")
    @classmethod
    def _flag_or_folder(cls, encoder: object) -> object:
        if not isinstance(encoder, bool | str | Path):
            raise ValueError("it must be true, false or a folder")
        return encoder

    @field_validator("model", mode="before")
    @classmethod
    def _folder_or_database(cls, model: object) -> object:
        return locate_database(model) if isinstance(model, str | Path) else model

    @field_validator("contact")
    @classmethod
    def _fits_a_header(cls, contact: str) -> str:
        if not (contact.isascii() and contact.isprintable()):
            raise ValueError("it goes into a header, so it must be one line of ASCII")
        return contact.strip()

    @property
    def starts(self) -> tuple[str, ...]:
        """With no other start, the liked URLs are the starts."""
        return (*self.seeds, *self.sitemaps) or tuple(filter(is_web, self.like))

    @property
    def example_urls(self) -> list[str]:
        return list(filter(is_web, (*self.like, *self.unlike)))

    @property
    def subject(self) -> str:
        """What the crawl goes by: its requests are counted under this, and feedback is for it."""
        return self.phrase or (f"the label {self.label}" if self.label else BY_EXAMPLE)

    @property
    def has_secrets(self) -> bool:
        return "@" in (self.proxy or "") or any(it.name not in HARMLESS_HEADERS for it in self.request_headers())

    def request_headers(self) -> list[Header]:
        origins = sorted({origin_of(url) for url in self.starts})
        return [_parse_header(line, origins) for line in self.headers]


def _example(name: str | Path, folder: Path) -> str:
    """A mistyped file must not become a request, so a name without a scheme has to look like a host's."""
    path, first = folder / os.path.expanduser(name), str(name).partition("/")[0]  # noqa: PTH111 - that one raises
    if "://" not in str(name) and str(name).strip() and os.path.exists(path):  # noqa: PTH110 - likewise
        return str(path.resolve())
    if isinstance(name, Path) or ("://" not in name and (_FILE_ENDING.search(first) or not _HOST.fullmatch(first))):
        raise SettingsError(f"There is no file or folder {name}. Write a URL with its https://.")
    return typed_url(name)


class FitSettings(Validated):
    factors: int | None = Field(default=None, ge=1, le=1024)
    alpha: float = Field(default=0.6, ge=0, le=1)
    temper: float = Field(default=0.9, ge=0.5, le=1)
    iterations: int = Field(default=40, ge=1, le=10_000)
    inlinks: bool = False
    random_seed: int = Field(default=0, ge=0)
    threads: int | None = Field(default=None, ge=1, le=64)


class LinkSettings(Validated):
    threshold: float = Field(default=0.5, ge=0, le=1)
    density: float | None = Field(default=None, gt=0, le=100)
    further_reading: bool = False


class SearchSettings(Validated):
    method: Annotated[Literal["blend", "bm25", "tfidf", "lsi", "joint"], _ANY_CASE] = "blend"
    limit: int = Field(default=10, ge=1)
    snippets: bool = True


class _Division(Validated):
    count: int | None = Field(default=None, ge=1, le=256)
    random_seed: int = Field(default=0, ge=0, lt=2**32)


class TopicSettings(_Division):
    method: Annotated[Literal["blend", "joint", "lsi", "lda", "hits"] | None, _ANY_CASE] = None


class ClusterSettings(_Division):
    method: Annotated[Literal["blend", "joint", "lsi", "lda", "hits"], _ANY_CASE] = "blend"


class _File(Validated):
    crawl: CrawlSettings = Field(default_factory=CrawlSettings)  # an instance would build its schema on import
    fit: FitSettings = Field(default_factory=FitSettings)


def crawl_settings(
    config: str | Path | None, options: Mapping[str, object], cleared: Collection[str] = ()
) -> CrawlSettings:
    """The `[crawl]` table of a file or preset, less the `cleared` fields, under the options that aren't None."""
    values: dict[str, object] = {}
    if config:
        path = find_toml(config, "configs")
        saved = _read_file(path).crawl
        saved = CrawlSettings.model_construct(**{it: getattr(saved, it) for it in saved.model_fields_set - {*cleared}})
        for name in saved.model_fields_set:
            value = getattr(saved, name)
            values[name] = path.parent / value.expanduser() if isinstance(value, Path) else value
        # The file's secrets are for the file's seeds, whatever seeds the options give.
        has_starts = saved.starts or saved.seeds_file
        bound = [header.as_line() for header in saved.request_headers()] if has_starts else saved.headers
        given = options.get("headers") or ()
        options = {**options, "headers": [*bound, *(given if isinstance(given, list | tuple) else [given])]}
    return CrawlSettings.check(values | those_given(options))


def fit_settings(config: str | Path | None, options: Mapping[str, object]) -> FitSettings:
    """The `[fit]` table of a file or preset, overridden by the options that aren't None."""
    values = _read_file(find_toml(config, "configs")).fit.model_dump() if config else {}
    return FitSettings.check(values | those_given(options))


def _read_file(path: Path) -> _File:
    tables = {}
    for name, table in read_toml(path).items():
        if not isinstance(table, dict):
            raise SettingsError(f"{path}: put '{name}' under a [crawl] or a [fit] line.")
        tables[name.lower()] = as_fields(table)
    return _File.check(tables, str(path), path.parent)
