import gzip

import pytest

from helpers import BIRDS, BREAD, TRAINS, html, site, stored, varied
from linkscent.api import CrawlError, hazards
from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import RawPage
from linkscent.parse.sitemaps import parse_sitemap

A = "https://a.example"


def unlinked(count=20):
    """Pages that only a sitemap leads to, and whose URLs say what they are about."""
    kinds = {"owls-and-hawks": BIRDS, "steam-locomotives": TRAINS, "bread-and-cheese": BREAD}
    return {f"{A}/{slug}-{at}": varied(text, f"{slug}{at}") for at in range(count) for slug, text in kinds.items()}


def test_nested_and_gzipped_sitemaps_from_robots_are_scored_and_counted(run, db):
    pages = unlinked()
    web = site({"/": html("Home", "Welcome")} | pages)
    web.stage(f"{A}/robots.txt", hazards.answer("Sitemap: /index.xml\nUser-agent: *\nDisallow: /*hawks-0"))
    web.stage(f"{A}/index.xml", hazards.sitemap([f"{A}/all.gz", f"{A}/index.xml"], index=True))
    web.stage(f"{A}/all.gz", hazards.sitemap(pages, gzipped=True))
    ended = run(transport=web, max_pages=13)[1]
    assert (ended.requests, ended.pages, len(web.requests)) == (13, 11, 13)
    assert sum("owls" in url for url in stored(db)) >= 9
    assert f"{A}/owls-and-hawks-0" not in web.requests
    run("steam trains", transport=web, max_pages=8)
    assert sum("steam" in url for url in web.requests[13:]) >= 7
    assert len(set(web.requests)) == 21


@pytest.mark.parametrize("option", ["sitemaps", "seeds"])
def test_a_sitemap_alone_is_a_start_and_its_urls_must_be_in_scope(run, option):
    web = site(unlinked(1) | {"https://b.example/owls": html("Out")})
    web.stage(f"{A}/sitemap.xml", hazards.redirect("/map"))
    web.stage(f"{A}/map", hazards.sitemap([*unlinked(1), "https://b.example/owls"]))
    pages, ended = run(**{"seeds": [], option: f"{A}/sitemap.xml"}, transport=web, same_site=True, include="owls|bread")
    assert (len(pages), len(web.requests), ended.problems) == (2, 4, {})


def test_hundreds_of_sitemaps_take_little_of_the_budget(run):
    pages = unlinked(40)
    web = site({"/": html("Home", BIRDS, pages)} | pages)
    web.stage(f"{A}/robots.txt", hazards.answer(f"Sitemap: {A}/maps/index"))
    web.stage(f"{A}/maps/*", hazards.sitemap([f"{A}/"]))
    web.stage(f"{A}/maps/index", hazards.sitemap([f"{A}/maps/{at}" for at in range(500)], index=True))
    run(transport=web, max_pages=60)
    assert 2 <= sum("/maps/" in url for url in web.requests) <= 5


def test_a_page_that_is_no_sitemap_is_named(run):
    with pytest.raises(CrawlError, match="no sitemap"):
        run(seeds=[], sitemaps=[A], transport=site({"/": html("Home", BIRDS)}))


XML = (
    f"<urlset xmlns:image='i'><url><loc> {A}/1 </loc><image:image><image:loc>{A}/1.png</image:loc></image:image></url>"
)


@pytest.mark.parametrize(
    "body",
    [
        f"\ufeff\n<?xml version='1.0'?>{XML}</urlset>".encode(),
        f"{XML}<url><loc>{A}/cut".encode(),
        f"{XML}</urlset>".encode("utf-16"),
        gzip.compress(f"\r\n{A}/1\r\nnot a URL\r\n".encode()),
    ],
    ids=["bom", "broken", "utf-16", "text"],
)
def test_sitemaps_as_sites_really_write_them(body):
    assert [link.url for link in parse_sitemap(RawPage(A, body)).links] == [f"{A}/1"]


def test_bombs_are_refused():
    entities = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(12))
    laughs = f'<!DOCTYPE u [<!ENTITY e0 "ha">{entities}]><urlset><url><loc>{A}/&e12;</loc></url></urlset>'
    for body, cause in ((gzip.compress(bytes(60 * 2**20), 1), "50 MB"), (laughs.encode(), "no sitemap")):
        with pytest.raises(UnreadablePageError, match=cause):
            parse_sitemap(RawPage(A, body))


def test_a_bare_ampersand_loses_nothing():
    entries = "".join(f"<url><loc>{loc}</loc></url>" for loc in ("/?a&b", "/?c&amp;d", "<![CDATA[/?e&f]]>"))
    links = parse_sitemap(RawPage(A, f"<urlset>{entries}</urlset>".encode())).links
    assert [link.url for link in links] == [f"{A}/?a&b", f"{A}/?c&d", f"{A}/?e&f"]


def test_a_queued_sitemap_survives_a_new_phrase_and_may_turn_out_a_page(run, db):
    web = site({"/x": html("Start"), "/": html("Home", BIRDS, ["/leaf"]), "/leaf": html("Leaf")})
    web.stage(f"{A}/robots.txt", hazards.answer("Sitemap: /sitemap.xml"))
    web.stage(f"{A}/sitemap.xml", hazards.redirect("/"))
    run(seeds=f"{A}/x", transport=web, max_pages=1)
    run("trains", seeds=f"{A}/x", transport=web)
    assert stored(db).keys() == {f"{A}/x", f"{A}/", f"{A}/leaf"}


def test_a_sitemap_that_was_first_met_as_a_link_can_be_named(run):
    web = site({"/": html("Home", BIRDS, ["/map.xml"])} | unlinked(1))
    web.stage(f"{A}/map.xml", hazards.sitemap(unlinked(1)))
    run(transport=web)
    assert run(transport=web, sitemaps=f"{A}/map.xml")[1].pages == 4
