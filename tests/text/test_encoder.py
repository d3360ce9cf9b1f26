"""The real default encoder. Where it can't be downloaded, the tests that need it are skipped, or fail in CI."""

import asyncio
import os
import shutil

import pytest

from helpers import BIRDS, fan, html, invoke, linkscent, site
from linkscent import api
from linkscent.text.encoder import NETWORK, REPOSITORY, REVISION, TOKENIZER, Encoder, choose_encoder, snapshot_folder

A = "https://a.example"


def test_vectors_are_of_unit_length_and_follow_meaning(encoder_folder):
    encoder = Encoder(encoder_folder)
    phrase, near, far, long = encoder.encode(["containers", "Docker images", "sourdough", "\0\ud800é " * 10**5])
    assert phrase @ near > phrase @ far + 0.15
    assert long @ long == pytest.approx(1)


def test_it_steers_where_the_words_are_unknown_and_a_crawl_can_go_on_without_it(run, db, encoder_folder):
    anchors = ["Sourdough", "Knitting", "Docker containers", "Badminton"]
    home = "".join(f'<p><a href="/{at}">{anchor}</a>{" The." * 60}' for at, anchor in enumerate(anchors))
    web = site({"/": home} | {f"/{at}": html(anchor) for at, anchor in enumerate(anchors)})
    run("kubernetes", transport=web, max_pages=2, concurrency=1)
    assert web.requests[1] == f"{A}/2"
    assert asyncio.run(api.why(f"{A}/2", db)).relevance.meaning > 0.2
    assert run("kubernetes", transport=web, encoder=False)[1].pages == len(web.requests) == 5


def test_the_default_is_loaded_once_and_its_users_share_no_vectors(encoder_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    shutil.copytree(encoder_folder, snapshot_folder())
    first = asyncio.run(choose_encoder(True, "owls", pytest.fail))
    shutil.rmtree(snapshot_folder())
    second = asyncio.run(choose_encoder(True, "owls", pytest.fail))
    in_a_batch = first.encode(["barn owl", "steam train", "rye bread"])[0]
    alone = Encoder(encoder_folder).encode(["barn owl"])[0]
    assert list(second.encode(["barn owl"])[0]) == list(alone) != list(in_a_batch)


def test_a_named_folder_is_used(run, db, encoder_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    run(transport=site(fan(1)), encoder=encoder_folder)
    assert asyncio.run(api.why(f"{A}/0", db)).relevance.meaning > 0.2


def test_if_it_cannot_be_had_one_line_says_so(tmp_path, serve, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    seed = serve({"/": html("Home", BIRDS)}).url
    done = invoke("crawl", "birds", "--seed", seed, "--delay", 0, "--db", tmp_path / "a.db")
    assert done.exit_code == 0
    assert [line for line in done.stderr.splitlines() if "encoder" in line] == [
        "The sentence encoder Xenova/all-MiniLM-L6-v2 can't be downloaded: HF_HUB_OFFLINE is set. "
        "The crawl goes on without it."
    ]


def test_a_first_crawl_leaves_only_the_encoder_in_the_home_folder(tmp_path, serve, encoder_folder):
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    home.mkdir()
    temporary.mkdir()
    paths = {f"/{REPOSITORY}/resolve/{REVISION}/{name}": encoder_folder / name for name in (TOKENIZER, NETWORK)}
    hub = serve({path: (200, {}, file.read_bytes()) for path, file in paths.items()})
    # Little is inherited, since a variable such as CI may itself turn a library's telemetry off.
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= {"HOME": str(home), "TMPDIR": str(temporary), "HF_ENDPOINT": hub.url}
    seed = serve(fan(1)).url
    done = linkscent("crawl", "birds", "--seed", seed, "--delay", 0, cwd=tmp_path, env=environment)
    assert (done.returncode, "without it" in done.stderr, hub.paths) == (0, False, list(paths))
    snapshot = home / ".cache/huggingface/hub/models--Xenova--all-MiniLM-L6-v2/snapshots" / REVISION
    files = {snapshot / TOKENIZER, snapshot / NETWORK}
    assert {*home.rglob("*"), *temporary.iterdir()} - {*(snapshot / NETWORK).parents} == files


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
