import numpy as np

from linkscent.core.records import Document, Link
from linkscent.corpus.trainer import _link_points
from linkscent.model.factor_model import fold_in_links, link_terms, link_texts
from linkscent.text.lexicon import TermLexicon


def test_the_flow_places_links_where_a_crawl_does(model):
    text = "Volcanoes erupt lava near the café. " * 6 + "." * 400 + " Owls hunt voles and mice at night." * 6
    links = [Link("https://a.example/barn-owl", "", text[start : start + 4], start) for start in range(0, len(text), 7)]
    document, page = Document("https://a.example/", "", text, tuple(links)), model.target_point("music")
    points = _link_points(model, TermLexicon(), [link_texts(document, link) for link in links], page)
    assert np.array_equal(points, fold_in_links(model, [link_terms(document, link) for link in links], page))
