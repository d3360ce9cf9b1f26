"""Writes a file or a folder whole or not at all, and clears away what a killed run left."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_PREFIX = ".linkscent-scratch-"
_LOCK, _NEW, _OLD, _JOURNAL = "lock", "new", "old", "journal.json"
_DISCARDED = ".discarded"
_STARTING_SECONDS = 60
# What systems put into an empty drive or folder.
_SYSTEM_ENTRIES = {"lost+found", "System Volume Information", "$RECYCLE.BIN", ".DS_Store", ".fseventsd", ".Trashes"}


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder. If the process is killed, the next process to make one in the same place removes it."""
    from filelock import FileLock  # it loads slowly, and most commands write no file

    parent = parent or Path(tempfile.gettempdir())
    _clear_leftovers_once(parent)
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with FileLock(scratch / _LOCK):
            (scratch / _OLD).mkdir()
            (scratch / _NEW).mkdir()
            try:
                yield scratch / _NEW
            finally:
                _roll_back(scratch)
    finally:
        if not (scratch / _JOURNAL).exists():  # else it still holds files that must go back
            _discard(scratch)


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the file's place once the block has ended well."""
    real = Path(os.path.realpath(path))
    with scratch_folder(real.parent) as scratch:
        yield (draft := scratch / path.name)
        flush(draft)
        draft.replace(real)


@contextmanager
def whole_folder(folder: Path, check: Callable[[Path], None]) -> Iterator[Path]:
    """Gives a draft to fill with files, which go into the folder once the block has ended well.

    `check` raises if the folder may not be written. It is called before the block, and again after it.
    """
    check(folder)
    real = Path(os.path.realpath(folder))
    real.parent.mkdir(parents=True, exist_ok=True)
    # A folder that exists is filled, not replaced: it may be a mount point, or a shell's current folder.
    with scratch_folder(real if real.is_dir() else real.parent) as draft:
        yield draft
        check(folder)
        if draft.parent.parent == real:
            _move_in(draft.parent)
        else:
            draft.rename(real)


def is_vacant(folder: Path) -> bool:
    """Whether there is nothing at this path, or an empty folder. It first undoes any write that was killed there."""
    _clear_leftovers(folder)
    _clear_leftovers(Path(os.path.realpath(folder)).parent)
    if not folder.is_dir():
        return not folder.exists()
    return all(it.name in _SYSTEM_ENTRIES or it.name.startswith(_PREFIX) for it in folder.iterdir())


def _clear_leftovers(folder: Path) -> None:
    """Roll back and delete the scratch folders of killed runs."""
    from filelock import FileLock

    for scratch in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):  # which includes the timeout of a lock whose owner is alive
            status = scratch.lstat()
            ours = not scratch.is_symlink() and (not hasattr(os, "getuid") or os.getuid() == status.st_uid)
            # One that was only just made may not be locked yet.
            started = (scratch / _OLD).exists() or time.time() - status.st_mtime > _STARTING_SECONDS
            if ours and scratch.suffix == _DISCARDED:
                shutil.rmtree(scratch)
            elif ours and started:
                with FileLock(scratch / _LOCK, timeout=0):
                    _roll_back(scratch)
                _discard(scratch)


@cache
def _clear_leftovers_once(folder: Path) -> None:
    """Finding them lists the whole folder, so doing it for each of many saved files would take quadratic time."""
    _clear_leftovers(folder)


def _discard(scratch: Path) -> None:
    """Delete a scratch folder. It is renamed first, so that a later run can finish the job after a kill."""
    with suppress(OSError):
        scratch = scratch.rename(scratch.with_suffix(_DISCARDED))
    shutil.rmtree(scratch, ignore_errors=True)


def _move_in(scratch: Path) -> None:
    """Several files can't be moved in one step, so a journal records how to undo the moves until the last is done."""
    folder = scratch.parent
    names = sorted(it.name for it in (scratch / _NEW).iterdir())
    (scratch / "names").write_text(json.dumps(names))
    (scratch / "names").rename(scratch / _JOURNAL)
    for name in names:
        if os.path.lexists(folder / name):
            flush(scratch / _NEW / name)
            (folder / name).rename(scratch / _OLD / name)
        (scratch / _NEW / name).rename(folder / name)
    (scratch / _JOURNAL).unlink()


def _roll_back(scratch: Path) -> None:
    """Undo the journal's moves. This too can be interrupted and run again."""
    if not (journal := scratch / _JOURNAL).exists():
        return
    for name in json.loads(journal.read_text()):
        placed, new, old = (folder / Path(name).name for folder in (scratch.parent, scratch / _NEW, scratch / _OLD))
        if not new.exists() and placed.exists():
            placed.rename(new)
        if os.path.lexists(old):
            old.rename(placed)
    journal.unlink()


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
