import pytest

from helpers import invoke
from linkscent.crawl.forecast import forecast


def test_the_latest_requests_decide():
    assert forecast([1] * 5) is None
    assert forecast([0.5] * 40) == (40, pytest.approx(20))
    assert forecast([0] * 55 + [1] * 10).pays
    assert not forecast([1] * 45 + [0] * 55).pays


@pytest.mark.parametrize(("score", "estimate"), [(1, "about 15 more on topic."), (0, "next to nothing more")])
def test_a_larger_budget_is_advised_only_where_it_would_pay(db, tmp_path, score, estimate):
    (tmp_path / "judge.py").write_text(f"def score(page): return {score}")
    options = ["--mock", "demo", "--max-pages", 15, "--no-encoder", "--relevance", f"{tmp_path}/judge.py:score"]
    shown = invoke("crawl", "planets or moons", "--db", db, *options).stderr
    assert 'Looking for pages about "planets" or "moons".' in shown
    assert f"Another 15 requests would find {estimate}" in shown
    assert ("--max-pages 30" in shown) == bool(score)
