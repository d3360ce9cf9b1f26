import json
import re

import pytest

from helpers import BIRDS, TRAINS, invoke, linkscent, rows, write_notes
from linkscent.api import SettingsError


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Too few links" in invoke("index", str(write_notes(tmp_path / "notes"))).stderr
    return tmp_path / "notes"


def test_standard_input_is_printed_with_links():
    done = linkscent("link", input="A barn owl.\n")
    assert (done.returncode, done.stdout) == (0, "A [barn owl](notes/Barn%20owl.md).\n")


def test_jsonl_offsets_count_characters_of_the_decoded_file(notes):
    text = "É\r\n\r\n🦉 A barn owl."
    (notes / "a.txt").write_bytes(text.encode("utf-8-sig"))
    row = json.loads(invoke("link", "notes/a.txt", "--format", "jsonl").stdout)
    assert (row["file"], text[row["start"] : row["end"]], row["anchor"]) == ("notes/a.txt", "barn owl", "barn owl")
    assert row["url"] == f"{notes.as_uri()}/Barn%20owl.md"


def test_a_folder_is_edited_in_place_and_a_bad_file_stops_nothing(notes):
    (notes / "a.md").write_bytes(b"\0barn owl")
    (notes / "sci" / "b.html").write_text("<p>A barn owl.")
    done = invoke("link", "notes", "--in-place")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "a.md is binary" in done.stderr
    assert (notes / "a.md").read_bytes() == b"\0barn owl"
    assert (notes / "sci" / "b.html").read_text() == '<p>A <a href="../Barn%20owl.md">barn owl</a>.'
    assert invoke("link", "notes", "--diff").stdout == ""


def test_a_draft_gets_no_link_and_is_named(notes):
    (notes / "Barn owl.md").write_text("---\ndraft: true\n---\nA bird.")
    done = invoke("link", input="A barn owl.")
    assert done.stdout == "A barn owl."
    assert "no links to 1 unpublished file" in done.stderr


def test_a_review_saves_what_is_accepted_and_remembers_what_is_not(notes):
    (notes / "a.md").write_text("A barn owl ate bread near the steam engines of Project Falcon.")
    invoke("link", "notes/a.md", "--review", "--in-place", "--wiki-links", input="what\nn\nYes\ns\n")
    assert (notes / "a.md").read_text() == "A barn owl ate [[bread]] near the steam engines of Project Falcon."

    def left():
        return [row["anchor"] for row in rows("link", "notes/a.md")]

    assert left() == ["steam engines", "Project Falcon"]
    assert "Forgot 1 rejection" in invoke("link", "--forget").stderr
    assert left()[0] == "barn owl"


def test_segment_prints_words_and_never_plots_over_a_document(notes):
    (notes / "a.txt").write_text(f"{BIRDS}\n\n{TRAINS}")
    printed = invoke("segment", "notes/a.txt", "--plot", "a.svg").stdout
    assert re.search(r"\[2\] .*locomotives", printed)
    assert (notes.parent / "a.svg").read_text().startswith("<svg")
    assert invoke("segment", "notes/a.txt", "--plot", "a.svg").exit_code == 0
    (notes / "drawing.svg").write_text("<svg/>")
    for name, cause in (("notes/a.txt", "ends in .svg"), ("nowhere/a.svg", "folder"), ("notes/drawing.svg", "exists")):
        with pytest.raises(SettingsError, match=cause):
            invoke("segment", "notes/a.txt", "--plot", name)
    assert (notes / "drawing.svg").read_text() == "<svg/>"


def test_a_file_that_is_gone_gets_no_link(notes):
    (notes / "Barn owl.md").unlink()
    done = invoke("link", input="A barn owl of Project Falcon.")
    assert done.stdout == "A barn owl of [Project Falcon](notes/Project%20Falcon.md)."
    assert "1 file moved or deleted" in done.stderr
    assert "  " not in done.stderr
    assert "--in-place" not in done.stderr


@pytest.mark.parametrize("name", ["link", "segment", "keyphrases"])
def test_a_bad_document_stops_no_other_and_an_empty_one_fails_only_if_named(notes, name):
    (notes / "stub.md").touch()
    for path, code in (("notes", 0), ("notes/stub.md", 1)):
        done = invoke(name, path)
        assert (done.exit_code, "stub.md is empty" in done.stderr) == (code, True)
    (notes / "a.md").write_bytes(b"\0")
    done = invoke(name, "notes")
    assert (done.exit_code, "a.md is binary" in done.stderr, "==> notes/bread.md <==" in done.stdout) == (1, True, True)


def test_an_unknown_type_is_refused():
    done = invoke("link", "--type", "pdf", input="A barn owl.")
    assert (done.exit_code, "'pdf' is not one of" in done.stderr) == (2, True)


def test_a_file_named_twice_is_linked_once(notes):
    (notes / "a.md").write_text("A barn owl.")
    assert invoke("link", "notes/a.md", str(notes / "a.md"), "--diff").stdout.count("+++") == 1
