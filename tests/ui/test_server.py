import os
import re
import socket
import subprocess
import sys

import pytest

from helpers import client_of, command, html, query, store_pages
from linkscent.api import SettingsError, StoreError
from linkscent.ui.handlers import ACTIONS
from linkscent.ui.server import Server

MARK = {"kind": "good", "pages": ["Owl"]}


def status_of(address, action, **options):
    with client_of(address) as client:
        return client.post(f"api/{action}", json={}, **options).status_code


def test_every_action_needs_this_runs_token(served, db):
    store_pages(db, {"/": html("Owl", "An owl.")})
    server, another = served(), served()
    token = server.url.partition("=")[2]
    with client_of(server.url) as client:
        del client.headers["Authorization"]
        wrong = [
            "Bearer",
            f"Bearer {token[:-1]}",
            f"Bearer {token}0",
            f"Bearer {another.url.partition('=')[2]}",
            b"\xff",
        ]
        for headers in [{}, {"Cookie": f"token={token}"}, *({"Authorization": it} for it in wrong)]:
            for action in [*ACTIONS, "login"]:
                response = client.post(f"api/{action}", json=MARK, headers=headers)
                assert (response.status_code, "open the whole address" in response.text) == (403, True)
        for action in [*ACTIONS, "login"]:
            assert client.get(f"api/{action}").status_code == 404
    assert query(db, "SELECT * FROM feedback") == []


def test_the_launch_token_is_only_good_for_one_login(served):
    server = served()
    assert [status_of(server.launch_url, it) for it in ("status", "login", "login", "status")] == [403, 200, 403, 403]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who owns a connection")
def test_another_account_can_neither_use_nor_spend_the_launch_token(served, monkeypatch):
    server, other = served(), os.geteuid() + 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: other)
        assert status_of(server.launch_url, "login") == 403
    assert status_of(server.launch_url, "login", headers={"X-Forwarded-For": "127.0.0.2"}) == 200


def test_the_command_prints_one_token_and_gives_the_browser_another(db):
    environment = os.environ | {"BROWSER": "echo %s"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command("serve", "--db", db, "--port", 0), env=environment, **pipes) as process:
        try:
            printed, opened = re.search(r"http://\S+", process.stderr.readline())[0], process.stdout.readline().strip()
            assert (status_of(printed, "status"), status_of(opened, "status")) == (200, 403)
            assert status_of(opened, "login") == 200
        finally:
            process.kill()


def test_requests_from_other_sites_are_refused(served, db):
    store_pages(db, {"/": html("Owl", "An owl.")})
    with client_of(served().url) as client:
        port = client.base_url.port
        for headers in (
            {"Host": f"other.example:{port}"},
            {"Host": f"localhost:{port}.other.example"},
            {"Origin": "https://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            assert client.post("api/feedback", json=MARK, headers=headers).status_code == 403
            assert client.get("", headers=headers).status_code == 403
        assert client.post("api/feedback", data=MARK, headers={"Content-Type": "text/plain"}).status_code == 415
        assert client.get("api/feedback").status_code == 404
        assert client.post("api/feedback", json={}).json()["remarks"] == []
        assert client.post("api/feedback", json=MARK, headers={"Origin": f"http://127.0.0.1:{port}"}).json()["remarks"]
        assert "frame-ancestors 'none'" in client.get("").headers["Content-Security-Policy"]


def test_bad_requests_get_a_message(served, db):
    store_pages(db, {"/": html("Owl", "An owl.")})
    with client_of(served().url) as client:
        for action, body, message in (
            ("search", "{", "not valid JSON"),
            ("search", "[" * 100_000, "not valid JSON"),
            ("search", "[]", "dictionary"),
            ("search", '{"query": "\\ud800"}', "query"),
            ("start", '{"phrase": "owls", "seeds": ["a.example"], "seeds_file": "x"}', "no such setting"),
            ("start", '{"phrase": "owls", "seeds": []}', "no page to start from"),
            ("map", '{"count": 2}', "only 1 page"),
            ("link", '{"text": " "}', "empty"),
            ("check", "{}", "no such action"),
        ):
            assert message in client.post(f"api/{action}", content=body).json()["error"]
        assert client.post("api/link", headers={"Content-Length": "0"}).status_code == 400
        assert client.post("api/link", json={"text": "x" * 2**20}).status_code == 413


def test_it_will_not_start_on_a_taken_port_or_a_foreign_file(db):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SettingsError, match="another --port"):
        Server(db, taken.getsockname()[1])
    db.write_text("my thesis " * 100)
    with pytest.raises(StoreError, match="not a linkscent database"):
        Server(db, 0)
