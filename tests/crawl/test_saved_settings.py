"""A later run goes on with a crawl's settings, and says which of them it can't have kept."""

import asyncio
from itertools import pairwise

import pytest

from helpers import BIRDS, fan, html, invoke, linkscent, site, stored, varied
from linkscent import api
from linkscent.api import SettingsError
from linkscent.core.settings import CrawlSettings

A = "https://a.example/"


def settings(db, *arguments, **options):
    return asyncio.run(api.crawl(*arguments, db=db, **options).check())


@pytest.fixture
def first(db, serve, tmp_path):
    """A crawl with no option at its default."""
    (tmp_path / "liked.html").write_text(varied(BIRDS, 0))
    server = serve(fan(3))
    options = {
        "seeds": [server.url + "/"],
        "sitemaps": [server.url + "/map"],
        "max_pages": 1,
        "policy": "mdp",
        "like": [str(tmp_path / "liked.html")],
        "delay": 0.01,
        "same_site": True,
        "include": ["/"],
        "exclude": ["x"],
        "max_depth": 0,
        "max_per_host": 9,
        "allow_private": True,
        "concurrency": 1,
        "lease": 9,
        "encoder": False,
        "enough": 9,
        "max_minutes": 9,
        "patience": 9,
        "contact": "me@a.example",
    }

    async def run():
        async for _ in api.crawl("birds", db=db, **options):
            pass

    asyncio.run(run())
    return CrawlSettings(phrase="birds", **options)


def test_every_option_is_kept_overridden_and_cleared(db, first):
    assert dict(settings(db)) == dict(settings(db, "BIRDS")) | {"phrase": "birds"} == dict(first)
    changed = settings(db, delay=7, exclude=[], same_site=False)
    assert dict(changed) == dict(first) | {"delay": 7, "exclude": (), "same_site": False}
    for name in first.model_fields_set - {"phrase"}:
        cleared = settings(db, clear=name.replace("_", "-"))
        assert dict(cleared) == dict(first) | {name: getattr(CrawlSettings(), name)}
    assert dict(settings(db, seeds=A, clear="all")) == dict(CrawlSettings(phrase="birds", seeds=A))
    with pytest.raises(SettingsError, match=r"same-site.*not 'sme_site'"):
        settings(db, clear="sme-site")


def test_a_new_phrase_keeps_the_scope_unless_it_starts_elsewhere(db, first):
    assert dict(settings(db, "trains")) == dict(first) | {"phrase": "trains", "like": ()}
    assert dict(settings(db, "trains", A)) == dict(CrawlSettings(phrase="trains", seeds=A))


def test_each_phrase_has_its_own_and_the_latest_goes_on(run, db):
    web = site(fan(9))
    run("birds", transport=web, max_pages=2, exclude="/1")
    run("trains", transport=web, max_pages=3, clear="exclude")
    assert (settings(db, transport=web).phrase, settings(db, transport=web).exclude) == ("trains", ())
    birds = settings(db, "birds", transport=web)
    assert (birds.max_pages, birds.exclude) == (2, ("/1",))


def test_the_database_alone_is_enough_from_any_folder(serve, tmp_path):
    other = serve(fan(0), "127.0.0.2")
    server = serve(fan(3) | {"/": html("Home", BIRDS, [other.url, "/0", "/1", "/2"])})
    (tmp_path / "seeds.txt").write_text(server.url)
    options = ["--same-site", "--allow-private", "--delay", 0.2, "--no-encoder", "--header", "Accept-Language: de"]
    linkscent("crawl", "birds", "--seeds-file", "seeds.txt", "--max-pages", 1, *options, cwd=tmp_path)
    (tmp_path / "seeds.txt").unlink()
    server.log.clear()
    done = invoke("crawl", "--db", tmp_path / "linkscent.db", "--max-pages", 9)
    assert (sorted(server.paths), other.log) == (["/0", "/1", "/2"], [])
    assert min(later[0] - earlier[0] for earlier, later in pairwise(server.log)) >= 0.2
    assert {headers["Accept-Language"] for *_, headers in server.log} == {"de"}
    assert f"As in the last run: birds --seed {server.url}/ --delay 0.2 --same-site" in done.stderr


def test_a_secret_is_asked_for_again_and_never_stored(run, db, serve):
    server = serve(fan(3))
    run(seeds=server.url.replace("//", "//ann:s3cret@"), headers="X-Key: s3cret", max_pages=1)
    with pytest.raises(SettingsError, match=f"X-Key for {server.url} and the header Authorization .*--clear header"):
        run(seeds=None, max_pages=2)
    with pytest.raises(SettingsError, match="run with the header Authorization"):
        run(seeds=server.url, headers="x-key: s3cret", max_pages=2)
    assert (len(server.paths), b"s3cret" in db.read_bytes()) == (1, False)
    run(seeds=None, max_pages=2, clear="header")
    run(seeds=None, max_pages=3)
    assert [headers["X-Key"] for _, path, headers in server.log if path != "/robots.txt"] == ["s3cret", None, None]


def test_a_proxy_is_never_bypassed(run, db, serve):
    server = serve(fan(3))
    proxy = serve({server.url + path: body for path, body in fan(3).items()})
    run(seeds=server.url, proxy=proxy.url, max_pages=1)
    run(seeds=None, max_pages=2)
    run(seeds=None, proxy=proxy.url.replace("//", "//ann:s3cret@"), max_pages=3)
    with pytest.raises(SettingsError, match=f"the proxy {proxy.url} with a login.*--clear proxy"):
        run(seeds=None, max_pages=4)
    assert (len(stored(db)), server.log, b"s3cret" in db.read_bytes()) == (3, [], False)


def test_a_crawl_of_a_mock_web_stays_off_the_network(run, db, tmp_path):
    invoke("crawl", "planets", "--mock", "demo", "--max-pages", 2, "--no-encoder", "--db", db)
    assert "4 requests: 4 pages" in invoke("crawl", "--max-pages", 4, "--db", db).stderr
    assert settings(db, clear="mock").delay == 1
    run(transport=site(fan(3)), db=tmp_path / "other.db", max_pages=1)
    with pytest.raises(SettingsError, match="a transport in place of the network"):
        settings(tmp_path / "other.db")


def test_an_edited_policy_function_ranks_the_queue_afresh(run, db):
    web = site(fan(4))
    run(transport=web, max_pages=1, policy=lambda link: link.url.endswith("1"))
    run(transport=web, max_pages=2, policy=lambda link: link.url.endswith("3"))
    assert web.requests == [A, f"{A}3"]
    with pytest.raises(SettingsError, match=r"a policy function.*--clear policy"):
        run(transport=web, max_pages=3)


def test_clearing_also_undoes_the_settings_file(db, first):
    assert settings(db, config="site").max_pages == 1000
    assert settings(db, config="site", clear="max-pages").max_pages == 100


def test_what_is_missing_is_named(db, first, tmp_path):
    with pytest.raises(SettingsError, match="holds no crawl to go on with"):
        settings(tmp_path / "typo.db")
    assert not (tmp_path / "typo.db").exists()
    (tmp_path / "liked.html").unlink()
    with pytest.raises(SettingsError, match=r"liked.html is no longer there. Give --like again, or --clear like"):
        settings(db)
