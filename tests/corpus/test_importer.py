import asyncio
import gzip
import json
import shutil

import numpy as np
import pytest

from helpers import BIRDS, BREAD, TRAINS, fan, indexed, query, site, stored, write_notes
from linkscent import api
from linkscent.core.records import silent
from linkscent.corpus.importer import load_sources
from linkscent.model.em import default_factors
from linkscent.model.factor_space import closeness
from linkscent.store import Store
from linkscent.store.feedback import Rejection

BASE = "https://a.example/n"
NOTES = {"birds/owls.md": BIRDS, "steam.md": TRAINS, "bread.md": BREAD}
published = pytest.mark.parametrize("base", [None, BASE], ids=["local", "published"])


def index(*arguments, **options):
    return asyncio.run(api.index(*arguments, **options))


def titles(db):
    return sorted(page.title for page in asyncio.run(api.read_pages(db, all_pages=True)))


@pytest.fixture
def notes(tmp_path):
    folder = tmp_path / "notes"
    folder.mkdir()
    texts = {"owls": f"{BIRDS} [Hawks](hawks.md)", "hawks": BIRDS, "steam": f"{TRAINS} [Rails](rails)", "rails": TRAINS}
    for name, text in texts.items():
        (folder / f"{name}.md").write_text(text)
    return folder


def test_four_pages_give_a_model_that_separates_their_two_topics(notes, db):
    report = index(notes, db)
    assert (report.added, report.model["factors"], report.model["links"]) == (4, 2, 2)
    model = asyncio.run(api.load_model(db))
    talons, tunnels = closeness(model.fold_in([["talon"], ["tunnel"]]), model.target_point("plumage"))
    assert talons > 0.9 > 0.2 > tunnels
    authority = model.target_urls[np.argmax(model.targets @ model.target_point("plumage"))]
    assert authority.endswith("/hawks.md")


def test_inlinks_model_the_citing_pages(notes, db):
    index(notes, db, inlinks=True)
    assert [url.rpartition("/")[2] for url in asyncio.run(api.load_model(db)).target_urls] == ["owls.md", "steam.md"]


def test_factors_grow_with_the_corpus_up_to_a_cap():
    assert [default_factors(pages) for pages in (1, 4, 400, 100_000)] == [1, 2, 50, 256]


@pytest.mark.parametrize("options", [{}, {"factors": 30}, {"alpha": 0}])
def test_a_single_page_and_an_empty_one_still_give_a_usable_model(tmp_path, db, options):
    (tmp_path / "a.txt").write_text(BIRDS)
    (tmp_path / "the.txt").touch()
    index(tmp_path, db, **options)
    assert asyncio.run(api.load_model(db)).target_point("owls").sum() == pytest.approx(1)


def test_indexing_again_picks_up_added_changed_and_removed_files(notes, db):
    index(notes, db)
    (notes / "steam.md").unlink()
    (notes / "owls.md").write_text("# Barn owls")
    (notes / "bread.txt").write_text(BREAD)
    (notes / "hawks.md").write_bytes(b"\0\0binary")
    report = index(notes, db)
    assert (report.added, report.changed, report.unchanged, report.removed) == (1, 1, 1, 1)
    assert list(report.skipped.values()) == ["it is binary, not text; its earlier text is kept"]
    assert titles(db) == ["Barn owls", "bread", "hawks", "rails"]


def test_a_bad_row_or_an_emptied_folder_changes_nothing(notes, db, tmp_path):
    index(notes, db)
    before = query(db, "SELECT * FROM pages"), query(db, "SELECT * FROM model_files")
    (tmp_path / "more.jsonl").write_text('{"url": "a.example", "text": "good"}\n{bad\n')
    with pytest.raises(api.SourceError, match="line 2"):
        index(tmp_path / "more.jsonl", db)
    for path in notes.iterdir():
        path.unlink()
    with pytest.raises(api.SourceError, match="no HTML, Markdown, text or PDF pages"):
        index(notes, db)
    assert (query(db, "SELECT * FROM pages"), query(db, "SELECT * FROM model_files")) == before


def test_a_renamed_folder_replaces_its_old_pages_but_a_deleted_one_keeps_them(notes, db, tmp_path):
    index(notes, db)
    moved = notes.rename(tmp_path / "moved")
    assert (index(moved, db).removed, len(titles(db))) == (4, 4)
    shutil.rmtree(moved)
    notes.mkdir()
    (notes / "other.md").write_text(BREAD)
    assert (index(notes, db).removed, len(titles(db))) == (0, 5)


def test_a_vanished_folder_is_not_taken_for_another_with_the_same_file_names(notes, db, tmp_path):
    other = write_notes(tmp_path / "other", {"owls.md": BREAD, "hawks.md": BIRDS})
    index([notes, other], db)
    [remark] = asyncio.run(api.give_feedback(db, "bad", str(other / "owls.md")))
    shutil.rmtree(other)
    assert (index(notes, db).removed, asyncio.run(api.list_feedback(db))) == (0, [remark])
    assert (index([], db, forget=other).removed, len(titles(db))) == (2, 4)
    with pytest.raises(api.SettingsError, match="No page"):
        index([], db, forget=other)
    assert index([], db, forget=notes).removed == 4
    assert query(db, "SELECT * FROM model_files") == []


@pytest.mark.parametrize("name", ["", "owls.md"], ids=["folder", "file"])
def test_a_base_url_is_kept_until_it_is_changed_and_feedback_follows_its_page(notes, any_db, name):
    linker, draft = indexed(notes / name, any_db), api.Draft("Some owls.")
    asyncio.run(api.give_feedback(any_db, "good", "owls"))
    asyncio.run(api.reject(any_db, linker, draft, linker.suggest(draft, threshold=0)[0]))
    for given, base in (("a.example/n", "https://a.example/n"), (None, "https://a.example/n"), ("", notes.as_uri())):
        assert indexed(notes / name, any_db, base_url=given).suggest(draft, threshold=0) == []
        assert {url.rpartition("/")[0] for url in stored(any_db)} == {base}
        assert asyncio.run(api.list_feedback(any_db))[0].url == f"{base}/owls.md"


@pytest.mark.parametrize("part", ["notes/owls.md", "notes/more", "."])
def test_indexing_a_part_or_the_parent_of_a_published_folder_keeps_its_urls(notes, db, tmp_path, part):
    index(write_notes(notes, {"more/a.md": BREAD}), db, base_url="a.example/n")
    before = set(stored(db))
    write_notes(tmp_path, {"notes/more/b.md": TRAINS, "private.md": BREAD})
    assert index(tmp_path / part, db).removed == 0
    index(tmp_path, db)
    assert set(stored(db)) - before == {"https://a.example/n/more/b.md", (tmp_path / "private.md").as_uri()}


@pytest.mark.parametrize("base_url", [None, "https://a.example"])
def test_a_folder_that_was_edited_and_renamed_keeps_all_that_was_said_of_it(notes, db, tmp_path, base_url):
    linker = indexed(write_notes(notes, {"a.md": "Of steam."}), db, base_url=base_url)
    draft = api.Draft.read(notes / "a.md")
    asyncio.run(api.reject(db, linker, draft, linker.suggest(draft, threshold=0)[0]))
    asyncio.run(api.give_feedback(db, "good", "owls"))
    for path in notes.iterdir():
        path.write_text(f"{path.read_text()} Read on.")
    moved = notes.rename(tmp_path / "moved")
    assert indexed(moved, db, forget=notes).suggest(api.Draft.read(moved / "a.md"), threshold=0) == []
    assert asyncio.run(api.list_feedback(db))[0].url == f"{base_url or moved.as_uri()}/owls.md"
    assert len(titles(db)) == 5


def test_a_file_goes_by_its_path_within_its_folder_unless_two_folders_have_one(notes, db, tmp_path):
    index([notes, write_notes(tmp_path / "other", {"owls.md": BREAD})], db)
    assert asyncio.run(api.Collection(db).read("steam.md")).url == (notes / "steam.md").as_uri()
    with pytest.raises(api.SettingsError, match="no stored page"):
        asyncio.run(api.Collection(db).read("owls.md"))


def test_a_fit_can_be_interrupted(notes, db):
    iterations = []

    def progress(stage, done, total):
        if stage == "Fitting" and done:
            iterations.append(done)
            asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        index(notes, db, progress=progress)
    assert (iterations, db.exists()) == ([1], False)


def test_a_later_batch_under_the_same_name_only_adds(db, tmp_path):
    for name in ("one", "two"):
        (tmp_path / "batch.jsonl").write_text(f'{{"url": "a.example/{name}", "text": "owls", "title": "{name}"}}')
        index(tmp_path / "batch.jsonl", db)
    assert titles(db) == ["one", "two"]


def test_a_crawl_keeps_its_pages_when_indexed_and_can_be_trained_on(run, db, tmp_path):
    run(transport=site(fan(3)))
    (tmp_path / "a.jsonl").write_text('{"url": "https://a.example/", "text": "other"}')
    assert index(tmp_path / "a.jsonl", db).skipped == {"https://a.example/": "the crawled copy is kept"}
    assert asyncio.run(api.train(db=db, out=tmp_path / "model")).model["pages"] == 4
    pages, _ = run(transport=site(fan(3)), db=tmp_path / "next.db", model=tmp_path / "model")
    assert len(pages) == 4


def test_training_is_repeatable(notes, tmp_path):
    for name in "ab":
        asyncio.run(api.train(notes, out=tmp_path / name))
    assert (tmp_path / "a" / "model.json").read_text() == (tmp_path / "b" / "model.json").read_text()


def test_hostile_pages_cost_index_one_skip_each_and_link_nothing(db, tmp_path, monkeypatch):
    monkeypatch.setattr("linkscent.parse.sandbox.SECONDS_PER_MEGABYTE", 0)
    monkeypatch.setattr("linkscent.parse.sandbox.BASE_SECONDS", 0.5)
    hostile = [handler(None).content for handler in (api.hazards.nested_tags(), api.hazards.unclosed_tags())]
    bomb = b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(bytes(40 * 2**20), 1)
    with (tmp_path / "pages.warc").open("wb") as warc:
        for number, rest in enumerate([b"\r\n<title>Barn owl</title>Hoot", bomb, *(b"\r\n" + it for it in hostile)]):
            http = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n" + rest
            head = f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: https://a.example/{number}\r\n"
            warc.write(f"{head}Content-Length: {len(http)}\r\n\r\n".encode() + http + b"\r\n\r\n")
    report = asyncio.run(api.index(tmp_path / "pages.warc", db))
    assert (report.added, list(report.skipped)) == (1, [f"https://a.example/{number}" for number in (1, 2, 3)])
    linker = asyncio.run(api.load_linker(db))
    for body in hostile:
        draft = api.Draft(f"{body.decode()}<p>We saw a barn owl.", html=True)
        assert [link.anchor for link in linker.suggest(draft)] == ["barn owl"]


# No feedback is lost while files are away.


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


@pytest.mark.parametrize("batch", [1, 2, 64])
def test_the_last_row_for_a_url_wins_however_the_rows_are_batched(db, tmp_path, monkeypatch, batch):
    monkeypatch.setattr("linkscent.corpus.importer.MAX_BATCH", batch)
    rows = tmp_path / "rows.jsonl"

    async def load(*pages):
        lines = (json.dumps({"url": f"{BASE}/{name}", "title": title, "text": title}) for name, title in pages)
        rows.write_text("\n".join(lines))
        async with Store(db, write=True) as store, store.transaction():
            return await load_sources(store, [rows], None, silent), await store.pages.titles()

    asyncio.run(load(("a", "Owls")))
    report, found = asyncio.run(load(("a", "Hawks"), ("a", "Owls"), ("b", "\0"), ("c", "Steam"), ("c", "Rails")))
    assert found == {f"{BASE}/a": "Owls", f"{BASE}/c": "Rails"}
    assert (report.repeated, report.skipped) == (2, {f"{BASE}/b": "it is binary, not text"})
