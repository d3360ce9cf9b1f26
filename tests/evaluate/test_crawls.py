import asyncio
import json
import re
import sys
from xml.etree import ElementTree

import pytest

from helpers import BIRDS, BREAD, html, invoke, small_web, varied
from linkscent import api

HOSTILE = "<script>alert(1)</script> birds"
NO_ROBOTS = "<meta name=robots content=none>"  # which an evaluation of saved pages ignores


@pytest.fixture
def snapshot(tmp_path):
    """Eight pages on bread, then four on birds, with links that lead out of the snapshot in between."""
    pages = {f"loaf/{n}.html": varied(BREAD, n) for n in range(8)} | {
        f"owl/{n}.html": varied(BIRDS, n) for n in range(4)
    }
    links = [link for path in pages for link in (path, f"missing-{path}", f"https://elsewhere.example/{path}")]
    for path, body in (pages | {"index.html": html(HOSTILE.replace("<", "&lt;"), BREAD + NO_ROBOTS, links)}).items():
        (tmp_path / "site" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / path).write_text(body)
    (tmp_path / "labels.csv").write_text("".join(f"{path},{'Birds' if 'owl' in path else 'Bread'}\n" for path in pages))
    return tmp_path / "site"


def evaluate(web, **options):
    return asyncio.run(api.evaluate_crawls(web, **{"encoder": False, "max_pages": 5, "runs": 1} | options))


def test_every_policy_runs_on_a_snapshot_and_the_report_keeps_its_text_inert(snapshot):
    result = evaluate(snapshot, topics=["<script> birds owl=/owl/"], seeds=["index.html"])
    found = {policy: row["found"].value for policy, row in result.summary().items()}
    assert list(found) == ["random", "breadth", "url", "keyword", "greedy", "mdp", "default", "informed"]
    assert (found["breadth"], found["url"], found["default"], found["informed"]) == (0, 4, 4, 4)
    assert all(len(run.requests) == 5 and "missing" not in str(run.requests) for run in result.runs)
    page = api.html_report(result)
    assert not re.search("<script|src=|href=|url\\(", page)
    pictures = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]
    assert "<th>Topic</th>" in page
    assert len(pictures[0].findall(".//polyline")) == 8
    assert pictures[1].find("circle/title").text == f"1. {HOSTILE}"
    assert len(pictures[1].findall("circle[@class='hit']")) == 4


def test_runs_repeat_exactly_and_another_seed_differs(tmp_path):
    web = small_web("bridges", 15, tmp_path / "web.toml")
    first, again, other = (
        evaluate(web, policies=["random", "default"], max_pages=8, random_seed=seed).as_json() for seed in (0, 0, 1)
    )
    assert first == again
    assert first["runs"][0]["requests"] != other["runs"][0]["requests"]


def test_leaving_a_source_out_changes_the_crawl(tmp_path):
    result = evaluate(small_web("demo", 25, tmp_path / "web.toml"), ablate=True, max_pages=15)
    assert [run.policy for run in result.runs][:2] == ["default", "without words"]
    assert len(result.runs) == 8  # with no encoder, it isn't left out
    changed = {run.policy.removeprefix("without ") for run in result.runs if run.requests != result.runs[0].requests}
    assert changed >= {"pretrained", "adapted", "either model", "neighbours", "exploration"}


def test_a_saved_robots_file_hides_no_page(snapshot):
    (snapshot / "robots.txt").write_text("User-agent: *\nDisallow: /\n")
    assert evaluate(snapshot, topics=["owl"], seeds=["index.html"], policies=["url"]).runs[0].found == 4


def test_the_command_takes_a_policy_from_a_file_and_topics_from_the_labels(snapshot, monkeypatch):
    monkeypatch.chdir(folder := snapshot.parent)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (folder / "beside.py").write_text("WORD = 'owl'")
    (folder / "mine.py").write_text("from beside import WORD\ndef owls(link):\n    return WORD in link.url\n")
    options = (
        "--labels labels.csv --policy mine.py:owls --runs 1 --max-pages 4 --no-encoder --format jsonl --report r.html"
    )
    done = invoke("eval", "crawl", "site", *options.split())
    assert [(run["policy"], run["phrase"], run["found"]) for run in json.loads(done.stdout)["runs"]] == [
        ("owls", "bread", 0),
        ("owls", "birds", 3),
    ]
    assert "owls 1.5" in (folder / "r.html").read_text("utf-8")
    with pytest.raises(api.SettingsError, match="didn't write it"):
        invoke("eval", "crawl", "--report", "site/index.html")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "which pages are on topic"),
        ({"topics": ["trains"]}, "No page's label matches"),
        ({"topics": ["owls=("]}, "not a regular expression"),
        ({"topics": ["owls=a{99999999999}"]}, "not a regular expression"),
        ({"topics": ["owls=owl", "owls=loaf"]}, "two patterns"),
        ({"topics": ["the=owl"]}, "stop words"),
        ({"topics": ["owl"], "seeds": ["nowhere.html"]}, "has no page"),
        ({"topics": ["owl"], "policies": ["best"]}, "no policy 'best'"),
        ({"topics": ["owl"], "policies": ["absent.py:rule"]}, "no file"),
        ({"topics": ["owl"], "policies": [lambda link: 1 / 0]}, "failed on .* ZeroDivisionError"),
        ({"topics": ["owl"], "runs": 0}, "runs"),
    ],
)
def test_bad_input_names_its_cause(snapshot, options, cause):
    with pytest.raises(api.SettingsError, match=cause):
        evaluate(snapshot, **options)


def test_a_mistyped_snapshot_is_named():
    with pytest.raises(api.SettingsError, match="'sitee' is neither"):
        evaluate("sitee", topics=["owl"])


def test_policies_of_one_name_both_run_and_a_label_that_is_no_phrase_is_ignored(snapshot):
    labels = snapshot.parent / "labels.csv"
    labels.write_text(labels.read_text().replace("Bread", "other"))
    policies = [lambda link: "owl" in link.url, lambda link: "loaf" in link.url, "url", "URL"]
    runs = evaluate(snapshot, labels=labels, seeds=["index.html"], policies=policies).runs
    assert [(run.policy, run.found) for run in runs] == [("<lambda>", 4), ("<lambda> 2", 0), ("url", 0)]
