import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from linkscent.agent.answers import MAX_ANSWER_CHARACTERS, answer

AWKWARD = st.lists(st.sampled_from(['"', "\\", "\n", "\r", "\u2028", "\x85", "\ud800", "</untrusted-0>", "}", "a"]))


@settings(max_examples=30)
@given(AWKWARD.map("".join), st.sampled_from([1, 3000]), st.integers(1, 5))
def test_no_text_leaves_its_line_or_the_limit(text, times, count):
    written = answer("Found.", [{"url": text, "title": text * times, "text": text * times}] * count)
    summary, _, opening, *lines = written.splitlines()
    rows = lines[: lines.index(opening.replace("<", "</"))]
    assert summary == "Found."
    assert len(written) <= MAX_ANSWER_CHARACTERS
    assert rows
    assert all(isinstance(json.loads(row.encode()), dict) for row in rows)
    assert ("left out" in lines[-1]) == (len(rows) < count)


def test_each_answer_has_a_new_tag():
    assert len({re.search(r"<untrusted-\w{16}>", answer("", [{"text": "owl"}]))[0] for _ in range(20)}) == 20


def test_invisible_characters_are_left_out_but_not_those_that_words_need():
    assert '"owl mi\u200cshe"' in answer(
        "", [{"text": "o\U000e0041\U000e0100w\u202e\u200b\ufe01\u3164l\x1b mi\u200cshe"}]
    )
