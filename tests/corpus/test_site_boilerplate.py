import asyncio

import pytest

from linkscent.core.records import Document, RawPage
from linkscent.corpus.site_boilerplate import SiteBoilerplate
from linkscent.parse.blocks import block_hash
from linkscent.store import Store

FOOTER = "Written in the valley."


def own(number):
    return f"Post {number} counts the barn owls that hunt over the meadow."


def repeated(tmp_path, texts, url="https://a.example/{}".format, source=lambda _: None):
    """The blocks of the first page that count as repeated."""

    async def find():
        async with Store(tmp_path / "pages.db", write=True) as store, store.transaction():
            for number, text in enumerate(texts):
                await store.pages.put(RawPage(url(number), b""), Document(url(number), "", text), source(number))
            return await SiteBoilerplate(store).repeated(url(0), texts[0])

    hashes = asyncio.run(find())
    return [block for block in texts[0].split("\n\n") if block_hash(block) in hashes]


def posts(count):
    return [f"{own(number)}\n\n{FOOTER}" for number in range(count)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (posts(5), [FOOTER]),
        (posts(5) * 2, [FOOTER]),
        (posts(4), []),
        ([*posts(5), *map(own, range(5, 30))], []),
        ([f"{own(0)}\n\nVersion {number}" for number in range(9)], []),
        ([own(0), *(f"Tag {number}\n\n{own(0)}\n\n{own(number % 2)}" for number in range(9))], []),
    ],
    ids=["footer", "print copies", "small site", "rare", "versions", "teasers"],
)
def test_a_block_is_repeated_if_many_distinct_pages_have_it(tmp_path, texts, expected):
    assert repeated(tmp_path, texts) == expected


@pytest.mark.parametrize(("sites", "expected"), [(1, [FOOTER]), (2, [])])
@pytest.mark.parametrize("url", ["https://site{}.example/{}", "file:///site{}/{}.html"])
def test_each_origin_or_folder_is_a_site(tmp_path, url, sites, expected):
    assert repeated(tmp_path, posts(8), lambda at: url.format(at % sites, at), lambda at: f"{at % sites}") == expected
