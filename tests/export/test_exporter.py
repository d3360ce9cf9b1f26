"""Canonical links, passages, Markdown and WARC."""

import asyncio
import csv
import gzip
import io
import re

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser
from warcio.cli import main as warcio

from helpers import BIRDS, BREAD, TRAINS, html, invoke, pdf, site, stored, varied, write_notes
from linkscent import api
from linkscent.api import MockWeb, hazards
from linkscent.core.records import RawPage, quick_page
from linkscent.export.formats import FORMATS, ExportFormat
from linkscent.export.writers import file_name
from linkscent.parse.html_to_markdown import as_markdown, escaped
from linkscent.parse.sources import read_source
from linkscent.text.passages import Passages

A = "https://a.example"
RENDERER = MarkdownIt("commonmark").enable("table")


def export(db, out, **options):
    return asyncio.run(api.export(db, out, **options))


def test_canonical_links_merge_results_unless_they_are_careless_or_foreign(run, db):
    def page(name, canonical):
        return f'<title>{name}</title><link rel=canonical href="{canonical}">{varied(BIRDS, name)}'

    pages = {
        "/owl": page("Owl", "/owl"),
        "/owl?print": page("Print", "/owl"),
        "/careless": page("Careless", "/index.html"),
        "/index.html": page("Home", ""),
    }
    pages |= {f"/t{at}": page(f"Template {at}", "/t0") for at in range(5)}
    pages |= {"https://b.example/owl": page("Foreign", f"{A}/owl")}
    web = site(pages | {"/": varied(BIRDS, 0) + html("", "", [*pages, "/owl.txt"])})
    web.stage(f"{A}/owl.txt", hazards.answer(varied(BIRDS, 1), headers={"Link": f'<{A}/owl>; rel="canonical"'}))
    run(transport=web)
    listed = {page.url for page in asyncio.run(api.read_pages(db, min_score=0))}
    assert stored(db).keys() - listed == {f"{A}/owl?print", f"{A}/owl.txt"}


@pytest.mark.parametrize("phrase", ["birds of prey", "falconry and raptors"])
def test_each_result_carries_its_best_passage(run, db, phrase):
    body = f"<h1>Notes</h1><p>{TRAINS}<p>{BREAD}<p>{BIRDS}<p>{TRAINS}"
    (live,), _ = run(phrase, transport=site({"/": body}))
    assert live.passage == stored(db)[f"{A}/"].passage == BIRDS


@given(st.lists(st.sampled_from(["owl", "Bread ", ". ", "\n\n", " ", "猛禽", "x" * 300, "word " * 100])))
def test_a_passage_is_short_and_from_the_page(pieces):
    text = "".join(pieces)
    passage = Passages({"owl": 1}).best(text)
    assert len(passage) <= 480
    assert passage.strip("…") in " ".join(text.split())


def test_no_csv_cell_is_a_formula_whatever_the_separator(run, db):
    run(transport=site({"/": html("a;=1+1", f"{BIRDS}<p>+cmd<pre>x\t@y</pre>")}))
    export(db, out := io.StringIO(), format="csv")
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(out.getvalue()), delimiter=separator) for cell in row]
        assert any("=1+1" in cell for cell in cells)
        assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []


@pytest.mark.parametrize("name", ["a.jsonl.xz", "a.JSONL.GZ", "a.warc.bz2"])
def test_a_file_is_what_its_name_says(run, db, tmp_path, name):
    run(transport=site({"/": html("Home", BIRDS)}))
    export(db, tmp_path / name)
    assert [page.url for page in read_source(tmp_path / name)] == [f"{A}/"]


SIZES_WRITER = """
async def write(job, out):
    sizes = [len((await job.received(page.url))[0].body) async for page in job.pages]
    out.write(bytes(sizes))
    return len(sizes)
"""


def test_a_new_format_takes_one_file_and_one_line(run, db, tmp_path, monkeypatch):
    (tmp_path / "sizes_writer.py").write_text(SIZES_WRITER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(FORMATS, "sizes", ExportFormat("Sizes", "binary", "sizes_writer:write"))
    run(transport=site({"/": BIRDS}))
    assert invoke("export", "--db", db, "--format", "sizes").stdout_bytes == bytes([len(BIRDS)])
    assert export(db, tmp_path / "a.sizes.gz") == 1
    assert gzip.decompress((tmp_path / "a.sizes.gz").read_bytes()) == bytes([len(BIRDS)])
    with pytest.raises(api.SettingsError, match="Sizes is binary"):
        export(db, io.StringIO(), format="sizes")
    with pytest.raises(api.SettingsError, match="markdown, warc or sizes"):
        export(db, tmp_path / "a.xyz")


def test_markdown_is_the_main_content_with_absolute_links(run, db, tmp_path):
    body = f"""<title>../Owls: "a" guide</title><nav><a href="/">Menu</a></nav><h1>Owls<a href="#o">¶</a></h1>
    <p>{BIRDS} See <a href="https://ann:pw@a.example/mice?utm_source=x#diet"><b>mice</b></a>.
    <ul><li>One</ul><pre>a &lt; b</pre><script>track()</script><footer>Legal</footer>"""
    run(transport=site({"/": body}))
    assert export(db, tmp_path / "out", format="markdown") == 1
    (path,) = (tmp_path / "out").glob("*.md")
    _, front, text = path.read_text("utf-8").split("---\n", 2)
    assert re.fullmatch(r"owls-a-guide-\w{12}\.md", path.name)
    assert (yaml.safe_load(front)["title"], yaml.safe_load(front)["url"]) == ('../Owls: "a" guide', f"{A}/")
    assert text == f"\n# Owls\n\n{BIRDS} See [**mice**]({A}/mice#diet).\n\n- One\n\n```\na < b\n```\n"
    with pytest.raises(api.SettingsError, match="new or empty"):
        export(db, tmp_path, format="markdown")


def test_markdown_escapes_only_what_would_change_its_meaning():
    plain = "The built-in max_size of 3.10 - see 2.5. It came in 2020. So x=1"
    markdown = as_markdown(RawPage(f"{A}/", f"<p>{plain}<p>1. no list<p>- nor this, _nor_<pre>a\\-b.c</pre>".encode()))
    assert markdown.split("\n\n")[0] == plain
    assert RENDERER.render(markdown).splitlines()[1:4] == [
        "<p>1. no list</p>",
        "<p>- nor this, _nor_</p>",
        "<pre><code>a\\-b.c",
    ]


HOSTILE = [
    "&lt;script&gt;x()&lt;/script&gt;",
    "&lt;img src=x onerror=y&gt;",
    "[a](javascript:b)",
    "`",
    "```",
    "\n\n",
    "\\",
]
TAGS = [
    "<p>",
    "<pre>",
    "</pre>",
    "<code>",
    "</code>",
    "<table><td>",
    "<h2>",
    "<li>",
    "<b>",
    "<kbd>",
    "<math>",
    "<br>",
    "<sub>",
]
LINKS = [
    '<a href="javascript:x">',
    '<a href=/ title="&quot;)&lt;script&gt;">',
    '<img src=/i alt="]&lt;script&gt;">',
    "</a>",
]


@example(['<h2>T<img src=/i alt="<script>2</script>">'])
@example(['<a href=/t title="a\n\n<script>1</script>">t'])
@given(st.lists(st.sampled_from([*HOSTILE, *TAGS, *LINKS]), max_size=8))
def test_text_stays_text_in_markdown(pieces):
    page = RawPage(f"{A}/", "".join(pieces).encode())
    for markdown in (as_markdown(page), escaped(page.body.decode())):
        assert LexborHTMLParser(RENDERER.render(markdown)).css("script, [onerror], [href^=javascript]") == []


def test_markdown_has_each_of_several_main_parts_once():
    body = b"<main><p>One<div role=main>Two</div></main><p>Menu</p><main>Three</main>"
    assert as_markdown(RawPage(f"{A}/", body)).split() == ["One", "Two", "Three"]


@given(st.text(), st.text())
def test_file_names_are_safe_and_distinct(title, path):
    one, other = (file_name(quick_page(f"{A}/{path}{end}", title, "", 0, str)) for end in "aA")
    assert re.fullmatch(r"\w[\w-]*-[0-9a-f]{12}\.md", one)
    assert len(one.encode()) < 100
    assert one.casefold() != other.casefold()


@pytest.mark.parametrize("name", ["pages.warc", "pages.warc.gz"])
def test_a_warc_passes_warcio_check_and_replays(run, db, tmp_path, name, capsys):
    web = site({"/en/": html("Home", BIRDS, ["/old", "/a.pdf", "/closed", "/é"]), "/new": varied(BIRDS, 1)})
    web.stage(f"{A}/", hazards.redirect("/en/"))
    web.stage(f"{A}/old", hazards.redirect("/new"))
    web.stage(f"{A}/a.pdf", hazards.answer(pdf([BIRDS]), headers={"Content-Type": "application/pdf"}))
    web.stage(
        f"{A}/%C3%A9", hazards.answer("Совы".encode("koi8-r"), headers={"Content-Type": "text/plain; charset=koi8-r"})
    )
    web.stage(f"{A}/closed", hazards.answer(html("Closed", "", ["/behind"]), headers={"X-Robots-Tag": "nofollow"}))
    run(transport=web)
    assert export(db, tmp_path / name, format="warc", all_pages=True) == 5
    with pytest.raises(SystemExit) as check:
        warcio(["check", "-v", str(tmp_path / name)])
    assert (check.value.code, capsys.readouterr().out.count("digest pass")) == (0, 8)
    replay = MockWeb.replay(tmp_path / name)
    run(transport=replay, db=tmp_path / "again.db")
    assert sorted(replay.requests) == sorted(web.requests)
    assert {page.text for page in stored(tmp_path / "again.db").values()} == {page.text for page in stored(db).values()}
    with pytest.raises(api.SettingsError, match="exists"):
        export(db, tmp_path / name, format="warc")


def test_indexed_notes_survive_both_formats(db, tmp_path):
    asyncio.run(api.index(write_notes(tmp_path / "notes"), db))
    for name, form in (("notes.warc", "warc"), ("copies", "markdown")):
        export(db, tmp_path / name, format=form, all_pages=True)
        asyncio.run(api.index(tmp_path / name, tmp_path / f"{form}.db"))
        assert {it.text for it in stored(tmp_path / f"{form}.db").values()} == {it.text for it in stored(db).values()}


def test_a_folders_pdf_is_indexed_and_exported_as_text(db, tmp_path):
    (tmp_path / "Owls.PDF").write_bytes(pdf(["1. Owls *hunt* <mice>"]))
    asyncio.run(api.index(tmp_path, db))
    export(db, tmp_path / "out", format="markdown", all_pages=True)
    (path,) = (tmp_path / "out").glob("*.md")
    assert RENDERER.render(path.read_text().split("---\n")[2]) == "<p>1. Owls *hunt* &lt;mice&gt;</p>\n"


def test_a_layout_table_and_a_folding_heading_keep_their_shape():
    page = RawPage(f"{A}/", b"<table><td><h2><button>Diet</button></h2><p>Mice<ul><li>One</table>")
    assert as_markdown(page) == "## Diet\n\nMice\n\n- One"
