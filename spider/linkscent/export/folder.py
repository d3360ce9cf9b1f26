"""A folder with a file for each page, which later exports bring up to date in place.

Its manifest has the checksum of each file as it was written, and no file is replaced or deleted unless it still has
that. During an update the manifest has both the old and the new checksums, so it is true wherever the update stops.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from linkscent.core.database_url import Location
from linkscent.core.errors import SettingsError
from linkscent.core.outputs import flush, is_vacant, scratch_folder, whole_file, whole_folder
from linkscent.export.changes import Change, RowHashes, change_between, hashes_of
from linkscent.export.rows import Row

STATE = ".linkscent-export"
MANIFEST, LOCK = f"{STATE}/manifest.json", f"{STATE}/lock"
VERSION = 1
_FILE_NAME = re.compile(r"\w[\w-]*\.\w+")


class Origin(NamedTuple):
    """What a folder is an export of."""

    database: str  # a hash of its location, since the folder may be published
    phrase: str | None  # None if the pages weren't chosen by one
    gone: bool


def origin_of_export(location: Location, phrase: str | None, gone: bool) -> Origin:
    place = os.fsencode(location.resolve() if isinstance(location, Path) else str(location))
    return Origin(_checksum(place), phrase, gone)


class _Entry(NamedTuple):
    name: str
    versions: dict[str, RowHashes]  # by the checksum of the file that was written for each


class ExportFolder:
    """`put` writes new and changed files as drafts. The folder itself changes only in `commit`."""

    def __init__(self, path: Path, drafts: Path, origin: Origin, entries: dict[str, _Entry], rescored: bool) -> None:
        self._path, self._drafts, self._origin, self._rescored = path, drafts, origin, rescored
        self._entries = entries  # by URL
        self._listed: set[str] = set()
        self._drafted: dict[str, tuple[Change, _Entry]] = {}
        self.counts = dict.fromkeys(Change, 0)
        self.kept: list[str] = []  # the names of the user's files that are out of date

    def put(self, row: Row, name: str, text: str) -> None:
        """A page that has a file already keeps its name."""
        new = hashes_of(row)
        self._listed.add(new.url)
        entry = self._entries.get(new.url) or _Entry(name, {})
        found = self._checksum_of(entry.name)
        if found is not None and found not in entry.versions:
            if not entry.versions or any(change_between(old, new, self._rescored) for old in entry.versions.values()):
                self.kept.append(entry.name)
        elif change := change_between(entry.versions[found] if found else None, new, self._rescored):
            (self._drafts / entry.name).write_bytes(content := text.encode())
            self._drafted[new.url] = change, _Entry(entry.name, {_checksum(content): new})
        elif found:
            self._entries[new.url] = _Entry(entry.name, {found: entry.versions[found]})

    def commit(self) -> None:
        during = {
            url: _Entry(new.name, self._entries.get(url, new).versions | new.versions)
            for url, (_, new) in self._drafted.items()
        }
        self._save(self._entries | during)
        for url, (change, new) in self._drafted.items():
            if change is not Change.ADDED:
                flush(self._drafts / new.name)
            if self._may_replace(during[url]):
                (self._drafts / new.name).replace(self._path / new.name)
                self._entries[url] = new
                self.counts[change] += 1
        # Once they are pruned, the folder has the only copies of gone pages.
        for url in [] if self._origin.gone else sorted(self._entries.keys() - self._listed):
            if self._may_replace(self._entries[url]):
                (self._path / self._entries.pop(url).name).unlink(missing_ok=True)
                self.counts[Change.REMOVED] += 1
        self._save(self._entries)

    def _may_replace(self, entry: _Entry) -> bool:
        """It is asked just before the change, since the user may have saved the file during the export."""
        if self._checksum_of(entry.name) in (None, *entry.versions):
            return True
        self.kept.append(entry.name)
        return False

    def _checksum_of(self, name: str) -> str | None:
        """None if nothing has this name, and "" for what is no plain file."""
        if not os.path.lexists(path := self._path / name):
            return None
        return _checksum(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""

    def _save(self, entries: dict[str, _Entry]) -> None:
        manifest = self._path / MANIFEST
        text = json.dumps({"version": VERSION, "origin": self._origin, "files": entries}, sort_keys=True) + "\n"
        if not manifest.exists() or manifest.read_text("utf-8") != text:
            with whole_file(manifest) as draft:
                draft.write_text(text, "utf-8")


@contextmanager
def export_folder(path: Path, origin: Origin, stored: Set[str], rescored: bool) -> Iterator[ExportFolder]:
    """Commits once the block has ended well. `stored` has the database's URLs, by which it is known if it has moved."""
    try:
        with ExitStack() as stack:
            entries: dict[str, _Entry] = {}
            if is_vacant(path):
                target = stack.enter_context(whole_folder(path, _check_vacant))
                (target / STATE).mkdir()
            else:
                if not (path / MANIFEST).is_file():
                    _check_vacant(path)
                stack.enter_context(FileLock(path / LOCK, timeout=0))
                target, (earlier, entries) = path, _read_manifest(path)
                _check_origin(path, earlier, origin, 2 * len(entries.keys() & stored) > len(entries))
            drafts = stack.enter_context(scratch_folder(target / STATE))
            yield (folder := ExportFolder(target, drafts, origin, entries, rescored))
            folder.commit()
    except Timeout:
        raise SettingsError(f"Another export is writing to {path}. Wait for it to finish.") from None
    except OSError as error:
        raise SettingsError(f"Can't write to {path}: {error.strerror}.") from None


def _check_vacant(path: Path) -> None:
    if not is_vacant(path):
        raise SettingsError(f"{path} exists, and isn't marked as an export's. Name a new or empty folder with --out.")


def _check_origin(path: Path, earlier: Origin, origin: Origin, has_most_pages: bool) -> None:
    """An update from elsewhere would delete the folder's pages."""
    if earlier.database != origin.database and not has_most_pages:
        problem = "the pages of another database."
    elif earlier.gone != origin.gone:
        problem = "gone pages. Add --gone to update it." if earlier.gone else "current pages, and not gone ones."
    elif earlier.phrase and origin.phrase and earlier.phrase.casefold() != origin.phrase.casefold():
        problem = f'the results for "{earlier.phrase}". Give that as --phrase to update it.'
    else:
        return
    raise SettingsError(f"{path} holds {problem} For this export, name a new or empty folder with --out.")


def _read_manifest(path: Path) -> tuple[Origin, dict[str, _Entry]]:
    damaged = SettingsError(f"{path / MANIFEST} is damaged, so no file was changed. Name a new folder with --out.")
    try:
        saved = json.loads((path / MANIFEST).read_bytes())
        if saved["version"] > VERSION:
            raise SettingsError(f"{path} is from a newer linkscent. Upgrade to update it.")
        entries = {
            url: _Entry(name, {checksum: RowHashes(*hashes) for checksum, hashes in versions.items()})
            for url, (name, versions) in saved["files"].items()
        }
        if not all(_FILE_NAME.fullmatch(entry.name) for entry in entries.values()):
            raise damaged
        return Origin(*saved["origin"]), entries
    except (ValueError, LookupError, TypeError, AttributeError):
        raise damaged from None


def _checksum(content: bytes) -> str:
    """Other line endings, such as Git writes on Windows, are no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:32]
