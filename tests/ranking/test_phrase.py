import pytest
from hypothesis import given
from hypothesis import strategies as st

from linkscent.core.errors import SettingsError
from linkscent.ranking.phrase import read_phrase


@pytest.mark.parametrize(
    "typed",
    [
        "birds NOT owls",
        "birds but not owls",
        "birds, not owls",
        "birds and not owls",
        "birds (no owls)",
        "birds except owls",
        "birds, except for owls",
        "birds -owls",
        'birds -"owls"',
        "BIRDS BUT NOT OWLS",
        "I'm looking for posts on birds, excluding owls",
    ],
)
def test_exclusions(typed):
    assert read_phrase(typed).describe().lower() == 'looking for pages about "birds", but not about "owls".'


@pytest.mark.parametrize(
    "typed",
    [
        "file not found",
        "WHY IS MY PRINTER NOT WORKING",
        "postgres NOT NULL constraints",
        "try except blocks",
        "security, including but not limited to",
        "rm -rf",
        "git commit --amend",
        "frost at -40 degrees",
        '3.5" floppy vs 5.25" floppy',
        "children's 'first' books",
        "difference between TCP and UDP",
        "How do I install and configure nginx",
        "cryptography AND networks",
        "index of refraction",
        "indexes on large tables",
    ],
)
def test_what_only_looks_like_an_operator_is_part_of_the_topic(typed):
    phrase = read_phrase(typed)
    assert (phrase.topic, phrase.exclusions, phrase.quotations, phrase.asks_for_listings) == (typed, [], [], False)
    assert bool(phrase.parts) == ("," in typed)


@pytest.mark.parametrize(
    ("typed", "reading"),
    [
        ("owls, hawks and eagles", '"owls" or "hawks" or "eagles"'),
        ("OWLS AND HAWKS", '"OWLS" or "HAWKS"'),
        ('"black and white" film', '"black and white film", containing "black and white"'),
        ('12" vinyl "first pressing"', '"12" vinyl first pressing", containing "first pressing"'),
        ("lists of birds", '"birds", listings included'),
    ],
)
def test_parts_quotations_and_listings(typed, reading):
    assert read_phrase(typed).describe() == f"Looking for pages about {reading}."


@given(st.lists(st.sampled_from([*'"-(),?\0 1', " NOT ", " but not ", " and ", " OR ", "owls", "lists of "])))
def test_any_phrase_has_a_topic_or_a_clear_error(pieces):
    try:
        phrase = read_phrase("".join(pieces))
    except SettingsError:
        return
    assert phrase.topic
    assert "\0" not in phrase.topic + phrase.describe()
