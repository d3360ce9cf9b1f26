"""No feedback is lost while files are away."""

import asyncio
import shutil

import pytest

from helpers import BIRDS, BREAD, TRAINS, query, stored, write_notes
from linkscent import api
from linkscent.core.records import silent
from linkscent.corpus.importer import load_sources
from linkscent.store import Store
from linkscent.store.feedback import Rejection

BASE = "https://a.example/n"
NOTES = {"birds/owls.md": BIRDS, "steam.md": TRAINS, "bread.md": BREAD}
published = pytest.mark.parametrize("base", [None, BASE], ids=["local", "published"])


def in_store(db, work):
    async def run():
        async with Store(db, write=True) as store, store.transaction():
            return await work(store)

    return asyncio.run(run())


def load(db, *paths, base=None, forget=()):
    return in_store(db, lambda store: load_sources(store, paths, base, silent, forget))


def start(db, folder, base):
    load(db, write_notes(folder, NOTES), base=base)
    owls = f"{base or folder.as_uri()}/birds/owls.md"
    asyncio.run(api.give_feedback(db, "good", owls))
    in_store(db, lambda store: store.rejections.add(Rejection((folder / "steam.md").as_uri(), "", owls)))
    return folder


def assert_whole(db, folder, base):
    root = base or folder.as_uri()
    files = {url: page.file for url, page in in_store(db, lambda store: store.pages.provenance()).items()}
    assert files.items() >= {f"{root}/{name}": (folder / name).as_uri() for name in NOTES}.items()
    assert [it.url for it in asyncio.run(api.list_feedback(db))].count(f"{root}/birds/owls.md") == 1
    rejection = Rejection((folder / "steam.md").as_uri(), "", f"{root}/birds/owls.md")
    assert rejection in in_store(db, lambda store: store.rejections.all())


@published
@pytest.mark.parametrize("then", ["nothing", "both", "parts", "forget", "offline", "rename", "rebase", "again"])
def test_an_original_that_returns_has_all_that_its_backup_was_given(db, tmp_path, base, then):
    notes = start(db, tmp_path / "notes", base)
    backup, away = shutil.copytree(notes, tmp_path / "backup"), notes.rename(tmp_path / "away")
    assert load(db, backup).renamed == {notes: backup}
    assert_whole(db, backup, base)
    if then == "forget":
        load(db, forget=[backup])
    elif then == "offline":
        shutil.rmtree(backup)
    elif then == "rename":
        load(db, backup := backup.rename(tmp_path / "second"))
    elif then == "rebase":
        load(db, backup, base="https://b.example")
    away.rename(notes)
    for sources in {"both": [[backup, notes]], "parts": [[notes / "birds"], [notes]]}.get(then, [[notes]]):
        load(db, *sources)
    assert_whole(db, notes, base)
    if then == "again":
        load(db, backup)
        notes.rename(away)
        load(db, backup)
        load(db, away.rename(notes))
        assert_whole(db, notes, base)
    if not base and then in ("nothing", "both", "again"):
        assert_whole(db, backup, base)


def test_feedback_on_the_backup_meanwhile_goes_to_the_original_too(any_db, tmp_path):
    notes = start(any_db, tmp_path / "notes", None)
    load(any_db, backup := notes.rename(tmp_path / "backup"))
    asyncio.run(api.give_feedback(any_db, "apart", [str(backup / "steam.md"), str(backup / "bread.md")]))
    load(any_db, shutil.copytree(backup, notes))
    pairs = {(it.url, it.other) for it in asyncio.run(api.list_feedback(any_db)) if it.other}
    assert pairs == {((it / "steam.md").as_uri(), (it / "bread.md").as_uri()) for it in (notes, backup)}
    assert query(any_db, "SELECT name FROM model_files") == []


@published
def test_a_backup_is_indexed_while_the_mount_point_is_empty(db, tmp_path, base):
    notes = start(db, tmp_path / "notes", base)
    backup = notes.rename(tmp_path / "backup")
    notes.mkdir()
    with pytest.raises(api.SourceError, match="no HTML"):
        load(db, notes)
    load(db, backup, base=base)
    load(db, shutil.copytree(backup, notes, dirs_exist_ok=True))
    assert_whole(db, notes, base)


@published
@pytest.mark.parametrize("meanwhile", ["nothing", "rename", "rebase"])
@pytest.mark.parametrize("how", ["missing", "empty", "placeholder"])
def test_a_file_that_was_away_keeps_its_feedback(db, tmp_path, base, meanwhile, how):
    notes = start(db, tmp_path / "notes", base)
    shutil.rmtree(notes / "birds")
    write_notes(notes, {"empty": {"birds/owls.md": ""}, "placeholder": {"birds/.owls.md.icloud": "x"}}.get(how, {}))
    load(db, notes)
    if meanwhile == "rename":
        load(db, notes := notes.rename(tmp_path / "moved"))
    elif meanwhile == "rebase":
        load(db, notes, base=(base := "https://b.example"))
    load(db, write_notes(notes, NOTES))
    assert_whole(db, notes, base)


def test_a_subfolder_that_was_away_keeps_its_own_base_url(db, tmp_path):
    notes = start(db, tmp_path / "all" / "notes", BASE)
    load(db, write_notes(notes.parent, {"other.md": BREAD}))
    away = notes.rename(tmp_path / "away")
    assert load(db, notes.parent).removed == 3
    load(db, away.rename(notes).parent)
    assert_whole(db, notes, BASE)


@published
def test_another_folder_under_the_old_name_takes_nothing(db, tmp_path, base):
    notes = start(db, tmp_path / "notes", base)
    load(db, moved := notes.rename(tmp_path / "moved"))
    load(db, write_notes(notes, dict.fromkeys(NOTES, "Quite other words.")))
    assert_whole(db, moved, base)
    assert (len(stored(db)), len(asyncio.run(api.list_feedback(db)))) == (6, 1)


def test_a_copy_that_was_indexed_beside_a_folder_succeeds_it_only_on_request(db, tmp_path):
    notes = start(db, tmp_path / "notes", None)
    load(db, copy := shutil.copytree(notes, tmp_path / "copy"))
    shutil.rmtree(notes)
    assert load(db, copy).removed == 0
    assert load(db, copy, forget=[notes]).removed == 3
    assert_whole(db, copy, None)
