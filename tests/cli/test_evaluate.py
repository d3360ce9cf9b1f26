import re
from pathlib import Path

import pytest

from helpers import invoke, small_web

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_the_demo_is_labelled_synthetic_and_beats_breadth_first():
    # tests/test_docs.py runs the demo, and checks that this is its output.
    readme = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    shown = readme.partition("$ linkscent demo")[2].partition("```")[0]
    focused, breadth = (int(re.search(rf"{name} +(\d+)", shown)[1]) for name in ("linkscent", "breadth-first"))
    assert "synthetic" in shown
    assert focused > 40 > 10 > breadth
    links = re.findall(r"\[([\w ]+)\]\(https://site\d.example/\d+/([\w-]+)\)", shown)
    assert links
    assert all(anchor.lower().replace(" ", "-") in page for anchor, page in links)


def test_generate_train_and_crawl_a_mock_with_settings_from_a_file(tmp_path):
    generated = invoke("generate", small_web("bridges", 12, tmp_path / "small.toml"), "--random-seed", 5)
    (tmp_path / "web.jsonl").write_text(generated.stdout)
    assert "Fitted 20 factors" in invoke("train", "web.jsonl", "--out", "m", "--factors", 20).stderr
    start = generated.stderr.split()[-1]
    (tmp_path / "job.toml").write_text(f'[crawl]\nphrase = "lava"\nseeds = ["{start}"]\nmodel = "m"\nmax-pages = 5')
    crawled = invoke("crawl", "--config", "job.toml", "--mock", "small.toml", "--max-pages", 12)
    assert "budget is spent. 12 requests" in crawled.stderr
