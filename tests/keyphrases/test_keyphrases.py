import asyncio
import itertools
import json
import re
from random import Random

import numpy as np
import pytest
from scipy.sparse import csr_array

from helpers import html, invoke, store_pages
from linkscent.api import Draft, Keyphrases, load_keyphrases, segment
from linkscent.keyphrases.miner import PhraseMatcher, TokenizedCorpus, mine
from linkscent.model import noisy_or
from linkscent.model.noisy_or import NoisyOr

SUBJECTS = {
    "Grand Canyon": "river gorge erosion hikers sandstone rim",
    "support vector machine": "kernel margin classifier hyperplane training slack",
    "House of Lords": "peers bishops chamber debate parliament bill",
    "sourdough starter": "flour yeast dough ferment loaf crust",
}


def texts(each=10):
    rng, found = Random(0), []
    for phrase, words in SUBJECTS.items():
        for _ in range(each):
            a, b, c, d = rng.sample(words.split(), 4)
            found.append(f"The {a} of the {phrase} is a {b}. It has {c}, and the {phrase} has {d}.")
    return found


def test_whole_phrases_are_mined_first_and_their_parts_not_at_all():
    spellings = [phrase.spelling for phrase in mine(TokenizedCorpus(texts()), ())[0]]
    assert set(spellings[:4]) == set(SUBJECTS)
    assert not {"Grand", "Canyon", "support vector", "vector machine", "Lords"} & set(spellings)


@pytest.mark.parametrize("seed", range(5))
def test_the_matcher_takes_the_longest_phrase_at_each_place(seed):
    rng = Random(seed)
    numbers = {" ".join(rng.choices("abc", k=rng.randint(1, 4))): number for number in range(8)}
    stems = rng.choices(["a", "b", "c", ""], k=200)
    longest_first = re.compile("|".join(sorted(numbers, key=len, reverse=True)))
    assert PhraseMatcher(numbers).mentions(stems) == [numbers[it] for it in longest_first.findall(" ".join(stems))]


def test_a_keyphrase_is_inferred_without_being_mentioned():
    keyphrases = Keyphrases.from_files(Keyphrases.learn(texts()).to_files())
    for phrase, words in SUBJECTS.items():
        found = {it.phrase: it.mentioned for it in keyphrases.infer(", ".join(words.split()[:4]))}
        assert {it: found[it] for it in found.keys() & SUBJECTS.keys()} == {phrase: False}
    assert keyphrases.infer("zzz ?") == keyphrases.infer("") == []


def test_a_topic_is_named_by_its_heavy_words_and_not_by_its_many_light_ones():
    keyphrases = Keyphrases.learn(texts())
    for (phrase, own), (other, words) in itertools.permutations(SUBJECTS.items(), 2):
        topic = dict.fromkeys(f"{other} {words}".split(), 0.02) | dict.fromkeys([*phrase.split(), *own.split()[:3]], 1)
        assert other in keyphrases.name(list(topic), 3)
        names = keyphrases.name(topic, 3)
        assert names[0] == phrase
        assert not {other, *words.split()} & set(names)
    assert keyphrases.name({}, 3) == keyphrases.name({"zzz": 1}, 3) == []


@pytest.mark.parametrize("text", ["", "owl", "the the. the the"])
def test_a_corpus_with_no_recurring_phrase_has_no_keyphrases(text):
    keyphrases = Keyphrases.from_files(Keyphrases.learn([text]).to_files())
    assert keyphrases.best() == keyphrases.infer(text) == keyphrases.name({"owl": 1}, 3) == []


def test_keyphrases_are_found_in_a_script_without_spaces():
    text = "東京の鉄道。東京の鉄道は便利。"
    keyphrases = Keyphrases.from_files(Keyphrases.learn([text] * 2).to_files())
    assert "東京の鉄道" in [keyphrase.phrase for keyphrase in keyphrases.infer(text)]


@pytest.mark.parametrize("seed", range(3))
def test_gibbs_sampling_agrees_with_enumeration(seed, monkeypatch):
    monkeypatch.setattr(noisy_or, "EFFORT", (4, 5000))
    rng = np.random.default_rng(seed)
    weights = np.tril(rng.uniform(0.05, 0.5, (10, 4)), -1).astype(np.float32)
    leaks, present, total, exact = rng.uniform(0.1, 0.4, 10).astype(np.float32), np.array([0, 2, 3]), 0, np.zeros(4)
    for others in itertools.product([0, 1], repeat=3):
        causes = np.array([others[0], 1, *others[1:]])
        on = -np.expm1(-(leaks + weights @ causes) * np.repeat([1, 3 / 2], [4, 6]))
        chance = np.where([*causes, *np.isin(range(6), present)], on, 1 - on).prod()
        total, exact = total + chance, exact + chance * causes
    chosen, chances, _ = NoisyOr(csr_array(weights), leaks, 2).infer(np.array([1]), present)
    np.testing.assert_allclose(chances[np.argsort(chosen)], exact / total, atol=0.01)


def test_each_case_of_a_batch_keeps_the_causes_with_the_best_odds():
    rng = np.random.default_rng(0)
    weights = np.tril(rng.uniform(0.05, 0.5, (30, 10)) * (rng.random((30, 10)) < 0.2), -1).astype(np.float32)
    leaks, seen = rng.uniform(0.01, 0.2, 30).astype(np.float32), rng.random((40, 30)) < 0.15
    cases = csr_array(seen)
    network = NoisyOr(csr_array(weights), leaks, 3)
    found = network._with_candidates(cases.indices, cases.indptr, seen[:, :10].sum(axis=1), 4)
    for on, nodes, causes in zip(seen, np.split(found.nodes, found.edges[1:-1]), found.causes, strict=True):
        chosen = nodes[on[:10].sum() : causes]
        assert [it for it in nodes if it not in chosen] == list(np.flatnonzero(on))
        scales = np.repeat([1, on[10:].sum() / 3], [10, 20])[:, None]
        alone, added = (scales * leaks[:, None])[on], (scales * weights)[on]
        odds = np.log(np.expm1(alone + added) / np.expm1(alone)).sum(axis=0) + np.log(leaks[:10])
        order = np.argsort((scales * weights).sum(axis=0) - odds)
        assert list(chosen) == [it for it in order if added[:, it].any() and not on[it]][:4]


def test_cases_that_are_sampled_together_do_not_affect_each_other(monkeypatch):
    together = Keyphrases.learn(texts()).to_files()
    monkeypatch.setattr(noisy_or, "CASES_AT_ONCE", 1)
    assert Keyphrases.learn(texts()).to_files() == together


def test_em_finds_which_cause_fires_an_effect():
    rng = np.random.default_rng(0)
    true = rng.random(1000) < 0.1
    bystander = true & (rng.random(1000) < 0.7) | (rng.random(1000) < 0.05)
    effects = np.column_stack([true & (rng.random(1000) < 0.3), rng.random((1000, 20)) < 0.9])
    causes, effects = (csr_array(it.astype(np.float32)) for it in (np.column_stack([true, bystander]), effects))
    start = NoisyOr.start(causes, effects)
    before, after = (1 - np.exp(-it.links.toarray()[2]) for it in (start, list(start.improve(causes, effects, 5))[-1]))
    assert after[1] / after[0] < before[1] / before[0] / 2
    assert after[0] == pytest.approx(0.3, abs=0.08)


def test_the_command_lists_a_collections_keyphrases_and_a_texts(db):
    store_pages(db, {f"/{number}": html("", text) for number, text in enumerate(texts())})

    def run(*arguments, **options):
        return invoke("keyphrases", *arguments, "--db", db, **options)

    assert {line[6:] for line in run("--limit", "4").stdout.splitlines()} == set(SUBJECTS)
    again = run("-", input="kernel, margin, hyperplane, slack")
    assert ("support vector machine  (not mentioned)" in again.stdout, again.stderr) == (True, "")
    rows = map(json.loads, run("--page", "a.example/0", "--format", "jsonl").stdout.splitlines())
    assert ("Grand Canyon", True) in [(row["phrase"], row["mentioned"]) for row in rows]


def test_the_bundled_keyphrases_name_a_segment(model):
    draft = Draft("The spacecraft went into orbit, and sent back pictures of the planet's moons and their craters.")
    assert {"orbit", "planet", "spacecraft", "Moon"} & {
        *segment(draft, model, asyncio.run(load_keyphrases()))[0].keyphrases
    }
