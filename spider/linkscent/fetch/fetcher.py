"""One request, under limits of time and size. Whatever happens comes back as a response, never as an error."""

import asyncio
import io
import os
import re
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import ExitStack, aclosing
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from importlib.metadata import version
from tempfile import SpooledTemporaryFile
from typing import IO, Literal, Protocol

import httpcore2
import httpx2

from linkscent.core.errors import StoreError
from linkscent.core.records import (
    AGENT,
    KEPT_HEADERS,
    MAX_PAGE_BYTES,
    MAX_SITEMAP_BYTES,
    PDF,
    Headers,
    Outcome,
    Result,
    media_kind,
)
from linkscent.core.settings import Header
from linkscent.core.urls import is_web, origin_of, resolve, without_trackers
from linkscent.fetch.network import PrivateAddressError
from linkscent.text.control_characters import one_line

Purpose = Literal["page", "robots", "sitemap"]

ANSWER_SECONDS = 15.0
TOTAL_SECONDS = 30.0
MAX_RETRY_AFTER = 24 * 3600
MAX_BYTES: dict[Purpose, int] = {"page": MAX_PAGE_BYTES, "robots": 512 * 1024, "sitemap": MAX_SITEMAP_BYTES}
BYTES_IN_MEMORY = 2**20  # a larger body arrives on disk
NOT_A_PAGE = "not a page"
_REDIRECTS = (301, 302, 303, 307, 308)
_CONDITIONS = {"etag": "if-none-match", "last-modified": "if-modified-since"}
_NETWORK_ERRORS = (
    OSError,
    UnicodeError,
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.ProxyError,
    httpcore2.TimeoutException,
    httpx2.TransportError,
)


@dataclass(frozen=True, slots=True)
class Response:
    outcome: Outcome
    content_type: str = ""
    headers: Headers = ()
    location: str = ""  # of a redirect
    retry_after: float = 0
    body: IO[bytes] | None = None  # if the outcome is a page

    def read(self) -> bytes:
        """The body, which is then closed."""
        with self.body or io.BytesIO() as body:
            return body.read()

    def close(self) -> None:
        if self.body:
            self.body.close()


class Fetcher(Protocol):
    """Politeness, parsing and storing all lie above this, so a browser or a cache can stand in for HTTP."""

    async def fetch(self, url: str, purpose: Purpose = "page", earlier: Headers = ()) -> Response:
        """Make one request, and follow no redirect. `earlier` has the headers of the stored copy, if there is one."""


class HttpFetcher:
    """Talks to the transport directly, so there are no cookies, and redirects are the caller's to follow."""

    def __init__(self, transport: httpx2.AsyncBaseTransport, contact: str = "", headers: Sequence[Header] = ()) -> None:
        self._transport = transport
        about = f"focused crawler; {contact}" if contact else "focused crawler"
        self._headers = {
            "user-agent": f"{AGENT}/{version('linkscent')} ({about})",
            "accept": "text/html, application/xhtml+xml, application/pdf;q=0.8, text/plain;q=0.8, */*;q=0.1",
            "accept-encoding": "gzip, deflate",
        } | {header.name: header.value for header in headers if not header.origin}
        self._own_headers: dict[str | None, dict[str, str]] = {}
        for header in headers:
            self._own_headers.setdefault(header.origin, {})[header.name] = header.value

    async def fetch(self, url: str, purpose: Purpose = "page", earlier: Headers = ()) -> Response:
        """With the headers of an `earlier` response, the request is conditional.

        A robots.txt or a sitemap is read whatever type it claims. A robots.txt is cut at its limit, not refused.
        """
        with ExitStack() as cleanup:
            body = cleanup.enter_context(SpooledTemporaryFile(BYTES_IN_MEMORY))
            response = await self._fetch_into(body, url, purpose, earlier)
            if response.body:
                cleanup.pop_all()
            return response

    async def _fetch_into(self, body: IO[bytes], url: str, purpose: Purpose, earlier: Headers) -> Response:
        deadline = asyncio.get_running_loop().time() + TOTAL_SECONDS
        conditions = {_CONDITIONS[name]: value for name, value in earlier if name in _CONDITIONS and value.isascii()}
        headers = self._headers | self._own_headers.get(origin_of(url), {}) | conditions
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                response = await self._transport.handle_async_request(httpx2.Request("GET", url, headers=headers))
            async with aclosing(response):
                if conditions and response.status_code == 304:
                    return Response(Outcome(Result.UNCHANGED, 304), headers=_kept(response))
                return _without_page(response, url) or await _with_page(response, url, body, purpose, deadline)
        except PrivateAddressError as error:
            return Response(Outcome(Result.REFUSED, detail=str(error)))
        except httpx2.InvalidURL:
            return Response(Outcome(Result.REFUSED, detail="the URL can't be requested"))
        except _NETWORK_ERRORS as error:
            return Response(Outcome(Result.FAILED, detail=_cause(error)))


def redirect_to(location: str, status: int | None = None) -> Outcome:
    return Outcome(Result.REDIRECT, status, f"redirects to {without_trackers(location)}")


def _without_page(response: httpx2.Response, url: str) -> Response | None:
    """The response, if the status settles it."""
    if (status := response.status_code) in (200, 203):
        return None
    said, headers = f"HTTP {status} {responses.get(status, '')}".strip(), response.headers
    if status in _REDIRECTS:
        target = resolve(headers.get_list("location")[0], url) if "location" in headers else None
        if target and is_web(target[0]):
            return Response(redirect_to(target[0], status), location=target[0])
        return Response(Outcome(Result.REJECTED, status, f"{said}, to no usable URL"))
    if status in (407, 408, 429) or status >= 500:
        return Response(Outcome(Result.FAILED, status, said), retry_after=_seconds(headers.get("retry-after", "")))
    return Response(Outcome(Result.REJECTED, status, said))


async def _with_page(
    response: httpx2.Response, url: str, body: IO[bytes], purpose: Purpose, deadline: float
) -> Response:
    status, limit, fields = response.status_code, MAX_BYTES[purpose], dict(response.headers.multi_items())
    content_type = one_line(fields.get("content-type", ""))
    if "octet-stream" in content_type and url.partition("?")[0].lower().endswith(".pdf"):
        content_type = PDF
    if purpose == "page" and not media_kind(content_type):
        return Response(Outcome(Result.SKIPPED, status, f"it is {content_type[:80]}, {NOT_A_PAGE}"))
    too_large = Response(Outcome(Result.UNREADABLE, status, f"it is over the limit of {limit >> 20} MB a {purpose}"))
    if purpose != "robots" and (length := fields.get("content-length", "")).isdecimal() and int(length[:20]) > limit:
        return too_large
    if (coding := fields.get("content-encoding", "").lower()) in ("br", "zstd"):
        return Response(Outcome(Result.UNREADABLE, status, f"it is compressed as {coding}, which wasn't asked for"))
    if coding == "x-gzip":
        response.headers["content-encoding"] = "gzip"
    try:
        async with asyncio.timeout_at(deadline):
            async for chunk in response.aiter_bytes():
                if _write(body, chunk) > limit:
                    break
    except TimeoutError:
        return Response(Outcome(Result.UNREADABLE, status, f"it took over {TOTAL_SECONDS:g} s to arrive"))
    except httpx2.DecodingError:
        return Response(Outcome(Result.UNREADABLE, status, "its compression is broken"))
    if body.tell() > limit:
        if purpose != "robots":
            return too_large
        body.seek(0)
        body.truncate(body.read(limit).rfind(b"\n") + 1)
    body.seek(0)
    return Response(Outcome(Result.PAGE, status), content_type, _kept(response), body=body)


def _kept(response: httpx2.Response) -> Headers:
    return tuple((name, one_line(value)) for name, value in response.headers.multi_items() if name in KEPT_HEADERS)


def _write(body: IO[bytes], chunk: bytes) -> int:
    """Returns the length so far. A full disk must not pass for the site's failure."""
    try:
        body.write(chunk)
        body.flush()
    except OSError as error:
        raise StoreError(f"Can't write a large page to the temporary folder: {error.strerror}.") from None
    return body.tell()


def _seconds(retry_after: str) -> float:
    try:
        date = parsedate_tz(retry_after)
        return float(min(max(0, mktime_tz(date) - time.time() if date else int(retry_after)), MAX_RETRY_AFTER))
    except (ValueError, OverflowError):
        return 0


def _cause(error: BaseException) -> str:
    """The innermost reason, in words."""
    if isinstance(error, TimeoutError):
        return f"no answer within {ANSWER_SECONDS:g} s"
    if isinstance(error, httpcore2.ProtocolError):  # the rest quotes the answer, which may hold a cookie
        return one_line(re.split(r"[:(]| b['\"]", str(error))[0])[:200]
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the host name can't be resolved"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its TLS certificate isn't trusted ({one_line(str(error))[:200]})"
    if isinstance(error, ssl.SSLError):
        return "TLS failed; if the site has no https, write its URL with http://"
    if isinstance(error, OSError) and error.errno:
        # asyncio words its own message, and on Windows the C library doesn't know the numbers of socket errors.
        return (error.strerror or "" if hasattr(error, "winerror") else os.strerror(error.errno)).lower().rstrip(".")
    wrapped = error.args[0] if error.args and isinstance(error.args[0], BaseException) else error.__cause__
    cause = _cause(wrapped) if wrapped else one_line(str(error))[:200] or "the connection broke"
    return f"the proxy failed ({cause})" if isinstance(error, httpcore2.ProxyError) else cause
