import socket

import httpx2
import pytest

from helpers import html, store_pages
from linkscent.api import SettingsError, StoreError
from linkscent.ui.server import Server

MARK = {"kind": "good", "pages": ["Owl"]}


def test_only_its_own_page_may_ask_anything(served, db):
    store_pages(db, {"/": html("Owl", "An owl.")})
    with httpx2.Client(base_url=(url := served()), trust_env=False) as client:
        port = url.split(":")[2][:-1]
        for headers in (
            {"Host": f"other.example:{port}"},
            {"Host": f"localhost:{port}.other.example"},
            {"Origin": "https://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
        ):
            assert client.post("api/feedback", json=MARK, headers=headers).status_code == 403
            assert client.get("", headers=headers).status_code == 403
        assert client.post("api/feedback", data=MARK).status_code == 415
        assert client.get("api/feedback").status_code == 404
        assert client.post("api/feedback", json={}).json() == {"remarks": []}
        assert client.post("api/feedback", json=MARK, headers={"Origin": url[:-1]}).json()["remarks"]
        assert "frame-ancestors 'none'" in client.get("").headers["Content-Security-Policy"]


def test_bad_requests_get_a_message(served, db):
    store_pages(db, {"/": html("Owl", "An owl.")})
    with httpx2.Client(base_url=served(), headers={"Content-Type": "application/json"}, trust_env=False) as client:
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
