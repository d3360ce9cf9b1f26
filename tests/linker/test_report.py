import pytest

from helpers import invoke, rows, write_notes
from linkscent.api import SettingsError, link_report

# In each site, exactly the links on lines that say BAD are broken.
SITES = {
    "plain": {
        "README.md": """[a](birds/owl.md#diet) [b](birds) [c](birds/owl.md#L3) [d](/birds/owl.md) [e](../../issues)
![photo](lost.png) [paper](lost.pdf) [web](https://example.org/lost.md) [mail](mailto:a@example.org) `[f](lost.md)`

[BAD](lost.md)
[BAD](owl.md)
[BAD](birds/owl.md#nests)
[BAD](#nowhere) <a href="#own">here</a> <a id="own"></a>

<!-- <a href="lost.md">old</a> -->

Text and [BAD][later].

[later]: old/owl.md
""",
        "birds/owl.md": "# Owl\n\n## Diet\n",
    },
    "obsidian": {
        ".obsidian/app.json": "{}",
        "Home.md": """[[owl#Diet & prey|a]] [[Owl#^rule]] [[Tyto]] ![[photo.png|200]] [[Map.canvas]] %% [[Lost]] %%
[[Lost|BAD]]
[[Owl#Nests|BAD]]
""",
        "birds/Owl.md": "---\naliases: [Tyto]\n---\n## Diet & prey\n\nMice. ^rule\n",
    },
    "logseq": {"logseq/config.edn": "{}", "pages/a.md": "- [[Not yet written]]"},
    "mkdocs": {
        "mkdocs.yml": "site_name: Owls",
        "docs/index.md": """[a](owl.md#diet-prey) [b](api.md#owls.hoot) [c](owl.md#diet-prey-voles)
[BAD](owl.md#diet--prey)
""",
        "docs/owl.md": '## Diet & prey\n\n=== "Voles"\n\n    Many.\n',
        "docs/api.md": "::: owls.calls\n",
    },
    "hugo": {
        "hugo.toml": 'baseURL = "https://a.example/"',
        "content/_index.md": """[a]({{< ref "owl" >}}) [b](/posts/pale/#diet) [c](/posts/) [d](/tags/owls/)
[e](/posts/page/2/) [f](/posts/index.xml) [g](/old/) [h](/posts/slides/) [i]({{< param "x" >}})
[BAD]({{< ref "lost" >}})
[BAD](/posts/owl/)
[BAD](/2023/05/lost/)
[BAD](https://a.example/posts/pale/#nests)
""",
        "content/posts/owl.md": "---\nslug: pale\naliases: [/old/]\n---\n## Diet\n",
        "content/posts/vole.md": "---\nurl: /2024/01/vole/\n---\n[a](/2023/05/)",
        "static/posts/slides/index.html": "<p>Slides",
    },
    "html": {
        "index.html": '<nav><a href="a/#x">a</a>\r\n<a href="b.html">BAD</a></nav>\r\n<a href="a/index.html#y">BAD</a>',
        "a/index.html": '<h2 id="x">X</h2>',
    },
}


@pytest.mark.parametrize("name", SITES)
def test_broken_links_are_found_and_no_others(tmp_path, name):
    report = link_report(write_notes(tmp_path, SITES[name]))
    lines = [(file, *line) for file, text in SITES[name].items() for line in enumerate(text.splitlines(), 1)]
    assert [(link.file, link.line) for link in report.broken] == [
        (tmp_path / file, number) for file, number, line in lines if "BAD" in line
    ]


def test_a_part_of_a_site_is_checked_against_the_whole(tmp_path):
    notes = {".obsidian/app.json": "{}", "a/Owl.md": "[[Vole]]", "b/Vole.md": "[[Owl]] [[Lost]]"}
    report = link_report(write_notes(tmp_path, notes) / "a")
    assert (report.broken, report.orphans, len(report.backlinks("Owl"))) == ([], [], 1)


def test_the_command_lists_orphans_broken_links_and_backlinks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes = {
        "index.md": "[owl](https://a.example/n/owl.md)",
        "owl.md": "# Barn owl\n\n[vole](vole.md)",
        "walk.md": "# Walk\n\n[me](#walk)\n[[owl]]",
        "draft.md": "---\ndraft: true\n---\nSoon.",
    }
    write_notes(tmp_path / "notes", notes)
    done = invoke("report", "notes", "--check")
    assert done.stdout == "notes/owl.md:3: no such page: vole.md\nnotes/walk.md: no page links to it\n"
    assert (done.exit_code, invoke("report", "notes").exit_code, invoke("report", "no", "--check").exit_code) == (
        1,
        0,
        2,
    )
    assert [row["kind"] for row in rows("report", "notes")] == ["broken", "orphan"]
    found = rows("report", "notes", "--backlinks", "Barn owl", "--base-url", "a.example/n")
    assert [(row["file"], row["line"]) for row in found] == [("notes/index.md", 1), ("notes/walk.md", 4)]
    with pytest.raises(SettingsError, match="exactly one"):
        invoke("report", "notes", "--backlinks", "Vole")
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


@pytest.mark.parametrize(
    ("settings", "home", "built"),
    [
        ("mkdocs.yml", "docs/index.md", "site"),
        ("hugo.toml", "content/_index.md", "public"),
        ("_config.yml", "index.md", "_site"),
    ],
)
def test_a_whole_project_is_read_without_its_built_copy_and_its_home_is_no_orphan(tmp_path, settings, home, built):
    page = '<p>Owls hunt at <a href="night.html">night</a>.</p>'
    files = {settings: "", home: "---\ntitle: Owls\n---\nOwls hunt at night.", f"{built}/index.html": page}
    root = write_notes(tmp_path.resolve() / "project", files)
    report = link_report(root)
    assert (list(report.pages), report.broken, report.orphans) == ([root / home], [], [])
    assert list(link_report(root / built).pages) == [root / built / "index.html"]
    (root / settings).unlink()
    assert root / built / "index.html" in link_report(root).pages
