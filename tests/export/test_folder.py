"""A Markdown folder is brought up to date in place, and nothing of the user's is lost."""

import asyncio
import itertools
import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from helpers import BIRDS, BREAD, html, invoke, site, store_pages, varied, write_notes
from linkscent import api
from linkscent.export.folder import LOCK, MANIFEST

A = "https://a.example"
NAMES = "same", "changed", "removed", "edited"


def update(db, out, **options):
    return asyncio.run(api.export(db, out, format="markdown", **{"all_pages": True} | options))


def files(folder):
    """By the first word of their names."""
    return {path.name.split("-")[0]: path for path in folder.glob("*.md")}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.md")}


@pytest.fixture
def out(db, tmp_path):
    """A folder that an update with `exclude="removed"` has to add to, change and remove from."""
    store_pages(db, {f"/{name}": html(name, BIRDS) for name in NAMES})
    update(db, out := tmp_path / "out")
    store_pages(db, {"/same": html("same", BIRDS), "/added": html("added", BIRDS)})
    store_pages(db, {"/changed": html("retitled", BREAD), "/edited": html("edited", BREAD)})
    return out


def test_other_line_endings_are_no_edit(db, out):
    for path in out.glob("*.md"):  # as Git checks them out on Windows
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    done = update(db, out, exclude="removed")
    assert (done.kept, done.changes) == ([], {"added": 1, "changed": 2, "rescored": 0, "removed": 1})


def test_only_what_has_changed_is_touched(db, out):
    def stamps(paths):
        return [(path.stat().st_ino, path.stat().st_mtime_ns) for path in paths]

    write_notes(out, {"mine.md": "Mine", "copy-of.md": files(out)["removed"].read_text()})
    files(out)["edited"].write_text("My notes")
    before = stamps(untouched := [files(out)[name] for name in ("same", "edited", "mine.md", "copy")])
    done = invoke("export", "--db", db, "--all", "--exclude", "removed", "--format", "markdown", "--out", out)
    assert done.stderr.splitlines()[0] == f"Pages in {out}: 1 added, 1 changed, 1 removed."
    assert str(files(out)["edited"]) in done.stderr
    assert files(out).keys() == {"same", "changed", "edited", "added", "mine.md", "copy"}
    assert BREAD in files(out)["changed"].read_text()
    assert stamps(untouched) == before
    before = stamps(everything := [*files(out).values(), out / MANIFEST])
    assert not any(update(db, out, exclude="removed").changes.values())
    assert stamps(everything) == before
    files(out)["edited"].unlink()
    assert update(db, out, exclude="removed").kept == []
    assert BREAD in files(out)["edited"].read_text()


def test_no_file_of_the_users_is_replaced_or_deleted_even_if_saved_meanwhile(db, out, tmp_path):
    update(db, tmp_path / "fresh")
    (out / files(tmp_path / "fresh")["added"].name).write_text("Mine")
    (linked := files(out)["edited"]).rename(tmp_path / "elsewhere.md")
    linked.symlink_to(tmp_path / "elsewhere.md")

    def save(stage, done, total):
        if done == total:
            for name in ("changed", "removed", "same"):
                files(out)[name].write_text("Mine")

    kept = update(db, out, exclude="removed", progress=save).kept
    assert sorted(name.split("-")[0] for name in kept) == ["added", "changed", "edited", "removed"]
    assert [name for name, path in files(out).items() if path.read_text() != "Mine"] == ["edited"]
    assert linked.is_symlink()


def test_an_update_that_stops_at_any_step_is_completed_by_the_next(db, out, tmp_path, monkeypatch):
    files(out)["edited"].write_text("My notes")
    old = contents(out)
    update(db, whole := shutil.copytree(out, tmp_path / "whole"), exclude="removed")
    new = contents(whole)

    def counted(method):
        return lambda *arguments, **options: next(steps) or method(*arguments, **options)

    for allowed in itertools.count():
        folder, steps = shutil.copytree(out, tmp_path / str(allowed)), itertools.repeat(None, allowed)
        steps = itertools.chain(steps, (1 / 0 for _ in itertools.count()))
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", counted(Path.replace))
            patch.setattr(Path, "unlink", counted(Path.unlink))
            try:
                update(db, folder, exclude="removed")
                break
            except ZeroDivisionError:
                pass
        assert contents(folder).items() <= old.items() | new.items()
        assert contents(folder).keys() >= old.keys() & new.keys()
        assert update(db, folder, exclude="removed").kept == [files(out)["edited"].name]
        assert (contents(folder), (folder / MANIFEST).read_text()) == (new, (whole / MANIFEST).read_text())
    assert allowed >= 5


def test_a_folder_that_is_not_this_exports_is_refused(db, out, tmp_path):
    def refused(message, db=db, out=out, **options):
        before = contents(out)
        with pytest.raises(api.SettingsError, match=message):
            update(db, out, **options)
        assert contents(out) == before

    refused("isn't marked as an export's", out=write_notes(tmp_path / "notes", {"a.md": "Mine"}))
    refused("another database", db=store_pages(tmp_path / "other.db", {"/same": BIRDS, "/other": BREAD}))
    refused("not gone ones", all_pages=False, gone=True)
    with FileLock(out / LOCK):
        refused("Another export")
    assert update(db.rename(tmp_path / "moved.db"), out).changes["added"] == 1
    manifest = json.loads((out / MANIFEST).read_text())
    manifest["files"][f"{A}/removed"][0] = "../notes/a.md"
    for text in (json.dumps(manifest), "{", "[]"):
        (out / MANIFEST).write_text(text)
        refused("damaged", db=tmp_path / "moved.db")


def test_scores_another_phrase_and_pruning_leave_a_folder_alone(run, db, tmp_path):
    pages = {f"/{at}": varied(BIRDS, at) for at in range(3)}
    pages["/"] = html("Home", BREAD, pages)
    run(transport=site(pages), encoder=False)
    del pages["/0"]
    run(transport=site(pages), encoder=False, refresh=True)
    update(db, gone := tmp_path / "gone", all_pages=False, gone=True)
    update(db, out := tmp_path / "out", all_pages=False)
    before = contents(out), contents(gone)
    asyncio.run(api.prune(db))
    asyncio.run(api.give_feedback(db, "good", f"{A}/1"))
    update(db, gone, all_pages=False, gone=True)
    run("bread", transport=site(pages), encoder=False)
    with pytest.raises(api.SettingsError, match='results for "birds"'):
        update(db, out, all_pages=False)
    update(db, out, all_pages=False, phrase="Birds")
    assert (contents(out), contents(gone)) == before
    assert [*map(len, before)] == [2, 1]
    assert update(db, out, all_pages=False, phrase="birds", rescored=True).changes["rescored"] == 1
    assert sum(b"score: 1.0\n" in text for text in contents(out).values()) == 1
