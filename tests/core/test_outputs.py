"""What a command writes is whole or not there, however it is stopped."""

import asyncio
import errno
import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import write_notes
from linkscent import api
from linkscent.core.outputs import is_vacant, scratch_folder, whole_file, whole_folder
from linkscent.evaluate import demo
from linkscent.export import writers

# Ends as a kill would, with no cleaning up, just before its nth step.
KILLED = """
import os, sys
from pathlib import Path
from linkscent.core.outputs import whole_folder
left = int(sys.argv[2])
def step(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and "lock" not in str(arguments[0]) and (left := left - 1) < 0:
        os._exit(9)
sys.addaudithook(step)
with whole_folder(Path(sys.argv[1]), lambda folder: None) as draft:
    for name in "ab":
        (draft / name).write_text("new")
"""


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("before", [None, {}, {"a": "old", "b": "old", "mine": "old"}], ids=["new", "empty", "full"])
def test_a_kill_at_any_step_is_undone_by_the_next_run(tmp_path, before):
    out = tmp_path / "out"
    if before is not None:
        out.mkdir()
        write_notes(out, before)
    for steps in itertools.count():
        ended = subprocess.run([sys.executable, "-c", KILLED, out, str(steps)]).returncode
        assert is_vacant(out) == (not out.exists() or not contents(out))
        if out.exists() and contents(out) != before:
            break
        assert ended == 9
    assert steps > 0
    assert (contents(out), list(tmp_path.iterdir())) == ((before or {}) | {"a": "new", "b": "new"}, [out])


def test_a_failure_among_the_moves_puts_the_earlier_files_back(tmp_path, monkeypatch):
    write_notes(tmp_path, before := {"a": "old", "b": "old"})
    monkeypatch.setattr("linkscent.core.outputs.flush", lambda path: path.name == "b" and 1 / 0)
    with pytest.raises(ZeroDivisionError), whole_folder(tmp_path, lambda folder: None) as draft:
        write_notes(draft, {"a": "new", "b": "new"})
    assert contents(tmp_path) == before


def test_the_scratch_folder_of_a_live_run_is_left_alone(tmp_path):
    with scratch_folder(tmp_path) as scratch, whole_file(tmp_path / "a") as draft:
        draft.write_text("new")
        assert scratch.is_dir()
    assert contents(tmp_path) == {"a": "new"}


def test_saving_many_files_clears_their_folder_once(tmp_path, monkeypatch):
    (tmp_path / ".linkscent-scratch-killed" / "old").mkdir(parents=True)
    listed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda folder, pattern: listed.append(folder) or glob(folder, pattern))
    for name in "abc":
        with whole_file(tmp_path / name) as draft:
            draft.write_text("new")
    assert listed == [tmp_path]
    assert contents(tmp_path) == dict.fromkeys("abc", "new")


@pytest.mark.parametrize("place", ["new", "empty", ".", "symlink", "dangling", "drive"])
@pytest.mark.parametrize("error", [asyncio.CancelledError(), OSError(errno.ENOSPC, "Full")], ids=["ctrl-c", "full"])
def test_an_interrupted_markdown_export_can_be_run_again(db, tmp_path, monkeypatch, place, error):
    count = asyncio.run(api.index(write_notes(tmp_path / "notes"), db)).added
    out = real = tmp_path / "out"
    if place not in ("new", "dangling"):
        (real / "lost+found" if place == "drive" else real).mkdir(parents=True)
    if place == ".":
        monkeypatch.chdir(real)
        out = Path()
    elif place in ("symlink", "dangling"):
        (out := tmp_path / "link").symlink_to(real)
    before, names = set(tmp_path.rglob("*")), ["first.md"]

    def one_name(page):
        if not names:
            raise error
        return names.pop()

    with monkeypatch.context() as patch:
        patch.setattr(writers, "file_name", one_name)
        with pytest.raises((asyncio.CancelledError, api.SettingsError)):
            asyncio.run(api.export(db, out, format="markdown", all_pages=True))
    assert (names, set(tmp_path.rglob("*"))) == ([], before)
    asyncio.run(api.export(db, out, format="markdown", all_pages=True))
    assert len(list(out.glob("*.md"))) == len(list(real.glob("[!.]*"))) - (place == "drive") == count


def test_an_interrupted_copy_or_demo_can_be_run_again(db, tmp_path, monkeypatch):
    def interrupt(*_):
        raise asyncio.CancelledError

    monkeypatch.setattr(demo, "BUDGET", 12)
    with monkeypatch.context() as patch:
        patch.setattr(demo, "load_linker", interrupt)
        with pytest.raises(asyncio.CancelledError):
            asyncio.run(demo.demo(db))
    assert not db.exists()
    pages = len(asyncio.run(demo.demo(db)).focused.pages)
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(api.copy_database(db, tmp_path / "copy.db", interrupt))
    assert asyncio.run(api.copy_database(db, tmp_path / "copy.db"))["pages"] == pages > 0
