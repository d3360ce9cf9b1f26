import random

import pytest

from linkscent.core.records import MARKDOWN, PLAIN, RawPage
from linkscent.parse import article_blocks, main_content
from linkscent.parse.article import read_article
from linkscent.parse.blocks import block_hash
from linkscent.parse.html import parse_html

URL = "https://a.example/owls"
WORDS = "barn owl vole meadow winter night hunts over the and quiet farm nest young feeds in of a long".split()  # noqa: SIM905


def sentence(seed, words=40):
    return " ".join(random.Random(seed).choices(WORDS, k=words)).capitalize() + "."


PARAGRAPHS = [sentence(number) for number in range(4)]
BODY = "".join(f"<p>{text}</p>" for text in PARAGRAPHS)
STORY = "\n\n".join(["Owls", *PARAGRAPHS])
OTHER = sentence("other")
NOTICE = "We and our partners store cookies on your device."


def article(html, repeated=(), kind="text/html"):
    return read_article(RawPage(URL, html.encode(), kind), set(map(block_hash, repeated)))


def quick(html):
    return parse_html(html, URL).text


def post(inside="", after=""):
    return f'<div class="page"><div class="post"><h1>Owls</h1>{BODY}{inside}</div>{after}</div>'


def teasers(count=4, name="card"):
    return "".join(
        f'<div class="{name}"><h3><a href="/{at}">Story {at} of the week</a></h3><p>{sentence(-at - 9, 12)}</p></div>'
        for at in range(count)
    )


@pytest.mark.parametrize(
    "html",
    [
        post('<div class="shareBar"><a href="/x">Post</a> this story to your friends</div>'),
        post(f'<div id="comments"><h2>Replies</h2><div class="comment"><p>{OTHER}</p><pre>x = 1</pre></div></div>'),
        post(f'<div class="newsletter-box"><p>{OTHER}</p></div>'),
        post(f'<h2>Read on</h2><div class="related">{teasers()}</div>'),
        post('<p><a href="/next">Ten owls that you must see this winter</a></p>'),
        post(after=f'<div class="x1">{teasers()}</div>'),
        post(after=f'<div class="fixed bottom-0">{NOTICE}<button>Accept</button></div>'),
        post(f'<div itemscope style="display: none"><div itemprop="articleBody">{BODY}</div></div>'),
    ],
)
def test_what_is_not_the_article_is_left_out_of_the_text_and_the_tree(html):
    found = article(html)
    assert found.text == STORY
    assert found.tree.body.text(separator="\n\n") == STORY


@pytest.mark.parametrize(
    "part",
    [
        "<table><tr><th>Name<th>Size<tr><td><a href=a>barn_owl</a><td></table>",
        '<pre><span class="comment"># share the nest</span></pre><ul><li><a href="/api">Reference</a></ul>',
        f'<section id="comments"><h2>Comments</h2><p>{OTHER}</p><pre># one</pre></section>',
        f'<div id="subscribe"><h2>subscribe()</h2><p>{OTHER}</p><pre>subscribe(owl)</pre></div>',
        f'<aside class="footnote"><p>{OTHER}</p></aside>',
        f'<div class="sidebar"><p>{OTHER}</p><pre>owl --help</pre></div>',
        f'<div class="social-embed"><blockquote><p>{OTHER}</p></blockquote></div>',
        "<table><tr><td>Wood<td>Oak<tr><td>Width<td>40 cm</table>",
        f'<p><a href="https://b.example/data">https://b.example/data</a><p>{OTHER}',
        "<dl><dt>limit<dd>How many.</dl>",
    ],
)
def test_an_article_keeps_its_tables_code_and_notes(part):
    assert article(post(part, teasers())).text == f"{STORY}\n\n{quick(f'<article>{part}')}"


def test_paragraphs_that_are_divs_are_kept():
    parts = (
        f'<div class="section"><div class="para">{text}</div><pre>owl {text[:9]}</pre></div>' for text in PARAGRAPHS
    )
    html = "".join(parts)
    assert article(html).text == quick(html)


@pytest.mark.parametrize(
    "html",
    [
        '<p class="note">Gone fishing.</p><a href="/">Home</a>',
        f"<h1>News</h1>{teasers(8, 'teaser')}",
        "<h1>Owls?</h1>" + "".join(f'<div class="comment"><b>Ann</b><p>{text}</p></div>' for text in PARAGRAPHS),
        '<script type="application/ld+json">{"@type": "DiscussionForumPosting"}</script>'
        + post(after=f'<div class="comment">{OTHER}</div>'),
        '<h1>Nest box</h1><form class="cart"><div class="price">$25</div></form><table><tr><td>Wood<td>Oak</table>',
        f'<h1>Guides</h1><p class="intro">{OTHER}</p><ul>{"<li><a href=a>How to build a nest box</a>" * 30}</ul>',
        f"<h1>Ann</h1>{BODY}<h2>Courses</h2><ul><li><a href=a>Compilers</a></ul>",
        '<meta name="generator" content="Docutils">' + post('<ul class="related"><li><a href=a>Voles</a></ul>'),
    ],
    ids=["short", "listing", "forum", "declared forum", "product", "index", "hand-written", "manual"],
)
def test_a_page_that_is_not_an_article_keeps_its_text(html):
    assert article(html).text == quick(html)


def test_a_headline_apart_from_the_article_is_kept_unless_the_title_has_it():
    html = f'<div><h1>Owls</h1><ul><li><a href="/a">Birds of the valley</a></ul></div><div class="text">{BODY}</div>'
    assert article(f"<title>Valley news</title>{html}").text == STORY
    assert article(f"<title>Owls | Valley news</title>{html}").text == "\n\n".join(PARAGRAPHS)


def test_the_articles_pictures_stay_and_others_go():
    figure = '<figure><img src="owl.jpg"><figcaption>Photo: Ann</figcaption></figure><p><img src="vole.jpg"></p>'
    found = article(f'<img src="logo.png">{post(figure + f"<p>{OTHER}", teasers())}')
    assert [image.attrs["src"] for image in found.tree.css("img")] == ["owl.jpg", "vole.jpg"]
    assert found.text == f"{STORY}\n\n{OTHER}"


@pytest.mark.parametrize("box", ['<div class="share">Share</div>', "<nav>Menu</nav>"])
def test_the_texts_beside_a_dropped_block_stay_apart(box):
    assert article(f'<div class="note">Owls{box}Voles</div>').text == "Owls\n\nVoles"


def test_notes_and_plain_text_lose_nothing():
    note = f'{PARAGRAPHS[0]}\n\n<div class="share">Share</div>\n\n<nav>Menu</nav>'
    assert article(note, ["Menu"], MARKDOWN).text == f"{PARAGRAPHS[0]}\n\nShare\n\nMenu"
    assert article("Owls", kind=PLAIN) is None


@pytest.mark.parametrize(
    "html", ["<div class=a>" * 300 + BODY, BODY + "<p class=a>" + "<b>x</b>" * 300], ids=["deep", "wide"]
)
def test_a_huge_page_is_read_without_the_library(html, monkeypatch):
    monkeypatch.setattr(article_blocks, "MAX_ELEMENTS", 305)
    monkeypatch.setattr("trafilatura.extract", None)
    assert article(html + "<p>End<p>Fin").text == quick(html + "<p>End<p>Fin")


@pytest.mark.parametrize(
    ("html", "lost"),
    [
        ("<p>{0}<h1>Owls</h1>{1}<h2>About</h2><p>{0}", 3),
        ("<h1>Owls</h1>{1}<p>{0}</p>{1}", 0),
        ("<h1>Owls</h1><p>{0}</p>{1}", 0),  # other pages quote its first paragraph
        ("{1}<pre>{0}</pre><dl><dd>{0}</dl><table><th>{0}</table><p><code>{0}</code>", 0),
        ("{1}<h2>About</h2><p>Its own", 0),
        ("{1}<h2>About</h2><p>None", 0),
        ("<h1>Owls</h1><p>{0}", 0),
        ("{1}" + "<p>{0}" * 9, 0),  # most of the page, as for a product's variants
    ],
)
def test_what_a_site_repeats_is_dropped_only_around_the_pages_own_prose(html, lost):
    html = html.format(OTHER, BODY)
    assert article(html, [OTHER, "About", "None"]).text == (STORY if lost else quick(html))


def test_line_numbers_and_copy_buttons_are_not_text():
    code = '<td class="gutter"><pre>1\n2</pre><td><button>Copy</button><pre>fly()\n  land()</pre>'
    assert article(f"<p>{OTHER}<table><tr>{code}</table>").text == f"{OTHER}\n\nfly()\n  land()"


@pytest.mark.parametrize("block", ["<aside><p>Owl</p>", "<div class=sidebar>Owl ", "<footer><h1>Owl</h1>"])
def test_deep_nesting_is_judged_only_so_far(block, monkeypatch):
    judged, judge = [], main_content._is_consent_banner
    monkeypatch.setattr(main_content, "_is_consent_banner", lambda node: judged.append(1) or judge(node))
    assert quick(f"<p>{OTHER}" + block * 1000).count("Owl") >= 1000
    assert 0 < len(judged) < 100


@pytest.mark.parametrize(
    "banner",
    [
        f'<div id="cookie-consent"><h2>Privacy</h2><p>{NOTICE * 40}</p><button>Accept</button></div>',
        f'<div class="cookieNotice">{NOTICE} <a href="/privacy">More</a></div>',
        '<section id="onetrust-banner-sdk">Wir schätzen Ihre Privatsphäre <a href="#">OK</a></section>',
        f'<div role="alertdialog">{NOTICE}</div>',
    ],
)
def test_the_quick_reading_drops_a_consent_banner(banner):
    assert quick(f"{banner}<p>{OTHER}") == OTHER


@pytest.mark.parametrize(
    "html",
    [
        '<div class="cookie-recipe">Bake the cookies <button>Print</button></div>',
        '<section id="cookie-consent"><h2>Cookie consent</h2>Bake the cookies</section>',
        '<div class="post tag-gdpr">Bake the cookies <button>Like</button></div>',
        '<div class="consent-given"><h1>Bake the cookies</h1><button>Print</button></div>',
    ],
)
def test_the_quick_reading_keeps_what_is_about_cookies(html):
    assert "Bake the cookies" in quick(f"<p>{OTHER}</p>{html}")


@pytest.mark.parametrize("layout", ["<main>{}</main><aside>{}</aside>", '<div class="a">{}</div><aside>{}</aside>'])
def test_an_article_in_an_aside_is_found(layout):
    html = layout.format(f"<h1>Owls</h1><p>{OTHER}</p>", f"<p>{'<p>'.join(PARAGRAPHS[:3])}") + "<aside>Shop</aside>"
    assert quick(html) == article(html).text == "\n\n".join(["Owls", OTHER, *PARAGRAPHS[:3]])


def test_streamed_blocks_take_the_place_of_their_fallbacks():
    html = """<main>A<!--$?--><template id="B:0"></template><!--$-->Wait<!--/$--><p>Loading</p><!--/$--><p>E</p>
    <!--$?--><template id="B:9"></template>Never sent<!--/$--></main>
    <div hidden id="S:1"><p>B</p><template id="P:2"></template><table><template id="P:3"></template></table></div>
    <div hidden id="S:2"><a href="c">C</a></div><script>$RS("S:2","P:2")</script>
    <table hidden><tbody id="S:3"><tr><td>D</table><script>$RS("S:3","P:3");$RC("B:0","S:1")</script>"""
    page = parse_html(html, URL)
    assert page.text == article(html).text == "A\n\nB\n\nC\n\nD\n\nE\n\nNever sent"
    assert [(link.anchor, link.start) for link in page.links] == [("C", 6)]


def test_any_markup_gives_some_of_its_own_words_in_order():
    names = """p div /div aside /aside h1 /h1 h2 a|href=x /a pre /pre table td th /table figure li img br main span
    div|class=share div|class=caption p|class=text div|class=comment"""
    tags = names.split()
    for seed in range(60):
        chance = random.Random(seed)
        html = "".join(
            f"<{chance.choice(tags).replace('|', ' ')}> {f'w{at} ' * chance.choice([0, 1, 40])}" for at in range(40)
        )
        words = iter(quick(html).split())
        found = article(html, [f"w{at}" for at in range(0, 40, 2)]).text.split()
        assert found
        assert all(word in words for word in found)
