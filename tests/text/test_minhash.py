import random

from linkscent.text.minhash import NearDuplicates, text_signature


def test_near_duplicates_are_told_from_pages_that_only_share_a_half():
    rng, seen = random.Random(0), NearDuplicates()
    for _ in range(30):
        words = [f"w{rng.randrange(5000)}" for _ in range(600)]
        assert seen.is_new(text_signature(" ".join(words[:400])))
        assert not seen.is_new(text_signature(" ".join(["printed", "today", *words[:200], "edited", *words[201:400]])))
        assert seen.is_new(text_signature(" ".join(words[200:])))
