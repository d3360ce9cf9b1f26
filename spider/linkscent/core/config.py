"""Settings files and presets, and the options that override them."""

from collections.abc import Mapping
from pathlib import Path

from linkscent.core.bundled import find_toml
from linkscent.core.checked import Checked, as_fields, read_toml, those_given
from linkscent.core.errors import SettingsError
from linkscent.core.settings import CrawlSettings, FitSettings


class _File(Checked):
    crawl: CrawlSettings = CrawlSettings()
    fit: FitSettings = FitSettings()


def crawl_settings(config: str | Path | None, options: Mapping[str, object]) -> CrawlSettings:
    """The `[crawl]` table of a file or preset, overridden by the options that aren't None."""
    values: dict[str, object] = {}
    if config:
        path = find_toml(config, "configs")
        saved = _read_file(path).crawl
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
