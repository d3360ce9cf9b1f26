"""Undoes the transfer and content codings of an archived HTTP body."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress

import brotli  # type: ignore[import-untyped]

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import MAX_PAGE_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CODINGS = 5
CUT_SHORT = "the archive holds only a part of it"
_ENOUGH = MAX_PAGE_BYTES + 1  # to tell that a page is over the limit
_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]{0,1000})?\r?\n")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")  # as the MIME Sniffing standard has it


def decoded(body: bytes, codings: Sequence[str]) -> bytes:
    """`codings` are in the order in which they were applied. Decoding stops once the result is over the page limit."""
    if len(codings) > MAX_CODINGS:
        raise UnreadablePageError(f"it is encoded {len(codings)} times over")
    for coding in reversed(codings):
        body = _unchunked(body) if coding == "chunked" else _decompressed(body, coding)
        if len(body) > MAX_PAGE_BYTES:
            break
    return body[:_ENOUGH]


def _unchunked(body: bytes) -> bytes:
    # warcio's reader takes a body that is cut short for a whole one, and trailers for text.
    if not _CHUNK_SIZE.match(body):  # many archivers join the chunks, and keep the header
        return body
    joined, at = bytearray(), 0
    while size := _CHUNK_SIZE.match(body, at):
        if not (length := int(size[1], 16)):
            return bytes(joined)
        at = min(size.end() + length, len(body))
        joined += body[size.end() : at]
    raise UnreadablePageError(CUT_SHORT)


def _decompressed(body: bytes, coding: str) -> bytes:
    if decompress := _DECOMPRESSORS.get(coding):
        with suppress(EOFError, OSError, zlib.error, brotli.error, zstd.ZstdError):
            return decompress(body)
    # Archivers that record from a browser store the decoded body, and keep the header.
    if body.startswith(b"%PDF-") or not _BINARY.search(body, 0, 1024):
        return body
    raise UnreadablePageError(
        f"its {coding} compression is broken or cut short" if decompress else f"its encoding '{coding[:40]}' is unknown"
    )


def _gzip(body: bytes) -> bytes:
    out = bytearray()
    with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
        try:
            while len(out) < _ENOUGH and (piece := file.read1(2**16)):
                out += piece
        except gzip.BadGzipFile as error:
            if not out or "Not a gzipped file" not in str(error):  # browsers ignore stray bytes after the end
                raise
    return bytes(out)


def _deflate(body: bytes) -> bytes:
    """Servers send it with zlib's header or without."""
    has_header = body[:1] != b"" and body[0] & 15 == 8 and int.from_bytes(body[:2]) % 31 == 0
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    out = stream.decompress(body, _ENOUGH)
    if len(out) < _ENOUGH and (not stream.eof or stream.unused_data.strip()):
        raise EOFError
    return out


def _brotli(body: bytes) -> bytes:
    stream = brotli.Decompressor()
    out: bytes = stream.process(body, output_buffer_limit=_ENOUGH)
    if len(out) < _ENOUGH and not stream.is_finished():
        raise EOFError
    return out


def _zstd(body: bytes) -> bytes:
    with zstd.ZstdFile(io.BytesIO(body)) as file:
        return file.read(_ENOUGH)


_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
