"""Decompresses a body as it arrives, up to a limit. Whatever follows a complete stream is ignored, as in browsers."""

import re
import sys
from contextlib import suppress
from typing import Any, Protocol

import brotli  # type: ignore[import-untyped]
from isal import isal_zlib as zlib  # the format of zlib, and faster

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CODINGS = 3
DECOMPRESSION_ERRORS: tuple[Any, ...] = (EOFError, zlib.error, brotli.error, zstd.ZstdError)
_CODING = re.compile(r"\b(?:gzip|deflate|br|zstd)\b")
_MAGIC_BYTES = 4
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or one that is to be skipped


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    @property
    def unused_data(self) -> bytes: ...

    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class BodyDecoder:
    """`codings` is a Content-Encoding header. Any name in it that is no compression, such as "utf-8", is ignored."""

    def __init__(self, codings: str, limit: int) -> None:
        self._layers = [_Layer(name, limit) for name in _CODING.findall(codings.lower())[::-1][:MAX_CODINGS]]

    def decode(self, data: bytes) -> bytes:
        """The next part of the body. Give it no bytes at the end."""
        is_last = not data
        for layer in self._layers:
            data = layer.decode(data, is_last)
        return data

    @property
    def is_over_limit(self) -> bool:
        return any(layer.room <= 0 for layer in self._layers)

    @property
    def has_ended(self) -> bool:
        """Whether the body is compressed, and its stream is complete."""
        return any(layer.stream for layer in self._layers) and not self.is_cut_short

    @property
    def is_cut_short(self) -> bool:
        return any(layer.stream and not layer.stream.eof for layer in self._layers)


class _Layer:
    """One coding. Servers mislabel bodies, so the first bytes decide what they can."""

    def __init__(self, name: str, limit: int) -> None:
        self.stream: _Decompressor | None = None
        self.room = limit + 1
        self._name, self._waiting = name, b""
        self._is_past_streams = False

    def decode(self, data: bytes, is_last: bool) -> bytes:
        data, self._waiting, parts = self._waiting + data, b"", []
        while data and self.room > 0 and not self._is_past_streams:
            if self.stream and not self.stream.eof:
                parts.append(self.stream.decompress(data, self.room))
                self.room -= len(parts[-1])
                data = self.stream.unused_data
            elif len(data) < _MAGIC_BYTES and not is_last:
                data, self._waiting = b"", data
            elif stream := _decompressor(data, "" if self.stream else self._name):
                self.stream = stream
            else:
                self._is_past_streams = True
        return b"".join(parts) if self.stream else data


def _decompressor(start: bytes, name: str) -> _Decompressor | None:
    """For the stream that starts with these bytes. Raw deflate and Brotli have no mark, and are known by `name`."""
    if start.startswith(b"\x1f\x8b\x08"):
        return zlib.decompressobj(zlib.MAX_WBITS | 16)
    if _ZSTD_MAGIC.match(start):
        return zstd.ZstdDecompressor()
    if name == "deflate":
        has_header = start[0] & 15 == 8 and int.from_bytes(start[:2]) % 31 == 0
        return zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    return _Brotli() if name == "br" else None


class _Brotli:
    """The library fails on a piece that goes on past the stream's end, and loses that piece's output."""

    unused_data = b""

    def __init__(self) -> None:
        self._stream, self._read, self._written = brotli.Decompressor(), bytearray(), 0

    @property
    def eof(self) -> bool:
        return bool(self._stream.is_finished())

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        out = bytearray()
        for at in range(0, len(data), 1024):
            out += self._process(data[at : at + 1024], max_length - len(out))
            if self.eof or len(out) >= max_length:
                break
        return bytes(out)

    def _process(self, piece: bytes, max_length: int) -> bytes:
        with suppress(brotli.error):
            out = self._drain(piece, max_length)
            self._read += piece
            self._written += len(out)
            return out
        # Start again, and go through this piece a byte at a time. That ends the stream, or fails for good.
        self._stream, limit = brotli.Decompressor(), self._written + max_length
        again = bytearray(self._drain(bytes(self._read), limit))
        for byte in piece:
            if not self.eof and len(again) < limit:
                again += self._drain(bytes([byte]), limit - len(again))
        return bytes(again[self._written :])

    def _drain(self, data: bytes, max_length: int) -> bytes:
        out = bytearray()
        while len(out) < max_length and (part := self._stream.process(data, output_buffer_limit=2**16)):
            out += part
            data = b""
        return bytes(out)
