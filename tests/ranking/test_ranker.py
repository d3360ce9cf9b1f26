import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import BIRDS, BREAD, TRAINS, html, site, varied
from linkscent.core.records import Document, RawPage
from linkscent.model.factor_space import unpack
from linkscent.parse.document import parse
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking import hashes, link_features, weights
from linkscent.ranking.group_statistics import GroupStatistics
from linkscent.ranking.link_features import Pool, Stored, extract_link_features, pool_links, weighted_features
from linkscent.ranking.links import LinkBatch, SourcePage, best_links
from linkscent.ranking.local_factors import HISTORY_PAGES, last_fit
from linkscent.ranking.page_features import extract_page_features
from linkscent.ranking.query import Query
from linkscent.ranking.ranker import Ranker
from linkscent.ranking.relevance import ExamplePage


@pytest.fixture(scope="module")
def query(model):
    return Query("birds", model)


def page_of(query, markup, url="https://a.example/"):
    return extract_page_features(query, [parse(RawPage(url, markup.encode()))])


def links_of(query, markup, url="https://a.example/"):
    document, page = parse(RawPage(url, markup.encode())), page_of(query, markup, url)
    page["reward"] = 0.2
    return extract_link_features(LinkBatch(query, [SourcePage(document, list(best_links(document).values()), 0)], page))


def test_a_feature_that_misleads_here_loses_its_weight(query):
    ranker = Ranker(query, without=["adapted", "neighbours"])
    for number in range(40):
        anchor, text = ("owls and birds", BREAD) if number % 2 else ("cheese", BIRDS)
        links = links_of(query, f'<a href="/{number}">{anchor}</a>', f"https://h{number}.example/")
        ranker.learn(page_of(query, varied(text, number), f"https://h{number}.example/{number}"), links)
        ranker.update()
    about_the_phrase = [feature.source in ("words", "pretrained") for feature in weighted_features()]
    gap = (ranker.history["link_values"][-1] - ranker.history["link_values"][-2]) * about_the_phrase
    assert gap @ ranker.weights < 0.8 * gap @ ranker.prior


def test_the_history_is_bounded_and_can_be_restored(query):
    ranker = Ranker(query)
    kinds = [page_of(query, varied(text, number)) for number in range(10) for text in (BIRDS, BREAD)]
    for first in range(0, 2 * HISTORY_PAGES + 60, 20):
        pages = np.concatenate(kinds)
        pages["source"] = range(first, first + 20)
        ranker.learn(pages, ranker.unpack_links([b""] * 20))
        if first % 300 == 0:
            ranker.update()
    ranker.update()
    restored = Ranker(query)
    restored.restore(ranker.history, ranker.page_count)
    assert len(ranker.history) == HISTORY_PAGES
    assert restored.scores() == pytest.approx(ranker.scores())
    assert ranker.scores()[::2].min() > 4 * ranker.scores()[1::2].max()


@pytest.mark.parametrize("markup", ["", "<p>1 2 3", "<p>same words", '<a href="/x"></a>'])
def test_pages_with_next_to_nothing_give_finite_scores(query, markup):
    ranker, links = Ranker(query), links_of(query, '<a href="/x">x</a>')
    for _ in range(9):
        ranker.learn(page_of(query, markup), links)
        ranker.update()
    assert np.isfinite(ranker.priority_parts(links)).all()
    assert (ranker.scores() < 0.5).tolist() == [True] * 9


@pytest.mark.parametrize("batches", [1, 3])
def test_a_repeat_earns_less_than_any_new_page(query, batches):
    ranker = Ranker(query)
    texts = f"{BIRDS} 1 May 2001", f"{BIRDS} 2 May 2002", BREAD
    pages = np.concatenate([page_of(query, text, f"https://a.example/{at}") for at, text in enumerate(texts)])
    for batch in np.split(pages, batches):
        ranker.learn(batch, ranker.unpack_links([b""] * len(batch)))
    first, repeat, off_topic = ranker.history["reward"]
    assert repeat < 0 < off_topic < 0.5 < first


@given(st.integers(0, 10**5))
def test_local_factors_are_never_older_than_the_history(pages):
    assert 0 <= pages - last_fit(pages) < min(HISTORY_PAGES, max(6, pages / 2))
    assert last_fit(last_fit(pages)) == last_fit(pages)


def test_group_statistics_do_not_depend_on_order(query):
    links = links_of(query, "".join(f'<a href="/{n % 3}/{n}">{"owls" * (n % 2)} x</a>' for n in range(30)))
    rewards, at_once, singly = np.linspace(0, 1, 30, dtype=np.float32), GroupStatistics(), GroupStatistics()
    at_once.add_urls(links)
    at_once.add_rewards(links, rewards)
    for at in reversed(range(30)):
        singly.add_rewards(links[[at]], rewards[[at]])
        singly.add_urls(links[[at]])
    np.testing.assert_array_equal(at_once.by_prefix(links["prefixes"]), singly.by_prefix(links["prefixes"]))


def test_pooling_keeps_the_best_link_in_either_order(query, model):
    vague, plain = (links_of(query, f'<a href="/x">{anchor}</a>') for anchor in ("cheese", "birds"))
    mean_point = sum(unpack(links["point"], model.factors) for links in (vague, plain)) / 2
    none, one, both = np.zeros_like(plain), np.array([0]), np.array([0, 0])
    ways = (vague, plain, one), (plain, vague, one), (none, np.concatenate([vague, plain]), both)
    for pooled in (pool_links(*way, model.factors) for way in ways):
        assert unpack(pooled["point"], model.factors) == pytest.approx(mean_point, abs=0.03)
        assert (pooled["pages"], pooled["anchor_words"]) == (2, plain["anchor_words"])
        assert pooled["terms"][0, 0] == hashes.term_bucket("bird")


def test_one_good_mark_lifts_its_own_kind_and_no_other(model):
    ranker, texts = Ranker(Query("planets", model)), [BREAD, f"{BREAD} Rye loaves rise.", TRAINS, BIRDS]
    documents = [Document(f"https://a.example/{number}", "", text) for number, text in enumerate(texts)]
    ranker.set_feedback({documents[0].url: True}, [ExamplePage(documents[0], PageCounts({}, {}), True)])
    alike, *others = ranker.extract(documents[1:])["feedback_shift"]
    assert alike > 3 > 0.3 > max(others)


def test_the_weights_file_names_exactly_the_weighted_features():
    tables = weights._tables()
    assert tables["links"].keys() == {feature.name for feature in weighted_features()}
    assert tables["links_by_example"].keys() < tables["links"].keys()


def test_a_new_link_feature_is_one_declaration_and_one_weight(run, monkeypatch):
    web = site({"/": html("Home", "", [("/owls", "owls and hawks"), ("/report.pdf", "cheese")])})
    run(transport=web, max_pages=1)
    is_pdf = Stored("is_pdf", "exploration", Pool.MAX, lambda x: [url.endswith(".pdf") for url in x.urls])
    monkeypatch.setattr(link_features, "LINK_FEATURES", [*link_features.LINK_FEATURES, is_pdf])
    monkeypatch.setitem(weights._tables()["links"], "is_pdf", [50, 50, 1])
    run(transport=web, max_pages=2)
    assert web.requests[1] == "https://a.example/report.pdf"
