import asyncio
from random import Random

import httpx2
import pytest

from helpers import BIRDS, BREAD, TRAINS, html, site, stored
from linkscent.api import SettingsError, SourceError, hazards, overview, read_pages, train_classifier

WORDS = f"{BIRDS} {TRAINS} {BREAD}".lower().replace(",", "").replace(".", "").split()


def recipe(number):
    """Recipes and essays share their words, and differ in kind."""
    rng = Random(number)
    items = "".join(f"<li>{rng.randrange(9)} cups {rng.choice(WORDS)}" for _ in range(6))
    method = " ".join(rng.sample(WORDS, 12))
    return f"<title>Recipe {number}</title><h2>Ingredients</h2><ul>{items}</ul><h2>Method</h2>{method}"


def essay(number):
    rng = Random(-number)
    return html(" ".join(rng.sample(WORDS, 2)), " ".join(rng.sample(WORDS, 20)))


@pytest.fixture
def web():
    pages = {f"/a/{at}": essay(at) for at in range(1, 13)} | {f"/b/{at}": recipe(at) for at in range(1, 13)}
    lists = {f"/{name}/": html("List", "", [(f"/{name}/{at}", "this one") for at in range(1, 13)]) for name in "ab"}
    elsewhere = {"https://b.example/r": recipe(50), "https://b.example/e": essay(50), "https://b.example/s": recipe(51)}
    return site(pages | lists | elsewhere | {"/": html("Home", "", ["/a/", "/b/"])})


def write(folder, make, numbers):
    folder.mkdir(parents=True)
    for number in numbers:
        (folder / f"{number}.html").write_text(make(number))
    return folder


def listed(db):
    return [page.url.split("/")[3] for page in asyncio.run(read_pages(db))]


@pytest.mark.parametrize(("count", "options"), [(1, {"encoder": False}), (4, {})])
def test_a_few_liked_files_are_enough_without_a_phrase(run, web, db, tmp_path, count, options):
    liked = write(tmp_path / "liked", recipe, range(30, 30 + count))
    _, status = run(None, like=liked, transport=web, max_pages=16, **options)
    assert set(listed(db)) == {"b"}
    assert status.on_topic == len(listed(db)) >= 10
    assert "cups" in status.notes[0]


def test_a_classifier_says_what_is_wanted(run, web, db, tmp_path):
    write(tmp_path / "kinds" / "recipe", recipe, range(30, 36))
    write(tmp_path / "kinds" / "essay", essay, range(30, 36))
    asyncio.run(train_classifier(tmp_path / "kinds", method="discriminative", out=tmp_path / "saved"))
    with pytest.raises(SettingsError, match=r"with --label\. It has essay, recipe"):
        run(None, classifier=tmp_path / "saved")
    run(None, classifier=tmp_path / "saved", label="Recipe", transport=web, max_pages=16)
    assert listed(db).count("b") >= 10 > 2 > listed(db).count("a")


def test_example_urls_are_requested_once_and_politely_within_the_budget(run, web, db):
    web.stage("https://b.example/old", lambda _: httpx2.Response(301, headers={"Location": "/r"}))
    options = {"like": ["b.example/old", "https://b.example/s"], "unlike": "b.example/e", "transport": web}
    run(None, **options, max_pages=6)
    assert {url[18:] for url in web.requests[:4]} == {"old", "r", "s", "e"}
    _, status = run(None, **options, max_pages=12)
    assert len(web.requests) == len(set(web.requests)) == status.requests == 12
    assert stored(db)["https://b.example/e"].score < 0.5 < stored(db)["https://b.example/r"].score
    assert asyncio.run(overview(db)).options["like"] == ["https://b.example/old", "https://b.example/s"]
    with pytest.raises(SettingsError, match=r"Can't get the example https://c.example/: robots.txt disallows it"):
        run(None, like="c.example", transport=web, max_pages=20)
    with pytest.raises(SettingsError, match=r"https://b.example/none: .*404"):
        run(None, like="b.example/none", transport=web, max_pages=20)
    assert len(web.requests) == 13


def test_a_liked_url_is_a_start_if_there_is_no_other(run, web):
    pages, _ = run(None, None, like="a.example/b/", transport=web, max_pages=3)
    assert [page.url[:20] for page in pages] == ["https://a.example/b/"] * 2


@pytest.mark.parametrize("name", ["typo.html", "notes/page", "./a.example", ""])
def test_a_mistyped_file_is_never_requested(run, web, db, name):
    with pytest.raises(SettingsError, match="no file or folder"):
        run(like=name, transport=web)
    assert not db.exists()


def test_an_example_with_nothing_to_learn_from_is_named(run, web, tmp_path):
    (tmp_path / "empty.html").write_text("<script>draw()</script>")
    with pytest.raises(SourceError, match=r"empty.html has no words"):
        run(like=tmp_path / "empty.html", transport=web)
    assert web.requests == []
    _, status = run(like=[tmp_path / "empty.html", write(tmp_path / "liked", recipe, [30])], transport=web, max_pages=1)
    assert "empty.html has no words to learn from, so it is left out" in status.notes[0]


def test_an_example_that_failed_is_asked_for_again_and_one_that_was_dropped_is_not(run, web):
    web.stage("https://b.example/late", lambda _: httpx2.Response(401))
    with pytest.raises(SettingsError, match="401"):
        run(None, like="b.example/late", transport=web)
    web.stage("https://b.example/late", lambda _: httpx2.Response(200, html=recipe(60)))
    options = {"like": "b.example/late", "transport": web}
    run(None, **options, max_pages=3)
    with pytest.raises(SettingsError, match="budget is spent"):
        run(None, **options, unlike="b.example/e", max_pages=3)
    run(None, **options, max_pages=5)
    assert "https://b.example/e" not in web.requests
    run(None, **options, unlike="b.example/e", max_pages=5, refresh=True)
    assert web.requests[5] == "https://b.example/e"


@pytest.mark.parametrize(
    ("options", "cause"), [({"exclude": "/b/"}, "which --exclude leaves out"), ({"max_minutes": 1e-9}, "time is up")]
)
def test_fetching_an_example_keeps_to_the_crawls_limits(run, web, options, cause):
    web.stage("https://a.example/moved", hazards.redirect("/b/1"))
    with pytest.raises(SettingsError, match=cause):
        run(None, like="https://a.example/moved", transport=web, **options)
    assert "https://a.example/b/1" not in web.requests
