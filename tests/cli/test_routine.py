"""`link` as a writer runs it: on a folder, again and again, and in other checkouts."""

import asyncio
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from helpers import BIRDS, BREAD, TRAINS, fan, invoke, query, rows, site, stored, write_notes
from linkscent import api
from unprivileged import unprivileged

NOTES = {"Barn owl.md": BIRDS, "Rye bread.md": BREAD, "walk.md": "We saw a barn owl, and then ate some rye bread."}
BASE = ["--base-url", "https://a.example"]
DB = Path("linkscent.db")


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    notes = write_notes(tmp_path / "project" / "notes", NOTES)
    monkeypatch.chdir(notes.parent)
    return notes


def anchors(*arguments):
    return [row["anchor"] for row in rows("link", *arguments)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_one_command_follows_a_folder_and_learns_only_when_it_has_changed(notes, db):
    assert anchors("notes", "--db", db) == ["barn owl", "rye bread"]
    before = query(db, "SELECT stored_at FROM pages"), query(db, "SELECT * FROM model_files")
    (notes / "walk.md").touch()
    assert invoke("link", "notes", "--db", db).stderr.startswith("2 links found")
    assert (query(db, "SELECT stored_at FROM pages"), query(db, "SELECT * FROM model_files")) == before
    (notes / "Barn owl.md").unlink()
    write_notes(notes, {"Steam engine.md": TRAINS, "walk.md": "We saw a barn owl on a steam engine."})
    assert anchors("notes/walk.md", "--db", db, "--no-index") == []
    done = invoke("link", "notes/walk.md", "--db", db)
    assert done.stdout == "We saw a barn owl on a [steam engine](Steam%20engine.md)."
    assert "1 added, 1 changed, 1 unchanged, 1 removed" in done.stderr


@pytest.mark.parametrize("corpus", ["crawl", "index"])
def test_a_folder_is_never_added_to_another_corpus(notes, run, corpus):
    if corpus == "crawl":
        run(transport=site(fan(1)), db=DB, encoder=False)
    else:
        invoke("index", write_notes(Path("glossary"), {"Rye bread.md": BREAD * 2 + TRAINS}))
    before = set(stored(DB))
    done = invoke("link", "notes", "--diff")
    assert ("barn owl]" in done.stdout, "(../glossary/Rye%20bread.md)" in done.stdout) == (False, corpus == "index")
    assert "linkscent index notes" in done.stderr
    assert set(stored(DB)) == before


def test_a_database_that_only_link_has_filled_holds_the_folder_that_was_named(notes):
    write_notes(Path("blog"), {"Steam engine.md": TRAINS, "post.md": "A barn owl sat on a steam engine."})
    invoke("link", "notes", "--review", input="n\nq\n")
    assert anchors("blog") == ["steam engine"]
    assert anchors("notes") == ["rye bread"]
    assert anchors(".") == ["barn owl", "steam engine", "rye bread"]


def test_an_index_keeps_its_base_url_and_its_model(notes):
    invoke("index", "notes", "--base-url", "https://a.example/n", "--factors", 3)
    write_notes(notes, {"Steam engine.md": TRAINS, "walk.md": "A ride on a steam engine."})
    assert [row["url"] for row in rows("link", "notes")] == ["https://a.example/n/Steam%20engine.md"]
    assert asyncio.run(api.load_model(DB)).factors == 3


def test_a_read_only_database_is_left_alone_and_the_changes_are_still_used(notes):
    invoke("link", "notes")
    (notes / "Barn owl.md").unlink()
    DB.chmod(0o444)
    done = unprivileged(invoke, "link", "notes/walk.md")
    assert ("read-only" in done.stderr, "deleted" in done.stderr, len(stored(DB))) == (True, False, 3)
    assert done.stdout == "We saw a barn owl, and then ate some [rye bread](Rye%20bread.md)."


def test_links_saved_from_python_are_not_learned_from(notes):
    async def link():
        async with api.refreshed(notes, DB) as current:
            linker, draft = await api.load_linker(current.db), api.Draft.read(notes / "walk.md")
        await api.save_links(DB, draft, links := linker.suggest(draft))
        return len(links), linker.link_model.links

    assert [asyncio.run(link()) for _ in range(2)] == [(2, 0), (0, 0)]


def test_the_hook_tells_links_from_errors_and_writes_nothing(notes):
    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    check, before = [*shlex.split(hook["entry"])[1:], *hook["args"]], contents(notes.parent)
    done = invoke(*check)
    assert (done.exit_code, done.stdout.splitlines()[0]) == (1, "notes/walk.md:1: barn owl -> Barn%20owl.md")
    assert contents(notes.parent) == before
    invoke("link", ".", "--in-place")
    before = contents(notes.parent)
    assert (invoke(*check).exit_code, contents(notes.parent)) == (0, before)
    assert invoke(*check, "missing.md").exit_code == 2
    assert invoke(*check, "--db", "notes/walk.md").exit_code == 2


def test_a_target_file_that_is_not_stored_gets_the_command_that_adds_it(notes):
    invoke("link", "notes")
    (drafts := notes.parent / "drafts").mkdir()
    (drafts / "Steam engine.md").write_text(TRAINS)
    (notes / "walk.md").write_text("We saw a steam engine.")
    link = ["link", "notes", "--to", "drafts/Steam engine.md"]
    with pytest.raises(api.SettingsError, match="not among the pages") as refusal:
        invoke(*link)
    invoke(*shlex.split(str(refusal.value).partition("its folder: linkscent")[2]))
    assert [row["anchor"] for row in rows(*link)] == ["steam engine"]


@pytest.mark.parametrize(
    "arguments", [["--to", "notes/Steam engine.md"], ["--to", "steam engine"], ["notes", "--to", "Steam engine.md"]]
)
def test_a_new_page_gets_its_links_from_the_old_ones(notes, arguments):
    (notes / "walk.md").write_text("A barn owl sat on a steam engine.")
    invoke("link", "notes")
    (notes / "Steam engine.md").write_text(TRAINS)
    assert [(row["file"], row["anchor"]) for row in rows("link", *arguments)] == [("notes/walk.md", "steam engine")]


@pytest.mark.parametrize(
    ("how", "together", "base"),
    [(shutil.move, True, []), (shutil.move, False, BASE), (shutil.copytree, True, BASE), (shutil.copytree, False, [])],
)
def test_a_database_serves_another_checkout(notes, tmp_path, monkeypatch, base, how, together):
    db = DB if together else tmp_path / DB
    invoke("index", "notes", "--db", db, *base)
    invoke("link", "notes", "--db", db, "--review", input="n\nq\n")
    monkeypatch.chdir(how(notes.parent, tmp_path / "checkout"))
    before = contents(notes.parent)
    invoke("link", "notes/walk.md", "--db", db, "--in-place")
    href = "https://a.example/" * bool(base) + "Rye%20bread.md"
    assert Path("notes/walk.md").read_text() == f"We saw a barn owl, and then ate some [rye bread]({href})."
    assert contents(notes.parent) == before
    assert len(stored(db)) == 3
    if notes.exists():
        monkeypatch.chdir(notes.parent)
        assert anchors("notes", "--db", db) == ["rye bread"]


@pytest.mark.parametrize("first", [["index", "notes"], ["link", "-"]])
def test_a_copied_database_knows_its_own_copy_of_the_folder(notes, tmp_path, monkeypatch, first):
    invoke("link", "notes")
    monkeypatch.chdir(copy := shutil.copytree(notes.parent, tmp_path / "copy"))
    invoke(*first, input="A barn owl.")
    assert set(stored(DB)) == {(copy / "notes" / name).as_uri() for name in NOTES}


def test_index_moves_a_database_to_a_copy_on_request(notes):
    invoke("index", "notes")
    invoke("link", "notes", "--review", input="n\nq\n")
    advice = invoke("link", shutil.copytree(notes, "copy")).stderr.partition("so: linkscent ")[2].splitlines()[0]
    invoke(*shlex.split(advice))
    assert (anchors("copy"), {url.split("/")[-2] for url in stored(DB)}) == (["rye bread"], {"copy"})
