"""One request, under limits of time and size. Whatever happens comes back as a response, never as an error."""

import asyncio
import io
import os
import re
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from importlib.metadata import version
from tempfile import SpooledTemporaryFile
from typing import IO, Literal, Protocol
from urllib.parse import quote

import httpcore2
import httpx2

from linkscent.core.records import (
    AGENT,
    HTML,
    KEPT_HEADERS,
    MAX_PAGE_BYTES,
    MAX_SITEMAP_BYTES,
    Headers,
    Outcome,
    Result,
    media_kind,
)
from linkscent.core.settings import Header
from linkscent.core.urls import is_web, origin_of, resolve, with_route, without_trackers
from linkscent.fetch.body import SNIFFED_BYTES, BodyReader, sniffed_type
from linkscent.fetch.compression import DECOMPRESSION_ERRORS
from linkscent.fetch.cookies import CookieJar
from linkscent.fetch.network import PROXY_VARIABLE, PrivateAddressError
from linkscent.fetch.resources import MAX_RESOURCE_BYTES, ResourceRequest
from linkscent.parse.document import decode_text
from linkscent.parse.walls import MAX_WALL_BYTES, may_be_wall, wall_in, wall_in_headers
from linkscent.text.control_characters import one_line

Purpose = Literal["page", "robots", "sitemap", "resource"]  # the last is for a script

ANSWER_SECONDS = 15.0
TOTAL_SECONDS = 30.0
REFUSAL_SECONDS = 2.0  # for the body of a refusal, which is read only to see whether it is a wall
MAX_RETRY_AFTER = 24 * 3600
MAX_BYTES: dict[Purpose, int] = {
    "page": MAX_PAGE_BYTES,
    "robots": 512 * 1024,
    "sitemap": MAX_SITEMAP_BYTES,
    "resource": MAX_RESOURCE_BYTES,
}
BYTES_IN_MEMORY = 2**20  # a larger body arrives on disk
NOT_A_PAGE = "not a page"
WITH_A_COOKIE = " and sets a cookie"
_REDIRECTS = (301, 302, 303, 307, 308)
_WALL_STATUSES = (202, 401, 403, 405, 429, 503)
_ANSWERED = (Result.PAGE, Result.UNCHANGED, Result.REDIRECT)
_MEDIA = ("image/", "audio/", "video/", "font/")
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
    """Talks to the transport directly, so redirects are the caller's to follow."""

    def __init__(self, transport: httpx2.AsyncBaseTransport, contact: str = "", headers: Sequence[Header] = ()) -> None:
        self._transport, self._cookies = transport, CookieJar()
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

    async def fetch_resource(self, asked: ResourceRequest, with_secrets: bool) -> Response:
        """For a page's script. A cookie that it is given isn't kept, since it may be the reward of a bot check.

        The response has all its headers. The caller limits its time.
        """
        headers = self._headers | asked.passed_headers()
        if with_secrets:
            headers |= self._own_headers.get(origin_of(asked.url), {})
            if cookies := self._cookies.header(asked.url, headers.get("cookie", "")):
                headers["cookie"] = cookies
        try:
            fields = httpx2.Headers(headers, encoding="latin-1")
            request = httpx2.Request(asked.method, asked.url, headers=fields, content=asked.body or None)
            async with aclosing(await self._transport.handle_async_request(request)) as answer:
                response = await _read(answer, asked.url, io.BytesIO(), "resource", None)
        except (PrivateAddressError, httpx2.InvalidURL) as error:
            return Response(Outcome(Result.REFUSED, detail=str(error)))
        except _NETWORK_ERRORS as error:
            return Response(Outcome(Result.FAILED, detail=_cause(error)))
        return replace(response, headers=_fields(answer))

    async def _fetch_into(self, body: IO[bytes], url: str, purpose: Purpose, earlier: Headers) -> Response:
        deadline = asyncio.get_running_loop().time() + TOTAL_SECONDS
        conditions = {_CONDITIONS[name]: value for name, value in earlier if name in _CONDITIONS and value.isascii()}
        headers = self._headers | self._own_headers.get(origin_of(url), {}) | conditions
        if cookies := self._cookies.header(url, headers.get("cookie", "")):
            headers["cookie"] = cookies
        try:
            request = httpx2.Request("GET", url, headers=httpx2.Headers(headers, encoding="latin-1"))
        except (httpx2.InvalidURL, UnicodeError):
            return Response(Outcome(Result.REFUSED, detail="the URL can't be requested"))
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                answer = await self._transport.handle_async_request(request)
            async with aclosing(answer):
                if conditions and answer.status_code == 304:
                    response = Response(Outcome(Result.UNCHANGED, 304), headers=_kept(_fields(answer)))
                else:
                    response = await _read(answer, url, body, purpose, deadline)
            # The cookie of a wall, or of any other refusal, might be the way past it.
            if response.outcome.result in _ANSWERED and (given := _raw_values(answer, b"set-cookie")):
                self._cookies.add(url, [line.decode("latin-1") for line in given])
        except PrivateAddressError as error:
            return Response(Outcome(Result.REFUSED, detail=str(error)))
        except _NETWORK_ERRORS as error:
            response = Response(Outcome(Result.FAILED, detail=_cause(error)))
        return _naming_proxy(response, request.extensions.get(PROXY_VARIABLE))


def redirect_to(location: str, status: int | None = None, sets_cookie: bool = False) -> Outcome:
    return Outcome(Result.REDIRECT, status, f"redirects to {without_trackers(location)}{WITH_A_COOKIE * sets_cookie}")


def stopped_by(wall: str, status: int | None) -> Outcome:
    return Outcome(Result.WALL, status, f"the site answers with {wall}, which linkscent doesn't try to pass")


async def _read(
    answer: httpx2.Response, url: str, body: IO[bytes], purpose: Purpose, deadline: float | None
) -> Response:
    status, fields = answer.status_code, _fields(answer)
    content_type = one_line(dict(fields).get("content-type", ""))
    wall = wall_in_headers(fields)
    if status in (200, 203) and not wall:
        response = await _with_page(answer, body, purpose, deadline)
        # The parser finds the other walls, but only after more requests may have been sent with this one's cookie.
        if response.body and "set-cookie" in dict(fields) and media_kind(response.content_type) == HTML:
            wall = _wall_in(body, content_type, url, is_refusal=False)
    else:
        response = _without_page(answer, url)
        if status in _WALL_STATUSES and not wall and media_kind(content_type) == HTML:
            with suppress(*_NETWORK_ERRORS, *DECOMPRESSION_ERRORS):
                async with asyncio.timeout(REFUSAL_SECONDS), aclosing(BodyReader(answer, body, MAX_WALL_BYTES)) as it:
                    await it.read()
            wall = _wall_in(body, content_type, url, is_refusal=True)
    return Response(stopped_by(wall, status), retry_after=response.retry_after) if wall else response


def _wall_in(body: IO[bytes], content_type: str, url: str, is_refusal: bool) -> str:
    body.seek(0)
    start = body.read(MAX_WALL_BYTES + 1)
    body.seek(0)
    return wall_in(decode_text(start, content_type).text, url, is_refusal) if may_be_wall(start) else ""


def _without_page(answer: httpx2.Response, url: str) -> Response:
    status = answer.status_code
    said = f"HTTP {status} {responses.get(status, '')}".strip()
    if status in _REDIRECTS:
        # Browsers escape its bytes as they are, whatever their encoding.
        locations = [quote(it, bytes(range(128))) for it in _raw_values(answer, b"location") if it]
        if locations and (target := resolve(locations[0], url)) and is_web(target[0]):
            location = with_route(*target)
            return Response(redirect_to(location, status, "set-cookie" in answer.headers), location=location)
        return Response(Outcome(Result.REJECTED, status, f"{said}, to no usable URL"))
    if status in (407, 408, 429) or status >= 500:
        retry_after = _seconds(answer.headers.get("retry-after", ""))
        return Response(Outcome(Result.FAILED, status, said), retry_after=retry_after)
    return Response(Outcome(Result.REJECTED, status, said))


async def _with_page(answer: httpx2.Response, body: IO[bytes], purpose: Purpose, deadline: float | None) -> Response:
    status, limit, fields = answer.status_code, MAX_BYTES[purpose], _fields(answer)
    content_type, length = (one_line(dict(fields).get(name, "")) for name in ("content-type", "content-length"))
    too_large = Response(Outcome(Result.UNREADABLE, status, f"it is over the limit of {limit >> 20} MB a {purpose}"))
    reader = BodyReader(answer, body, limit, may_be_gzip=purpose != "sitemap")  # a sitemap is stored compressed
    try:
        async with asyncio.timeout_at(deadline), aclosing(reader):
            if purpose == "page" and not media_kind(content_type):
                start = b"" if content_type.lower().startswith(_MEDIA) else await reader.start(SNIFFED_BYTES)
                if not (sniffed := sniffed_type(start, content_type)):
                    return Response(Outcome(Result.SKIPPED, status, f"it is {content_type[:80]}, {NOT_A_PAGE}"))
                content_type = sniffed
            if purpose != "robots" and length.isdecimal() and int(length[:20]) > limit:
                return too_large
            await reader.read()
    except TimeoutError:
        return Response(Outcome(Result.UNREADABLE, status, f"it took over {TOTAL_SECONDS:g} s to arrive"))
    except DECOMPRESSION_ERRORS:
        return Response(Outcome(Result.UNREADABLE, status, "its compression is broken"))
    if reader.is_over_limit:
        if purpose != "robots":
            return too_large
        body.seek(0)
        body.truncate(body.read(limit).rfind(b"\n") + 1)
    body.seek(0)
    return Response(Outcome(Result.PAGE, status), content_type, _kept(fields), body=body)


def _naming_proxy(response: Response, variable: str | None) -> Response:
    """The user may not know that a proxy is in use, and the failure may be the proxy's own."""
    outcome = response.outcome
    is_forbidden = outcome.result is Result.REJECTED and outcome.status == 403
    if not variable or not (outcome.result is Result.FAILED or is_forbidden):
        return response
    detail = f"{outcome.detail}; {variable} names the proxy, and `--proxy none` goes without it"
    return replace(response, outcome=replace(outcome, detail=detail))


def _fields(answer: httpx2.Response) -> Headers:
    """Each value is decoded by itself, since one may be UTF-8 and the next Latin-1."""
    return tuple([(name.lower().decode("latin-1"), _text(value)) for name, value in answer.headers.raw])


def _text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeError:
        return value.decode("latin-1")


def _raw_values(answer: httpx2.Response, wanted: bytes) -> list[bytes]:
    return [value for name, value in answer.headers.raw if name.lower() == wanted]


def _kept(fields: Headers) -> Headers:
    return tuple((name, one_line(value)) for name, value in fields if name in KEPT_HEADERS)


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
