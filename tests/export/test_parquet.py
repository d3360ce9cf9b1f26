"""Parquet, as pandas and DuckDB read it."""

import asyncio
import io
import sys
from datetime import date

import duckdb
import pandas as pd
import pytest
from pyarrow.parquet import ParquetFile

from helpers import BIRDS, BREAD, invoke, rows, store_pages
from linkscent import api
from linkscent.core.records import RawPage
from linkscent.export import parquet
from linkscent.parse.document import parse
from linkscent.store import Store

A = "https://a.example"
OWLS = f"<title>=Owls 鳥</title><meta name=date content=2024-02-01><h1>Owls</h1><p>{BIRDS}<h2>Lunch</h2><p>{BREAD}"


@pytest.fixture
def db(db):
    return store_pages(db, {"/": OWLS, "/b": f"<p>{BREAD}"})


def export(db, out, **options):
    return asyncio.run(api.export(db, out, **options))


@pytest.mark.parametrize("options", [[], ["--chunks"]])
def test_pandas_reads_the_rows_that_jsonl_has(db, tmp_path, options):
    invoke("export", "--db", db, "--all", "--out", tmp_path / "a.parquet", *options)
    frame = pd.read_parquet(tmp_path / "a.parquet", dtype_backend="pyarrow")
    assert frame.to_dict("records") == [
        row | {"date": row["date"] and date.fromisoformat(row["date"]), "fetched": pd.Timestamp(row["fetched"])}
        for row in rows("export", "--db", db, "--all", *options)
    ]
    assert pd.read_parquet(tmp_path / "a.parquet")["score"].dtype == float


def test_duckdb_finds_the_same_types_in_null_columns_and_in_an_empty_export(db, tmp_path):
    assert export(db, tmp_path / "full.parquet", all_pages=True, chunks=True) == 3
    assert export(db, tmp_path / "empty.parquet", gone=True, chunks=True) == 0
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        full, empty = (connection.read_parquet(str(tmp_path / f"{name}.parquet")) for name in ("full", "empty"))
        assert (empty.columns, empty.types, empty.fetchall()) == (full.columns, full.types, [])
        types = dict(zip(full.columns, map(str, full.types), strict=True))
        expected = {"score": "DOUBLE", "author": "VARCHAR", "headings": "VARCHAR[]", "position": "BIGINT"}
        assert expected.items() <= types.items()
        found = full.filter("date > '2024-01-01' AND position = 1").select("title, headings, author").fetchall()
    assert found == [("=Owls 鳥", ["Owls", "Lunch"], None)]
    assert pd.read_parquet(tmp_path / "empty.parquet").shape == (0, len(types))


@pytest.mark.parametrize(("limit", "value", "groups"), [("GROUP_ROWS", 2, [2, 1]), ("GROUP_CHARACTERS", 9, [1, 1, 1])])
def test_rows_are_written_in_groups(db, monkeypatch, limit, value, groups):
    monkeypatch.setattr(parquet, limit, value)
    export(db, out := io.BytesIO(), format="parquet", all_pages=True, chunks=True)
    written = ParquetFile(out).metadata
    assert [written.row_group(at).num_rows for at in range(written.num_row_groups)] == groups


def test_odd_details_fit_their_columns(db, tmp_path):
    body = rb'<script type="application/ld+json">{"@type": "Article", "description": "a\ud800b"}</script><p>Odd.'
    page = RawPage(f"{A}/odd", body, given=(("fetched", "0001-01-01T00:00:00Z"),))

    async def put():
        async with Store(db, write=True) as store, store.transaction():
            await store.pages.put(page, parse(page), "source")

    asyncio.run(put())
    export(db, tmp_path / "a.parquet", all_pages=True)
    (row,) = (it for it in ParquetFile(tmp_path / "a.parquet").read().to_pylist() if it["url"] == page.url)
    assert (row["fetched"].year, row["description"][0], row["description"][-1]) == (1, "a", "b")


def test_a_compressed_name_is_refused_since_no_reader_would_open_it(db, tmp_path):
    with pytest.raises(api.SettingsError, match=r"Parquet is compressed already. Name the file a\.parquet\."):
        export(db, tmp_path / "a.parquet.gz", all_pages=True)


def test_the_missing_extra_is_named(db, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "linkscent.export.parquet")
    with pytest.raises(api.SettingsError, match=r"pip install '\.\[parquet\]'"):
        export(db, tmp_path / "a.parquet", all_pages=True)
    assert not (tmp_path / "a.parquet").exists()
