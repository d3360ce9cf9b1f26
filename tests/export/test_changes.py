"""An earlier export, with the changes since then, equals a fresh one."""

import asyncio
import csv
import gzip
import io
import json
import time as clock
from collections import Counter
from datetime import UTC, datetime
from random import Random
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from helpers import BIRDS, BREAD, SUBJECTS, html, invoke, query, site, store_pages, varied, write_notes
from linkscent import api
from linkscent.crawl import revisions
from linkscent.store import Store
from linkscent.store import pages as stored_pages
from unprivileged import unprivileged

A = "https://a.example"


def exported(db, **options):
    asyncio.run(api.export(db, out := io.StringIO(), **options))
    return [json.loads(line) for line in out.getvalue().splitlines()]


def listed(rows):
    return {row["url"].removeprefix(A): row["change"] for row in rows}


def by_key(rows, ignored):
    return {row.get("id", row["url"]): {name: row[name] for name in row.keys() - ignored} for row in rows}


def article(rng, subject):
    def paragraph():
        return " ".join([subject, *rng.choices(SUBJECTS[subject].split(), k=14), f"q{rng.randrange(10**6)}."])

    day = f'<meta name="date" content="{rng.choice([2020, 2024, 2024])}-05-31">'
    return f"<title>On {subject}</title>{day}" + "".join(f"<h2>Part {at}</h2><p>{paragraph()}" for at in range(2))


class History:
    """A site that changes, and what a user does with its crawl."""

    def __init__(self, seed, db, run, notes):
        self.rng, self.db, self.run, self.notes = Random(seed), db, run, notes
        self.pages = {f"/{at}": article(self.rng, "birds" if at % 4 else "bread") for at in range(12)}
        self.crawl(max_pages=9)

    def crawl(self, phrase="birds", **options):
        web = site(self.pages | {"/": html("Home", BIRDS, self.pages)})
        self.run(phrase, db=self.db, transport=web, encoder=False, **options)

    def refresh(self):
        edited, gone, copy, original, turned = self.rng.sample(sorted(self.pages), 5)
        self.pages[edited] += f"<p>An owl was seen on {self.rng.randrange(99)} nights."
        self.pages[edited] += '<meta name="author" content="Ann Lee">'  # which changes its other chunks' rows too
        self.pages[copy], self.pages[turned] = self.pages[original], article(self.rng, self.rng.choice([*SUBJECTS]))
        del self.pages[gone]
        self.pages[f"/{self.rng.randrange(14)}"] = article(self.rng, "birds")
        self.crawl(refresh=True)

    def go_further(self):
        self.crawl()

    def other_phrase(self):
        self.crawl("bread")

    def mark(self):
        urls = sorted(page.url for page in asyncio.run(api.read_pages(self.db, all_pages=True)) if A in page.url)
        for url in self.rng.sample(urls, 3):
            asyncio.run(api.give_feedback(self.db, self.rng.choice(["good", "bad"]), url))

    def index(self):
        for old in self.notes.glob("*.html"):
            old.unlink()
        notes = {f"{at}.html": article(self.rng, "birds") for at in self.rng.sample(range(3), 2)}
        asyncio.run(api.index(write_notes(self.notes, notes), self.db))

    def prune(self):
        asyncio.run(api.prune(self.db))


@pytest.mark.parametrize(
    ("seed", "database", "options", "steps"),
    [
        (0, "db", {"chunks": True, "phrase": "birds", "rescored": True}, "refresh go_further other_phrase mark prune"),
        (1, "db", {"all_pages": True, "exclude": "/7$", "from_date": "2024"}, "refresh index index prune"),
        (2, "server_db", {}, "refresh mark"),
    ],
    ids=["chunks", "filters", "postgresql"],
)
def test_an_export_and_the_changes_since_equal_a_fresh_export(request, run, tmp_path, seed, database, options, steps):
    db = request.getfixturevalue(database)
    history, seen = History(seed, db, run, tmp_path / "notes"), Counter()
    history.rng.shuffle(steps := steps.split())
    plain = {name: value for name, value in options.items() if name != "rescored"}
    ignored = {"change", "fetched"} | (set() if options.get("rescored") else {"score", "page_score", "passage"})
    stores = [by_key(exported(db, **plain, checkpoint=tmp_path / "0.json"), ignored)]
    times = [datetime.now(UTC)]
    for number, step in enumerate(steps, 1):
        getattr(history, step)()
        times.append(datetime.now(UTC))
        since = history.rng.choice([number - 1, number - 1, history.rng.randrange(number)])
        rows = exported(db, **options, since=tmp_path / f"{since}.json", checkpoint=tmp_path / f"{number}.json")
        store = dict(stores[since])
        for row, (key, fields) in zip(rows, by_key(rows, ignored).items(), strict=True):
            assert (key in store) == (row["change"] != "added")
            assert store.pop(key, None) != fields  # nothing is listed without cause
            if row["change"] != "removed":
                store[key] = fields
            seen[row["change"]] += 1
        assert store == by_key(exported(db, **plain), ignored), steps[:number]
        stores.append(store)
        follower, coarse = dict(stores[since]), ignored | {"score", "page_score", "passage"}
        by_time = exported(db, **plain, since=times[since])
        for row in by_time:
            if row["change"] == "removed":
                follower = {key: fields for key, fields in follower.items() if fields["url"] != row["url"]}
            else:
                follower |= by_key([row], ignored)
        assert by_key(follower.values(), coarse) == by_key(store.values(), coarse), steps[:number]
        if "exclude" not in options:
            assert listed(by_time).keys() == listed(row for row in rows if row["change"] != "rescored").keys()
    assert {"added", "changed", "removed"} <= seen.keys()


def test_a_refetch_a_new_menu_or_a_new_score_is_no_change(run, db, tmp_path):
    pages = {f"/{at}": varied(BIRDS, at) for at in range(4)}
    pages["/"] = html("Home", BREAD, pages)
    run(transport=site(pages), encoder=False)
    assert len(exported(db, checkpoint=(mark := tmp_path / "mark.json"))) == 4
    assert list(listed(exported(db, since="2 days ago")).values()) == ["added"] * 4
    time = invoke("export", "--db", db, "--since", "2020-01-01").stderr.split("Next time, add: --since ")[1].strip()
    pages["/0"] += "<nav><a href=/>Home</a></nav>"
    pages["/1"] = pages["/1"].replace("Page", "Owls")
    run(transport=site(pages), encoder=False, refresh=True)
    asyncio.run(api.give_feedback(db, "good", [f"{A}/", f"{A}/2"]))
    asyncio.run(api.give_feedback(db, "bad", f"{A}/3"))
    assert listed(exported(db, since=mark, checkpoint=(later := tmp_path / "later.json"))) == {
        "/": "added",
        "/1": "changed",
        "/3": "removed",
    }
    assert exported(db, since=later) == []
    assert exported(db, since=time) == exported(db, since=mark)
    assert listed(exported(db, since=later, rescored=True))["/2"] == "rescored"  # it wasn't written the first time
    time = datetime.now()  # without a zone
    asyncio.run(api.undo_feedback(db))
    assert listed(exported(db, since=time)) == {"/3": "added"}


EDITS = {
    "/author": '<meta name="author" content="{}">',
    "/description": '<meta name="description" content="About {}.">',
    "/date": '<script type="application/ld+json">{{"datePublished": "2024-05-{day}"}}</script>',
    "/byline": '<header><p class="byline">By {}</p></header>',
    "/image": '<p><img src="/{day}.png" alt="An owl"></p>',
}


def test_a_time_catches_what_a_checkpoint_does_and_the_log_grows_only_then(run, any_db, tmp_path, monkeypatch):
    def crawl(visit, name, day):
        pages = {path: varied(BIRDS, path) + edit.format(name, day=day) for path, edit in EDITS.items()}
        pages["/today"] = varied(BIRDS, 0).replace("<p>", f"<h1>Page</h1><p>{datetime.now(UTC):%d %B %Y}<p>")
        pages = {path: f"{page}<script>visit = {visit}</script>" for path, page in pages.items()}
        web = site(pages | {"/": html("Home", BREAD, pages)})
        web.stage(f"{A}/today", api.hazards.answer(pages["/today"]))  # with no ETag
        run(db=any_db, transport=web, encoder=False, refresh=visit > 0)
        return query(any_db, "SELECT count(*) FROM result_log")[0][0]

    entries = crawl(0, "Ann Lee", 10)
    exported(any_db, checkpoint=(mark := tmp_path / "mark.json"))
    time = datetime.now(UTC)
    assert crawl(1, "Ann Lee", 10) == crawl(1, "Ann Lee", 10) == entries
    assert crawl(1, "Bob Roy", 11) == entries + 1
    assert listed(rows := exported(any_db, since=time)) == dict.fromkeys(EDITS, "changed")
    assert rows == exported(any_db, since=mark)
    time, tomorrow = datetime.now(UTC), clock.time() + 24 * 3600
    for module in (revisions, stored_pages):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: tomorrow))
    crawl(1, "Bob Roy", 11)  # on the day of its fetching, a page's date might have been a masthead's
    assert [(row["url"], bool(row["date"])) for row in exported(any_db, since=time)] == [(f"{A}/today", True)]


def test_a_time_catches_an_indexed_page_whose_details_alone_have_changed(db, tmp_path):
    def index(name, *authors):
        rows = [{"url": f"{A}/{at}", "text": BIRDS, "author": author} for at, author in enumerate(authors)]
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        asyncio.run(api.index(tmp_path / name, db))

    index("first.jsonl", "Ann Lee", "Ann Lee")
    time = datetime.now(UTC)
    index("second.jsonl", "Ann Lee", "Bob Roy")
    assert listed(exported(db, all_pages=True, since=time)) == {"/1": "changed"}


def test_with_a_filter_a_time_lists_a_duplicate_only_if_it_may_have_been_exported(run, db):
    pages = {"/a": varied(BIRDS, 0), "/b": varied(BIRDS, 0), "/other": varied(BIRDS, 1)}
    run(transport=site(pages | {"/": html("Home", BREAD, pages)}), encoder=False)
    [original], time = {row["url"] for row in exported(db)} - {f"{A}/other"}, datetime.now(UTC)
    assert exported(db, since=time, exclude="other") == []
    [copy] = {f"{A}/a", f"{A}/b"} - {original}
    asyncio.run(api.give_feedback(db, "bad", copy))
    assert listed(exported(db, since=time, exclude=f"{original}$")) == {copy.removeprefix(A): "removed"}


def test_lists_have_what_an_export_has(run, db, tmp_path):
    history = History(0, db, run, None)
    filters = {"exclude": "/3$", "from_date": "2024", "all_pages": True}
    for chunks in (False, True):
        exported(db, **filters, chunks=chunks, checkpoint=tmp_path / f"{chunks}.json")
    time = datetime.now(UTC)
    del history.pages[exported(db, **filters)[0]["url"].removeprefix(A)]
    history.refresh()
    for chunks, read in [(False, api.read_pages), (True, api.read_chunks)]:
        for since in (None, time, tmp_path / f"{chunks}.json"):
            found = asyncio.run(read(db, **filters, since=since))
            rows = exported(db, **filters, chunks=chunks, since=since)
            removed = [(row["url"], row.get("id")) for row in rows if row.get("change") == "removed"]
            present = [(row["url"], row["text"]) for row in rows if row.get("change") != "removed"]
            assert ([(it.url, it.text) for it in found], found.removed) == (present, removed)
            assert (bool(found), bool(removed), bool(found.next_since)) == (True, bool(since), since is time)
    assert asyncio.run(api.read_pages(db, since=asyncio.run(api.read_pages(db, since=time)).next_since)) == []


@pytest.fixture
def earlier(db, tmp_path, monkeypatch):
    """Since `mark.json` and `all.jsonl`, /0 has changed, /1 has been filtered out, and /3 is new."""
    monkeypatch.chdir(tmp_path)
    store_pages(db, {f"/{at}": varied(BIRDS, at) for at in range(3)})
    done = invoke("export", "--db", db, "--all", "--out", "all.jsonl", "--checkpoint", "mark.json")
    assert done.stderr.splitlines() == ["Wrote 3 pages to all.jsonl.", "Next time, add: --since mark.json"]
    store_pages(db, {"/0": varied(BREAD, 0), "/3": varied(BIRDS, 3)})
    return {"all_pages": True, "exclude": "/1$"}


CHANGES = {"/0": "changed", "/1": "removed", "/3": "added"}


def test_each_format_of_rows_lists_the_changes(db, earlier, tmp_path):
    line = "export", "--db", db, "--all", "--exclude", "/1$", "--since", "mark.json"
    done = invoke(*line, "--format", "csv")
    assert listed(csv.DictReader(io.StringIO(done.stdout))) == CHANGES
    assert done.stderr == "Pages since mark.json: 1 added, 1 changed, 1 removed.\n"
    invoke(*line, "--out", "changes.parquet", "--checkpoint", "mark.json")
    assert listed(rows := pq.read_table(tmp_path / "changes.parquet").to_pylist()) == CHANGES
    assert {name for name, value in rows[-1].items() if value} == {"change", "url"}
    done = invoke(*line)
    assert (done.stdout, done.stderr) == ("", "Pages since mark.json: no change.\n")


def test_an_export_itself_serves_as_a_checkpoint_however_it_was_saved(db, earlier, tmp_path):
    text = (tmp_path / "all.jsonl").read_text()
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "windows.jsonl").write_bytes(("\n" + text).replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    (tmp_path / "powershell.jsonl").write_bytes(text.encode("utf-16"))
    pretty = json.dumps(json.loads((tmp_path / "mark.json").read_text()), indent=2, sort_keys=True)
    (tmp_path / "pretty.json").write_text(pretty)
    for name in ("all.jsonl", "a.jsonl.gz", "windows.jsonl", "powershell.jsonl", "pretty.json"):
        assert listed(exported(db, **earlier, since=name)) == CHANGES
    assert exported(db, **earlier, checkpoint="pretty.json")  # which it may replace


def test_changes_need_no_write_to_the_database(db, earlier):
    async def while_locked():
        async with Store(db, crawl=True) as store, store.transaction():
            await store.pages.remove([f"{A}/2"])  # not committed yet
            return await asyncio.to_thread(exported, db, **earlier, since="mark.json", checkpoint="a.json")

    db.chmod(0o444)
    assert listed(unprivileged(exported, db, **earlier, since="mark.json", checkpoint="b.json")) == CHANGES
    db.chmod(0o644)
    assert listed(asyncio.run(while_locked())) == CHANGES
    assert [listed(exported(db, **earlier, since=name)) for name in ("a.json", "b.json")] == [{"/2": "removed"}] * 2


def test_a_time_is_refused_while_changes_are_not_logged(db, earlier):
    with pytest.raises(api.StoreError, match="aren't logged yet"):
        exported(db, **earlier, since="2024-05-31")


def test_a_failed_export_leaves_the_checkpoint_as_it_was(db, earlier, tmp_path):
    class FullDisk(io.StringIO):
        def flush(self):
            del FullDisk.flush
            raise OSError(28, "No space left on device")

    before = (tmp_path / "mark.json").read_bytes()
    with pytest.raises(OSError, match="No space"):
        asyncio.run(api.export(db, FullDisk(), **earlier, checkpoint="mark.json"))
    assert (tmp_path / "mark.json").read_bytes() == before


def test_a_mistake_is_named_and_nothing_is_written(db, earlier, tmp_path):
    asyncio.run(api.export(db, "changes.jsonl", **earlier, since="mark.json"))
    write_notes(tmp_path, {"cut.json": (tmp_path / "mark.json").read_text()[:-9], "other.jsonl": '{"url": "a"}'})
    write_notes(
        tmp_path, {"newer.json": '{"linkscent_checkpoint": 2}', "pages.csv": "url,title\na,b", "none.jsonl": ""}
    )
    (tmp_path / "table.json").write_text('{"rows": []}')
    before = {path: path.read_bytes() for path in tmp_path.glob("*.json*")}
    for options, message in [
        ({"since": "2024-05-32"}, "or a time such as"),
        ({"since": "2999-01-01"}, "in the future"),
        ({"since": "2024-05-31", "checkpoint": "a.json"}, "a file, not a time"),
        ({"since": "missing.json"}, "There is no file missing.json"),
        ({"since": "."}, "Can't read"),
        ({"since": "cut.json"}, "damaged"),
        ({"since": "pages.csv"}, "of another kind"),
        ({"since": "other.jsonl"}, "of another kind"),
        ({"since": "none.jsonl"}, "is empty"),
        ({"since": "newer.json"}, "newer linkscent"),
        ({"since": "changes.jsonl"}, "lists only changes"),
        ({"since": "mark.json", "chunks": True}, "Leave out --chunks"),
        ({"since": "all.jsonl", "chunks": True}, "Leave out --chunks"),
        ({"since": "mark.json", "checkpoint": "./mark.json"}, "would be lost"),
        ({"since": "mark.json", "out": "a.warc"}, "With --since, choose jsonl"),
        ({"checkpoint": "all.jsonl"}, "--checkpoint didn't write it"),
        ({"checkpoint": "table.json"}, "--checkpoint didn't write it"),
        ({"checkpoint": "nowhere/a.json"}, "Can't write"),
        ({"checkpoint": "a.jsonl", "out": "a.jsonl"}, "the same file"),
        ({"rescored": True}, "needs --since"),
    ]:
        stream = io.StringIO()
        with pytest.raises(api.SettingsError, match=message):
            asyncio.run(api.export(db, **{"out": stream} | options, all_pages=True))
        assert stream.getvalue() == ""
    assert {path: path.read_bytes() for path in tmp_path.glob("*.json*")} == before
