"""What is particular to SQLite: a database that can't be written, and a library that is too old."""

import asyncio
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest
from filelock import FileLock

from helpers import BIRDS, SUBJECTS, fan, html, invoke, library, query, site, store_pages, stored
from linkscent.api import Collection, StoreError, give_feedback
from linkscent.store import Store, schema, sqlite
from unprivileged import unprivileged

LATE = "https://a.example/birds/3"
# It commits, says so, and holds the database open until it is killed.
WRITER = """import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.executescript(sys.argv[2])
print(flush=True)
input()"""


@contextmanager
def writer(db, sql=f"UPDATE pages SET title = 'Late', stored_at = stored_at + 1 WHERE url = '{LATE}'"):
    with subprocess.Popen([sys.executable, "-c", WRITER, db, sql], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as it:
        try:
            assert it.stdout.readline()
            yield
        finally:
            it.kill()


@contextmanager
def read_only(db, what):
    """It also checks that no file is made or changed."""
    before = {path: path.read_bytes() for path in db.parent.iterdir()}
    modes = {
        path: path.stat().st_mode for path in {"file": [db], "folder": [db.parent]}.get(what, [*before, db.parent])
    }
    for path, mode in modes.items():
        path.chmod(mode & 0o555)
    try:
        yield
    finally:
        for path, mode in modes.items():
            path.chmod(mode)
    assert {path: path.read_bytes() for path in db.parent.iterdir()} == before


@pytest.fixture
def db(tmp_path):
    (folder := tmp_path / "a ?#%41 é").mkdir()
    return store_pages(folder / "test.db", library(4))


@pytest.fixture
def upgrade(monkeypatch):
    """Makes what was stored so far an older format."""
    step = "ALTER TABLE pages ADD later TEXT", "CREATE TABLE later (\n    x TEXT\n)"
    return lambda: monkeypatch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS | {99: step})


@pytest.mark.parametrize("older", [False, True], ids=["latest", "older"])
@pytest.mark.parametrize("state", ["closed", "killed", "killed, no -shm", "being written", "hot journal"])
@pytest.mark.parametrize("what", ["file", "folder", "all"])
def test_all_that_was_committed_is_read_and_nothing_is_left(db, upgrade, what, state, older):
    with writer(db):
        if older:
            upgrade()
        if state == "being written":
            with read_only(db, what):
                assert unprivileged(stored, db)[LATE].title == "Late"
            return
    if state == "closed":
        query(db, "SELECT 1 FROM pages")
    elif state == "killed, no -shm":
        db.with_name("test.db-shm").unlink()
    elif state == "hot journal":
        spilled = "PRAGMA cache_size = 1; BEGIN; UPDATE pages SET title = 'Undone', body = zeroblob(99999)"
        with writer(db, f"PRAGMA journal_mode = DELETE; {spilled}"):
            pass
    with read_only(db, what):
        assert unprivileged(stored, db)[LATE].title == "Late"


READING = [
    "export",
    "export --format markdown --out OUT",
    "search owl",
    "topics",
    "clusters",
    "why a.example/1",
    "link NOTE --diff",
    "keyphrases NOTE",
    "segment NOTE --model DB",
    "classify LABELS --method words",
    "feedback list",
    "train --out OUT",
    "copy DB OUT",
]


@pytest.mark.parametrize(("what", "older"), [("file", False), ("folder", True)])
def test_every_reading_command_answers_as_it_would_otherwise(run, db, tmp_path, upgrade, what, older):
    run(transport=site(fan(2)))
    invoke("index", "--db", db)
    (note := tmp_path / "note.md").write_text(BIRDS)
    rows = [f"a.example/{subject}/{number},{subject}\n" for subject in SUBJECTS for number in range(4)]
    (labels := tmp_path / "labels.csv").write_text("".join(rows))
    twin, out = shutil.copy(db, tmp_path), tmp_path / "out"
    if older:
        upgrade()

    def answer(line, db):
        words = [{"OUT": out, "NOTE": note, "LABELS": labels, "DB": db}.get(word, word) for word in line.split()]
        done = invoke(*words, *([] if db in words else ["--db", db]))
        assert done.exit_code == 0, done.output
        if out.exists():
            (shutil.rmtree if out.is_dir() else type(out).unlink)(out)
        return done.stdout

    for line in READING:
        with read_only(db, what):
            assert unprivileged(answer, line, db) == answer(line, twin), line


def test_a_search_covers_the_pages_that_came_after_the_last_one(db):
    asyncio.run(Collection(db).search("owl"))
    store_pages(db, {"/new": html("Kestrel", "A kestrel hovers.")})
    with read_only(db, "all"):
        collection = Collection(db)
        for _ in range(2):
            assert [hit.title for hit in unprivileged(asyncio.run, collection.search('"kestrel"'))] == ["Kestrel"]


@pytest.mark.parametrize("older", [False, True], ids=["latest", "older"])
@pytest.mark.parametrize(("what", "cause"), [("file", "the file is read-only"), ("folder", "the folder .* read-only")])
def test_a_write_names_the_cause(run, db, upgrade, what, cause, older):
    if older:
        upgrade()
    with read_only(db, what):
        for write in (
            lambda: run(transport=site(fan(1))),
            lambda: store_pages(db, {}),
            lambda: asyncio.run(give_feedback(db, "good", LATE)),
        ):
            with pytest.raises(StoreError, match=cause):
                unprivileged(write)


def test_side_files_that_another_reader_left_do_not_stop_a_writer(db):
    db.chmod(0o444)
    unprivileged(query, db, "SELECT 1 FROM pages")
    assert db.with_name("test.db-shm").stat().st_mode & 0o777 == 0o444
    db.chmod(0o644)
    assert len(stored(unprivileged(store_pages, db, {"/new": html("New")}))) == 13


@pytest.mark.parametrize("streamed", [False, True])
def test_a_write_under_a_reader_that_has_no_lock_is_noticed(db, streamed):
    async def read():
        db.chmod(0o444)
        async with Store(db) as store, store.transaction():
            rows = store._database.stream("SELECT url FROM pages", 1)
            await anext(rows)
            db.chmod(0o644)
            query(db, "UPDATE pages SET body = zeroblob(99999)")
            await (anext(rows) if streamed else store.pages.urls())

    with pytest.raises(StoreError, match="while it was being read"):
        unprivileged(asyncio.run, read())


def test_an_older_format_is_read_while_its_writer_has_it(db, upgrade):
    version = query(db, "PRAGMA user_version")
    upgrade()
    with FileLock(f"{db}.lock"), writer(db):
        assert stored(db)[LATE].title == "Late"
        with pytest.raises(StoreError, match="Another linkscent is writing"):
            asyncio.run(give_feedback(db, "good", LATE))
    assert query(db, "PRAGMA user_version") == version


def test_a_reader_that_has_migrated_it_lets_a_writer_in(db, upgrade):
    async def work():
        async with Store(db), Store(db, write=True) as store:
            return await store.pages.urls()

    upgrade()
    assert len(asyncio.run(work())) == 12


def test_a_copy_that_cannot_be_made_is_named(db, upgrade, monkeypatch):
    upgrade()
    monkeypatch.setattr(tempfile, "tempdir", str(db.parent))
    with read_only(db, "all"), pytest.raises(StoreError, match="TMPDIR"):
        unprivileged(stored, db)


def test_a_file_that_may_not_be_read_is_named(db):
    db.chmod(0)
    with pytest.raises(StoreError, match="Permission denied"):
        unprivileged(stored, db)


@pytest.mark.parametrize("lack", ["3.35 or later", "without the FTS5"])
def test_an_unfit_sqlite_is_named_before_anything_is_made(tmp_path, monkeypatch, lack):
    if "FTS5" in lack:
        monkeypatch.setitem(sqlite._FEATURES, "FTS5", "CREATE VIRTUAL TABLE a USING absent(b)")
    else:
        monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    sqlite.check_library.cache_clear()
    with pytest.raises(StoreError, match=lack):
        store_pages(tmp_path / "new.db", {})
    assert not list(tmp_path.iterdir())
