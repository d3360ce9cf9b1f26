"""Compares an export's rows with those of an earlier one, of which a checkpoint keeps the hashes.

This is exact, whereas a time tells only which pages there were: a row also depends on scores, on what its site repeats
and on the export's options.
"""

import hashlib
import io
import json
import lzma
import re
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from w3lib.encoding import read_bom

from linkscent.core.errors import SettingsError
from linkscent.core.outputs import whole_file
from linkscent.export.rows import Columns, Row, row_of
from linkscent.parse.sources import OPENERS

T = TypeVar("T")

SIGNATURE, VERSION = "linkscent_checkpoint", 1
SCORING_FIELDS = ("score", "page_score", "passage")  # which shift whenever the crawl learns
FETCH_FIELDS = ("fetched",)  # which shift whenever a page is fetched again


class Change(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    RESCORED = "rescored"
    REMOVED = "removed"


class Removed(NamedTuple):
    """A page or a chunk that is no longer listed. Without a chunk's `id`, it stands for all of the page at `url`."""

    url: str
    id: str | None


class RowHashes(NamedTuple):
    url: str
    content: str
    scoring: str


Checkpoint = dict[str, RowHashes]  # by a chunk's id, or a page's URL


def key_of(columns: Columns) -> str:
    """The column that identifies a row."""
    return "id" if "id" in columns else "url"


def hashes_of(row: Row) -> RowHashes:
    content = {name: value for name, value in row.items() if name not in (*SCORING_FIELDS, *FETCH_FIELDS)}
    return RowHashes(str(row["url"]), _hash(content), _hash([row.get(name) for name in SCORING_FIELDS]))


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def change_between(old: RowHashes | None, new: RowHashes, rescored: bool) -> Change | None:
    if not old:
        return Change.ADDED
    if old.content != new.content:
        return Change.CHANGED
    return Change.RESCORED if rescored and old.scoring != new.scoring else None


class Comparison:
    """Of pages or chunks. Without an `earlier` checkpoint, each counts as added."""

    def __init__(self, earlier: Checkpoint | None, columns: Columns, rescored: bool, keeps_hashes: bool) -> None:
        self._earlier, self._fields, self._key, self._rescored = earlier, columns, key_of(columns), rescored
        self._keeps_hashes = keeps_hashes or earlier is not None
        self.columns: Columns = columns if earlier is None else {"change": "text", **columns}
        self.checkpoint: Checkpoint = {}  # of what a reader has once it has applied the changes
        self.counts = dict.fromkeys(Change, 0)

    async def changes(
        self, fresh: AsyncIterator[T], outdated: Iterable[str]
    ) -> AsyncGenerator[tuple[Change, T | Removed]]:
        """The removed ones come last. `outdated` has the URLs of pages whose earlier rows are unknown.

        All the chunks of such a page are removed first, at once.
        """
        earlier = dict(self._earlier or {})
        for url in outdated:
            if self._key == "url":
                earlier[url] = RowHashes(url, "", "")
            else:
                yield self._counted(Change.REMOVED), Removed(url, None)
        async for record in fresh:
            if not self._keeps_hashes:  # a plain export's memory doesn't grow with its rows
                yield self._counted(Change.ADDED), record
                continue
            old, new = earlier.get(key := getattr(record, self._key)), hashes_of(row_of(record, self._fields))
            change = change_between(old, new, self._rescored)
            self.checkpoint[key] = old if old and not change else new
            if change:
                yield self._counted(change), record
        for key, old in earlier.items():
            if key not in self.checkpoint:
                yield self._counted(Change.REMOVED), Removed(old.url, key if self._key == "id" else None)

    def row(self, change: Change, record: object) -> Row:
        """With every one of the `columns`."""
        if isinstance(record, Removed):
            row: Row = {name: getattr(record, name, None) for name in self._fields}
        else:
            row = row_of(record, self._fields)
        return row if self._earlier is None else {"change": change.value, **row}

    def _counted(self, change: Change) -> Change:
        self.counts[change] += 1
        return change


def read_checkpoint(path: Path, columns: Columns) -> Checkpoint:
    """From a checkpoint's file, or from a whole export in JSONL."""
    advice = "--since takes the file that an export's --checkpoint saved, or a whole export in JSONL"
    try:
        with (
            OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream,
            io.TextIOWrapper(stream, read_bom(stream.peek(4))[0] or "utf-8") as file,
        ):
            head = file.readline().lstrip("\ufeff") + file.readline()
            if _opens_like_checkpoint(head):
                saved = json.loads(head + file.read())
                if saved[SIGNATURE] > VERSION:
                    raise SettingsError(f"{path} is from a newer linkscent. Upgrade to read it.")
                _check_key(path, saved["key"], columns)
                return {name: RowHashes(*hashes) for name, hashes in saved["rows"].items()}
            return _hashes_of_export(path, chain(head.split("\n"), file), columns)
    except FileNotFoundError:
        advice += ", or a time such as 2024-05-31, 2024-05-31T09:30:00Z or '2 days ago'"
        raise SettingsError(f"There is no file {path}. {advice}.") from None
    except OSError as error:
        raise SettingsError(f"Can't read {path}: {error.strerror or error}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, EOFError, lzma.LZMAError, zlib.error):
        raise SettingsError(f"{path} is damaged, or of another kind. {advice}.") from None


def _opens_like_checkpoint(head: str) -> bool:
    """A formatter may have put its keys in another order."""
    return bool(re.match(rf'\s*\{{\s*"(?:{SIGNATURE}|key|rows)"', head))


def _hashes_of_export(path: Path, lines: Iterable[str], columns: Columns) -> Checkpoint:
    checkpoint = {}
    for row in map(json.loads, filter(str.strip, lines)):
        if "change" in row:
            raise SettingsError(f"{path} lists only changes. Give --since the file that --checkpoint saved with it.")
        if not {"url", "text"} <= row.keys():
            raise ValueError
        _check_key(path, key_of(row), columns)
        checkpoint[row[key_of(columns)]] = hashes_of({name: row.get(name) for name in columns})
    if not checkpoint:  # it may be a list of no changes, or what a failed export left, and no removal would be found
        raise SettingsError(f"{path} is empty. For a first export, leave out --since.")
    return checkpoint


def _check_key(path: Path, earlier: str, columns: Columns) -> None:
    if earlier != key_of(columns):
        kind, remedy = ("chunks", "Add") if earlier == "id" else ("whole pages", "Leave out")
        raise SettingsError(f"{path} is from an export of {kind}. {remedy} --chunks.")


@contextmanager
def saving_checkpoint(path: Path, columns: Columns, checkpoint: Checkpoint) -> Iterator[None]:
    """Saves what `checkpoint` holds once the block has ended well. A path that won't do is refused before it."""
    in_block = False
    try:
        if path.suffix.lower() in OPENERS:
            raise SettingsError(f"A checkpoint isn't compressed. Give it a name such as {path.stem}.")
        if path.exists():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                if not (_opens_like_checkpoint(head := file.read(100)) and f'"{SIGNATURE}"' in head + file.read()):
                    raise SettingsError(f"{path} exists, and --checkpoint didn't write it. Name a new file.")
        with whole_file(path) as draft:
            in_block = True
            yield
            in_block = False
            saved = {SIGNATURE: VERSION, "key": key_of(columns), "rows": checkpoint}
            draft.write_text(json.dumps(saved) + "\n", "utf-8")
    except OSError as error:
        if in_block:
            raise
        raise SettingsError(f"Can't write {path}: {error.strerror}.") from None
