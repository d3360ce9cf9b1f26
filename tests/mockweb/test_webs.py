from collections import Counter

import pytest

from helpers import BIRDS, html, write_jsonl
from linkscent.api import GeneratedWeb, MockWeb, SettingsError
from linkscent.core.data_paths import bundled
from linkscent.core.urls import host_of
from linkscent.parse.document import parse


def test_a_seed_fixes_the_web():
    one, same, other = (list(GeneratedWeb("demo", seed)) for seed in (1, 1, 2))
    assert one == same != other


def test_links_follow_the_specification_and_all_lead_somewhere():
    web = GeneratedWeb("bridges")
    documents = [parse(page) for page in web]
    links = [(page.url, link.url) for page in documents for link in page.links if link.start is not None]
    flows = Counter((web.topic_of(source), web.topic_of(target)) for source, target in links)
    assert {source for source, target in flows if target == "volcanoes"} == {"mountains", "volcanoes"}
    assert flows["town", "shipping"] / sum(n for (source, _), n in flows.items() if source == "town") == pytest.approx(
        0.1, abs=0.03
    )
    assert {target for _, target in links} <= {page.url for page in documents}
    assert len({host_of(page.url) for page in documents}) == web.spec.hosts
    assert len(documents[0].links) > 2 * len(documents[10].links), "the first pages are hubs"


def test_a_replayed_web_is_crawled_like_the_one_it_was_saved_from(run, tmp_path):
    web = GeneratedWeb("demo")
    live, replayed = web.transport(), MockWeb.replay(write_jsonl(tmp_path / "web.jsonl", web))
    for name, transport in (("live", live), ("replayed", replayed)):
        run("stars", web.start_url, transport=transport, db=tmp_path / name, max_pages=15, concurrency=1)
    assert len(live.requests) == 15
    assert live.requests == replayed.requests


def test_a_folder_is_replayed_as_a_site_and_outside_links_cost_nothing(run, tmp_path):
    (tmp_path / "index.html").write_text(html("Home", BIRDS, ["https://outside.example/", "/owls.md"]))
    (tmp_path / "owls.md").write_text("# Owls")
    pages, ended = run(seeds="site.example", transport=MockWeb.replay(tmp_path))
    assert ([page.title for page in pages], ended.requests) == (["Home", "Owls"], 2)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('target = "volcanoes"', 'target = "x"', "no topic 'x'"), ("shipping = 0.1 ", "shipping = 0.9 ", "more than 1")],
)
def test_a_bad_specification_is_explained(tmp_path, old, new, cause):
    (tmp_path / "web.toml").write_text((bundled("mock_web") / "bridges.toml").read_text().replace(old, new))
    with pytest.raises(SettingsError, match=cause):
        GeneratedWeb(tmp_path / "web.toml")
