import math
import re

import pytest

from helpers import invoke
from linkscent.crawl.forecast import forecast


def estimate(gains, waiting=(7,) * 100, priority=7, new_links=3):
    return forecast(gains, [priority] * len(gains), [new_links] * len(gains), waiting)


def test_the_latest_requests_decide():
    assert estimate([1] * 5) is None
    assert estimate([0.5] * 40) == (40, pytest.approx(20))
    assert estimate([0] * 55 + [1] * 10).pays
    assert not estimate([1] * 45 + [0] * 55, waiting=[6] * 100).pays


def test_only_links_as_good_as_the_latest_keep_the_harvest_up():
    assert estimate([0.5] * 40, [7] * 6 + [-5] * 90).pages == pytest.approx(3)
    assert estimate([0.5] * 40, [20] * 90).pages == pytest.approx(40)
    assert estimate([0.5] * 40, [-5] * 90, priority=math.nan).pages == pytest.approx(20)


@pytest.mark.parametrize(("new_links", "pages"), [(0, 2), (0.5, 4), (1, 20), (math.inf, 20)])
def test_a_short_queue_lasts_as_long_as_pages_refill_it(new_links, pages):
    assert estimate([0.5] * 40, [7] * 4, new_links=new_links).pages == pytest.approx(pages)


def test_the_end_of_a_topic_is_seen_coming(db):
    options = ["planets", "--db", db, "--mock", "demo", "--no-encoder", "--concurrency", 1]
    shown = invoke("crawl", *options, "--max-pages", 120).stderr
    # The web has about 5 more. The latest requests' harvest alone would promise over 40.
    assert int(re.search(r"would find about (\d+) more", shown)[1]) < 25


@pytest.mark.parametrize(("score", "sentence"), [(1, "about 15 more on topic."), (0, "next to nothing more")])
def test_a_larger_budget_is_advised_only_where_it_would_pay(db, tmp_path, score, sentence):
    (tmp_path / "judge.py").write_text(f"def score(page): return {score}")
    options = ["--mock", "demo", "--max-pages", 15, "--no-encoder", "--relevance", f"{tmp_path}/judge.py:score"]
    shown = invoke("crawl", "planets or moons", "--db", db, *options).stderr
    assert 'Looking for pages about "planets" or "moons".' in shown
    assert f"Another 15 requests would find {sentence}" in shown
    assert ("--max-pages 30" in shown) == bool(score)
