import asyncio
import csv
import io
import json

import pytest

from helpers import BIRDS, TRAINS, html, site
from linkscent import api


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
