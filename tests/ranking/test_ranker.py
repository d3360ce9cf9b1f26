import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import BIRDS, BREAD, TRAINS, varied
from linkscent.core.records import Document, RawPage
from linkscent.model.points import unpack
from linkscent.parse.document import parse
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking import hashes
from linkscent.ranking.group_statistics import Tallies
from linkscent.ranking.link_features import Source, best_links, from_source, pool, read_links
from linkscent.ranking.local_factors import last_fit
from linkscent.ranking.page_features import REMEMBERED_PAGES, read_lessons
from linkscent.ranking.query import Query
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.relevance import Example
from linkscent.ranking.weights import FEATURES


@pytest.fixture(scope="module")
def topic(model):
    return Query("birds", model)


def lesson_of(topic, html, url="https://a.example/"):
    return read_lessons(topic, [parse(RawPage(url, html.encode()))])


def clues_of(topic, html, url="https://a.example/"):
    document = parse(RawPage(url, html.encode()))
    links = list(best_links(document).values())
    lesson = read_lessons(topic, [document])
    return from_source(read_links(topic, [Source(document, lesson["point"][0], links)], False), 0.2, lesson["clue"], 0)


def test_evidence_that_misleads_here_loses_its_weight(topic):
    learner = Ranker(topic, without=["adapted", "neighbours"])
    for number in range(40):
        anchor, text = ("owls and birds", BREAD) if number % 2 else ("cheese", BIRDS)
        clue = clues_of(topic, f'<a href="/{number}">{anchor}</a>', f"https://h{number}.example/")
        learner.learn(lesson_of(topic, varied(text, number), f"https://h{number}.example/{number}"), clue)
        learner.revise()
    about_the_phrase = [feature.source in ("words", "pretrained") for feature in FEATURES.values()]
    gap = (learner.lessons["features"][-1] - learner.lessons["features"][-2]) * about_the_phrase
    assert gap @ learner.weights < 0.8 * gap @ learner.prior


def test_memory_is_bounded_and_can_be_recalled(topic):
    learner, blank = Ranker(topic), np.zeros(1, Ranker(topic).clue_type)
    kinds = [lesson_of(topic, varied(text, number)) for number in range(10) for text in (BIRDS, BREAD)]
    for number in range(2 * REMEMBERED_PAGES + 50):
        lesson = kinds[number % 20].copy()
        lesson["source"] = number
        learner.learn(lesson, blank)
        if number % 300 == 0:
            learner.revise()
    learner.revise()
    recalled = Ranker(topic)
    recalled.recall(learner.lessons, learner.pages)
    assert len(learner.lessons) == REMEMBERED_PAGES
    assert recalled.scores() == pytest.approx(learner.scores())
    assert learner.scores()[::2].min() > 4 * learner.scores()[1::2].max()


@pytest.mark.parametrize("html", ["", "<p>1 2 3", "<p>same words", '<a href="/x"></a>'])
def test_pages_with_next_to_nothing_give_finite_scores(topic, html):
    learner, clue = Ranker(topic), clues_of(topic, '<a href="/x">x</a>')
    for _ in range(9):
        learner.learn(lesson_of(topic, html), clue)
        learner.revise()
    assert np.isfinite(learner.parts(clue)).all()
    assert (learner.scores() < 0.5).all()


@pytest.mark.parametrize("batches", [1, 3])
def test_a_repeat_earns_less_than_any_new_page(topic, batches):
    learner = Ranker(topic)
    texts = f"{BIRDS} 1 May 2001", f"{BIRDS} 2 May 2002", BREAD
    lessons = np.concatenate([lesson_of(topic, text, f"https://a.example/{at}") for at, text in enumerate(texts)])
    for batch in np.split(lessons, batches):
        learner.learn(batch, np.zeros(len(batch), learner.clue_type))
    first, repeat, off_topic = learner.lessons["reward"]
    assert repeat < 0 < off_topic < 0.5 < first


@given(st.integers(0, 10**5))
def test_factors_are_never_older_than_the_memory(pages):
    assert 0 <= pages - last_fit(pages) < min(REMEMBERED_PAGES, max(6, pages / 2))
    assert last_fit(last_fit(pages)) == last_fit(pages)


def test_tallies_do_not_depend_on_order(topic):
    clues = clues_of(topic, "".join(f'<a href="/{n % 3}/{n}">{"owls" * (n % 2)} x</a>' for n in range(30)))
    rewards, at_once, singly = np.linspace(0, 1, 30, dtype=np.float32), Tallies(), Tallies()
    at_once.add_urls(clues)
    at_once.add_outcomes(clues, rewards)
    for at in reversed(range(30)):
        singly.add_outcomes(clues[[at]], rewards[[at]])
        singly.add_urls(clues[[at]])
    np.testing.assert_array_equal(at_once.by_prefix(clues["prefixes"]), singly.by_prefix(clues["prefixes"]))


def test_pooling_keeps_the_best_link_in_either_order(topic, model):
    vague, plain = (clues_of(topic, f'<a href="/x">{anchor}</a>') for anchor in ("cheese", "birds"))
    mean_point = sum(unpack(clue["point"], model.factors) for clue in (vague, plain)) / 2
    none, one, both = np.zeros_like(plain), np.array([0]), np.array([0, 0])
    ways = (vague, plain, one), (plain, vague, one), (none, np.concatenate([vague, plain]), both)
    for pooled in (pool(*way, model.factors) for way in ways):
        assert unpack(pooled["point"], model.factors) == pytest.approx(mean_point, abs=0.03)
        assert (pooled["pages"], pooled["anchor_words"]) == (2, plain["anchor_words"])
        assert pooled["terms"][0, 0] == hashes.word_slot("bird")


def test_one_good_mark_lifts_its_own_kind_and_no_other(model):
    learner, texts = Ranker(Query("planets", model)), [BREAD, f"{BREAD} Rye loaves rise.", TRAINS, BIRDS]
    documents = [Document(f"https://a.example/{number}", "", text) for number, text in enumerate(texts)]
    learner.guide({documents[0].url: True}, [Example(documents[0], PageCounts({}, {}), True)])
    alike, *others = learner.read(documents[1:])["guided"]
    assert alike > 3 > 0.3 > max(others)
