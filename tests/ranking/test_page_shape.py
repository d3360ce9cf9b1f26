import asyncio

import pytest

from helpers import BIRDS, BREAD, TRAINS
from linkscent import api
from linkscent.core.records import Document, Heading, RawPage
from linkscent.parse.document import parse
from linkscent.ranking.page_features import OWN_FEATURES, extract_page_features
from linkscent.ranking.page_shape import chapters, is_listing, link_share
from linkscent.ranking.query import Query
from linkscent.ranking.weights import Mode, Weights
from linkscent.text.passages import Passages


def each(template, count=6):
    return "".join(template.format(n=n, link=f'<a href="/{n}">Owls of valley {n}</a>') for n in range(count))


def document(body):
    return parse(RawPage("https://a.example/", f"<title>Owls</title><main><h1>Owls</h1>{body}</main>".encode()))


LISTINGS = {
    "tag page": each("<p>2024-05-0{n} {link}</p>"),
    "tag page of one post": each("<p>2024-05-0{n} {link}</p>", 1),
    "teasers": each(f"<h2>{{link}}</h2><p>{BIRDS}</p>"),
    "teasers without headings": each(f"<div>{{link}}</div><p>{BIRDS}</p>"),
    "archive of whole posts": each(f"<h2>{{link}}</h2><p>{BIRDS * 12}</p>") + '<p><a href="?page=2">Older</a></p>',
}
ARTICLES = {
    "related posts": f"<p>{BIRDS * 12}</p>" + each(f"<h3>{{link}}</h3><p>{BREAD * 4}</p>"),
    "glossary": "<dl>" + each(f"<dt>Term {{n}}</dt><dd>{BIRDS} See {{link}}.</dd>") + "</dl>",
    "reference": each(f'<h2><a href="/{{n}}">module{{n}}</a></h2><p>{BIRDS * 9}</p>'),
    "short note": f"<p>{BIRDS}</p><p>{each('{link}', 1)}</p>",
}


@pytest.mark.parametrize("kind", [*LISTINGS, *ARTICLES])
def test_a_listing_is_told_from_an_article(kind):
    assert is_listing(link_share(document((LISTINGS | ARTICLES)[kind]))) == (kind in LISTINGS)


@pytest.mark.parametrize("paragraphs", [50, 1500])
def test_a_long_page_has_its_chapter_and_a_passage_from_it(paragraphs):
    contents = "<p>2 Owls, hawks, eagles and talons . . . . . . . . 17</p>"
    filler, chapter = f"<p>{TRAINS}</p>" * paragraphs, f"<p>{BIRDS}</p>" * 8
    page = document(f"{contents}<h2>Trains</h2>{filler * 2}<h2>Birds</h2>{chapter}<h2>More</h2>{filler}")
    assert [it.text.count(BIRDS) for it in chapters(page) if it.title == "Birds"] == [8]
    assert Passages({"owl": 1, "hawk": 1, "talon": 1}).best(page.text) == BIRDS


@pytest.mark.parametrize("length", [9_999, 10_000, 100_000])
def test_a_long_page_without_headings_is_cut_into_parts(length):
    parts = chapters(Document("https://a.example/", "", "x" * length))
    assert sum(len(part.text) for part in parts) == (length if length >= 10_000 else 0)


@pytest.mark.parametrize(("page", "chapter", "is_used"), [(-2, 0.3, True), (-2, -0.3, False), (-0.8, 0.3, False)])
def test_a_chapter_stands_for_its_page_if_it_is_likely_on_topic_and_far_ahead(page, chapter, is_used):
    # Only the chapter opens with the word, so the two numbers are their log odds.
    table = {name: [0, 0] for name in OWN_FEATURES} | {"bias": [page] * 2, "opening_words": [chapter - page] * 2}
    query = Query("owls", asyncio.run(api.load_model(None)), weights=Weights(0.3, {str(Mode(False)): {"page": table}}))
    filler = f"{TRAINS}\n\n" * 50
    headings = Heading(2, "Birds", "", len(filler)), Heading(2, "More", "", len(filler + BIRDS * 8))
    long_page = Document("https://a.example/", "Trains", filler + BIRDS * 8 + filler, headings=headings)
    assert extract_page_features(query, [long_page])["by_chapter"].tolist() == [is_used]
