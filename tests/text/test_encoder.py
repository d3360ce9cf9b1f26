"""The only tests that download: they are skipped where the model hub can't be reached."""

import asyncio
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import BIRDS, fan, html, linkscent, site
from linkscent import api
from linkscent.text.encoder import NETWORK, TOKENIZER, Encoder

A = "https://a.example"


@pytest.fixture(scope="module")
def folder(real_environment):
    script = "import asyncio, linkscent.text.encoder as it; print(asyncio.run(it.default_folder()))"
    done = subprocess.run([sys.executable, "-c", script], env=real_environment, capture_output=True, text=True)
    if "can't be downloaded" in done.stderr:
        pytest.skip("the model hub can't be reached")
    return Path(done.stdout.strip())


def test_vectors_are_of_unit_length_and_follow_meaning(folder):
    encoder = Encoder(folder)
    phrase, near, far, long = encoder.encode(["containers", "Docker images", "sourdough", "\0\ud800é " * 10**5])
    assert phrase @ near > phrase @ far + 0.15
    assert long @ long == pytest.approx(1)


def test_it_steers_where_the_words_are_unknown_and_a_crawl_can_go_on_without_it(run, db, folder):
    anchors = ["Sourdough", "Knitting", "Docker containers", "Badminton"]
    home = "".join(f'<p><a href="/{at}">{anchor}</a>{" The." * 60}' for at, anchor in enumerate(anchors))
    web = site({"/": home} | {f"/{at}": html(anchor) for at, anchor in enumerate(anchors)})
    run("kubernetes", transport=web, encoder=folder, max_pages=2, concurrency=1)
    assert web.requests[1] == f"{A}/2"
    assert asyncio.run(api.why(f"{A}/2", db)).relevance.meaning > 0.2
    assert run("kubernetes", transport=web)[1].pages == len(web.requests) == 5


def test_if_it_cannot_be_had_one_line_says_so(tmp_path, serve):
    done = linkscent("crawl", "birds", "--seed", serve({"/": html("Home", BIRDS)}).url, "--delay", 0, cwd=tmp_path)
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if "encoder" in line] == [
        "The sentence encoder Xenova/all-MiniLM-L6-v2 can't be downloaded. The crawl goes on without it."
    ]


def test_a_hub_that_never_answers_is_given_up(tmp_path, serve):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hub = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        seed = serve({"/": html("Home", BIRDS)}).url
        hurried = (
            "from linkscent import cli; from linkscent.text import encoder; encoder.TOKENIZER_SECONDS = 0.5; cli.main()"
        )
        arguments = [sys.executable, "-c", hurried, "crawl", "birds", "--seed", seed, "--delay", "0"]
        done = subprocess.run(arguments, cwd=tmp_path, env=os.environ | hub, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "can't be downloaded" in done.stderr) == (0, True)


def test_another_script_does_without_it(run):
    assert "Latin alphabet" in run("птицы", transport=site(fan(1)), encoder=True)[1].notes[0]


@pytest.mark.parametrize(("files", "cause"), [((), "no sentence encoder in"), ((TOKENIZER, NETWORK), "damaged")])
def test_a_named_folder_must_hold_one(run, db, tmp_path, files, cause):
    (tmp_path / "onnx").mkdir()
    for name in files:
        (tmp_path / name).write_text("{}")
    with pytest.raises(api.ModelError, match=cause):
        run(transport=site(fan(1)), encoder=tmp_path)
    assert not db.exists()
