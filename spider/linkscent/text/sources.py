"""Reads raw pages from folders, single documents, JSONL and WARC."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import zlib
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import url2pathname

from w3lib.encoding import read_bom
from warcio.archiveiterator import WARCIterator
from warcio.exceptions import ArchiveLoadFailed

from linkscent.core.errors import SettingsError, SourceError
from linkscent.core.records import HTML, KEPT_HEADERS, MARKDOWN, MAX_PAGE_BYTES, PDF, PLAIN, XHTML, RawPage, media_kind
from linkscent.core.urls import resolve, typed_url

DOCUMENT_TYPES = {
    ".html": HTML,
    ".htm": HTML,
    ".xhtml": XHTML,
    ".md": MARKDOWN,
    ".markdown": MARKDOWN,
    ".mdx": MARKDOWN,
    ".txt": PLAIN,
}
_SOURCE_TYPES = DOCUMENT_TYPES | {".pdf": PDF}  # a PDF can be a link's target, but can't be given links
MAX_ROW_LENGTH = 6 * MAX_PAGE_BYTES  # JSON can spend six characters on a byte
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_KINDS = "a folder, an .html, .md, .txt or .pdf file, a .jsonl file or a .warc file"

Sources = str | Path | Iterable[str | Path]


def source_paths(sources: Sources) -> list[Path]:
    paths = [Path(sources)] if isinstance(sources, str | Path) else [Path(source) for source in sources]
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on names that are too long
            raise SourceError(f"There is no file or folder {path}.")
    return paths


def read_source(path: Path, base_url: str | None = None, *, redirects: bool = False) -> Iterator[RawPage]:
    """Every page of a source. Files get `file:` URLs, or their path under `base_url`.

    With `redirects`, a WARC's are there too, as empty pages with a location header.
    """
    try:
        pages = _read(path, typed_url(base_url).rstrip("/") + "/" if base_url else None)
        yield from (page for page in pages if redirects or "location" not in dict(page.headers))
    except OSError as error:
        raise SourceError(f"Can't read {error.filename or path}: {error.strerror or error}.") from error
    except (EOFError, lzma.LZMAError, zlib.error, ArchiveLoadFailed) as error:
        raise SourceError(f"{path} is damaged or cut short.") from error


def documents_in(folder: Path, suffixes: Container[str] = DOCUMENT_TYPES) -> Iterator[Path]:
    """The files of these types under a folder, in a fixed order. Hidden ones are left out."""

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in suffixes and path.is_file())


def _read(path: Path, base_url: str | None) -> Iterator[RawPage]:
    suffix, inner = path.suffix.lower(), inner_suffix(path)
    if path.is_dir():
        yield from (_read_document(file, path, base_url) for file in documents_in(path, _SOURCE_TYPES))
    elif suffix in _SOURCE_TYPES:
        yield _read_document(path, path.parent, base_url)
    elif inner in (".jsonl", ".ndjson", ".warc"):
        with OPENERS.get(suffix, open)(path, "rb") as stream:
            yield from (_read_warc if inner == ".warc" else _read_jsonl)(stream, path)
    else:
        raise SourceError(f"Can't tell what {path} is. A source is {_KINDS}.")


def inner_suffix(path: Path) -> str:
    """The suffix that the file would have if it weren't compressed."""
    return (Path(path.stem) if path.suffix.lower() in OPENERS else path).suffix.lower()


def file_url(path: Path) -> str:
    """The `file:` URL of a file, in its folder's real place."""
    return "file:///" + _url_path((path.parent.resolve() / path.name).as_posix().lstrip("/"))


def path_of(url: str) -> Path:
    return Path(url2pathname(url.removeprefix("file://")))


def _url_path(path: str) -> str:
    # The characters that browsers leave as they are, so that a link to the file spells its URL alike.
    return quote(os.fsencode(path), safe="/!$&'()*+,;=:@[]")


def _read_document(path: Path, folder: Path, base_url: str | None) -> RawPage:
    root = base_url or file_url(folder / "x").removesuffix("x")
    address = root + _url_path(path.relative_to(folder).as_posix())
    with path.open("rb") as file:
        body = file.read(MAX_PAGE_BYTES + 1)
    return RawPage(address, body, _SOURCE_TYPES[path.suffix.lower()], _valid(path.stem), root, file_url(path))


def _read_jsonl(stream: io.BufferedReader, path: Path) -> Iterator[RawPage]:
    encoding = read_bom(stream.peek(4))[0] or "utf-8"
    with io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_ROW_LENGTH), ""), 1):
            try:
                if row := line.lstrip("\ufeff").strip():
                    yield _page_of_row(row, whole=len(line) < MAX_ROW_LENGTH)
            except (ValueError, SettingsError) as error:
                raise SourceError(f"{path}, line {number}: {error}") from None


def _page_of_row(line: str, whole: bool) -> RawPage:
    if not whole:
        raise ValueError(f"the row is over the limit of {MAX_ROW_LENGTH >> 20} MB.")
    try:
        row = json.loads(line.encode(), strict=False)
    except UnicodeError:
        raise ValueError("the row is not UTF-8. Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at column {error.colno} ({error.msg})"
        raise ValueError(
            f"{'a JSON array starts here' if line[0] == '[' else cause}. Put one object on a line."
        ) from None
    except RecursionError:
        raise ValueError("the row is nested too deeply.") from None
    items = row.items() if isinstance(row, dict) else ()
    fields = {key.strip().lower(): _valid(value) for key, value in items if isinstance(value, str)}
    if "url" not in fields or not fields.keys() & {"html", "text"}:
        raise ValueError('a row must be an object with a "url", and "html" or "text", all strings.')
    url = fields["url"].strip()
    if not re.search("://|[a-z][.]", url, re.IGNORECASE):
        raise ValueError(f"'{url}' is not a URL. Write it like https://example.org/page.")
    local = resolve(url, url) if url.startswith("file:") else None
    body, kind = (fields["html"], HTML) if fields.get("html") else (fields.get("text", ""), PLAIN)
    return RawPage(
        local[0] if local else typed_url(url), body.encode(), f"{kind}; charset=utf-8", fields.get("title", "")
    )


def _read_warc(stream: io.BufferedReader, path: Path) -> Iterator[RawPage]:
    # warcio takes a file that is cut short for one that has ended, so the end is checked here.
    records = WARCIterator(stream, no_record_parse=True)
    for record in records:
        page = _page_of_record(record, records.loader) if record.length else None
        while record.raw_stream.read(2**20):
            pass
        if record.rec_headers.get_header("Content-Length", "") == "" or record.raw_stream.limit:
            raise EOFError
        if page:
            yield page
    stream.read(1)


def _page_of_record(record: Any, loader: Any) -> RawPage | None:
    address = record.rec_headers.get_header("WARC-Target-URI", "")
    if not (target := resolve(address, address)) or record.rec_type not in ("response", "resource"):
        return None
    content_type, kept = record.content_type or "", []
    if record.rec_type == "response":
        http = record.http_headers = loader.load_http_headers(
            record.rec_type, address, record.raw_stream, record.length
        )
        status = http.get_statuscode() if http else ""
        if status.startswith("3") and (location := resolve(http.get_header("Location", ""), address)):
            return RawPage(target[0], b"", headers=(("location", location[0]),)) if location[0] != target[0] else None
        if status != "200":
            return None
        content_type = http.get_header("Content-Type", "")
        kept = [(name.lower(), _valid(value)) for name, value in http.headers if name.lower() in KEPT_HEADERS]
    if not media_kind(content_type):
        return None
    return RawPage(target[0], record.content_stream().read(MAX_PAGE_BYTES + 1), content_type, headers=tuple(kept))


def _valid(text: str) -> str:
    """Text without lone surrogates, which JSON and file names allow and UTF-8 doesn't."""
    return text.encode(errors="replace").decode()
