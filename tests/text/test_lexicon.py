import random
from collections import Counter

import numpy as np
import pytest

from linkscent.text import lexicon
from linkscent.text.lexicon import TermLexicon, TokenLexicon, WordLexicon, distinct
from linkscent.text.tokens import terms, tokenize, words

PIECES = [
    *["the", "Owls", "owl", "C", "read_csv", "()", "++", "x1", "日本語", "。", "ไทย", "é", "\u0301", "ﬁ", "ß", "🦉"],
    *"   \n\n\n\t\r-_.,'()+#\0\x1f\xa0\xad\u2019\u2014\ud800",
]


def random_texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randrange(40))) for _ in range(count)]


CACHES = {
    "roomy": {},
    "full": {"SLOT_BITS": 2},
    "often emptied": {"MAX_CACHED": 50, "SLOT_BITS": 10},
    "unused at first": {"PLAIN_CHARACTERS": 3000},
}


@pytest.fixture(params=CACHES)
def cache(request, monkeypatch):
    for name, value in ({"PLAIN_CHARACTERS": 0} | CACHES[request.param]).items():
        monkeypatch.setattr(lexicon, name, value)


def test_numbered_tokens_are_the_tokenisers(cache):
    found = TokenLexicon()
    for text in random_texts(200):
        numbers, starts, ends = found.read(text)
        tokens = [found.names[number] for number in numbers], starts.tolist(), ends.tolist()
        assert tokens == tokenize(text, identifiers=True)


@pytest.mark.parametrize(("make", "split"), [(lambda: WordLexicon(words), words), (TermLexicon, terms)])
def test_numbered_words_are_the_tokenisers_in_the_order_they_first_come(cache, make, split):
    found, texts = make(), random_texts(200)
    for first in range(0, len(texts), 4):
        numbers, edges = found.read_all(some := texts[first : first + 4])
        assert [[found.names[it] for it in part] for part in np.split(numbers, edges[1:-1])] == list(map(split, some))
    assert found.names == list(dict.fromkeys(word for text in texts for word in split(text)))


def test_a_function_is_called_once_for_each_string():
    found, calls = WordLexicon(words), []

    def length(word):
        calls.append(word)
        return len(word)

    assert found.values(length, found.read("")).tolist() == []
    assert found.values(length, found.read("an owl, an egg")).tolist() == [2, 3, 2, 3]
    assert found.values(length, found.read("Owl feathers")).tolist() == [3, 8]
    assert calls == ["an", "owl", "egg", "feathers"]


def test_distinct_counts_as_a_counter_does():
    numbers = np.random.default_rng(0).integers(30, size=100, dtype=np.int32)
    assert list(zip(*distinct(numbers), strict=True)) == list(Counter(numbers.tolist()).items())
