import math
import random
from collections import Counter
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

from helpers import BIRDS, BREAD, TRAINS
from linkscent.api import Draft, DraftError, plot_path, segment
from linkscent.model.changepoints import PRIOR_WORDS, best_cuts
from linkscent.model.segmenter import CutCosts, segment_text
from linkscent.text.passages import sentence_starts

SKY = "Comets orbit the Sun. Jupiter is a planet. Telescopes show distant galaxies. Astronomers measure bright stars. "
MUSIC = (
    "Violins carry a melody. The orchestra plays symphonies. Jazz pianists improvise chords. Singers record albums. "
)
FARM = (
    "Wheat is a cereal crop. Bakers knead flour into dough. Cheese is made from milk. Cooks fry vegetables in butter. "
)


def test_sentences():
    text = ' Dr. J. Smith left, e.g. at 3.5 p.m. today. "Why?" Nobody knew\n\nno stop\n火山。次'
    pieces = [text[start:end] for start, end in pairwise([*sentence_starts(text), None])]
    assert pieces == [
        "Dr. J. Smith left, e.g. at 3.5 p.m. today. ",
        '"Why?" ',
        "Nobody knew\n\n",
        "no stop\n火山。",
        "次",
    ]
    assert len(sentence_starts("word " * 1000)) == 5


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_cheapest_of_all_segmentations(seed):
    rng, count = np.random.default_rng(seed), 8
    path, weights = (
        np.sqrt(rng.dirichlet([0.2] * 4, count)).astype(np.float32),
        rng.uniform(1, 6, count).astype(np.float32),
    )
    words, costs = rng.integers(0, 40, (count, 6)).astype(np.int32), rng.uniform(0.5, 3, count).astype(np.float32)

    def cost(first, end):
        mean, seen = np.average(path[first:end], 0, weights[first:end]), Counter()
        total = costs[first] + weights[first:end] @ ((path[first:end] - mean) ** 2).sum(axis=1)
        for word in words[first:end].flat:
            total -= math.log((seen[word] + PRIOR_WORDS / (words.max() + 1)) / (seen.total() + PRIOR_WORDS))
            seen[word] += 1
        return total

    every = ([0, *cuts] for size in range(count) for cuts in combinations(range(1, count), size))
    best = min(every, key=lambda firsts: sum(cost(*span) for span in pairwise([*firsts, count])))
    assert best_cuts(path, weights, np.arange(0, 49, 6, dtype=np.int32), words.ravel(), costs).tolist() == best


def test_the_factor_path_cuts_where_no_word_repeats(model):
    text = SKY + MUSIC + FARM
    assert segment_text(text, model, costs=CutCosts(cut=4, words=False)).starts.tolist() == [
        0,
        len(SKY),
        len(SKY + MUSIC),
    ]


def test_word_cohesion_cuts_where_the_model_knows_no_word(model):
    rng = random.Random(0)
    parts = [
        "".join(f"Q{' q'.join(f'{tag}x{rng.randrange(25)}z' for _ in range(9))}. " for _ in range(8)) for tag in "abc"
    ]
    assert [part.text for part in segment(Draft("".join(parts)), model)] == [part.strip() for part in parts]


def test_segments_point_into_the_source_and_keep_their_headings(model):
    source = f"---\ntitle: x\n---\n## Sky\n\n{SKY * 2}\n\n```\ncode\n```\n\n## Music\n\n*{MUSIC.strip()}*\n\n{MUSIC}"
    sky, music = segment(Draft(source), model)
    assert source[sky.start : sky.end] == f"Sky\n\n{SKY * 2}".strip()
    assert source[music.start : music.end].startswith("Music\n\n*Violins")
    assert set(sky.words) <= set(SKY.lower().replace(".", "").split())
    with pytest.raises(DraftError, match="no prose"):
        segment(Draft("```\ncode\n```"), model)


@pytest.mark.parametrize(
    "text", ["Zzz", BIRDS, f"{BIRDS}\n\n{TRAINS}\n\n{BREAD}\n\n" * 120], ids=["unknown", "short", "long"]
)
def test_the_plot_is_well_formed_and_shows_every_cut(model, text):
    draft = Draft(text, name="<a&b>\x1b.md")
    svg = plot_path(draft, model)
    assert "nan" not in svg
    assert len(ElementTree.fromstring(svg).findall("{*}path[@stroke='black']")) == len(segment(draft, model)) - 1
