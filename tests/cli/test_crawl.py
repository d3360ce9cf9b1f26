import re
import signal
import subprocess
import time

import pytest

from helpers import BIRDS, command, fan, html, invoke, linkscent, rows

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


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


def test_ctrl_c_prints_how_to_resume(db, serve):
    server = serve(fan(50))
    arguments = command("crawl", "birds", "--seed", server.url, "--delay", 0.1, "--no-encoder", "--db", db)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while len(server.paths) < 3 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert process.returncode == 130
    progress_lines = r"(\d+/100 requests.*\n)*"  # a slow start prints some
    assert re.fullmatch(f"{progress_lines}Interrupted after .* To go on: linkscent crawl --db {db}\n", message)
