import gzip
import io
import json
import lzma
import os
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from linkscent.api import SourceError
from linkscent.core.urls import file_url, path_of, path_text, resolve, url_of_absolute
from linkscent.parse.document import parse
from linkscent.parse.sources import read_source

ROWS = [{"url": "https://a.example/1", "html": "<p>café"}, {"url": "a.example/2", "text": "a < b", "title": "Two"}]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read(path, **options):
    return [(page.url, page.title, page.text) for page in map(parse, read_source(path, **options))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", CLEAN.encode()),
        ("a.JSONL", CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("a.ndjson", CLEAN.strip().encode("utf-16")),
        ("a.jsonl", CLEAN.replace('"url"', '"URL"').encode()),
        ("a.jsonl.gz", gzip.compress(CLEAN.encode())),
        ("a.jsonl.xz", lzma.compress(CLEAN.encode())),
    ],
    ids=["clean", "windows", "utf-16", "case", "gz", "xz"],
)
def test_jsonl_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name) == [("https://a.example/1", "", "café"), ("https://a.example/2", "Two", "a < b")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b'{"url": "https://a.example/3", "html"', "not valid JSON"),
        (b'{"url": "https://a.example/3"}', '"html" or "text"'),
        (b'{"url": 3, "text": "x"}', '"url"'),
        (b'{"url": "doc1", "text": "x"}', "not a URL"),
        (b"[", "JSON array"),
        (b"[1]", "must be an object"),
        (b'{"url": "no such url", "text": "x"}', "not a URL"),
        (b'{"url": "a.example", "text": "caf\xe9"}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_named_by_line(tmp_path, row, cause):
    (tmp_path / "a.jsonl").write_bytes(CLEAN.encode() + row)
    with pytest.raises(SourceError, match=f"a.jsonl, line 3: .*{cause}"):
        read(tmp_path / "a.jsonl")


def test_a_folder_links_to_itself_whatever_its_file_names(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "x.txt").write_text("hidden")
    (tmp_path / "picture.png").write_bytes(b"\0")
    (tmp_path / "Café (old).TXT").write_text("text")
    (tmp_path / "sub" / "a.md").write_text("[one](<../Café (old).TXT>) [two](</Café (old).TXT>)", "utf-8")
    for base_url in (None, "a.example/docs"):
        target, note = map(parse, read_source(tmp_path, base_url))
        assert [link.url for link in note.links] == [target.url] * 2
    assert (target.url, target.title) == ("https://a.example/docs/Caf%C3%A9%20(old).TXT", "Café (old)")


def warc(compress):
    buffer = io.BytesIO()
    writer = WARCWriter(buffer, gzip=compress)
    for path, status, kind in [
        ("gone", "404 Not Found", "text/html"),
        ("i", "200 OK", "image/png"),
        ("", "200 OK", "text/html"),
    ]:
        headers = StatusAndHeaders(status, [("Content-Type", kind), ("Content-Encoding", "gzip")], "HTTP/1.1")
        body = gzip.compress(b"<p>" + b" ".join(b"%d" % number for number in range(500)))
        record = writer.create_warc_record(
            f"https://a.example/{path}", "response", io.BytesIO(body), len(body), http_headers=headers
        )
        writer.write_record(record)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_warc_gives_its_pages_and_a_cut_one_is_an_error(tmp_path, name):
    path, content = tmp_path / name, warc(name.endswith("gz"))
    path.write_bytes(content)
    assert [(url, text[-7:]) for url, _, text in read(path)] == [("https://a.example/", "498 499")]
    for lost in range(30, len(content) // 3 - 30, 13):
        path.write_bytes(content[:-lost])
        with pytest.raises(SourceError, match="cut short"):
            read(path)


def test_missing_and_unknown_sources(tmp_path):
    (tmp_path / "a.docx").touch()
    with pytest.raises(SourceError, match="Can't tell what"):
        read(tmp_path / "a.docx")
    with pytest.raises(SourceError, match="No such file"):
        read(tmp_path / "nothing.jsonl")


@pytest.mark.parametrize(
    ("path", "url", "plain"),
    [
        (r"C:\My notes\é#%.md", "file:///C:/My%20notes/%C3%A9%23%25.md", None),
        (r"\\Server\share\a b.md", "file://server/share/a%20b.md", None),
        (r"\\10.0.0.7\c$\a.md", "file://10.0.0.7/c$/a.md", None),
        (r"\\wsl$\Debian\a.md", "file://wsl$/Debian/a.md", None),
        (r"\\localhost\c$\a.md", "file:////localhost/c$/a.md", None),
        (r"\\dav.example@SSL\root\a.md", "file:////dav.example@SSL/root/a.md", None),
        (r"\\bücher\share\a.md", "file:////b%C3%BCcher/share/a.md", None),
        (r"\\?\C:\notes\a.md", "file:///C:/notes/a.md", r"C:\notes\a.md"),
        (r"\\?\UNC\server\share\a.md", "file://server/share/a.md", r"\\server\share\a.md"),
        (r"\\?\Volume{1}\a.md", "file:////%3F/Volume%7B1%7D/a.md", None),
    ],
)
def test_a_windows_path_has_a_url_that_links_spell_alike_and_that_leads_back(path, url, plain):
    assert url_of_absolute(PureWindowsPath(path)) == url
    assert resolve(url.rpartition("/")[2], url) == (url, "")
    assert PureWindowsPath(path_text(url, windows=True)) == PureWindowsPath(plain or path)


def test_a_posix_path_has_a_url_that_leads_back(tmp_path):
    assert url_of_absolute(PurePosixPath("/C:/a\\b c?.md")) == "file:///C:/a%5Cb%20c%3F.md"
    assert path_text("file:///C:/a%5Cb", windows=False) == "/C:/a\\b"
    if os.name == "posix":
        path = tmp_path / os.fsdecode(b"caf\xe9.md")
        assert path_of(file_url(path)) == path
