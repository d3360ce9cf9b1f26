import json
import re
import signal
import subprocess
import sys
import time

import pytest

from helpers import BIRDS, command, fan, html, linkscent
from linkscent.core.bundled import bundled


def test_help_does_not_load_the_heavy_libraries():
    script = "import sys, linkscent.cli; print({'numpy', 'pydantic', 'httpx2', 'asyncio'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_demo_says_it_is_synthetic_and_beats_breadth_first(tmp_path):
    shown = linkscent("demo", cwd=tmp_path).stdout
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
    rows = [json.loads(line) for line in linkscent("export", cwd=tmp_path).stdout.splitlines()]
    assert {row["url"] for row in rows} == {f"{server.url}/", f"{server.url}/o'w;l"}
    explained = linkscent("why", f"{server.url}/o'w;l", cwd=tmp_path).stdout
    assert "(seed)" in explained
    for shown in (crawled.stderr, explained):
        assert "[red]Owls[/blue]" in shown
        assert shown.replace("\n", "").isprintable()


def test_generate_train_and_crawl_a_mock_with_settings_from_a_file(tmp_path):
    spec = (bundled("mock_web") / "bridges.toml").read_text()
    (tmp_path / "small.toml").write_text(re.sub(r"pages = \d+", "pages = 12", spec))
    generated = linkscent("generate", tmp_path / "small.toml", "--random-seed", 5)
    (tmp_path / "web.jsonl").write_text(generated.stdout)
    assert "Fitted 20 factors" in linkscent("train", "web.jsonl", "--out", "m", "--factors", 20, cwd=tmp_path).stderr
    start = generated.stderr.split()[-1]
    (tmp_path / "job.toml").write_text(f'[crawl]\nphrase = "lava"\nseeds = ["{start}"]\nmodel = "m"\nmax-pages = 5')
    crawled = linkscent("crawl", "--config", "job.toml", "--mock", "small.toml", "--max-pages", 12, cwd=tmp_path)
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
    assert re.fullmatch("Interrupted after .* The same command goes on from here.\n", message)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["crawl", "birds"], "--seed"),
        (["crawl", "birds", "--seed", "http://127.0.0.1:1", "--db", "notes.txt"], "not a linkscent database"),
        (["crawl", "birds", "--seed", "http://127.0.0.1:1", "--model", "notes.txt"], "neither a model's folder"),
        (["crawl", "birds", "--seed", "http://127.0.0.1:1", "--mock", ""], "neither a file nor"),
        (["index", "nothing"], "no file or folder"),
        (["export"], "no database"),
        (["train", "notes.txt", "--out", "."], "not a model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(tmp_path, arguments, cause):
    (tmp_path / "notes.txt").write_text(BIRDS)
    done = linkscent(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.fullmatch(f"Error: .*{cause}.*\n", done.stderr)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", BIRDS)]
