import httpx2
import pytest

from helpers import BIRDS, html, site, stored, varied
from linkscent.core.records import SITEMAP_ANCHOR, RawPage
from linkscent.parse.document import parse
from linkscent.parse.sitemaps import is_listing, parse_sitemap

A = "https://a.example"
NEXT = '<atom:link rel="self" href="/feed"/><atom:link rel="next" href="/feed?p=2"/>'


def rss(*items, head=""):
    return f"<rss version='2.0'><channel><link>{A}/</link>{head}{''.join(f'<item>{it}</item>' for it in items)}"


FEEDS = {
    "rss": rss("<media:title>Photo</media:title><title>Owls &amp; <![CDATA[<b>鷹</b>]]></title><link> /1 </link>"),
    "sloppy": "\n<?xml version='1.0'?><!-- a -->" + rss(f"<title>Owls&nbsp;& 鷹\x08</title><guid>{A}/1</guid>"),
    "rdf": """<rdf:RDF xmlns:rdf="r" xmlns="http://purl.org/rss/1.0/"><channel><link>/</link></channel>
        <item><title>Owls &amp; 鷹</title><link>/1</link></item></rdf:RDF>""",
    "atom": """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/"><link href="/"/><entry>
        <title type="html">Owls &amp;amp; 鷹</title><link rel="replies" href="/c"/><link href="1"/></entry></feed>""",
    "json": '{"version": "https://jsonfeed.org/version/1.1", "items": [7, {"url": "/1", "title": "Owls & 鷹"}]}',
}
BODIES = {name: text.encode() for name, text in FEEDS.items()} | {
    "utf-16": FEEDS["rss"].encode("utf-16"),
    "shift_jis": f"<?xml version='1.0' encoding='Shift_JIS'?>{FEEDS['rss']}".encode("shift_jis"),
}


@pytest.mark.parametrize("name", BODIES)
def test_feeds_as_sites_really_write_them(name):
    links = parse_sitemap(RawPage(f"{A}/blog/feed", BODIES[name])).links
    assert is_listing(BODIES[name])
    assert [(link.url, link.anchor) for link in links] == [(f"{A}/1", "Owls & 鷹")]


def with_feed(content_type, home=""):
    web = site({"/": home or html("Home"), "/1": varied(BIRDS, 1), "/2": varied(BIRDS, 2)})
    for path, body in {"/feed": rss("<link>/1</link>", head=NEXT), "/feed?p=2": rss("<link>/2</link>")}.items():
        web.stage(A + path, lambda _, it=body: httpx2.Response(200, text=it, headers={"content-type": content_type}))
    return web


@pytest.mark.parametrize(("option", "content_type"), [("seeds", "text/html"), ("seeds", "x/y"), ("sitemaps", "x/y")])
def test_a_feed_is_a_start_whatever_its_name_and_type(run, db, option, content_type):
    status = run(**{"seeds": [], option: f"{A}/feed"}, transport=with_feed(content_type), encoder=False)[1]
    assert (stored(db).keys(), status.requests, status.problems) == ({f"{A}/1", f"{A}/2"}, 4, {})


HEAD = """<link rel="alternate" type="application/rss+xml" title="Comments Feed" href="/c">
<link rel="alternate" hreflang="de" href="/de/"><link rel="alternate" type="application/json" href="/api">
<link rel="alternate" type="application/rss+xml" hreflang="de" href="/de/feed">
<link rel="alternate" type="application/rss+xml" href="/feed"><link rel=alternate type=application/atom+xml href=/atom>
"""


@pytest.mark.parametrize(("robots", "requests"), [("all", 5), ("nofollow", 1)])
def test_one_feed_in_a_head_is_followed(run, robots, requests):
    web = with_feed("text/xml", f"{HEAD}<meta name=robots content={robots}>{html('Home', BIRDS)}")
    assert run(transport=web, encoder=False)[1].requests == requests


def test_further_pages_in_a_head_or_a_link_header():
    body = f'{HEAD}<link rel="Next" href="/2" title=\'Part "two"\'><link rel=prev href=/0>{html("Owls", "", ["/0"])}'
    header = '</a.css>; rel=preload; title="a, <b>; rel=next", </3>; rel="next last"'
    links = parse(RawPage(f"{A}/1", body.encode(), headers=(("link", header),))).links
    expected = {"/0": "more", "/2": "Part two", "/feed": SITEMAP_ANCHOR, "/3": "Owls"}
    assert [(link.url.removeprefix(A), link.anchor) for link in links] == list(expected.items())
