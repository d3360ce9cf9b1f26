"""A document to link or segment, and a link that is suggested for it."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from linkscent.core.errors import DraftError, SettingsError
from linkscent.core.outputs import whole_file
from linkscent.core.records import short_repr
from linkscent.linker.formats import FORMATS, DocumentFormat
from linkscent.linker.formats.prose import Prose
from linkscent.parse.document import decode_text
from linkscent.parse.sources import documents_in

MAX_DRAFT_BYTES = 16 * 2**20
BACKUP_SUFFIX = ".linkscent-backup"
_BINARY = re.compile(r"[\x00-\x08]")


class EmptyDraftError(DraftError):
    """There is nothing to link or segment."""


@dataclass(frozen=True)
class Suggestion:
    """A link that `Linker.suggest` proposes.

    Attributes:
        start: Where the anchor starts in the draft's text, in characters.
        end: Where it ends. For further reading, `start` and `end` are both the place of the new paragraph.
        anchor: The text of the link.
        url: The target's URL, with the section if there is one.
        score: The probability that an author would make this link.
        title: The target's title.
        href: The target's address as the draft should write it, such as a relative path.
        heading: The heading of the target section, if there is one.
        has_unique_name: Whether no other page has the target's file name.
        wiki_name: What a wiki link calls the target, if the draft's site links that way.
    """

    start: int
    end: int
    anchor: str
    url: str
    score: float
    title: str
    href: str
    heading: str = ""
    has_unique_name: bool = False
    wiki_name: str = ""

    def __repr__(self) -> str:
        return short_repr(self, "anchor", "url", "score")

    @property
    def is_further_reading(self) -> bool:
        """Whether this link is listed after a segment, and has no anchor in the text."""
        return self.start == self.end


class Draft:
    """A document to link or segment.

    Args:
        text: The document's source, in Markdown or plain text unless `html` or `format` is given.
        html: Short for `format="html"`.
        format: "markdown", "text", "indented" for text whose paragraphs are indented, "mdx", "html", or
            "transcript" for WebVTT and SubRip.
        name: What messages and diffs call the document.
        path: Its file. Relative links start there, or without one, from the current folder.
    """

    def __init__(
        self, text: str, html: bool = False, *, format: str = "markdown", name: str = "-", path: Path | None = None
    ) -> None:
        self.text, self.name, self.path = text, name, path
        self.format = _format_named("html" if html else format)
        self.encoding, self.bom = "utf-8", b""

    @classmethod
    def read(cls, path: str | Path, format: str | None = None) -> Self:
        """Read a file, in the given format or else the one that its name shows. Raises `DraftError` if it can't."""
        path = Path(path)
        try:
            with path.open("rb") as file:
                body = file.read(MAX_DRAFT_BYTES + 1)
        except OSError as error:
            raise DraftError(f"Can't read {path}: {error.strerror}.") from None
        if not format and path.suffix and not (format := _formats_by_suffix().get(path.suffix.lower())):
            raise DraftError(f"{path} isn't named as text, Markdown or HTML. If it is one, say which with --type.")
        draft = cls.decode(body, str(path), format)
        draft.path = path
        return draft

    @classmethod
    def decode(cls, body: bytes, name: str = "-", format: str | None = None) -> Self:
        """Make a draft from bytes, in the given format or else the one that they appear to be in.

        It keeps their encoding and byte-order mark. Raises `DraftError` if they are empty, too large or not text.
        """
        shown = _display_name(name)
        if len(body) > MAX_DRAFT_BYTES:
            raise DraftError(f"{shown} is over the limit of {MAX_DRAFT_BYTES >> 20} MB.")
        format = format or _recognised_format(decode_text(body).text)
        text, encoding, bom = decode_text(body, _format_named(format).media_type)
        if _BINARY.search(text):
            raise DraftError(f"{shown} is binary, not text.")
        if bom + text.encode(encoding, "replace") != body:
            raise DraftError(f"{shown} is not valid {encoding}, so it can't be edited safely. Save it as UTF-8.")
        if not text.strip():
            raise EmptyDraftError(f"{shown} is empty.")
        draft = cls(text, format=format, name=name)
        draft.encoding, draft.bom = encoding, bom
        return draft

    @classmethod
    def from_text(cls, text: str, format: str | None = None) -> Self:
        """Like `decode`, for text that is decoded already, as pasted text is. A charset that it declares is ignored."""
        if not text.strip():
            raise EmptyDraftError("The text is empty.")
        return cls(text, format=format or _recognised_format(text))

    @property
    def display_name(self) -> str:
        """The name that starts an error message about this draft."""
        return _display_name(self.name)

    @cached_property
    def location(self) -> Path:
        """Its file's absolute path. Without a file, it counts as one in the current folder."""
        path = self.path or Path(f"-{self.format.suffixes[0]}")
        return path.parent.resolve() / path.name

    @cached_property
    def prose(self) -> Prose:
        """The draft's words without its markup."""
        try:
            return self.format.read_prose(self.text)
        except DraftError as error:
            raise DraftError(f"{self.display_name} {error}.") from None

    def encode(self, text: str) -> bytes:
        """Return the text in the draft's encoding, after its byte-order mark."""
        return self.bom + text.encode(self.encoding)

    def can_encode(self, text: str) -> bool:
        """Return whether the draft's encoding has every character of the text."""
        return text.encode(self.encoding, "replace").decode(self.encoding) == text

    def save(self, text: str) -> None:
        """Replace the text of the draft's file, keeping its encoding, permissions and hard links.

        Raises `DraftError`, and leaves the file as it is, if it has changed since it was read.
        """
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
        with whole_file(real) as new:
            new.write_bytes(body)
            _copy_attributes(real, new)
            self._check_unchanged(real)

    def _overwrite(self, real: Path, body: bytes) -> None:
        """Write in place, since replacing a file breaks its hard links. A backup guards against an interruption."""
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


def _display_name(name: str) -> str:
    return "The input" if name == "-" else name


def _recognised_format(text: str) -> str:
    return next((name for name, format in FORMATS.items() if format.recognises(text)), "markdown")


def _format_named(name: str) -> DocumentFormat:
    if name not in FORMATS:
        raise SettingsError(f"There is no format {name!r}. Choose from {', '.join(FORMATS)}.")
    return FORMATS[name]


def _formats_by_suffix() -> dict[str, str]:
    return {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes}


def draft_paths(paths: Iterable[Path], transcripts: bool = False) -> Iterator[Path]:
    """The files, with each folder replaced by the documents in it. Each comes once, however it is spelt."""
    seen: set[str] = set()
    suffixes = [suffix for suffix, name in _formats_by_suffix().items() if transcripts or name != "transcript"]
    for path in paths:
        found = list(documents_in(path, suffixes)) if path.is_dir() else [path]
        if not found:
            raise DraftError(f"There are no text, Markdown or HTML files in {path}.")
        for file in found:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file
