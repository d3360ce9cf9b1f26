"""Reads pages from WARC files. A record may refer to one in another file, so one reader takes them all."""

import base64
import gzip
import hashlib
import io
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import brotli  # type: ignore[import-untyped]

from linkscent.core.errors import UnreadablePageError
from linkscent.core.records import KEPT_HEADERS, MAX_PAGE_BYTES, TOO_LARGE, Headers, RawPage, media_kind
from linkscent.core.urls import resolve, with_route

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BLOCK_BYTES = 2 * MAX_PAGE_BYTES  # with room for headers and the sizes of chunks
MAX_CODINGS = 5
ASSETS = "pictures, media, styles and scripts"
CUT_SHORT = "the archive holds only a part of it"
_READ_LIMIT = MAX_PAGE_BYTES + 1  # enough to detect that a page is over the limit
_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]{0,1000})?\r?\n")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")  # as the MIME Sniffing standard has it
_ASSET_TYPE = re.compile(r"^(?:image|audio|video|font)/|/css|script|font|wasm")
_BOOKKEEPING = ("warcinfo", "request", "metadata")


class _NoPageError(Exception):
    """A record holds no page. The message names its kind."""


@dataclass
class _WarcRecord:
    fields: Any  # warcio's headers
    block: bytes

    def __getitem__(self, name: str) -> str:
        return str(self.fields.get_header(name, "")).strip().strip("<>")

    @property
    def digest(self) -> str:
        return _normal_digest(self["WARC-Payload-Digest"])

    def url(self, name: str = "WARC-Target-URI") -> str:
        target = resolve(self[name], self[name])
        return with_route(*target) if target else ""


@dataclass(frozen=True)
class Revisit:
    """A page that the archiver didn't store, since it had the same payload already."""

    source: Path
    url: str
    original_url: str
    digest: str
    keys: tuple[str, ...]  # any of which names the original record
    content_type: str
    headers: Headers
    is_verbatim: bool  # whether the digest is known to be that of the decoded body

    def page(self, original: RawPage) -> RawPage:
        content_type = self.content_type or original.content_type
        return RawPage(self.url, original.body, content_type, headers=self.headers or original.headers)


def payload_digests(body: bytes) -> set[str]:
    """The usual spellings of a WARC-Payload-Digest, as `Revisit.digest` has them."""
    hashes = {name: hashlib.new(name, body, usedforsecurity=False).digest() for name in ("sha1", "sha256")}
    spellings = ((name, it) for name, raw in hashes.items() for it in (raw.hex(), base64.b32encode(raw).decode()))
    return {_normal_digest(f"{name}:{spelling}") for name, spelling in spellings}


class WarcReader:
    def __init__(self, skipped: dict[str, str], passed_over: Counter[str]) -> None:
        """Records that give no page are added to `skipped` and `passed_over`, which are those of a `SourceReader`."""
        self.revisits: dict[str, Revisit] = {}  # by URL: those whose payload is still to be found
        self._skipped, self._passed_over = skipped, passed_over
        self._digest_at: dict[str, str] = {}  # for the latest page at each URL
        self._segments: dict[str, dict[int, _WarcRecord]] = defaultdict(dict)

    def read(self, stream: IO[bytes], path: Path) -> Iterator[RawPage]:
        """A redirect is an empty page with a location header."""
        for record in self._whole_records(stream):
            try:
                if page := self._page_or_revisit(record, path):
                    yield page
            except _NoPageError as kind:
                self._passed_over[str(kind)] += 1
            except UnreadablePageError as error:
                self._skipped[record.url()] = str(error)

    def note_missing_segments(self) -> None:
        for parts in self._segments.values():
            record = parts[min(parts)]
            self._skipped[record.url() or record["WARC-Record-ID"]] = "some of its segments are missing"
        self._segments.clear()

    def originals(self, stream: IO[bytes]) -> Iterator[tuple[Path, RawPage]]:
        """Read a file again, for the payloads of `revisits`. That spares keeping every payload in case one comes."""
        waiting = defaultdict(list)
        for revisit in self.revisits.values():
            for key in revisit.keys:
                waiting[key].append(revisit)
        for record in self._whole_records(stream):
            keys = [key for key in _keys(record) if key in waiting]
            if not keys or record["WARC-Type"] not in ("response", "resource"):
                continue
            try:
                original = _page(record)
            except (_NoPageError, UnreadablePageError):
                continue
            for key in keys if original.body else ():
                for revisit in waiting.pop(key, ()):
                    if self.revisits.pop(revisit.url, None):
                        yield revisit.source, revisit.page(original)

    def _page_or_revisit(self, record: _WarcRecord, path: Path) -> RawPage | None:
        kind, url, digest = record["WARC-Type"], record.url(), record.digest
        if kind in _BOOKKEEPING:
            return None
        if kind not in ("response", "resource", "conversion", "revisit"):
            raise _NoPageError(f"'{kind[:20]}' records")
        if not url:
            raise _NoPageError("records without a web or file URL")
        if kind == "conversion" and url in self._digest_at:
            raise _NoPageError("conversions of pages that were read")
        page = _page(record)
        if "location" in dict(page.headers):
            return page
        self.revisits.pop(url, None)  # the later record stands
        if kind != "revisit":
            self._digest_at[url] = digest
            return page
        if digest and self._digest_at.get(url) == digest:
            raise _NoPageError("revisits of pages that were read")
        self.revisits[url] = _revisit(record, page, path)
        return None

    def _whole_records(self, stream: IO[bytes]) -> Iterator[_WarcRecord]:
        for record in _records(stream):
            if not (number := record["WARC-Segment-Number"][:9]).isdecimal():
                yield record
                continue
            origin = record["WARC-Segment-Origin-ID"] or record["WARC-Record-ID"]
            parts = self._segments[origin]
            parts[int(number)] = record
            if 1 in parts and (last := parts.get(len(parts))) and last["WARC-Segment-Total-Length"]:
                block = bytearray()
                for at in sorted(self._segments.pop(origin)):
                    block += parts[at].block[: MAX_BLOCK_BYTES + 1 - len(block)]
                if cause := last["WARC-Truncated"]:
                    parts[1].fields.replace_header("WARC-Truncated", cause)
                yield _WarcRecord(parts[1].fields, bytes(block))


def _records(stream: IO[bytes]) -> Iterator[_WarcRecord]:
    """Raises EOFError if the archive is damaged or cut short."""
    from warcio.archiveiterator import WARCIterator  # it loads slowly, and most sources are no archives
    from warcio.exceptions import ArchiveLoadFailed

    try:
        # warcio takes a file that is cut short for one that has ended, so the end is checked here.
        for record in WARCIterator(stream, no_record_parse=True):
            block = record.raw_stream.read(MAX_BLOCK_BYTES + 1)
            while record.raw_stream.read(2**20):
                pass
            if record.rec_headers.get_header("Content-Length", "") == "" or record.raw_stream.limit:
                raise EOFError
            yield _WarcRecord(record.rec_headers, block)
    except ArchiveLoadFailed as error:
        raise EOFError from error
    stream.read(1)


def _page(record: _WarcRecord) -> RawPage:
    """The page in a record. That of a revisit has no body."""
    url, kind = record.url(), record["WARC-Type"]
    if not record.block and kind != "revisit":
        raise _NoPageError("empty records")
    content_type = "" if kind == "revisit" else record["Content-Type"]
    http, body = None, record.block
    kept = []
    if kind in ("response", "revisit") and record.block:
        http, body = _response(record)
        status = http.get_statuscode()
        location = resolve(http.get_header("Location", ""), url) if status.startswith("3") else None
        if location and location[0] != url:
            return RawPage(url, b"", headers=(("location", location[0]),))
        if status not in ("200", "206") and (kind, status) != ("revisit", "304"):
            raise _NoPageError(
                f"records with status {status[:3]}" if status.isdecimal() else "records that aren't HTTP"
            )
        content_type = http.get_header("Content-Type", "")
        kept = [(name.lower(), value) for name, value in http.headers if name.lower() in KEPT_HEADERS]
    if not media_kind(content_type) and not body.startswith(b"%PDF-"):
        name = content_type.partition(";")[0].strip().lower()[:80]
        raise _NoPageError(ASSETS if _ASSET_TYPE.search(name) else f"records of type {name}")
    payload = b"" if kind == "revisit" else _payload(record, http, body)
    return RawPage(url, payload, content_type, headers=tuple(kept), given=(("fetched", record["WARC-Date"]),))


def _response(record: _WarcRecord) -> tuple[Any, bytes]:
    from warcio.statusandheaders import StatusAndHeadersParser

    parser = StatusAndHeadersParser([], verify=False)
    http = parser.parse(block := io.BytesIO(record.block))
    while http.get_statuscode() in ("100", "102", "103") and block.tell() < len(record.block):  # before the answer
        http = parser.parse(block)
    return http, block.read()


def _payload(record: _WarcRecord, http: Any, body: bytes) -> bytes:
    if len(record.block) > MAX_BLOCK_BYTES:
        raise UnreadablePageError(TOO_LARGE)
    if cause := record["WARC-Truncated"]:
        raise UnreadablePageError(f"{CUT_SHORT} (truncated: {cause[:20]})")
    if http and http.get_statuscode() == "206":
        span = re.fullmatch(r"bytes 0-(\d{1,18})/(\d{1,18})", http.get_header("Content-Range", "").strip())
        if not span or int(span[1]) + 1 != int(span[2]):
            raise UnreadablePageError(f"{CUT_SHORT} (status 206)")
    return decode_body(body, _codings(http) if http else ())


def _codings(http: Any) -> list[str]:
    fields = ("content-encoding", "transfer-encoding")
    listed = ",".join(value for field in fields for name, value in http.headers if name.lower() == field)
    return [coding for coding in map(str.strip, listed.lower().split(",")) if coding not in ("", "identity")]


def _revisit(record: _WarcRecord, page: RawPage, path: Path) -> Revisit:
    original_url = record.url("WARC-Refers-To-Target-URI") or page.url
    digest = record.digest
    http = _response(record)[0] if record.block else None
    if http and http.get_statuscode() == "304":  # its digest may be that of its own, empty body
        digest = ""
        page = replace(page, content_type="", headers=())
    by_url = f"{original_url} {record['WARC-Refers-To-Date']}" if record["WARC-Refers-To-Date"] or not digest else ""
    keys = tuple(filter(None, (digest, record["WARC-Refers-To"], by_url)))
    verbatim = bool(http and not _codings(http) and re.fullmatch(r"sha1:\w+|sha256:\w{52,}", digest))
    return Revisit(path, page.url, original_url, digest, keys, page.content_type, page.headers, verbatim)


def _keys(record: _WarcRecord) -> list[str]:
    """Every key by which a revisit may refer to this record."""
    url = record.url()
    return [record.digest, record["WARC-Record-ID"], f"{url} {record['WARC-Date']}", f"{url} "]


def _normal_digest(digest: str) -> str:
    return digest.lower().replace("sha-", "sha").rstrip("=")


def decode_body(body: bytes, codings: Sequence[str]) -> bytes:
    """`codings` are in the order in which they were applied. Decoding stops once the result is over the page limit."""
    if len(codings) > MAX_CODINGS:
        raise UnreadablePageError(f"it is encoded {len(codings)} times over")
    for coding in reversed(codings):
        body = _unchunked(body) if coding == "chunked" else _decompressed(body, coding)
        if len(body) > MAX_PAGE_BYTES:
            break
    return body[:_READ_LIMIT]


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
            while len(out) < _READ_LIMIT and (piece := file.read1(2**16)):
                out += piece
        except gzip.BadGzipFile as error:
            if not out or "Not a gzipped file" not in str(error):  # browsers ignore stray bytes after the end
                raise
    return bytes(out)


def _deflate(body: bytes) -> bytes:
    """Servers send it with zlib's header or without."""
    has_header = body[:1] != b"" and body[0] & 15 == 8 and int.from_bytes(body[:2]) % 31 == 0
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    out = stream.decompress(body, _READ_LIMIT)
    if len(out) < _READ_LIMIT and (not stream.eof or stream.unused_data.strip()):
        raise EOFError
    return out


def _brotli(body: bytes) -> bytes:
    stream = brotli.Decompressor()
    out: bytes = stream.process(body, output_buffer_limit=_READ_LIMIT)
    if len(out) < _READ_LIMIT and not stream.is_finished():
        raise EOFError
    return out


def _zstd(body: bytes) -> bytes:
    with zstd.ZstdFile(io.BytesIO(body)) as file:
        return file.read(_READ_LIMIT)


_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
