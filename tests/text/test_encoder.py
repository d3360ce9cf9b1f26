"""The real default encoder. Where it can't be downloaded, the tests that need it are skipped, or fail in CI."""

import asyncio
import os
import pwd
import shutil
import socket
import ssl
from base64 import b64encode
from hashlib import sha256

import pytest
import trustme

from helpers import BIRDS, fan, html, invoke, linkscent, site
from linkscent import api
from linkscent.core.errors import EncoderError
from linkscent.crawl.encoder_choice import EncoderChoice
from linkscent.text import hub
from linkscent.text.encoder import ENGLISH, NETWORK, TOKENIZER, Encoder, snapshot_folder

A = "https://a.example"
REPOSITORY, REVISION = ENGLISH.repository, ENGLISH.revision
CONTENT = {TOKENIZER: b"words", NETWORK: b"weights"}
PATHS = {name: f"/{REPOSITORY}/resolve/{REVISION}/{name}" for name in CONTENT}
SNAPSHOTS = "models--Xenova--all-MiniLM-L6-v2/snapshots"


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
    first = asyncio.run(EncoderChoice(True, pytest.fail).first("owls"))
    shutil.rmtree(snapshot_folder())
    second = asyncio.run(EncoderChoice(True, pytest.fail).first("owls"))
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
    stub = serve({path: (200, {}, file.read_bytes()) for path, file in paths.items()})
    # Little is inherited, since a variable such as CI may itself turn a library's telemetry off.
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment |= {"HOME": str(home), "TMPDIR": str(temporary), "HF_ENDPOINT": stub.url}
    seed = serve(fan(1)).url
    done = linkscent("crawl", "birds", "--seed", seed, "--delay", 0, cwd=tmp_path, env=environment)
    assert (done.returncode, "without it" in done.stderr, stub.paths) == (0, False, list(paths))
    snapshot = home / ".cache/huggingface/hub/models--Xenova--all-MiniLM-L6-v2/snapshots" / REVISION
    files = {snapshot / TOKENIZER, snapshot / NETWORK}
    assert {*home.rglob("*"), *temporary.iterdir()} - {*(snapshot / NETWORK).parents} == files


@pytest.mark.parametrize(("files", "cause"), [((), "no sentence encoder in"), ((TOKENIZER, NETWORK), "damaged")])
def test_a_named_folder_must_hold_one(run, db, tmp_path, files, cause):
    (tmp_path / "onnx").mkdir()
    for name in files:
        (tmp_path / name).write_text("{}")
    with pytest.raises(api.ModelError, match=cause):
        run(transport=site(fan(1)), encoder=tmp_path)
    assert not db.exists()


# The download, with loopback servers as the hub and the proxy, and small files in the model's place.


def routes(origin=""):
    return {origin + PATHS[name]: (200, {}, content) for name, content in CONTENT.items()}


def download(notes=None, proxy=None):
    return asyncio.run(ENGLISH.folder(([] if notes is None else notes).append, proxy))


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def server(serve, monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGINGFACE_", "TRANSFORMERS_", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    server = serve(routes())
    monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name, content in CONTENT.items():
        monkeypatch.setitem(ENGLISH.files, name, hub.Checksum(len(content), sha256(content).hexdigest()))
    return server


def test_two_requests_that_say_nothing_of_the_user_and_then_none(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "s3cret")
    folder = download()
    assert folder == tmp_path / ".cache/huggingface/hub" / SNAPSHOTS / REVISION == download()
    assert files_in(folder) == CONTENT
    assert len(files_in(tmp_path)) == 2
    assert server.paths == list(PATHS.values())
    usual = {"Host": f"127.0.0.1:{server.port}", "Accept": "*/*", "Connection": "keep-alive"}
    for *_, headers in server.log:
        assert dict(headers) == usual | {"User-Agent": "linkscent", "Accept-Encoding": "identity"}


@pytest.mark.parametrize(
    ("variable", "below"),
    [("HF_HUB_CACHE", ""), ("HUGGINGFACE_HUB_CACHE", ""), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")],
)
@pytest.mark.parametrize("revision", [REVISION, "0" * 40])
def test_files_that_the_hubs_own_tools_stored_are_used(server, tmp_path, monkeypatch, variable, below, revision):
    monkeypatch.setenv(variable, "~/models")
    folder = tmp_path / "models" / below / SNAPSHOTS / revision
    (folder / "onnx").mkdir(parents=True)
    for name, content in CONTENT.items():
        (blob := tmp_path / content.decode()).write_bytes(content)
        (folder / name).symlink_to(blob)
    assert (download(), server.log) == (folder, [])


@pytest.mark.parametrize("damaged", [b"", b"weigh", b"weighty", b"weights!"])
def test_a_damaged_file_is_never_used_and_it_alone_is_fetched_again(server, monkeypatch, damaged):
    (download() / NETWORK).write_bytes(damaged)
    monkeypatch.setenv("HF_HUB_OFFLINE", "true")
    with pytest.raises(EncoderError, match="HF_HUB_OFFLINE is set"):
        download()
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    assert files_in(download(notes := [])) == CONTENT
    assert "model_quantized.onnx is damaged" in notes[0]
    assert server.paths[2:] == [PATHS[NETWORK]]


def endless(status):
    def answer(handler):
        handler.wfile.write(b"HTTP/1.1 %d -\r\nLocation: /moved\r\n\r\n" % status)
        for _ in range(2**14):
            handler.wfile.write(bytes(2**16))
        handler.rfile.read()  # the end of the body never comes

    return answer


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, {}, b"weighty"), "model_quantized.onnx that arrived doesn't match its checksum"),
        (endless(200), "doesn't match its checksum"),
        ((200, {"Content-Length": 9, "Connection": "close"}, b"wei"), "the connection failed"),
        ((404, {}, b""), "HTTP 404"),
        ((302, {"Location": PATHS[NETWORK]}, b""), "too many redirects"),
    ],
)
def test_a_wrong_answer_is_named_and_nothing_is_kept(server, tmp_path, answer, cause):
    server.routes[PATHS[NETWORK]] = answer
    with pytest.raises(EncoderError, match=cause):
        download()
    assert files_in(tmp_path) == {}


def test_a_redirect_is_followed_without_reading_its_body(server):
    server.routes |= {"/moved": server.routes[PATHS[NETWORK]], PATHS[NETWORK]: endless(302)}
    assert files_in(download()) == CONTENT


@pytest.mark.parametrize(
    ("owner", "limit", "cause"), [(hub, "SILENCE_SECONDS", "doesn't answer"), (ENGLISH, "max_seconds", "took over")]
)
@pytest.mark.usefixtures("server")
def test_a_hub_that_never_answers_is_given_up(monkeypatch, owner, limit, cause):
    monkeypatch.setattr(owner, limit, 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(EncoderError, match=cause):
            download()


@pytest.mark.parametrize("home", ["unwritable", "none"])
@pytest.mark.usefixtures("server")
def test_without_a_cache_a_private_temporary_folder_is_used(tmp_path, monkeypatch, home):
    (tmp_path / "file").touch()  # not even root can write below a file
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    if home == "none":
        monkeypatch.delenv("HOME")
        monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    folder = download(notes := [])
    assert (files_in(folder), folder.stat().st_mode & 0o777) == (CONTENT, 0o700)
    assert "Set HF_HOME" in notes[0]
    assert files_in(tmp_path) == {"file": b""}


def test_the_crawls_proxy_carries_it_whatever_the_environment_says(run, server, serve, monkeypatch):
    proxy, other = serve(routes(server.url)), serve({})
    monkeypatch.setenv("HTTP_PROXY", other.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    run(transport=site(fan(1)), encoder=True, proxy=proxy.url.replace("//", "//ann:s3%40cret@"))
    assert proxy.paths == list(routes(server.url))
    assert {it["Proxy-Authorization"] for *_, it in proxy.log} == {f"Basic {b64encode(b'ann:s3@cret').decode()}"}
    assert server.log == other.log == []


@pytest.mark.parametrize(("alive", "cause"), [(True, "the proxy refused"), (False, "through the proxy failed")])
def test_a_failing_proxy_is_not_bypassed_and_its_password_is_not_shown(run, server, serve, monkeypatch, alive, cause):
    proxy = serve({})
    if alive:
        monkeypatch.setenv("HF_ENDPOINT", server.url.replace("http", "https"))
    else:
        proxy.close()
    pages, status = run(transport=site(fan(1)), encoder=True, proxy=proxy.url.replace("//", "//ann:s3cret@"))
    assert (len(pages), server.log) == (2, [])
    assert cause in status.notes[0]
    assert "s3cret" not in str(status.notes)


def test_the_environments_proxy_is_used_otherwise(server, serve, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "gopher://ann:s3cret@127.0.0.1")
    with pytest.raises(EncoderError, match=r"downloaded: a proxy, .* in the environment can't be used\.$"):
        download()
    monkeypatch.setenv("HTTP_PROXY", serve(routes(server.url)).url)
    assert (files_in(download()), server.log) == (CONTENT, [])


@pytest.mark.usefixtures("server")
def test_the_environments_certificates_are_trusted(serve, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    monkeypatch.setenv("HF_ENDPOINT", serve(routes(), tls=tls).url)
    with pytest.raises(EncoderError, match="certificate"):
        download()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert files_in(download()) == CONTENT
