import asyncio
import csv
import io
import json

import pytest

from helpers import BIRDS, TRAINS, html, site, varied
from linkscent import api
from linkscent.corpus import results
from linkscent.store import Store


def export(db, **options):
    out = io.StringIO(newline="")
    asyncio.run(api.export(db, out, **options))
    return out.getvalue()


@pytest.fixture
def crawled(run, db):
    pages = {
        "/owls": html("Owls", BIRDS),
        "/owls?print": html("Owls", BIRDS),
        "/birds": html("=HYPERLINK(1)", '@Birds, birds, "seabirds"\u2028and songbirds lay eggs in nests.'),
    }
    run(transport=site({"/": html("Trains", TRAINS, pages), **pages}))
    return db


def test_the_default_is_on_topic_best_first_without_duplicates(crawled):
    rows = [json.loads(line) for line in export(crawled).splitlines()]
    assert sorted(row["url"] for row in rows) == ["https://a.example/birds", "https://a.example/owls"]
    assert rows[0]["score"] > rows[1]["score"] >= 0.5
    assert list(rows[0])[:5] == ["url", "title", "score", "passage", "text"]
    assert len(export(crawled, all_pages=True).splitlines()) == 4
    assert len(export(crawled, min_score=0).splitlines()) == 3


def test_kept_signatures_follow_the_pages_and_what_their_site_repeats(run, db, monkeypatch):
    notice = " ".join(f"clause{number}" for number in range(300))
    pages = {f"/{n}": f"<p>{BIRDS} q{n} r{n} s{n}<p>{notice}" for n in range(2)}
    others = {f"/other{n}": f"<p>{' '.join(f'word{n}x{at}' for at in range(200))}<p>{notice}" for n in range(6)}
    kept, signed, sign = results.Signatures(), [], results.text_signature
    monkeypatch.setattr(results, "text_signature", lambda text: signed.append(text) or sign(text))

    async def selected():
        """The number of results, and of the pages that had to be signed."""
        async with Store(db) as store, store.transaction():
            fresh = (await results.select(store)).ranking
            signed.clear()
            assert (await results.select(store, signatures=kept)).ranking == fresh
            return len(fresh), len(signed)

    def crawl(pages, **options):
        seeds = [f"https://a.example{path}" for path in pages]
        run(seeds=seeds, transport=site(pages), encoder=False, relevance=lambda page: "talons" in page.text, **options)
        return asyncio.run(selected())

    assert crawl(pages) == (1, 2)
    assert asyncio.run(selected()) == (1, 0)
    assert crawl(pages | others) == (2, 2)  # the notice has proved to be the site's
    assert crawl(pages | others | {"/1": pages["/0"], "/2": varied(BIRDS, 2)}, refresh=True) == (2, 2)


def test_csv_cells_are_never_formulas(crawled):
    rows = {row["url"]: row for row in csv.DictReader(io.StringIO(export(crawled, format="CSV")))}
    assert rows["https://a.example/birds"]["title"] == "'=HYPERLINK(1)"
    assert rows["https://a.example/birds"]["text"].startswith('\'@Birds, birds, "seabirds"')
    assert rows["https://a.example/owls"]["text"] == BIRDS


def test_an_indexed_corpus_has_no_topic(db, tmp_path):
    (tmp_path / "a.txt").write_text(BIRDS)
    asyncio.run(api.index(tmp_path / "a.txt", db))
    with pytest.raises(api.StoreError, match="--all"):
        export(db, format="csv")
    assert json.loads(export(db, all_pages=True))["score"] is None
