"""Headers, logins and proxies, counted at real loopback servers."""

import asyncio
import socket
import ssl
import threading
from base64 import b64encode

import pytest
import trustme

from helpers import BIRDS, fan, html, linkscent
from linkscent.api import CrawlError, SettingsError
from linkscent.core.settings import crawl_settings


def test_secrets_stay_with_their_origin_and_out_of_every_output(serve, tmp_path):
    other = serve({"/": html("Other", BIRDS), "/moved": html("Moved", BIRDS)})
    home = html("Home", BIRDS, [other.url, "/go"]).encode()
    seed = serve({"/": (200, {"Set-Cookie": "id=s3cret"}, home), "/go": (302, {"Location": f"{other.url}/moved"}, b"")})
    headers = ["--header", "Cookie: key=s3cret", "--header", "Accept-Language: de"]
    login = seed.url.replace("//", "//ann:s3cret%40@")
    runs = [linkscent("crawl", "birds", "--seed", login, "--delay", 0, "--no-encoder", *headers, cwd=tmp_path)]
    runs += [linkscent("export", "--all", "--format", name, cwd=tmp_path) for name in ("warc", "markdown")]
    basic = b64encode(b"ann:s3cret@").decode()
    assert {(it["Authorization"], it["Cookie"]) for *_, it in seed.log} == {
        (f"Basic {basic}", it) for it in ("key=s3cret", "key=s3cret; id=s3cret")
    }
    assert {(it["Authorization"], it["Cookie"], it["Accept-Language"]) for *_, it in other.log} == {(None, None, "de")}
    assert (sorted(other.paths), [done.returncode for done in runs]) == (["/", "/moved"], [0, 0, 0])
    written = [path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    everything = "".join([*written, *(done.stdout + done.stderr for done in runs)])
    assert ("Moved" in everything, "s3cret" in everything, basic in everything) == (True, False, False)


def test_with_several_sites_a_secret_must_name_its_own(run, serve):
    one, two = serve(fan(0)), serve(fan(0))
    with pytest.raises(SettingsError, match="Say whose"):
        run(seeds=[one.url, two.url], headers="X-Key: s3cret")
    run(seeds=[one.url, two.url], headers=f"{two.url} X-Key: s3cret")
    assert [server.log[-1][2]["X-Key"] for server in (one, two)] == [None, "s3cret"]


@pytest.mark.parametrize(
    "options",
    [
        {"headers": ["Cookie: s3cret\r\nX: y"]},
        {"headers": ["Bearer s3cret"]},
        {"headers": ["Host: s3cret"]},
        {"headers": ["Proxy-Authorization: s3cret"]},
        {"proxy": "socks5://ann:s3cret@proxy.example"},
        {"proxy": "http://ann:s3cret@proxy.example:port"},
        {"seeds": ["ftp://ann:s3cret@a.example"]},
        {"exclude": ["*.pdf"]},
    ],
)
def test_a_bad_option_is_refused_without_repeating_a_secret(run, db, options):
    with pytest.raises(SettingsError) as caught:
        run(**options)
    assert ("s3cret" in str(caught.value), db.exists()) == (False, False)


def test_settings_do_not_show_secrets():
    assert "s3cret" not in repr(crawl_settings(None, {"seeds": "http://a:s3cret@a.example", "proxy": "b:s3cret@p:1"}))


def tunnel(port):
    """A route that answers CONNECT by joining the client to a loopback port."""

    def pump(source, sink):
        while data := source.recv(2**16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    def connect(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        handler.close_connection = True
        with socket.create_connection(("127.0.0.1", port)) as far:
            upward = threading.Thread(target=pump, args=[handler.connection, far], daemon=True)
            upward.start()
            pump(far, handler.connection)

    return connect


def test_a_proxy_carries_http_and_tls_and_private_links_are_still_refused(run, serve, tmp_path, monkeypatch):
    async def only_the_proxy_knows_names(self, host, port, **options):
        if host.endswith(".example"):
            raise socket.gaierror
        return socket.getaddrinfo(host, port, flags=socket.AI_NUMERICHOST, **options)

    monkeypatch.setattr(asyncio.BaseEventLoop, "getaddrinfo", only_the_proxy_knows_names)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("secure.example").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    secure, inside = serve({"/": html("Secure", BIRDS)}, tls=context), serve(fan(0))
    home = html("Plain", BIRDS, ["https://secure.example/", inside.url])
    proxy = serve({"http://plain.example/": home, "secure.example:443": tunnel(secure.port)})
    pages, _ = run(seeds="http://plain.example", proxy=proxy.url.replace("//", "//ann:s3cret@"))
    assert [page.title for page in pages] == ["Plain", "Secure"]
    assert {it["Proxy-Authorization"] for *_, it in proxy.log} == {f"Basic {b64encode(b'ann:s3cret').decode()}"}
    assert {it["Proxy-Authorization"] for *_, it in secure.log} == {None}
    assert (inside.log, [path for path in proxy.paths if "127." in path]) == ([], [])


def test_a_dead_proxy_is_named_and_never_bypassed(run, serve, impatient):
    server, proxy = serve(fan(0)), serve({})
    proxy.close()
    with pytest.raises(CrawlError, match=r"the proxy failed \(connection refused\)"):
        run(seeds=server.url, proxy=proxy.url)
    assert server.log == []


def test_a_settings_files_secrets_stay_with_its_seeds(run, serve, tmp_path):
    own, other = serve(fan(0)), serve(fan(0))
    login = own.url.replace("//", "//ann:pw@")
    (tmp_path / "c.toml").write_text(f'[crawl]\nseeds = "{login}"\nheaders = ["Cookie: s3cret"]')
    run(seeds=other.url, config=tmp_path / "c.toml")
    run(seeds=None, config=tmp_path / "c.toml", headers=["From: me@a.example"])
    sent = [{name for name in ("Cookie", "Authorization", "From") if it.log[-1][2][name]} for it in (own, other)]
    assert sent == [{"Cookie", "Authorization", "From"}, set()]
