import asyncio
import gzip
import ssl
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
import trustme

from linkscent.core.records import Result
from linkscent.fetch import fetcher
from linkscent.fetch.fetcher import HttpFetcher
from linkscent.fetch.network import GuardedNetwork, NetworkTransport, is_public


async def to_loopback(host, port):
    return ["127.0.0.1"]


def get(*urls, network=None, proxy=None, purpose="page"):
    async def one(transport, url):
        reply = await HttpFetcher(transport, "me@a.example").fetch(url, purpose)
        return SimpleNamespace(outcome=reply.outcome, retry_after=reply.retry_after, body=reply.read())

    async def run():
        async with NetworkTransport(network or GuardedNetwork((), True, to_loopback), proxy) as real:
            return [await one(real, url) for url in urls]

    return asyncio.run(run())


def test_the_user_agent_is_honest(serve):
    server = serve({"/": (200, {"Content-Encoding": "gzip"}, gzip.compress(b"<p>hi"))})
    assert [reply.body for reply in get(f"{server.url}/", f"{server.url}/")] == [b"<p>hi"] * 2
    headers = server.log[1][2]
    assert headers["User-Agent"].startswith("linkscent/")
    assert "me@a.example" in headers["User-Agent"]


def drip(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
    for _ in range(200):
        handler.wfile.write(b"x")
        time.sleep(0.05)


def hang_up(handler):
    handler.close_connection = True


@pytest.mark.parametrize(
    ("route", "result", "detail"),
    [
        ((403, {}, b""), Result.REJECTED, "HTTP 403 Forbidden"),
        ((503, {}, b""), Result.FAILED, "HTTP 503"),
        ((302, {"Location": "/b#x"}, b""), Result.REDIRECT, "/b"),
        ((302, {"Location": "file:///etc/passwd"}, b""), Result.REJECTED, "no usable URL"),
        ((200, {"Content-Type": "image/png"}, b""), Result.SKIPPED, "image/png"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(30 * 2**20), 1)), Result.UNREADABLE, "10 MB"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"<p>cut short")[:-12]), Result.UNREADABLE, "compression"),
        (drip, Result.UNREADABLE, "to arrive"),
        (lambda handler: time.sleep(3), Result.FAILED, "no answer"),
        (hang_up, Result.FAILED, "disconnected"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_kind_of_answer_becomes_an_outcome(serve, monkeypatch, route, result, detail):
    monkeypatch.setattr(fetcher, "ANSWER_SECONDS", 1)
    monkeypatch.setattr(fetcher, "TOTAL_SECONDS", 1)
    server = serve({"/": route, "/next": "fine"})
    first, second = get(f"{server.url}/", f"{server.url}/next")
    assert first.outcome.result is result
    assert detail in first.outcome.detail
    assert second.body == b"fine"


def test_retry_after_in_seconds_or_as_a_date(serve):
    waits = {"/s": "120", "/d": formatdate(time.time() + 120, usegmt=True), "/junk": "soon"}
    server = serve({path: (429, {"Retry-After": wait}, b"") for path, wait in waits.items()})
    assert [reply.retry_after for reply in get(*(server.url + path for path in waits))] == pytest.approx(
        [120, 120, 0], abs=20
    )


def test_a_long_robots_file_is_cut_at_a_line(serve):
    server = serve({"/robots.txt": (200, {"Content-Type": "x/y"}, b"Disallow: /abcd\n" * 40_000)})
    assert get(f"{server.url}/robots.txt", purpose="robots")[0].body == b"Disallow: /abcd\n" * 32_768


def test_tls_is_verified_against_the_name(serve, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("good.example").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    secure, plain = serve({"/": "hi"}, tls=context).port, serve({}).port
    good, bad, none = get(
        f"https://good.example:{secure}/", f"https://bad.example:{secure}/", f"https://good.example:{plain}/"
    )
    assert good.body == b"hi"
    assert "certificate" in bad.outcome.detail
    assert "http://" in none.outcome.detail


def test_old_pools_are_closed_and_their_hosts_still_work(serve, monkeypatch):
    monkeypatch.setattr("linkscent.fetch.network.MAX_IDLE_POOLS", 1)
    port = serve({"/": "hi"}).port
    assert {reply.body for reply in get(*(f"http://h{number % 4}.example:{port}/" for number in range(8)))} == {b"hi"}


PRIVATE = """127.0.0.1 10.1.2.3 192.168.0.1 169.254.0.9 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1 fc00::1 ff02::1
::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: ::10.0.0.1"""


def test_which_addresses_are_public():
    assert [address for address in PRIVATE.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::", "::ffff:93.184.216.34"]))


def test_the_guard_checks_what_a_name_resolves_to(serve):
    server = serve({"/": "inside"})
    network = GuardedNetwork({"seed.example"}, False, to_loopback)
    other, seed = get(f"http://other.example:{server.port}/", f"http://seed.example:{server.port}/", network=network)
    assert (other.outcome.result, seed.body, len(server.log)) == (Result.REFUSED, b"inside", 1)
    assert "--allow-private" in other.outcome.detail


def test_the_next_address_is_tried_when_one_is_dead(serve):
    async def two_addresses(host, port):
        return ["127.0.0.9", "127.0.0.1"]

    port = serve({"/": "hi"}).port
    assert get(f"http://a.example:{port}/", network=GuardedNetwork((), True, two_addresses))[0].body == b"hi"


@pytest.mark.parametrize("unasked", [b"", b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n"])
def test_a_connection_that_the_server_has_closed_or_spoken_on_is_not_used_again(serve, unasked):
    def then_hang_up(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
        answered.wait(5)
        handler.wfile.write(unasked)
        handler.close_connection = True

    async def twice(url):
        async with NetworkTransport(GuardedNetwork((), True)) as real:
            (await HttpFetcher(real).fetch(f"{url}/")).close()
            answered.set()
            await asyncio.sleep(0.5)
            (response := await HttpFetcher(real).fetch(f"{url}/next")).close()
            return response

    answered = threading.Event()
    assert asyncio.run(twice(serve({"/": then_hang_up, "/next": "fine"}).url)).outcome.result is Result.PAGE
