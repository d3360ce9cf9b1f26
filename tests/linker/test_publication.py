"""A published page is never linked to one that isn't."""

import asyncio

import pytest

from helpers import NOTES, TRAINS, indexed, write_notes
from linkscent.api import Draft, load_linker

OWL, TEXT = "A bird that hunts mice.", "We saw a barn owl."


def front(fields):
    return f"---\n{fields}\n---\n"


def targets(linker, folder, text=TEXT, name="new.md", **options):
    links = linker.suggest(Draft.read(write_notes(folder, {name: text}) / name), **options)
    return [link.href.replace("%20", " ") for link in links]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each test changes the target after it was indexed."""
    folder = write_notes(tmp_path_factory.mktemp("site"))
    return indexed(folder, tmp_path_factory.mktemp("db") / "site.db"), folder


@pytest.mark.parametrize(
    "mark",
    [
        *map(front, [
            "draft: true", "Draft: True # soon", "title: Owls: a guide\ndraft: true # soon", "published: false",
            'publish: "false"', "unlisted: true", "headless: true", "build:\n  render: never", "_build: {render: link}",
            "date: 2999-01-01", "date: 2001-01-01\npublishDate: 2999-01-01T10:00:00Z", "expiryDate: 2001-01-01",
            "date: 2999-01-01 10:00:00 +0100", "status: Draft",
        ]),
        "+++\ndraft = true\n+++\n", "+++\nrender = false\n+++\n", "+++\ndate = 2999-01-01T10:00:00+01:00\n+++\n",
        '{\n"draft": true\n}\n', "\ufeff---\r\ndraft: true\r\n---\r\n", "tags:: a\npublic:: false\n\n",
        "- public:: false\n", "Title: Owls\nDraft: true\n\n",
    ],
)  # fmt: skip
def test_only_a_draft_links_to_an_unpublished_page(site, mark):
    write_notes(site[1], {"Barn owl.md": mark + OWL})
    assert targets(*site) == targets(*site, f"<p>{TEXT}", "new.html") == []
    assert targets(*site, front("draft: true") + TEXT) == ["Barn owl.md"]


@pytest.mark.parametrize(
    "fields",
    ["draft: false", "published: 2001-01-01", "expiryDate: 2999-01-01", "date: 2020-13-45", "a:\n  draft: true"],
)
def test_a_published_page_is_linked(site, fields):
    write_notes(site[1], {"Barn owl.md": front(fields) + OWL})
    assert targets(*site) == ["Barn owl.md"]


@pytest.mark.parametrize("fields", ["unlisted: true", "headless: true", "date: 2999-01-01"])
def test_text_that_readers_may_see_is_not_linked_to_a_draft(site, fields):
    write_notes(site[1], {"Barn owl.md": front("draft: true") + OWL})
    assert targets(*site, front(fields) + TEXT) == []


@pytest.mark.parametrize("mark", [front("publish: true"), "public:: true\n\n"])
def test_a_note_marked_as_published_links_only_to_others_that_are(site, mark):
    write_notes(site[1], {"Barn owl.md": OWL})
    assert targets(*site, mark + TEXT) == []
    write_notes(site[1], {"Barn owl.md": mark + OWL})
    assert targets(*site, mark + TEXT) == targets(*site) == ["Barn owl.md"]


@pytest.mark.parametrize(
    ("name", "others", "published"),
    [
        ("_drafts/owl.md", {}, False),
        ("_owl.mdx", {}, False),
        ("owl/_index.md", {}, True),
        ("_posts/2001-01-01-owl.md", {}, True),
        ("_posts/2999-01-01-owl.md", {}, False),
        ("docs/_a/owl.md", {"docusaurus.config.js": ""}, False),
        ("a/b/owl.md", {"a/_index.md": "+++\ndraft = true\n+++\n"}, False),
        ("a/owl.html", {"a/_index.md": front("cascade:\n  build:\n    render: never")}, False),
        ("content/a/owl.md", {"hugo.toml": "", "content/a/index.md": "A bundle."}, False),
        ("content/a/index.md", {"hugo.toml": ""}, True),
        ("_owl.md", {".obsidian/app.json": "{}"}, True),
        ("a/owl.md", {".obsidian/publish.json": '{"excluded": ["a"]}'}, False),
        ("docs/a/b/owl.md", {"mkdocs.yml": "a: !ENV b\ndraft_docs: |\n  b/  # soon\n"}, False),
        ("docs/a/b/owl.md", {"mkdocs.yml": "exclude_docs: /b/"}, True),
        ("src/a/owl.md", {"mkdocs.yml": "docs_dir: src\nexclude_docs: a/*.md"}, False),
        ("docs/owl.md", {"mkdocs.yml": "exclude_docs: |\n  *.md\n  !owl.md\n"}, True),
    ],
)
def test_a_files_place_can_keep_it_unpublished(tmp_path, db, name, others, published):
    folder = write_notes(tmp_path / "site", {name: front("title: Barn owl") + OWL, "b.md": TRAINS} | others)
    linker = indexed(folder, db)
    assert targets(linker, folder) == [name] * published
    assert targets(linker, folder, front("draft: true") + TEXT) == [name]


def test_a_draft_does_not_compete_with_a_published_page_of_its_name(tmp_path, db):
    notes = {"a/Barn owl.md": front("draft: true") + f"We saw one. {OWL}", "b/Barn owl.md": OWL}
    folder = write_notes(tmp_path / "site", notes)
    assert targets(indexed(folder, db), folder) == ["b/Barn owl.md"]


@pytest.mark.parametrize("base_url", [None, "https://a.example/"])
def test_further_reading_leaves_out_a_page_that_became_a_draft(tmp_path, db, base_url):
    folder, text = write_notes(tmp_path / "site", NOTES), "Old locomotives pull freight trains on the railway."
    linker = indexed(folder, db, base_url=base_url)
    assert targets(linker, folder, text, further_reading=True) == [f"{base_url or ''}Steam engines.md"]
    write_notes(folder, {"Steam engines.md": front("draft: true") + TRAINS})
    for either in (linker, asyncio.run(load_linker(db))):
        assert targets(either, folder, text, further_reading=True) == []
