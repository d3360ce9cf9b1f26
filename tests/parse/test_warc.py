"""Every record of a WARC is read rightly, or accounted for."""

import asyncio
import base64
import gzip
import hashlib
import tracemalloc
import zlib

import brotli
import pytest

from helpers import BIRDS, BREAD, stored, write_notes
from linkscent import api
from linkscent.core.records import MAX_PAGE_BYTES
from linkscent.parse.sources import SourceReader
from linkscent.parse.warc import ASSETS, decode_body, zstd

A, OWLS, LOAF = "https://a.example", f"<p>{BIRDS}".encode(), f"<p>{BREAD}".encode()


def record(kind, path, block, **fields):
    fields |= {"Type": kind, "Target_URI": f"{A}/{path}"}
    head = "".join(f"WARC-{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    head += "Content-Type: text/plain\r\n" * (kind == "conversion")
    return f"WARC/1.1\r\n{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def http(body, *headers, status=200, kind="text/html"):
    return "\r\n".join([f"HTTP/1.1 {status} X", f"Content-Type: {kind}", *headers, "", ""]).encode() + body


def sha1(body):
    return f"sha1:{base64.b32encode(hashlib.sha1(body).digest()).decode()}"


def chunked(body):
    pieces = (body[at : at + 50] for at in range(0, len(body), 50))
    return b"".join(b"%x;a=b\r\n%s\r\n" % (len(it), it) for it in pieces) + b"0\r\nExpires: never\r\n\r\n"


def read(folder, *files):
    paths = [folder / f"{number}.warc" for number in range(len(files))]
    for path, content in zip(paths, files, strict=True):
        path.write_bytes(content)
    reader = SourceReader()
    return {page.url.removeprefix(f"{A}/"): page.body for _, page in reader.read_all(paths)}, reader


ENCODERS = [
    ("br", brotli.compress),
    ("zstd", zstd.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    ("X-Gzip", gzip.compress),
    ("gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:]) + b"\n"),
    ("gzip, identity, br", lambda body: brotli.compress(gzip.compress(body))),
]


@pytest.mark.parametrize(("coding", "encode"), ENCODERS)
def test_an_encoded_body_is_read_whole_or_skipped_by_name(tmp_path, coding, encode):
    headers, body = (f"Content-Encoding: {coding}", "Transfer-Encoding: Chunked"), encode(OWLS)
    bodies = {"chunks": chunked(body), "joined": body, "decoded": OWLS, "cut": body[:-20], "few": chunked(body)[:70]}
    pages, reader = read(tmp_path, b"".join(record("response", at, http(it, *headers)) for at, it in bodies.items()))
    assert pages == dict.fromkeys(["chunks", "joined", "decoded"], OWLS)
    assert list(reader.skipped) == [f"{A}/cut", f"{A}/few"]


@pytest.mark.parametrize(
    ("coding", "encode"),
    [("br", lambda body: brotli.compress(body, quality=1)), ("zstd", zstd.compress), ("deflate", zlib.compress)],
)
def test_a_bomb_stops_at_the_page_limit(coding, encode):
    bomb = encode(bytes(10 * MAX_PAGE_BYTES))
    tracemalloc.start()
    size, (_, peak) = len(decode_body(bomb, [coding])), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (size, peak < 5 * MAX_PAGE_BYTES) == (MAX_PAGE_BYTES + 1, True)


def test_parts_of_pages_and_other_records(tmp_path):
    whole = http(OWLS)
    first = [
        record("response", "range", http(OWLS, f"Content-Range: bytes 0-{len(OWLS) - 1}/{len(OWLS)}", status=206)),
        record("response", "continue", b"HTTP/1.1 100 Continue\r\n\r\n" + whole),
        record("conversion", "range", b"less"),
        record("conversion", "wet", OWLS),
        record("response", "part", http(OWLS[:9], "Content-Range: bytes 0-8/99", status=206)),
        record("response", "truncated", whole[:-9], Truncated="length"),
        record("response", "unknown", http(zlib.compress(OWLS), "Content-Encoding: dcb")),
        record("response", "split", whole[:99], Segment_Number=1, Record_ID="<urn:1>"),
        record("response", "lost", whole[:99], Segment_Number=1, Record_ID="<urn:2>"),
        record("request", "gone", b"GET /gone HTTP/1.1\r\n\r\n"),
        record("response", "gone", http(OWLS, status=404)),
        record("response", "moved", http(b"", "Location: /wet", status=301)),
        record("response", "picture", http(b"x", kind="image/png")),
        record("response", "data", http(b"{}", kind="application/json")),
    ]
    rest = record(
        "continuation",
        "split",
        whole[99:],
        Segment_Number=2,
        Segment_Origin_ID="<urn:1>",
        Segment_Total_Length=len(whole),
    )
    pages, reader = read(tmp_path, b"".join(first), rest)
    assert pages == dict.fromkeys(["range", "continue", "wet", "split"], OWLS)
    assert reader.skipped == {
        f"{A}/part": "the archive holds only a part of it (status 206)",
        f"{A}/truncated": "the archive holds only a part of it (truncated: length)",
        f"{A}/unknown": "its encoding 'dcb' is unknown",
        f"{A}/lost": "some of its segments are missing",
    }
    kinds = ["records with status 404", "redirects", ASSETS, "records of type application/json"]
    assert reader.passed_over == dict.fromkeys([*kinds, "conversions of pages that were read"], 1)


def test_a_revisit_gets_the_very_payload_that_it_names_from_any_of_the_files(tmp_path):
    packed = brotli.compress(OWLS)
    originals = [
        record("response", "a", http(packed, "Content-Encoding: br"), Payload_Digest=sha1(packed), Date="1"),
        record("response", "a", http(LOAF), Payload_Digest=sha1(LOAF), Record_ID="<urn:2>", Date="2"),
        record("response", "later", http(LOAF)),
    ]
    revisits = [
        record("revisit", "digest", http(b""), Payload_Digest=sha1(packed)),
        record("revisit", "id", b"", Refers_To="<urn:2>"),
        record("revisit", "date", http(b"", status=304), Refers_To_Target_URI=f"{A}/a", Refers_To_Date="2"),
        record("revisit", "later", http(b""), Payload_Digest=sha1(packed)),
    ]
    pages, _ = read(tmp_path, b"".join(revisits), b"".join(originals))
    assert pages == {"digest": OWLS} | dict.fromkeys(["a", "id", "date", "later"], LOAF)


def test_a_revisit_is_resolved_from_the_database_or_named(db, tmp_path):
    (tmp_path / "old.warc").write_bytes(record("response", "a", http(OWLS)))
    (tmp_path / "new.warc").write_bytes(
        record("revisit", "uri", b"", Refers_To_Target_URI=f"{A}/a")
        + record("revisit", "digest", http(b""), Payload_Digest=sha1(OWLS))
        + record("revisit", "other", http(b""), Payload_Digest=sha1(LOAF), Refers_To_Target_URI=f"{A}/a")
    )
    asyncio.run(api.index(tmp_path / "old.warc", db))
    report = asyncio.run(api.index(tmp_path / "new.warc", db))
    assert {url: page.text for url, page in stored(db).items()} == {f"{A}/{it}": BIRDS for it in ("a", "uri", "digest")}
    assert report.skipped == {f"{A}/other": f"it is a revisit of {A}/a; add the WARC that has its content"}


def test_a_folder_accounts_for_all_that_is_in_it(db, tmp_path):
    names = ["a.mdx", "b.docx", "c.DOCX", "d.png", "e.css", "LICENSE", ".git/f.md", "node_modules/g.md"]
    notes = write_notes(tmp_path / "notes", dict.fromkeys(names, BIRDS))
    (notes / "loop").symlink_to(notes)
    (notes / "broken.md").symlink_to("nowhere")
    report = asyncio.run(api.index(notes, db))
    once = ["files without an extension", "hidden files and folders", "node_modules", "symlinked folders"]
    expected = {".docx files": 2, ASSETS: 2, "broken symlinks and special files": 1} | dict.fromkeys(once, 1)
    assert (report.added, report.passed_over) == (1, expected)
    (notes / "a.mdx").unlink()
    with pytest.raises(api.SourceError, match=r"Passed over: \.docx files \(2\); .* scripts \(2\)\."):
        asyncio.run(api.index(notes, db))
