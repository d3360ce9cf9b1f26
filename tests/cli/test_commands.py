import re
import signal
import subprocess
import sys
import time

import pytest
from typer.main import get_command

from helpers import BIRDS, command, fan, html, invoke, linkscent, rows, small_web
from linkscent.api import LinkscentError, SettingsError
from linkscent.cli import app


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def every_command(group=None):
    for one in (group or get_command(app)).commands.values():
        yield from every_command(one) if hasattr(one, "commands") else [one]


def test_an_option_is_written_alike_wherever_it_appears():
    forms = {}
    for option in (option for one in every_command() for option in one.params):
        forms.setdefault(option.opts[0], set()).add(option.metavar)
    assert all("jsonl" in form for form in forms["--format"])
    shared = ("--db", "--model", "--method", "--random-seed", "--limit", "--config", "--mock", "--encoder", "--type")
    assert [name for name in shared if len(forms[name]) > 1] == []


def test_help_lists_every_option_under_a_section():
    shown = invoke("crawl", "--help").stdout
    assert re.search(r"When to stop:\n  --max-pages N", shown)
    assert all(name in shown for it in get_command(app).commands["crawl"].params[1:] for name in it.opts)


def test_every_command_takes_a_server(server_db, monkeypatch):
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


def test_help_does_not_load_the_heavy_libraries():
    script = "import sys, linkscent.cli; print({'numpy', 'pydantic', 'httpx2', 'asyncio'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_demo_says_it_is_synthetic_and_beats_breadth_first(tmp_path):
    shown = invoke("demo").stdout
    focused, breadth = (int(re.search(rf"{name} +(\d+)", shown)[1]) for name in ("linkscent", "breadth-first"))
    assert "synthetic" in shown
    assert focused > 40 > 10 > breadth
    links = re.findall(r"\[([\w ]+)\]\(https://site\d.example/\d+/([\w-]+)\)", shown)
    assert links
    assert all(anchor.lower().replace(" ", "-") in page for anchor, page in links)
    assert list(tmp_path.iterdir()) == []


def test_crawl_export_and_why_keep_web_text_inert(tmp_path, serve):
    hostile = "[red]Owls[/blue] &#27;]0;x&#7; \u202e:smile:"
    server = serve({"/": html("Home", BIRDS, [("/o'w;l", hostile)]), "/o'w;l": html(hostile, "Birds, birds.")})
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    crawled = linkscent("crawl", "birds", "--seed", server.url, "--delay", 0, cwd=tmp_path)
    assert (crawled.returncode, crawled.stdout) == (0, "")
    assert "no link is left" in crawled.stderr
    assert "linkscent export --db linkscent.db" in crawled.stderr
    assert {row["url"] for row in rows("export")} == {f"{server.url}/", f"{server.url}/o'w;l"}
    explained = invoke("why", f"{server.url}/o'w;l").stdout
    assert "(seed)" in explained
    for shown in (crawled.stderr, explained):
        assert "[red]Owls[/blue]" in shown
        assert shown.replace("\n", "").isprintable()


def test_generate_train_and_crawl_a_mock_with_settings_from_a_file(tmp_path):
    generated = invoke("generate", small_web("bridges", 12, tmp_path / "small.toml"), "--random-seed", 5)
    (tmp_path / "web.jsonl").write_text(generated.stdout)
    assert "Fitted 20 factors" in invoke("train", "web.jsonl", "--out", "m", "--factors", 20).stderr
    start = generated.stderr.split()[-1]
    (tmp_path / "job.toml").write_text(f'[crawl]\nphrase = "lava"\nseeds = ["{start}"]\nmodel = "m"\nmax-pages = 5')
    crawled = invoke("crawl", "--config", "job.toml", "--mock", "small.toml", "--max-pages", 12)
    assert "budget is spent. 12 requests" in crawled.stderr


def test_ctrl_c_says_how_to_go_on(db, serve):
    server = serve(fan(50))
    arguments = command("crawl", "birds", "--seed", server.url, "--delay", 0.1, "--no-encoder", "--db", db)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while len(server.paths) < 3 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert process.returncode == 130
    assert re.fullmatch(f"Interrupted after .* To go on: linkscent crawl --db {db}\n", message)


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
def test_an_error_is_one_line_and_its_code_says_whether_the_options_are_at_fault(arguments, code):
    done = linkscent(*arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert re.fullmatch("Error: There is no .*\n", done.stderr)
