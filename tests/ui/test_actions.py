"""What the web page is told when things go wrong behind it, and its actions on PostgreSQL."""

import asyncio
import io
import socket
import ssl
import time
import zipfile

import pyarrow.parquet as pq
import pytest
import trustme

from helpers import BIRDS, client_of, html, library, site
from linkscent.text.encoder import ENGLISH
from linkscent.ui.wording import for_the_page


def post(client, action, **form):
    response = client.post(f"api/{action}", json=form)
    assert response.status_code == 200, response.text
    return response


def crawled(client, *seeds, **options):
    post(client, "start", **{"phrase": "owls and hawks", "seeds": seeds, "encoder": False, "delay": 0} | options)
    for _ in range(600):
        if not (status := post(client, "status", limit=1).json())["running"]:
            return status
        time.sleep(0.1)
    pytest.fail("The crawl didn't end.")


def test_a_bad_name_a_bad_certificate_and_a_failed_encoder_download(served, serve, monkeypatch, tmp_path, impatient):
    async def only_numbers(_, host, port, **options):
        return socket.getaddrinfo(host, port, flags=socket.AI_NUMERICHOST, **options)

    monkeypatch.setattr(asyncio.BaseEventLoop, "getaddrinfo", only_numbers)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.2").configure_cert(tls)
    untrusted, good = serve({"/": html("Hawk", BIRDS)}, "127.0.0.2", tls=tls), serve({"/": html("Owl", BIRDS)})
    hub = serve({f"/{ENGLISH.repository}/resolve/{ENGLISH.revision}/{name}": "cut" for name in ENGLISH.files})
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    with client_of(served().url) as client:
        status = crawled(client, "https://owls.invalid/")
        assert status["state"] == ""
        assert status["problems"] == ["No page was stored. https://owls.invalid: the host name can't be resolved."]

        status = crawled(client, "https://owls.invalid/", untrusted.url, good.url, encoder=True)
        problems = dict(problem.split(": ", 1) for problem in status["problems"])
        assert problems.keys() == {"https://owls.invalid", untrusted.url}
        assert "certificate isn't trusted" in problems[untrusted.url]
        assert (status["pages"], untrusted.log) == (1, [])
        [note] = [note for note in status["notes"] if "encoder" in note]  # and none that says it is downloading
        assert "can't be downloaded" in note
        assert note.endswith("The crawl goes on without it.")


def test_the_actions_work_on_postgresql(served, server_db):
    pages = library(2)
    web = site(pages | {"/": html("Home", "", [(path, "more") for path in pages])})
    with client_of(served(web, server_db).url) as client:
        assert post(client, "status").json()["pages"] == 0
        status = crawled(client, "a.example")
        assert (status["pages"], status["state"]) == (7, "Stopped because no link is left to follow.")
        url, title = status["best"][0]["url"], status["best"][0]["title"]
        assert [step["title"] for step in post(client, "page", url=url).json()["path"]] == ["Home", title]
        assert "threshold" in post(client, "why", url=url).text
        assert post(client, "feedback", kind="good", pages=[url]).json()["titles"] == {url: title}
        assert url in [hit["url"] for hit in post(client, "search", query="owls").json()["hits"]]
        assert len(post(client, "map", count=2).json()["urls"]) >= 6
        parquet = post(client, "download", format="parquet", all_pages=True).content
        assert pq.read_table(io.BytesIO(parquet)).num_rows == 7
        assert post(client, "download", format="warc").content.startswith(b"WARC/")
        with zipfile.ZipFile(io.BytesIO(post(client, "download", format="markdown").content)) as archive:
            assert {name.rpartition(".")[2] for name in archive.namelist()} == {"md"}
        refused = client.post("api/download", json={"format": "warc", "chunks": True})
        assert (refused.status_code, "--" in refused.text) == (400, False)


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Give one with --seed URL.", "Give one with “Start pages”."),
        ("raise --max-pages above 5 to go on", "raise “Requests” above 5 to go on"),
        ("it's a link, which --exclude leaves out", "it's a link, which “Follow no URL that matches” leaves out"),
        ("seeds.0: it is empty.", "“Start pages”: it is empty."),
        ("To run it, use --javascript auto.", "To run it, use the setting `javascript = auto`."),
        ("and `--proxy none` goes without it", "and the setting `proxy = none` goes without it"),
        ("with --header, or", "with the setting `headers`, or"),
        ("or use another --db.", "or use another `serve --db`."),
        ("or --clear browser.", "or the command line's `--clear browser`."),
        ("add `--clear header` to the `crawl` command", None),
        ("`export --all` lists its pages.", None),
        ("There is no stored page 'git log --all'. https://a.example/x--all", None),
    ],
)
def test_a_message_names_fields_and_not_options(message, reworded):
    assert for_the_page(message) == (reworded or message)
