import random

import pytest

from linkscent.api import Draft, Keyphrases, segment
from linkscent.keyphrases.labels import is_label


@pytest.mark.parametrize("label", ["Milky Way", "time series", "AI", "火山", "Coat of arms", "сыр"])
def test_names_are_labels(label):
    assert is_label(label)


@pytest.mark.parametrize("label", ["yeah", "Uh huh", "lot", "look like", "didn", "12th", "q", "θ", "cc", ""])
def test_fillers_and_fragments_are_not(label):
    assert not is_label(label)


def test_a_segment_is_named_by_what_it_talks_about(model):
    text = (
        r"Yeah, I think I don't know a lot about the barn owl. Yeah, I don't think a barn owl can't see $\frac{a}{b}$. "
        r"I think, yeah, the co-pilot's barn owl won't, like, \frac{1}{2} \mathbf{x} a lot. Don't ask the co-pilot."
    )
    [part] = segment(Draft(text), model, Keyphrases.learn([text]))
    assert (set(part.words), part.keyphrases) == ({"barn", "owl", "co-pilot"}, ["barn owl", "co-pilot"])


def test_templates_and_formulas_name_no_topic():
    rng, verbs = random.Random(0), ["built", "sold", "painted", "found", "lost", "kept", "hid", "drew"]

    def sentence():
        return f"It was they who {rng.choice(verbs)} the stone bridge and {rng.choice(verbs)} all of it in the end. "

    pages = [
        f"Flag Coat of arms\n\n{sentence()}{sentence()}So it is \\frac{{1}}{{{n}}} of it.\n\nsyn" for n in range(40)
    ]
    keyphrases = Keyphrases.from_files(Keyphrases.learn(pages).to_files())
    phrases = [it.phrase for it in keyphrases.best()]
    assert "stone bridge" in phrases
    assert not [phrase for phrase in phrases if {"Flag", "Coat", "frac", "syn"} & {*phrase.split()}]
    assert keyphrases.label_words(["syn", "frac", "yeah", "bridges"]) == ["bridges"]
