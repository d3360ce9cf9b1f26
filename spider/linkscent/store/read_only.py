"""A SQLite database's files: whether they can be written, and how to read them when they can't.

SQLite's own way of reading makes a -wal and a -shm file. In a read-only folder it can't, and beside a read-only
database they would be read-only too, and stay, and stop the next writer.
"""

import os
import shutil
import sqlite3
import tempfile
import weakref
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

BUSY_SECONDS = 30
WAL_HEADER_BYTES = 32

Stamp = tuple[int, int, int] | None


def connect(path: Path, options: str = "") -> sqlite3.Connection:
    # With every separator quoted, a drive or a \\server\share is never taken for the URI's host.
    uri = f"file:{quote(os.fsencode(path), safe='')}?{options}"
    return sqlite3.connect(uri, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


def beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def stamp(path: Path) -> Stamp:
    """It changes when the file is written, replaced or removed."""
    try:
        found = path.stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def why_read_only(path: Path) -> str | None:
    """None if this account can write to the database at this resolved path."""
    if _is_protected(path):
        return "the file is read-only"
    if not os.access(path.parent, os.W_OK):
        return f"the folder {path.parent} is read-only"
    for side in filter(_is_protected, (beside(path, "-wal"), beside(path, "-shm"))):
        with suppress(OSError):  # a program left it there while the database was read-only
            shutil.copymode(path, side)
        if _is_protected(side):
            return f"{side} is read-only, and belongs to another account"
    return None


def _is_protected(path: Path) -> bool:
    return path.exists() and not os.access(path, os.W_OK) and path.exists()  # side files come and go


def has_log(path: Path) -> bool:
    """Whether the file alone may lack what was committed, or hold what was not."""
    log = stamp(beside(path, "-wal"))
    return bool(log and log[1] > WAL_HEADER_BYTES) or beside(path, "-journal").exists()


class Snapshot:
    """A temporary copy of a database, which is removed when nothing refers to it any more."""

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="linkscent-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder, "snapshot.db")

    def copy_from(self, source: sqlite3.Connection) -> None:
        with closing(connect(self.path)) as target:
            source.backup(target)

    def copy_files(self, source: Path) -> None:
        """SQLite applies the log when it opens the copy."""
        for ending in ("", "-wal", "-journal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(beside(source, ending), beside(self.path, ending))
