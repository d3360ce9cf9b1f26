import asyncio

import numpy as np
import pytest

from linkscent import api
from linkscent.ranking.query import Query
from linkscent.text.encoder import Encoder


@pytest.fixture(scope="module")
def query(encoder_folder):
    model, encoder = asyncio.run(api.load_model()), Encoder(encoder_folder)
    return lambda phrase, with_encoder=True: Query(phrase, model, encoder if with_encoder else None)


def test_a_text_loses_more_when_another_subject_fits_it_better(query):
    food = query("food")
    vectors = food.encode(["garlic cloves pungent flavour", "dining cars on railways"], alone=True)
    garlic, railways = food.cosines(vectors) - food.margins(vectors)
    assert 0 < garlic < railways - 0.05


def test_a_label_that_means_the_phrase_does_not_compete_with_it(query):
    music = query("music")
    assert music.margins(music.vectors)[0] > 0.65


def test_a_phrase_names_a_subject_or_a_kind_of_page(query):
    assert max(query(phrase).kind_share for phrase in ("birds", "ancient Rome", "chemistry")) < 0.2
    assert min(query(phrase).kind_share for phrase in ("changelogs", "job offers", "FAQ pages")) > 0.8


def test_margins_do_not_depend_on_what_was_encoded_before(query):
    first = query("volcanoes")
    vectors = first.encode(["lava flows"], alone=True)
    before = first.margins(vectors)
    first.encode(["geology", "mountains", "islands", "a", "b", "c"])
    assert query("volcanoes").margins(vectors) == before


def test_without_a_phrase_or_an_encoder_no_text_is_preferred(query):
    for it in (query(None), query("birds", with_encoder=False)):
        assert not it.margins(it.encode(["sparrow", "tax law"])).any()
        assert it.kind_share == 0
    assert query("birds").margins(np.zeros((0, 384), np.float32)).shape == (0,)
