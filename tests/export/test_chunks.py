"""Pages cut into chunks: where the cuts fall, and what stays the same."""

import asyncio
import csv
import io
import re
from dataclasses import replace
from html import escape
from random import Random

import pytest
from markdown_it import MarkdownIt

from helpers import BIRDS, BREAD, TRAINS, invoke, pdf, rows, site, store_pages
from linkscent import api
from linkscent.core.records import HTML, PDF, PLAIN, RawPage
from linkscent.export import markdown_pieces
from linkscent.parse.html_to_markdown import as_markdown

A = "https://a.example"
BLANK = api.Page(f"{A}/", "Title", "", None, "", None, None, None, None, None, "", "")
VIEWER = MarkdownIt("commonmark").enable("table")


def cut(markdown, size=2000, **options):
    return api.chunks_of(replace(BLANK, markdown=markdown), size=size, **options)


def texts(markdown, size=2000):
    return [chunk.text for chunk in cut(markdown, size)]


def prose(text, sentences, seed=0):
    rng, words = Random(seed), re.findall(r"\w+", text.lower())
    return " ".join(" ".join(rng.choices(words, k=12)).capitalize() + "." for _ in range(sentences))


class RandomPage:
    """Blocks of every kind and length. `written` is all of its text, and no word comes twice."""

    def __init__(self, seed):
        self.rng, self.written = Random(seed), []

    def words(self, most=60):
        rng, made = self.rng, []
        for _ in range(rng.choice([1, 4, 12, most])):
            word = f"W{len(self.written)}"
            odd = ["<script>", "a*b", "[x](y)", "a|b", "`", "\\", "#", "-", "&lt;", "鳥" * 150, "鳥は飛ぶ。" * 9]
            made.append(word + (rng.choice(odd) if rng.random() < 0.08 else rng.choice(["", "", "", ".", ":"])))
            self.written.append(made[-1])
        return escape(" ".join(made))

    def inline(self):
        forms = ["{}", "{}", "<b>{}</b>", "<code>{}</code>", '<a href="/a_(b)">{}</a>', "{}<br>", '<img src="/i">{}']
        return " ".join(self.rng.choice(forms).format(self.words(30)) for _ in range(self.rng.randint(1, 3)))

    def several(self, make, form="{}"):
        return "".join(form.format(make()) for _ in range(self.rng.choice([1, 2, 4])))

    def block(self, depth=0):
        def inner():
            return self.several(lambda: self.block(depth + 1))

        kinds = [
            lambda: f"<p>{self.inline()}</p>",
            lambda: "<h{0}>{1}</h{0}>".format(self.rng.randint(1, 4), self.words(20)),
            lambda: "<pre>" + self.several(self.words, "  {}\n\n") + "</pre>",
            lambda: "<table>" + self.several(lambda: f"<tr><td>{self.words()}<td>{self.words(5)}") + "</table>",
            lambda: f"<ol>{self.several(inner, '<li>{}</li>')}</ol>",
            lambda: f"<blockquote>{inner()}</blockquote>",
        ]
        return self.rng.choice(kinds[: 4 if depth > 1 else 6])()


@pytest.mark.parametrize("seed", range(15))
def test_no_text_is_lost_or_repeated_and_the_size_holds(seed):
    page = RandomPage(seed)
    markdown = as_markdown(RawPage(A, "".join(page.block() for _ in range(5)).encode(), f"{HTML}; charset=utf-8"))
    for size in (100, page.rng.randrange(100, 600), 2000):
        chunks = cut(markdown, size)
        assert "".join("".join(it.text for it in chunks).split()) == "".join(page.written)
        assert max(max(len(it.text), len(it.markdown)) for it in chunks) <= size
        assert len({it.id for it in chunks}) == len(chunks)
        for chunk in chunks:
            shown = VIEWER.render(chunk.markdown)
            assert "<script" not in shown
            assert re.findall(r"W\d+", shown) == re.findall(r"W\d+", chunk.text)


def test_chunks_start_at_headings_and_know_their_path():
    markdown = (
        f"Intro.\n\n# Birds\n\n## *Owls*\n\n{BIRDS}\n\n#### Deep\n\nOne.\n\n## Empty\n\n***\n\n## Hawks\n\nTwo.\n\n"
        "```\n# a comment\n```\n\n## Last"
    )
    assert [(it.position, it.headings, it.text) for it in cut(markdown)] == [
        (0, (), "Intro."),
        (1, ("Birds", "Owls"), f"Birds\n\nOwls\n\n{BIRDS}"),
        (2, ("Birds", "Owls", "Deep"), "Deep\n\nOne."),
        (3, ("Birds", "Hawks"), "Empty\n\nHawks\n\nTwo.\n\n# a comment\n\nLast"),
    ]
    assert "\n\n".join(it.markdown for it in cut(markdown)) == markdown
    assert (texts(""), texts("![a](https://a.example/a.png)"), texts("# Alone")) == ([], [], ["Alone"])


def test_text_has_no_markup_but_formulas_and_code_as_they_are():
    markdown = r"A [**b** \[c](https://a.example/\(d\)) [1] `*e*` $f_1*g$ \*h\* &lt;i> [![j](https://a.example/j)](x:y)"
    assert texts(markdown) == ["A b [c [1] *e* $f_1*g$ *h* <i>"]


def test_a_section_is_cut_where_its_topic_changes_though_it_would_fit():
    birds, bread = (f"{prose(it, 4)}\n\n{prose(it, 4, 1)}" for it in (BIRDS, BREAD))
    assert texts(f"{birds}\n\n{bread}") == [birds, bread]
    assert len(texts(f"{birds}\n\n{prose(BIRDS, 4, 2)}\n\n{prose(BIRDS, 4, 3)}")) == 1
    assert len(texts(f"{birds}\n\n{BREAD}")) == 1  # too short to stand alone


CODE = "```python\n" + "\n\n".join(f"    line({number})" for number in range(20)) + "\n```"
TABLE = "| a | b |\n| --- | --- |\n" + "\n".join(f"| row {number} | cell |" for number in range(20))


@pytest.mark.parametrize("block", [CODE, TABLE])
def test_code_and_tables_are_divided_only_if_they_exceed_the_size(block):
    markdown = f"{prose(BIRDS, 3)}\n\n{block}\n\n{prose(BIRDS, 3)}"
    assert block in [it.markdown for it in cut(markdown, len(block))]
    parts = [it.markdown for it in cut(block, len(block) - 1)]
    assert len(parts) == 2
    assert re.sub("\n```\n```python\n", "\n\n", "\n".join(parts)) == block
    headed = cut(f"## Heading\n\n{block}", len(block))
    assert len(headed) == 2
    assert len(headed[0].text) > len("Heading") + 40


def test_a_row_that_is_too_long_is_a_paragraph_of_its_own():
    first, *_ = cut(f"| a | b |\n| --- | --- |\n| c | d |\n| {prose(BIRDS, 9)} | e |", 300)
    assert "</table>\n<p>" in VIEWER.render(first.markdown)


def test_a_long_paragraph_is_cut_between_sentences_and_leaves_no_crumb():
    for paragraph in (prose(BIRDS, 30), "鳥は空を飛ぶ。" * 300):
        for size in (300, len(paragraph) - 1):
            found = texts(f"# Birds\n\n{paragraph}", size)
            assert all(it.endswith((".", "。")) and len(it) >= 55 for it in found)


@pytest.mark.parametrize("lead_in", ["Note", f"{prose(BIRDS, 1, 5)[:-1]} as follows:"])
def test_a_lead_in_stays_with_what_follows(lead_in):
    for seed in range(5):
        first, second = prose(BIRDS, 4, seed), prose(BIRDS, 4, seed + 10)
        assert texts(f"{first}\n\n{lead_in}\n\n{second}", 500) == [first, f"{lead_in}\n\n{second}"]


def test_an_edit_changes_only_its_own_section():
    sections = [f"## Part {at}\n\n" + "\n\n".join(prose(it, 5, at) for it in (BIRDS, BREAD, TRAINS)) for at in range(4)]

    def ids(title, parts):
        chunks = cut("\n\n".join([f"# {title}\n\nAn introduction.", *parts]), 500)
        return [(it.id, it.text) for it in chunks if it.headings[-1] in ("Part 0", "Part 2", "Part 3")]

    before = ids("Title", sections)
    assert len(before) >= 9
    for second in ([], [f"{sections[1]} More."], ["## New\n\nText.", sections[1].replace("## Part 1", "## Other")]):
        assert ids("Renamed", [sections[0], *second, *sections[2:]]) == before


def test_repeated_passages_and_other_pages_have_ids_of_their_own():
    markdown = "## Note\n\nThe same.\n\n" * 3
    chunks = cut(markdown) + api.chunks_of(replace(BLANK, url=f"{A}/b", markdown=markdown))
    assert (len({it.text for it in chunks}), len({it.id for it in chunks})) == (1, 6)
    assert (
        chunks[0].id == "9a4954bd52e58e02406b4f4939c77b62"
    )  # users keep these, so they must not change between versions


def test_work_grows_in_step_with_the_page(monkeypatch):
    copied, replaced = [], markdown_pieces._replaced
    monkeypatch.setattr(markdown_pieces, "_replaced", lambda *given: copied.append(it := replaced(*given)) or it)
    markdown = f"# {'long ' * 400}\n\n" + "A [link](https://a.example/) and `code`. " * 1000
    chunks = cut(markdown, 200)
    assert len(markdown) < sum(map(len, copied)) < 3 * len(markdown)
    assert max(len(it.headings[0]) for it in chunks) <= 200


def test_plain_text_and_pdf_are_cut_too():
    lines = prose(BIRDS, 12).split(". ")
    for body, kind in ((pdf(lines), PDF), ("\n".join(f"    - {it}" for it in lines).encode(), PLAIN)):
        found = texts(as_markdown(RawPage(A, body, kind)), 300)
        assert len(found) > 2
        assert re.findall(r"\w+", " ".join(found)) == re.findall(r"\w+", " ".join(lines))


MIXED = f"""<title>Birds of prey</title><meta name=author content="Ann Lee"><h1>Birds of prey</h1><p>{BIRDS}
<h2>=Lunch</h2><p>{BREAD}<h2>At night</h2><p>The owl has soft feathers, a hooked beak and broad wings."""


def test_each_chunk_is_a_row_with_its_own_score(run, db, tmp_path):
    run("birds of prey", transport=site({"/": MIXED}), encoder=False)
    (page,), found = rows("export", "--db", db), rows("export", "--db", db, "--chunks")
    birds, lunch, owl = found
    assert birds["score"] > 0.9 > owl["score"] > 0.3 > lunch["score"]  # the owl has only related words
    assert lunch["headings"] == ["Birds of prey", "=Lunch"]
    details = {name: page[name] for name in ("url", "title", "date", "author", "language", "description", "fetched")}
    assert (details | {"page_score": page["score"]}).items() <= lunch.items()
    assert [it.id for it in asyncio.run(api.read_chunks(db))] == [it["id"] for it in found]

    said = invoke("export", "--db", db, "--chunk-size", 100, "--out", tmp_path / "a.csv")
    cells = list(csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8"))))
    assert f"Wrote {len(cells)} chunks" in said.stderr
    assert max(len(it["text"]) for it in cells) <= 100
    (cell,) = (it for it in cells if "Lunch" in it["text"])
    assert (cell["headings"], cell["text"][:7]) == ("Birds of prey > =Lunch", "'=Lunch")

    run("baking bread", transport=site({"/": MIXED}), encoder=False)
    for phrase, best in (("birds of prey", 0), ("baking bread", 1)):
        chunks = asyncio.run(api.read_chunks(db, phrase=phrase, all_pages=True))
        assert max(chunks, key=lambda it: it.score).position == best


def test_a_topic_in_another_language_is_matched_in_any_form():
    chunks = cut("## Eins\n\nDie Greifvögeln jagen.\n\n## Zwei\n\nDas Brot ist frisch.", cues={"*greifvog": 1})
    assert [it.score > 0.5 for it in chunks] == [True, False]


def test_indexed_pages_have_chunks_without_scores(db):
    store_pages(db, {"/": MIXED})
    found = rows("export", "--db", db, "--all", "--chunks")
    assert [(it["position"], it["score"], it["page_score"]) for it in found] == [(at, None, None) for at in range(3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chunks": True, "format": "markdown"}, "Markdown holds only whole pages.*jsonl, csv or parquet"),
        ({"chunks": True, "format": "warc"}, "WARC holds only whole pages"),
        *(({"chunk_size": size, "format": "csv"}, "at least 100") for size in (99, 0, -1, 500.5, "500")),
    ],
)
def test_what_cannot_be_cut_is_refused_before_anything_is_written(db, tmp_path, options, message):
    with pytest.raises(api.SettingsError, match=message):
        asyncio.run(api.export(db, tmp_path / "out", **options))
    assert not (tmp_path / "out").exists()
