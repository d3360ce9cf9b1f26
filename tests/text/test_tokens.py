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
