"""What a result holds, wherever it is met: in rows, in front matter and on a `Page`."""

import asyncio
import csv
import dataclasses
import hashlib
import io
import json
import pickle

import pytest
import yaml

from helpers import BIRDS, BREAD, html, invoke, rows, site, stored, varied
from linkscent import api
from linkscent.core.records import RawPage
from linkscent.corpus import reader
from linkscent.parse.document import parse
from linkscent.parse.sources import read_source
from linkscent.store import Store

A = "https://a.example"
DESCRIPTION = '=Owls: "a" <b> [guide](x) #1'
OWLS = f"""<title>Owls</title><meta name=date content=2024-02-01><meta name=author content="Ann Lee">
<meta name=description content='{DESCRIPTION}'><nav>Menu</nav><h1>Owls</h1><p>{BIRDS} See <a href="/mice">mice</a>."""
TEXT = f"Owls\n\n{BIRDS} See mice."
FIELDS = {
    "text": TEXT,
    "date": "2024-02-01",
    "author": "Ann Lee",
    "language": "en",
    "description": DESCRIPTION,
    "content_hash": hashlib.sha256(TEXT.encode()).hexdigest(),
    "markdown": f"# Owls\n\n{BIRDS} See [mice]({A}/mice).",
}


def store(db, pages):
    """Without the fitting that `index` does. Each page is a `RawPage`, or a pair of one and its document."""

    async def put():
        async with Store(db, write=True) as opened, opened.transaction():
            for page in pages:
                await opened.pages.put(*(page, parse(page)) if isinstance(page, RawPage) else page, "source")

    asyncio.run(put())
    return db


def test_every_form_of_a_result_has_the_same_fields(run, db, tmp_path):
    (live,), _ = run(transport=site({"/": OWLS}))
    page, (row,) = stored(db)[f"{A}/"], rows("export", "--db", db)
    assert FIELDS.items() <= row.items()
    assert (
        dataclasses.asdict(live) == dataclasses.asdict(page) == row | {"score": pytest.approx(row["score"], abs=1e-4)}
    )
    assert pickle.loads(pickle.dumps(live)) == page
    assert repr(page) == f"Page(url='{A}/', title='Owls', score={row['score']})"
    assert asyncio.run(api.Collection(db).read(f"{A}/")).text == TEXT

    (cells,) = csv.DictReader(io.StringIO(invoke("export", "--db", db, "--format", "csv").stdout))
    assert list(cells) == list(row)
    assert cells == row | {"score": str(row["score"]), "description": f"'{DESCRIPTION}"}

    invoke("export", "--db", db, "--format", "markdown", "--no-links", "--out", tmp_path / "out")
    _, front, body = next((tmp_path / "out").glob("*.md")).read_text().split("---\n")
    assert yaml.safe_load(front) == {name: row[name] for name in row.keys() - {"text", "markdown"}}
    assert body == f"\n# {TEXT}\n"


@pytest.mark.parametrize(("name", "format"), [("a.jsonl", "jsonl"), ("notes", "markdown"), ("a.warc", "warc")])
def test_details_survive_being_indexed_again(db, tmp_path, monkeypatch, name, format):
    def details(db):
        return {(it.date, it.author, it.language, it.description, it.fetched) for it in stored(db).values()}

    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: 1735732800)
        store(db, [RawPage(f"{A}/", OWLS.encode()), RawPage(f"{A}/bare", b"Hello")])
    asyncio.run(api.export(db, tmp_path / name, format=format, all_pages=True))
    assert details(store(tmp_path / "again.db", read_source(tmp_path / name))) == {
        ("2024-02-01", "Ann Lee", "en", DESCRIPTION, "2025-01-01T12:00:00Z"),
        (None, None, None, None, "2025-01-01T12:00:00Z"),
    }


def test_a_row_may_list_its_authors(db, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"url": A, "text": "Hello", "Author": ["Ann", "Bo"], "date": 7}))
    (page,) = stored(store(db, read_source(tmp_path / "a.jsonl"))).values()
    assert (page.author, page.date) == ("Ann; Bo", None)


def test_the_hash_ignores_boilerplate(db):
    bodies = [OWLS, OWLS.replace("Menu", "Sale"), OWLS.replace("See", "Eat")]
    pages = stored(store(db, [RawPage(f"{A}/{at}", body.encode()) for at, body in enumerate(bodies)]))
    assert [page.content_hash == FIELDS["content_hash"] for page in pages.values()] == [True, True, False]


def test_the_hash_stays_as_more_of_the_site_is_stored(db):
    pages = [RawPage(f"{A}/{at}", f"{varied(BIRDS, at)}<p>Written in the valley.".encode()) for at in range(6)]
    alone, among_others = (stored(store(db, some))[f"{A}/0"] for some in (pages[:3], pages))
    assert alone.text == f"{among_others.text}\n\nWritten in the valley."
    assert alone.content_hash == among_others.content_hash == hashlib.sha256(alone.text.encode()).hexdigest()


def test_nobody_pays_for_a_reading_that_is_not_used(run, db, monkeypatch):
    monkeypatch.setattr(reader, "_read_batch", lambda *_, **__: pytest.fail("a page was read"))
    (live,), _ = run(transport=site({"/": OWLS}))
    assert (live.title, live.on_topic) == ("Owls", True)
    assert "Owls" in repr(live)
    assert asyncio.run(api.overview(db)).best[0].page.passage.startswith("Owls, hawks")
    assert asyncio.run(api.export(db, io.BytesIO(), format="warc", all_pages=True)) == 1


def test_batches_keep_their_order_and_a_page_that_fails_keeps_its_quick_text(db, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BATCH", 2)
    pages = [RawPage(f"{A}/{at}", varied(BIRDS, at).encode()) for at in range(7)]
    broken = RawPage(f"{A}/3", b"\0", given=(("author", "Ann Lee"),))
    store(db, [*pages, (broken, parse(RawPage(broken.url, html("Bread", f"*{BREAD}").encode())))])
    steps = []
    asyncio.run(api.export(db, out := io.StringIO(), all_pages=True, progress=lambda *step: steps.append(step[1:])))
    found = list(map(json.loads, out.getvalue().splitlines()))
    kept = found.pop(3)
    assert (kept["text"], kept["markdown"], kept["author"]) == (f"*{BREAD}", f"\\*{BREAD}", "Ann Lee")
    assert [row["text"] for row in found] == [parse(page).text for page in pages if page.url != broken.url]
    assert steps == [(done, 7) for done in range(1, 8)]
