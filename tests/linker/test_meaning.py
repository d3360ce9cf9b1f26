"""Links by meaning, links to new pages, and which words name a page."""

import asyncio
import random

import pytest

from helpers import indexed, write_notes
from linkscent.api import Draft, add_links
from linkscent.linker.added_links import added_keys, remember_added

NAMED = {
    "RED.md": "The Raptor Egg Database, where volunteers record clutches.",
    "API.md": "How programs ask for records.",
    "CAA.md": "# Certificate authorization (CAA)\n\nA record in the DNS.",
    "createSlice.md": "A function that makes reducers.",
    "Swift 5.md": "A release of the compiler.",
    "Counting.md": "Totals are [below](#totals), as is the [summary](#summary) for [next year](RED.md).\n\n"
    "## Totals\n\nSix.\n\n## Summary\n\nFew.\n\n## Next year\n\nMore.",
    "Полевая мышь.md": "Мелкий грызун.",
    "Schleiereule.md": "Ein Vogel.",
    "Cheval blanc.md": "Un animal.",
    "メンフクロウ.md": "夜の鳥。",
    "올빼미.md": "밤의 새.",
} | {f"course{number}/Course plan.md": f"The plan for room {number}." for number in range(12)}

TOOLS = ["lathe", "kiln", "loom", "forge", "anvil", "chisel", "bellows", "spindle", "mallet", "trowel", "awl", "rasp"]
WOODS = ["oak", "elm", "birch", "cedar", "maple", "walnut", "willow", "spruce", "teak", "alder", "yew", "larch"]
CHORES = ["We swept the floor.", "Lunch was late.", "It rained all morning.", "A neighbour called.", "The van broke."]


@pytest.fixture(scope="module")
def suggest(tmp_path_factory):
    notes = write_notes(tmp_path_factory.mktemp("named"), NAMED)
    linker = indexed(notes, tmp_path_factory.mktemp("db") / "notes.db")
    return lambda text, name="draft.md", **options: linker.suggest(Draft(text, path=notes / name), **options)


@pytest.mark.parametrize(
    ("text", "anchors"),
    [
        ("Enter the clutch in RED, as volunteers do.", ["RED"]),
        ("Our tool calls both APIs daily.", ["APIs"]),
        ("Check the Certificate authorization (CAA) record.", ["Certificate authorization (CAA)"]),
        ("Call `createSlice` to make reducers.", ["`createSlice`"]),
        ("Сова охотится на полевую мышь.", ["полевую мышь"]),
        ("Wir sahen die Schleiereulen im Turm.", ["Schleiereulen"]),
        ("Nous avons vu les chevaux blancs dans le pré.", ["chevaux blancs"]),
        ("昨日メンフクロウを見た。", ["メンフクロウ"]),
        ("어제 올빼미를 보았다.", ["올빼미를"]),
    ],
)
def test_names_match_as_they_are_written(suggest, text, anchors):
    assert [link.anchor for link in suggest(text)] == anchors


@pytest.mark.parametrize(
    "text",
    [
        "Volunteers record clutches in the red loft. Red is a colour.",
        "The summary below is for next year.",
        "Call `API`, or `createSlice(x) + 1`.",
        "It needs Swift 5.9 to run.",
    ],
)
def test_words_that_do_not_name_a_page_get_no_link(suggest, text):
    named = {"red", "Red", "summary", "below", "next year", "Swift 5"}
    assert not [link for link in suggest(text, threshold=0.01) if link.anchor in named or "`" in link.anchor]


@pytest.mark.parametrize(
    ("draft", "href"), [("course9/a.md", "Course%20plan.md"), ("course3/b/a.md", "../Course%20plan.md")]
)
def test_of_several_notes_with_one_name_the_nearest_is_meant(suggest, draft, href):
    assert [link.href for link in suggest("Please read the course plan first.", draft)] == [href]


def test_a_large_folder_without_links_gets_the_plain_ones(tmp_path, db):
    rng = random.Random(0)
    days = {f"day{day}.md": " ".join(rng.sample(CHORES, 3)) + f" It was day {day}." for day in range(500)}
    guides = {f"{wood.title()} {tool}.md": "How to oil and store it." for tool, wood in zip(TOOLS, WOODS, strict=True)}
    notes = write_notes(tmp_path / "notes", days | guides)
    draft = Draft("Lunch was late. We fired pots in the elm kiln, then moved the maple anvil.", path=notes / "new.md")
    assert [link.anchor for link in indexed(notes, db).suggest(draft)] == ["elm kiln", "maple anvil"]


def workshop():
    """A diary whose entries link to the guides on words that are no title, and never the same words twice."""
    rng, notes = random.Random(0), {}
    for tool, wood in zip(TOOLS, WOODS, strict=True):
        notes[f"{TOOLS.index(tool)}.md"] = (
            f"# How I repaired a {tool} with {wood} pegs\n\nThe {tool} needed {wood}, cut to fit."
        )
    for day in range(48):
        tool, wood = TOOLS[day % 12], WOODS[day % 12]
        mend = f"[{wood} {['fix', 'job', 'mend', 'cure'][day // 12]} for the {tool}]({day % 12}.md)"
        aside = "Ask at the Timber Yard." * (day < 5)
        notes[f"day{day}.md"] = (
            f"{rng.choice(CHORES)} {aside}\n\nThe {mend} still holds, to our surprise.\n\n{rng.choice(CHORES)}"
        )
    return notes | {"Timber Yard.md": "Planks and beams are sold there."}


@pytest.fixture(scope="module")
def diary(tmp_path_factory):
    notes = write_notes(tmp_path_factory.mktemp("diary"), workshop())
    db = tmp_path_factory.mktemp("db") / "notes.db"
    return notes, db, indexed(notes, db)


def test_a_page_is_linked_by_words_that_describe_it(diary):
    notes, _, linker = diary
    text = "Lunch was late.\n\nThe elm work on the kiln still holds, to our surprise.\n\nThe van broke."
    (link,) = linker.suggest(Draft(text, path=notes / "new.md"))
    assert (link.href, link.anchor) == ("1.md", "elm work on the kiln")
    assert linker.suggest(Draft("Lunch was late. We sat under an elm.", path=notes / "new.md")) == []


def test_a_new_page_is_linked_from_old_ones_and_a_second_run_scores_as_the_first(diary):
    notes, db, linker = diary
    probe = Draft("It rained at the timber yard.", path=notes / "new.md")
    for day in range(5):
        (link,) = linker.suggest(draft := Draft.read(notes / f"day{day}.md"))
        assert link.anchor == "Timber Yard"
        draft.save(add_links(draft, [link]))
        asyncio.run(remember_added(db, added_keys(draft, [link])))
    again = indexed(notes, db)
    assert again.suggest(Draft.read(notes / "day0.md")) == []
    assert again.suggest(probe, threshold=0) == linker.suggest(probe, threshold=0)


@pytest.mark.parametrize(("linking", "expected"), [(2, []), (12, ["Secret plan"])])
def test_marks_keep_notes_private_unless_the_authors_ignore_them(tmp_path, db, linking, expected):
    marked = "---\npublish: true\n---\n"
    notes = {
        f"{it}.md": f"{marked}The {it} is in the {'[[Shed]]' if at < linking else 'hut'}."
        for at, it in enumerate(TOOLS)
    }
    linker = indexed(write_notes(tmp_path / "notes", notes | {"Shed.md": "A hut.", "Secret plan.md": "Ours."}), db)
    draft = Draft(f"{marked}Read the Secret plan.", path=tmp_path / "notes" / "new.md")
    assert [link.anchor for link in linker.suggest(draft)] == expected
