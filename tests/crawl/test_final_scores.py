import asyncio

import pytest

from helpers import BIRDS, BREAD, TRAINS, html, invoke, query, rows, site, stored, varied
from linkscent import api
from linkscent.crawl import crawler, final_scores, result_counter

A = "https://a.example"
PAGES = {f"/{n}": varied(text, n) + f'<a href="/{n // 2}">x</a>' for n, text in enumerate([BIRDS, TRAINS, BREAD] * 3)}
PAGES["/"] = html("Home", "", [(path, "Notes on birds") for path in PAGES])


@pytest.fixture
def crawl(run):
    def crawl(pages=PAGES, phrase="birds of prey", **options):
        return run(phrase, transport=site(pages), encoder=False, **options)[1]

    return crawl


def scores(db):
    return {url: page.score for url, page in stored(db).items()}


def copies(count):
    """Different texts that name one canonical URL."""
    return {f"/copy{n}": f'<link rel="canonical" href="/0">{varied(BIRDS, 20 + n)}' for n in range(count)}


def birds(page):
    return float("talons" in page.text)


def test_scores_depend_only_on_the_stored_pages_and_the_settings(crawl, db, tmp_path):
    crawl(concurrency=1)
    expected = scores(db)
    assert len(set(expected.values())) > 3
    crawl(exclude="/matches-nothing/")
    assert scores(db) == expected
    crawl(phrase="trains")
    assert scores(db) != expected
    crawl()
    assert scores(db) == expected

    other = tmp_path / "other.db"
    crawl(db=other, seeds=[f"{A}/8", f"{A}/5", A], policy="breadth", concurrency=8, max_pages=4)
    crawl(db=other, seeds=[f"{A}/8", f"{A}/5", A])
    assert scores(other) == expected


def test_a_pages_old_copy_has_no_say_after_a_refresh(crawl, db, tmp_path):
    changed = PAGES | {"/0": varied(TRAINS, 0), "/1": varied(BIRDS, 1)}
    crawl()
    assert crawl(changed, refresh=True).changed == 2
    crawl(changed, db=tmp_path / "fresh.db")
    assert scores(db) == scores(tmp_path / "fresh.db")


@pytest.mark.parametrize("how", ["stop", "cancel", "break"])
def test_a_crawl_that_is_cut_short_has_final_scores_and_the_exports_count(db, model, how):
    async def run():
        crawling = api.crawl("birds", A, db=db, model=model, encoder=False, transport=site(PAGES), concurrency=1)
        try:
            async with crawling:
                async for _ in crawling:
                    if crawling.status.pages >= 4:
                        if how == "break":
                            break
                        crawling.stop() if how == "stop" else asyncio.current_task().cancel()
        except asyncio.CancelledError:
            assert how == "cancel"
        return crawling.status

    status = asyncio.run(run())
    assert 4 <= status.pages < len(PAGES)
    assert status.on_topic == len(asyncio.run(api.read_pages(db)))
    assert asyncio.run(api.why(A, db)).score_parts


def test_a_page_that_is_being_ranked_at_ctrl_c_gets_its_score(db, model):
    async def run():
        task, loop = asyncio.current_task(), asyncio.get_running_loop()

        def interrupting(page):
            loop.call_soon_threadsafe(task.cancel)
            return 1

        options = {"model": model, "encoder": False, "relevance": interrupting}
        return [page async for page in api.crawl("birds", A, db=db, transport=site(PAGES), **options)]

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(run())
    assert scores(db) == {f"{A}/": 1}


@pytest.mark.filterwarnings("error")
def test_a_crawl_that_is_only_dropped_ends_quietly(db, model, caplog):
    async def run():
        async for _ in api.crawl("birds", A, db=db, model=model, encoder=False, transport=site(PAGES)):
            break

    asyncio.run(run())
    assert (list(scores(db)), caplog.records) == ([f"{A}/"], [])


def test_the_count_of_a_running_crawl_is_the_exports(any_db, model, monkeypatch):
    monkeypatch.setattr(result_counter, "LEAST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(result_counter, "COUNTING_SHARE", 1)
    monkeypatch.setattr(crawler, "MAX_GROUP", 0)  # as in a crawl too large to be scored when it is cut short
    pages = copies(3) | PAGES
    pages["/"] = html("Home", "", pages)
    options = {"model": model, "encoder": False, "relevance": birds, "policy": "breadth", "concurrency": 1}

    async def exported():
        return (await api.overview(any_db, limit=0)).on_topic

    async def run():
        counts = []
        async with api.crawl("birds", A, db=any_db, transport=site(pages), **options) as crawling:
            async for _ in crawling:
                if crawling.status.pages == 9:
                    break
                async with asyncio.timeout(20):
                    while crawling.status.on_topic != await exported():
                        await asyncio.sleep(0.001)
                counts.append(crawling.status.on_topic)
        assert counts == [0, 1, 1, 1, 1, 1, 1, 2]
        assert crawling.status.on_topic == await exported() == 2

    asyncio.run(run())


def test_pages_are_scored_together_again_only_after_a_change(crawl, any_db, monkeypatch):
    sizes, score = [], final_scores._score
    monkeypatch.setattr(final_scores, "_score", lambda ranker, pages: sizes.append(len(pages)) or score(ranker, pages))

    def scored(pages=PAGES, **options):
        sizes.clear()
        status = crawl(pages, db=any_db, **options)
        assert status.recent_scores == dict(query(any_db, "SELECT url, score FROM frontier WHERE score IS NOT NULL"))
        return sizes

    assert scored(max_pages=6) == [6]
    assert scored(max_pages=6, enough=9) == []
    assert scored(clear="enough") == [10]
    assert scored() == scored(refresh=True) == []
    asyncio.run(api.give_feedback(any_db, "good", [f"{A}/1"]))
    assert scored() == [10]
    assert scored(listings=True) == [10]
    assert scored({path: page for path, page in PAGES.items() if path != "/3"}, refresh=True) == [9]


def test_a_budget_raised_in_steps_gives_the_scores_and_forecast_of_one_run(run, db, tmp_path):
    web = api.GeneratedWeb("demo")

    def crawl(db, budget):
        options = {"encoder": False, "policy": "breadth", "concurrency": 1, "max_pages": budget}
        return run("planets", web.start_url, db=db, transport=web.transport(), **options)[1]

    at_once, (*_, in_steps) = crawl(tmp_path / "once.db", 20), [crawl(db, budget) for budget in (3, 11, 20)]
    assert scores(db) == scores(tmp_path / "once.db")
    assert (in_steps.on_topic, in_steps.forecast) == (at_once.on_topic, at_once.forecast)
    assert at_once.forecast.requests == 20


def test_enough_counts_what_export_writes(crawl, any_db):
    pages = copies(4) | PAGES
    pages["/"] = html("Home", "", pages)
    options = {"db": any_db, "enough": 3, "policy": "breadth", "concurrency": 1}
    status = crawl(pages, relevance=birds, **options)
    assert (status.stop, status.on_topic, len(asyncio.run(api.read_pages(any_db)))) == (api.Stop.ENOUGH, 3, 3)
    assert crawl(pages, relevance=birds, **options).requests == status.requests


def test_every_count_is_that_of_the_export(crawl, db):
    pages = PAGES | copies(2) | {"/print": PAGES["/3"]}
    pages["/"] = html("Home", "", pages)

    def counts(**options):
        status, overview = crawl(pages, relevance=birds, **options), asyncio.run(api.overview(db))
        return {status.on_topic, overview.on_topic, overview.curve[-1][1], len(asyncio.run(api.read_pages(db)))}

    assert counts() == {3}
    assert counts(phrase="raptors") == {3}
    asyncio.run(api.give_feedback(db, "good", [f"{A}/1", f"{A}/2"]))
    asyncio.run(api.give_feedback(db, "bad", [f"{A}/6"]))
    assert counts(phrase="raptors", refresh=True, max_pages=2) == {4}


def test_only_a_bounded_group_of_pages_is_in_memory(crawl, monkeypatch):
    sizes, score = [], final_scores._score
    monkeypatch.setattr(final_scores, "MAX_GROUP", 4)
    monkeypatch.setattr(final_scores, "_score", lambda ranker, pages: sizes.append(len(pages)) or score(ranker, pages))
    crawl()
    assert sizes == [4, 4, 2]


def test_a_listing_is_a_result_only_on_request_and_why_says_so(crawl, db, tmp_path):
    def is_left_out():
        return "It only lists other pages" in invoke("why", A, "--db", db).stdout

    status, before = crawl(), scores(db)[f"{A}/"]
    [why] = rows("why", f"{A}/0", "--db", db)
    assert why["threshold"] == status.threshold
    assert why["relevance"]["score"] == pytest.approx(1 / (1 + 2.718 ** -sum(why["score_parts"].values())), abs=0.01)
    assert is_left_out()
    crawl(listings=True)
    crawl()
    assert not is_left_out()
    assert scores(db)[f"{A}/"] > before
    (tmp_path / "tag.html").write_text(html("Birds", "", [(f"{A}/{n}", f"Owls of valley {n}") for n in range(4)]))
    crawl(listings=False, like=tmp_path / "tag.html")
    assert not is_left_out()
