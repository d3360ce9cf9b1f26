"""Whether a file is published, so that no published page is linked to one that isn't.

It is read from the files and not from the database, since a note can become a draft after it was indexed.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import yaml

from linkscent.core.urls import path_of
from linkscent.linker.draft import Draft
from linkscent.parse.document import decode_text
from linkscent.parse.metadata import front_matter

Fields = Mapping[str, object]
HEAD_BYTES = 2**18  # the front matter is looked for in this much of a file


class PublishStatus(Enum):
    DRAFT = auto()
    HIDDEN = auto()  # readers may see its text, now or later, but it has no page to send them to
    UNMARKED = auto()
    MARKED = auto()  # as published, where notes are private by default


_MAY_LINK_TO = {
    PublishStatus.DRAFT: set(PublishStatus),
    PublishStatus.HIDDEN: {PublishStatus.UNMARKED, PublishStatus.MARKED},
    PublishStatus.UNMARKED: {PublishStatus.UNMARKED, PublishStatus.MARKED},
    PublishStatus.MARKED: {PublishStatus.MARKED},
}
_YES, _NO = {"true", "yes", "on"}, {"false", "no", "off"}
_NOT_RENDERED = _NO | {"never", "link"}
# The first status with a field that has one of these values is the file's.
_MARKS = {
    PublishStatus.DRAFT: {"draft": _YES, "status": {"draft"}, "published": _NO, "publish": _NO, "public": _NO},
    PublishStatus.HIDDEN: {
        "unlisted": _YES,
        "headless": _YES,
        "render": _NO,
        "build.render": _NOT_RENDERED,
        "_build.render": _NOT_RENDERED,
    },
    PublishStatus.MARKED: {"publish": _YES, "public": _YES, "dg-publish": _YES},
}
_START_DATES, _END_DATES = ("publishdate", "pubdate", "published", "date"), ("expirydate", "unpublishdate")
# What is found in the top folder of each tool's files.
_TOOLS = {
    "notes": (".obsidian", "logseq/config.edn"),
    "mkdocs": ("mkdocs.yml", "mkdocs.yaml"),
    "hugo": ("hugo.toml", "hugo.yaml", "hugo.json", "config/_default", "archetypes"),
    "docusaurus": ("docusaurus.config.js", "docusaurus.config.ts", "docusaurus.config.mjs"),
    "jekyll": ("_config.yml",),
}
_PARTIAL = re.compile(r"_(?!index\.).*\.(?:mdx?|markdown)", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::[\d.]+)?(?: ?(?:Z|[+-]\d\d:?\d\d))?)?")


class PublicationFilter:
    def __init__(self, files: Sequence[str]) -> None:
        """`files` has the `file:` URL of each page of a corpus, or "" for a page from the web."""
        self._files = files
        self._cache: dict[int, tuple[Path, tuple[int, int], PublishStatus]] = {}
        # Many pages share these, so they are read once.
        self._section, self._settings, self._tool = cache(_section), cache(_settings), cache(_tool)
        self.disallowed = cache(self._disallowed)

    def status_of(self, draft: Draft) -> PublishStatus:
        fields = front_matter(draft.text).fields
        if not draft.path:
            return _marked_status(fields)
        return self._status(draft.path.parent.resolve() / draft.path.name, fields)

    def allows(self, source: PublishStatus, page: int) -> bool:
        if source is PublishStatus.DRAFT or not self._files[page]:
            return True
        path, version, status = self._cache.get(page) or (path_of(self._files[page]), None, PublishStatus.HIDDEN)
        try:
            stat = path.stat()
            if version != (current := (stat.st_mtime_ns, stat.st_size)):
                status = self._status(path, _read_fields(path))
                self._cache[page] = path, current, status
        except (FileNotFoundError, NotADirectoryError):
            return True  # the linker reports these itself
        except (OSError, ValueError):
            return False
        return status in _MAY_LINK_TO[source]

    def _disallowed(self, source: PublishStatus) -> set[int]:
        return {page for page in range(len(self._files)) if not self.allows(source, page)}

    def _status(self, path: Path, fields: Fields) -> PublishStatus:
        tool, root = self._tool(path.parent)
        folders = [folder for folder in path.parents if folder.is_relative_to(root)]
        inherited = {key: value for folder in reversed(folders) for key, value in self._section(folder).items()}
        status = _marked_status(inherited | dict(fields))
        parts = path.relative_to(root).parts
        if tool == "notes":  # a note's date and name mean nothing to these apps
            listed = _vault_status(self._settings(root / ".obsidian" / "publish.json"), parts)
            return listed if status is PublishStatus.UNMARKED else status
        if status is PublishStatus.DRAFT or "_drafts" in parts or (tool == "mkdocs" and self._mkdocs_omits(path, root)):
            return PublishStatus.DRAFT
        if "_posts" in parts:
            fields = {"date": path.name[:10], **fields}
        return PublishStatus.HIDDEN if _is_out_of_date(fields) or _is_partial(path, tool, root) else status

    def _mkdocs_omits(self, path: Path, root: Path) -> bool:
        settings = {key: value for name in _TOOLS["mkdocs"] for key, value in self._settings(root / name).items()}
        docs = root / str(settings.get("docs_dir", "docs"))
        return path.is_relative_to(docs) and any(
            _is_ignored(path.relative_to(docs).parts, str(settings.get(key, "")))
            for key in ("draft_docs", "exclude_docs")
        )


def _read_fields(path: Path) -> Fields:
    with path.open("rb") as file:
        return front_matter(decode_text(file.read(HEAD_BYTES)).text).fields


def _value(fields: object, key: str) -> str:
    """A field's value in lower case, without a comment or quotes. A dotted key names a field of a nested table."""
    for name in key.split("."):
        fields = fields.get(name) if isinstance(fields, Mapping) else None
    return "" if isinstance(fields, list | dict | None) else str(fields).partition("#")[0].strip(" \t\"'").lower()


def _marked_status(fields: Fields) -> PublishStatus:
    marked = (status for status, marks in _MARKS.items() if any(_value(fields, key) in marks[key] for key in marks))
    return next(marked, PublishStatus.UNMARKED)


def _is_out_of_date(fields: Fields) -> bool:
    def first(keys: tuple[str, ...], now: datetime) -> datetime:
        found = next(filter(None, (_DATE.match(_value(fields, key).upper()) for key in keys)), None)
        try:
            date = datetime.fromisoformat(found[0]) if found else now
        except ValueError:
            return now
        return date if date.tzinfo else date.replace(tzinfo=now.tzinfo)

    now = datetime.now(UTC).astimezone()
    return not first(_START_DATES, now) <= now <= first(_END_DATES, now)


def _is_partial(path: Path, tool: str, root: Path) -> bool:
    """Whether it is only ever a part of other pages."""
    folders = path.parent.relative_to(root).parts
    if tool == "hugo":  # all but the index of a leaf bundle
        bundles = (root.joinpath(*folders[:depth], "index.md") for depth in range(2, len(folders) + 1))
        return any(_exists(it) and (it.parent != path.parent or not path.name.startswith("index.")) for it in bundles)
    if tool == "docusaurus" and any(folder.startswith("_") for folder in folders):
        return True
    return tool != "mkdocs" and bool(_PARTIAL.fullmatch(path.name) or {"_includes", "_layouts"} & set(folders))


def _tool(folder: Path) -> tuple[str, Path]:
    """The tool that a folder belongs to, if that shows, and its top folder."""
    for root in (folder, *folder.parents):
        for tool, names in _TOOLS.items():
            if any(_exists(root / name) for name in names):
                return tool, root
    return "", Path(folder.anchor)


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises in a folder that can't be read


def _section(folder: Path) -> dict[str, object]:
    """The fields that a section of Hugo or Zola passes down to its pages."""
    try:
        fields = _read_fields(folder / "_index.md")
    except OSError:
        return {}
    inherited: dict[str, object] = {"draft": "true"} if _value(fields, "draft") in _YES else {}
    cascade = fields.get("cascade")
    for table in cascade if isinstance(cascade, list) else [cascade]:
        inherited = (table if isinstance(table, dict) else {}) | inherited
    return inherited


def _settings(path: Path) -> dict[str, object]:
    try:
        body = path.read_bytes()
        settings = json.loads(body) if path.suffix == ".json" else yaml.load(body, yaml.BaseLoader)
    except (OSError, ValueError, yaml.YAMLError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def _vault_status(settings: Fields, parts: tuple[str, ...]) -> PublishStatus:
    """By the folders that Obsidian Publish is set to leave out and to take."""
    folders = ["/".join(parts[:depth]) for depth in range(1, len(parts))]
    for key, status in (("excluded", PublishStatus.HIDDEN), ("included", PublishStatus.MARKED)):
        if isinstance(listed := settings.get(key), list) and any(folder in listed for folder in folders):
            return status
    return PublishStatus.UNMARKED


def _is_ignored(parts: tuple[str, ...], patterns: str) -> bool:
    """The patterns are as in .gitignore, where the last one that matches decides."""
    ignored = False
    for line in patterns.splitlines():
        if (pattern := line.partition(" #")[0].strip()) and not pattern.startswith("#"):
            glob = pattern.removeprefix("!")
            names = [*([] if "/" in glob.rstrip("/") else ["**"]), *glob.strip("/").split("/")]
            if _starts_with(parts[:-1] if glob.endswith("/") else parts, names):
                ignored = glob == pattern
    return ignored


def _starts_with(parts: tuple[str, ...], globs: list[str]) -> bool:
    if globs[:1] == ["**"]:
        return any(_starts_with(parts[skipped:], globs[1:]) for skipped in range(len(parts)))
    return not globs or (bool(parts) and fnmatchcase(parts[0], globs[0]) and _starts_with(parts[1:], globs[1:]))
