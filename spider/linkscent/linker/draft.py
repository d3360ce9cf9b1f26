"""A document to link or segment. It keeps its encoding and byte-order mark, so that it can be saved as it was."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from w3lib.encoding import read_bom

from linkscent.core.errors import DraftError
from linkscent.core.records import HTML, MARKDOWN, media_kind
from linkscent.linker.formats.html import HtmlProse
from linkscent.linker.formats.markdown import MarkdownProse
from linkscent.linker.formats.prose import Prose
from linkscent.parse.document import detect_encoding
from linkscent.parse.front_matter import front_matter
from linkscent.parse.sources import DOCUMENT_TYPES, documents_in

MAX_DRAFT_BYTES = 16 * 2**20
BACKUP_SUFFIX = ".linkscent-backup"
_BINARY = re.compile(r"[\x00-\x08]")
_LOOKS_LIKE_HTML = re.compile(
    rb"\s*(?:(?><!--.*?-->)\s*)*+<(?:!doctype html|html|head|body|\?xml)\b", re.IGNORECASE | re.DOTALL
)


class EmptyDraftError(DraftError):
    """There is nothing to link or segment."""


@dataclass(frozen=True)
class Draft:
    text: str
    html: bool = False  # otherwise Markdown, which plain text is read as
    name: str = "-"
    path: Path | None = None
    encoding: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def read(cls, path: str | Path, html: bool | None = None) -> Self:
        path = Path(path)
        try:
            with path.open("rb") as file:
                body = file.read(MAX_DRAFT_BYTES + 1)
        except OSError as error:
            raise DraftError(f"Can't read {path}: {error.strerror}.") from None
        if html is None and path.suffix:
            if path.suffix.lower() not in DOCUMENT_TYPES:
                raise DraftError(f"{path} isn't named as text, Markdown or HTML. If it is one, say which with --type.")
            html = media_kind(DOCUMENT_TYPES[path.suffix.lower()]) == HTML
        return replace(cls.decode(body, str(path), html), path=path)

    @classmethod
    def decode(cls, body: bytes, name: str = "-", html: bool | None = None) -> Self:
        shown = _shown(name)
        if len(body) > MAX_DRAFT_BYTES:
            raise DraftError(f"{shown} is over the limit of {MAX_DRAFT_BYTES >> 20} MB.")
        if html is None:
            narrow = body.removeprefix(read_bom(body)[1] or b"").replace(b"\0", b"")  # so UTF-16 tags read as ASCII
            html = bool(_LOOKS_LIKE_HTML.match(narrow, front_matter(narrow.decode("latin-1")).text_start))
        encoding, bom = detect_encoding(body, HTML if html else MARKDOWN)
        draft = cls(body[len(bom) :].decode(encoding, "replace"), html, name, None, encoding, bom)
        if _BINARY.search(draft.text):
            raise DraftError(f"{shown} is binary, not text.")
        if bom + draft.text.encode(encoding, "replace") != body:
            raise DraftError(f"{shown} is not valid {encoding}, so it can't be edited safely. Save it as UTF-8.")
        if not draft.text.strip():
            raise EmptyDraftError(f"{shown} is empty.")
        return draft

    @property
    def shown_name(self) -> str:
        return _shown(self.name)

    @cached_property
    def prose(self) -> Prose:
        try:
            return HtmlProse(self.text) if self.html else MarkdownProse(self.text)
        except DraftError as error:
            raise DraftError(f"{self.shown_name} {error}.") from None

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.encoding)

    def can_hold(self, text: str) -> bool:
        return text.encode(self.encoding, "replace").decode(self.encoding) == text

    def save(self, text: str) -> None:
        """Give the file this text, unless someone changed it since it was read."""
        if not self.path:
            raise DraftError("Standard input can't be edited in place.")
        real = self.path.resolve()
        try:
            if not os.access(real, os.W_OK):
                raise DraftError(f"{self.name} is read-only.")
            (self._overwrite if real.stat().st_nlink > 1 else self._replace)(real, self.encode(text))
        except OSError as error:
            raise DraftError(f"Can't save {self.name}: {error.strerror}.") from None

    def _replace(self, real: Path, body: bytes) -> None:
        with tempfile.TemporaryDirectory(prefix=".linkscent-", dir=real.parent) as scratch:
            new = Path(scratch, "new")
            new.touch()
            _write(new, body)
            _copy_attributes(real, new)
            self._check_unchanged(real)
            new.replace(real)

    def _overwrite(self, real: Path, body: bytes) -> None:
        """Replacing would part a file from its hard links. This can be cut short, so a copy is kept meanwhile."""
        old, backup = self.encode(self.text), real.with_name(real.name + BACKUP_SUFFIX)
        try:
            backup.touch(0o600, exist_ok=False)
        except FileExistsError:
            raise DraftError(
                f"Saving {self.name} was once interrupted. {backup} has its text from before; compare and delete that."
            ) from None
        try:
            _write(backup, old)
            _sync_folder(real.parent)
            self._check_unchanged(real)
        except BaseException:
            backup.unlink()
            raise
        try:
            _write(real, body)
        except BaseException:
            try:
                _write(real, old)
            except OSError as error:
                raise DraftError(f"Can't save {self.name}: {error.strerror}. Its text is safe in {backup}.") from None
            backup.unlink()
            raise
        backup.unlink()

    def _check_unchanged(self, real: Path) -> None:
        if real.read_bytes() != self.encode(self.text):
            raise DraftError(f"{self.name} changed while it was being linked, so it was left as it is.")


def _write(path: Path, body: bytes) -> None:
    """The file isn't emptied first, so it keeps the disk space that its old text needs."""
    with path.open("r+b") as file:
        file.write(body)
        file.truncate()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """So that a new file's name outlasts a power cut. Windows and some network file systems can't."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_attributes(old: Path, new: Path) -> None:
    """All but the times, so that sync and backup tools see the edit."""
    if sys.platform != "win32":
        for owner in ((-1, old.stat().st_gid), (old.stat().st_uid, -1)):  # only root may give a file away
            with suppress(OSError):
                os.chown(new, *owner)
    shutil.copystat(old, new)
    os.utime(new)


def _shown(name: str) -> str:
    return "The input" if name == "-" else name


def draft_paths(paths: Iterable[Path]) -> Iterator[Path]:
    """The files, with each folder replaced by the documents in it. Each comes once, however it is spelt."""
    seen: set[str] = set()
    for path in paths:
        found = list(documents_in(path)) if path.is_dir() else [path]
        if not found:
            raise DraftError(f"There are no text, Markdown or HTML files in {path}.")
        for file in found:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file
