"""Malformed heads, odd compression, cookies, generic types and proxy variables, at raw loopback servers."""

import asyncio
import gzip
import io
import socket
import ssl
import zipfile
import zlib
from random import Random
from types import SimpleNamespace

import brotli
import httpx2
import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from helpers import pdf
from linkscent.core.records import Result
from linkscent.fetch import cookies
from linkscent.fetch.compression import BodyDecoder, zstd
from linkscent.fetch.cookies import CookieJar
from linkscent.fetch.fetcher import HttpFetcher
from linkscent.fetch.network import GuardedNetwork, NetworkTransport
from linkscent.fetch.proxies import proxy_variable

PAGE = b"<html><p>" + Random(0).randbytes(1500).hex().encode() + b"</html>"
OK, HI = b"HTTP/1.1 200 OK\r\n", b"Content-Length: 2\r\n\r\nhi"
FORGED = OK + b"Content-Length: 6\r\n\r\nforged"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"


async def to_loopback(host, port):
    return ["127.0.0.1"]


def get(*urls, proxy=None, purpose="page", allow_private=True):
    async def run():
        async with NetworkTransport(GuardedNetwork((), allow_private, to_loopback), proxy) as transport:
            fetcher = HttpFetcher(transport)
            return [await fetcher.fetch(url, purpose) for url in urls]

    return [
        SimpleNamespace(result=it.outcome.result, detail=it.outcome.detail, body=it.read(), response=it)
        for it in asyncio.run(run())
    ]


def raw(answer, close=False):
    def route(handler):
        handler.close_connection = close
        handler.wfile.write(answer)

    return route


SLOPPY = [
    OK + b"Policy: a;\r\nimg-src 'self';\r\n" + HI,
    OK + b"Content-Length : 2\r\nA name: b\r\n: c\r\nCaf\xe9: d\r\n\r\nhi",
    OK + b" leading: fold\r\nContent-Length:\r\n\t2\r\n\r\nhi",
    OK + b"A: b\0c\x0b\x7f\xff\rContent-Length: 9\r\n" + HI,
    OK + b"Content-Length: 2, 2\r\n" + HI,
    OK + b"Transfer-Encoding: identity\r\n" + HI,
    OK + b"Content-Length: 99\r\nTransfer-Encoding: Chunked\r\n" + CHUNKED,
    OK + b"Transfer-Encoding: chunked\n\n1;x=y\nh\n1 \ni\n0\nA: b\n\n",
    b"\r\n\xef\xbb\xbfhttp/1.1  200\nContent-Length: 2\n\nhi",
    b"HTTP/1.1 103 Early Hints\r\nno colon\r\n\r\n" + OK + b"no colon\r\n" + HI,
    OK + HI + FORGED,
    OK + CHUNKED + FORGED,
    OK + HI + b"\r\n",
]


@pytest.mark.parametrize("way", ["plain", "tls", "proxy"])
def test_a_sloppy_response_is_read_and_never_becomes_the_next(serve, tmp_path, monkeypatch, way):
    context = None
    if way == "tls":
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    server = serve(routes := {}, tls=context)
    prefix, proxy = ("http://a.example", server.url) if way == "proxy" else ("", None)
    routes |= {f"{prefix}/{at}": raw(answer) for at, answer in enumerate(SLOPPY)} | {f"{prefix}/next": "next"}
    urls = [f"{prefix or server.url}/{path}" for at in range(len(SLOPPY)) for path in ("next", at, "next")]
    assert [it.body for it in get(*urls, proxy=proxy)] == [b"next", b"hi", b"next"] * len(SLOPPY)


def test_only_a_connection_whose_responses_were_in_order_is_used_again(serve):
    def noting(answer):
        return lambda handler: (ports.append(handler.client_address[1]), handler.wfile.write(answer))

    ports, bodiless = [], b"HTTP/1.1 204 No Content\r\n\r\n"
    answers = [OK + HI, OK + CHUNKED, SLOPPY[0], bodiless + FORGED, OK + HI]
    server = serve({f"/{at}": noting(answer) for at, answer in enumerate(answers)})
    assert get(*(server.url + path for path in server.routes))[-1].body == b"hi"
    assert [ports.index(port) for port in ports] == [0, 0, 0, 3, 4]


def test_bytes_after_a_proxy_s_answer_do_not_pass_for_the_site_s(serve):
    proxy = serve({"a.example:443": raw(OK + b"\r\n" + FORGED)})
    assert get("https://a.example/", proxy=proxy.url)[0].detail == "bytes came before the TLS handshake"


def test_a_body_that_ends_early_counts_only_if_it_shows_its_own_end(serve):
    too_long = OK + b"Content-Length: 9000\r\n"
    whole = [
        too_long + b"\r\n" + PAGE,
        too_long + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(PAGE),
        OK + b"Content-Length: many\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(PAGE)[:-8],
        OK + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (len(PAGE), PAGE),
    ]
    broken = [
        too_long + b"\r\n" + PAGE[:-9],
        OK + b"Set-Cookie: s3cret\r\nContent-Length: 1\r\n" + HI,
        OK + b"Set-Cookie: s3cret\r\n" * 20_000 + HI,
        OK + b"Set-Cookie: " + b"s3cret" * 30_000,
        b"s3cret\r\n" + OK + HI,
    ]
    server = serve({f"/{at}": raw(answer, close=True) for at, answer in enumerate(whole + broken)})
    replies = get(*(server.url + path for path in server.routes))
    assert [it.body or it.result for it in replies] == [PAGE] * len(whole) + [Result.FAILED] * len(broken)
    assert "s3cret" not in "".join(it.detail for it in replies)


def test_each_header_keeps_its_own_encoding(serve):
    moved, other = b"HTTP/1.1 302 Found\r\nLocation: /caf%b\r\n", b"Server: caf\xe9\r\nLink: </\xc3\xa9>\r\n" + HI
    url = serve({"/8": raw(moved % b"\xc3\xa9" + other), "/1": raw(moved % b"\xe9" + other), "/": raw(OK + other)}).url
    utf8, latin1, page = (it.response for it in get(f"{url}/8", f"{url}/1", f"{url}/"))
    assert (utf8.location, latin1.location) == (f"{url}/caf%C3%A9", f"{url}/caf%E9")
    assert page.headers == (("link", "</é>"),)


CODINGS = [
    ("gzip", gzip.compress),
    ("X-Gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
    ("deflate", zlib.compress),
    ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    ("deflate", gzip.compress),
    ("br", lambda body: brotli.compress(body, quality=1)),
    ("zstd", lambda body: zstd.compress(body[:9]) + zstd.compress(body[9:])),
    ("gzip, utf-8, br", lambda body: brotli.compress(gzip.compress(body), quality=1)),
]
STRAY = b"\n<!-- built in 12 ms -->"


@given(st.sampled_from(CODINGS), st.integers(1, 3000), st.sampled_from([b"", b"\0", b"\r\n", STRAY]))
def test_a_stream_is_decoded_however_it_is_split_and_whatever_follows(coding, size, stray):
    decoder, sent = BodyDecoder(coding[0], len(PAGE)), coding[1](PAGE) + stray
    pieces = [*(sent[at : at + size] for at in range(0, len(sent), size)), b""]
    assert b"".join(map(decoder.decode, pieces)) == PAGE
    assert (decoder.has_ended, decoder.is_over_limit) == (True, False)


@pytest.mark.parametrize(("coding", "compress"), CODINGS)
def test_every_coding_stops_at_the_limit(coding, compress):
    decoder = BodyDecoder(coding, 100_000)
    assert len(decoder.decode(compress(bytes(2**21)) + STRAY)) < 300_000
    assert decoder.is_over_limit


def test_a_wrong_or_missing_coding_loses_nothing(serve):
    sent = {"none": PAGE, "utf-8": PAGE, "gzip": PAGE, "": gzip.compress(PAGE), "br": brotli.compress(PAGE) + STRAY}
    server = serve({f"/{name}": (200, {"Content-Encoding": name}, body) for name, body in sent.items()})
    assert {it.body for it in get(*(server.url + path for path in server.routes))} == {PAGE}


def test_the_first_bytes_tell_a_download_s_type(serve):
    def endless(handler):
        handler.wfile.write(OK + b"Content-Type: application/octet-stream\r\n\r\n" + bytes(4096))
        handler.rfile.read()  # until the crawler hangs up

    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("a.pdf", pdf(["Owls"]))
    routes = {
        "/1": (200, {"Content-Type": "binary/octet-stream"}, b"\r\n" + pdf(["Owls"])),
        "/2": (200, {"Content-Type": "application/force-download", "Content-Encoding": "br"}, brotli.compress(pdf([]))),
        "/3": (200, {"Content-Type": "application/octet-stream; charset=koi8-r"}, PAGE),
        "/4.pdf": (200, {"Content-Type": "application/octet-stream"}, archive.getvalue()),
        "/5": endless,
    }
    url = serve(routes).url
    types = [it.response.content_type or it.result for it in get(*(url + path for path in routes))]
    assert types == [*["application/pdf"] * 2, "text/html; charset=koi8-r", *[Result.SKIPPED] * 2]


def test_cookies_go_back_as_they_came_to_their_own_origin(serve):
    server = serve({"/": raw(OK + b"Set-Cookie: a=caf\xe9; Domain=example\r\nSet-Cookie : b=2\r\n" + HI)})
    get(*(f"http://{host}.example:{server.port}/" for host in "aab"))
    assert [headers["Cookie"] for *_, headers in server.log] == [None, "a=caf\xe9; b=2", None]


def test_cookies_have_paths_and_ends_and_yield_to_the_user_s():
    jar, site = CookieJar(), "https://a.example"
    jar.add(f"{site}/", ["own=site", "old=1", "all=1; Expires=soon", "past=1; Expires=Thu, 01-Jan-1970 00:00:01 GMT"])
    jar.add(f"{site}/docs/a?b/c", ["near=1", "old=; Path=/; Max-Age=0", "all=2; path=/", "=x", "bad=\x01"])
    assert jar.header(f"{site}/docs", "own=user;") == "own=user; near=1; all=2"
    assert jar.header(f"{site}/docs2", "") == "own=site; all=2"
    assert jar.header("http://a.example/", "") == ""


def test_cookies_are_bounded(monkeypatch):
    monkeypatch.setattr(cookies, "MAX_ORIGINS", 2)
    jar = CookieJar()
    for host, size in {"a": 1, "b": 1, "c": 1000}.items():
        jar.add(f"https://{host}.example/", [f"n{at}={'x' * size}" for at in range(100)] + ["huge=" + "x" * 5000])
    assert [jar.header(f"https://{host}.example/", "").count("=") for host in "abc"] == [0, 50, 6]


@pytest.mark.parametrize(
    ("url", "variables", "expected"),
    [
        ("https://a.example", {"http_proxy": "p"}, None),
        ("https://a.example", {"https_proxy": "p", "all_proxy": "q"}, "https_proxy"),
        ("http://a.example", {"ALL_PROXY": "p"}, "all_proxy"),
        ("http://w.a.example", {"http_proxy": "p", "NO_PROXY": "b.example, .A.example"}, None),
        ("http://wa.example", {"http_proxy": "p", "no_proxy": "a.example,wa.example:81"}, "http_proxy"),
        ("http://a.example", {"http_proxy": "p", "no_proxy": "a.example:80"}, None),
        ("http://a.example", {"http_proxy": "p", "no_proxy": "*"}, None),
        ("http://10.1.2.3", {"http_proxy": "p", "no_proxy": "10.0.0.0/8"}, None),
        ("http://[::1]:81", {"http_proxy": "p", "no_proxy": "[::1]:81"}, None),
    ],
)
def test_which_variable_names_the_proxy(monkeypatch, url, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    variable = proxy_variable(httpx2.URL(url))
    assert (variable and variable.lower()) == expected


def test_a_proxy_variable_is_obeyed_under_the_guard_unless_overridden(serve, monkeypatch):
    url = f"{serve({'/': 'direct'}).url}/"
    named, given = serve({url: "named"}), serve({url: "given"})
    monkeypatch.setenv("HTTP_PROXY", named.url.replace("http://", "ann:pw@"))
    assert [get(url, proxy=proxy)[0].body for proxy in (None, given.url, "none")] == [b"named", b"given", b"direct"]
    assert get(url, allow_private=False)[0].result is Result.REFUSED
    assert [headers["Proxy-Authorization"] for *_, headers in named.log] == ["Basic YW5uOnB3"]


@pytest.mark.parametrize(("scheme", "cause"), [("http", "refused"), ("socks5", "no http or https URL")])
def test_a_failing_proxy_is_named_by_its_variable_and_not_bypassed(serve, monkeypatch, scheme, cause):
    server = serve({})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://ann:s3cret@127.0.0.1:{closed.getsockname()[1]}")
        detail = get(f"{server.url}/")[0].detail
    assert (cause in detail, "ALL_PROXY" in detail.upper(), "s3cret" in detail, server.log) == (True, True, False, [])
