"""One request, under limits of time and size. Whatever happens comes back as a reply, never as an error."""

import asyncio
import os
import socket
import ssl
import time
from contextlib import aclosing
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from importlib.metadata import version

import httpcore2
import httpx2

from linkscent.core.crawling import Outcome, Result
from linkscent.core.records import MAX_PAGE_BYTES, TOO_LARGE, media_kind
from linkscent.core.urls import is_web, resolve
from linkscent.fetch.guard import PrivateAddressError
from linkscent.text.html import one_line

AGENT = "linkscent"
ANSWER_SECONDS = 15.0
TOTAL_SECONDS = 30.0
MAX_RETRY_AFTER = 24 * 3600
MAX_ROBOTS_BYTES = 512 * 1024
_REDIRECTS = (301, 302, 303, 307, 308)
_NETWORK_ERRORS = (
    OSError,
    UnicodeError,
    httpcore2.NetworkError,
    httpcore2.ProtocolError,
    httpcore2.TimeoutException,
    httpx2.TransportError,
)


@dataclass(frozen=True, slots=True)
class Reply:
    outcome: Outcome
    body: bytes = b""
    content_type: str = ""
    location: str = ""  # of a redirect
    retry_after: float = 0


class Client:
    """Talks to the transport directly, so there are no cookies, and redirects are the caller's to follow."""

    def __init__(self, transport: httpx2.AsyncBaseTransport, contact: str = "") -> None:
        self._transport = transport
        about = f"focused crawler; {contact}" if contact else "focused crawler"
        self._headers = {
            "User-Agent": f"{AGENT}/{version('linkscent')} ({about})",
            "Accept": "text/html, application/xhtml+xml, text/plain;q=0.8, */*;q=0.1",
            "Accept-Encoding": "gzip, deflate",
        }

    async def get(self, url: str, *, robots: bool = False) -> Reply:
        """A robots.txt is read whatever type it claims, and cut at its limit rather than refused."""
        deadline = asyncio.get_running_loop().time() + TOTAL_SECONDS
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                response = await self._transport.handle_async_request(httpx2.Request("GET", url, headers=self._headers))
            async with aclosing(response):
                return _without_body(response, url, robots) or await _with_body(response, deadline, robots)
        except PrivateAddressError as error:
            return Reply(Outcome(Result.REFUSED, detail=str(error)))
        except httpx2.InvalidURL:
            return Reply(Outcome(Result.REFUSED, detail="the URL can't be requested"))
        except _NETWORK_ERRORS as error:
            return Reply(Outcome(Result.FAILED, detail=_cause(error)))


def _without_body(response: httpx2.Response, url: str, robots: bool) -> Reply | None:
    """The reply, if the status and headers settle it."""
    status, headers = response.status_code, response.headers
    said = f"HTTP {status} {responses.get(status, '')}".strip()
    if status in _REDIRECTS:
        target = resolve(headers["location"], url) if "location" in headers else None
        if target and is_web(target[0]):
            return Reply(Outcome(Result.REDIRECT, status, f"redirects to {target[0]}"), location=target[0])
        return Reply(Outcome(Result.REJECTED, status, f"{said}, to no usable URL"))
    if status in (408, 429) or status >= 500:
        return Reply(Outcome(Result.FAILED, status, said), retry_after=_seconds(headers.get("retry-after", "")))
    if status not in (200, 203):
        return Reply(Outcome(Result.REJECTED, status, said))
    if robots:
        return None
    if not media_kind(content_type := headers.get("content-type", "")):
        return Reply(Outcome(Result.SKIPPED, status, f"it is {one_line(content_type)[:80]}, not a page"))
    return None


async def _with_body(response: httpx2.Response, deadline: float, robots: bool) -> Reply:
    status, body = response.status_code, bytearray()
    limit = MAX_ROBOTS_BYTES if robots else MAX_PAGE_BYTES
    try:
        async with asyncio.timeout_at(deadline):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > limit:
                    break
    except TimeoutError:
        return Reply(Outcome(Result.UNREADABLE, status, f"it took over {TOTAL_SECONDS:g} s to arrive"))
    except httpx2.DecodingError:
        return Reply(Outcome(Result.UNREADABLE, status, "its compression is broken"))
    if len(body) > limit:
        if not robots:
            return Reply(Outcome(Result.UNREADABLE, status, TOO_LARGE))
        del body[body.rfind(b"\n", 0, limit) + 1 :]
    return Reply(Outcome(Result.PAGE, status), bytes(body), response.headers.get("content-type", ""))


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
    if isinstance(error, socket.gaierror | UnicodeError):
        return "the host name can't be resolved"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its TLS certificate isn't trusted ({one_line(str(error))[:200]})"
    if isinstance(error, ssl.SSLError):
        return "TLS failed; if the site has no https, write its URL with http://"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    wrapped = error.args[0] if error.args and isinstance(error.args[0], BaseException) else error.__cause__
    return _cause(wrapped) if wrapped else one_line(str(error))[:200] or "the connection broke"
