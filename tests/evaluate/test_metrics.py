import pytest

from linkscent.evaluate.metrics import MEASURES, estimate, ratio
from linkscent.evaluate.runs import CrawlRun


def test_each_measure_pools_its_runs():
    runs = [
        CrawlRun("p", "a", (), 10, list("wxyz"), [False, False, True, True], [True, False], []),
        CrawlRun("p", "a", (), 10, list("wxyz"), [False] * 4, [], []),
    ]
    assert {name: estimate(runs, measure).value for name, measure in MEASURES.items()} == {
        "found": 1,
        "harvest_rate": 0.25,
        "recall": 0.1,
        "first_hit": 4,
        "export_precision": 0.5,
        "export_recall": 0.5,
    }


def test_an_interval_is_students():
    measured = ratio([(value, 1) for value in (8, 10, 12)])
    assert (measured.low, measured.value, measured.high) == pytest.approx((5.032, 10, 14.968), abs=1e-3)
    assert (ratio([(3, 1)]).low, ratio([(0, 0), (0, 0)]).value) == (None, None)


def test_with_several_topics_each_topic_is_one_observation():
    def run(phrase, found):
        return CrawlRun("p", phrase, (), 10, ["url"] * 100, [True] * found + [False] * (100 - found), [], [])

    runs = [run("a", 40), run("a", 44), run("b", 50), run("b", 42)]
    assert estimate(runs, MEASURES["found"]) == ratio([(84, 2), (92, 2)], 100)
