import asyncio
import json

import numpy as np
import pytest

from helpers import SUBJECTS, invoke, library, store_pages
from linkscent.api import Collection, SettingsError, draw_map, undo_feedback


def topic_of(topics, path):
    return topics.numbered(next(iter(topics.of_page(f"https://a.example{path}").shares)))


def cluster_of(corpus, **options):
    clusters = corpus.clusters(**{"count": 4} | options)
    return {path: cluster.number for cluster in clusters for path in corpus.paths(cluster.pages)}


@pytest.mark.parametrize("method", ["joint", "blend", "lsi", "lda", "hits"])
def test_every_method_finds_the_planted_topics_and_their_authorities(db, method):
    collection = Collection(store_pages(db, library()))
    topics = asyncio.run(collection.topics(method=method, count=3))
    for subject, words in SUBJECTS.items():
        topic = topic_of(topics, f"/{subject}/7")
        assert set(topic.words[:4]) <= {*words.split(), "crane"}
        assert {*" ".join(topic.keyphrases).split()} <= {*words.split(), "crane", "see"}
        assert topic.keyphrases
        assert topic.authorities[0].url == f"https://a.example/{subject}/0"
        assert [page.url.split("/")[3] for page in topic.typical[:5]] == [subject] * 5


def test_flow_and_authority_between_topics(db):
    topics = asyncio.run(Collection(store_pages(db, library())).topics(method="blend", count=3))
    birds, trains, bread = (topic_of(topics, f"/{subject}/7").number for subject in SUBJECTS)
    assert topics.flow[bread - 1, trains - 1] == 2
    assert topics.numbered(birds).leads_to == {birds: 1}
    assert [page.url for page in topics.authorities(trains, seen_from=bread)] == ["https://a.example/trains/5"]
    assert topics.authorities(trains, seen_from=birds) == []
    assert set(topics.of_page("https://a.example/bread/7").words[:4]) <= set(SUBJECTS["bread"].split())


def test_a_query_falls_into_its_senses(corpus):
    senses = [{path.split("/")[1] for path in corpus.paths(topic.typical)} for topic in corpus.topics("crane")]
    assert sorted(map(list, senses)) == [["birds"], ["trains"]]
    with pytest.raises(SettingsError, match="No page matches"):
        corpus.topics("zeppelin")


@pytest.mark.parametrize("page", ["/birds/3", "/birds/9"], ids=["cited", "uncited"])
def test_a_lifted_page_leads_its_topic_until_that_is_undone(corpus, page):
    def leader():
        return corpus.paths(topic_of(corpus.topics(count=4), page).authorities)[0]

    corpus.give_feedback("lift", page)
    assert leader() == page
    asyncio.run(undo_feedback(corpus.db))
    assert leader() == "/birds/0"


def test_a_bad_page_leaves_the_authorities_and_the_clusters(corpus):
    corpus.give_feedback("bad", "/birds/0")
    listed = {path for topic in corpus.topics() for path in corpus.paths(topic.authorities + topic.typical)}
    for paths in (listed, cluster_of(corpus)):
        assert "/birds/0" not in paths
        assert "/birds/1" in paths


def test_clusters_follow_corrections_and_the_later_of_two_stands(corpus):
    before = cluster_of(corpus)
    assert all(len({before[f"/{subject}/{number}"] for number in range(12)}) == 1 for subject in SUBJECTS)
    corpus.give_feedback("together", "/hamlet", "/bread/1", "/birds/7")
    corpus.give_feedback("apart", "/trains/1", "/trains/2")
    after = cluster_of(corpus)
    assert after["/hamlet"] == after["/bread/1"] == after["/birds/7"]
    assert after["/trains/1"] != after["/trains/2"]
    corpus.give_feedback("apart", "/birds/7", "/bread/1")
    after = cluster_of(corpus)
    assert after["/birds/7"] != after["/bread/1"]


def test_each_branch_of_the_tree_holds_its_parts(corpus):
    def leaves(cluster):
        assert not cluster.parts or sorted(cluster.pages) == sorted(cluster.parts[0].pages + cluster.parts[1].pages)
        return [leaf for part in cluster.parts for leaf in leaves(part)] or [cluster]

    assert sorted(leaves(corpus.cluster_tree(count=5)), key=lambda it: it.number) == corpus.clusters(count=5)


def test_the_map_puts_each_page_at_its_own_position_in_its_topics_circle(corpus):
    drawn = draw_map(corpus.topics())
    middles, radii = drawn.islands[:, :2], drawn.islands[:, 2]
    assert (np.linalg.norm(drawn.places - middles[drawn.homes - 1], axis=1) <= radii[drawn.homes - 1]).all()
    gaps = np.linalg.norm(middles[:, None] - middles, axis=2) - radii[:, None] - radii
    assert (gaps + np.eye(len(radii)) > 0).all()
    assert len(np.unique(drawn.places, axis=0)) == len(drawn.urls) == 40
    assert 0 <= drawn.places.min() < drawn.places.max() <= 1


def test_the_commands_print_what_the_api_gives(corpus):
    def printed(*arguments):
        result = invoke(*arguments, "--db", corpus.db)
        assert result.exit_code == 0
        return result.stdout

    def rows(*arguments):
        return list(map(json.loads, printed(*arguments, "--format", "jsonl").splitlines()))

    assert printed("search", "barn", "owl").startswith(" 1. Barn owl\n    https://a.example/barn-owl\n    The barn owl")
    assert len(rows("search", "yeast")) == 10
    assert [row["url"] for row in rows("search", "yeast")] == [hit.url for hit in corpus.search("yeast")]
    assert [row["words"] for row in rows("topics")] == [topic.words for topic in corpus.topics()]
    assert printed("topics", "--count", "4").count("Typical:") == 4
    assert "Authorities" in printed("topics", "--count", "4", "--topic", "1")
    assert "prince" in printed("topics", "--page", "hamlet")
    assert printed("clusters", "--count", "4", "--tree").count("─ [") == 4
    assert len(rows("clusters")) == 40
    printed("feedback", "apart", "Hamlet", "Farm")
    printed("feedback", "good", "Hamlet", "--query", "plays")
    printed("feedback", "undo", "1")
    assert printed("feedback", "list") == '   2  good      https://a.example/hamlet  for "plays"\n'


@pytest.mark.parametrize("options", [{}, {"count": 3}, {"query": "crane"}])
def test_a_bad_page_can_leave_the_map_with_the_rest_in_place(corpus, options):
    topics = corpus.topics(keep_bad=True, **options)
    before, bad = draw_map(topics), topics[0].typical[0]
    corpus.give_feedback("bad", *corpus.paths([bad]))
    topics = corpus.topics(keep_bad=True, **options)
    after, kept = draw_map(topics), [url != bad.url for url in before.urls]
    assert (after.islands.tolist(), after.places.tolist()) == (before.islands.tolist(), before.places[kept].tolist())
    assert bad.url not in [*after.urls, *(page.url for it in topics for page in (*it.typical, *it.authorities))]
