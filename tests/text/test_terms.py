import math
import random

import numpy as np

from linkscent.text.minhash import NearDuplicates
from linkscent.text.tfidf import TermCounter
from linkscent.text.tokens import terms, tokenize


def test_terms_are_stems_without_stop_words():
    assert terms("The Owl's HUNTING—barn_owls, ﬁsh and Éire") == ["owl", "hunt", "barn", "owl", "fish", "éire"]


def test_marks_and_soft_hyphens_do_not_split_words():
    assert terms("हिन्दी भाषा Eulen\N{SOFT HYPHEN}vogel") == ["हिन्दी", "भाषा", "eulenvogel"]


def test_unspaced_scripts_match_inside_longer_runs():
    assert set(terms("火山")) <= set(terms("日本の火山について"))


def test_tokens_have_their_offsets_and_may_keep_the_marks_of_identifiers():
    text = " Re-read open() - in C++\n\nx_y"
    plain, code = tokenize(text), tokenize(text, identifiers=True)
    assert plain.texts == ["Re", "read", "open", "(", ")", " -", "in", "C", "+", "+", "\n\n", "x", "_", "y"]
    assert code.texts == ["Re", "read", "open()", "in", "C++", "\n\n", "x_y"]
    for tokens in (plain, code):
        assert [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)] == tokens.texts


def test_weights_are_log_counts_times_idf_for_old_and_new_text():
    counter, texts = TermCounter(), ["owls owls hunt 1999", "owls sleep", ""]
    for text in texts:
        counter.add(text)
    vocabulary, matrix = counter.finish()
    assert (vocabulary.terms, vocabulary.spellings[0]) == (["owl", "hunt", "sleep"], "owls")
    np.testing.assert_allclose(
        matrix.toarray()[0], [math.log(3) * math.log(2), math.log(2) * math.log(4), 0], rtol=1e-6
    )
    np.testing.assert_allclose(vocabulary.matrix(terms(f"{text} unseen") for text in texts).toarray(), matrix.toarray())


def test_near_duplicates_are_told_from_pages_that_only_share_a_half():
    rng, seen = random.Random(0), NearDuplicates()
    for _ in range(30):
        words = [f"w{rng.randrange(5000)}" for _ in range(600)]
        assert seen.is_new(" ".join(words[:400]))
        assert not seen.is_new(" ".join(["printed", "today", *words[:200], "edited", *words[201:400]]))
        assert seen.is_new(" ".join(words[200:]))
