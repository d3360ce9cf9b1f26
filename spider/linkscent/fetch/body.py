"""Receives a response's body into a file, and tells its type from its first bytes."""

import re
from typing import IO

import httpcore2
import httpx2

from linkscent.core.errors import StoreError
from linkscent.core.records import HTML, PDF
from linkscent.fetch.compression import BodyDecoder
from linkscent.parse.sitemaps import is_listing

SNIFFED_BYTES = 2048
_HTML_START = re.compile(
    rb"(?is)(?:\xef\xbb\xbf)?(?:\s++|<\?xml[^>]*+>|<!--.*?-->)*+<(?:!doctype\s+html|html|head|body|title|meta|h1|div|p)[\s>]"
)
_PDF_START = re.compile(rb"[^\0]{0,1024}%PDF-\d")  # an archive that holds a PDF has NULs before it
_ENDING = re.compile(rb"(?i)(?:</(?:html|rss|feed|urlset|sitemapindex)>|%%EOF)\s*\Z")
_BROKEN_OFF = (ConnectionError, httpcore2.RemoteProtocolError, httpx2.RemoteProtocolError)


def sniffed_type(start: bytes, claimed: str) -> str:
    """For a body whose claimed type isn't one that is read. Empty unless it is HTML, a PDF, a feed or a sitemap."""
    if is_listing(start):
        return claimed
    if _HTML_START.match(start):
        return HTML + "".join(claimed.partition(";")[1:])
    return PDF if _PDF_START.match(start) else ""


class BodyReader:
    """It stops once the body, as sent or decompressed, is over `limit`. `may_be_gzip` undoes undeclared gzip."""

    def __init__(self, response: httpx2.Response, file: IO[bytes], limit: int, may_be_gzip: bool = True) -> None:
        self._file, self._limit, self._received, self._is_done = file, limit, 0, False
        # A transport that has read the body has also decompressed it.
        is_read = response.is_stream_consumed
        codings = "" if is_read else response.headers.get("content-encoding", "")
        self._decoder = BodyDecoder(f"gzip, {codings}" if may_be_gzip else codings, limit)
        self._chunks = response.aiter_bytes() if is_read else response.aiter_raw()

    @property
    def is_over_limit(self) -> bool:
        return self._received > self._limit or self._decoder.is_over_limit

    async def start(self, length: int) -> bytes:
        """The first bytes, for which little more is downloaded."""
        while not self._is_done and self._file.tell() < length:
            await self._read_chunk()
        return self._written(0, length)

    async def read(self) -> None:
        while not self._is_done:
            await self._read_chunk()
        if self._decoder.is_cut_short and not self.is_over_limit and not self._has_ending():
            raise EOFError

    def _has_ending(self) -> bool:
        """Whether the body shows itself to be whole, as it may though the server announced a greater length."""
        return self._decoder.has_ended or bool(_ENDING.search(self._written(max(self._file.tell() - 64, 0), 64)))

    async def aclose(self) -> None:
        await self._chunks.aclose()

    async def _read_chunk(self) -> None:
        try:
            chunk = await anext(self._chunks, b"")
        except _BROKEN_OFF:
            if not self._has_ending():
                raise
            chunk = b""
        self._received += len(chunk)
        data = self._decoder.decode(chunk)
        self._is_done = not chunk or self.is_over_limit
        try:
            self._file.write(data)
            self._file.flush()
        except OSError as error:  # a full disk must not pass for the site's failure
            raise StoreError(f"Can't write a large page to the temporary folder: {error.strerror}.") from None

    def _written(self, start: int, length: int) -> bytes:
        end = self._file.tell()
        self._file.seek(start)
        data = self._file.read(length)
        self._file.seek(end)
        return data
