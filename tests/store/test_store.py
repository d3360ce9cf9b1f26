"""The contract that both kinds of database keep, and what is particular to a file."""

import asyncio

import httpx2
import pytest

from helpers import BIRDS, TRAINS, html, query, site, varied
from linkscent import api
from linkscent.api import StoreError
from linkscent.core.records import Document, Heading, Link, RawPage, Request, RequestKind
from linkscent.store import Store, schema
from linkscent.store.frontier import State


def using(db, work=None, **options):
    async def run():
        async with Store(db, **options) as store:
            return work and await work(store)

    return asyncio.run(run())


def test_a_document_comes_back_whole(any_db):
    links = Link("https://b.example/", "f", "owls", 0), Link("https://c.example/", "", "Menu", None)
    document = Document("https://a.example/", "T", "owls", links, (Heading(1, "owls", "o", 0),), ("Strix",), ((0, 4),))

    async def work(store):
        for _ in range(2):
            await store.pages.put(RawPage(document.url, b""), document)
        return [found async for found in store.pages.documents([document.url, "https://no.example/"])]

    assert using(any_db, work, write=True) == [document]
    assert query(any_db, "SELECT count(*) FROM links") == [(2,)]


def test_the_frontier_hands_out_a_ready_hosts_best_url(any_db):
    low = Request("https://a.example/low", priority=0.25)
    high = Request("https://a.example/high", priority=0.75, link_features=b"features", parts=(0.75,))
    other = Request("http://b.example:81/", priority=0.5)
    seed = Request("https://a.example/seed", RequestKind.SEED, priority=-9)

    async def work(store):
        frontier = store.frontier
        await frontier.add([low, high, other])
        assert await frontier.best() == high
        assert await frontier.best(["a.example"]) == other
        assert await frontier.best(["a.example"], ["http://b.example:81"]) is None
        assert await frontier.has_better(Request("", priority=0.1), ["a.example"], [], count=2)
        assert not await frontier.has_better(other, ["a.example"], [], count=2)
        await frontier.update(high.url, State.LEASED)
        await frontier.update(other.url, State.LEASED)
        await frontier.update(other.url, State.FETCHED)
        await frontier.add([other])
        assert await frontier.best() == low
        await store.revisits.reopen()
        assert await frontier.best() == high
        await frontier.add([seed])
        assert (await frontier.best(), await frontier.worst("https://a.example")) == (seed, low)

    using(any_db, work, write=True)


@pytest.mark.parametrize("write", [False, True])
@pytest.mark.parametrize("kind", ["text", "sqlite"])
def test_a_file_that_is_not_ours_is_left_untouched(db, kind, write):
    if kind == "text":
        db.write_text("my thesis " * 100)
    else:
        query(db, "CREATE TABLE pages (mine)")
    before = db.read_bytes()
    with pytest.raises(StoreError, match="not a linkscent database"):
        using(db, write=write)
    assert (db.read_bytes(), list(db.parent.iterdir())) == (before, [db])


def test_reading_creates_nothing(db):
    with pytest.raises(StoreError, match="no database"):
        using(db)
    assert not db.exists()


def test_a_cut_file_is_reported(db):
    using(db, write=True)
    db.write_bytes(db.read_bytes()[:5000])
    with pytest.raises(StoreError, match="malformed"):
        using(db, lambda store: store.pages.urls())


def test_one_writer_at_a_time_while_readers_go_on(any_db):
    async def work(_):
        with pytest.raises(StoreError, match="Another linkscent"):
            await Store(any_db, write=True).__aenter__()
        async with Store(any_db) as reader:
            return await reader.pages.urls()

    assert using(any_db, work, write=True) == []


def test_formats_migrate_forward_all_or_nothing_and_never_back(any_db, monkeypatch):
    using(any_db, lambda store: store.models.save("factors", {"kept": b"1"}), write=True)
    current, add_table = schema.MIGRATIONS, "CREATE TABLE later (x TEXT)"
    monkeypatch.setattr(schema, "MIGRATIONS", current | {99: (add_table, "not SQL")})
    with pytest.raises(StoreError):
        using(any_db)
    monkeypatch.setattr(schema, "MIGRATIONS", current | {99: (add_table,)})
    assert using(any_db, lambda store: store.models.load("factors")) == {"kept": b"1"}
    monkeypatch.setattr(schema, "MIGRATIONS", current)
    with pytest.raises(StoreError, match="newer linkscent"):
        using(any_db)


def test_a_failed_transaction_leaves_nothing(any_db):
    async def work(store):
        with pytest.raises(ZeroDivisionError):  # noqa: PT012
            async with store.transaction():
                await store.models.save("factors", {"half": b"1"})
                _ = 1 / 0
        return await store.models.load("factors")

    assert using(any_db, work, write=True) == {}


def test_a_crawl_and_all_that_follows_it(run, any_db):
    """It reaches every part of the store."""
    pages = {f"/{at}": varied(text, at) + "<a href=/gone>x</a>" for at, text in enumerate([BIRDS] * 5 + [TRAINS] * 3)}
    hidden = '<meta name="robots" content="noindex"><a href="/Z">z</a>'
    web = site(
        pages | {"/": html("Home", "", [*pages, "/old", "/list"]), "/list": hidden, "/Z": html("Barn owl", BIRDS)}
    )
    web.stage("https://a.example/old", lambda _: httpx2.Response(301, headers={"Location": "/0"}))
    run(db=any_db, transport=web, max_pages=5, max_per_host=50)
    asyncio.run(api.give_feedback(any_db, "bad", "a.example/"))
    _, status = run(db=any_db, transport=web)
    assert (status.requests, len(set(web.requests)), status.pages, status.stop) == (13, 13, 10, api.Stop.FRONTIER)
    assert run(db=any_db, transport=web, refresh=True)[1].unchanged == 10

    async def ask():
        listed, collection = [page.url for page in await api.read_pages(any_db)], api.Collection(any_db)
        assert ("https://a.example/" in listed, "https://a.example/Z" in listed) == (False, True)
        assert [step.url[17:] for step in (await api.why("a.example/Z", any_db)).path] == ["/", "/list", "/Z"]
        assert (await api.overview(any_db)).pages == 10
        assert [hit.title for hit in await collection.search('"barn owl"')] == ["Barn owl"]
        assert len(await collection.topics(count=2)) == 2
        await api.index([], any_db)
        assert (await api.load_model(any_db)).facts["pages"] == 10
        assert (await api.load_linker(any_db)).suggest(api.Draft("A barn owl hunts."))[0].url == "https://a.example/Z"

    asyncio.run(ask())


def test_an_origins_pages_leave_out_those_of_a_longer_host_name(any_db):
    others = ["https://a.example.org/", "https://a.example-b.org/", "https://a.example0.org/", "https://a.example:81/"]

    async def work(store):
        found = []
        for url in [*others, "https://a.example/"]:
            await store.pages.put(RawPage(url, b""), Document(url, "T", "owls"))
            found.append(await store.outages.has_pages("https://a.example", but=[]))
        return found

    assert using(any_db, work, write=True) == [False, False, False, False, True]
