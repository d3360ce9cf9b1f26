"""Reads a site's settings and its pages' front matter. A file that is missing or malformed has none."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

import yaml

from linkscent.core.records import MAX_PAGE_BYTES
from linkscent.parse.document import decode_text
from linkscent.parse.metadata import FrontMatter, front_matter

T = TypeVar("T")
Fields = Mapping[str, object]
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
HEAD_BYTES = 2**18  # the front matter is looked for in this much of a file
YES, NO = {"true", "yes", "on"}, {"false", "no", "off"}
_DATE = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)([T ]\d\d:\d\d(?::[\d.]+)?(?: ?(?:Z|[+-]\d\d:?\d\d))?)?")

exists = os.path.exists  # Path.exists raises in a folder that can't be read


class _SettingsLoader(yaml.BaseLoader):
    """Builds only strings, lists and dicts. A Python object, as mkdocs.yml may name, is the text of its tag."""


_SettingsLoader.add_multi_constructor(
    "tag:yaml.org,2002:python/",
    lambda loader, tag, node: f"{tag} {loader.construct_mapping(node) if isinstance(node, yaml.MappingNode) else ''}",
)


def read_text(path: Path, limit: int = MAX_PAGE_BYTES) -> str:
    try:
        with path.open("rb") as file:
            return decode_text(file.read(limit)).text
    except (OSError, ValueError):
        return ""


def read_settings(path: Path) -> dict[str, object]:
    """A TOML, JSON or YAML file."""
    parse = {".toml": tomllib.loads, ".json": json.loads}.get(path.suffix, lambda it: yaml.load(it, _SettingsLoader))
    try:
        settings = parse(read_text(path))
    except (ValueError, TypeError, yaml.YAMLError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def cached_until_changed(read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Keep what is read from a file for as long as the file has the same size and time of change."""
    read_version = lru_cache(maxsize=2**16)(lambda path, *_: read(path))

    @wraps(read)
    def read_current(path: Path) -> T:
        try:
            stat = path.stat()
        except (OSError, ValueError):
            return read_version(path)
        return read_version(path, stat.st_mtime_ns, stat.st_size)

    return read_current


@cached_until_changed
def read_front_matter(path: Path) -> FrontMatter:
    """As the file has it now, since a page can become a draft after it was indexed."""
    return front_matter(read_text(path, HEAD_BYTES))


def setting(fields: object, key: str) -> object:
    """A dotted key names a field of a nested table. Case is ignored, as Hugo ignores it."""
    for name in key.lower().split("."):
        items = fields.items() if isinstance(fields, Mapping) else ()
        fields = next((value for other, value in items if str(other).lower() == name), None)
    return fields


def text_of(fields: object, key: str) -> str:
    value = setting(fields, key)
    return "" if isinstance(value, list | dict | None) else str(value).strip()


def word_of(fields: object, key: str) -> str:
    """In lower case, without the comment or quotes that loosely read front matter keeps."""
    return text_of(fields, key).partition("#")[0].strip(" \t\"'").lower()


def list_of(fields: object, key: str) -> list[str]:
    value = setting(fields, key)
    return [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, str) and it]


def table_of(fields: object, key: str) -> dict[str, object]:
    """A list of names and tables, as MkDocs's plugins are, is read as one table."""
    value, table = setting(fields, key), dict[str, object]()
    for item in value if isinstance(value, list) else [value]:
        table |= item if isinstance(item, dict) else {item: {}} if isinstance(item, str) and item else {}
    return table


def date_in(text: str) -> datetime | None:
    """The date that a text starts with."""
    try:
        found = _DATE.match(text.upper())
        return datetime.fromisoformat(f"{found[1]}-{found[2]:0>2}-{found[3]:0>2}{found[4] or ''}") if found else None
    except ValueError:
        return None


def date_of(fields: Fields, *keys: str) -> datetime | None:
    """From the first of these fields that holds one."""
    return next(filter(None, (date_in(word_of(fields, key)) for key in keys)), None)


def merged(base: Fields, over: Fields) -> dict[str, object]:
    """Tables that both have are merged one level down."""
    both = {
        key: old | new for key, new in over.items() if isinstance(old := base.get(key), dict) and isinstance(new, dict)
    }
    return {**base, **over, **both}
