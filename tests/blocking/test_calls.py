import inspect
import pydoc
import re
import subprocess
import sys

import pandas as pd
import pytest

import linkscent
from helpers import BIRDS, TRAINS, html, invoke, site, varied, write_notes
from linkscent import api
from linkscent.core.records import quick_page
from linkscent.core.short_list import ShortList

SEED = "https://a.example/"


def test_importing_the_package_imports_nothing_else():
    program = "import sys, importlib, typing; old = {*sys.modules}; import linkscent; print({*sys.modules} - old)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "{'linkscent'}"


@pytest.mark.parametrize("name", linkscent.__all__)
def test_each_name_is_a_documented_plain_function_though_a_module_may_share_it(name):
    call = getattr(linkscent, name)
    assert name in dir(linkscent)
    assert inspect.isfunction(call)
    assert not inspect.iscoroutinefunction(call)
    assert (call.__name__, bool(call.__doc__)) == (name, True)
    if hasattr(api, name):
        assert list(inspect.signature(call).parameters) == list(inspect.signature(getattr(api, name)).parameters)


def test_help_describes_the_plain_call():
    text = pydoc.render_doc(linkscent.crawl)
    assert "max_pages: int | None = None" in text
    assert "CrawlResults" in text
    assert "Iterate" not in text


def test_a_plain_loop_over_the_async_crawl_says_what_to_do(db):
    with pytest.raises(TypeError, match=r"`async for`.*linkscent\.crawl"):
        list(api.crawl("birds", SEED, db=db))


def test_errors_reach_the_caller(db):
    with pytest.raises(api.SettingsError, match="max-pages"):
        linkscent.crawl("birds", SEED, db=db, max_pages=0)
    with pytest.raises(api.StoreError, match=db.name):
        linkscent.search(db, "owl")
    with pytest.raises(TypeError, match="max_page"):
        linkscent.crawl("birds", SEED, db=db, max_page=1)


def test_each_phrase_gives_its_own_pages_again_with_no_request(db, capsys):
    web = site({"/": html("Home", "", ["/birds", "/trains"]), "/birds": varied(BIRDS, 1), "/trains": varied(TRAINS, 2)})

    def crawl(phrase, **options):
        return linkscent.crawl(phrase, SEED, db=db, transport=web, encoder=False, **options)

    stages = []
    birds = crawl("birds of prey", progress=lambda *stage: stages.append(stage))
    assert [page.url for page in birds] == [f"{SEED}birds"]
    assert birds.status.stop is api.Stop.FRONTIER
    assert ("Crawling", 3, 100) in stages
    assert capsys.readouterr() == ("", "")
    requests = len(web.requests)

    assert [page.url for page in crawl("steam locomotives")] == [f"{SEED}trains"]
    assert [page.url for page in crawl("birds of prey")] == [f"{SEED}birds"]
    assert len(web.requests) == requests
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.endswith("Stopped because no link is left to follow. Requests: 3. Pages: 3. On topic: 1.\n")


def test_the_first_few_problems_are_printed_and_the_rest_counted(db, capsys):
    dead = [f"{SEED}dead{number}" for number in range(7)]
    pages = linkscent.crawl("birds", [SEED, *dead], db=db, transport=site({"/": varied(BIRDS, 1)}), encoder=False)
    assert list(pages.status.first_problems) == dead[:5]
    for printed in (capsys.readouterr().err, invoke("status", "--db", db).stdout):
        assert re.findall(r"(\S+): .*404", printed) == dead[:5]
        assert "...and 2 more." in printed


def test_index_search_and_link(db, tmp_path):
    linkscent.index(write_notes(tmp_path / "notes"), db)
    hits = pd.DataFrame(linkscent.search(db, "toxic metal"))
    assert list(hits) == ["url", "title", "score", "snippet", "matches", "good", "verdict"]
    assert hits.title[0] == "Mercury (element)"

    text, path = "We saw a barn owl over the field.", tmp_path / "notes" / "walk.md"
    path.write_text(text)
    links = linkscent.suggest_links(db, text)
    assert pd.DataFrame(links).anchor.tolist() == ["barn owl"]
    assert [name for name in pd.DataFrame(links) if name.startswith("_")] == []
    assert repr(links).startswith("[Suggestion(anchor='barn owl', url=")
    assert linkscent.link(db, path) == "We saw a [barn owl](Barn%20owl.md) over the field."
    assert path.read_text() == text
    assert '">barn owl</a>' in linkscent.link(db, html("A walk", text))


def test_reprs_stay_short():
    page = quick_page(SEED + "a" * 2000, "owl " * 10_000, BIRDS * 1000, 0.5, str)
    assert len(repr(page)) < 300
    assert len(repr(ShortList([page] * 1000))) < 3100
    assert repr(ShortList([page] * 1000)).endswith("...and 990 more]")
    assert len(repr(api.Hit(page.url, page.title, 1, page.text, [(0, 1)] * 1000, None, None))) < 300
