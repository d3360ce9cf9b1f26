"""The real network, as an httpx2 transport with a guard against private addresses."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from itertools import chain, zip_longest
from typing import Any, Self

import httpcore2
import httpx2

from linkscent.core.errors import SettingsError
from linkscent.core.records import NO_PROXY
from linkscent.core.urls import origin_of, typed_url_with_login
from linkscent.fetch.framing import ResponseReader
from linkscent.fetch.proxies import proxy_variable

Resolver = Callable[[str, int], Awaitable[list[str]]]

PROXY_VARIABLE = "proxy_variable"  # a request's extension, which names the variable that chose its proxy
MAX_IDLE_POOLS = 200
KEEP_ALIVE_SECONDS = 4.0  # just under the 5 s after which many servers hang up
NEXT_ADDRESS_SECONDS = 3.0  # how long an address gets when there is another to try
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")


class PrivateAddressError(Exception):
    """A host has no address that may be connected to."""

    def __init__(self, address: str) -> None:
        super().__init__(f"{address} is not a public address; --allow-private permits it")


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        inner = ip.ipv4_mapped or ip.sixtofour or (IPv4Address(int(ip) % 2**32) if ip in _NAT64 else None)
        return is_public(str(inner)) if inner else ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast


async def resolve_name(host: str, port: int) -> list[str]:
    answers = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


class GuardedNetwork(httpcore2.AsyncNetworkBackend):
    """Makes connections, but not to private addresses. It checks the very address that it then connects to."""

    def __init__(self, trusted_hosts: Collection[str], allow_private: bool, resolver: Resolver = resolve_name) -> None:
        self._trusted_hosts, self._allow_private, self._resolver = trusted_hosts, allow_private, resolver

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore2.SOCKET_OPTION] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        *others, last = _alternating(await self._allowed(host, port))
        for address in others:
            with suppress(OSError):
                async with asyncio.timeout(NEXT_ADDRESS_SECONDS):
                    return await Stream.open(address, port)
        return await Stream.open(last, port)

    async def check(self, host: str, port: int) -> None:
        """For a request through a proxy, which connects for us. A name that only the proxy can resolve passes."""
        if not (self._allow_private or host in self._trusted_hosts):
            with suppress(OSError, UnicodeError):
                for address in await self._resolver(host, port):
                    if not is_public(address):
                        raise PrivateAddressError(address)

    async def _allowed(self, host: str, port: int) -> list[str]:
        addresses = await self._resolver(host, port)
        if self._allow_private or host in self._trusted_hosts:
            return addresses
        if public := list(filter(is_public, addresses)):
            return public
        raise PrivateAddressError(addresses[0])


def _alternating(addresses: list[str]) -> list[str]:
    """IPv6 and IPv4 in turn, so that a network where one of them is broken costs one wait."""
    same = [address for address in addresses if (":" in address) == (":" in addresses[0])]
    other = [address for address in addresses if address not in same]
    return list(filter(None, chain.from_iterable(zip_longest(same, other))))


class Stream(httpcore2.AsyncNetworkStream):
    """A connection on asyncio's own streams, which take a fifth less of a request's time than anyio's.

    It has no timeouts of its own, since the fetcher sets one deadline for the whole request.
    """

    def __init__(self, reader: ResponseReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    @classmethod
    async def open(cls, address: str, port: int) -> Self:
        loop, reader = asyncio.get_running_loop(), ResponseReader()
        transport, protocol = await loop.create_connection(lambda: asyncio.StreamReaderProtocol(reader), address, port)
        return cls(reader, asyncio.StreamWriter(transport, protocol, reader, loop))

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await self._reader.next_piece(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._reader.awaits_head = True  # a request is written whole before any of its response is read
        self._writer.write(buffer)

    async def aclose(self) -> None:
        self._writer.transport.abort()  # a polite close of TLS would wait for the server
        await asyncio.sleep(0)

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> Self:
        try:
            if self._reader.unread:  # they would pass for bytes that TLS had vouched for
                raise httpcore2.RemoteProtocolError("bytes came before the TLS handshake")
            await self._writer.start_tls(ssl_context, server_hostname=server_hostname)
        except BaseException:
            self._writer.transport.abort()
            raise
        return self

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # asked of an idle connection, to see whether the server has hung up or spoken
            return self._reader.unread > 0 or self._reader.at_eof() or self._writer.is_closing()
        return self._writer.get_extra_info(info)


class NetworkTransport(httpx2.AsyncBaseTransport):
    """Keeps a small pool of connections for each origin.

    httpx2's own transport offers no say in how it connects, which the address guard needs. Without a
    `proxy`, it obeys the environment's proxy variables.
    """

    def __init__(self, network: GuardedNetwork, proxy: str | None = None) -> None:
        self._network, self._proxy = network, proxy
        self._pools: dict[tuple[bytes, bytes, int | None], httpcore2.AsyncConnectionPool] = {}

    def _proxy_for(self, request: httpx2.Request) -> str | None:
        if self._proxy:
            return None if self._proxy == NO_PROXY else self._proxy
        if not (variable := proxy_variable(request.url)):
            return None
        request.extensions[PROXY_VARIABLE] = variable
        return os.environ[variable].strip()

    def _proxy_at(self, typed: str) -> httpcore2.Proxy:
        try:
            url, login = typed_url_with_login(typed if "://" in typed else f"http://{typed}")
        except SettingsError:
            raise httpcore2.ProxyError("it is no http or https URL") from None
        user, _, password = login.encode().partition(b":")
        tls = self._tls if url.startswith("https") else None
        return httpcore2.Proxy(origin_of(url), (user, password) if login else None, ssl_context=tls)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx2.create_ssl_context()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        await self._close_oldest()
        url, proxy = request.url, self._proxy_for(request)
        if proxy:
            await self._network.check(url.raw_host.decode(), url.port or 0)
        origin = url.raw_scheme, url.raw_host, url.port
        pool = self._pools.pop(origin, None) or httpcore2.AsyncConnectionPool(
            ssl_context=self._tls if url.scheme == "https" else None,
            keepalive_expiry=KEEP_ALIVE_SECONDS,
            network_backend=_ProxyNetwork() if proxy else self._network,
            proxy=self._proxy_at(proxy) if proxy else None,
        )
        self._pools[origin] = pool  # the most recently used is last
        target = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        response = await pool.handle_async_request(
            httpcore2.Request(request.method, target, headers=request.headers.raw, content=request.content)
        )
        return httpx2.Response(response.status, headers=response.headers, stream=_Body(response))

    async def _close_oldest(self) -> None:
        if len(self._pools) > MAX_IDLE_POOLS:
            for origin, pool in self._pools.items():
                if all(connection.is_idle() for connection in pool.connections):
                    await self._pools.pop(origin).aclose()
                    return

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()


class _ProxyNetwork(GuardedNetwork):
    """It connects only to the proxy, which the user named."""

    def __init__(self) -> None:
        super().__init__((), allow_private=True)

    async def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore2.AsyncNetworkStream:
        try:
            return await super().connect_tcp(*arguments, **options)
        except OSError as error:
            raise httpcore2.ProxyError(error) from error


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpcore2.Response) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._response.aiter_stream()

    async def aclose(self) -> None:
        await self._response.aclose()
