"""Exports that are narrowed by URL, language and date."""

import asyncio
import io
import json
from datetime import date, datetime

import pytest

from helpers import BIRDS, BREAD, html, invoke, site, store_pages
from linkscent import api
from linkscent.parse.sources import read_source

A = "https://a.example"
PAGES = {
    "/blog/1": ("en-GB", "2023-12-31"),
    "/blog/2": ("de", "2024-01-01"),
    "/docs/3": ("pt-BR", "2024-02-29"),
    "/docs/4": ("", ""),
}


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    page = '<html lang="{}"><meta name="date" content="{}"><p>Owl'
    return store_pages(tmp_path_factory.mktemp("dated") / "a.db", {url: page.format(*it) for url, it in PAGES.items()})


def urls(db, **options):
    asyncio.run(api.export(db, out := io.StringIO(), **options))
    return [json.loads(line)["url"] for line in out.getvalue().splitlines()]


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"include": "/blog/"}, "12"),
        ({"include": ["/blog/", "4$"], "exclude": "/1"}, "24"),
        ({"language": "EN"}, "1"),
        ({"language": ["de, en", "pt_PT"]}, "123"),
        ({"from_date": "2024"}, "23"),
        ({"to_date": "2024-02"}, "123"),
        ({"to_date": "2023"}, "1"),
        ({"from_date": date(2024, 1, 1), "to_date": datetime(2024, 1, 1, 9)}, "2"),
        ({"include": "docs", "language": "de"}, ""),
    ],
)
def test_a_page_has_to_pass_every_filter(dated, options, numbers):
    assert "".join(url[-1] for url in urls(dated, all_pages=True, **options)) == numbers
    assert "".join(page.url[-1] for page in asyncio.run(api.read_pages(dated, all_pages=True, **options))) == numbers


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "*.pdf"}, "exclude: .* no regular expression"),
        ({"language": "English"}, "no language code"),
        ({"from_date": "01/02/2024"}, "from-date: .* no date"),
        ({"to_date": "2023-02-29"}, "to-date: .* no date"),
        ({"to_date": "2023-00"}, "no date"),
        ({"from_date": "2024-06", "to_date": "2024-05-31"}, "is after"),
    ],
)
def test_a_filter_that_cannot_be_read_is_refused(dated, options, message):
    with pytest.raises(api.SettingsError, match=message):
        urls(dated, all_pages=True, **options)


def test_the_command_says_what_it_left_out_for_lack_of_a_date(dated, tmp_path):
    out = tmp_path / "a.warc"
    done = invoke("export", "--db", dated, "--all", "--from-date", "2024", "--language", "de", "--out", out)
    assert [page.url for page in read_source(out)] == [f"{A}/blog/2"]
    assert "Left out 1 page whose language or date is unknown." in done.stderr
    assert "No page passes the filters." in invoke("export", "--db", dated, "--all", "--include", "shop").stderr


def test_a_page_is_no_duplicate_of_one_whose_url_is_left_out(run, db):
    copies = {"/a": html("Owls", BIRDS), "/b": html("Owls", BIRDS)}
    run(transport=site(copies | {"/": html("Home", BREAD, copies)}), encoder=False)
    [best] = urls(db)
    assert {best, *urls(db, exclude=f"{best}$")} == {f"{A}/a", f"{A}/b"}
