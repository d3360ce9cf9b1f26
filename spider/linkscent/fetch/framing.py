"""Reads HTTP/1 responses off a connection as leniently as browsers do, and hands them on in the strict form.

It never hands on a byte past the end of a response. Such bytes stay unread, which keeps the connection from being
used again, so nothing that follows one response can be taken for the next.
"""

import asyncio
import re
import sys

from httpcore2 import RemoteProtocolError

MAX_HEAD_BYTES = 2**18
_STATUS_LINE = re.compile(rb".{0,4}?HTTP(?:/(\d\.\d)|/\d)?[ \t]+(\d{3})\b ?([ -~]*)", re.IGNORECASE)
_FIELD = re.compile(rb"([\w!#$%&'*+.^`|~-]+)([ \t]*):(.*)", re.DOTALL)
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(?:;.*)?")
_ODD_TO_SPACE = bytes.maketrans(b"\0\r\v\f", b"    ")


class ResponseReader(asyncio.StreamReader):
    def __init__(self) -> None:
        super().__init__(limit=MAX_HEAD_BYTES // 2)  # on a line
        self.unread = 0
        self.awaits_head = True
        self._left = 0  # of the body or of its chunk. Between chunks, it reads by the line.
        self._has_more_chunks = False

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        self.unread += len(data)
        super().feed_data(data)

    async def next_piece(self, max_bytes: int) -> bytes:
        """A whole head, or a part of a body. Empty once the server has hung up."""
        if self.awaits_head:
            return await self._head()
        piece = bytearray()
        while part := await self._body_part(max_bytes):
            piece += part
            if not (self._has_more_chunks and self.unread and len(piece) < max_bytes):  # fewer pieces are quicker
                break
        return bytes(piece)

    async def _body_part(self, max_bytes: int) -> bytes:
        if self._left:
            data = await self.read(min(max_bytes, self._left))
            self.unread -= len(data)
            self._left -= len(data)
            return data
        if (line := await self._line()) is None:
            return b""
        if size := _CHUNK_SIZE.fullmatch(line):
            self._left = int(size[1], 16)
            self._has_more_chunks = self._left > 0
        return line + b"\r\n"

    async def _line(self) -> bytes | None:
        try:
            line = await self.readuntil()
        except asyncio.IncompleteReadError:
            return None
        except asyncio.LimitOverrunError:
            raise RemoteProtocolError("a line of its answer is too long") from None
        self.unread -= len(line)
        return line.rstrip(b"\r\n")

    async def _head(self) -> bytes:
        status, lines, size = None, list[bytes](), 0
        while (line := await self._line()) is not None:
            if (size := size + len(line) + 1) > MAX_HEAD_BYTES:
                raise RemoteProtocolError("its headers are too long")
            if not status:
                if line.strip() and not (status := _STATUS_LINE.match(line)):
                    raise RemoteProtocolError("its answer is not HTTP")
            elif line:
                lines.append(line)
            else:
                self.awaits_head = status[2].startswith(b"1")  # an interim response
                fields, self._left = _strict_fields(lines)
                self._has_more_chunks = False
                return b"HTTP/%b %b %b\r\n%b\r\n" % (status[1] or b"1.0", status[2], status[3], fields)
        return b""


def _strict_fields(lines: list[bytes]) -> tuple[bytes, int]:
    """The header lines, and how many bytes of the body may be read before it has to announce a chunk."""
    fields, is_doubtful = _parse_fields(lines)
    lengths = {it.strip() for name, value in fields if name == b"content-length" for it in value.split(b",")}
    codings = b",".join([value for name, value in fields if name == b"transfer-encoding"]).lower()
    fields = [field for field in fields if field[0] not in (b"content-length", b"transfer-encoding")]
    if b"chunked" in codings:
        left, is_doubtful = 0, is_doubtful or bool(lengths)
        fields.append((b"transfer-encoding", b"chunked"))
    elif len(lengths) > 1:
        raise RemoteProtocolError("it gives several lengths for its body")
    elif (length := b"".join(lengths)).isdigit() and len(length) < 19:
        left, is_doubtful = int(length), is_doubtful or bool(codings)
        fields.append((b"content-length", length))
    else:
        left = sys.maxsize  # until the server hangs up
    if is_doubtful:  # a proxy may have seen the response end elsewhere
        fields.append((b"connection", b"close"))
    return b"".join([b"%b: %b\r\n" % field for field in fields]), left


def _parse_fields(lines: list[bytes]) -> tuple[list[tuple[bytes, bytes]], bool]:
    """Names and values, without the lines that are no header. Also returns whether any line was malformed."""
    fields: list[tuple[bytes, list[bytes]]] = []
    parts: list[bytes] = []
    is_malformed = False
    for line in lines:
        if field := _FIELD.fullmatch(line):
            fields.append((field[1].lower(), parts := [field[3]]))
        elif line[:1] in b" \t":  # a folded line, which continues the one before
            parts.append(line.strip())
        else:
            parts = []
        is_malformed |= not field or bool(field[2])
    return [(name, b" ".join(parts).translate(_ODD_TO_SPACE).strip()) for name, parts in fields], is_malformed
