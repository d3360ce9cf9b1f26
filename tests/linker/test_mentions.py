import random

from linkscent.linker.mentions import NumberedTokens, PhraseFinder, form_of, phrase_key
from linkscent.text.lexicon import TokenLexicon

WORDS = ["the", "barn", "Barn", "owl", "owls", "nest", "Moore\N{ACUTE ACCENT}s", "law"]


def test_every_run_of_words_with_a_known_key_is_a_mention():
    rng, lexicon = random.Random(0), TokenLexicon()
    for _ in range(50):
        keys = [phrase_key(" ".join(rng.choices(WORDS, k=rng.randint(1, 3)))) for _ in range(rng.randrange(20))]
        words = rng.choices(WORDS, k=rng.randrange(30))
        text = " ".join(words)
        found = PhraseFinder(keys).find(NumberedTokens.of(text, lexicon))
        runs = [" ".join(words[at:end]) for at in range(len(words)) for end in range(at + 1, len(words) + 1)[:3]]
        expected = [(run, keys.index(phrase_key(run)), form_of(run)) for run in runs if phrase_key(run) in keys]
        spellings = [text[start:end] for start, end in zip(found.starts, found.ends, strict=True)]
        assert list(zip(spellings, found.phrases, found.forms, strict=True)) == expected


def test_a_mention_is_in_a_compound_only_where_it_is_joined_to_more():
    found = PhraseFinder(["path"]).find(NumberedTokens.of("path os.path -path path. path-é path/", TokenLexicon()))
    assert found.in_compound.tolist() == [False, True, False, False, True, False]
