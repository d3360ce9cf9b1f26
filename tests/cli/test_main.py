"""What holds for every command: its errors, and the databases that it takes."""

import json
import re
import subprocess
import sys

import pytest

from helpers import BIRDS, command, invoke, linkscent, rows, suspend_in_a_write
from linkscent.api import LinkscentError, SettingsError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_every_command_works_on_postgresql(server_db, monkeypatch):
    monkeypatch.setattr("linkscent.evaluate.demo.BUDGET", 12)
    assert invoke("demo", "--db", server_db).exit_code == 0
    with pytest.raises(SettingsError, match="exists"):
        invoke("demo", "--db", server_db)
    invoke("index", "--db", server_db)
    best = rows("export", "--all", "--db", server_db)[0]
    assert rows("why", best["title"], "--db", server_db)[0]["path"][-1]["url"] == best["url"]
    invoke("feedback", "good", best["title"], "--db", server_db)
    assert [(row["kind"], row["url"]) for row in rows("feedback", "list", "--db", server_db)] == [("good", best["url"])]
    assert "feedback marks it good" in invoke("why", best["url"], "--db", server_db).stdout
    done = invoke("crawl", "towns", "--mock", "demo", "--model", server_db, "--no-encoder", "--max-pages", 2)
    assert "2 pages stored" in done.stderr
    assert "to 2 pages" in invoke("train", "--out", "model").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["crawl", "birds"], "--seed"),
        (["crawl", "birds", "--seed", "http://127.0.0.1:1", "--db", "notes.txt"], "not a linkscent database"),
        (["crawl", "birds", "--seed", "http://127.0.0.1:1", "--model", "notes.txt"], "neither a model's folder"),
        (["crawl", "birds", "--seed", "http://127.0.0.1:1", "--mock", ""], "neither a file nor"),
        (["index", "nothing"], "no file or folder"),
        (["index", "--db", "typo.db"], "no database"),
        (["index", "notes.txt", "--base-url", "ftp://a"], "not an http"),
        (["crawl", "birds", "--seed", "a.example", "--mock", "demo"], "not in the mock web"),
        (["export"], "no database"),
        (["export", "--format", "csv", "--out", "a.jsonl"], "says jsonl"),
        (["export", "--all", "--min-score", 0.9], "only one of"),
        (["train", "notes.txt", "--out", "."], "not a model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_leaves_nothing_behind(tmp_path, arguments, cause):
    (tmp_path / "notes.txt").write_text(BIRDS)
    with pytest.raises(LinkscentError, match=cause):
        invoke(*arguments)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", BIRDS)]


@pytest.mark.parametrize(("arguments", "code"), [(["why", "a.example"], 1), (["export", "--format", "json"], 2)])
def test_an_error_is_one_line_and_its_exit_code_shows_whether_the_options_are_at_fault(arguments, code):
    done = linkscent(*arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert re.fullmatch("Error: There is no .*\n", done.stderr)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no Ctrl-Z")
def test_unbuffered_output_is_whole_after_the_command_was_suspended(tmp_path, monkeypatch):
    text = " ".join([BIRDS] * 2000)
    (tmp_path / "long.txt").write_text(text)
    invoke("index", "long.txt")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with subprocess.Popen(command("export", "--all", "--format", "jsonl"), stdout=subprocess.PIPE) as export:
        suspend_in_a_write(export)
        assert json.loads(export.communicate()[0])["text"] == text
