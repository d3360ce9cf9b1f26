import pytest

from linkscent.api import Draft, add_links
from linkscent.linker import sites
from linkscent.linker.sites.plain import PlainSite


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
    assert PlainSite().href(base, url, "", "") == href


class ShortcodeSite:
    def contains(self, draft):
        return not draft.text.startswith("Elsewhere")

    def href(self, base, url, fragment, heading):
        return "/".join([url.rpartition("/")[2].removesuffix(".md"), heading.upper()])

    def link_markup(self, draft, link):
        return f"{{% link '{link.href}' %}}", "{% endlink %}"

    def titled_link(self, draft, link):
        return f"{{% card '{link.href}' %}}"


def test_another_site_names_pages_and_sections_and_writes_links(linker, monkeypatch):
    monkeypatch.setattr(sites, "SITES", [ShortcodeSite(), *sites.SITES])

    def linked(text):
        draft = Draft(text)
        return add_links(draft, linker.suggest(draft, further_reading=True))

    assert linked("It has a facial disc.") == "It has a {% link 'Barn%20owl/FACIAL DISC' %}facial disc{% endlink %}."
    assert "[facial disc](" in linked("Elsewhere, it has a facial disc.")
    trip = "Old locomotives pull freight trains on the railway."
    assert linked(trip) == f"{trip}\n\nFurther reading: {{% card 'Steam%20engines/' %}}"
