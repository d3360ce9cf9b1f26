import pytest

from helpers import indexed, write_notes
from linkscent.api import Draft, add_links
from linkscent.linker import sites
from linkscent.linker.sites.generated import GeneratedSite
from linkscent.linker.sites.plain import relative_href


def test_wiki_links_keep_tables_whole_and_fall_back_for_names_they_cannot_hold(link):
    table = "| a | b |\n|---|---|\n| {} | x |\n\n{} at {}."
    linked = link(table.format("barn owls", "Project Falcon", "Café Zebulon"), wiki_links=True)
    assert linked.startswith(
        table.format("[[Barn owl\\|barn owls]]", "[[Project Falcon]]", "[Café Zebulon](odd/Q&A%20%5B")[:-1]
    )
    assert (
        link("The bird has a facial disc.", wiki_links=True) == "The bird has a [[Barn owl#Facial disc|facial disc]]."
    )


@pytest.mark.parametrize(
    ("base", "url", "href"),
    [
        ("file:///C:/a/b.md", "file:///D:/a/c%20d.md", "file:///D:/a/c%20d.md"),
        ("file:///C:/a/b.md", "file:///c:/d/e.md", "../d/e.md"),
        ("file:///C:/a/b.md", "file://host/share/c.md", "file://host/share/c.md"),
        ("file://host/share/a.md", "file:///C:/b.md", "file:///C:/b.md"),
        ("file://host/share/a.md", "file://host/other/b.md", "file://host/other/b.md"),
        ("file://host/share/a.md", "file://other/share/b.md", "file://other/share/b.md"),
        ("file://host/share/a/b.md", "file://HOST/Share/c.md", "../c.md"),
        ("file:///a/b.md", "file:///c/d:e.md", "../c/d%3Ae.md"),
        ("file:///a/b.md", "http://[::1]:8000/[a]", "http://[::1]:8000/%5Ba%5D"),
    ],
)
def test_a_path_is_relative_only_within_a_drive_or_share(base, url, href):
    assert relative_href(base, url, "") == href


class ShortcodeSite(GeneratedSite):
    name = "shortcodes"
    markers = ("shortcodes.ini",)

    def heading_ids(self, headings):
        return [heading.text.upper() for heading in headings]

    def href(self, style, source, target, section):
        return f"{{% page '{target.stem}' '{section.id}' %}}"


def test_another_site_names_its_pages_and_sections(tmp_path, db, monkeypatch):
    monkeypatch.setattr(sites, "SITES", [ShortcodeSite, *sites.SITES])
    linker = indexed(write_notes(write_notes(tmp_path / "site"), {"shortcodes.ini": ""}), db)

    def linked(folder):
        draft = Draft("It has a facial disc.", path=folder / "new.md")
        return add_links(draft, linker.suggest(draft))

    assert linked(tmp_path / "site") == "It has a [facial disc]({% page 'Barn owl' 'FACIAL DISC' %})."
    assert linked(tmp_path).startswith("It has a [facial disc](site/Barn%20owl.md#")
