"""Reads raw pages from folders, single documents, JSONL and WARC, and counts what gives no page."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from w3lib.encoding import read_bom

from linkscent.core.errors import SettingsError, SourceError
from linkscent.core.records import GIVEN_FIELDS, HTML, MARKDOWN, MAX_PAGE_BYTES, PDF, PLAIN, XHTML, RawPage
from linkscent.core.urls import file_url, quote_path, resolve, typed_url, url_of_absolute
from linkscent.parse.warc import ASSETS, WarcReader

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
_KINDS = "a folder, an .html, .md, .mdx, .txt or .pdf file, a .jsonl file or a .warc file"
_WARC_SUFFIXES = (".warc", ".wet")
_ASSET_SUFFIX = re.compile(
    r"\.(?:png|jpe?g|gif|svg|webp|avif|heic|ico|bmp|tiff?|mp[34]|m4a|wav|og[gv]|flac|webm|mov|woff2?|[ot]tf|eot"
    r"|s?css|m?js|map|wasm)"
)
# The folders that site generators build into by default, with the settings files that lie beside each.
_BUILD_FOLDERS = {
    "site": ("mkdocs.y*ml",),
    "_site": ("_config.y*ml",),
    "public": ("hugo.*", "zola.toml", "config.toml", "config.y*ml", "config/_default"),
    "build": ("docusaurus.config.*",),
}
MAX_KINDS = 12  # in a summary of what was passed over

Sources = str | Path | Iterable[str | Path]


def as_paths(sources: Sources) -> list[Path]:
    return [Path(sources)] if isinstance(sources, str | Path) else [Path(source) for source in sources]


def source_paths(sources: Sources) -> list[Path]:
    """The sources as paths, each of which must exist."""
    paths = as_paths(sources)
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on names that are too long
            raise SourceError(f"There is no file or folder {path}.")
    return paths


class SourceReader:
    """Reads sources one after another, and notes what gives no page.

    Files get `file:` URLs, or their path under `base_url`. With `redirects`, a WARC's are there too, as empty pages
    with a location header.
    """

    def __init__(self, base_url: str | None = None, *, redirects: bool = False) -> None:
        self.skipped: dict[str, str] = {}  # pages that can't be read: the reason for each URL
        self.passed_over = Counter[str]()  # what is no page: how many of each kind
        self._base_url = typed_url(base_url).rstrip("/") + "/" if base_url else None
        self._redirects = redirects
        self._warc = WarcReader(self.skipped, self.passed_over)
        self._archives: list[Path] = []
        self.revisits = self._warc.revisits

    def read_all(self, paths: Iterable[Path]) -> Iterator[tuple[Path, RawPage]]:
        """Every page with its source. Afterwards `revisits` has those whose payload is in none of them."""
        for path in paths:
            with _as_source_error(path):
                for page in self._read(path):
                    if self._redirects or "location" not in dict(page.headers):
                        yield path, page
                    else:
                        self.passed_over["redirects"] += 1
        self._warc.note_missing_segments()
        for path in self._archives:
            if self.revisits:
                with _as_source_error(path), _opened(path) as stream:
                    yield from self._warc.originals(stream)

    def _root(self, folder: Path) -> str:
        return self._base_url or file_url(folder / "x").removesuffix("x")

    def _read(self, path: Path) -> Iterator[RawPage]:
        if path.is_dir():
            files, root = documents_in(path, _SOURCE_TYPES, self.passed_over), self._root(path)
            real = path.resolve()  # once, since no folder below it is a link
            yield from (_read_document(file, path, real, root) for file in files)
        elif path.suffix.lower() in _SOURCE_TYPES:
            yield _read_document(path, path.parent, path.parent.resolve(), self._root(path.parent))
        elif inner_suffix(path) in _WARC_SUFFIXES:
            if path.is_file():  # a pipe can't be read again
                self._archives.append(path)
            with _opened(path) as stream:
                yield from self._warc.read(stream, path)
        elif inner_suffix(path) in (".jsonl", ".ndjson"):
            with _opened(path) as stream:
                yield from _read_jsonl(stream, path)
        else:
            raise SourceError(f"Can't tell what {path} is. A source is {_KINDS}.")


def read_source(path: Path, base_url: str | None = None) -> Iterator[RawPage]:
    """Every page of one source, as `SourceReader` gives them."""
    yield from (page for _, page in SourceReader(base_url).read_all([path]))


@contextmanager
def _as_source_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SourceError(f"Can't read {error.filename or path}: {error.strerror or error}.") from error
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise SourceError(f"{path} is damaged or cut short.") from error


def _opened(path: Path) -> Any:
    return OPENERS.get(path.suffix.lower(), open)(path, "rb")


def documents_in(
    folder: Path, suffixes: Container[str] = DOCUMENT_TYPES, passed_over: Counter[str] | None = None
) -> Iterator[Path]:
    """The files of these types under a folder, in a fixed order. All else is counted in `passed_over`, by kind."""
    counts = Counter[str]() if passed_over is None else passed_over

    def fail(error: OSError) -> None:
        raise error

    def is_read(path: Path, is_folder: bool) -> bool:
        if path.name.startswith("."):
            kind = "hidden files and folders"
        elif is_folder and path.name == "node_modules":
            kind = "node_modules"
        elif is_folder and _is_built_site(path):
            kind = "built copies of a site"
        elif is_folder:
            kind = "symlinked folders" if path.is_symlink() else ""
        elif path.suffix.lower() in suffixes:
            kind = "" if path.is_file() else "broken symlinks and special files"
        else:
            kind = _kind_of_file(without_surrogates(path.suffix))
        if kind:
            counts[kind] += 1
        return not kind

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if is_read(Path(parent, name), True))
        yield from (path for name in sorted(names) if is_read(path := Path(parent, name), False))


def _is_built_site(folder: Path) -> bool:
    """Its pages repeat the sources beside it, and the next build undoes any edit to them."""
    has_settings = any(any(folder.parent.glob(name)) for name in _BUILD_FOLDERS.get(folder.name, ()))
    return has_settings and (folder / "index.html").exists()


def _kind_of_file(suffix: str) -> str:
    if _ASSET_SUFFIX.fullmatch(suffix := suffix.lower()):
        return ASSETS
    if suffix in (".db", ".db-wal", ".db-shm", ".lock"):  # often the very one that is being written
        return "database and lock files"
    return f"{suffix[:20]} files" if suffix else "files without an extension"


def summary(passed_over: Mapping[str, int]) -> str:
    """The commonest kinds first, but assets last, since nobody takes them for pages."""
    kinds = sorted(((kind, count) for kind, count in passed_over.items() if kind != ASSETS), key=lambda it: -it[1])
    rest = [("other kinds", sum(count for _, count in kinds[MAX_KINDS:])), (ASSETS, passed_over.get(ASSETS, 0))]
    return "; ".join(f"{kind} ({count:,})" for kind, count in [*kinds[:MAX_KINDS], *rest] if count)


def inner_suffix(path: Path) -> str:
    """The suffix that the file would have if it weren't compressed."""
    return (Path(path.stem) if path.suffix.lower() in OPENERS else path).suffix.lower()


def _read_document(path: Path, folder: Path, real_folder: Path, root: str) -> RawPage:
    inner = path.relative_to(folder)
    address, file_address = root + quote_path(inner.as_posix()), url_of_absolute(real_folder / inner)
    with path.open("rb") as file:
        body = file.read(MAX_PAGE_BYTES + 1)
    title = without_surrogates(path.stem)
    return RawPage(address, body, _SOURCE_TYPES[path.suffix.lower()], title, root, file_address)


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
        syntax = f"not valid JSON at column {error.colno} ({error.msg})"
        cause = "a JSON array starts here" if line[0] == "[" else syntax
        raise ValueError(f"{cause}. Put one object on a line.") from None
    except RecursionError:
        raise ValueError("the row is nested too deeply.") from None
    items = row.items() if isinstance(row, dict) else ()
    values = {key.strip().lower(): value for key, value in items}
    if isinstance(authors := values.get("author") or values.get("authors"), list):
        values["author"] = "; ".join(name for name in authors if isinstance(name, str))
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    fields = {key: value if key in ("html", "text") else without_surrogates(value) for key, value in texts.items()}
    if "url" not in fields or not fields.keys() & {"html", "text"}:
        raise ValueError('a row must be an object with a "url", and "html" or "text", all strings.')
    url = fields["url"].strip()
    if not re.search("://|[a-z][.]", url, re.IGNORECASE):
        raise ValueError(f"'{url}' is not a URL. Write it like https://example.org/page.")
    local = resolve(url, url) if url.startswith("file:") else None
    url = local[0] if local else typed_url(url)
    body, kind = (fields["html"], HTML) if fields.get("html") else (fields.get("text", ""), PLAIN)
    given = tuple((name, fields[name]) for name in GIVEN_FIELDS if name in fields)
    return RawPage(url, body.encode(errors="replace"), f"{kind}; charset=utf-8", fields.get("title", ""), given=given)


def without_surrogates(text: str) -> str:
    """Text without lone surrogates, which JSON and file names allow and UTF-8 doesn't."""
    return text.encode(errors="replace").decode()
