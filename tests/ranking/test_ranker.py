from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from helpers import BIRDS, BREAD, TRAINS, html, site, varied
from linkscent.core.errors import ModelError
from linkscent.core.records import Document, RawPage
from linkscent.model.factor_space import unpack
from linkscent.parse.document import parse
from linkscent.parse.tag_tree import PageCounts
from linkscent.ranking import hashes, link_features, weights
from linkscent.ranking.group_statistics import GroupStatistics
from linkscent.ranking.joint_features import JOINT_FEATURES, Similarity
from linkscent.ranking.link_features import Pool, Stored, extract_link_features, pool_links, weighted_features
from linkscent.ranking.link_graph import LinkGraph
from linkscent.ranking.links import LinkBatch, SourcePage, best_links
from linkscent.ranking.local_factors import HISTORY_PAGES, last_fit
from linkscent.ranking.page_features import OWN_FEATURES, extract_page_features
from linkscent.ranking.query import Query
from linkscent.ranking.ranker import AMONG_LATEST, EARLY_PAGES, Ranker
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
        pages["source"] = pages["url"] = range(first + 1, first + 21)
        ranker.learn(pages, ranker.unpack_links([b""] * 20))
        if first % 300 == 0:
            ranker.update()
    ranker.update()
    restored = Ranker(query)
    restored.restore(ranker.history, ranker.page_count)
    assert len(ranker.history) == HISTORY_PAGES
    assert restored.scores == pytest.approx(ranker.scores)
    assert ranker.scores[::2].min() > 4 * ranker.scores[1::2].max()


def test_past_the_early_pages_the_whole_history_is_judged_only_for_an_update(query, monkeypatch):
    ranker, sizes = Ranker(query), []
    score = ranker.relevance.score
    monkeypatch.setattr(ranker.relevance, "score", lambda pages, graph: sizes.append(len(pages)) or score(pages, graph))

    def learn(count):
        numbers = range(ranker.page_count, ranker.page_count + count)
        texts = {f"https://a.example/{n}": varied(BREAD if n % 2 else BIRDS, n) for n in numbers}
        pages = ranker.extract([parse(RawPage(url, text.encode())) for url, text in texts.items()])
        ranker.learn(pages, ranker.unpack_links([b""] * count))
        if ranker.is_update_due:
            ranker.update()

    for count in (EARLY_PAGES - 2, 2, 2, 2):
        learn(count)
    assert sizes == [EARLY_PAGES - 2, EARLY_PAGES, AMONG_LATEST, AMONG_LATEST]
    provisional, rewards = ranker.scores[-4:].copy(), ranker.history["reward"][-4:].copy()
    learn(16)
    assert sizes[4:] == [len(ranker.scores)] == [EARLY_PAGES + 20]
    assert provisional == pytest.approx(ranker.scores[-20:-16], abs=0.05)
    assert rewards == pytest.approx(ranker.history["reward"][-20:-16], abs=0.05)


def test_only_a_link_feature_may_be_missing_from_the_weights(query):
    mode = weights.Mode(with_encoder=False)
    assert query.weights.of(mode, "links", ["new"]).tolist() == [0]
    for stage in ("page", "score"):
        with pytest.raises(ModelError, match=rf"lack new in \[words.{stage}\]"):
            query.weights.of(mode, stage, ["bias", "new"])


def test_a_query_without_a_phrase_is_no_nearer_to_one_vector_than_another(model):
    encoder = SimpleNamespace(encode=lambda texts, alone: np.ones((len(texts), 2), np.float32), can_estimate=False)
    vectors = np.eye(2, dtype=np.float32)
    assert Query("birds", model, encoder).cosines(vectors).tolist() == [1, 1]
    assert Query(None, model, encoder).cosines(vectors).tolist() == [0, 0]


@pytest.mark.parametrize("markup", ["", "<p>1 2 3", "<p>same words", '<a href="/x"></a>'])
def test_pages_with_next_to_nothing_give_finite_scores(query, markup):
    ranker, links = Ranker(query), links_of(query, '<a href="/x">x</a>')
    for _ in range(9):
        ranker.learn(page_of(query, markup), links)
        ranker.update()
    assert np.isfinite(ranker.priority_parts(links)).all()
    assert (ranker.scores < ranker.relevance.threshold).tolist() == [True] * 9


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
    tables = weights.bundled_weights().tables
    assert tables.keys() == {str(weights.Mode(*flags)) for flags in product([True, False], repeat=2)}
    for mode, stages in tables.items():
        assert stages["links"].keys() == {feature.name for feature in weighted_features()}
        assert stages["score"].keys() == {"bias", "own_discount", *(feature.name for feature in JOINT_FEATURES)}
        assert "by_example" in mode or stages["page"].keys() == {"bias", *OWN_FEATURES}


def test_a_new_link_feature_is_one_declaration_and_one_weight(run, monkeypatch):
    web = site({"/": html("Home", "", [("/owls", "owls and hawks"), ("/report.pdf", "cheese")])})
    run(transport=web, max_pages=1)
    is_pdf = Stored("is_pdf", "exploration", Pool.MAX, lambda x: [url.endswith(".pdf") for url in x.urls])
    monkeypatch.setattr(link_features, "LINK_FEATURES", [*link_features.LINK_FEATURES, is_pdf])
    monkeypatch.setitem(weights.bundled_weights().tables["encoder"]["links"], "is_pdf", [50, 50, 1])
    run(transport=web, max_pages=2)
    assert web.requests[1] == "https://a.example/report.pdf"


@given(st.integers(0, 1000))
def test_similarity_from_sums_equals_that_from_all_pairs(seed):
    rng = np.random.default_rng(seed)
    rows, probabilities = rng.random((9, 5), np.float32) * (rng.random((9, 5)) < 0.6), rng.random(9, np.float32)
    pairs, others = rows @ rows.T * ~np.eye(9, dtype=bool), ~np.eye(9, dtype=bool)
    expected = pairs @ probabilities**3 / (others @ probabilities**3 + 0.05)
    for kind in (np.asarray, csr_array):
        assert Similarity(kind(rows), probabilities, probabilities**3).to_best == pytest.approx(expected, abs=1e-4)


def test_a_list_on_the_topic_vouches_for_the_pages_on_it_and_for_their_neighbours_in_the_queue(query):
    def listing(path, title, targets):
        items = "".join(f'<li><a href="/{target}">Notes of week {target}</a>' for target in targets)
        return page_of(query, f"<title>{title}</title><ul>{items}</ul>", f"https://a.example/{path}")

    texts = [BIRDS] * 4 + [TRAINS] * 6  # 4 and 5 say nothing of birds, and only 4 is on their list
    pages = [page_of(query, varied(text, at), f"https://a.example/{at}") for at, text in enumerate(texts)]
    lists = [listing("birds", "Birds", [*range(5), 20]), listing("trains", "Trains", [*range(5, 10), 21])]
    pages, ranker = np.concatenate([*pages, *lists]), Ranker(query)
    judged = ranker.relevance.score(pages, LinkGraph(pages))
    assert judged.scores[4] > 1.5 * judged.scores[5]
    order = np.random.default_rng(0).permutation(len(pages))
    shuffled = ranker.relevance.score(pages[order], LinkGraph(pages[order]))
    assert shuffled.scores == pytest.approx(judged.scores[order], abs=1e-4)

    ranker.learn(pages, ranker.unpack_links([b""] * len(pages)))
    ranker.update()
    queued = links_of(query, '<a href="/20">x</a> <a href="/21">x</a>', "https://a.example/other")
    on_the_list, off_it = ranker.priority_parts(queued).sum(axis=1)
    assert on_the_list > off_it + 1


def test_revised_rewards_reach_the_group_statistics(query):
    ranker, at_first = Ranker(query), []
    for number in range(12):
        links = links_of(query, f'<a href="/{number}">x</a>')
        ranker.learn(page_of(query, varied((BIRDS, BREAD)[number % 2], number), f"https://a.example/{number}"), links)
        at_first.append(ranker.history["reward"][-1])
    assert abs(sum(at_first) - ranker.history["reward"].sum()) > 0.01
    assert ranker.groups.total_reward(links["source"]) == pytest.approx(ranker.history["reward"].sum(), abs=1e-4)
