import asyncio

import pytest

from helpers import html, store_pages, write_notes
from linkscent.api import SettingsError, SourceError, give_feedback, index, list_feedback, undo_feedback, unmark
from linkscent.core.records import FeedbackKind, Remark
from linkscent.corpus.feedback import Judgements
from linkscent.parse.tables import read_pairs

PAIRS = [("Why, then?", 'Say "so"; twice\nover.'), ("Où?", "Ici")]


@pytest.fixture
def say(db):
    store_pages(db, {"/a.html": html("Owl"), "/b": html("Twin"), "/c": html("Twin")})
    return lambda *arguments, **options: asyncio.run(give_feedback(db, *arguments, **options))


@pytest.mark.parametrize("name", ["https://a.example/a.html", "a.example/a", " OWL ", "http://a.example/a.html#top"])
def test_a_page_goes_by_any_of_its_names(say, name):
    assert say("good", name) == [Remark(FeedbackKind.GOOD, "https://a.example/a.html", number=1)]


@pytest.mark.parametrize(
    ("kind", "pages", "message"),
    [
        ("good", ["Owl", "a.example/none"], "no stored page 'a.example/none'"),
        ("good", ["Twin"], "2 pages have the title"),
        ("good", ["https://me:secret@a.example/none"], "holds a user name or password"),
        ("apart", ["Owl", "a.example/a"], "two different pages"),
        ("fine", ["Owl"], "one of good, bad"),
    ],
)
def test_bad_feedback_is_refused_whole(say, db, kind, pages, message):
    with pytest.raises(SettingsError, match=message):
        say(kind, pages)
    assert asyncio.run(list_feedback(db)) == []


def test_a_repeated_undo_hits_nothing_else(say, db):
    say("good", "Owl")
    asyncio.run(undo_feedback(db, [1]))
    say("bad", "Owl")
    with pytest.raises(SettingsError, match="no feedback number 1"):
        asyncio.run(undo_feedback(db, [1, 2]))
    assert len(asyncio.run(list_feedback(db))) == 1


def test_verdicts_keep_to_their_phrase_and_spread_to_what_belongs_together():
    given = [("good", "a", "", "owls"), ("bad", "a", "", "the owl"), ("good", "b", "", "trains"), ("lift", "c")]
    judgements = Judgements([Remark(FeedbackKind(kind), *rest) for kind, *rest in [*given, ("together", "a", "d")]])
    assert judgements.verdicts("Owls") == {"a": False, "d": False, "c": True}
    assert judgements.verdicts("trains") == {"b": True, "c": True}


@pytest.mark.parametrize(
    "body",
    [
        'question,answer\n"Why, then?","Say ""so""; twice\nover."\nOù?,Ici\n'.encode(),
        'Our FAQ\r\n\r\nID;Answer;Question\r\n1;"Say ""so""; twice\r\nover.";Why, then?\r\n;;\r\n2;Ici;Où?'.encode(
            "utf-8-sig"
        ),
        'Q\tA\nWhy, then?\t"Say ""so""; twice\nover."\nOù?\tIci\n'.encode("utf-16"),
    ],
    ids=["plain", "spreadsheet", "tabs"],
)
def test_pairs_are_read_as_people_save_them(tmp_path, body):
    (tmp_path / "faq.CSV").write_bytes(body)
    assert read_pairs(tmp_path / "faq.CSV") == PAIRS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("why,so\n", "needs a header"),
        ('q,a\nhow,so\nsize,"15 inch\nwhy,so', "line 3: a quote opens"),
        ("q,a\nwhy,\n", "line 2: there is no answer"),
        ("q,a\nwhy,so,so\n", "more cells"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, message):
    (tmp_path / "faq.csv").write_text(text)
    with pytest.raises(SourceError, match=message):
        read_pairs(tmp_path / "faq.csv")


def test_an_faq_gives_its_headings_as_questions(tmp_path):
    (tmp_path / "faq.md").write_text(
        "# FAQ\n\nHello.\n\n## Why?\n\n### Because.\n\nTruly.\n\n## How?\n\n## When?\n\nNow.\n"
    )
    assert read_pairs(tmp_path / "faq.md") == [("Why?", "Because.\n\nTruly."), ("When?", "Now.")]


def test_a_query_that_is_not_utf8_or_is_negated_harms_nothing_else(say, db):
    say("bad", "Owl", query="caf\udce9 owls")
    say("bad", "Owl", query="stars NOT planets")
    judgements = Judgements(asyncio.run(list_feedback(db)))
    assert (judgements.verdicts("planets and stars"), len(judgements.marks("star NOT planet"))) == ({}, 1)


def test_a_mark_that_comes_from_another_page_says_so(say, db):
    say("together", ["Owl", "a.example/b"])
    say("bad", "Owl")
    with pytest.raises(SettingsError, match=r"together with https://a.example/a.html"):
        asyncio.run(unmark(db, "a.example/b"))


def test_feedback_moves_with_a_renamed_folder(db, tmp_path):
    asyncio.run(index(write_notes(tmp_path / "old"), db))
    asyncio.run(give_feedback(db, "apart", ["Bread", str(tmp_path / "old" / "Barn owl.md")]))
    asyncio.run(index((tmp_path / "old").rename(tmp_path / "new"), db))
    [remark] = asyncio.run(list_feedback(db))
    assert [url.split("/")[-2:] for url in remark[1:3]] == [["new", "bread.md"], ["new", "Barn%20owl.md"]]


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("good Owl; bad Owl", "bad"),
        ("good Owl; good a.example/a; good Owl", "good"),
        ("lift Owl; good Owl; lift Owl", "good lift"),
        ("together Owl a.example/b; apart a.example/b Owl; apart Owl a.example/b", "apart"),
        ("together Owl a.example/b a.example/c; apart Owl a.example/b", "together apart"),
        ("good Owl; bad a.example/b; apart Owl a.example/b", "good bad apart"),
    ],
)
def test_a_remark_replaces_what_it_repeats_or_reverses(say, db, given, left):
    for kind, *pages in map(str.split, given.split(";")):
        say(kind, pages)
    assert [remark.kind for remark in asyncio.run(list_feedback(db))] == left.split()


def test_each_query_keeps_one_mark_of_a_page(say, db):
    for kind, query in [("good", "Jórvík owls"), ("good", "trains"), ("good", ""), ("bad", "the owl of Jorvik")]:
        say(kind, "Owl", query=query)
    asyncio.run(undo_feedback(db))
    assert [remark.about for remark in asyncio.run(list_feedback(db))] == ["trains", ""]
